//! Whole accounts: `cloneAccount`, `loadAllocs` and `dumpState`.
//!
//! forge copies and dumps what its journal holds, which is what the running transaction has
//! accessed. That is also the same on every chain, whereas the cells that a store holds are not.

use std::collections::BTreeMap;
use std::fs;

use alloy_primitives::map::AddressMap;
use alloy_primitives::{Address, B256, U64, U256};
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::files::{Access, permitted};
use super::{
    CHEATCODE_ADDRESS, CONSOLE_ADDRESS, CheatContext, CheatResult, CheatcodeTable, Stateful,
    Volatile,
};
use crate::chain::state::{AccountId, CellKind, GenesisAccount, parse_genesis};
use crate::config::DEFAULT_CALLER;

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Stateful, "cloneAccount", |cx, (source, target): (Address, Address)| {
        let source = cx.store.account(source);
        let account = read(cx, source);
        write(cx, target, &account);
        cx.make_persistent(target);
        Ok(())
    });
    table.add(Volatile, "loadAllocs", |cx, (path,): (String,)| {
        let text = fs::read_to_string(permitted(cx, &path, Access::Read)?);
        let accounts = text.map_err(Into::into).and_then(|text| parse_genesis(&text));
        for (address, account) in accounts.map_err(|error| format!("{path}: {error:#}"))? {
            write(cx, address, &account);
        }
        Ok(())
    });
    table.add(Volatile, "dumpState", |cx, (path,): (String,)| dump(cx, &path));
}

fn read(cx: &mut CheatContext<'_>, account: AccountId) -> GenesisAccount {
    let code = cx.codes.code_of(cx.store, account);
    let slots = cx.store.accessed_slots(account).into_iter().map(|slot| cx.store.cell(slot));
    GenesisAccount {
        storage: slots.map(|cell| (cell.key, cell.value)).collect(),
        balance: Some(cx.store.read_field(account, CellKind::Balance)),
        nonce: Some(cx.store.read_field(account, CellKind::Nonce).saturating_to()),
        code: Some(cx.codes[code].bytecode.original_bytes()),
    }
}

/// As in forge, a missing balance or nonce is zero, and other code and slots stay.
fn write(cx: &mut CheatContext<'_>, address: Address, from: &GenesisAccount) {
    let account = cx.store.account(address);
    cx.tx.add_effects(1 + from.storage.len());
    cx.store.warm(account);
    cx.store.write_field(account, CellKind::Balance, from.balance.unwrap_or_default());
    cx.store.write_field(account, CellKind::Nonce, U256::from(from.nonce.unwrap_or_default()));
    if let Some(code) = &from.code {
        cx.codes.set_code(cx.store, cx.tx, account, code);
    }
    for (key, value) in &from.storage {
        let slot = cx.store.slot(account, CellKind::Storage, key);
        cx.store.touch(slot);
        cx.store.write(slot, *value);
    }
}

/// Lists the contracts that the transaction created in the order in which their creation began,
/// and then the other accounts by address.
fn dump(cx: &mut CheatContext<'_>, path: &str) -> CheatResult {
    let file = permitted(cx, path, Access::Write)?;
    // The vast balance of forge's default sender is no part of a dump.
    let skipped = [CHEATCODE_ADDRESS, CONSOLE_ADDRESS, DEFAULT_CALLER, cx.origin(), cx.call.caller];
    // A creation begins by raising the new account's nonce from zero.
    let writes = cx.store.writes_of_transaction().iter().enumerate();
    let began: AddressMap<usize> = writes
        .filter(|(_, (cell, old))| old.is_zero() && cx.store.cell(*cell).kind == CellKind::Nonce)
        .map(|(index, (cell, _))| (cx.store.location(*cell).address, index))
        .filter(|(address, _)| cx.tx.created.contains(address))
        .collect();
    let accessed = cx.store.accessed().map(|cell| cx.store.location(cell));
    let addresses = accessed.filter(|it| it.kind != CellKind::Env).map(|it| it.address).unique();
    let addresses = addresses
        .filter(|address| !skipped.contains(address))
        .sorted_by_key(|address| (began.get(address).copied().unwrap_or(usize::MAX), *address));
    let mut dump = Map::new();
    for address in addresses {
        let account = cx.store.account(address);
        if !cx.store.is_empty(account) {
            dump.insert(format!("{address:?}"), json_of(read(cx, account)));
        }
    }
    let written = fs::write(file, serde_json::to_vec(&dump)?);
    Ok(written.map_err(|error| format!("{path}: {error}"))?)
}

fn json_of(GenesisAccount { balance, nonce, code, storage }: GenesisAccount) -> Value {
    let storage: BTreeMap<B256, B256> =
        storage.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
    json!({"nonce": nonce.map(U64::from), "balance": balance, "code": code, "storage": storage})
}
