//! The inputs of hashes, found by their outputs.

use alloy_primitives::U256;
use alloy_primitives::map::HashMap;

/// The longest input that is kept.
pub(super) const MAX_PREIMAGE: usize = 16 << 10;
/// The most memory for one table. A full table takes no more.
const MAX_BYTES: usize = 8 << 20;
/// Roughly what an entry costs besides its input.
const ENTRY_BYTES: usize = 112;

/// Hashes with their inputs, in the order in which they were first computed. An input may hold a
/// secret, so `Debug` shows none.
#[derive(Default, derive_more::Debug)]
#[debug("{} preimages", entries.len())]
pub struct Preimages {
    entries: Vec<(U256, Box<[u8]>)>,
    /// Indices into `entries`, by the highest and by the lowest 64 bits of the hash.
    by_high: HashMap<u64, usize>,
    by_low: HashMap<u64, usize>,
    bytes: usize,
}

impl Preimages {
    /// Adds a hash, unless it is known or there is no room.
    pub fn insert(&mut self, hash: U256, input: &[u8]) {
        let [low, .., high] = hash.into_limbs();
        let bytes = self.bytes + ENTRY_BYTES + input.len();
        if input.len() <= MAX_PREIMAGE && bytes <= MAX_BYTES && !self.by_high.contains_key(&high) {
            self.by_high.insert(high, self.entries.len());
            self.by_low.insert(low, self.entries.len());
            self.entries.push((hash, input.into()));
            self.bytes = bytes;
        }
    }

    /// The hash that `word` was made from, with its input. The word may be the hash plus an offset,
    /// as the slot of a struct's member is, or the hash cut to eight bytes or more at either end.
    pub fn find(&self, word: U256) -> Option<(U256, &[u8])> {
        let [low, .., high] = word.into_limbs();
        let (hash, input) = &self.entries[*self.by_high.get(&high).or(self.by_low.get(&low))?];
        Some((*hash, input))
    }

    /// Each hash with its input.
    pub fn iter(&self) -> impl Iterator<Item = (U256, &[u8])> {
        self.entries.iter().map(|(hash, input)| (*hash, &input[..]))
    }
}

#[cfg(test)]
mod tests {
    use alloy_primitives::keccak256;

    use super::*;

    #[test]
    fn a_hash_is_found_with_an_offset_or_cut_short() {
        let (mut table, hash) = (Preimages::default(), U256::from_be_bytes(keccak256("key").0));
        table.insert(hash, b"key");
        for word in [hash, hash + U256::from(3), hash >> 128 << 128, hash << 96 >> 96] {
            assert_eq!(table.find(word), Some((hash, &b"key"[..])));
        }
        assert_eq!(table.find(!hash), None);
        assert_eq!(format!("{table:?}"), "1 preimages");
    }

    #[test]
    fn a_full_table_keeps_what_it_has() {
        let mut table = Preimages::default();
        let hash = |number: u64| U256::from_limbs([number; 4]);
        (1..1000).for_each(|number| table.insert(hash(number), &[0; MAX_PREIMAGE]));
        assert_eq!(table.iter().count(), MAX_BYTES / (MAX_PREIMAGE + ENTRY_BYTES));
        assert!(table.find(hash(1)).is_some() && table.find(hash(999)).is_none());
    }
}
