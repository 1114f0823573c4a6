//! Cheatcode state that is not in the store, and how it follows reverts and snapshots.
//!
//! A transaction changes a working copy. If it ends with a different one, that becomes a new
//! version, whose number is written to the store like any other value.

use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_primitives::map::{AddressMap, U256Map};
use alloy_primitives::{Address, B256, Log, U256};
use smallvec::SmallVec;

use super::artifacts::Artifacts;
use super::expectations::Expectations;
use super::mappings::{Mappings, Preimage};
use super::mocks::Mocks;
use super::pranks::Prank;
use super::recording::Accesses;
use super::snapshots::Snapshots;
use crate::chain::FailedAssertion;
use crate::chain::exec::machine::Machine;
use crate::chain::fork::Forks;
use crate::chain::state::store::{CellId, Env};

const VERSION_WEIGHT: usize = 4;

/// What cheatcodes leave for later calls. Shared members compare by pointer first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(in crate::chain) struct CheatState {
    /// At most one for each depth, the deepest last.
    pub(super) pranks: SmallVec<[Prank; 2]>,
    pub(super) labels: Arc<AddressMap<String>>,
    /// What `rememberKey` was given.
    pub(super) keys: Arc<Vec<(Address, U256)>>,
    pub(in crate::chain) forks: Arc<Forks>,
    pub(super) mocks: Arc<Mocks>,
    pub(super) snapshots: Arc<Snapshots>,
    /// What `setEnv` set.
    pub(super) variables: Arc<BTreeMap<String, String>>,
    /// While mappings are recorded, what is known of them.
    pub(super) mappings: Option<Arc<Mappings>>,
    /// While events are recorded, those of earlier transactions that nobody has asked for yet.
    pub(super) events: Option<Vec<Arc<[Log]>>>,
    pub(super) gas_price: Option<U256>,
    /// Some transaction called `record`.
    pub(super) has_recorded: bool,
}

impl CheatState {
    /// Roughly the bytes of the parts that can grow with each call: snapshots and recorded events.
    pub(in crate::chain) fn size(&self) -> usize {
        let events = self.events.iter().flatten().flat_map(|logs| logs.iter());
        self.snapshots.size()
            + events.map(|log| size_of::<Log>() + log.data.data.len()).sum::<usize>()
    }
}

/// What cheatcodes keep until the end of the transaction.
#[derive(Default)]
pub(super) struct Passing {
    pub accesses: Option<Accesses>,
    pub expectations: Option<Box<Expectations>>,
    /// The number of the transaction's events that are not, or no longer, part of the record.
    pub events_passed: usize,
    /// What each account hashed while mappings were recorded.
    pub preimages: BTreeMap<(Address, B256), Preimage>,
    /// The size of the transaction's calldata, with which the memory begins.
    pub calldata_size: usize,
    /// The timestamp and the block number that cheatcodes last set.
    pub clock: [Option<U256>; 2],
    /// The cell of the `random*` stream, and the last value drawn.
    pub last_draw: Option<(CellId, U256)>,
    /// The assertion that set the failure slot.
    pub flagged: Option<FailedAssertion>,
    /// The first failed assertion that was only logged, or that a console line told of.
    pub logged: Option<FailedAssertion>,
    /// Roughly the memory that the working copy took, in cells.
    pub weight: usize,
}

pub(in crate::chain) struct Cheats {
    working: CheatState,
    /// The version that `working` began as.
    loaded: usize,
    /// `working` may differ from that version.
    touched: bool,
    versions: Vec<Arc<CheatState>>,
    base: usize,
    /// Roughly the memory of the versions added since `freeze`, in cells.
    weight: usize,
    pub(super) passing: Passing,
    /// The `msg.sender` that `prankHere` gives to the frame that called it.
    pub new_sender: Option<Address>,
    /// Storage accesses and hashes must go to [`Machine::record_access`] and
    /// [`Machine::record_hash`].
    pub recording: bool,
    /// The failure slot, if cheatcodes are on.
    pub(super) failure_slot: Option<CellId>,
    /// A buffer for the calldata of the running cheatcode.
    pub(super) calldata: Vec<u8>,
    pub(super) addresses_of_keys: U256Map<Address>,
    pub artifacts: Artifacts,
    /// On a chain that started from an image, what that image overwrote, if snapshots need it.
    pub(super) first_values: Option<Vec<(CellId, U256)>>,
}

impl Default for Cheats {
    fn default() -> Self {
        let working = CheatState::default();
        Self {
            versions: vec![Arc::new(working.clone())],
            working,
            loaded: 0,
            touched: false,
            base: 1,
            weight: 0,
            passing: Passing::default(),
            new_sender: None,
            recording: false,
            failure_slot: None,
            calldata: Vec::new(),
            addresses_of_keys: U256Map::default(),
            artifacts: Artifacts::default(),
            first_values: None,
        }
    }
}

impl Cheats {
    #[inline]
    pub fn state(&self) -> &CheatState {
        &self.working
    }

    #[inline]
    pub fn edit(&mut self) -> &mut CheatState {
        self.touched = true;
        &mut self.working
    }

    /// Whether the next call or creation may be altered or checked.
    #[inline]
    pub fn intercept_calls(&self) -> bool {
        !self.working.pranks.is_empty() || self.mocked() != 0 || self.expecting()
    }

    /// Whether the end of each call and creation must be checked.
    #[inline]
    pub fn expecting(&self) -> bool {
        self.passing.expectations.is_some()
    }

    /// A hash of which calls are mocked; zero for none.
    #[inline]
    pub fn mocked(&self) -> u64 {
        self.working.mocks.fingerprint
    }

    #[inline]
    pub(super) fn update_recording(&mut self) {
        let accesses = self.passing.accesses.as_ref().is_some_and(|it| !it.stopped);
        self.recording = accesses || self.working.mappings.is_some();
    }

    /// Whether what happens inside the next call from `depth` may be altered or recorded.
    #[inline]
    pub fn watch_inner_frames(&self, depth: usize) -> bool {
        self.recording
            || self.expecting()
            || self.working.pranks.last().is_some_and(|prank| prank.depth > depth)
    }

    pub fn version(&self, number: U256) -> Arc<CheatState> {
        self.versions[number.to::<usize>()].clone()
    }

    /// The version that the chain starts from.
    pub fn frozen(&self) -> &CheatState {
        &self.versions[self.base - 1]
    }

    pub fn add_version(&mut self, state: Arc<CheatState>) -> U256 {
        self.weight += VERSION_WEIGHT;
        self.versions.push(state);
        U256::from(self.versions.len() - 1)
    }

    pub(super) fn freeze(&mut self) {
        (self.base, self.weight) = (self.versions.len(), 0);
    }

    /// Roughly the memory of the versions added since `freeze`, in cells.
    pub fn growth(&self) -> usize {
        self.weight
    }

    pub fn compact(&mut self) {
        self.versions.truncate(self.base);
        (self.touched, self.weight) = (true, 0);
    }
}

impl Machine {
    /// Makes the working copy the version that the store names.
    #[inline]
    pub(in crate::chain) fn load_cheat_state(&mut self) {
        let version: usize = self.store.peek(Env::Cheats.cell()).to();
        let cheats = &mut self.cheats;
        if cheats.touched || cheats.loaded != version {
            // Comparing first keeps workers off the reference counts that they share.
            if cheats.working != *cheats.versions[version] {
                cheats.working = CheatState::clone(&cheats.versions[version]);
            }
            (cheats.loaded, cheats.touched) = (version, false);
            self.follow_forks();
        }
    }

    #[inline]
    pub(in crate::chain) fn load_cheats(&mut self, calldata_size: usize) {
        self.store.touch(Env::Cheats.cell());
        self.load_cheat_state();
        let cheats = &mut self.cheats;
        cheats.passing = Passing { calldata_size, ..Passing::default() };
        cheats.update_recording();
        if let Some(price) = cheats.working.gas_price {
            self.store.set_transaction_field(Env::GasPrice, price);
        }
    }

    #[inline]
    pub(in crate::chain) fn save_cheats(&mut self, keep: bool) {
        if keep && self.cheats.working.events.is_some() {
            self.carry_events();
        }
        if !self.cheats.touched || !keep {
            return;
        }
        self.drop_ended_pranks();
        let cheats = &mut self.cheats;
        cheats.touched = false;
        if cheats.working != *cheats.versions[cheats.loaded] {
            let version = cheats.add_version(Arc::new(cheats.working.clone()));
            cheats.loaded = version.to();
            cheats.weight += cheats.passing.weight;
            self.store.write(Env::Cheats.cell(), version);
        }
    }
}
