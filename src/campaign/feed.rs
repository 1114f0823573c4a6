//! A list that grows at one end, which each worker reads at its own pace.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;

/// Looking for news takes no lock.
pub(super) struct Feed<T> {
    items: Mutex<Vec<T>>,
    len: AtomicUsize,
}

impl<T> Default for Feed<T> {
    fn default() -> Self {
        Self { items: Mutex::default(), len: AtomicUsize::new(0) }
    }
}

impl<T: Clone> Feed<T> {
    pub fn push(&self, item: T) {
        let mut items = self.items.lock();
        items.push(item);
        self.len.store(items.len(), Release);
    }

    pub fn len(&self) -> usize {
        self.len.load(Acquire)
    }

    /// The item at `cursor`, if there is one yet, which then moves on.
    pub fn next(&self, cursor: &mut usize) -> Option<T> {
        let item = (*cursor < self.len()).then(|| self.items.lock()[*cursor].clone())?;
        *cursor += 1;
        Some(item)
    }
}
