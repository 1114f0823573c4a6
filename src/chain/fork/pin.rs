//! Finds the block that a fork is pinned to.

use std::sync::atomic::AtomicBool;

use alloy_primitives::U64;
use serde_json::json;

use super::cache::{BlockHeader, PinnedBlock};
use super::client::{Client, FetchError, FetchResult};

/// The ids of anvil, Hardhat, Ganache and `geth --dev`, whose history changes with each start.
const DEVELOPMENT_CHAINS: [u64; 2] = [1337, 31337];

impl PinnedBlock {
    pub fn is_development(&self) -> bool {
        DEVELOPMENT_CHAINS.contains(&self.chain_id)
    }
}

impl Client {
    pub fn fetch_pin(&self, number: Option<u64>, stop: &AtomicBool) -> FetchResult<PinnedBlock> {
        let chain_id: U64 = self.request("eth_chainId", &json!([]), stop)?;
        Ok(PinnedBlock { chain_id: chain_id.to(), header: self.fetch_header(number, stop)? })
    }

    pub fn fetch_header(&self, number: Option<u64>, stop: &AtomicBool) -> FetchResult<BlockHeader> {
        let tag = number.map_or("latest".to_owned(), |number| format!("{number:#x}"));
        let header: Option<BlockHeader> =
            self.request("eth_getBlockByNumber", &json!([tag, false]), stop)?;
        header.filter(|header| number.is_none_or(|number| header.number == number)).ok_or_else(
            || {
                let (url, name) = (&self.url, number.map_or(tag, |number| number.to_string()));
                FetchError::Error(format!(
                    "{url} has no block {name}; choose one that its chain has"
                ))
            },
        )
    }
}
