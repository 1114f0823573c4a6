//! Hands the expectations and recordings that are still open to the next transaction, as forge does.
//!
//! forge never ends a recording, and forge-std's `StdStorage` starts one in most `setUp` functions.
//! Recording every later call would turn the caches off for a whole campaign. So a recording that
//! one transaction both starts and reads ends with it, and reading it again later ends the run.

use std::sync::Arc;

use super::expectations::Expectations;
use super::recording::RecordedAccesses;
use super::state_diffs::StateDiffRecording;
use super::{CheatContext, CheatcodeRevert, Cheats};

/// What one transaction leaves to the next.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Carried {
    expectations: Option<Box<Expectations>>,
    accesses: Option<RecordedAccesses>,
    state_diff: Option<Box<StateDiffRecording>>,
}

/// Whether a recording outlives the running transaction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Lifetime {
    #[default]
    Started,
    StartedAndRead,
    Carried,
}

impl Lifetime {
    pub fn read(&mut self) {
        if *self == Self::Started {
            *self = Self::StartedAndRead;
        }
    }

    pub fn carry(self) -> Option<Self> {
        (self != Self::StartedAndRead).then_some(Self::Carried)
    }
}

/// A list with one part for each transaction, which the versions of the cheatcode state share.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Batches<T: Eq> {
    earlier: Vec<Arc<Vec<T>>>,
    /// The running transaction's part.
    pub latest: Vec<T>,
}

impl<T: Eq> Default for Batches<T> {
    fn default() -> Self {
        Self { earlier: Vec::new(), latest: Vec::new() }
    }
}

impl<T: Eq> Batches<T> {
    pub fn seal(&mut self) {
        if !self.latest.is_empty() {
            self.earlier.push(Arc::new(std::mem::take(&mut self.latest)));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.earlier.iter().flat_map(|batch| batch.iter()).chain(&self.latest)
    }

    /// The bytes of the sealed items.
    pub fn size(&self) -> usize {
        self.earlier.iter().map(|batch| size_of_val(&batch[..])).sum()
    }
}

impl Carried {
    /// Roughly the bytes of the recordings.
    pub fn size(&self) -> usize {
        self.accesses.as_ref().map_or(0, |it| it.earlier.size())
            + self.state_diff.as_ref().map_or(0, |it| it.size())
    }
}

impl Cheats {
    /// Gives a new transaction what the last one left.
    #[cold]
    pub(super) fn resume_carried(&mut self) {
        let carried = self.state().carried.as_deref().cloned().unwrap_or_default();
        self.per_tx.expectations = carried.expectations;
        self.per_tx.accesses = carried.accesses;
        self.per_tx.state_diff = carried.state_diff;
    }
}

impl CheatContext<'_> {
    /// Moves what is still open into the cheatcode state, after a transaction whose effects are kept.
    #[inline]
    pub(crate) fn carry_over(&mut self) {
        let cheats = &self.cheats;
        if cheats.has_expectations()
            || cheats.per_tx.accesses.is_some()
            || cheats.records_state_diff()
            || cheats.state().carried.is_some()
        {
            self.save_carried();
        }
    }

    #[cold]
    fn save_carried(&mut self) {
        self.drop_met_expectations();
        let per_tx = &mut self.cheats.per_tx;
        let carried = Carried {
            expectations: per_tx.expectations.take(),
            accesses: per_tx.accesses.take().and_then(|it| it.carry(self.store)),
            state_diff: per_tx.state_diff.take().and_then(|it| it.carry()).map(Box::new),
        };
        let earlier_size = self.cheats.state().carried.as_ref().map_or(0, |it| it.size());
        self.cheats.per_tx.growth += carried.size().saturating_sub(earlier_size) / 100
            + carried.expectations.as_ref().map_or(0, |it| it.size());
        self.cheats.edit().carried = (carried != Carried::default()).then(|| Arc::new(carried));
    }

    /// Ends the run, since `reader` would miss what forge has recorded.
    pub(super) fn ended_recording(&mut self, reader: &str, starter: &str) -> CheatcodeRevert {
        self.unsupported(&format!(
            "`vm.{reader}` without a new `vm.{starter}`, after an earlier transaction both started \
             and read the recording,"
        ))
    }
}
