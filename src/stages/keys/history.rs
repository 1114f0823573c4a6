//! What the deployment and the present sequence have hashed and stored.

use std::sync::Arc;

use alloy_primitives::map::{AddressMap, Entry, HashMap};
use alloy_primitives::{Address, U256};

use crate::chain::{CellKind, HashTrace, HashUse, Location, Preimages};
use crate::harness::Harness;

/// The most writes of one sequence that are remembered.
const MAX_WRITES: usize = 1 << 14;

/// A word that a hash could be made to equal.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub word: U256,
    /// The index of the step that stored the word, or stored under it.
    pub step: Option<usize>,
}

/// The hashed slots that are not zero.
#[derive(Default)]
struct Entries {
    /// One slot for each hash, although a struct has several.
    by_account: AddressMap<Vec<Wanted>>,
    /// The step that first wrote under each hash.
    hashes: HashMap<(Address, U256), Option<usize>>,
}

impl Entries {
    fn add(&mut self, Location { address, key, .. }: &Location, hash: U256, step: Option<usize>) {
        if let Entry::Vacant(entry) = self.hashes.entry((*address, hash)) {
            entry.insert(step);
            self.by_account.entry(*address).or_default().push(Wanted { word: *key, step });
        }
    }
}

pub(super) struct KeyHistory {
    /// Of the sources' string literals, whose hashes the compiler computes.
    literals: Arc<Preimages>,
    deployment: Arc<Preimages>,
    deployed: Entries,
    sequence: Preimages,
    written: Entries,
    /// For each value that the sequence stored, the last step that did.
    writers: HashMap<U256, usize>,
    writes: usize,
}

impl KeyHistory {
    pub fn new(harness: &Harness) -> Self {
        let (literals, mut deployed) = (harness.build.literal_hashes().clone(), Entries::default());
        for (location, _) in harness.image.state().cells().iter().filter(|it| is_entry(it)) {
            if let Some((hash, _)) = harness.preimages.find(location.key) {
                deployed.add(location, hash, None);
            }
        }
        let (sequence, written, writers) = Default::default();
        let deployment = harness.preimages.clone();
        Self { literals, deployment, deployed, sequence, written, writers, writes: 0 }
    }

    /// Forgets the sequence.
    pub fn restart(&mut self) {
        (self.sequence, self.written, self.writers, self.writes) = Default::default();
    }

    /// Forgets what the step of this index wrote, since another takes its place.
    pub fn forget(&mut self, step: usize) {
        let Self { written: Entries { by_account, hashes }, writers, .. } = self;
        by_account.values_mut().for_each(|slots| slots.retain(|it| it.step != Some(step)));
        hashes.retain(|_, writer| *writer != Some(step));
        writers.retain(|_, writer| *writer != step);
    }

    /// Remembers what the sequence's step of this index hashed and wrote.
    pub fn add(&mut self, step: usize, preimages: &Preimages, writes: &[(Location, U256)]) {
        preimages.iter().for_each(|(hash, input)| self.sequence.insert(hash, input));
        for (location, value) in
            writes.iter().filter(|it| is_entry(it)).take(MAX_WRITES - self.writes)
        {
            self.writes += 1;
            self.writers.insert(*value, step);
            if let Some((hash, _)) = preimages.find(location.key) {
                self.written.add(location, hash, Some(step));
            }
        }
    }

    /// What the sequence has hashed.
    pub fn sequence(&self) -> &Preimages {
        &self.sequence
    }

    /// Every known preimage, with those of the `present` call.
    pub fn preimages<'a>(&'a self, present: &'a Preimages) -> [&'a Preimages; 4] {
        [present, &self.sequence, &self.deployment, &self.literals]
    }

    /// Whether anything was stored under `hash`.
    pub fn has_entry(&self, account: Address, hash: U256) -> bool {
        [&self.written, &self.deployed].iter().any(|it| it.hashes.contains_key(&(account, hash)))
    }

    /// Whether a traced call found an entry, or matched a hash, that the sequence stored.
    pub fn is_hit_by(&self, trace: &HashTrace) -> bool {
        trace.uses.iter().any(|used| match *used {
            HashUse::Slot(account, slot) => (trace.preimages.find(slot))
                .is_some_and(|(hash, _)| self.written.hashes.contains_key(&(account, hash))),
            HashUse::Comparison { hash, other } => {
                hash == other && self.writers.contains_key(&hash)
            }
        })
    }

    /// The hashed slots of an account that the sequence wrote, and those that the deployment did.
    pub fn entries(&self, account: Address) -> [&[Wanted]; 2] {
        [&self.written, &self.deployed]
            .map(|it| it.by_account.get(&account).map_or(&[][..], |it| it))
    }

    /// `word`, with the step that stored it.
    pub fn stored(&self, word: U256) -> Wanted {
        Wanted { word, step: self.writers.get(&word).copied() }
    }
}

fn is_entry((location, value): &(Location, U256)) -> bool {
    location.kind == CellKind::Storage && !value.is_zero()
}
