//! The keys that set up the EVM, the block and the accounts.

use alloy_primitives::B256;
use anyhow::Result;

use super::set;
use super::tree::Tree;
use crate::config::*;

pub(super) fn apply(keys: Tree, settings: &mut Settings) -> Result<()> {
    let Settings { chain, deploy, calls, .. } = settings;
    set(&mut chain.memory_limit, keys.parse("memory_limit", parse_u64)?);
    let code_size_limit = keys.parse("code_size_limit", parse_u64)?;
    set(&mut chain.code_size_limit, code_size_limit.map(|limit| Some(values::size(limit))));
    let block = &mut chain.block;
    set(&mut block.number, keys.parse("block_number", parse_uint)?);
    set(&mut block.timestamp, keys.parse("block_timestamp", parse_uint)?);
    set(&mut block.chain_id, keys.parse("chain_id", chain_id)?);
    set(&mut block.coinbase, keys.parse("block_coinbase", parse_address)?);
    set(&mut block.base_fee, keys.parse("block_base_fee_per_gas", parse_uint)?);
    set(&mut block.difficulty, keys.parse("block_difficulty", parse_uint)?);
    set(&mut block.prevrandao, keys.parse("block_prevrandao", parse_uint)?.map(B256::from));
    set(&mut deploy.deployer, keys.parse("sender", parse_address)?);
    set(&mut deploy.account_balance, keys.parse("initial_balance", parse_uint)?);
    set(&mut calls.gas_price, keys.parse("gas_price", parse_u64)?);
    calls.min_gas_price = calls.gas_price;
    super::endpoints::override_node(keys, chain);
    Ok(())
}

/// Reads a chain id, which forge prints as a name if it knows the chain.
fn chain_id(text: &str) -> Result<u64> {
    let named = text.parse::<alloy_chains::NamedChain>();
    named.map(u64::from).or_else(|_| parse_u64(text))
}
