//! The sequences that the workers of one campaign have in common.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use parking_lot::Mutex;

use super::{Input, WeakTestcase};
use crate::config::CallSettings;
use crate::providers::SequenceEnd;
use crate::sequence::{Step, fit_to_limits};

/// The testcases that added coverage, and the sequences that came from outside. A worker that looks
/// for either and finds nothing takes no lock.
#[derive(Default)]
pub struct SharedCorpus {
    /// Each with the worker that found it. The list only grows, and each reader keeps a cursor.
    finds: Mutex<Vec<(usize, WeakTestcase)>>,
    find_count: AtomicUsize,
    /// Sequences from disk or from other nodes, last first. One worker replays each.
    imports: Mutex<Vec<(SequenceEnd, Vec<Step>)>>,
    /// The imports that wait or are being replayed, plus one while a node is joining its cluster.
    pub pending: AtomicUsize,
    /// A hash of each sequence that was loaded, sent by another node or found here.
    distinct: Mutex<HashSet<u64>>,
}

impl SharedCorpus {
    /// Offers the other workers a testcase that `worker` found.
    pub fn publish(&self, worker: usize, testcase: WeakTestcase) {
        let mut finds = self.finds.lock();
        finds.push((worker, testcase));
        self.find_count.store(finds.len(), Release);
    }

    pub fn find_count(&self) -> usize {
        self.find_count.load(Acquire)
    }

    /// The published testcase at `cursor` with its worker, if there is one yet. Advances `cursor`.
    pub fn next_find(&self, cursor: &mut usize) -> Option<(usize, WeakTestcase)> {
        let find = (*cursor < self.find_count()).then(|| self.finds.lock()[*cursor].clone())?;
        *cursor += 1;
        Some(find)
    }

    pub fn inputs(&self) -> Vec<Arc<Input>> {
        self.finds.lock().iter().map(|(_, testcase)| testcase.input.clone()).collect()
    }

    /// Has `sequences` replayed within `limits`, in order, before those that are already waiting.
    pub fn import(&self, limits: &CallSettings, sequences: Vec<(SequenceEnd, Vec<Step>)>) {
        let mut imports = self.imports.lock();
        self.pending.fetch_add(sequences.len(), Relaxed);
        let fitted = sequences.into_iter().map(|(end, steps)| (end, fit_to_limits(limits, steps)));
        imports.extend(fitted.rev());
    }

    /// A sequence to replay. The caller lowers [`Self::pending`] afterwards.
    pub fn next_import(&self) -> Option<(SequenceEnd, Vec<Step>)> {
        (self.pending.load(Relaxed) > 0).then(|| self.imports.lock().pop())?
    }

    /// Counts a sequence towards [`Self::size`].
    pub fn count(&self, steps: &[Step]) {
        self.distinct.lock().insert(foldhash::quality::FixedState::default().hash_one(steps));
    }

    /// The number of distinct sequences in the campaign's corpus.
    pub fn size(&self) -> u64 {
        self.distinct.lock().len() as u64
    }
}
