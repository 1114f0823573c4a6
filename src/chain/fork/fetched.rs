//! What has been fetched of one block, and what follows from it.

use alloy_primitives::map::{AddressMap, HashMap, U256Map};
use alloy_primitives::{Address, Bytes, U256, keccak256};

use super::cache::{Record, RpcQuery};
use super::trie;

/// A contract with this many empty slots fetched is probably being given random keys.
const EMPTY_SLOTS_BEFORE_PROOFS: usize = 16;

#[derive(Default)]
pub(super) struct FetchedState {
    answers: HashMap<RpcQuery, U256>,
    /// Code and trie nodes, by their hashes.
    pub preimages: U256Map<Bytes>,
    empty_slots: AddressMap<usize>,
}

impl FetchedState {
    pub fn answer(&self, question: RpcQuery) -> Option<U256> {
        self.answers.get(&question).copied().or_else(|| {
            let RpcQuery::Slot(address, key) = question else { return None };
            trie::slot(&self.preimages, *self.answers.get(&RpcQuery::StorageRoot(address))?, key)
        })
    }

    pub fn learn(&mut self, record: Record) {
        match record {
            Record::Preimage(bytes) => drop(self.preimages.insert(keccak256(&bytes).into(), bytes)),
            // The line with its code was lost.
            Record::Answer(RpcQuery::Code(_), hash)
                if !hash.is_zero() && !self.preimages.contains_key(&hash) => {}
            Record::Answer(question, answer) => {
                if let RpcQuery::Slot(address, _) = question {
                    *self.empty_slots.entry(address).or_default() += usize::from(answer.is_zero());
                }
                self.answers.insert(question, answer);
            }
        }
    }

    pub fn has_many_empty_slots(&self, address: Address) -> bool {
        self.empty_slots.get(&address).is_some_and(|&count| count >= EMPTY_SLOTS_BEFORE_PROOFS)
    }
}
