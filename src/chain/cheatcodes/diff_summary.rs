//! `getStateDiff` and `getStateDiffJson`, which sum the recorded accesses up by account, in forge's
//! two formats.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use alloy_primitives::{Address, B256, U256};
use serde_json::{Map, Value, json};

use super::slot_names::{NamedSlot, SlotChanges, change_json, name_slot};
use super::state_diffs::StateDiffRecording;
use super::steps::MappingPath;
use super::{CheatContext, CheatResult, CheatcodeTable, Stateful};

/// Each pair is a value before and after.
#[derive(Default)]
struct AccountDiff {
    label: Option<String>,
    contract: Option<String>,
    balance: Option<[U256; 2]>,
    nonce: Option<[u64; 2]>,
    slots: SlotChanges,
    paths: BTreeMap<B256, MappingPath>,
    names: BTreeMap<B256, NamedSlot>,
}

type Summary = BTreeMap<Address, AccountDiff>;

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Stateful, "getStateDiff", |cx, ()| {
        let mut text = String::new();
        for (address, diff) in summary(cx, "getStateDiff")? {
            diff.write(address, &mut text)?;
        }
        Ok(text)
    });
    table.add(Stateful, "getStateDiffJson", |cx, ()| {
        let accounts = summary(cx, "getStateDiffJson")?.into_iter();
        let accounts = accounts.map(|(address, diff)| (format!("{address:#x}"), diff.json()));
        Ok(Value::from_iter(accounts).to_string())
    });
}

/// Also returns the accounts whose contracts forge names: all but those with only a new nonce.
fn changes(recording: &StateDiffRecording) -> (Summary, BTreeSet<Address>) {
    let (mut summary, mut named) = (Summary::new(), BTreeSet::new());
    for access in recording.accesses.iter() {
        let (balance, nonce) =
            ([access.old_balance, access.new_balance], [access.old_nonce, access.new_nonce]);
        if balance[0] != balance[1] {
            summary.entry(access.account).or_default().balance.get_or_insert(balance)[1] =
                balance[1];
        }
        if nonce[0] != nonce[1] && !access.reverted {
            summary.entry(access.account).or_default().nonce.get_or_insert(nonce)[1] = nonce[1];
        }
        if balance[0] != balance[1] || !access.storage_accesses.is_empty() {
            named.insert(access.account);
        }
        for write in access.storage_accesses.iter().filter(|it| it.is_write && !it.reverted) {
            let slots = &mut summary.entry(write.account).or_default().slots;
            slots.entry(write.slot).or_insert([write.previous_value; 2])[1] = write.new_value;
            named.insert(write.account);
        }
    }
    for (account, slot, path) in recording.paths.iter() {
        summary.entry(*account).and_modify(|diff| _ = diff.paths.insert(*slot, path.clone()));
    }
    (summary, named)
}

fn summary(cx: &mut CheatContext<'_>, reader: &str) -> CheatResult<Summary> {
    let (mut summary, named) = cx.state_diff(reader)?.map(changes).unwrap_or_default();
    for (address, diff) in &mut summary {
        let label = cx.cheats.state().labels.get(address);
        diff.label = label.or_else(|| cx.config().labels.get(address)).cloned();
        let contract = named.contains(address).then(|| cx.contract_at(*address)).flatten();
        let Some((name, layout)) = contract else { continue };
        diff.contract = Some(name);
        let names = diff.slots.keys().filter_map(|&slot| {
            Some((slot, name_slot(layout.as_ref()?, slot, diff.paths.get(&slot), &diff.slots)?))
        });
        diff.names = names.collect();
    }
    Ok(summary)
}

impl AccountDiff {
    fn write(&self, address: Address, text: &mut String) -> std::fmt::Result {
        writeln!(text, "{address}")?;
        for (title, value) in [("label", &self.label), ("contract", &self.contract)] {
            value.iter().try_for_each(|value| writeln!(text, "{title}: {value}"))?;
        }
        let nonce = self.nonce.map(|pair| pair.map(U256::from));
        for (title, pair) in [("balance", self.balance), ("nonce", nonce)] {
            if let Some([old, new]) = pair.filter(|[old, new]| old != new) {
                writeln!(text, "- {title} diff: {old} → {new}")?;
            }
        }
        if !self.slots.is_empty() {
            writeln!(text, "- state diff:")?;
        }
        for (slot, words) in &self.slots {
            let name = self.names.get(slot);
            let title = name.map(|it| format!(" ({}, {})", it.label, it.value_type));
            let decoded = name.and_then(|it| it.decoded.clone());
            let [old, new] = decoded.unwrap_or_else(|| words.map(|word| word.to_string()));
            writeln!(text, "@ {slot}{}: {old} → {new}", title.unwrap_or_default())?;
        }
        writeln!(text)
    }

    fn json(&self) -> Value {
        let slots = self.slots.iter().map(|(slot, &words)| {
            let mut fields = change_json(words);
            for (key, value) in self.names.get(slot).map(NamedSlot::json).unwrap_or_default() {
                fields[key] = value;
            }
            (slot.to_string(), fields)
        });
        json!({
            "label": self.label,
            "contract": self.contract,
            "balanceDiff": self.balance.map(change_json),
            "nonceDiff": self.nonce.map(change_json),
            "stateDiff": Map::from_iter(slots),
        })
    }
}
