//! A campaign's use of the corpus directory. A disk that fails never costs a result.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use tracing::{info, warn};

use super::seeds;
use crate::cancel::CancellationToken;
use crate::corpus::{CorpusDirectory, SequenceKind, StoredSequence};
use crate::executor::{ExecutorFactory, NO_FULL_RUN};
use crate::harness::{Harness, TestId, TestKind, Warning, WarningKind};
use crate::providers::SequenceEnd;
use crate::sequence::{Resolver, Step, escape_controls, within_limits};
use crate::triage::{FailureId, TestResult, Verdict};

pub(super) struct Archive<'a> {
    harness: &'a Harness,
    directory: Option<CorpusDirectory>,
    resolver: Resolver<'a>,
    /// The failure files that were there at the start, which are never removed.
    inherited: Vec<PathBuf>,
    /// The saved failures that could not be replayed as they were saved, each with today's test.
    stale: Vec<(Option<TestId>, Warning)>,
    /// The warnings about hand-written sequences, which are due at once.
    pub unusable_seeds: Vec<Warning>,
    /// The file of each failure, and of each optimum, that this campaign has saved.
    files: HashMap<(TestId, Option<FailureId>), PathBuf>,
    warned: bool,
}

/// The warning for a saved failure that is not replayed as it was saved.
pub(super) fn stale_failure(file: &Path, test: Option<&str>, cause: &str) -> Warning {
    let of = test.map(|test| format!(" of {test}")).unwrap_or_default();
    let message = format!(
        "a saved failure{of} can no longer be checked, so its bug may still be there: {cause}. \
         Once it is fixed, delete {}",
        file.display()
    );
    let (message, test) = (escape_controls(&message), test.map(escape_controls));
    Warning { test, ..Warning::new(WarningKind::StaleFailure, message) }
}

impl<'a> Archive<'a> {
    pub fn new(harness: &'a Harness, directory: Option<CorpusDirectory>) -> Self {
        Self {
            harness,
            directory,
            resolver: harness.resolver(),
            inherited: Vec::new(),
            stale: Vec::new(),
            unusable_seeds: Vec::new(),
            files: HashMap::new(),
            warned: false,
        }
    }

    /// The stored sequences that fit today's contracts, failures first, each with how its end is judged.
    pub fn load(
        &mut self,
        executors: &ExecutorFactory,
        token: &CancellationToken,
    ) -> Vec<(StoredSequence, SequenceEnd)> {
        let Some(directory) = &self.directory else { return Vec::new() };
        let mut loaded = directory.load(&self.resolver, self.harness.saved_name());
        self.unusable_seeds = seeds::remove_unusable(self.harness, &mut loaded);
        if !loaded.entries.is_empty() {
            info!("Replaying {} saved sequence(s)", loaded.entries.len());
        }
        let mut others = Vec::new();
        for it in &loaded.skipped {
            if it.kind == SequenceKind::Failure && !it.path.is_dir() {
                self.note_stale(&it.path, it.test.as_deref(), &it.cause.cause());
            } else {
                others.push(it.cause.cause());
            }
        }
        for (cause, count) in others.iter().counts().into_iter().sorted() {
            warn!("skipped {count} saved sequence(s), and left them on disk: {cause}");
        }
        Vec::from_iter(loaded.entries.into_iter().map(|entry| {
            let end = match entry.kind {
                SequenceKind::Sequence => SequenceEnd::CutShort,
                SequenceKind::Failure => self.admit_failure(&entry, executors, token),
            };
            (StoredSequence { steps: self.with_our_senders(entry.steps), ..entry }, end)
        }))
    }

    /// How the end of a saved failure is judged. Notes whether its replay differs from what was saved.
    fn admit_failure(
        &mut self,
        entry: &StoredSequence,
        executors: &ExecutorFactory,
        token: &CancellationToken,
    ) -> SequenceEnd {
        self.inherited.push(entry.path.clone());
        let (harness, name) = (self.harness, entry.test.as_deref());
        let test = name.and_then(|name| harness.saved_test(name));
        let end = match test {
            // The campaign meets and reports whatever keeps the test from being evaluated.
            Some(test) => executors
                .end_of_saved(test, entry.full_run.as_deref(), token)
                .unwrap_or(SequenceEnd::CutShort),
            None if name.is_none() => SequenceEnd::Complete,
            // It belongs to a test that this campaign leaves out.
            None => return SequenceEnd::CutShort,
        };
        let is_unjudged = test.is_some_and(|it| SequenceEnd::judged_by(harness, it) != end);
        let cause = is_unjudged.then(|| NO_FULL_RUN.to_owned());
        if let Some(cause) = cause.or_else(|| self.alteration(entry)) {
            self.note_stale(&entry.path, name, &cause);
        }
        end
    }

    /// What today's contracts and settings change about a sequence.
    fn alteration(&self, entry: &StoredSequence) -> Option<String> {
        let harness = self.harness;
        let mut calls = entry.steps.iter().filter_map(Step::call).flat_map(|it| it.walk());
        Some(if let Some(call) = calls.find(|call| !harness.fuzzes(call.function)) {
            format!("{} is not fuzzed", harness.build.catalog[call.function].full_name())
        } else if entry.steps.iter().filter_map(Step::call).any(|it| harness.lacks_attacker_for(it))
        {
            "it needs --attacker".to_owned()
        } else if entry.carried_over {
            "a function has gained parameters, and zeros for them do not show it".to_owned()
        } else if !within_limits(&harness.settings.calls, &entry.steps) {
            "it exceeds the limits on value, gas price, delays or length, and does not show within them"
                .to_owned()
        } else if self.with_our_senders(entry.steps.clone()) != entry.steps {
            "one of its senders is no longer listed".to_owned()
        } else {
            return None;
        })
    }

    fn note_stale(&mut self, file: &Path, name: Option<&str>, cause: &str) {
        let test = name.and_then(|name| self.harness.saved_test(name));
        // An optimum is saved among the failures, but is none.
        if test.is_none_or(|test| self.harness.tests[test.0].kind != TestKind::Optimization) {
            self.stale.push((test, stale_failure(file, name, cause)));
        }
    }

    /// The warnings about saved failures whose tests have not failed again.
    pub fn warnings(&self, results: &[TestResult]) -> impl Iterator<Item = Warning> {
        let failed = results.iter().filter(|it| it.status == Verdict::Failed).map(|it| it.test);
        let open =
            self.stale.iter().filter(move |(test, _)| !failed.clone().any(|it| Some(it) == *test));
        open.map(|(_, warning)| warning.clone())
    }

    /// Replaces each sender that is no longer listed with one that is, or its calls would not be made.
    fn with_our_senders(&self, mut steps: Vec<Step>) -> Vec<Step> {
        let Harness { senders, any_sender, .. } = self.harness;
        let mut ranks = HashMap::new();
        let calls = steps.iter_mut().filter_map(Step::call_mut);
        for call in calls.filter(|call| !any_sender && !senders.contains(&call.sender)) {
            let next = ranks.len();
            let rank = *ranks.entry(call.sender).or_insert(next);
            call.sender = senders[senders.len() - 1 - rank % senders.len()];
        }
        steps
    }

    /// Saves the sequence of a failure, or without an `id` of an optimum. Only then is the
    /// file with its earlier sequence removed. Returns the file that holds the failure.
    pub fn save_failure(
        &mut self,
        test: TestId,
        id: Option<FailureId>,
        steps: &[Step],
    ) -> Option<PathBuf> {
        let old = self.files.get(&(test, id)).cloned();
        if old.is_some() && self.harness.needs_full_run(test) {
            return old;
        }
        let Some(path) = self.save(SequenceKind::Failure, Some(test), steps) else { return old };
        self.files.insert((test, id), path.clone());
        // One sequence can show two failures of a test.
        let is_unused = |old: &PathBuf| !self.files.values().chain(&self.inherited).contains(old);
        if let Some(old) = old.filter(is_unused) {
            // A longer reproducer that stays behind does no harm.
            let _ = std::fs::remove_file(old);
        }
        Some(path)
    }

    /// Puts the files of a test's failures in its result. A sequence that only casts doubt on the
    /// test is saved now.
    pub fn name_files(&mut self, result: &mut TestResult) {
        result.best_file = self.files.get(&(result.test, None)).cloned();
        for failure in &mut result.failures {
            failure.file = match result.status {
                Verdict::Failed => self.files.get(&(result.test, Some(failure.id()))).cloned(),
                _ => self.save_failure(result.test, Some(failure.id()), &failure.sequence),
            };
        }
    }

    pub fn save(
        &mut self,
        kind: SequenceKind,
        test: Option<TestId>,
        steps: &[Step],
    ) -> Option<PathBuf> {
        let directory = self.directory.as_ref()?;
        let saved = directory.save(kind, &self.harness.saved_form(&self.resolver, test, steps));
        if let Err(error) = &saved
            && !std::mem::replace(&mut self.warned, true)
        {
            warn!("{error:#}; the run goes on, and its results are still printed");
        }
        saved.ok()
    }
}
