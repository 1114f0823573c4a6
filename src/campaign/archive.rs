//! A campaign's use of the corpus directory. A disk that fails never costs a result.

use std::path::PathBuf;

use tracing::{info, warn};

use crate::corpus::{Kind, Store, Stored};
use crate::harness::Harness;
use crate::sequence::{Resolver, SavedSequence, Step};

pub(super) struct Archive<'a> {
    harness: &'a Harness,
    store: Option<Store>,
    resolver: Resolver<'a>,
    /// The failure files that were there at the start, which are never removed.
    inherited: Vec<PathBuf>,
    warned: bool,
}

impl<'a> Archive<'a> {
    pub fn new(harness: &'a Harness, store: Option<Store>) -> Self {
        Self {
            harness,
            store,
            resolver: Resolver::new(&harness.build.catalog, &harness.deployed),
            inherited: Vec::new(),
            warned: false,
        }
    }

    /// The stored sequences that fit today's contracts, failures first.
    pub fn load(&mut self) -> Vec<(Kind, Vec<Step>)> {
        let Some(store) = &self.store else { return Vec::new() };
        let loaded = store.load(&self.resolver, self.harness.saved_name());
        if !loaded.entries.is_empty() {
            info!("Replaying {} saved sequence(s)", loaded.entries.len());
        }
        for (cause, count) in loaded.skipped_by_cause() {
            warn!("skipped {count} saved sequence(s), and left them on disk: {cause}");
        }
        let failures = loaded.entries.iter().filter(|entry| entry.kind == Kind::Failure);
        self.inherited = failures.map(|entry| entry.path.clone()).collect();
        let entries = loaded.entries.into_iter();
        entries
            .map(|entry| (self.replayed_as(&entry), self.with_our_senders(entry.steps)))
            .collect()
    }

    /// A failure is replayed as a whole sequence, whose end is judged too. One that stops where some
    /// other test failed is only the beginning of a sequence.
    fn replayed_as(&self, entry: &Stored) -> Kind {
        let mut at_end = self.harness.tests.iter().filter(|test| test.rule.judges_ends());
        match &entry.test {
            Some(name) if !at_end.any(|test| test.name == *name) => Kind::Sequence,
            _ => entry.kind,
        }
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
    pub fn save_sequence(&mut self, steps: impl FnOnce() -> Vec<Step>) {
        if self.store.is_some() {
            self.save(Kind::Sequence, None, &steps());
        }
    }

    /// Saves a sequence for the test of this name, and only then removes the one it `replaces`.
    pub fn save_failure(
        &mut self,
        test: &str,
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

    fn save(&mut self, kind: Kind, test: Option<&str>, steps: &[Step]) -> Option<PathBuf> {
        let mut saved: SavedSequence = self.resolver.save(steps);
        saved.harness = self.harness.saved_name().map(str::to_owned);
        saved.test = test.map(str::to_owned);
        match self.store.as_ref()?.save(kind, &saved) {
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
