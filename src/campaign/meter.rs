//! Shares out the call limit and adds up the totals, in batches so that workers seldom meet.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::Stats;
use crate::chain::{Interrupted, Outcome};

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
    pub sequences: AtomicU64,
    pub branches: AtomicU64,
}

impl Totals {
    pub fn stats(&self) -> Stats {
        Stats {
            calls: self.calls.load(Relaxed),
            reverts: self.reverts.load(Relaxed),
            gas: self.gas.load(Relaxed),
            branches: self.branches.load(Relaxed),
            ..Stats::default()
        }
    }
}

/// One worker's share.
pub(super) struct Meter {
    totals: Arc<Totals>,
    limit: u64,
    allowed: u64,
    retries: u64,
    calls: u64,
    reverts: u64,
    gas: u64,
    pub sequences: u64,
}

impl Meter {
    /// A `limit` of 0 is none. With `retries`, discarded calls do not use it up.
    pub fn new(totals: Arc<Totals>, limit: u64, retries: bool) -> Self {
        let retries = if retries { RETRIES } else { 0 };
        let limit = if limit == 0 { u64::MAX } else { limit };
        Self { totals, limit, allowed: 0, retries, calls: 0, reverts: 0, gas: 0, sequences: 0 }
    }

    /// Takes one call from the limit.
    #[inline]
    pub fn allow(&mut self) -> Result<(), Interrupted> {
        if self.allowed == 0 {
            self.flush();
            let granted = self.totals.granted.fetch_add(BATCH, Relaxed);
            self.allowed = self.limit.saturating_sub(granted).min(BATCH);
        }
        self.allowed = self.allowed.checked_sub(1).ok_or(Interrupted)?;
        Ok(())
    }

    #[inline]
    pub fn count(&mut self, outcome: &Outcome) {
        self.calls += 1;
        self.reverts += u64::from(!outcome.succeeded());
        if self.retries > 0 && outcome.discarded() {
            self.retries -= 1;
            self.allowed += 1;
        }
        // What a halt burns was never executed, and would swamp the figure.
        self.gas += outcome.gas_used.min(outcome.work);
    }

    /// The calls of all workers so far.
    pub fn calls(&self) -> u64 {
        self.totals.calls.load(Relaxed) + self.calls
    }

    pub fn flush(&mut self) {
        let totals = &self.totals;
        for (total, count) in [
            (&totals.calls, &mut self.calls),
            (&totals.reverts, &mut self.reverts),
            (&totals.gas, &mut self.gas),
            (&totals.sequences, &mut self.sequences),
        ] {
            total.fetch_add(std::mem::take(count), Relaxed);
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.flush();
    }
}
