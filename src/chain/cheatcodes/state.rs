//! Cheatcode state that is not in the store, and how it follows reverts and snapshots.
//!
//! A transaction changes a working copy. If it ends with a different one, that becomes a new
//! version, whose number is written to the store like any other value.

use std::sync::Arc;

use alloy_primitives::U256;

use crate::chain::machine::Machine;
use crate::chain::store::Env;

/// What cheatcodes leave for later calls.
#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::chain) struct CheatState {}

pub(in crate::chain) struct Cheats {
    working: CheatState,
    /// The version that `working` began as.
    loaded: usize,
    /// `working` may differ from that version.
    touched: bool,
    versions: Vec<Arc<CheatState>>,
    base: usize,
}

impl Default for Cheats {
    fn default() -> Self {
        let versions = vec![Arc::default()];
        Self { working: CheatState::default(), loaded: 0, touched: false, versions, base: 1 }
    }
}

impl Cheats {
    /// Whether the next call or creation may be altered or checked.
    #[inline]
    pub fn intercept_calls(&self) -> bool {
        false
    }

    /// Whether what happens inside the next call may be altered or recorded.
    #[inline]
    pub fn watch_inner_frames(&self) -> bool {
        false
    }

    pub fn version(&self, number: U256) -> Arc<CheatState> {
        self.versions[number.to::<usize>()].clone()
    }

    pub fn add_version(&mut self, state: Arc<CheatState>) -> U256 {
        self.versions.push(state);
        U256::from(self.versions.len() - 1)
    }

    pub fn freeze(&mut self) {
        self.base = self.versions.len();
    }

    /// The number of versions added since `freeze`.
    pub fn growth(&self) -> usize {
        self.versions.len() - self.base
    }

    pub fn compact(&mut self) {
        self.versions.truncate(self.base);
        self.touched = true;
    }
}

impl Machine {
    #[inline]
    pub(in crate::chain) fn load_cheats(&mut self) {
        let version: usize = self.store.read(Env::Cheats.cell()).to();
        let cheats = &mut self.cheats;
        if cheats.touched || cheats.loaded != version {
            cheats.working.clone_from(cheats.versions[version].as_ref());
            (cheats.loaded, cheats.touched) = (version, false);
        }
    }

    #[inline]
    pub(in crate::chain) fn save_cheats(&mut self, keep: bool) {
        let cheats = &mut self.cheats;
        if !cheats.touched || !keep {
            return;
        }
        cheats.touched = false;
        if cheats.working != *cheats.versions[cheats.loaded] {
            let version = cheats.add_version(Arc::new(cheats.working.clone()));
            cheats.loaded = version.to();
            self.store.write(Env::Cheats.cell(), version);
        }
    }
}
