//! Keeps the first call that changes a cell which a stage wants changed and knows no writer for.
//!
//! Such a call often takes no new edge: it differs from others only in the key that it writes under.

use super::Feature;
use super::magnitudes::tag;
use crate::chain::Location;

const LINES: usize = 1 << 10;

/// A direct-mapped set of the wanted cells' tags, in which a new cell may displace an old one.
pub struct WantedCellFeedback {
    lines: Vec<Option<u64>>,
}

impl Default for WantedCellFeedback {
    fn default() -> Self {
        Self { lines: vec![None; LINES] }
    }
}

impl WantedCellFeedback {
    /// The feature of a call that changes `cell` while it is wanted.
    pub fn feature(cell: &Location) -> Feature {
        Feature::Write { cell: tag(cell) }
    }

    pub fn want(&mut self, cell: &Location) {
        *self.line(tag(cell)) = Some(tag(cell));
    }

    /// Notes that a call changed `cell`, which is then no longer wanted.
    #[inline]
    pub(super) fn note(&mut self, cell: &Location) -> Option<Feature> {
        let tag = tag(cell);
        self.line(tag).take_if(|wanted| *wanted == tag).map(|_| Self::feature(cell))
    }

    #[inline]
    fn line(&mut self, tag: u64) -> &mut Option<u64> {
        &mut self.lines[(tag >> 32) as usize % LINES]
    }
}

#[cfg(test)]
mod tests {
    use alloy_primitives::{Address, U256};

    use super::*;
    use crate::chain::CellKind;

    #[test]
    fn only_the_first_write_of_a_wanted_cell_is_a_feature() {
        let [wanted, other] = [1u8, 2].map(|key| Location {
            address: Address::repeat_byte(7),
            kind: CellKind::Storage,
            key: U256::from(key),
        });
        let mut cells = WantedCellFeedback::default();
        cells.want(&wanted);
        let features = [other, wanted, wanted].map(|cell| cells.note(&cell));
        assert_eq!(features, [None, Some(WantedCellFeedback::feature(&wanted)), None]);
    }
}
