//! The store's part in isolated calls, which are transactions inside a transaction.
//!
//! An isolated call begins with cold cells, its own original values and empty transient storage.
//! Afterwards the outer transaction has its own values back, and what was warm in either is warm.

use std::ops::Range;

use alloy_primitives::U256;

use super::store::{CellId, CellKind, CellStore, Checkpoint};

#[derive(Default)]
pub(super) struct Isolation {
    /// Where the innermost isolated transaction began, if one is open.
    pub start: Option<Checkpoint>,
    /// The scopes before that transaction; empty if none is open.
    pub outer_scopes: Range<u64>,
    /// The cells that both transactions have accessed, with their `warm` in the outer one.
    pub shared: Vec<(CellId, u64)>,
    /// This many cells at the start of the store's `transient` are known to be account statuses.
    statuses: usize,
}

/// What an isolated transaction has put aside of the one around it.
pub(crate) struct OuterState {
    start: Option<Checkpoint>,
    scopes: Range<u64>,
    epoch: u64,
    shared: usize,
    /// The transient slots that were not zero, with their values.
    pub transient: Vec<(CellId, U256)>,
}

impl Isolation {
    #[inline]
    pub fn reset(&mut self) {
        (self.start, self.outer_scopes, self.statuses) = (None, 0..0, 0);
        self.shared.clear();
    }
}

impl CellStore {
    /// Afterwards `transient` lists only account statuses.
    pub fn begin_isolated(&mut self) -> OuterState {
        let (mut transient, epoch) = (Vec::new(), self.epoch);
        self.clear_transient_slots(|id, value| transient.push((id, value)));
        self.begin_epoch();
        let (checkpoint, isolation) = (self.checkpoint(), &mut self.isolation);
        OuterState {
            start: isolation.start.replace(checkpoint),
            scopes: std::mem::replace(&mut isolation.outer_scopes, self.first_scope..self.epoch),
            epoch,
            shared: isolation.shared.len(),
            transient,
        }
    }

    pub fn end_isolated(&mut self, outer: OuterState) {
        (self.isolation.start, self.isolation.outer_scopes) = (outer.start, outer.scopes);
        self.clear_transient_slots(|_, _| {});
        outer.transient.into_iter().for_each(|(id, value)| self.write_transient(id, value));
        self.epoch = outer.epoch;
        for (id, warm) in self.isolation.shared.drain(outer.shared..) {
            let cell = &mut self.cells[id.0 as usize];
            // forge also leaves an account cold if the outer transaction had it and it was cold.
            if warm >= outer.epoch || cell.kind == CellKind::Code {
                cell.warm = warm;
            }
        }
        self.begin_scope();
    }

    fn clear_transient_slots(&mut self, mut cleared: impl FnMut(CellId, U256)) {
        while let Some(&id) = self.transient.get(self.isolation.statuses) {
            if self.cell(id).kind == CellKind::AccountStatus {
                self.isolation.statuses += 1;
                continue;
            }
            self.transient.swap_remove(self.isolation.statuses);
            if !self.peek(id).is_zero() {
                cleared(id, self.peek(id));
                self.write(id, U256::ZERO);
            }
        }
    }
}
