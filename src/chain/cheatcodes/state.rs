//! Cheatcode state that is not in the store, and how it follows reverts and snapshots.
//!
//! A transaction changes a working copy. If it ends with a different one, that becomes a new
//! version, whose number is written to the store like any other value.

use std::sync::Arc;

use alloy_primitives::map::{AddressMap, U256Map};
use alloy_primitives::{Address, U256};
use smallvec::SmallVec;

use super::pranks::Prank;
use super::recording::Accesses;
use crate::chain::FailedAssertion;
use crate::chain::fork::Forks;
use crate::chain::machine::Machine;
use crate::chain::store::{CellId, Env};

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
    pub(super) gas_price: Option<U256>,
    /// Some transaction called `record`.
    pub(super) has_recorded: bool,
}

/// What cheatcodes keep until the end of the transaction.
#[derive(Default)]
pub(super) struct Passing {
    pub accesses: Option<Accesses>,
    /// The assertion that set the failure slot.
    pub flagged: Option<FailedAssertion>,
    /// The first console line that told of a failed assertion.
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
    /// Every storage access must be reported to [`Machine::record_access`].
    pub recording: bool,
    /// The failure slot, if cheatcodes are on.
    pub(super) failure_slot: Option<CellId>,
    /// A buffer for the calldata of the running cheatcode.
    pub(super) calldata: Vec<u8>,
    pub(super) addresses_of_keys: U256Map<Address>,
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
        !self.working.pranks.is_empty()
    }

    /// Whether what happens inside the next call from `depth` may be altered or recorded.
    #[inline]
    pub fn watch_inner_frames(&self, depth: usize) -> bool {
        self.recording || self.working.pranks.last().is_some_and(|prank| prank.depth > depth)
    }

    pub fn version(&self, number: U256) -> Arc<CheatState> {
        self.versions[number.to::<usize>()].clone()
    }

    pub fn add_version(&mut self, state: Arc<CheatState>) -> U256 {
        self.weight += VERSION_WEIGHT;
        self.versions.push(state);
        U256::from(self.versions.len() - 1)
    }

    pub fn freeze(&mut self) {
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
    pub(in crate::chain) fn load_cheats(&mut self) {
        self.store.touch(Env::Cheats.cell());
        self.load_cheat_state();
        let cheats = &mut self.cheats;
        (cheats.passing, cheats.recording) = (Passing::default(), false);
        if let Some(price) = cheats.working.gas_price {
            self.store.set_transaction_field(Env::GasPrice, price);
        }
    }

    #[inline]
    pub(in crate::chain) fn save_cheats(&mut self, keep: bool) {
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
