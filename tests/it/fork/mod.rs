//! Forks of a real anvil, behind a proxy that counts requests and injects faults.

mod campaigns;
mod faults;
mod history;
mod node;
mod nodes;
mod proxy;
mod state;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use alloy_primitives::{Address, U256, address};
use medusa::internal::chain::{Chain, Transaction};
use medusa::internal::config::{ChainSettings, EvmVersion, ForkSettings};

/// Returns the slot that its first word names, after storing its second word there, if any.
const STORE: Address = address!("00000000000000000000000000000000000a11ce");
const STORE_CODE: &str = "0x60403610600d576020355f35555b5f35545f5260205ff3";
/// Has wei and a nonce, and no code.
const USER: Address = address!("0000000000000000000000000000000000000b0b");

fn settings(url: &str, block: Option<u64>, cache: &Path) -> ChainSettings {
    ChainSettings {
        execution: Default::default(),
        evm_version: EvmVersion::Osaka,
        block: Default::default(),
        code_size_limit: None,
        limit_deployments: true,
        memory_limit: 1 << 27,
        cheatcodes: Some(Default::default()),
        fork: Some(ForkSettings::new(url.parse().unwrap(), block)),
        fork_chain_id: None,
        fork_cache: cache.to_owned(),
        jit: true,
    }
}

fn fork(url: &str, block: Option<u64>, cache: &Path) -> anyhow::Result<Chain> {
    Chain::new(&settings(url, block, cache), Arc::new(AtomicBool::new(false)))
}

/// Calls `to` with these words and returns the word that it answers.
fn call(chain: &mut Chain, to: Address, words: &[u64]) -> anyhow::Result<U256> {
    let data = &Vec::from_iter(words.iter().flat_map(|&it| U256::from(it).to_be_bytes::<32>()));
    let transaction =
        Transaction { from: USER, to, data, gas_limit: 1 << 30, ..Default::default() };
    let outcome = chain.call(&transaction)?;
    assert!(outcome.succeeded(), "{outcome:?}");
    Ok(U256::from_be_slice(&outcome.output))
}

/// The same cache under a name that this process has not opened, as a later run would find it.
fn reopened(cache: &Path, times: usize) -> std::path::PathBuf {
    let name = cache.file_name().unwrap();
    (0..times).fold(cache.to_owned(), |path, _| path.join("..").join(name))
}
