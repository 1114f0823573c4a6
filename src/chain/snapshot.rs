//! Copies of a state that any chain can load, in proportion to what changed.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use alloy_primitives::{Bytes, U256};

use super::Chain;
use super::cheatcodes::{Artifacts, CheatState};
use super::exec::machine::Machine;
use super::fork::{Failure, ForkId, Remote};
use super::jit::{Jit, JitCache};
use super::state::store::{CellId, CellKind, Env, JournaledState, Location, Mark};
use crate::config::ChainSettings;

/// How a state differs from the one that its chain started with.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    cells: Box<[(Location, U256)]>,
    /// The places in `cells` of those on forks that cheatcodes made, in order.
    realms: Vec<(usize, ForkId)>,
    codes: Vec<(U256, Bytes)>,
    cheats: Option<Arc<CheatState>>,
    /// The bytes that `cheats` has gained since the starting state.
    cheat_bytes: usize,
}

impl Snapshot {
    /// The cells that differ, with their values.
    pub fn cells(&self) -> &[(Location, U256)] {
        &self.cells
    }

    pub(super) fn without_cheats(self) -> Self {
        Self { cheats: None, cheat_bytes: 0, ..self }
    }

    /// Roughly the bytes that it keeps alive.
    pub fn size(&self) -> usize {
        size_of_val(&*self.cells)
            + size_of_val(&*self.realms)
            + self.cheat_bytes
            + self.codes.iter().map(|(_, code)| code.len()).sum::<usize>()
    }
}

/// A chain at rest, from which each thread starts its own.
#[derive(Clone, Debug)]
pub struct Image {
    settings: Arc<ChainSettings>,
    state: Snapshot,
    remote: Option<&'static Remote>,
    /// A failed fetch that no call has reported, and that may have spoilt the state.
    failure: Option<Failure>,
    jit: Option<Arc<JitCache>>,
    artifacts: Artifacts,
}

impl Image {
    /// A chain in this state, which is also the state that it resets to. Setting `interrupt`
    /// makes its calls end at once with [`Interrupted`](super::Interrupted).
    pub fn start(&self, interrupt: Arc<AtomicBool>) -> Chain {
        let mut machine = Machine::new(self.settings.clone(), interrupt);
        if let Some(cache) = &self.jit {
            machine.engine = Rc::new(Jit::new(cache.clone()));
        }
        if self.remote.is_some() || self.failure.is_some() {
            machine.meet_forks(self.remote).failure.clone_from(&self.failure);
        }
        machine.apply(&self.state);
        machine.cheats.artifacts = self.artifacts.clone();
        machine.freeze_cheats();
        machine.store.freeze();
        machine.codes.freeze();
        Chain { machine, watches: Vec::new(), paused_inspector: None }
    }

    /// The state, as a difference from an empty chain.
    pub fn state(&self) -> &Snapshot {
        &self.state
    }
}

impl Machine {
    /// Each cell that differed at `mark` from the starting state, with its value at `mark`.
    fn difference_at(&self, mark: Mark) -> Vec<(CellId, U256)> {
        let (log, later) = (self.store.log_since(Mark::default()), self.store.log_since(mark));
        let earlier = log.len() - later.len();
        let mut order: Vec<_> = (0..log.len()).map(|index| (log[index].0, index)).collect();
        order.sort_unstable();
        let mut cells = Vec::new();
        for writes in order.chunk_by(|a, b| a.0 == b.0) {
            let (cell, first) = writes[0];
            let after_mark = writes.iter().find(|(_, index)| *index >= earlier);
            let value = after_mark.map_or(self.store.peek(cell), |&(_, index)| log[index].1);
            if value != log[first].1 {
                cells.push((cell, value));
            }
        }
        cells
    }

    pub fn snapshot_at(&self, mark: Mark) -> Snapshot {
        let mut snapshot = Snapshot::default();
        let mut cells = Vec::new();
        for (cell, value) in self.difference_at(mark) {
            if cell == Env::Cheats.cell() {
                let cheats = self.cheats.version(value);
                snapshot.cheat_bytes = cheats.size().saturating_sub(self.cheats.frozen().size());
                snapshot.cheats = Some(cheats);
                continue;
            }
            let location = self.store.location(cell);
            if location.kind == CellKind::Code {
                let code = &self.codes[self.codes.find(&value)];
                snapshot.codes.push((value, code.bytecode.original_bytes()));
            }
            let realm = self.store.realm_of(cell);
            if realm != ForkId::default() {
                snapshot.realms.push((cells.len(), realm));
            }
            cells.push((location, value));
        }
        Snapshot { cells: cells.into(), ..snapshot }
    }

    /// Writes a snapshot over the starting state.
    pub fn apply(&mut self, snapshot: &Snapshot) {
        self.visit_cells(snapshot, JournaledState::write);
        if let Some(cheats) = &snapshot.cheats {
            let version = self.cheats.add_version(cheats.clone());
            self.store.write(Env::Cheats.cell(), version);
        }
    }

    /// Adds a snapshot's code, and finds the cell for each of its values.
    pub fn visit_cells(
        &mut self,
        snapshot: &Snapshot,
        mut visit: impl FnMut(&mut JournaledState, CellId, U256),
    ) {
        for (hash, code) in &snapshot.codes {
            self.codes.add_hashed(*hash, code);
        }
        if !snapshot.realms.is_empty() && self.store.realms.is_none() {
            self.meet_forks(None);
        }
        let mut realms = snapshot.realms.iter().peekable();
        for (index, (location, value)) in snapshot.cells.iter().enumerate() {
            let realm = realms.next_if(|it| it.0 == index).map(|it| it.1).unwrap_or_default();
            let cell = self.store.locate(location, Some(realm));
            visit(&mut self.store, cell, *value);
        }
    }
}

impl Chain {
    /// The present state, to start other chains from. This chain must come from [`Chain::new`].
    pub fn image(&self) -> Image {
        let Machine { settings, spec, gas_table, .. } = &self.machine;
        let jit = settings.jit.then(|| Arc::new(JitCache::new(*spec, gas_table)));
        Image {
            settings: settings.clone(),
            state: self.snapshot_at(self.mark()),
            remote: self.machine.store.start_remote(),
            failure: self.machine.store.realms.as_ref().and_then(|it| it.failure.clone()),
            jit,
            artifacts: self.machine.cheats.artifacts.clone(),
        }
    }

    /// The state as it was at `mark`. The chain stays as it is.
    pub fn snapshot_at(&self, mark: Mark) -> Snapshot {
        self.machine.snapshot_at(mark)
    }

    /// Goes to the state of a snapshot from any chain of the same image. Earlier marks become void.
    pub fn restore(&mut self, snapshot: &Snapshot) {
        self.reset();
        self.machine.apply(snapshot);
    }
}
