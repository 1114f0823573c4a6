//! Cancellation: the one way in which running work is told to stop.
//!
//! A chain polls its token's flag at each jump, call and wait. A token is cancelled by hand, at a
//! deadline, or some time after another token. One thread for the whole process keeps the deadlines.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

static TIMER: Mutex<Timer> =
    Mutex::new(Timer { deadlines: Vec::new(), wakes_at: None, next_id: 0 });
static EARLIER_DEADLINE: Condvar = Condvar::new();

struct Timer {
    /// Each with its id. Tokens are held weakly, so a deadline ends with its token.
    deadlines: Vec<(Instant, u64, Weak<Inner>)>,
    /// When the timer's thread next looks. A later deadline need not wake it.
    wakes_at: Option<Instant>,
    next_id: u64,
}

/// A shared flag that asks work to stop. Clones share the flag.
#[derive(Clone, Debug, Default)]
pub struct CancellationToken(Arc<Inner>);

#[derive(Debug, Default)]
struct Inner {
    flag: Arc<AtomicBool>,
    /// The tokens that follow this one, each with its delay.
    followers: Mutex<Vec<(Weak<Inner>, Duration)>>,
}

/// A pending cancellation, which is withdrawn when dropped.
#[must_use]
pub struct Deadline(u64);

impl CancellationToken {
    /// Raises the flag, and starts the delays of the tokens that follow this one.
    pub fn cancel(&self) {
        let mut followers = self.0.followers.lock();
        self.0.flag.store(true, Relaxed);
        for (follower, delay) in followers.drain(..) {
            follower.upgrade().into_iter().for_each(|inner| Self(inner).cancel_after(delay));
        }
    }

    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.flag.load(Relaxed)
    }

    /// The flag itself, for a chain and its native code to poll.
    pub fn flag(&self) -> Arc<AtomicBool> {
        self.0.flag.clone()
    }

    /// Cancels this token once `delay` has passed.
    pub fn cancel_after(&self, delay: Duration) {
        if delay.is_zero() { self.cancel() } else { std::mem::forget(self.deadline(delay)) }
    }

    /// Cancels this token once `delay` has passed, unless the deadline is dropped before.
    pub fn deadline(&self, delay: Duration) -> Deadline {
        static THREAD: Once = Once::new();
        THREAD.call_once(|| drop(std::thread::spawn(keep_deadlines)));
        let timer = &mut *TIMER.lock();
        timer.next_id += 1;
        if let Some(due) = Instant::now().checked_add(delay) {
            timer.deadlines.retain(|(.., token)| token.strong_count() > 0);
            timer.deadlines.push((due, timer.next_id, Arc::downgrade(&self.0)));
            if timer.wakes_at.is_none_or(|wakes_at| due < wakes_at) {
                timer.wakes_at = Some(due);
                EARLIER_DEADLINE.notify_one();
            }
        }
        Deadline(timer.next_id)
    }

    /// Also cancels this token `delay` after `leader` is cancelled.
    #[must_use]
    pub fn following(self, leader: &Self, delay: Duration) -> Self {
        let mut followers = leader.0.followers.lock();
        followers.retain(|(follower, _)| follower.strong_count() > 0);
        match leader.is_cancelled() {
            true => self.cancel_after(delay),
            false => followers.push((Arc::downgrade(&self.0), delay)),
        }
        self
    }

    /// A new token that is cancelled with this one, but can also be cancelled alone.
    pub fn child(&self) -> Self {
        Self::default().following(self, Duration::ZERO)
    }

    /// Lowers the flag of a [child](Self::child) of `parent`, unless `parent` is cancelled. Returns
    /// whether the flag was raised and is now lowered.
    pub fn resume(&self, parent: &Self) -> bool {
        let _no_cancellation = parent.0.followers.lock();
        !parent.is_cancelled() && self.0.flag.swap(false, Relaxed)
    }
}

impl Drop for Deadline {
    fn drop(&mut self) {
        TIMER.lock().deadlines.retain(|(_, id, _)| *id != self.0);
    }
}

fn keep_deadlines() {
    let mut timer = TIMER.lock();
    loop {
        let now = Instant::now();
        let due = timer.deadlines.extract_if(.., |(due, ..)| *due <= now);
        let due = Vec::from_iter(due.filter_map(|(.., token)| token.upgrade()));
        if !due.is_empty() {
            // The flags rise under the lock, so that a dropped deadline never raises one later.
            due.iter().for_each(|token| token.flag.store(true, Relaxed));
            let leaders = due.into_iter().filter(|it| !it.followers.lock().is_empty());
            MutexGuard::unlocked(&mut timer, || {
                leaders.for_each(|it| CancellationToken(it).cancel())
            });
            continue;
        }
        let next = timer.deadlines.iter().map(|(due, ..)| *due);
        timer.wakes_at = next.chain(timer.wakes_at.filter(|&wakes_at| wakes_at > now)).min();
        match timer.wakes_at {
            Some(next) => drop(EARLIER_DEADLINE.wait_until(&mut timer, next)),
            None => EARLIER_DEADLINE.wait(&mut timer),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOON: Duration = Duration::from_millis(5);

    fn await_cancellation(token: &CancellationToken) {
        let began = Instant::now();
        while !token.is_cancelled() {
            assert!(began.elapsed() < Duration::from_secs(60), "the deadline never came");
            std::thread::sleep(SOON);
        }
    }

    #[test]
    fn cancellation_reaches_followers_but_not_leaders() {
        let root = CancellationToken::default();
        let (child, sibling) = (root.child(), root.child());
        let later = CancellationToken::default().following(&child, SOON);
        child.cancel_after(SOON);
        await_cancellation(&later);
        assert!(!root.is_cancelled() && !sibling.is_cancelled());
        assert!(child.resume(&root) && !child.is_cancelled());
        root.cancel();
        assert!(child.is_cancelled() && !child.resume(&root) && root.child().is_cancelled());
    }

    #[test]
    fn a_dropped_deadline_cancels_nothing() {
        let (spared, clock) = (CancellationToken::default(), CancellationToken::default());
        drop(spared.deadline(100 * SOON));
        clock.cancel_after(101 * SOON);
        await_cancellation(&clock);
        assert!(!spared.is_cancelled());
    }
}
