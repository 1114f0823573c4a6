//! `record` and `recordLogs`, which record storage accesses and events.

use alloy_primitives::{Address, B256, Log};
use alloy_sol_types::SolValue;
use serde_json::{Value, json};

use super::carried::{Batches, Lifetime};
use super::{CheatContext, CheatcodeTable, Cheats, Stateful};
use crate::chain::outcome::Emitted;
use crate::chain::state::{CellId, CellStore, Location};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct RecordedAccesses {
    /// The accesses of earlier transactions in order, and whether each was a write.
    pub earlier: Batches<(Location, bool)>,
    /// The same for this transaction.
    cells: Vec<(CellId, bool)>,
    pub stopped: bool,
    lifetime: Lifetime,
}

impl RecordedAccesses {
    fn latest(&self, store: &CellStore) -> impl Iterator<Item = (Location, bool)> {
        self.cells.iter().map(|&(cell, written)| (store.location(cell), written))
    }

    /// The recording as the next transaction finds it.
    pub fn carry(mut self, store: &CellStore) -> Option<Self> {
        let lifetime = self.lifetime.carry()?;
        self.earlier.latest = self.latest(store).collect();
        self.earlier.seal();
        Some(Self { cells: Vec::new(), lifetime, ..self })
    }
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
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        if let Some(recorded) = &mut cx.cheats.per_tx.accesses {
            recorded.lifetime.read();
            let all = recorded.earlier.iter().copied().chain(recorded.latest(cx.store));
            for (location, written) in all.filter(|it| it.0.address == account) {
                reads.push(B256::from(location.key));
                writes.extend(written.then(|| B256::from(location.key)));
            }
        } else if cx.cheats.state().has_recorded {
            return Err(cx.ended_recording("accesses", "record"));
        }
        Ok((reads, writes).abi_encode_params().into())
    });
    table.add(Stateful, "recordLogs", |cx, ()| {
        cx.cheats.edit().events = Some(Vec::new());
        cx.cheats.per_tx.logs_recorded = cx.tx.logs.len();
        Ok(())
    });
    table.add(Stateful, "getRecordedLogs", |cx, ()| {
        Ok(take_logs(cx, |log| (log.topics().to_vec(), log.data.data.clone(), log.address)))
    });
    table.add(Stateful, "getRecordedLogsJson", |cx, ()| {
        let logs = take_logs(cx, |log| {
            let emitter = log.address.to_string();
            json!({"topics": log.topics(), "data": log.data.data, "emitter": emitter})
        });
        Ok(Value::from(logs).to_string())
    });
}

fn take_logs<T>(cx: &mut CheatContext<'_>, convert: impl Fn(&Log) -> T) -> Vec<T> {
    cx.cheats.record_logs(&cx.tx.logs);
    let batches = cx.cheats.edit().events.as_mut().map(std::mem::take).unwrap_or_default();
    batches.iter().flat_map(|batch| batch.iter()).map(convert).collect()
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
