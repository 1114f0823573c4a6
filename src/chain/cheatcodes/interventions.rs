//! Records what a harness does during a transaction that no user of a real chain could do.

use std::sync::Arc;

use alloy_primitives::{Address, Bytes, U256};
use itertools::Itertools;
use revm::interpreter::SharedMemory;

use super::{CheatContext, Cheats};
use crate::chain::inputs::{CallInputs, CallKind};
use crate::chain::state::{CellKind, Checkpoint, Location};

/// An act of the harness. A call stays listed if a frame around it reverts, and a write only with
/// the effect that it has after that revert.
#[derive(Clone, Debug)]
pub enum Intervention {
    /// A cheatcode wrote a balance, a storage slot or code.
    Write { location: Location, old: U256, new: U256 },
    /// A `CALL` succeeded that was pranked, or that one of the harness's own contracts made.
    Call { sender: Address, to: Address, value: U256, data: Bytes },
}

impl Cheats {
    /// From now on, records interventions. `own_contracts` are the harness's.
    pub fn record_interventions(&mut self, own_contracts: Arc<[Address]>) {
        self.own_contracts = Some(own_contracts);
    }

    #[inline]
    pub fn records_interventions(&self) -> bool {
        self.own_contracts.is_some()
    }

    pub fn interventions(&self) -> &[Intervention] {
        &self.per_tx.interventions
    }
}

impl CheatContext<'_> {
    /// Records the writes since `start`, which were all made for cheatcodes.
    pub(crate) fn note_cheatcode(&mut self, start: Checkpoint) {
        for &(cell, old) in self.store.journal_since(start).iter().unique_by(|it| it.0.0) {
            let (location, new) = (self.store.location(cell), self.store.peek(cell));
            if matches!(location.kind, CellKind::Balance | CellKind::Storage | CellKind::Code) {
                self.cheats.per_tx.interventions.push(Intervention::Write { location, old, new });
            }
        }
    }

    /// After a revert, drops the writes behind the first `kept` interventions, and records those that
    /// were made again since `start`. A dealt balance may now hold ether that the revert took back.
    #[cold]
    pub(crate) fn note_revert(&mut self, kept: usize, start: Checkpoint) {
        let undone = |it: &mut Intervention| matches!(it, Intervention::Write { .. });
        let listed = &mut self.cheats.per_tx.interventions;
        listed.extract_if(kept.min(listed.len()).., undone).for_each(drop);
        self.note_cheatcode(start);
    }

    /// Records a call that `maker` made with success, if it is an intervention. Static calls never
    /// are, so the cache that skips them hides none.
    pub(crate) fn note_call(&mut self, maker: Address, call: &CallInputs, memory: &SharedMemory) {
        let is_own = self.cheats.own_contracts.as_ref().is_some_and(|it| it.contains(&maker));
        if call.kind == CallKind::Call && !call.is_static && (is_own || call.caller != maker) {
            self.cheats.per_tx.interventions.push(Intervention::Call {
                sender: call.caller,
                to: self.store.address(call.target),
                value: call.value,
                data: Bytes::copy_from_slice(&memory.global_slice_range(call.input.clone())),
            });
        }
    }
}
