//! `rollFork`, `transact` and forks at a transaction, which use other blocks of a fork's chain.

use std::mem::take;

use alloy_primitives::{B256, U256};
use anyhow::anyhow;

use super::deferred::{InnerExecutor, InnerKind};
use super::forks::{block_number, client_of, or_end_run};
use super::state::TxCheatState;
use super::{CheatContext, CheatResult, CheatState, CheatcodeTable, Volatile, overloads};
use crate::chain::fork::{Client, FetchError, MinedTransaction, Remote, TransactionInBlock};
use crate::chain::state::{CellKind, Checkpoint, Env};

pub(super) fn declare(table: &mut CheatcodeTable) {
    overloads!(table, Volatile, "rollFork", |cx| {
        (block: U256) => roll_to_block(cx, None, block),
        (fork: U256, block: U256) => roll_to_block(cx, Some(fork), block),
        (hash: B256) => roll_to_transaction(cx, None, hash),
        (fork: U256, hash: B256) => roll_to_transaction(cx, Some(fork), hash),
    });
    overloads!(table, Volatile, "transact", |cx| {
        (hash: B256) => transact(cx, None, hash),
        (fork: U256, hash: B256) => transact(cx, Some(fork), hash),
    });
    for (name, selects) in [("createFork", false), ("createSelectFork", true)] {
        table.add(Volatile, name, move |cx, (endpoint, hash): (String, B256)| {
            let client = client_of(cx, &endpoint)?;
            let (mined, parent) = find_with_parent(cx, client, hash)?;
            let fork = cx.create_fork(parent, mined.block);
            cx.defer(move |executor| {
                replay_earlier(executor, fork, &mined)?;
                let id = U256::from(fork);
                if selects { executor.context().select_fork(id) } else { Ok(id) }
            })
        });
    }
}

fn roll_to_block(cx: &mut CheatContext<'_>, id: Option<U256>, block: U256) -> CheatResult {
    let (fork, remote) = cx.fork_or_active(id)?;
    let block = Some(block_number(block)?);
    let rolled = match Remote::at(remote.client, block, &cx.settings.fork_cache, cx.interrupt) {
        // As in forge, this reverts, since a handler may roll past the newest block.
        Err(FetchError::NoBlock(message)) => return Err(message.into()),
        result => or_end_run(cx, result)?,
    };
    cx.roll_fork(fork, rolled, rolled);
    Ok(())
}

fn roll_to_transaction(cx: &mut CheatContext<'_>, id: Option<U256>, hash: B256) -> CheatResult {
    let (fork, remote) = cx.fork_or_active(id)?;
    let (mined, parent) = find_with_parent(cx, remote.client, hash)?;
    cx.roll_fork(fork, parent, mined.block);
    cx.defer(move |executor| replay_earlier(executor, fork, &mined))
}

/// As on a chain, a transaction that reverts is still included.
fn transact(cx: &mut CheatContext<'_>, id: Option<U256>, hash: B256) -> CheatResult {
    let (fork, remote) = cx.fork_or_active(id)?;
    let found = remote.client.find_transaction(hash, &cx.settings.fork_cache, cx.interrupt);
    let mined = or_end_run(cx, found)?;
    cx.defer(move |executor| {
        let ended = in_block(executor, fork, mined.block, |executor| {
            run(executor, mined.transaction(), InnerKind::Remote)
        });
        Ok(ended?.map_err(|error| format!("transaction validation error: {error}"))?)
    })
}

/// A transaction, and the chain as it was before that transaction's block.
fn find_with_parent(
    cx: &mut CheatContext<'_>,
    client: &'static Client,
    hash: B256,
) -> CheatResult<(TransactionInBlock, &'static Remote)> {
    let (cache, interrupt) = (&cx.settings.fork_cache, cx.interrupt);
    let found = client.find_transaction(hash, cache, interrupt).and_then(|mined| {
        let parent = mined.block.number().saturating_sub(1);
        Ok((mined, Remote::at(client, Some(parent), cache, interrupt)?))
    });
    or_end_run(cx, found)
}

/// Runs the transactions that come before `mined` in its block. They are part of the fork's past,
/// so they meet no mock or persistent account, and no expectation or recorder sees them.
fn replay_earlier(
    executor: &mut dyn InnerExecutor,
    fork: usize,
    mined: &TransactionInBlock,
) -> CheatResult {
    let mut cx = executor.context();
    let forks = cx.cheats.state().forks.clone();
    let state = std::mem::replace(cx.cheats.edit(), CheatState { forks, ..CheatState::default() });
    let per_tx = take(&mut cx.cheats.per_tx);
    cx.cheats.per_tx = TxCheatState { calldata_size: per_tx.calldata_size, ..Default::default() };
    cx.cheats.update_recording();
    let persistent = take(&mut cx.edit_forks().view.persistent_accounts);
    let (logs, out_of_gas, meter) = (cx.tx.logs.len(), cx.tx.out_of_gas, take(&mut cx.tx.meter));

    let result = in_block(executor, fork, mined.block, |executor| {
        let cx = executor.context();
        if let Some((address, code)) = mined.block.system_contract() {
            let account = cx.store.account(address);
            cx.codes.set_code(cx.store, cx.tx, account, &code);
        }
        // As in forge, the chain's own transactions are left out.
        for tx in mined.earlier().iter().filter(|tx| !tx.is_system()) {
            let validity = run(executor, tx, InnerKind::History)?.map_err(|error| {
                anyhow!(
                    "transaction {} cannot be replayed: {error}; check the project's EVM version, \
                     or fork at a block",
                    tx.hash
                )
            });
            or_end_run(&mut executor.context(), validity)?;
        }
        Ok(())
    });

    let mut cx = executor.context();
    cx.tx.logs.truncate(logs);
    (cx.tx.out_of_gas, cx.tx.meter) = (out_of_gas, meter);
    cx.edit_forks().view.persistent_accounts = persistent;
    let forks = cx.cheats.state().forks.clone();
    (*cx.cheats.edit(), cx.cheats.per_tx) = (CheatState { forks, ..state }, per_tx);
    cx.cheats.update_recording();
    cx.sync_fork_view();
    result
}

/// Runs one transaction. The inner error says why it is invalid.
fn run(
    executor: &mut dyn InnerExecutor,
    tx: &MinedTransaction,
    kind: InnerKind,
) -> CheatResult<Result<(), String>> {
    let env = tx.to_env().map_err(|kind| {
        let what = format!("running transaction {}, whose type is {kind:#x},", tx.hash);
        executor.context().unsupported(&what)
    })?;
    let validity = executor.run(&env, kind).map(drop).map_err(|error| error.to_string());
    let cx = executor.context();
    if cx.tx.fatal.is_some() || cx.store.fetch_failed() {
        return Err("the transaction did not end".into());
    }
    Ok(validity)
}

/// Runs `body` on a fork's state and in the pinned block of `block`, and then returns to the active
/// fork and the present block.
fn in_block<T>(
    executor: &mut dyn InnerExecutor,
    fork: usize,
    block: &Remote,
    body: impl FnOnce(&mut dyn InnerExecutor) -> T,
) -> T {
    let mut cx = executor.context();
    let id = cx.fork_id(fork);
    let active = std::mem::replace(&mut cx.edit_forks().view.active, id);
    cx.sync_fork_view();
    let (start, created) = (cx.store.checkpoint(), cx.tx.created.len());
    let outer_block = Env::fields_of(&block.block(None)).map(|(field, value)| {
        let outer = cx.store.read(field.cell());
        cx.store.write(field.cell(), value);
        (field.cell(), outer)
    });

    let result = body(executor);

    let mut cx = executor.context();
    outer_block.into_iter().for_each(|(cell, value)| cx.store.write(cell, value));
    cx.tx.created.truncate(created);
    adopt_writes(&mut cx, start);
    cx.edit_forks().view.active = active;
    cx.sync_fork_view();
    result
}

/// Makes the writes since `start` part of the remote chain's state: as in forge, the revert of a
/// frame does not undo them, and new code needs permission to call cheatcodes.
fn adopt_writes(cx: &mut CheatContext<'_>, start: Checkpoint) {
    for (cell, _) in cx.store.journal_since(start).to_vec() {
        let location = cx.store.location(cell);
        if location.kind == CellKind::Code {
            cx.edit_forks().remote_created.insert(location.address);
        }
        if !matches!(location.kind, CellKind::Env | CellKind::Transient | CellKind::AccountStatus) {
            cx.write_unrevertible(cell, cx.store.peek(cell));
        }
    }
}
