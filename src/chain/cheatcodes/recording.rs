//! Records of storage accesses.
//!
//! forge-std's `StdStorage` never stops the record that it starts. So that it does not slow every
//! later call, a record ends with its transaction, and asking for it later ends the run.

use alloy_primitives::B256;
use alloy_sol_types::sol;

use super::table::Table;
use crate::chain::machine::Machine;
use crate::chain::store::CellId;

sol! {
    function record();
    function stopRecord();
    function accesses(address account) returns (bytes32[] reads, bytes32[] writes);
}

#[derive(Default)]
pub(super) struct Accesses {
    /// Each access in order, and whether it was a write.
    cells: Vec<(CellId, bool)>,
    stopped: bool,
}

pub(super) fn declare(table: &mut Table) {
    table.add(|cx, _: recordCall| {
        cx.cheats.passing.accesses = Some(Accesses::default());
        cx.cheats.edit().has_recorded = true;
        cx.cheats.recording = true;
        Ok(())
    });
    table.add(|cx, _: stopRecordCall| {
        if let Some(accesses) = &mut cx.cheats.passing.accesses {
            accesses.stopped = true;
        }
        cx.cheats.recording = false;
        Ok(())
    });
    table.add(|cx, call: accessesCall| {
        if cx.cheats.passing.accesses.is_none() && cx.cheats.state().has_recorded {
            return Err(cx.unsupported("`vm.accesses` in a later transaction than `vm.record`"));
        }
        let owner = cx.store.account(call.account);
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        for &(cell, written) in cx.cheats.passing.accesses.iter().flat_map(|it| &it.cells) {
            let cell = cx.store.cell(cell);
            if cell.owner == owner {
                reads.push(B256::from(cell.key));
                writes.extend(written.then(|| B256::from(cell.key)));
            }
        }
        Ok((reads, writes))
    });
}

impl Machine {
    #[cold]
    pub(in crate::chain) fn record_access(&mut self, cell: CellId, written: bool) {
        if let Some(accesses) = self.cheats.passing.accesses.as_mut().filter(|it| !it.stopped) {
            accesses.cells.push((cell, written));
        }
    }
}
