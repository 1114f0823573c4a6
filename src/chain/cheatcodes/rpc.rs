//! The cheatcodes that ask a node: `rpc`, `rpcJson`, `eth_getLogs` and `getRawBlockHeader`.

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{Address, B256, Bytes, U256};
use serde::Deserialize;
use serde_json::Value;

use super::forks::{block_number, client_of, or_end_run};
use super::{CheatContext, CheatResult, CheatcodeTable, Volatile, overloads, require};
use crate::chain::fork::{MinedLog, Remote};
use crate::chain::state::{CellKind, Location};
use crate::secrets;

/// The struct `EthGetLogs`.
type SolidityLog = (Address, Vec<B256>, Bytes, B256, u64, B256, u64, U256, bool);

pub(super) fn declare(table: &mut CheatcodeTable) {
    overloads!(table, Volatile, "rpc", |cx| {
        (method: String, params: String) =>
            ask(cx, None, &method, &params).and_then(|result| encode(cx, &result)),
        (endpoint: String, method: String, params: String) =>
            ask(cx, Some(&endpoint), &method, &params).and_then(|result| encode(cx, &result)),
    });
    overloads!(table, Volatile, "rpcJson", |cx| {
        (method: String, params: String) => Ok(ask(cx, None, &method, &params)?.to_string()),
        (endpoint: String, method: String, params: String) =>
            Ok(ask(cx, Some(&endpoint), &method, &params)?.to_string()),
    });
    table.add(Volatile, "eth_getLogs", logs);
    table.add(Volatile, "getRawBlockHeader", |cx, (number,): (U256,)| {
        let header = active(cx)?.client.raw_header(block_number(number)?, cx.interrupt);
        Ok(or_end_run(cx, header)?.ok_or_else(|| format!("block {number} not found"))?)
    });
}

fn active(cx: &mut CheatContext<'_>) -> CheatResult<&'static Remote> {
    Ok(cx.fork_or_active(None).map_err(|_| "no active fork URL found")?.1)
}

/// Sends a request to an endpoint, or to the active fork's. The node's refusal is a revert.
fn ask(
    cx: &mut CheatContext<'_>,
    endpoint: Option<&str>,
    method: &str,
    params: &str,
) -> CheatResult<Value> {
    let client = match endpoint {
        Some(endpoint) => client_of(cx, endpoint)?,
        None => active(cx)?.client,
    };
    let params: Value = serde_json::from_str(params)?;
    let reply = client.relay(method, &params, cx.interrupt);
    let result = or_end_run(cx, reply)?.map_err(|refusal| format!("{method:?}: {refusal}"))?;
    // A development node tells the URL of the chain that it has forked.
    secrets::register_found_in(result.to_string().as_bytes());
    if endpoint.is_none() {
        imitate_setter(cx, method, &params);
    }
    Ok(result)
}

/// As in forge, a hex string gives its bytes, and anything else its ABI encoding.
fn encode(cx: &CheatContext<'_>, result: &Value) -> CheatResult<Bytes> {
    Ok(match super::conversion::guess(cx.project(), result)? {
        DynSolValue::Bytes(bytes) => bytes.into(),
        DynSolValue::Address(address) => address.to_vec().into(),
        value => value.abi_encode().into(),
    })
}

/// Does on the active fork what a development node's setter has done on the node, whose state may
/// have been fetched before. `None` for any other request.
fn imitate_setter(cx: &mut CheatContext<'_>, method: &str, params: &Value) -> Option<()> {
    let address = Address::deserialize(&params[0]).ok()?;
    let word = |index: usize| U256::deserialize(&params[index]).ok();
    let mut locate = |kind, key| cx.store.locate(&Location { address, kind, key }, None);
    let (cell, value) = match method.split_once('_')?.1 {
        "setBalance" => (locate(CellKind::Balance, U256::ZERO), word(1)?),
        "addBalance" => {
            let cell = locate(CellKind::Balance, U256::ZERO);
            (cell, cx.store.read(cell).saturating_add(word(1)?))
        }
        "setNonce" | "setAccountNonce" => (locate(CellKind::Nonce, U256::ZERO), word(1)?),
        "setStorageAt" => (locate(CellKind::Storage, word(1)?), word(2)?),
        "setCode" => {
            let cell = locate(CellKind::Code, U256::ZERO);
            let (account, code) = (cx.store.cell(cell).owner, Bytes::deserialize(&params[1]).ok()?);
            cx.codes.set_code(cx.store, cx.tx, account, &code);
            (cell, cx.store.peek(cell))
        }
        _ => return None,
    };
    cx.write_unrevertible(cell, value);
    Some(())
}

fn logs(
    cx: &mut CheatContext<'_>,
    (from, to, address, topics): (U256, U256, Address, Vec<B256>),
) -> CheatResult<Vec<SolidityLog>> {
    let (Ok(from), Ok(to)) = (block_number(from), block_number(to)) else {
        return Err("blocks in block range must be less than 2^64".into());
    };
    require(topics.len() <= 4, "topics array must contain at most 4 elements")?;
    let logs = active(cx)?.client.logs([from, to], address, &topics, cx.interrupt);
    let to_solidity = |log: MinedLog| {
        (
            log.address,
            log.topics,
            log.data,
            log.block_hash.unwrap_or_default(),
            log.block_number.unwrap_or_default().to(),
            log.transaction_hash.unwrap_or_default(),
            log.transaction_index.unwrap_or_default().to(),
            log.log_index.unwrap_or_default(),
            log.removed.unwrap_or_default(),
        )
    };
    Ok(or_end_run(cx, logs)?.into_iter().map(to_solidity).collect())
}
