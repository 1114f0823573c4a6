//! The keys that choose the EVM's rules, and how forge departs from them.

use anyhow::{Result, ensure};

use super::set;
use super::tree::Tree;
use crate::config::*;

/// The most gas that a transaction may have from Osaka on (EIP-7825).
const TX_GAS_CAP: u64 = 1 << 24;

/// Applies the keys in `changed`. `config` is the whole config, including those changes.
pub(super) fn apply(changed: Tree, config: Tree, settings: &mut Settings) -> Result<()> {
    let chain = &mut settings.chain;
    // Where `hardfork` is set, `evm_version` is only the compiler's target.
    let key = if config.find("hardfork").is_some() { "hardfork" } else { "evm_version" };
    set(&mut chain.evm_version, changed.parse(key, EvmVersion::of_hardfork)?);

    let flag = |key| changed.parse(key, parse_bool);
    let execution = &mut chain.execution;
    set(&mut execution.isolate, flag("isolate")?);
    // `forge config` prints no version, but prints this key from 1.8 on.
    let is_recent = config.find("mutation_dir").is_some();
    (execution.isolated_calls_share_creations, execution.block_history) = (is_recent, is_recent);
    execution.is_older_forge = !is_recent;
    set(&mut execution.disable_block_gas_limit, flag("disable_block_gas_limit")?);
    set(&mut execution.always_use_create2_factory, flag("always_use_create_2_factory")?);
    let is_legacy = flag("legacy_assertions")?.unwrap_or(execution.legacy_assertions.is_some());
    execution.legacy_assertions = is_legacy.then(|| settings.deploy.deployer.create(1));

    let is_capped = config.parse("enable_tx_gas_limit", parse_bool)? == Some(true)
        && chain.evm_version >= EvmVersion::Osaka;
    ensure!(
        !is_capped || settings.calls.gas_limit <= TX_GAS_CAP,
        "enable_tx_gas_limit allows {TX_GAS_CAP} gas in a transaction (EIP-7825), so no test can \
         run, in forge either; lower gas_limit to that"
    );
    Ok(())
}
