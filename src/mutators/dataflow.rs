//! Learns which functions read the storage that others write, to put calls in a useful order.

use crate::chain::{CellKind, Location};
use crate::sequence::FunctionId;

/// Samples after which a function's slots are forgotten, before mapping keys fill its filters.
const MEMORY: u32 = 32;

/// A Bloom filter of slots, with one hash.
#[derive(Clone, Copy, Default)]
struct Slots([u64; 8]);

impl Slots {
    fn extend(&mut self, locations: impl Iterator<Item = Location>) {
        for location in locations.filter(|location| location.kind == CellKind::Storage) {
            let bit = location.fingerprint() as usize % (64 * self.0.len());
            self.0[bit / 64] |= 1 << (bit % 64);
        }
    }

    fn meet(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).any(|(mine, theirs)| mine & theirs != 0)
    }
}

#[derive(Clone, Copy, Default)]
struct Footprint {
    reads: Slots,
    writes: Slots,
    samples: u32,
}

/// What one worker has seen each function touch.
pub struct Dataflow {
    by_function: Vec<Footprint>,
    last_writer: usize,
}

impl Dataflow {
    pub(super) fn new(functions: usize) -> Self {
        Self { by_function: vec![Footprint::default(); functions], last_writer: 0 }
    }

    /// Notes what one call touched.
    pub fn sample(
        &mut self,
        function: FunctionId,
        reads: impl Iterator<Item = Location>,
        writes: impl Iterator<Item = Location>,
    ) {
        let footprint = &mut self.by_function[function.index()];
        if footprint.samples == MEMORY {
            *footprint = Footprint::default();
        }
        footprint.samples += 1;
        footprint.reads.extend(reads);
        footprint.writes.extend(writes);
    }

    /// Notes the last function to change the state.
    pub(super) fn wrote(&mut self, function: FunctionId) {
        self.last_writer = function.index();
    }

    /// Whether `function` may read what that one wrote.
    pub(super) fn follows(&self, function: FunctionId) -> bool {
        self.by_function[self.last_writer].writes.meet(&self.by_function[function.index()].reads)
    }
}
