//! Balances, nonces, code and storage.

use alloy_primitives::{Address, B256, U256};
use alloy_sol_types::sol;

use super::keys::Wallet;
use super::table::{Answer, Purity, Table, overloads, require};
use crate::chain::machine::{Builtin, Machine};
use crate::chain::store::{AccountId, CellId, CellKind};

sol! {
    function deal(address account, uint256 balance);
    function load(address account, bytes32 slot) returns (bytes32);
    function store(address account, bytes32 slot, bytes32 value);
    function etch(address account, bytes code);
    function setNonce(address account, uint64 nonce);
    function setNonceUnsafe(address account, uint64 nonce);
    function resetNonce(address account);
}

pub(super) fn declare(table: &mut Table) {
    table.add(Purity::Stateful, |cx, call: dealCall| {
        let cell = field(cx, call.account, CellKind::Balance);
        cx.write_sticky(cell, call.balance);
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
        cx.set_code(account, &call.code);
        Ok(())
    });
    overloads!(table, Purity::Stateful, "getNonce", |cx| {
        (account: Address) => Ok(nonce(cx, account)),
        (wallet: Wallet) => Ok(nonce(cx, wallet.0)),
    });
    table.add(Purity::Stateful, |cx, call: setNonceCall| {
        // Medusa lets a nonce go down.
        let allowed = call.nonce >= nonce(cx, call.account) || !cx.follows_forge();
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

fn field(machine: &mut Machine, address: Address, kind: CellKind) -> CellId {
    let account = machine.store.account(address);
    machine.store.field(account, kind)
}

fn nonce(machine: &mut Machine, address: Address) -> u64 {
    let cell = field(machine, address, CellKind::Nonce);
    machine.store.read(cell).saturating_to()
}

fn set_nonce(machine: &mut Machine, address: Address, nonce: u64) -> Answer {
    let cell = field(machine, address, CellKind::Nonce);
    machine.write_sticky(cell, U256::from(nonce));
    Ok(())
}

fn no_precompile(machine: &mut Machine, address: Address) -> Answer<AccountId> {
    let account = machine.store.account(address);
    match machine.builtin(account) {
        Some(Builtin::Precompile(_)) => Err(format!("{address} is a precompile").into()),
        _ => Ok(account),
    }
}
