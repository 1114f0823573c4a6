//! Draws and mutates single values.

use std::sync::Arc;

use alloy_primitives::{Address, U256};
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::constants::{Constants, as_address};
use super::dictionary::Dictionary;
use super::layout::WordType;
use super::{Random, percent};
use crate::secrets;

/// The source of one worker's values.
pub struct Values {
    pub rng: Random,
    /// The words that the worker has seen while fuzzing.
    pub dictionary: Dictionary,
    pub(super) constants: Arc<Constants>,
    pub(super) senders: Vec<Address>,
    /// The bit length that this sequence's amounts cluster around, so that they are comparable.
    pub(super) scale: usize,
}

impl Values {
    pub(super) fn new(rng: Random, constants: Arc<Constants>, senders: Vec<Address>) -> Self {
        Self { rng, dictionary: Dictionary::default(), constants, senders, scale: 64 }
    }

    pub(super) fn rescale(&mut self) {
        self.scale = self.rng.random_range(8..=112);
    }

    /// A valid word of a type.
    pub fn word(&mut self, word: WordType) -> U256 {
        match word {
            WordType::Bool => U256::from(self.rng.random::<bool>()),
            WordType::Address => self.address().into_word().into(),
            WordType::Uint(bits) => word.encode(self.number(bits)),
            WordType::Int(bits) => {
                let number = self.number(bits);
                word.encode(if percent(&mut self.rng, 40) { number.wrapping_neg() } else { number })
            }
            WordType::FUNCTION
                if let Some(function) = self.constants.functions.choose(&mut self.rng)
                    && percent(&mut self.rng, 60) =>
            {
                function.into_word().into()
            }
            WordType::Bytes(_) => word.adopt(self.fixed_bytes(word.bits())),
        }
    }

    /// A random, boundary or dictionary number. The last two kinds may exceed `bits`.
    pub fn number(&mut self, bits: usize) -> U256 {
        let known = match self.rng.random_range(0..100u8) {
            24..31 if !self.constants.reserves.is_empty() => {
                self.constants.reserves.choose(&mut self.rng).copied()
            }
            0..12 => return U256::from(self.rng.random_range(0..=4u8)),
            12..19 => return self.of_length(self.scale.min(7)),
            19..31 => return self.uniform(bits),
            31..43 => return self.any_length(bits),
            43..57 => {
                let length = self.scale - self.rng.random_range(0..8);
                return if length < bits { self.of_length(length) } else { self.any_length(bits) };
            }
            57..64 => return self.boundary_value(bits),
            64..80 => self.constant(bits),
            80..94 => self.dictionary.recent.choose(&mut self.rng).copied(),
            _ => self.dictionary.persistent.choose(&mut self.rng).copied(),
        };
        match known {
            Some(word) if percent(&mut self.rng, 35) => self.perturb(word, bits),
            Some(word) => word,
            None => self.any_length(bits),
        }
    }

    /// A number from 0 to `max`.
    pub fn number_up_to(&mut self, max: U256) -> U256 {
        if max.is_zero() || percent(&mut self.rng, 5) {
            return max;
        }
        let number = self.number(max.bit_len());
        if number <= max { number } else { number % (max + U256::ONE) }
    }

    pub(super) fn uniform(&mut self, bits: usize) -> U256 {
        U256::from_limbs(self.rng.random()) >> (256 - bits)
    }

    fn of_length(&mut self, bits: usize) -> U256 {
        let length = self.rng.random_range(bits.saturating_sub(4).max(1)..=bits.max(1));
        self.uniform(length)
    }

    /// A number with a uniformly drawn bit length, except that lengths above 128 are rarer.
    fn any_length(&mut self, bits: usize) -> U256 {
        let most = if percent(&mut self.rng, 70) { bits.min(128) } else { bits };
        let length = self.rng.random_range(1..=most);
        self.uniform(length) | (U256::ONE << (length - 1))
    }

    /// A bound of the type or of a narrower one, or a round decimal number.
    fn boundary_value(&mut self, bits: usize) -> U256 {
        let near = U256::from(self.rng.random_range(0..3u8));
        match self.rng.random_range(0..8u8) {
            0 | 1 => U256::MAX >> (256 - bits),
            2 => (U256::MAX >> (256 - bits)) - near,
            3 | 4 => {
                let width = 8 * self.rng.random_range(1..=bits.div_ceil(8));
                let power = U256::ONE << (width - usize::from(self.rng.random::<bool>()));
                power.wrapping_sub(near)
            }
            _ => {
                let zeros = U256::from(self.rng.random_range(0..=bits.min(110) * 3 / 10));
                U256::from(10).pow(zeros)
                    * U256::from(*[1u8, 1, 2, 5].choose(&mut self.rng).unwrap_or(&1))
            }
        }
    }

    pub(super) fn constant(&mut self, bits: usize) -> Option<U256> {
        let pool = match self.rng.random_range(0..10u8) {
            0..4 => &self.constants.literals,
            4..8 => &self.constants.operands,
            _ => &self.constants.stored,
        };
        let fitting =
            if bits == 256 { pool.len() } else { pool.partition_point(|it| it.bit_len() <= bits) };
        pool[..fitting].choose(&mut self.rng).copied()
    }

    /// A number close to `number`, by difference or by ratio.
    fn perturb(&mut self, number: U256, bits: usize) -> U256 {
        let step = U256::from(self.rng.random_range(1..=3u8));
        match self.rng.random_range(0..16u8) {
            0..3 => number.wrapping_add(U256::ONE),
            3..6 => number.wrapping_sub(U256::ONE),
            6 => number.wrapping_add(step),
            7 => number.wrapping_sub(step),
            8 => number >> step,
            9 => number << step,
            10 => number / U256::from(10),
            11 => (number >> 8usize) * U256::from(self.rng.random::<u8>()),
            12 => number ^ (U256::ONE << self.rng.random_range(0..bits)),
            13 => number.wrapping_add(self.any_length(number.bit_len().max(1))),
            14 => number.wrapping_sub(self.any_length(number.bit_len().max(1))),
            _ => number.wrapping_neg(),
        }
    }

    /// Another valid word in place of `old`.
    pub fn mutate(&mut self, word: WordType, old: U256) -> U256 {
        match word {
            WordType::Bool => old ^ U256::ONE,
            // A slightly changed secret still reveals the secret, but might escape redaction.
            WordType::Uint(_) | WordType::Int(_) | WordType::Bytes(_)
                if percent(&mut self.rng, 40) && !secrets::taints(&old) =>
            {
                word.encode(self.perturb(word.decode(old), word.bits()))
            }
            _ => self.word(word),
        }
    }

    fn fixed_bytes(&mut self, bits: usize) -> U256 {
        let known = match self.rng.random_range(0..10u8) {
            0..3 => self.dictionary.recent.choose(&mut self.rng).copied(),
            3 => self.dictionary.persistent.choose(&mut self.rng).copied(),
            4 => self.constant(256),
            5 => self.constants.strings.choose(&mut self.rng).map(|string| {
                let string = &string[..string.len().min(32)];
                U256::from_be_slice(string) << (256 - 8 * string.len())
            }),
            6 | 7 => Some(self.number(bits)),
            _ => None,
        };
        known.unwrap_or_else(|| self.uniform(256))
    }

    /// An address, most often of a sender, a deployed contract or an account in the dictionary.
    pub fn address(&mut self) -> Address {
        let rng = &mut self.rng;
        let known = match rng.random_range(0..100u8) {
            0..34 => self.senders.choose(rng).copied(),
            34..60 => self.constants.contracts.choose(rng).copied(),
            60..72 => self.constants.accounts.choose(rng).copied(),
            72..86 => (0..4).find_map(|_| as_address(self.dictionary.recent.choose(rng)?)),
            86..91 => Some(Address::ZERO),
            _ if !self.constants.fork_addresses.is_empty() => {
                self.constants.fork_addresses.choose(rng).copied()
            }
            91..97 => self.constant(160).map(|word| Address::from_word(word.into())),
            _ => Some(Address::from_word(self.uniform(160).into())),
        };
        let known = known.filter(|address| self.constants.is_usable(*address));
        known.or_else(|| self.senders.choose(&mut self.rng).copied()).unwrap_or_default()
    }

    /// An address, most often of an account that the set-up knows and that is no contract.
    pub(super) fn other_account(&mut self) -> Address {
        let known = self.constants.accounts.choose(&mut self.rng).copied();
        known.filter(|_| percent(&mut self.rng, 75)).unwrap_or_else(|| self.address())
    }

    /// The length of an array. Most are short, since long ones cost time and seldom add anything.
    pub fn list_length(&mut self) -> usize {
        match self.rng.random_range(0..200u8) {
            0..20 => 0,
            20..90 => 1,
            90..180 => self.rng.random_range(2..=4),
            180..196 => self.rng.random_range(5..=10),
            196..199 => self.rng.random_range(11..=32),
            _ => self.length_from_constant(8),
        }
    }

    /// A constant of at most `bits` bits, or one more, to land on either side of a length check.
    fn length_from_constant(&mut self, bits: usize) -> usize {
        self.constant(bits).map_or(0, |length| length.to::<usize>() + self.rng.random_range(0..2))
    }

    /// Appends the content of a `string`, or of `bytes`.
    pub fn blob(&mut self, text: bool, out: &mut Vec<u8>) {
        let length = match self.rng.random_range(0..100u8) {
            0..10 => 0,
            10..40 => {
                if let Some(literal) = self.constants.strings.choose(&mut self.rng) {
                    return out.extend_from_slice(literal);
                }
                1
            }
            40..55 if !text => {
                for _ in 0..self.list_length().clamp(1, 8) {
                    let is_address = percent(&mut self.rng, 30);
                    let word = if is_address { WordType::Address } else { WordType::Uint(256) };
                    out.extend(self.word(word).to_be_bytes::<32>());
                }
                return;
            }
            40..75 => self.rng.random_range(1..=32),
            75..85 => *[4, 20, 31, 32, 33, 64, 65].choose(&mut self.rng).unwrap_or(&0),
            85..96 => self.rng.random_range(33..=100),
            _ => self.length_from_constant(10),
        };
        // The ABI lets a string hold any bytes.
        let bytes = if text && percent(&mut self.rng, 85) { b' '..=b'~' } else { 0..=u8::MAX };
        out.extend((0..length).map(|_| self.rng.random_range(bytes.clone())));
    }
}
