//! Balances, nonces, code and storage.

use alloy_primitives::{Address, B256, U256};
use alloy_sol_types::sol;

use super::context::CheatContext;
use super::keys::Wallet;
use super::table::{CheatResult, CheatcodeTable, Purity, overloads, require};
use crate::chain::state::accounts::{Builtin, CHEATED};
use crate::chain::state::store::{AccountId, CellId, CellKind, Mark};

sol! {
    function deal(address account, uint256 balance);
    function load(address account, bytes32 slot) returns (bytes32);
    function store(address account, bytes32 slot, bytes32 value);
    function etch(address account, bytes code);
    function setNonce(address account, uint64 nonce);
    function setNonceUnsafe(address account, uint64 nonce);
    function resetNonce(address account);
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Purity::Stateful, |cx, call: dealCall| {
        let cell = field(cx, call.account, CellKind::Balance);
        cx.write_account_field(cell, call.balance);
        Ok(())
    });
    // `load` warms its slot without paying, so the call memo would miscount the gas.
    table.add(Purity::Stateful, |cx, call: loadCall| {
        let account = cx.store.account(call.account);
        let cell = cx.store.slot(account, CellKind::Storage, &call.slot.into());
        Ok(B256::from(cx.store.read(cell)))
    });
    table.add(Purity::Stateful, |cx, call: storeCall| {
        let account = no_precompile(cx, call.account)?;
        let cell = cx.store.slot(account, CellKind::Storage, &call.slot.into());
        if cx.store.read(cell).is_zero() && Some(cell) == cx.cheats.failure_slot {
            cx.blame_for_failure_slot(String::new());
        }
        cx.store.write(cell, call.value.into());
        Ok(())
    });
    table.add(Purity::Stateful, |cx, call: etchCall| {
        let account = no_precompile(cx, call.account)?;
        cx.codes.set_code(cx.store, cx.tx, account, &call.code);
        Ok(())
    });
    overloads!(table, Purity::Stateful, "getNonce", |cx| {
        (account: Address) => Ok(nonce(cx, account)),
        (wallet: Wallet) => Ok(nonce(cx, wallet.0)),
    });
    table.add(Purity::Stateful, |cx, call: setNonceCall| {
        let allowed = call.nonce >= nonce(cx, call.account) || cx.config().rules.nonce_may_decrease;
        require(allowed, "`setNonce` cannot lower a nonce; use `setNonceUnsafe`")?;
        set_nonce(cx, call.account, call.nonce)
    });
    table.add(Purity::Stateful, |cx, call: setNonceUnsafeCall| {
        set_nonce(cx, call.account, call.nonce)
    });
    table.add(Purity::Stateful, |cx, call: resetNonceCall| {
        let code = field(cx, call.account, CellKind::Code);
        let is_contract = !cx.store.read(code).is_zero();
        set_nonce(cx, call.account, is_contract.into())
    });
}

fn field(cx: &mut CheatContext<'_>, address: Address, kind: CellKind) -> CellId {
    let account = cx.store.account(address);
    cx.store.field(account, kind)
}

fn nonce(cx: &mut CheatContext<'_>, address: Address) -> u64 {
    let cell = field(cx, address, CellKind::Nonce);
    cx.store.read(cell).saturating_to()
}

fn set_nonce(cx: &mut CheatContext<'_>, address: Address, nonce: u64) -> CheatResult {
    let cell = field(cx, address, CellKind::Nonce);
    cx.write_account_field(cell, U256::from(nonce));
    Ok(())
}

fn no_precompile(cx: &mut CheatContext<'_>, address: Address) -> CheatResult<AccountId> {
    let account = cx.store.account(address);
    match cx.store.builtin(account) {
        Some(Builtin::Precompile(_)) => Err(format!("{address} is a precompile").into()),
        _ => Ok(account),
    }
}

impl CheatContext<'_> {
    /// Sets a balance or a nonce. As in forge, the revert of an inner frame does not undo that.
    fn write_account_field(&mut self, cell: CellId, value: U256) {
        self.write_unrevertible(cell, value);
        if !self.config().rules.keeps_reverted_account_writes {
            self.store.set_status(self.store.cell(cell).owner, CHEATED);
            self.tx.cheat_writes.push(cell);
        }
    }

    /// forge commits only the accounts that a transaction touched outside reverted frames. So a
    /// balance or nonce that was set in a reverted frame ends with the transaction that began at
    /// `start`, unless the account was also written to or, being a contract, called.
    pub(crate) fn drop_untouched_writes(&mut self, start: Mark) {
        while let Some(cell) = self.tx.cheat_writes.pop() {
            let store = &mut *self.store;
            let account = store.cell(cell).owner;
            let (fate, code) = (
                store.field(account, CellKind::AccountStatus),
                store.field(account, CellKind::Code),
            );
            let mut writes =
                store.journal_since(start).iter().filter(|it| store.cell(it.0).owner == account);
            let is_touched = store.peek(fate).bit(CHEATED)
                || writes.nth(1).is_some()
                || (!store.peek(code).is_zero() && store.warmed.contains(&code));
            if !is_touched {
                store.write(cell, store.original(cell));
            }
        }
    }
}
