//! Which storage slots are warm (EIP-2929), and access lists (EIP-2930).

use alloy_primitives::{Address, B256};
use revm::context_interface::transaction::{AccessList, AccessListItem};

use super::{CheatContext, CheatcodeTable, Cheats, Stateful};
use crate::chain::state::CellId;

pub(super) fn declare(table: &mut CheatcodeTable) {
    // As in forge, the account itself stays warm.
    table.add(Stateful, "cool", |cx, (address,): (Address,)| {
        let account = cx.store.account(address);
        for slot in cx.store.accessed_slots(account) {
            cx.store.cool(slot);
        }
        Ok(())
    });
    table.add(Stateful, "coolSlot", |cx, (address, key): (Address, B256)| {
        if let Some(slot) = accessed_slot(cx, address, key) {
            cx.store.cool(slot);
        }
        Ok(())
    });
    table.add(Stateful, "warmSlot", |cx, (address, key): (Address, B256)| {
        if let Some(slot) = accessed_slot(cx, address, key) {
            cx.store.touch(slot);
        }
        Ok(())
    });
    table.add(Stateful, "accessList", |cx, (items,): (Vec<(Address, Vec<B256>)>,)| {
        cx.cheats.per_tx.growth += items.iter().map(|(_, keys)| 1 + keys.len()).sum::<usize>();
        let item = |(address, storage_keys)| AccessListItem { address, storage_keys };
        cx.edit_attachments().access_list = AccessList(items.into_iter().map(item).collect());
        Ok(())
    });
    table.add(Stateful, "noAccessList", |cx, ()| {
        cx.edit_attachments().access_list = AccessList::default();
        Ok(())
    });
}

impl Cheats {
    /// The access list of isolated calls.
    pub fn access_list(&self) -> &AccessList {
        &self.state().attachments.access_list
    }
}

/// forge marks only a slot that the transaction has already loaded, so `warmSlot` only undoes a
/// cooling.
fn accessed_slot(cx: &mut CheatContext<'_>, address: Address, key: B256) -> Option<CellId> {
    let account = cx.store.account(address);
    let slots = cx.store.accessed_slots(account);
    slots.into_iter().find(|&slot| B256::from(cx.store.cell(slot).key) == key)
}
