//! `snapshotState`, `revertToState` and their variants.

use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_primitives::U256;
use alloy_primitives::map::HashMap;

use super::blobs::Blobs;
use super::block_hashes::BlockHashes;
use super::multi_fork::Forks;
use super::{CheatContext, CheatcodeTable, Stateful};
use crate::chain::state::{CellId, CellKind, Checkpoint, Env, StateDiff};

#[derive(Debug)]
pub(super) struct StateSnapshot {
    /// The difference from the base state of the chain that took the snapshot.
    pub cells: StateDiff,
    /// That chain started empty, and not from an image.
    from_empty: bool,
    forks: Arc<Forks>,
    blobs: Arc<Blobs>,
    block_hashes: Arc<BlockHashes>,
    /// What `txGasPrice` had set, and what `tx.gasprice` was.
    gas_price: (Option<U256>, U256),
}

impl PartialEq for StateSnapshot {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for StateSnapshot {}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Snapshots {
    pub saved: BTreeMap<U256, Arc<StateSnapshot>>,
    next_id: U256,
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    for name in ["snapshotState", "snapshot"] {
        table.add(Stateful, name, |cx, ()| Ok(save(cx)));
    }
    for name in ["revertToState", "revertTo"] {
        table.add(Stateful, name, |cx, (id,): (U256,)| Ok(revert_to(cx, id)));
        table.add(Stateful, &format!("{name}AndDelete"), |cx, (id,): (U256,)| {
            Ok(revert_to(cx, id) && edit(cx).saved.remove(&id).is_some())
        });
    }
    for name in ["deleteStateSnapshot", "deleteSnapshot"] {
        table.add(Stateful, name, |cx, (id,): (U256,)| Ok(edit(cx).saved.remove(&id).is_some()));
        table.add(Stateful, &format!("{name}s"), |cx, ()| {
            edit(cx).saved.clear();
            Ok(())
        });
    }
}

fn edit<'a>(cx: &'a mut CheatContext<'_>) -> &'a mut Snapshots {
    cx.cheats.per_tx.growth += cx.cheats.state().snapshots.saved.len();
    Arc::make_mut(&mut cx.cheats.edit().snapshots)
}

fn save(cx: &mut CheatContext<'_>) -> U256 {
    let (cells, _) = StateDiff::at(cx.store.checkpoint(), cx.store, cx.codes);
    cx.cheats.per_tx.growth += cells.size() / 100;
    let from_empty = cx.cheats.pre_image_values.is_none();
    let (price, state) = (cx.store.read(Env::GasPrice.cell()), cx.cheats.state());
    let saved = StateSnapshot {
        cells,
        from_empty,
        forks: state.forks.clone(),
        blobs: state.blobs.clone(),
        block_hashes: state.block_hashes.clone(),
        gas_price: (state.gas_price, price),
    };
    let snapshots = edit(cx);
    let id = snapshots.next_id;
    snapshots.next_id += U256::ONE;
    snapshots.saved.insert(id, Arc::new(saved));
    id
}

fn revert_to(cx: &mut CheatContext<'_>, id: U256) -> bool {
    let Some(saved) = cx.cheats.state().snapshots.saved.get(&id).cloned() else {
        return false;
    };
    let before_image = cx.cheats.pre_image_values.iter().flatten().filter(|_| saved.from_empty);
    let log = cx.store.journal_since(Checkpoint::default()).iter();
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
        // As in forge, the cheatcode account's failure slot and random stream are not reverted.
        let ours = cheats.failure_slot.map(|slot| store.cell(slot).owner);
        match store.cell(cell).kind {
            _ if cell == Env::Cheats.cell() || ours == Some(store.cell(cell).owner) => {}
            CellKind::Env => cx.write_block_field(cell, value),
            // Status bits are only cleared: a restored one could delete an account in a later
            // transaction.
            CellKind::AccountStatus => store.write(cell, value & store.peek(cell)),
            CellKind::Code => {
                store.write(cell, value);
                // A later snapshot needs the code, which this chain may not have loaded from its
                // fork.
                let account = store.cell(cell).owner;
                cx.codes.code_of(cx.store, account);
            }
            CellKind::Transient => store.write_transient(cell, value),
            _ => store.write(cell, value),
        }
    }
    let state = cx.cheats.edit();
    (state.blobs, state.block_hashes) = (saved.blobs.clone(), saved.block_hashes.clone());
    if !cx.settings.execution.is_older_forge {
        state.gas_price = saved.gas_price.0;
        cx.store.set_transaction_field(Env::GasPrice, saved.gas_price.1);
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
