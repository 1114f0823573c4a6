//! Shares out the call limit and adds up the totals, in batches so that workers seldom meet.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;

use super::Stats;
use crate::chain::{Interrupted, Outcome};

/// The most calls that a worker takes from the limit at once.
const BATCH: u64 = 256;
/// How many calls that `vm.assume` discards a worker makes up for, where forge's runs are the limit.
const RETRIES: u64 = 1 << 16;

/// The totals of all workers.
#[derive(Default)]
pub(super) struct Totals {
    granted: AtomicU64,
    calls: AtomicU64,
    reverts: AtomicU64,
    gas: AtomicU64,
    gas_executed: AtomicU64,
    pub sequences: AtomicU64,
    /// The [name](crate::chain::Chain::edge_name) of each edge that any worker has taken.
    pub edges: Mutex<HashSet<(u64, u32)>>,
    /// The campaign's age in milliseconds, as of its thread's last tick. Workers read this before
    /// each step, where the system's clock would be too slow.
    pub millis: AtomicU64,
}

impl Totals {
    pub fn stats(&self) -> Stats {
        Stats {
            calls: self.calls.load(Relaxed),
            reverts: self.reverts.load(Relaxed),
            gas: self.gas.load(Relaxed),
            gas_executed: self.gas_executed.load(Relaxed),
            branches: self.edges.lock().len() as u64,
            ..Stats::default()
        }
    }
}

/// One worker's share.
#[derive(Default)]
pub(super) struct Meter {
    totals: Arc<Totals>,
    limit: u64,
    allowed: u64,
    retries: u64,
    /// The calls that have been added to the totals.
    flushed: u64,
    calls: u64,
    reverts: u64,
    gas: u64,
    pub gas_executed: u64,
    pub sequences: u64,
    /// [`Totals::millis`] when the present step began.
    step_began: u64,
}

impl Meter {
    /// A `limit` of 0 is none. With `retries`, discarded calls do not use it up.
    pub fn new(totals: Arc<Totals>, limit: u64, retries: bool) -> Self {
        let mut meter = Self::default();
        meter.totals = totals;
        meter.retries = if retries { RETRIES } else { 0 };
        meter.limit = if limit == 0 { u64::MAX } else { limit };
        meter
    }

    /// Takes one call from the limit.
    #[inline]
    pub fn allow(&mut self) -> Result<(), Interrupted> {
        if self.allowed == 0 {
            // The first batches are small, so that the totals show the first calls of a slow harness.
            self.reserve(self.own_calls().clamp(1, BATCH));
        }
        self.allowed = self.allowed.checked_sub(1).ok_or(Interrupted)?;
        Ok(())
    }

    /// Sets `calls` aside for this worker, or all that are left. Returns whether there were enough.
    pub fn reserve(&mut self, calls: u64) -> bool {
        self.flush();
        let wanted = calls.saturating_sub(self.allowed);
        let granted = self.totals.granted.fetch_add(wanted, Relaxed);
        self.allowed += self.limit.saturating_sub(granted).min(wanted);
        self.allowed >= calls
    }

    #[inline]
    pub fn count(&mut self, outcome: &Outcome) {
        self.calls += 1;
        self.reverts += u64::from(!outcome.succeeded());
        if self.retries > 0 && outcome.discarded() {
            self.retries -= 1;
            self.allowed += 1;
        }
        self.gas += outcome.gas_used;
    }

    /// Notes that a step, or a round of tests, begins.
    #[inline]
    pub fn begin_step(&mut self) {
        self.step_began = self.totals.millis.load(Relaxed);
    }

    /// The campaign's age when the last step began.
    pub fn step_began(&self) -> Duration {
        Duration::from_millis(self.step_began)
    }

    /// The calls of all workers so far.
    pub fn calls(&self) -> u64 {
        self.totals.calls.load(Relaxed) + self.calls
    }

    /// The calls of this worker so far.
    pub fn own_calls(&self) -> u64 {
        self.flushed + self.calls
    }

    fn flush(&mut self) {
        self.flushed += self.calls;
        let totals = &self.totals;
        for (total, count) in [
            (&totals.calls, &mut self.calls),
            (&totals.reverts, &mut self.reverts),
            (&totals.gas, &mut self.gas),
            (&totals.gas_executed, &mut self.gas_executed),
            (&totals.sequences, &mut self.sequences),
        ] {
            let count = std::mem::take(count);
            total.update(Relaxed, Relaxed, |total| total.saturating_add(count));
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.flush();
    }
}
