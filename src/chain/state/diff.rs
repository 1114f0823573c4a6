//! The cells in which a state differs from its chain's base state, in a form that any chain loads.

use std::sync::Arc;

use alloy_primitives::U256;

use super::code::{AnalysedCode, CodeTable};
use super::fork_db::ForkId;
use super::store::{CellId, CellKind, CellStore, Checkpoint, Env, Location};

#[derive(Clone, Debug, Default)]
pub(crate) struct StateDiff {
    pub cells: Box<[(Location, U256)]>,
    /// The index in `cells`, ascending, and the fork of each cell that is not on the default fork.
    forks: Vec<(usize, ForkId)>,
    /// The code that each `Code` cell names.
    codes: Vec<Arc<AnalysedCode>>,
}

impl StateDiff {
    /// The diff as it was at `end`. The version of the cheatcode state means nothing on
    /// another chain, so it is returned separately, if it differs.
    pub fn at(end: Checkpoint, store: &CellStore, codes: &CodeTable) -> (Self, Option<U256>) {
        let journal = store.journal_since(Checkpoint::default());
        let earlier = journal.len() - store.journal_since(end).len();
        let mut order: Vec<_> = (0..journal.len()).map(|index| (journal[index].0, index)).collect();
        order.sort_unstable();
        let (mut diff, mut cells, mut cheats_version) = (Self::default(), Vec::new(), None);
        for writes in order.chunk_by(|a, b| a.0 == b.0) {
            let (cell, first) = writes[0];
            // The first write after the checkpoint journaled the cell's value at the checkpoint.
            let later = writes.iter().find(|(_, index)| *index >= earlier);
            let value = later.map_or(store.peek(cell), |&(_, index)| journal[index].1);
            if value == journal[first].1 {
                continue;
            }
            if cell == Env::Cheats.cell() {
                cheats_version = Some(value);
                continue;
            }
            let (location, fork) = (store.location(cell), store.fork_of(cell));
            if location.kind == CellKind::Code {
                diff.codes.push(codes[codes.find(&value)].analysed.clone());
            }
            if fork != ForkId::default() {
                diff.forks.push((cells.len(), fork));
            }
            cells.push((location, value));
        }
        (Self { cells: cells.into(), ..diff }, cheats_version)
    }

    /// Roughly the bytes that the diff keeps alive.
    pub fn size(&self) -> usize {
        let code_bytes: usize = self.codes.iter().map(|code| code.bytecode.len()).sum();
        size_of_val(&*self.cells) + size_of_val(&*self.forks) + code_bytes
    }

    /// Adds the diff's code to `codes`, and calls `visit` with each of its cells and values.
    pub fn load(
        &self,
        store: &mut CellStore,
        codes: &mut CodeTable,
        mut visit: impl FnMut(&mut CellStore, CellId, U256),
    ) {
        self.codes.iter().for_each(|code| codes.add_analysed(code));
        if !self.forks.is_empty() && store.fork_db.is_none() {
            store.enable_forks(None);
        }
        let mut forks = self.forks.iter().peekable();
        for (index, (location, value)) in self.cells.iter().enumerate() {
            let fork = forks.next_if(|it| it.0 == index).map(|it| it.1).unwrap_or_default();
            let cell = store.locate(location, Some(fork));
            visit(store, cell, *value);
        }
    }
}
