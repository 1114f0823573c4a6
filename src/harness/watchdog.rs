//! Ends a transaction of the set-up that outlasts the run's timeout.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use parking_lot::Mutex;

use crate::chain::Chain;

const TICK: Duration = Duration::from_millis(50);
/// How much longer than the timeout a transaction may take.
const GRACE: Duration = Duration::from_secs(1);
/// A late transaction that has used less gas than this was held up by a busy machine.
const LONG_WORK: u64 = 1 << 25;
/// The same for one that may have waited for an RPC server or a command: forge's gas limit.
const LONG_WORK_WITH_WAITS: u64 = 1 << 30;
/// About a second of work.
const SLOW_TO_TRACE: u64 = 1 << 28;

pub(super) struct Watchdog {
    /// The flag for the watched chains.
    pub interrupt: Arc<AtomicBool>,
    /// The flag that stops the run.
    stop: Arc<AtomicBool>,
    timeout: Option<Duration>,
    /// When the running transaction is late.
    deadline: Mutex<Option<Instant>>,
}

impl Watchdog {
    /// It watches until it is dropped. Without a `timeout`, only `stop` ends a transaction.
    pub fn start(stop: Arc<AtomicBool>, timeout: Option<Duration>) -> Result<Arc<Self>> {
        let interrupt = if timeout.is_some() { Arc::default() } else { stop.clone() };
        let watchdog = Arc::new(Self { interrupt, stop, timeout, deadline: Mutex::default() });
        if timeout.is_some() {
            let watched = Arc::downgrade(&watchdog);
            std::thread::Builder::new().spawn(move || {
                while watched.upgrade().inspect(|it| it.look()).is_some() {
                    std::thread::sleep(TICK);
                }
            })?;
        }
        Ok(watchdog)
    }

    fn look(&self) {
        let deadline = self.deadline.lock();
        let is_late = deadline.is_some_and(|it| it <= Instant::now());
        self.interrupt.store(is_late || self.stop.load(Relaxed), Relaxed);
    }

    /// Takes back the deadline. Returns whether the interrupt was raised for it alone.
    fn relax(&self) -> bool {
        let mut deadline = self.deadline.lock();
        *deadline = None;
        let is_stopped = self.stop.load(Relaxed);
        self.interrupt.swap(is_stopped, Relaxed) && !is_stopped
    }

    /// Runs the `transaction` that `subject` names. Only an interrupt shows whether a late one was
    /// working or waiting. It then leaves nothing behind, so one that waited starts over with more time.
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
            *self.deadline.lock() = began.checked_add(allowance);
            let result = transaction(chain);
            if !self.relax() || result.is_ok() {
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

    /// Whether doing this much `work` again, for a trace, could overrun the timeout.
    pub fn forbids_repeating(&self, work: u64) -> bool {
        self.timeout.is_some() && work >= SLOW_TO_TRACE
    }
}
