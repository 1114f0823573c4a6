//! What a call read, and which of those cells most likely stopped it.

use alloy_primitives::Address;
use anyhow::Result;
use itertools::Itertools;
use rand::seq::IndexedRandom;

use super::writers::{CellState, Writers};
use crate::chain::{CellKind, Location};
use crate::mutators::Random;
use crate::sequence::Step;
use crate::stages::FuzzState;
use crate::stages::dry_run::dry_run;

/// Only this many of a call's last reads are looked at.
const MAX_READS: usize = 512;

/// What one call read in one state, latest first.
pub(super) struct Reads {
    /// Each cell that calls or waits can change.
    cells: Vec<CellState>,
    /// The accounts whose code or cells the call read. A mapping's key is often one of them.
    pub accounts: Vec<Address>,
    /// The call reverted, or changed nothing, as when a handler swallows a revert.
    is_blocked: bool,
}

impl Reads {
    /// What `step` reads in the present state.
    pub fn of(state: &mut FuzzState, step: &Step) -> Result<Self> {
        let (read, is_blocked) = dry_run(state, step, |chain, execution| {
            let reads = chain.reads().filter(|_| execution.outcome.is_some()).collect_vec();
            (
                reads.into_iter().rev().take(MAX_READS).unique().collect_vec(),
                execution.reverted() || !execution.changed,
            )
        })?;
        let accounts = read.iter().filter(|it| it.kind != CellKind::Env).map(|it| it.address);
        let chain = state.executor.chain();
        let cells = read.iter().filter(|cell| is_writable(cell) || cell.is_clock());
        Ok(Self {
            cells: cells
                .map(|&location| CellState { location, is_zero: chain.get(&location).is_zero() })
                .collect(),
            accounts: accounts.unique().collect(),
            is_blocked,
        })
    }

    /// A cell to change. The guard that blocks a call mostly reads its cells last, and often finds
    /// one of them unset. A cell that is set and has no known writer is most likely a constant.
    pub fn choose(&self, writers: &Writers, rng: &mut Random) -> Option<CellState> {
        let ranked = self.cells.iter().zip(1u16..).collect_vec();
        let chosen = ranked.choose_weighted(rng, |&(cell, rank)| {
            let known = writers.of_cell(cell).len();
            let weight = match (cell.is_zero, known) {
                _ if cell.location.is_clock() => 1.0,
                (false, 0) => 0.03,
                // Many functions write a ghost variable, and no guard reads it.
                _ => (if cell.is_zero { 3.0 } else { 1.0 }) / (known.max(1) as f32).sqrt(),
            };
            if self.is_blocked { weight / f32::from(rank) } else { weight }
        });
        chosen.ok().map(|(cell, _)| **cell)
    }
}

/// Whether a cell is of a kind that calls change for later calls to test.
pub(super) fn is_writable(cell: &Location) -> bool {
    matches!(cell.kind, CellKind::Storage | CellKind::Balance)
}
