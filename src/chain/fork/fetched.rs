//! The in-memory cache of one block's fetched values, and of those that trie proofs imply.

use alloy_primitives::map::{AddressMap, AddressSet, HashMap, U256Map};
use alloy_primitives::{Address, B256, Bytes, U256, keccak256};

use super::cache::{CacheRecord, RpcQuery};
use super::trie;

/// A contract with this many empty slots fetched is probably being given random keys.
const EMPTY_SLOTS_BEFORE_PROOFS: usize = 16;

#[derive(Default)]
pub(super) struct FetchedState {
    answers: HashMap<RpcQuery, U256>,
    /// Code and trie nodes, by their hashes.
    pub preimages: U256Map<Bytes>,
    empty_slots: AddressMap<usize>,
    /// The accounts of which a slot that is not zero has been fetched.
    filled: AddressSet,
}

impl FetchedState {
    pub fn answer(&self, query: RpcQuery) -> Option<U256> {
        self.answers.get(&query).copied().or_else(|| {
            let RpcQuery::Slot(address, key) = query else { return None };
            trie::slot(&self.preimages, *self.answers.get(&RpcQuery::StorageRoot(address))?, key)
        })
    }

    pub fn insert(&mut self, record: CacheRecord) {
        match record {
            CacheRecord::Preimage(bytes) => {
                _ = self.preimages.insert(keccak256(&bytes).into(), bytes)
            }
            // The record with the code itself was lost, so the code must be fetched again.
            CacheRecord::Answer(RpcQuery::Code(_), hash)
                if !hash.is_zero() && !self.preimages.contains_key(&hash) => {}
            CacheRecord::Answer(query, answer) => {
                if let RpcQuery::Slot(address, _) = query {
                    *self.empty_slots.entry(address).or_default() += usize::from(answer.is_zero());
                    self.filled.extend((!answer.is_zero()).then_some(address));
                }
                self.answers.insert(query, answer);
            }
        }
    }

    /// Whether the account is known to have a slot that is not zero.
    pub fn has_storage(&self, address: Address) -> bool {
        let root = self.answers.get(&RpcQuery::StorageRoot(address));
        self.filled.contains(&address) || root.is_some_and(|&it| B256::from(it) != trie::EMPTY_ROOT)
    }

    pub fn has_many_empty_slots(&self, address: Address) -> bool {
        self.empty_slots.get(&address).is_some_and(|&count| count >= EMPTY_SLOTS_BEFORE_PROOFS)
    }
}
