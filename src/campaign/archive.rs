//! A campaign's use of the corpus directory. A disk that fails never costs a result.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use tracing::{info, warn};

use super::full_run;
use super::shared::Shared;
use crate::corpus::{Kind, Store, Stored};
use crate::harness::{Harness, TestId, TestKind, Warning, WarningKind};
use crate::providers::{End, TestResult, Verdict};
use crate::sequence::{Resolver, SavedSequence, Step, escape_controls, within_limits};

pub(super) struct Archive<'a> {
    harness: &'a Harness,
    store: Option<Store>,
    resolver: Resolver<'a>,
    /// The failure files that were there at the start, which are never removed.
    inherited: Vec<PathBuf>,
    /// The saved failures that could not be replayed as they were saved, each with today's test.
    stale: Vec<(Option<TestId>, Warning)>,
    warned: bool,
}

/// The saved form of `steps`, which make `test` fail if there is one.
pub(super) fn saved_form(
    harness: &Harness,
    resolver: &Resolver,
    test: Option<TestId>,
    steps: &[Step],
) -> SavedSequence {
    let mut saved = resolver.save(steps);
    saved.harness = harness.saved_name().map(str::to_owned);
    saved.test = test.map(|test| harness.tests[test.0].name.clone());
    saved.full_run = test.and_then(|test| full_run::stamp(harness, test, steps));
    saved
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
    Warning { kind: WarningKind::StaleFailure, message, test, function: None }
}

impl<'a> Archive<'a> {
    pub fn new(harness: &'a Harness, store: Option<Store>) -> Self {
        Self {
            harness,
            store,
            resolver: Resolver::new(&harness.build.catalog, &harness.deployed),
            inherited: Vec::new(),
            stale: Vec::new(),
            warned: false,
        }
    }

    /// Hands the workers the stored sequences that fit today's contracts, failures first.
    pub fn load(&mut self, shared: &Shared) {
        let Some(store) = &self.store else { return };
        let loaded = store.load(&self.resolver, self.harness.saved_name());
        if !loaded.entries.is_empty() {
            info!("Replaying {} saved sequence(s)", loaded.entries.len());
        }
        let (failures, others): (Vec<_>, _) =
            loaded.skipped.iter().partition(|it| it.kind == Kind::Failure && !it.path.is_dir());
        for it in failures {
            self.note_stale(&it.path, it.test.as_deref(), &it.cause.cause());
        }
        for (cause, count) in others.iter().counts_by(|it| it.cause.cause()).into_iter().sorted() {
            warn!("skipped {count} saved sequence(s), and left them on disk: {cause}");
        }
        let arrivals = loaded.entries.into_iter().map(|entry| {
            let end = match entry.kind {
                Kind::Failure => self.admit_failure(&entry, shared),
                Kind::Sequence => {
                    shared.add_to_corpus(&entry.steps);
                    End::CutShort
                }
            };
            (end, self.with_our_senders(entry.steps))
        });
        shared.add_arrivals(arrivals.collect());
    }

    /// How the end of a saved failure is judged. Notes whether its replay differs from what was saved.
    fn admit_failure(&mut self, entry: &Stored, shared: &Shared) -> End {
        self.inherited.push(entry.path.clone());
        let (harness, name) = (self.harness, entry.test.as_deref());
        let test = name.and_then(|name| harness.saved_test(name));
        let runner = || shared.hooks.runner(&shared.harness, &shared.flags.fuzzing);
        let end = match test {
            // The campaign meets and reports whatever keeps the test from being evaluated.
            Some(test) => full_run::end_of_saved(harness, test, entry.full_run.as_deref(), runner)
                .unwrap_or(End::CutShort),
            None if name.is_none() => End::Sequence,
            // It belongs to a test that this campaign leaves out.
            None => return End::CutShort,
        };
        let is_unjudged = test.is_some_and(|it| End::judged_by(harness.tests[it.0].rule) != end);
        let cause = is_unjudged.then(|| full_run::NO_FULL_RUN.to_owned());
        if let Some(cause) = cause.or_else(|| self.alteration(entry)) {
            self.note_stale(&entry.path, name, &cause);
        }
        end
    }

    /// What today's contracts and settings change about a sequence.
    fn alteration(&self, entry: &Stored) -> Option<String> {
        let harness = self.harness;
        let mut calls = entry.steps.iter().filter_map(Step::call);
        let fuzzed = harness.callables.iter().map(|it| it.function);
        let fuzzed = fuzzed.chain(harness.when_created.iter().flatten().map(|it| it.0));
        Some(if let Some(call) = calls.find(|call| !fuzzed.clone().contains(&call.function)) {
            format!("{} is not fuzzed", harness.build.catalog[call.function].full_name())
        } else if entry.carried_over {
            "a function has gained parameters, and zeros for them do not show it".to_owned()
        } else if !within_limits(&harness.settings.calls, &entry.steps) {
            "it exceeds the limits on value, delays or length, and does not show within them"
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

    /// Gives each sender that is no longer listed the place of one that is, since its calls would
    /// not be made.
    fn with_our_senders(&self, mut steps: Vec<Step>) -> Vec<Step> {
        let Harness { senders, any_sender, .. } = self.harness;
        let mut strangers = Vec::new();
        let calls = steps.iter_mut().filter_map(Step::call_mut);
        for call in calls.filter(|call| !any_sender && !senders.contains(&call.sender)) {
            if !strangers.contains(&call.sender) {
                strangers.push(call.sender);
            }
            let rank = strangers.iter().position(|it| *it == call.sender).unwrap_or_default();
            call.sender = senders[senders.len() - 1 - rank % senders.len()];
        }
        steps
    }

    /// Saves a sequence that added coverage.
    pub fn save_sequence(&mut self, steps: &[Step]) {
        self.save(Kind::Sequence, None, steps);
    }

    /// Saves a sequence for a test, and only then removes the one it `replaces`.
    pub fn save_failure(
        &mut self,
        test: TestId,
        steps: &[Step],
        replaces: Option<PathBuf>,
    ) -> Option<PathBuf> {
        let path = self.save(Kind::Failure, Some(test), steps)?;
        if let Some(old) = replaces.filter(|old| *old != path && !self.inherited.contains(old)) {
            // A longer reproducer that stays behind does no harm.
            let _ = std::fs::remove_file(old);
        }
        Some(path)
    }

    fn save(&mut self, kind: Kind, test: Option<TestId>, steps: &[Step]) -> Option<PathBuf> {
        match self
            .store
            .as_ref()?
            .save(kind, &saved_form(self.harness, &self.resolver, test, steps))
        {
            Ok(path) => Some(path),
            Err(error) => {
                if !std::mem::replace(&mut self.warned, true) {
                    warn!("{error:#}; the run goes on, and its results are still printed");
                }
                None
            }
        }
    }
}
