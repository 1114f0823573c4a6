//! Ends the replays behind a report, which a hostile contract can drag out.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const TICK: Duration = Duration::from_millis(50);

/// Interrupts a report's replays. It then lacks their traces and its coverage, but no verdict.
#[derive(Debug, Default)]
pub struct Brake {
    pub(super) interrupt: Arc<AtomicBool>,
    /// When each of the running calls began.
    running: Mutex<Vec<Instant>>,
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
                    brake.interrupt.fetch_or(should_brake(oldest.unwrap_or_default()), Relaxed);
                }
            });
            work(brake.clone())
        })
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
}
