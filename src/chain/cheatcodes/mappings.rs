//! Records of the keys that were written to mappings.

use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_primitives::{Address, B256, U256, keccak256};
use alloy_sol_types::sol;

use super::context::CheatContext;
use super::state::Cheats;
use super::table::{CheatcodeTable, Purity};

sol! {
    function startMappingRecording();
    function stopMappingRecording();
    function getMappingLength(address account, bytes32 mapping_) returns (uint256);
    function getMappingSlotAt(address account, bytes32 mapping_, uint256 index) returns (bytes32);
    function getMappingKeyAndParentOf(address account, bytes32 slot)
        returns (bool found, bytes32 key, bytes32 parent);
}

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
    table.add(Purity::Stateful, |cx, _: startMappingRecordingCall| {
        cx.cheats.edit().mappings.get_or_insert_default();
        cx.cheats.update_recording();
        Ok(())
    });
    table.add(Purity::Stateful, |cx, _: stopMappingRecordingCall| {
        cx.cheats.edit().mappings = None;
        cx.cheats.update_recording();
        Ok(())
    });
    table.add(Purity::Stateful, |cx, call: getMappingLengthCall| {
        Ok(U256::from(members(cx, call.account, call.mapping_).len()))
    });
    table.add(Purity::Stateful, |cx, call: getMappingSlotAtCall| {
        let members = members(cx, call.account, call.mapping_);
        Ok(members.get(call.index.saturating_to::<usize>()).copied().unwrap_or_default())
    });
    table.add(Purity::Stateful, |cx, call: getMappingKeyAndParentOfCall| {
        let place = (call.account, call.slot);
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
    /// Notes what the running frame is hashing.
    pub(crate) fn record_hash(&mut self, account: Address, input: &[u8]) {
        if input.len() == 64 && self.state().mappings.is_some() {
            let place = (account, keccak256(input));
            let preimage = [&input[..32], &input[32..]].map(B256::from_slice);
            self.per_tx.preimages.insert(place, preimage);
        }
    }

    /// Notes a write, and for nested mappings each one on the way to it.
    pub(super) fn record_entry(&mut self, account: Address, mut slot: B256) {
        while let Some(mappings) = &self.state().mappings
            && !mappings.entries.contains_key(&(account, slot))
            && let Some(&preimage @ [_, parent]) = self.per_tx.preimages.get(&(account, slot))
        {
            let copied = if Arc::strong_count(mappings) > 1 { mappings.entries.len() } else { 0 };
            self.per_tx.weight += 2 * (copied + 1);
            let mappings = Arc::make_mut(self.edit().mappings.get_or_insert_default());
            mappings.entries.insert((account, slot), preimage);
            mappings.members.entry((account, parent)).or_default().push(slot);
            slot = parent;
        }
    }
}
