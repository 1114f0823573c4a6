//! `record` and `recordLogs`, which record storage accesses and events.
//!
//! forge-std's `StdStorage` never stops the recording that it starts. So that later calls are not
//! slowed, a recording of accesses ends with its transaction, and a later `accesses` ends the run.

use alloy_primitives::{Address, B256};
use alloy_sol_types::SolValue;

use super::{CheatcodeTable, Cheats, Stateful};
use crate::chain::outcome::Emitted;
use crate::chain::state::{CellId, CellStore};

#[derive(Default)]
pub(super) struct RecordedAccesses {
    /// Each access in order, and whether it was a write.
    cells: Vec<(CellId, bool)>,
    pub stopped: bool,
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Stateful, "record", |cx, ()| {
        cx.cheats.per_tx.accesses = Some(RecordedAccesses::default());
        cx.cheats.edit().has_recorded = true;
        cx.cheats.update_recording();
        Ok(())
    });
    table.add(Stateful, "stopRecord", |cx, ()| {
        if let Some(accesses) = &mut cx.cheats.per_tx.accesses {
            accesses.stopped = true;
        }
        cx.cheats.update_recording();
        Ok(())
    });
    let returns = "(bytes32[],bytes32[])";
    table.add_raw(Stateful, "accesses(address)".into(), returns, |cx, arguments| {
        let (account,) = <(Address,)>::abi_decode_params(arguments)?;
        if cx.cheats.per_tx.accesses.is_none() && cx.cheats.state().has_recorded {
            return Err(cx.unsupported("`vm.accesses` in a later transaction than `vm.record`"));
        }
        let owner = cx.store.account(account);
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        for &(cell, written) in cx.cheats.per_tx.accesses.iter().flat_map(|it| &it.cells) {
            let cell = cx.store.cell(cell);
            if cell.owner == owner {
                reads.push(B256::from(cell.key));
                writes.extend(written.then(|| B256::from(cell.key)));
            }
        }
        Ok((reads, writes).abi_encode_params().into())
    });
    table.add(Stateful, "recordLogs", |cx, ()| {
        cx.cheats.edit().events = Some(Vec::new());
        cx.cheats.per_tx.logs_recorded = cx.tx.logs.len();
        Ok(())
    });
    table.add(Stateful, "getRecordedLogs", |cx, ()| {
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
        let new = &logs[std::mem::replace(&mut self.per_tx.logs_recorded, logs.len())..];
        if !new.is_empty()
            && let Some(batches) = &mut self.edit().events
        {
            batches.push(new.iter().map(|emitted| emitted.log.clone()).collect());
            let bytes: usize = new.iter().map(|emitted| 200 + emitted.log.data.data.len()).sum();
            self.per_tx.growth += (bytes + size_of_val(&**batches)) / 100;
        }
    }
}
