//! Ends a transaction of the set-up that outlasts the run's timeout.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::cancel::CancellationToken;
use crate::chain::Chain;

/// How much longer than the timeout a transaction may run.
const GRACE: Duration = Duration::from_secs(1);
/// A late transaction that has used less gas than this was only slowed by a busy machine.
const LONG_WORK: u64 = 1 << 25;
/// Replaces `LONG_WORK` for a transaction that may have waited for an RPC server or a command. It
/// is forge's default gas limit.
const LONG_WORK_WITH_WAITS: u64 = 1 << 30;
/// The gas that takes about a second to trace.
const SLOW_TO_TRACE: u64 = 1 << 28;

#[derive(Clone)]
pub(super) struct Watchdog {
    /// The token for the watched chains.
    pub token: CancellationToken,
    /// The token that stops the run.
    stop: CancellationToken,
    timeout: Option<Duration>,
}

impl Watchdog {
    /// Without a `timeout`, only `stop` ends a transaction.
    pub fn new(stop: &CancellationToken, timeout: Option<Duration>) -> Self {
        Self { token: stop.child(), stop: stop.clone(), timeout }
    }

    /// Runs `transaction`, which `subject` describes in errors. A late transaction is interrupted,
    /// which undoes it and reveals its gas. Much gas is an error; with little gas the transaction
    /// was waiting rather than looping, and is run again with twice the time.
    pub fn run<T>(
        &self,
        chain: &mut Chain,
        subject: impl Fn() -> String,
        transaction: impl Fn(&mut Chain) -> Result<T>,
    ) -> Result<T> {
        let Some(timeout) = self.timeout else { return transaction(chain) };
        let mut allowance = timeout.saturating_add(GRACE);
        loop {
            let began = Instant::now();
            let deadline = self.token.deadline(allowance);
            let result = transaction(chain);
            drop(deadline);
            if !self.token.resume(&self.stop) || result.is_ok() {
                return result;
            }
            let (gas, may_wait) =
                (chain.unfinished_work(), chain.is_forked() || chain.was_volatile());
            ensure!(
                gas < if may_wait { LONG_WORK_WITH_WAITS } else { LONG_WORK },
                "{} did not end within the timeout, and had used {gas} gas; look for an endless \
                 loop, or raise the timeout",
                subject()
            );
            allowance = began.elapsed() * 2;
        }
    }

    /// Whether tracing a transaction that used `work` gas could overrun the timeout.
    pub fn forbids_repeating(&self, work: u64) -> bool {
        self.timeout.is_some() && work >= SLOW_TO_TRACE
    }
}
