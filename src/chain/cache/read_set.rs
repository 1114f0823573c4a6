//! Skips a watched call, such as a property test, while no cell that it last read has changed.

use alloy_primitives::U256;

use crate::chain::state::{CellId, CellStore, Env};

/// Identifies a watched call on one chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WatchId(usize);

#[derive(Default)]
struct ReadSet {
    /// The cells that the call last read, with their values before it ran.
    reads: Vec<(CellId, U256)>,
    /// `reads` is all that the call's last result depended on.
    is_complete: bool,
    /// A cell in `reads` may have been written since, so the values must be compared.
    is_dirty: bool,
    /// Some run of the call may have seen other values than the run before.
    has_varied: bool,
}

/// The read set of each watched call.
#[derive(Default)]
pub(crate) struct ReadSets(Vec<ReadSet>);

/// A call's bit in a cell's `watchers`. Calls past the 64th share bits, which costs comparisons.
fn bit(index: usize) -> u64 {
    1 << (index % 64)
}

impl ReadSets {
    pub fn add(&mut self) -> WatchId {
        self.0.push(ReadSet::default());
        WatchId(self.0.len() - 1)
    }

    /// Whether every cell that the call last read still has its value.
    #[inline]
    pub fn is_unchanged(&mut self, id: WatchId, store: &mut CellStore) -> bool {
        if store.dirty_watchers != 0 {
            for (index, set) in self.0.iter_mut().enumerate() {
                set.is_dirty |= store.dirty_watchers & bit(index) != 0;
            }
            store.dirty_watchers = 0;
        }
        let set = &mut self.0[id.0];
        if set.is_complete && set.is_dirty {
            set.is_dirty = set.reads.iter().any(|(cell, value)| store.cell(*cell).value != *value);
            set.has_varied |= set.is_dirty;
        }
        set.is_complete && !set.is_dirty
    }

    /// Takes the reads of the last transaction, whose writes must be undone, as the call's read set.
    pub fn record(&mut self, id: WatchId, store: &mut CellStore) {
        let set = &mut self.0[id.0];
        set.reads.clear();
        for index in 0..store.reads.len() {
            let cell = store.reads[index];
            // The origin and gas price come with the watched transaction, which never changes.
            if cell != Env::Origin.cell() && cell != Env::GasPrice.cell() {
                store.add_watchers(cell, bit(id.0));
                set.reads.push((cell, store.peek(cell)));
            }
        }
        (set.is_complete, set.is_dirty) = (true, false);
    }

    pub fn has_varied(&self, id: WatchId) -> bool {
        self.0[id.0].has_varied
    }

    /// Notes that the call depends on more than cells, and so may vary at any time.
    pub fn note_volatile(&mut self, id: WatchId) {
        self.0[id.0].has_varied = true;
    }

    pub fn invalidate(&mut self, id: WatchId) {
        self.0[id.0].is_complete = false;
    }

    pub fn invalidate_all(&mut self) {
        for set in &mut self.0 {
            *set = ReadSet { has_varied: set.has_varied, ..ReadSet::default() };
        }
    }
}
