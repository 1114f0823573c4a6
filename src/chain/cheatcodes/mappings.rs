//! `startMappingRecording` and its getters, which recover the keys written to mappings.

use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_primitives::{Address, B256, U256, keccak256};

use super::{CheatContext, CheatcodeTable, Cheats, Stateful};

/// A key and the slot of its mapping, which hash to the slot of its value.
pub(super) type Preimage = [B256; 2];

/// Both tables are by account and slot.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Mappings {
    entries: BTreeMap<(Address, B256), Preimage>,
    /// A mapping's entries, in the order of their first writes.
    members: BTreeMap<(Address, B256), Vec<B256>>,
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Stateful, "startMappingRecording", |cx, ()| {
        cx.cheats.edit().mappings.get_or_insert_default();
        cx.cheats.update_recording();
        Ok(())
    });
    table.add(Stateful, "stopMappingRecording", |cx, ()| {
        cx.cheats.edit().mappings = None;
        cx.cheats.update_recording();
        Ok(())
    });
    table.add(Stateful, "getMappingLength", |cx, (account, mapping): (Address, B256)| {
        Ok(U256::from(members(cx, account, mapping).len()))
    });
    table.add(Stateful, "getMappingSlotAt", |cx, (account, mapping, at): (Address, B256, U256)| {
        let members = members(cx, account, mapping);
        Ok(members.get(at.saturating_to::<usize>()).copied().unwrap_or_default())
    });
    table.add(Stateful, "getMappingKeyAndParentOf", |cx, (account, slot): (Address, B256)| {
        let place = (account, slot);
        let written = cx.cheats.state().mappings.as_ref().and_then(|it| it.entries.get(&place));
        let found = written.or(cx.cheats.per_tx.preimages.get(&place));
        let [key, parent] = found.copied().unwrap_or_default();
        Ok((found.is_some(), key, parent))
    });
}

fn members<'a>(cx: &'a CheatContext<'_>, account: Address, mapping: B256) -> &'a [B256] {
    let mappings = cx.cheats.state().mappings.as_ref();
    mappings.and_then(|it| it.members.get(&(account, mapping))).map_or(&[], Vec::as_slice)
}

impl Cheats {
    /// Records the input of a `KECCAK256` by `account`, which may be a mapping's key and slot.
    pub(crate) fn record_hash(&mut self, account: Address, input: &[u8]) {
        if input.len() == 64 && self.state().mappings.is_some() {
            let place = (account, keccak256(input));
            let preimage = [&input[..32], &input[32..]].map(B256::from_slice);
            self.per_tx.preimages.insert(place, preimage);
        }
    }

    /// Records a write to a mapping's entry, and for nested mappings the entries that enclose it.
    pub(super) fn record_entry(&mut self, account: Address, mut slot: B256) {
        while let Some(mappings) = &self.state().mappings
            && !mappings.entries.contains_key(&(account, slot))
            && let Some(&preimage @ [_, parent]) = self.per_tx.preimages.get(&(account, slot))
        {
            let copied = if Arc::strong_count(mappings) > 1 { mappings.entries.len() } else { 0 };
            self.per_tx.growth += 2 * (copied + 1);
            let mappings = Arc::make_mut(self.edit().mappings.get_or_insert_default());
            mappings.entries.insert((account, slot), preimage);
            mappings.members.entry((account, parent)).or_default().push(slot);
            slot = parent;
        }
    }
}
