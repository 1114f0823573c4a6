//! Caches `KECCAK256`, whose inputs are mostly the slots of mappings and arrays.

use std::cell::Cell;
use std::hash::BuildHasher;

use alloy_primitives::{KECCAK256_EMPTY, U256, keccak256};

const BITS: u32 = 14;
const RECORDS: usize = 1 << 11;
const MAX_RECORD: usize = 2048;

#[derive(Clone, Copy)]
#[repr(align(32))]
struct HashEntry {
    input: [[u64; 4]; 2],
    hash: U256,
}

/// Direct-mapped tables for inputs of one and of two words, and for all others.
pub(crate) struct KeccakCache {
    tables: [Box<[HashEntry]>; 2],
    records: Box<[(Vec<u8>, U256)]>,
}

type Tables = ([Box<[HashEntry]>; 2], Box<[(Vec<u8>, U256)]>);

thread_local! {
    /// The tables of the last cache that was dropped. Hashes hold on any chain, and filling new
    /// tables takes as long as a short campaign's calls.
    static SPARE: Cell<Option<Tables>> = const { Cell::new(None) };
}

impl Drop for KeccakCache {
    fn drop(&mut self) {
        let tables = (std::mem::take(&mut self.tables), std::mem::take(&mut self.records));
        // A thread that is ending has no use for them.
        let _ = SPARE.try_with(|spare| spare.set(Some(tables)));
    }
}

impl KeccakCache {
    pub fn new() -> Self {
        if let Some((tables, records)) = SPARE.take() {
            return Self { tables, records };
        }
        // Every entry starts with a correct hash, so none needs a flag for "empty".
        let table = |len, bits: u32| {
            let zeros = HashEntry { input: [[0; 4]; 2], hash: keccak256(&[0; 64][..len]).into() };
            vec![zeros; 1 << bits].into()
        };
        let records = vec![(Vec::new(), KECCAK256_EMPTY.into()); RECORDS].into();
        Self { tables: [table(32, BITS - 4), table(64, BITS)], records }
    }

    #[inline]
    pub fn hash(&mut self, input: &[u8]) -> U256 {
        let limbs = input.as_chunks().0;
        let word =
            |word: usize| [0, 1, 2, 3].map(|limb| u64::from_ne_bytes(limbs[4 * word + limb]));
        match input.len() {
            32 => self.hash_words([word(0)]),
            64 => self.hash_words([word(0), word(1)]),
            ..=MAX_RECORD => self.hash_record(input),
            _ => keccak256(input).into(),
        }
    }

    fn hash_record(&mut self, input: &[u8]) -> U256 {
        let line = foldhash::fast::FixedState::default().hash_one(input) as usize % RECORDS;
        let (kept, hash) = &mut self.records[line];
        if kept != input {
            input.clone_into(kept);
            *hash = keccak256(input).into();
        }
        *hash
    }

    /// Hashes one or two words, whose bytes are in the order of memory.
    #[inline]
    pub fn hash_words<const WORDS: usize>(&mut self, input: [[u64; 4]; WORDS]) -> U256 {
        let (table, limbs) = (&mut self.tables[WORDS - 1], input.as_flattened());
        let sum = limbs.iter().fold(0u64, |sum, limb| sum.rotate_left(11) ^ limb);
        let mixed = u128::from(sum) * 0x9E37_79B9_7F4A_7C15;
        let mixed = ((mixed >> 64) as u64 ^ mixed as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let line = &mut table[(mixed >> (64 - BITS)) as usize & (table.len() - 1)];
        if line.input.as_flattened().iter().zip(limbs).any(|(kept, limb)| kept != limb) {
            line.input[..WORDS].copy_from_slice(&input);
            line.refresh(WORDS);
        }
        line.hash
    }
}

impl HashEntry {
    #[inline(never)]
    fn refresh(&mut self, words: usize) {
        let bytes = self.input.map(|word| word.map(u64::to_ne_bytes));
        self.hash = keccak256(bytes[..words].as_flattened().as_flattened()).into();
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn hits_misses_and_evictions_all_give_the_true_hash() {
        let (mut cache, mut rng) = (KeccakCache::new(), Xoshiro256PlusPlus::seed_from_u64(1));
        for _ in 0..20_000 {
            let lengths = [0, 1, 31, 32, 64, 96, 200, MAX_RECORD, MAX_RECORD + 1];
            let mut input = vec![0u8; lengths[rng.random_range(..lengths.len())]];
            let at = rng.random_range(..input.len().max(1));
            input.iter_mut().skip(at).take(1).for_each(|byte| *byte = rng.random_range(0..4));
            assert_eq!(cache.hash(&input), U256::from_be_bytes(keccak256(&input).0));
        }
    }
}
