//! Notices when a total, rate or balance reaches a new order of magnitude. Rounding and overflow
//! bugs live in such states, and no branch leads there.

use alloy_primitives::U256;

use super::Feature;
use crate::chain::{CellKind, Location};

const LINES: usize = 1 << 11;
/// A cell counts once this many sequences have written it, which leaves out random keys.
const RECURRING: u8 = 8;

/// A line of a direct-mapped cache of storage cells. `tag` is the hash of the cell that it holds.
#[derive(Clone, Copy, Default)]
struct Line {
    tag: u64,
    last_run: u64,
    runs: u8,
    classes: u64,
}

/// The magnitudes seen in a bounded set of cells.
pub struct MagnitudeFeedback {
    lines: Vec<Line>,
}

impl Default for MagnitudeFeedback {
    fn default() -> Self {
        Self { lines: vec![Line::default(); LINES] }
    }
}

impl MagnitudeFeedback {
    /// Notes a write made in the sequence numbered `run`.
    #[inline]
    pub fn note(&mut self, location: &Location, value: U256, run: u64) -> Option<Feature> {
        if location.kind != CellKind::Storage {
            return None;
        }
        let tag = tag(location);
        let index = (tag >> 32) as usize % LINES;
        let line = &mut self.lines[index];
        if line.runs < RECURRING {
            if line.tag != tag {
                *line = Line { tag, ..Line::default() };
            }
            line.runs += u8::from(line.last_run != run);
            line.last_run = run;
        }
        let class = value.bit_len().div_ceil(8) as u8;
        if line.tag != tag || line.classes & (1 << class) != 0 {
            return None;
        }
        line.classes |= 1 << class;
        (line.runs == RECURRING).then_some(Feature::Magnitude { cell: index as u16, class })
    }
}

/// A cheap hash of a cell, whose upper half is well mixed.
#[inline]
pub(super) fn tag(location: &Location) -> u64 {
    let owner = U256::from_be_slice(&location.address[12..]);
    (location.key.as_limbs()[0] ^ owner.as_limbs()[0]).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}
