//! The failures that workers have claimed, the best values, and the queue for shrinking.

use std::collections::HashSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use alloy_primitives::I256;
use parking_lot::Mutex;

use super::subject::Goal;
use crate::corpus::Path;
use crate::harness::{Test, TestId};
use crate::providers::{Reproducer, Way};
use crate::shrink::Shrinker;

/// The most distinct failures kept for one test.
const MAX_WAYS: usize = 256;

/// A sequence that is being shrunk.
pub(super) struct Job {
    pub goal: Goal,
    pub shrinker: Shrinker,
    /// The failure as it was found; `None` for an optimum.
    pub found: Option<Reproducer>,
}

#[derive(Clone, Default)]
struct Row {
    ways: HashSet<Way>,
    best: Option<(I256, Path)>,
}

pub(super) struct Board {
    rows: Mutex<Vec<Row>>,
    jobs: Mutex<Vec<Job>>,
    waiting: AtomicUsize,
}

impl Board {
    pub fn new(tests: usize) -> Self {
        let rows = Mutex::new(vec![Row::default(); tests]);
        Self { rows, jobs: Mutex::default(), waiting: AtomicUsize::new(0) }
    }

    pub fn is_known(&self, test: TestId, way: &Way) -> bool {
        let row = &self.rows.lock()[test.0];
        row.ways.len() >= MAX_WAYS || row.ways.iter().any(|known| known.matches(*way))
    }

    /// Whether the caller is the first to report this failure.
    pub fn claim(&self, test: TestId, way: &Way) -> bool {
        self.rows.lock()[test.0].ways.insert(*way)
    }

    /// Whether each of `tests` has failed, but for those that may never have a contract.
    pub fn all_failed(&self, tests: &[Test]) -> bool {
        self.rows.lock().iter().zip(tests).all(|(row, test)| test.latent || !row.ways.is_empty())
    }

    /// Keeps a value of an optimization test if it is higher, or as high in fewer steps.
    pub fn offer(&self, test: TestId, value: I256, sequence: Path) {
        let best = &mut self.rows.lock()[test.0].best;
        let beaten = |(old, path): &(I256, Path)| (value, path.len()) > (*old, sequence.len());
        if best.as_ref().is_none_or(beaten) {
            *best = Some((value, sequence));
        }
    }

    pub fn best(&self, test: TestId) -> Option<(I256, Path)> {
        self.rows.lock()[test.0].best.clone()
    }

    pub fn has_jobs(&self) -> bool {
        self.waiting.load(Relaxed) > 0
    }

    pub fn queue(&self, job: Job) {
        let mut jobs = self.jobs.lock();
        jobs.push(job);
        self.waiting.store(jobs.len(), Relaxed);
    }

    /// The job that has tried the fewest candidates.
    pub fn take_job(&self) -> Option<Job> {
        let mut jobs = self.jobs.lock();
        let (index, _) = jobs.iter().enumerate().min_by_key(|(_, job)| job.shrinker.executed())?;
        self.waiting.store(jobs.len() - 1, Relaxed);
        Some(jobs.remove(index))
    }
}
