//! Copies of a chain's state that other chains can load, at a cost in proportion to what changed.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use alloy_primitives::U256;

use super::cheatcodes::{Artifacts, CheatState, UnknownSelectors};
use super::exec::{ClosedFunctions, Machine, Switches};
use super::fork::{FetchError, Remote};
use super::handle::Chain;
use super::jit::{Jit, JitCache, NativeCode};
use super::state::{CellStore, Checkpoint, Env, Location, StateDiff};
use crate::config::ChainSettings;

/// How a state differs from the base state of its chain.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    diff: StateDiff,
    cheats: Option<Arc<CheatState>>,
    /// The bytes that `cheats` has gained since the base state.
    cheat_bytes: usize,
}

impl Snapshot {
    /// The cells that differ, with their values.
    pub fn cells(&self) -> &[(Location, U256)] {
        &self.diff.cells
    }

    /// Roughly the bytes that the snapshot keeps alive.
    pub fn size(&self) -> usize {
        self.diff.size() + self.cheat_bytes
    }

    /// Writes the snapshot over a machine's base state.
    fn apply(&self, Machine { store, codes, cheats, .. }: &mut Machine) {
        self.diff.load(store, codes, CellStore::write);
        if let Some(state) = &self.cheats {
            store.write(Env::Cheats.cell(), cheats.add_version(state.clone()));
        }
    }
}

/// A chain's whole state after deployment, from which each thread starts a chain of its own.
#[derive(Clone, Debug)]
pub struct Image {
    settings: Arc<ChainSettings>,
    state: Snapshot,
    remote: Option<&'static Remote>,
    /// A failed fetch that no call has reported yet, so that `state` may be wrong.
    fetch_error: Option<FetchError>,
    jit: Option<Arc<JitCache>>,
    native_code: Arc<NativeCode>,
    artifacts: Artifacts,
    unknown_selectors: Arc<UnknownSelectors>,
    closed_functions: Option<Arc<ClosedFunctions>>,
    switches: Option<Arc<Switches>>,
}

impl Image {
    /// A chain with this base state. Setting `interrupt` makes its calls end at once with
    /// [`Interrupted`](crate::chain::Interrupted).
    pub fn start(&self, interrupt: Arc<AtomicBool>) -> Chain {
        let mut chain = self.resume(interrupt);
        let Machine { store, codes, cheats, .. } = &mut chain.machine;
        cheats.freeze(store);
        store.freeze();
        codes.freeze();
        chain
    }

    /// A chain in this state that can go on deploying, and then give another [image](Chain::image).
    pub fn resume(&self, interrupt: Arc<AtomicBool>) -> Chain {
        let mut machine = Machine::new(self.settings.clone(), interrupt);
        if let Some(cache) = &self.jit {
            machine.engine = Rc::new(Jit::new(cache.clone()));
        }
        if self.remote.is_some() || self.fetch_error.is_some() {
            machine.store.enable_forks(self.remote).error.clone_from(&self.fetch_error);
        }
        self.state.apply(&mut machine);
        machine.cheats.artifacts = self.artifacts.clone();
        machine.cheats.unknown_selectors = self.unknown_selectors.clone();
        machine.closed_functions = self.closed_functions.clone();
        machine.switches = self.switches.clone();
        let native_code = self.native_code.clone();
        Chain { machine, read_sets: Default::default(), paused_inspector: None, native_code }
    }

    /// On the chains that start from now on, other contracts' calls to these functions revert.
    pub(crate) fn close(&mut self, functions: ClosedFunctions) {
        self.closed_functions = Some(Arc::new(functions));
    }

    /// Sets the switches of the chains that start from now on.
    pub(crate) fn set_switches(&mut self, switches: Option<Arc<Switches>>) {
        self.switches = switches;
    }

    /// A warning, if the deployment or a chain of this image called the cheatcode address with a
    /// selector that is no cheatcode.
    pub fn unknown_selectors(&self) -> Option<String> {
        self.unknown_selectors.warning()
    }

    /// The state, as a difference from an empty chain.
    pub fn state(&self) -> &Snapshot {
        &self.state
    }
}

impl Chain {
    /// The present state, to start other chains from. This chain must come from [`Chain::new`] or
    /// [`Image::resume`].
    pub fn image(&self) -> Image {
        let Machine { settings, spec, store, cheats, closed_functions, switches, .. } =
            &self.machine;
        Image {
            settings: settings.clone(),
            state: self.snapshot_at(self.checkpoint()),
            remote: store.start_remote(),
            fetch_error: store.fork_db.as_ref().and_then(|db| db.error.clone()),
            jit: settings.jit.then(|| self.native_code.cache(*spec)),
            artifacts: cheats.artifacts.clone(),
            unknown_selectors: cheats.unknown_selectors.clone(),
            closed_functions: closed_functions.clone(),
            switches: switches.clone(),
            native_code: self.native_code.clone(),
        }
    }

    /// The state as it was at `checkpoint`. The chain does not change.
    pub fn snapshot_at(&self, checkpoint: Checkpoint) -> Snapshot {
        let Machine { store, codes, cheats, .. } = &self.machine;
        let (diff, version) = StateDiff::at(checkpoint, store, codes);
        let state = version.map(|version| cheats.version(version));
        let gained = state.as_ref().map(|it| it.size().saturating_sub(cheats.frozen().size()));
        Snapshot { diff, cheats: state, cheat_bytes: gained.unwrap_or(0) }
    }

    /// Loads a snapshot from any chain of the same image. Earlier checkpoints become invalid.
    pub fn restore(&mut self, snapshot: &Snapshot) {
        self.reset();
        snapshot.apply(&mut self.machine);
    }
}
