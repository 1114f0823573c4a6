//! Ends the replays behind a report, which a hostile contract can drag out.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const TICK: Duration = Duration::from_millis(50);

/// Interrupts a report's replays. It then lacks their traces and its coverage, but no verdict.
#[derive(Debug, Default)]
pub struct Brake {
    pub(super) interrupt: Arc<AtomicBool>,
    /// When each of the running calls began.
    running: Mutex<Vec<Instant>>,
    /// How long the replay that measures coverage may take, and when that replay began.
    coverage_limit: OnceLock<Duration>,
    coverage_began: OnceLock<Instant>,
}

impl Brake {
    /// Runs `work`, and brakes once `should_brake` says so. That is asked from another thread, with
    /// the age of the oldest running call.
    pub fn supervise<T>(
        mut should_brake: impl FnMut(Duration) -> bool + Send,
        work: impl FnOnce(Arc<Self>) -> T,
    ) -> T {
        let brake = &Arc::new(Self::default());
        std::thread::scope(|scope| {
            let (_working, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                    let oldest = brake.running.lock().iter().min().map(Instant::elapsed);
                    let stop = should_brake(oldest.unwrap_or_default()) || brake.is_overdue();
                    brake.interrupt.fetch_or(stop, Relaxed);
                }
            });
            work(brake.clone())
        })
    }

    /// Ends the replay that measures coverage once it has run for `limit`. The replays of failures
    /// come before it, and are not limited.
    pub fn limit_coverage(&self, limit: Duration) {
        self.coverage_limit.get_or_init(|| limit);
    }

    pub(super) fn begin_coverage(&self) {
        self.coverage_began.get_or_init(Instant::now);
    }

    fn is_overdue(&self) -> bool {
        let clock = self.coverage_began.get().zip(self.coverage_limit.get());
        clock.is_some_and(|(began, limit)| began.elapsed() >= *limit)
    }

    /// Runs one call, and keeps track of how long it takes.
    pub(super) fn timed<T>(&self, call: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        self.running.lock().push(began);
        let result = call();
        let mut running = self.running.lock();
        let index = running.iter().position(|&it| it == began).expect("it was added above");
        running.swap_remove(index);
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_interrupts_a_running_call_and_then_forgets_it() {
        Brake::supervise(
            |age| !age.is_zero(),
            |brake| {
                brake.timed(|| {
                    while !brake.interrupt.load(Relaxed) {
                        std::thread::sleep(TICK);
                    }
                });
                assert!(brake.running.lock().is_empty());
            },
        );
    }

    #[test]
    fn the_coverage_limit_counts_from_the_start_of_that_replay() {
        Brake::supervise(
            |_| false,
            |brake| {
                brake.limit_coverage(Duration::ZERO);
                assert!(!brake.is_overdue());
                brake.begin_coverage();
                assert!(brake.is_overdue());
                while !brake.interrupt.load(Relaxed) {
                    std::thread::sleep(TICK);
                }
            },
        );
    }
}
