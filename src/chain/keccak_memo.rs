//! Remembers the hashes that address mappings and arrays.

use alloy_primitives::{U256, keccak256};

const BITS: u32 = 14;

#[derive(Clone, Copy)]
struct Line {
    input: [u8; 64],
    hash: U256,
}

/// Direct-mapped tables for inputs of one and of two words.
pub(super) struct KeccakMemo {
    one_word: Box<[Line]>,
    two_words: Box<[Line]>,
}

impl KeccakMemo {
    pub fn new() -> Self {
        // Every line starts as a true entry, so none needs a flag for "empty".
        let table = |len, bits: u32| {
            let zeros = Line { input: [0; 64], hash: keccak256(&[0; 64][..len]).into() };
            vec![zeros; 1 << bits].into()
        };
        Self { one_word: table(32, BITS - 4), two_words: table(64, BITS) }
    }

    #[inline]
    pub fn hash(&mut self, input: &[u8]) -> U256 {
        match input.len() {
            32 => look_up::<32>(&mut self.one_word, input),
            64 => look_up::<64>(&mut self.two_words, input),
            _ => keccak256(input).into(),
        }
    }
}

#[inline]
fn look_up<const LEN: usize>(table: &mut [Line], input: &[u8]) -> U256 {
    let input = &input[..LEN];
    let mut sum = 0u64;
    for (index, limb) in input.as_chunks().0.iter().enumerate() {
        sum ^= u64::from_be_bytes(*limb).rotate_left(index as u32 * 11);
    }
    let mixed = (sum ^ (sum >> 29)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let line = &mut table[(mixed >> (64 - BITS)) as usize & (table.len() - 1)];
    if line.input[..LEN] != *input {
        line.input[..LEN].copy_from_slice(input);
        line.hash = keccak256(input).into();
    }
    line.hash
}
