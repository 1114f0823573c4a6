//! Reads `rpc_endpoints`, and the keys that start a run on a fork.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

use super::tree::Tree;
use crate::config::{
    ChainSettings, ForkSettings, ProjectFlags, RpcEndpoint, RpcEndpoints, RpcOptions,
    expand_variables, parse_u64, rpc,
};

/// Sets the aliases that cheatcodes know, and the configured fork.
pub(super) fn apply(config: Tree, flags: &ProjectFlags, chain: &mut ChainSettings) -> Result<()> {
    let mut aliases = BTreeMap::new();
    for (alias, entry) in
        config.get::<BTreeMap<String, Value>>("rpc_endpoints")?.unwrap_or_default()
    {
        let endpoint = endpoint(&entry).with_context(|| format!("rpc_endpoints.{alias}"))?;
        aliases.insert(alias, endpoint);
    }
    if let Some(name) = flags.rpc_url.clone().or(config.get("eth_rpc_url")?) {
        let RpcEndpoint { url, mut options } = aliases.get(&name).cloned().unwrap_or(name.into());
        if options.headers.is_empty() {
            options.headers = headers(config)?;
        }
        let options = options.expanded(&BTreeMap::new())?;
        let block = flags.rpc_block.or(config.parse("fork_block_number", parse_u64)?);
        let fork = rpc::fork(Some(&expand_variables(&url, &BTreeMap::new())?), block)?;
        chain.fork = fork.map(|fork| ForkSettings { options, node_gas_price: true, ..fork });
    }
    chain.cheatcodes.get_or_insert_default().rpc_endpoints = RpcEndpoints(aliases);
    Ok(())
}

/// Lets `chain_id` and `gas_price`, if they are among `keys`, win over what a node says. `chain`
/// must already have the keys' chain id.
pub(super) fn override_node(keys: Tree, chain: &mut ChainSettings) {
    if keys.find("chain_id").is_some() {
        chain.fork_chain_id = Some(chain.block.chain_id);
    }
    if let Some(fork) = &mut chain.fork {
        fork.node_gas_price &= keys.find("gas_price").is_none();
    }
}

/// An entry is a URL or a table. As in `forge test`, only the first of `endpoints` is used.
fn endpoint(entry: &Value) -> Result<RpcEndpoint> {
    let url =
        [entry, &entry["endpoint"], &entry["endpoints"][0]].into_iter().find_map(Value::as_str);
    let auth = entry["auth"].as_str().map(|auth| ("Authorization".to_owned(), auth.to_owned()));
    let options = RpcOptions {
        headers: Vec::from_iter(auth),
        retries: Tree(entry).get("retries")?,
        first_wait: Tree(entry).get("retry_backoff")?.map(Duration::from_millis),
    };
    Ok(RpcEndpoint { url: url.context("it has no `endpoint`")?.to_owned(), options })
}

fn headers(config: Tree) -> Result<Vec<(String, String)>> {
    let header = |line: &String| {
        let parts = line.split_once(':');
        let (name, value) = parts.context("eth_rpc_headers: write each one as Name: value")?;
        Ok((name.trim().to_owned(), value.trim().to_owned()))
    };
    config.get::<Vec<String>>("eth_rpc_headers")?.unwrap_or_default().iter().map(header).collect()
}
