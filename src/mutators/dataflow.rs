//! Learns which functions read the storage that others write, to put calls in a useful order.

use crate::chain::{CellKind, Location};
use crate::sequence::FunctionId;

/// A function's filters are cleared after this many samples, before mapping keys saturate them.
const MAX_SAMPLES: u32 = 32;

/// A Bloom filter of slots, with one hash.
#[derive(Clone, Copy, Default)]
struct SlotFilter([u64; 8]);

impl SlotFilter {
    fn extend(&mut self, locations: impl Iterator<Item = Location>) {
        for location in locations.filter(|location| location.kind == CellKind::Storage) {
            let bit = location.fingerprint() as usize % (64 * self.0.len());
            self.0[bit / 64] |= 1 << (bit % 64);
        }
    }

    fn intersects(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).any(|(mine, theirs)| mine & theirs != 0)
    }
}

#[derive(Clone, Copy, Default)]
struct SlotUsage {
    reads: SlotFilter,
    writes: SlotFilter,
    samples: u32,
}

/// The storage slots that one worker has seen each function read and write.
pub struct Dataflow {
    by_function: Vec<SlotUsage>,
    /// The index of the last function that changed the state.
    pub(super) last_writer: usize,
}

impl Dataflow {
    pub(super) fn new(functions: usize) -> Self {
        Self { by_function: vec![SlotUsage::default(); functions], last_writer: 0 }
    }

    /// Notes what one call touched.
    pub fn sample(
        &mut self,
        function: FunctionId,
        reads: impl Iterator<Item = Location>,
        writes: impl Iterator<Item = Location>,
    ) {
        let usage = &mut self.by_function[function.index()];
        if usage.samples == MAX_SAMPLES {
            *usage = SlotUsage::default();
        }
        usage.samples += 1;
        usage.reads.extend(reads);
        usage.writes.extend(writes);
    }

    /// Whether `function` may read a slot that `last_writer` writes.
    pub(super) fn follows(&self, function: FunctionId) -> bool {
        let written = &self.by_function[self.last_writer].writes;
        written.intersects(&self.by_function[function.index()].reads)
    }
}
