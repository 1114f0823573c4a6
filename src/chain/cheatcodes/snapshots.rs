//! States that a test saves and goes back to.

use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_primitives::U256;
use alloy_primitives::map::HashMap;

use super::context::CheatContext;
use super::multi_fork::Forks;
use super::table::{CheatcodeTable, Purity};
use crate::chain::state::diff::StateDiff;
use crate::chain::state::store::{CellId, CellKind, Env, Mark};

#[derive(Debug)]
struct Saved {
    /// The difference from the starting state of the chain that saved it.
    cells: StateDiff,
    /// That chain started empty, and not from an image.
    from_empty: bool,
    forks: Arc<Forks>,
}

impl PartialEq for Saved {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Saved {}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Snapshots {
    saved: BTreeMap<U256, Arc<Saved>>,
    next_id: U256,
}

impl Snapshots {
    pub fn is_empty(&self) -> bool {
        self.saved.is_empty()
    }

    pub fn size(&self) -> usize {
        self.saved.values().map(|saved| saved.cells.size()).sum()
    }
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    for name in ["snapshotState", "snapshot"] {
        table.overload(Purity::Stateful, name, |cx, ()| Ok(save(cx)));
    }
    for name in ["revertToState", "revertTo"] {
        table.overload(Purity::Stateful, name, |cx, (id,): (U256,)| Ok(go_back(cx, id)));
        table.overload(Purity::Stateful, &format!("{name}AndDelete"), |cx, (id,): (U256,)| {
            Ok(go_back(cx, id) && edit(cx).saved.remove(&id).is_some())
        });
    }
    for name in ["deleteStateSnapshot", "deleteSnapshot"] {
        table.overload(Purity::Stateful, name, |cx, (id,): (U256,)| {
            Ok(edit(cx).saved.remove(&id).is_some())
        });
        table.overload(Purity::Stateful, &format!("{name}s"), |cx, ()| {
            edit(cx).saved.clear();
            Ok(())
        });
    }
}

fn edit<'a>(cx: &'a mut CheatContext<'_>) -> &'a mut Snapshots {
    cx.cheats.per_tx.weight += cx.cheats.state().snapshots.saved.len();
    Arc::make_mut(&mut cx.cheats.edit().snapshots)
}

fn save(cx: &mut CheatContext<'_>) -> U256 {
    let (cells, _) = StateDiff::at(cx.store.checkpoint(), cx.store, cx.codes);
    cx.cheats.per_tx.weight += cells.size() / 100;
    let from_empty = cx.cheats.pre_image_values.is_none();
    let saved = Saved { cells, from_empty, forks: cx.cheats.state().forks.clone() };
    let snapshots = edit(cx);
    let id = snapshots.next_id;
    snapshots.next_id += U256::ONE;
    snapshots.saved.insert(id, Arc::new(saved));
    id
}

fn go_back(cx: &mut CheatContext<'_>, id: U256) -> bool {
    let Some(saved) = cx.cheats.state().snapshots.saved.get(&id).cloned() else {
        return false;
    };
    let before_image = cx.cheats.pre_image_values.iter().flatten().filter(|_| saved.from_empty);
    let log = cx.store.journal_since(Mark::default()).iter();
    // Each cell's oldest value comes last.
    let mut values: HashMap<u32, U256> =
        before_image.chain(log).rev().map(|(cell, old)| (cell.0, *old)).collect();
    saved.cells.load(cx.store, cx.codes, |_, cell, value| {
        values.insert(cell.0, value);
    });
    let values = values.into_iter().map(|(cell, value)| (CellId(cell), value));
    let mut values: Vec<_> = values.filter(|&(cell, it)| cx.store.peek(cell) != it).collect();
    values.sort_unstable();
    for (cell, value) in values {
        let CheatContext { store, cheats, .. } = cx;
        // The cheatcode account holds the failure slot and the random stream, which go on.
        let ours = cheats.failure_slot.map(|slot| store.cell(slot).owner);
        match store.cell(cell).kind {
            _ if cell == Env::Cheats.cell() || ours == Some(store.cell(cell).owner) => {}
            CellKind::Env => cx.write_block_field(cell, value),
            // A fate is only taken back: a saved one could destroy an account in a later transaction.
            CellKind::AccountStatus => store.write(cell, value & store.peek(cell)),
            CellKind::Code => {
                store.write(cell, value);
                // Snapshots need the code, and this chain may not have met a fork's own yet.
                let account = store.cell(cell).owner;
                cx.codes.code_of(cx.store, account);
            }
            CellKind::Transient => store.write_transient(cell, value),
            _ => store.write(cell, value),
        }
    }
    if cx.cheats.state().forks != saved.forks {
        cx.cheats.edit().forks = saved.forks.clone();
        cx.sync_fork_view();
    }
    true
}

#[cfg(test)]
impl super::CheatState {
    /// The state with only the ids of its snapshots, which compare by pointer and so are never equal
    /// between chains.
    pub fn with_snapshot_ids(&self) -> (Self, Vec<U256>) {
        let ids = self.snapshots.saved.keys().copied().chain([self.snapshots.next_id]);
        (Self { snapshots: Arc::default(), ..self.clone() }, ids.collect())
    }
}
