//! Shares out the call limit and adds up the totals, in batches so that workers seldom meet.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::cancel::CancellationToken;
use crate::chain::{Interrupted, Outcome};

/// The most calls that a worker takes from the limit at once.
const BATCH: u64 = 256;
/// Where the limit is forge's `runs` times `depth`: how many discarded calls a worker gets back.
const MAX_REFUNDS: u64 = 1 << 16;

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
    pub call_limit: u64,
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
    pub fn new(call_limit: u64, timeout: Option<(CancellationToken, Instant)>) -> Self {
        Self { call_limit, timeout, ..Self::default() }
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
    /// The calls that this worker has added to the totals.
    flushed: u64,
    pub(super) batch: Batch,
    /// [`Totals::millis`] when the present step began.
    step_began: u64,
}

impl CallBudget {
    /// With `refunds`, the calls that `vm.assume` discards do not use up the limit.
    pub fn new(totals: Arc<Totals>, refunds: bool) -> Self {
        let refunds = if refunds { MAX_REFUNDS } else { 0 };
        Self { totals, allowed: 0, refunds, flushed: 0, batch: Batch::default(), step_began: 0 }
    }

    /// Takes one call from the limit.
    #[inline]
    pub(super) fn take_call(&mut self) -> Result<(), Interrupted> {
        if self.allowed == 0 {
            // The first batches are small, so that the totals show the first calls of a slow harness.
            self.reserve(self.own_calls().clamp(1, BATCH));
        }
        self.allowed = self.allowed.checked_sub(1).ok_or(Interrupted)?;
        Ok(())
    }

    /// Sets `calls` aside for this worker, or all that are left. Returns whether there were enough.
    pub(super) fn reserve(&mut self, calls: u64) -> bool {
        self.flush();
        let limit = if self.totals.call_limit == 0 { u64::MAX } else { self.totals.call_limit };
        let wanted = calls.saturating_sub(self.allowed);
        self.allowed +=
            limit.saturating_sub(self.totals.granted.fetch_add(wanted, Relaxed)).min(wanted);
        self.allowed >= calls
    }

    #[inline]
    pub(super) fn count_call(&mut self, outcome: &Outcome) {
        self.batch.calls += 1;
        self.batch.reverts += u64::from(!outcome.succeeded());
        self.batch.gas += outcome.gas_used;
        if self.refunds > 0 && outcome.discarded() {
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
