//! Draws arguments as an unguided fuzzer does: every size is equally likely, and most calls take
//! nothing from the dictionary.
//!
//! [`Values`] favours short arrays and known words. With those alone, a batch of a hundred distinct
//! ids, or of a hundred addresses without a zero among them, would never occur.

use alloy_primitives::{Address, U256};
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::layout::WordType;
use super::{Random, Values, percent};

/// The percentage of calls that use the dictionary, which is forge's default `dictionary_weight`.
const DICTIONARY_PERCENT: u8 = 40;
/// forge's longest `bytes`.
const LONGEST_BYTES: usize = 99;
/// forge's strings have up to 32 characters of up to four bytes, so few exceed the first length.
const LONGEST_STRINGS: [usize; 2] = [72, 128];

/// How the arguments of one call are drawn.
#[derive(Clone, Copy)]
pub(super) struct UniformDraw {
    pub uses_dictionary: bool,
    /// `None` keeps arrays as short as in guided calls.
    pub longest_array: Option<usize>,
}

impl UniformDraw {
    pub fn new(rng: &mut Random, longest_array: Option<usize>) -> Self {
        Self { uses_dictionary: percent(rng, DICTIONARY_PERCENT), longest_array }
    }

    pub fn word(self, values: &mut Values, word: WordType) -> U256 {
        match word {
            WordType::Uint(bits) if self.uses_dictionary && values.rng.random() => {
                values.constant(bits).unwrap_or_default()
            }
            _ if self.uses_dictionary => values.word(word),
            WordType::Address => random_address(values).into_word().into(),
            WordType::Uint(bits) => random_number(values, bits),
            WordType::Int(bits) => {
                let number = random_number(values, bits - 1);
                if values.rng.random() { !number } else { number }
            }
            WordType::Bool | WordType::Bytes(_) => word.encode(values.uniform(256)),
        }
    }

    /// Appends the content of a `string`, or of `bytes`.
    pub fn blob(self, values: &mut Values, text: bool, out: &mut Vec<u8>) {
        if self.uses_dictionary && percent(&mut values.rng, 30) {
            return values.blob(text, out);
        }
        let rng = &mut values.rng;
        if text {
            let longest = LONGEST_STRINGS[usize::from(percent(rng, 15))];
            return random_text(rng.random_range(..=longest), rng, out);
        }
        out.extend((0..rng.random_range(..=LONGEST_BYTES)).map(|_| rng.random::<u8>()));
    }
}

/// A new address. On a fork it is one of a fixed set.
pub(super) fn random_address(values: &mut Values) -> Address {
    let fixed = values.constants.fork_addresses.choose(&mut values.rng).copied();
    fixed.unwrap_or_else(|| Address::from_word(values.uniform(160).into()))
}

/// A number whose bit length is uniform, or one time in ten a number near either end of the range.
fn random_number(values: &mut Values, bits: usize) -> U256 {
    let near = U256::from(values.rng.random_range(0..4u8));
    match values.rng.random_range(0..20u8) {
        0 => near,
        1 => (U256::MAX >> (256 - bits)) - near,
        _ => {
            let length = values.rng.random_range(1..=bits);
            values.uniform(length)
        }
    }
}

/// Appends `length` bytes of UTF-8 without control characters.
fn random_text(length: usize, rng: &mut Random, out: &mut Vec<u8>) {
    let end = out.len() + length;
    while out.len() < end {
        let width = if percent(rng, 60) { 1 } else { rng.random_range(2..=4) };
        let character = rng.random_range(match width.min(end - out.len()) {
            1 => ' '..='~',
            2 => '\u{a1}'..='\u{7ff}',
            3 => '\u{800}'..='\u{d7ff}',
            _ => '\u{10000}'..='\u{1faff}',
        });
        out.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn text_is_valid_and_has_the_length_asked_for() {
        let mut rng = Random::seed_from_u64(1);
        for length in 0..=128 {
            let mut bytes = Vec::new();
            random_text(length, &mut rng, &mut bytes);
            let text = String::from_utf8(bytes).unwrap();
            assert_eq!((text.len(), text.find(char::is_control)), (length, None));
        }
    }
}
