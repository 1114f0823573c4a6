//! Balances, nonces, code and storage.

use alloy_primitives::{Address, B256, Bytes, U256};

use super::keys::Wallet;
use super::{CheatContext, CheatResult, CheatcodeTable, Stateful, overloads};
use crate::chain::state::{AccountId, Builtin, CHEATED, CellKind, Checkpoint};

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Stateful, "deal", |cx, (account, balance): (Address, U256)| {
        set(cx, account, CellKind::Balance, balance)
    });
    // `load` warms its slot for free, so a cached call that used it would be charged wrongly.
    table.add(Stateful, "load", |cx, (account, slot): (Address, B256)| {
        if cx.settings.execution.is_older_forge {
            no_precompile(cx, account)?;
        }
        let account = cx.store.account(account);
        cx.fill_arbitrary_slot(account, slot.into());
        let cell = cx.store.slot(account, CellKind::Storage, &slot.into());
        Ok(B256::from(cx.store.read(cell)))
    });
    table.add(Stateful, "store", |cx, (account, slot, value): (Address, B256, B256)| {
        let account = no_precompile(cx, account)?;
        let cell = cx.store.slot(account, CellKind::Storage, &slot.into());
        if cx.store.read(cell).is_zero() && Some(cell) == cx.cheats.failure_slot {
            cx.record_failure_slot_write(String::new());
        }
        cx.store.write(cell, value.into());
        cx.settle_arbitrary_slot(account, slot.into());
        Ok(())
    });
    table.add(Stateful, "etch", |cx, (account, code): (Address, Bytes)| {
        let account = no_precompile(cx, account)?;
        cx.codes.set_code(cx.store, cx.tx, account, &code);
        Ok(())
    });
    overloads!(table, Stateful, "getNonce", |cx| {
        (account: Address) => Ok(cx.nonce_of(account)),
        (wallet: Wallet) => Ok(cx.nonce_of(wallet.0)),
    });
    table.add(Stateful, "setNonce", |cx, (account, nonce): (Address, u64)| {
        let current = cx.nonce_of(account);
        if nonce < current && !cx.config().rules.nonce_may_decrease {
            return Err(format!(
                "new nonce ({nonce}) must be strictly equal to or higher than the account's \
                 current nonce ({current})"
            )
            .into());
        }
        cx.set_nonce(account, nonce)
    });
    table.add(Stateful, "setNonceUnsafe", |cx, (account, nonce): (Address, u64)| {
        cx.set_nonce(account, nonce)
    });
    table.add(Stateful, "resetNonce", |cx, (account,): (Address,)| {
        let code = cx.store.field_at(account, CellKind::Code);
        let is_contract = !cx.store.read(code).is_zero();
        cx.set_nonce(account, is_contract.into())
    });
}

/// Sets a balance or a nonce. As in forge, the revert of an inner frame does not undo that.
fn set(cx: &mut CheatContext<'_>, address: Address, kind: CellKind, value: U256) -> CheatResult {
    let cell = cx.store.field_at(address, kind);
    cx.write_unrevertible(cell, value);
    if !cx.config().rules.keeps_reverted_account_writes {
        cx.store.set_status(cx.store.cell(cell).owner, CHEATED);
        cx.tx.cheat_writes.push(cell);
    }
    Ok(())
}

pub(super) fn no_precompile(cx: &mut CheatContext<'_>, address: Address) -> CheatResult<AccountId> {
    let account = cx.store.account(address);
    match cx.store.builtin(account) {
        Some(Builtin::Precompile(_)) => {
            Err(format!("cannot use precompile {address} as an argument").into())
        }
        _ => Ok(account),
    }
}

impl CheatContext<'_> {
    pub(super) fn nonce_of(&mut self, address: Address) -> u64 {
        let cell = self.store.field_at(address, CellKind::Nonce);
        self.store.read(cell).saturating_to()
    }

    pub(super) fn set_nonce(&mut self, address: Address, nonce: u64) -> CheatResult {
        set(self, address, CellKind::Nonce, U256::from(nonce))
    }

    /// forge commits only the accounts that a transaction touched outside reverted frames. So a
    /// balance or nonce that a cheatcode set in a reverted frame is undone at the end of the
    /// transaction, unless the account was also written to or, being a contract, called. `start` is
    /// the transaction's checkpoint.
    pub(crate) fn drop_untouched_writes(&mut self, start: Checkpoint) {
        let end = self.store.checkpoint();
        while let Some(cell) = self.tx.cheat_writes.pop() {
            let store = &mut *self.store;
            let account = store.cell(cell).owner;
            let status = store.field(account, CellKind::AccountStatus);
            let code = store.field(account, CellKind::Code);
            let mut writes =
                store.journal_since(start).iter().filter(|it| store.cell(it.0).owner == account);
            let is_touched = store.peek(status).bit(CHEATED)
                || writes.nth(1).is_some()
                || (!store.peek(code).is_zero() && store.warmed.contains(&code));
            if !is_touched {
                store.write(cell, store.original(cell));
            }
        }
        if self.cheats.records_interventions() {
            self.note_cheatcode(end);
        }
    }
}
