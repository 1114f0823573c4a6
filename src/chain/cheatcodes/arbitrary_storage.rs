//! `setArbitraryStorage`, under which a slot holds a random value until it is written, and
//! `copyStorage`.
//!
//! The values come from the `random*` stream, so they repeat on replay. What is known of a slot is
//! kept in two cells, which reverts, snapshots and read sets cover as they do any other. One, in the
//! account itself, says that the slot is settled: read or written before. The other, in the
//! cheatcode account, holds the value drawn, which the account's copies share.

use alloy_primitives::{Address, B256, U256, keccak256};

use super::random::draw;
use super::{
    CHEATCODE_ADDRESS, CheatContext, CheatResult, CheatcodeTable, Stateful, overloads, require,
};
use crate::chain::state::{AccountId, CellId, CellKind};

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
        // A warm slot was accessed before `setArbitraryStorage`, so its zero may have been meant.
        if self.store.touch(cell) && self.store.peek(cell).is_zero() || storage.overwrites {
            let cheatcodes = self.store.account(CHEATCODE_ADDRESS);
            let drawn = self.store.slot(cheatcodes, CellKind::Storage, &storage.key_of(slot));
            if self.store.read(drawn).is_zero() {
                let value = draw(self);
                self.write_unrevertible(drawn, value);
            }
            self.store.write(cell, self.store.peek(drawn));
        }
    }

    /// Which other slots have a cell depends on what the chain ran before, so they must not matter.
    fn changed_or_warm_slots(&mut self, account: AccountId) -> Vec<CellId> {
        let mut cells = Vec::from_iter(self.store.slots(account));
        cells.retain(|&cell| {
            let (location, value) = (self.store.location(cell), self.store.peek(cell));
            location.kind == CellKind::Storage
                && self.store.initial_value(account, location.key) != Some(value)
        });
        let warm = self.store.warmed.iter().filter(|&&cell| {
            let cell = self.store.cell(cell);
            cell.owner == account && cell.kind == CellKind::Storage
        });
        cells.extend(warm);
        cells.sort_unstable_by_key(|&cell| self.store.cell(cell).key);
        cells.dedup();
        cells
    }

    fn copy_storage(&mut self, source: AccountId, target: AccountId) {
        // No cell records which slots were changed, so the read set cannot cover this copy.
        self.tx.volatile = true;
        let cells = [source, target].map(|account| self.changed_or_warm_slots(account)).concat();
        self.tx.add_effects(cells.len());
        for cell in cells {
            let key = self.store.cell(cell).key;
            let [from, to] =
                [source, target].map(|it| self.store.slot(it, CellKind::Storage, &key));
            self.store.write(to, self.store.peek(from));
        }
    }
}
