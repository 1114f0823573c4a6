//! Watched calls, which run again only when something that they last read has changed.

use alloy_primitives::U256;
use anyhow::Result;

use crate::chain::Chain;
use crate::chain::exec::transaction::{Effects, Transaction};
use crate::chain::outcome::Outcome;
use crate::chain::state::store::{CellId, Env};

/// A watched call's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WatchId(usize);

#[derive(Default)]
pub(crate) struct Watch {
    /// The cells that it last read, with their values before it ran; `None` if it must run.
    reads: Option<Vec<(CellId, U256)>>,
    /// One of those cells was written since, if only to be restored.
    suspect: bool,
}

impl Watch {
    pub fn forget(&mut self) {
        self.reads = None;
    }
}

/// Watches beyond the 64th share bits, which only costs them a comparison.
fn bit(index: usize) -> u64 {
    1 << (index % 64)
}

impl Chain {
    /// Starts to watch a call. Each use of the id must be with the same transaction.
    pub fn watch(&mut self) -> WatchId {
        self.watches.push(Watch::default());
        WatchId(self.watches.len() - 1)
    }

    /// Runs a watched call and drops its effects, unless it would end as it did last time.
    #[inline]
    pub fn query_if_changed(
        &mut self,
        id: WatchId,
        transaction: &Transaction<'_>,
    ) -> Result<Option<Outcome>> {
        if self.is_current(id) {
            return Ok(None);
        }
        self.query_watched(id, transaction).map(Some)
    }

    #[inline]
    fn is_current(&mut self, id: WatchId) -> bool {
        let store = &mut self.machine.store;
        if store.disturbed != 0 {
            for (index, watch) in self.watches.iter_mut().enumerate() {
                watch.suspect |= store.disturbed & bit(index) != 0;
            }
            store.disturbed = 0;
        }
        let watch = &mut self.watches[id.0];
        let Some(reads) = &watch.reads else { return false };
        if !self.machine.shortcuts || self.machine.observers.logs_all() {
            return false;
        }
        if watch.suspect {
            watch.suspect = reads.iter().any(|(cell, value)| store.cell(*cell).value != *value);
        }
        !watch.suspect
    }

    fn query_watched(&mut self, id: WatchId, transaction: &Transaction<'_>) -> Result<Outcome> {
        let watch = &mut self.watches[id.0];
        let mut reads = watch.reads.take().unwrap_or_default();
        let outcome = self.machine.transact(transaction, Effects::Drop)?;
        if !self.machine.tx.volatile {
            let store = &mut self.machine.store;
            reads.clear();
            for index in 0..store.reads.len() {
                let cell = store.reads[index];
                // These two come with the transaction, which is the same each time.
                if cell != Env::Origin.cell() && cell != Env::GasPrice.cell() {
                    store.add_watchers(cell, bit(id.0));
                    reads.push((cell, store.peek(cell)));
                }
            }
            *watch = Watch { reads: Some(reads), suspect: false };
        }
        Ok(outcome)
    }
}
