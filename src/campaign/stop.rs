//! Stops a run from outside, and winds a campaign down in stages.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::time::{Duration, Instant};

/// How long shrinking may go on after an interrupt, and at least after a timeout.
const BRIEF: Duration = Duration::from_millis(1200);
/// How long the replays that confirm results may take after shrinking has been cut short.
const LAST_CALL: Duration = Duration::from_millis(400);

/// How long a campaign may take for its first call, however little of a shared timeout it has.
const FIRST_CALL: Duration = Duration::from_millis(500);

/// Stops a run from any thread.
#[derive(Clone, Debug, Default)]
pub struct Stopper {
    requests: Arc<AtomicU8>,
    /// Set at the first request, for deployment.
    pub(super) flag: Arc<AtomicBool>,
}

impl Stopper {
    /// The first call ends fuzzing and leaves shrinking about a second. The second ends that too.
    /// Either way the run returns what it has found.
    pub fn stop(&self) {
        self.requests.update(Relaxed, Relaxed, |requests| (requests + 1).min(2));
        self.flag.store(true, Relaxed);
    }

    /// How often [`Self::stop`] has been called, up to 2.
    pub fn requests(&self) -> u8 {
        self.requests.load(Relaxed)
    }

    /// Whether [`Self::stop`] has been called.
    pub fn is_stopped(&self) -> bool {
        self.flag.load(Relaxed)
    }
}

/// The interrupts of a campaign's chains.
#[derive(Default)]
pub(super) struct Flags {
    pub fuzzing: Arc<AtomicBool>,
    pub shrinking: Arc<AtomicBool>,
    pub confirming: Arc<AtomicBool>,
}

/// Raises the flags in turn as time runs out.
pub(super) struct Countdown {
    stopper: Stopper,
    timeout: Option<Instant>,
    first_call_due: Instant,
    shrinking_ends: Option<Instant>,
}

impl Countdown {
    /// A campaign with a timeout may shrink for a tenth of that time more.
    pub fn new(stopper: Stopper, started: Instant, timeout: Option<Duration>) -> Self {
        let after = |extra: Duration| started.checked_add(timeout?)?.checked_add(extra);
        let grace = BRIEF.max(timeout.unwrap_or_default() / 10);
        Self {
            stopper,
            timeout: after(Duration::ZERO),
            first_call_due: started + FIRST_CALL,
            shrinking_ends: after(grace),
        }
    }

    /// When [`Self::update`] is next due, if fuzzing goes on and has a timeout.
    pub fn next_update(&self, flags: &Flags) -> Option<Instant> {
        let timeout = self.timeout.filter(|_| !flags.fuzzing.load(Relaxed))?;
        Some(timeout.max(Instant::now() + Duration::from_millis(1)))
    }

    /// `calls` is the number of fuzzed calls so far.
    pub fn update(&mut self, flags: &Flags, calls: u64) {
        let (now, requests) = (Instant::now(), self.stopper.requests());
        if requests > 0 {
            let end = if requests == 1 { now + BRIEF } else { now };
            self.shrinking_ends = Some(self.shrinking_ends.map_or(end, |known| known.min(end)));
        }
        let passed = |moment: Option<Instant>| moment.is_some_and(|moment| moment <= now);
        let timed_out = passed(self.timeout) && (calls > 0 || self.first_call_due <= now);
        flags.fuzzing.fetch_or(requests > 0 || timed_out, Relaxed);
        flags.shrinking.fetch_or(passed(self.shrinking_ends), Relaxed);
        flags.confirming.fetch_or(passed(self.shrinking_ends.map(|end| end + LAST_CALL)), Relaxed);
    }
}
