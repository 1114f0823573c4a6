//! Shares out the call limit and adds up the totals, in batches so that workers seldom meet.
//!
//! A limit either bounds all fuzzed calls, or stands for forge's `runs` times `depth`. In that case
//! the campaign makes those runs, and guided calls on top of them. The guided calls end when as
//! many as the limit have passed without a new edge.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Error, Result};
use parking_lot::Mutex;

use crate::cancel::CancellationToken;
use crate::chain::{Interrupted, Outcome};

/// The most calls that a worker takes from the limit at once.
const BATCH: u64 = 256;
/// Where the limit counts runs: how many discarded guided calls a worker gets back.
const MAX_REFUNDS: u64 = 1 << 16;
/// Where the limit counts runs: the most guided calls, as a multiple of the limit.
const MAX_GUIDED_FACTOR: u64 = 8;

/// The context of an [`Interrupted`] that the call limit caused.
#[derive(Debug, derive_more::Display)]
#[display("the call limit was reached")]
pub struct LimitReached;

/// Totals of fuzzed calls. Corpus replay and shrinking do not count.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stats {
    /// The calls that were executed.
    pub calls: u64,
    /// The calls that reverted.
    pub reverts: u64,
    /// The gas that a node would charge for the calls.
    pub gas: u64,
    /// The gas of the opcodes that really ran, in the calls and in the tests' evaluations. It leaves
    /// out intrinsic gas, calls that a cache answered, and the gas that halts burnt.
    pub gas_executed: u64,
    /// The time spent fuzzing.
    pub seconds: f64,
    /// The distinct sides of branches that were taken.
    pub branches: u64,
    /// The distinct sequences in the corpus: those that were loaded, and those that added coverage.
    pub corpus: u64,
}

/// The limits of one campaign, and the totals of all its workers.
#[derive(Default)]
pub struct Totals {
    /// The limit on calls; 0 is none.
    call_limit: u64,
    /// The runs that `call_limit` stands for, if it counts runs.
    runs: Option<u64>,
    runs_begun: AtomicU64,
    /// The calls that may be granted, which leave out those of `runs`.
    grantable: AtomicU64,
    /// The token to cancel at the timeout. That deadline is set by the first completed call, so
    /// that a short share of a timeout cannot end a campaign before it has made one.
    timeout: Option<(CancellationToken, Instant)>,
    granted: AtomicU64,
    /// Calls, reverts, gas, executed gas and sequences.
    counts: [AtomicU64; 5],
    /// The [name](crate::chain::Chain::edge_name) of each edge that any worker has taken.
    pub edges: Mutex<HashSet<(u64, u32)>>,
    /// The campaign's age in milliseconds, as of the coordinator's last tick. Workers read this
    /// before each step, where the system's clock would be too slow.
    pub millis: AtomicU64,
}

impl Totals {
    /// With a `run_length`, the limit counts runs of that many calls.
    pub fn new(
        call_limit: u64,
        run_length: Option<usize>,
        timeout: Option<(CancellationToken, Instant)>,
    ) -> Self {
        let runs = run_length.filter(|_| call_limit > 0).map(|length| call_limit / length as u64);
        let grantable = AtomicU64::new(if call_limit == 0 { u64::MAX } else { call_limit });
        Self { call_limit, runs, grantable, timeout, ..Self::default() }
    }

    /// The calls that the campaign makes unless it takes another new edge; 0 if it has no limit.
    pub fn expected_calls(&self) -> u64 {
        let guided = self.runs.map_or(0, |_| self.grantable.load(Relaxed));
        self.call_limit.saturating_add(guided)
    }

    /// The figures that workers count.
    pub fn stats(&self) -> Stats {
        let [calls, reverts, gas, gas_executed, _] =
            self.counts.each_ref().map(|it| it.load(Relaxed));
        let branches = self.edges.lock().len() as u64;
        Stats { calls, reverts, gas, gas_executed, branches, ..Stats::default() }
    }

    /// The sequences that workers have begun.
    pub fn sequences(&self) -> u64 {
        self.counts[4].load(Relaxed)
    }
}

/// What a worker has counted since it last added to the totals.
#[derive(Default)]
pub(super) struct Batch {
    calls: u64,
    reverts: u64,
    gas: u64,
    pub gas_executed: u64,
    pub sequences: u64,
}

/// One worker's share of the call limit.
pub struct CallBudget {
    totals: Arc<Totals>,
    /// The calls that this worker has taken from the limit and not yet made.
    allowed: u64,
    refunds: u64,
    /// The present calls belong to one of the `runs`, and so are not taken from the limit.
    is_in_run: bool,
    /// The calls that this worker has added to the totals.
    flushed: u64,
    pub(super) batch: Batch,
    /// [`Totals::millis`] when the present step began.
    step_began: u64,
}

impl CallBudget {
    pub fn new(totals: Arc<Totals>) -> Self {
        let (refunds, batch) = (totals.runs.map_or(0, |_| MAX_REFUNDS), Batch::default());
        Self { totals, allowed: 0, refunds, is_in_run: false, flushed: 0, batch, step_began: 0 }
    }

    pub(super) fn counts_runs(&self) -> bool {
        self.totals.runs.is_some()
    }

    /// Takes one of the `runs`, which lasts until [`Self::end_run`]. Returns whether any was left.
    pub(super) fn begin_run(&mut self) -> bool {
        let runs = self.totals.runs.unwrap_or(0);
        let take = |begun| (begun < runs).then_some(begun + 1);
        self.is_in_run = self.totals.runs_begun.try_update(Relaxed, Relaxed, take).is_ok();
        self.is_in_run
    }

    pub(super) fn end_run(&mut self) {
        self.is_in_run = false;
    }

    /// Where the limit counts runs, allows as many guided calls from now on as at the start.
    pub(super) fn note_new_edge(&self) {
        let Totals { call_limit, runs: Some(1..), granted, grantable, .. } = &*self.totals else {
            return;
        };
        let made = granted.load(Relaxed).saturating_sub(self.allowed);
        let most = call_limit.saturating_mul(MAX_GUIDED_FACTOR);
        grantable.fetch_max(made.saturating_add(*call_limit).min(most), Relaxed);
    }

    /// The first batches are small, so that the totals show the first calls of a slow harness.
    fn batch_size(&self) -> u64 {
        self.flushed.clamp(1, BATCH)
    }

    /// Whether the limit allows another call.
    #[inline]
    pub(super) fn has_call(&mut self) -> bool {
        if self.allowed == 0 {
            self.flush();
            self.reserve(self.batch_size());
        }
        self.allowed > 0
    }

    /// Whether the workers have taken less than half of the limit, and this one may make a call.
    pub(super) fn has_over_half_left(&mut self) -> bool {
        let Totals { granted, grantable, .. } = &*self.totals;
        granted.load(Relaxed) < grantable.load(Relaxed) / 2 && self.has_call()
    }

    /// Takes one call from the limit.
    #[inline]
    pub(super) fn take_call(&mut self) -> Result<()> {
        if self.is_in_run {
            if self.batch.calls >= self.batch_size() {
                self.flush();
            }
        } else if self.has_call() {
            self.allowed -= 1;
        } else {
            return Err(Error::new(Interrupted).context(LimitReached));
        }
        Ok(())
    }

    /// Sets `calls` aside for this worker, or all that are left. Returns whether there were enough.
    pub(super) fn reserve(&mut self, calls: u64) -> bool {
        self.flush();
        let (limit, wanted) =
            (self.totals.grantable.load(Relaxed), calls.saturating_sub(self.allowed));
        let share = |granted: u64| limit.saturating_sub(granted).min(wanted);
        self.allowed += share(self.totals.granted.update(Relaxed, Relaxed, |it| it + share(it)));
        self.allowed >= calls
    }

    #[inline]
    pub(super) fn count_call(&mut self, outcome: &Outcome) {
        self.batch.calls += 1;
        self.batch.reverts += u64::from(!outcome.succeeded());
        self.batch.gas += outcome.gas_used;
        if self.refunds > 0 && !self.is_in_run && outcome.discarded() {
            (self.refunds, self.allowed) = (self.refunds - 1, self.allowed + 1);
        }
    }

    /// Notes that a step, or a round of tests, begins.
    #[inline]
    pub(super) fn begin_step(&mut self) {
        self.step_began = self.totals.millis.load(Relaxed);
    }

    /// The campaign's age when the last step began.
    pub fn step_began(&self) -> Duration {
        Duration::from_millis(self.step_began)
    }

    /// The calls of all workers so far, without the other workers' present batches.
    pub fn campaign_calls(&self) -> u64 {
        self.totals.counts[0].load(Relaxed) + self.batch.calls
    }

    pub(super) fn own_calls(&self) -> u64 {
        self.flushed + self.batch.calls
    }

    fn flush(&mut self) {
        let Batch { calls, reverts, gas, gas_executed, sequences } =
            std::mem::take(&mut self.batch);
        let is_first = self.flushed == 0 && calls > 0;
        if is_first && let Some((token, due)) = &self.totals.timeout {
            token.cancel_after(due.saturating_duration_since(Instant::now()));
        }
        self.flushed += calls;
        let counts = [calls, reverts, gas, gas_executed, sequences];
        for (total, count) in self.totals.counts.iter().zip(counts) {
            total.update(Relaxed, Relaxed, |total| total.saturating_add(count));
        }
    }
}

impl Drop for CallBudget {
    fn drop(&mut self) {
        self.flush();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The calls granted under a limit of 100, if each of the first `fruitful` takes a new edge.
    fn granted(run_length: Option<usize>, fruitful: u64) -> u64 {
        let mut budget = CallBudget::new(Arc::new(Totals::new(100, run_length, None)));
        let mut calls = 0;
        while budget.take_call().is_ok() {
            calls += 1;
            if calls <= fruitful {
                budget.note_new_edge();
            }
        }
        calls
    }

    #[test]
    fn new_edges_extend_only_a_limit_that_counts_runs() {
        assert_eq!([0, 30, 5000].map(|fruitful| granted(Some(10), fruitful)), [100, 130, 800]);
        assert_eq!(granted(None, 5000), 100);
    }
}
