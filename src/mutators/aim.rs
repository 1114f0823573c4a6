//! Makes one call concern the same accounts and ids as another, so that it may write the entries of
//! mappings that the other call reads.

use alloy_primitives::{Address, U256};
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::layout::{WordType, word_at};
use super::{Generator, percent};
use crate::secrets;
use crate::sequence::Call;

impl Generator {
    /// Whether any argument of `call` is an address.
    pub fn takes_address(&mut self, call: &Call) -> bool {
        self.leaves(call).iter().any(|leaf| leaf.word == WordType::Address)
    }

    /// `call`, with some of its arguments and perhaps its sender taken from `reader`. An address may
    /// also become one of `accounts`, of which the first are the likeliest.
    pub fn aim(&mut self, mut call: Call, reader: &Call, accounts: &[Address]) -> Call {
        let offered = self.leaves(reader);
        for leaf in self.leaves(&call) {
            let rng = &mut self.values.rng;
            let alike = Vec::from_iter(offered.iter().filter(|it| it.word == leaf.word));
            let argument = alike.choose(rng).and_then(|it| word_at(&reader.data, it.offset));
            let argument = argument.filter(|it| !secrets::taints(it));
            let word = match (leaf.word, rng.random_range(0..100u8)) {
                (_, 0..25) if argument.is_some() => argument,
                (WordType::Address, 0..35) => Some(reader.sender.into_word().into()),
                (WordType::Address, 0..85) => {
                    let first_few = rng.random_range(..=accounts.len());
                    let account = accounts[..first_few].choose(rng);
                    let account = account.filter(|it| self.values.constants.is_usable(**it));
                    account.map(|it| U256::from_be_bytes(it.into_word().0))
                }
                _ => None,
            };
            if let Some(word) = word {
                call.data[leaf.offset..][..32].copy_from_slice(&word.to_be_bytes::<32>());
            }
        }
        if percent(self.rng(), 50) {
            call.sender = reader.sender;
        }
        call
    }
}
