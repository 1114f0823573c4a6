//! Notices a call in which the senders get something new from others: ether, a token, an allowance
//! or a role. A theft often takes several such steps, and each may run only code that is covered.

use std::hash::{BuildHasher, Hash};

use alloy_primitives::map::{AddressSet, HashSet};
use alloy_primitives::{Address, B256, Log, U256};

use super::Feature;
use crate::chain::{CellKind, Chain, Checkpoint};
use crate::harness::Harness;

/// The most kinds of gain that are kept, and the most events of a call that are looked at.
const MAX_GAINS: usize = 4096;
const MAX_EVENTS: usize = 64;

/// The kinds of gain seen so far.
pub struct GainFeedback {
    senders: Vec<Address>,
    /// The accounts of the initial state. Other givers are not told apart.
    known: AddressSet,
    seen: HashSet<u64>,
}

impl GainFeedback {
    /// `None` for a harness without profit tests.
    pub fn new(harness: &Harness) -> Option<Self> {
        let senders = harness.holdings.as_ref()?.holders.clone();
        let cells = harness.image.state().cells().iter().map(|(location, _)| location.address);
        let known = cells.chain(harness.deployed.iter().map(|it| it.0)).collect();
        Some(Self { senders, known, seen: HashSet::default() })
    }

    /// Judges a successful call that began at `before`.
    pub fn observe(&mut self, chain: &Chain, before: Checkpoint, features: &mut Vec<Feature>) {
        let events = chain.logs().iter().filter(|it| !it.reverted).take(MAX_EVENTS);
        for Log { address, data } in events.map(|it| &it.log) {
            // Standard events index the giver first and the receiver second, and log the amount.
            if let [kind, giver, receiver, ..] = data.topics()
                && let (Some(giver), Some(receiver)) = (account(giver), account(receiver))
                && self.senders.contains(&receiver)
                && !self.senders.contains(&giver)
            {
                let amount =
                    data.data.first_chunk::<32>().map_or(U256::ONE, |it| U256::from_be_bytes(*it));
                self.note((self.known(*address), kind), giver, amount, features);
            }
        }
        let balances = || chain.writes_since(before).filter(|it| it.0.kind == CellKind::Balance);
        if balances().any(|(at, old, new)| new > old && self.senders.contains(&at.address)) {
            for (at, old, new) in balances().filter(|(_, old, new)| new < old) {
                if !self.senders.contains(&at.address) {
                    self.note((), at.address, old - new, features);
                }
            }
        }
    }

    fn known(&self, account: Address) -> Option<Address> {
        self.known.contains(&account).then_some(account)
    }

    fn note(&mut self, what: impl Hash, giver: Address, amount: U256, features: &mut Vec<Feature>) {
        // Amounts from 2^128 on are unlimited allowances, or junk.
        let magnitude = amount.bit_len().min(129).div_ceil(8);
        let kind =
            foldhash::quality::FixedState::default().hash_one((what, self.known(giver), magnitude));
        if magnitude > 0 && self.seen.len() < MAX_GAINS && self.seen.insert(kind) {
            features.push(Feature::Gain { kind });
        }
    }
}

fn account(topic: &B256) -> Option<Address> {
    (topic[..12] == [0; 12]).then(|| Address::from_word(*topic))
}
