//! Lets one transaction at a time use files, so that no worker changes a file between another's
//! write and read.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Condvar, Mutex};

use super::commands::POLL;

static IS_LOCKED: Mutex<bool> = Mutex::new(false);
static UNLOCKED: Condvar = Condvar::new();

/// Unlike a mutex's guard, this can move to another thread with its chain.
pub(super) struct FileLock(());

impl FileLock {
    /// Waits for the lock. `None` after an interrupt, which ends the transaction anyway.
    pub fn acquire(interrupt: &AtomicBool) -> Option<Self> {
        let mut is_locked = IS_LOCKED.lock();
        while *is_locked {
            if interrupt.load(Ordering::Relaxed) {
                return None;
            }
            UNLOCKED.wait_for(&mut is_locked, POLL);
        }
        *is_locked = true;
        Some(Self(()))
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        *IS_LOCKED.lock() = false;
        UNLOCKED.notify_one();
    }
}
