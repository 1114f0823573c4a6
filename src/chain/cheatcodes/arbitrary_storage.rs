//! `setArbitraryStorage`, under which a slot holds a random value until it is written, and
//! `copyStorage`.
//!
//! The values come from the `random*` stream, so they repeat on replay. What is known of a slot is
//! kept in two cells, which reverts, snapshots and read sets cover as they do any other. One, in the
//! account itself, says that the slot is settled: read or written before. The other, in the
//! cheatcode account, holds the value drawn, which the account's copies share.

use std::collections::BTreeSet;

use alloy_primitives::{Address, B256, U256, keccak256};

use super::random::draw;
use super::{
    CHEATCODE_ADDRESS, CheatContext, CheatResult, CheatcodeTable, Stateful, overloads, require,
};
use crate::chain::state::{AccountId, CellKind, CellStore};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ArbitraryStorage {
    /// Tells one call of `setArbitraryStorage` from another. Copies have their source's.
    salt: B256,
    /// A slot gets a value even if it is not zero.
    overwrites: bool,
    is_copy: bool,
}

impl ArbitraryStorage {
    /// The key of both cells of `slot`.
    fn key_of(self, slot: U256) -> U256 {
        keccak256([self.salt, slot.into()].concat()).into()
    }
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    overloads!(table, Stateful, "setArbitraryStorage", |cx| {
        (target: Address) => make_arbitrary(cx, target, false),
        (target: Address, overwrites: bool) => make_arbitrary(cx, target, overwrites),
    });
    table.add(Stateful, "copyStorage", |cx, (from, to): (Address, Address)| {
        let [source, target] = [from, to].map(|address| cx.store.account(address));
        let is_original = cx.arbitrary_storage(target).is_some_and(|it| !it.is_copy);
        require(!is_original, "target address cannot have arbitrary storage")?;
        cx.copy_storage(source, target);
        let copy = cx.arbitrary_storage(source);
        cx.cheats.edit_step_rules(|rules| {
            rules.arbitrary.remove(&to);
            let copy = copy.map(|it| ArbitraryStorage { overwrites: false, is_copy: true, ..it });
            rules.arbitrary.extend(copy.map(|copy| (to, copy)));
        });
        Ok(())
    });
}

fn make_arbitrary(cx: &mut CheatContext<'_>, target: Address, overwrites: bool) -> CheatResult {
    let storage = ArbitraryStorage { salt: draw(cx).into(), overwrites, is_copy: false };
    cx.cheats.edit_step_rules(|rules| _ = rules.arbitrary.insert(target, storage));
    Ok(())
}

impl CheatContext<'_> {
    fn arbitrary_storage(&self, account: AccountId) -> Option<ArbitraryStorage> {
        self.cheats.step_rules()?.arbitrary.get(&self.store.address(account)).copied()
    }

    /// Keeps a slot of arbitrary storage at its present value. Returns whether it was unsettled.
    pub(super) fn settle_arbitrary_slot(&mut self, account: AccountId, slot: U256) -> bool {
        let Some(storage) = self.arbitrary_storage(account) else { return false };
        let settled = self.store.slot(account, CellKind::Storage, &storage.key_of(slot));
        let is_new = self.store.read(settled).is_zero();
        self.tx.add_effects(is_new.into());
        self.store.write(settled, U256::ONE);
        is_new
    }

    /// Gives a slot that is about to be read its arbitrary value, if one is due.
    pub(super) fn fill_arbitrary_slot(&mut self, account: AccountId, slot: U256) {
        let Some(storage) = self.arbitrary_storage(account) else { return };
        if !self.settle_arbitrary_slot(account, slot) {
            return;
        }
        let cell = self.store.slot(account, CellKind::Storage, &slot);
        let cheatcodes = self.store.account(CHEATCODE_ADDRESS);
        let drawn = self.store.slot(cheatcodes, CellKind::Storage, &storage.key_of(slot));
        let is_drawn = !self.store.read(drawn).is_zero();
        // A warm slot was accessed before `setArbitraryStorage`, so its zero may have been meant,
        // unless `revertToState` has taken its value away.
        let is_unused = self.store.touch(cell) || is_drawn;
        if is_unused && self.store.peek(cell).is_zero() || storage.overwrites {
            if !is_drawn {
                let value = draw(self);
                self.write_unrevertible(drawn, value);
            }
            self.store.write(cell, self.store.peek(drawn));
        }
    }

    /// The keys of an account's slots that are warm, and of those that are changed. Which other
    /// slots have a cell depends on what the chain ran before, so they must not matter.
    fn warm_and_changed_slots(&mut self, account: AccountId) -> [BTreeSet<U256>; 2] {
        let store = &mut *self.store;
        let slot_of = |store: &CellStore, cell| {
            let cell = store.cell(cell);
            (cell.owner == account && cell.kind == CellKind::Storage)
                .then_some((cell.key, cell.value))
        };
        let warm = store.warmed.iter().filter_map(|&cell| Some(slot_of(store, cell)?.0)).collect();
        let mut slots = Vec::from_iter(store.slots(account).filter_map(|it| slot_of(store, it)));
        slots.retain(|&(key, value)| store.initial_value(account, key) != Some(value));
        [warm, slots.into_iter().map(|(key, _)| key).collect()]
    }

    /// As in forge, a slot of the target ends up warm if the source's is.
    fn copy_storage(&mut self, source: AccountId, target: AccountId) {
        // No cell records which slots were changed, so the read set cannot cover this copy.
        self.tx.volatile = true;
        let slots = [source, target].map(|account| self.warm_and_changed_slots(account));
        let ([[warm, _], _], keys) =
            (&slots, BTreeSet::from_iter(slots.iter().flatten().flatten()));
        self.tx.add_effects(keys.len());
        for key in keys {
            let [from, to] = [source, target].map(|it| self.store.slot(it, CellKind::Storage, key));
            self.store.write(to, self.store.peek(from));
            if warm.contains(key) {
                self.store.touch(to);
            } else {
                self.store.cool(to);
            }
        }
    }
}
