//! Finds the block that a fork is pinned to.

use std::path::Path;
use std::sync::atomic::AtomicBool;

use alloy_primitives::U64;
use serde_json::json;

use super::cache::{self, BlockHeader, PinnedBlock};
use super::client::{Client, FetchError};

/// The ids of anvil, Hardhat, Ganache and `geth --dev`, whose history changes with each start.
const DEVELOPMENT_CHAINS: [u64; 2] = [1337, 31337];
const GET_BLOCK: &str = "eth_getBlockByNumber";

/// The block that an earlier run pinned. A development chain's state can change without a new
/// block, as with `anvil_setStorageAt`, so its saved block is used only if the node does not
/// answer.
pub(super) fn saved_pin(
    client: &Client,
    cache: &Path,
    number: u64,
    interrupt: &AtomicBool,
) -> Result<Option<PinnedBlock>, FetchError> {
    let saved = cache::read_pin(&cache::pin_path(cache, &client.url, number));
    let is_live = saved.as_ref().is_some_and(is_development)
        && client.attempt::<U64>("eth_chainId", &json!([]), interrupt)?.is_ok();
    Ok(saved.filter(|_| !is_live))
}

pub(super) fn is_development(pin: &PinnedBlock) -> bool {
    DEVELOPMENT_CHAINS.contains(&pin.chain_id)
}

pub(super) fn fetch_pin(
    client: &Client,
    number: Option<u64>,
    interrupt: &AtomicBool,
) -> Result<PinnedBlock, FetchError> {
    let chain_id: U64 = client.request("eth_chainId", &json!([]), interrupt)?;
    Ok(PinnedBlock { chain_id: chain_id.to(), header: fetch_header(client, number, interrupt)? })
}

pub(super) fn fetch_header(
    client: &Client,
    number: Option<u64>,
    interrupt: &AtomicBool,
) -> Result<BlockHeader, FetchError> {
    let tag = number.map_or("latest".to_owned(), |number| format!("{number:#x}"));
    let header: Option<BlockHeader> = client.request(GET_BLOCK, &json!([tag, false]), interrupt)?;
    header.filter(|header| number.is_none_or(|number| header.number == number)).ok_or_else(|| {
        let (url, name) = (&client.url, number.map_or(tag, |number| number.to_string()));
        FetchError::Error(format!("{url} has no block {name}; choose one that its chain has"))
    })
}
