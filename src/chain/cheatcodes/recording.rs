//! Records of storage accesses and events.
//!
//! forge-std's `StdStorage` never stops the record that it starts. So that it does not slow every
//! later call, a record of accesses ends with its transaction, and asking for it later ends the run.

use alloy_primitives::B256;
use alloy_sol_types::sol;

use super::state::Cheats;
use super::table::{CheatcodeTable, Purity};
use crate::chain::outcome::Emitted;
use crate::chain::state::store::{CellId, CellStore};

sol! {
    function record();
    function stopRecord();
    function recordLogs();
    function accesses(address account) returns (bytes32[] reads, bytes32[] writes);
}

#[derive(Default)]
pub(super) struct Accesses {
    /// Each access in order, and whether it was a write.
    cells: Vec<(CellId, bool)>,
    pub stopped: bool,
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Purity::Stateful, |cx, _: recordCall| {
        cx.cheats.per_tx.accesses = Some(Accesses::default());
        cx.cheats.edit().has_recorded = true;
        cx.cheats.update_recording();
        Ok(())
    });
    table.add(Purity::Stateful, |cx, _: stopRecordCall| {
        if let Some(accesses) = &mut cx.cheats.per_tx.accesses {
            accesses.stopped = true;
        }
        cx.cheats.update_recording();
        Ok(())
    });
    table.add(Purity::Stateful, |cx, call: accessesCall| {
        if cx.cheats.per_tx.accesses.is_none() && cx.cheats.state().has_recorded {
            return Err(cx.unsupported("`vm.accesses` in a later transaction than `vm.record`"));
        }
        let owner = cx.store.account(call.account);
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        for &(cell, written) in cx.cheats.per_tx.accesses.iter().flat_map(|it| &it.cells) {
            let cell = cx.store.cell(cell);
            if cell.owner == owner {
                reads.push(B256::from(cell.key));
                writes.extend(written.then(|| B256::from(cell.key)));
            }
        }
        Ok((reads, writes))
    });
    table.add(Purity::Stateful, |cx, _: recordLogsCall| {
        cx.cheats.edit().events = Some(Vec::new());
        cx.cheats.per_tx.events_passed = cx.tx.logs.len();
        Ok(())
    });
    table.overload(Purity::Stateful, "getRecordedLogs", |cx, ()| {
        cx.cheats.record_logs(&cx.tx.logs);
        let batches = cx.cheats.edit().events.as_mut().map(std::mem::take).unwrap_or_default();
        let logs = batches.iter().flat_map(|batch| batch.iter());
        Ok(Vec::from_iter(logs.map(|it| (it.topics().to_vec(), it.data.data.clone(), it.address))))
    });
}

impl Cheats {
    #[cold]
    pub(crate) fn record_access(&mut self, store: &CellStore, cell: CellId, written: bool) {
        if let Some(accesses) = self.per_tx.accesses.as_mut().filter(|it| !it.stopped) {
            accesses.cells.push((cell, written));
        }
        if written {
            let location = store.location(cell);
            self.record_entry(location.address, location.key.into());
        }
    }

    /// Adds this transaction's latest events to the record, if there is one.
    pub(super) fn record_logs(&mut self, logs: &[Emitted]) {
        let new = &logs[std::mem::replace(&mut self.per_tx.events_passed, logs.len())..];
        if !new.is_empty()
            && let Some(batches) = &mut self.edit().events
        {
            batches.push(new.iter().map(|emitted| emitted.log.clone()).collect());
            let bytes: usize = new.iter().map(|emitted| 200 + emitted.log.data.data.len()).sum();
            self.per_tx.weight += (bytes + size_of_val(&**batches)) / 100;
        }
    }
}
