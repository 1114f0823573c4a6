//! What the keys of `foundry.toml` mean, as `forge config --json` prints them.

mod cheatcodes;
mod endpoints;
mod environment;
mod execution;
#[cfg(test)]
mod execution_tests;
mod ignored;
mod inline;
mod limits;
mod project;
mod search;
#[cfg(test)]
mod tests;
mod tree;

use std::path::Path;
use std::sync::Arc;

use alloy_primitives::{Address, U256, address};
use anyhow::{Context, Result};

pub use self::inline::FoundrySource;
use self::tree::Tree;
use super::*;

/// forge's sender of `setUp` and invariant calls, regardless of the `sender` key.
pub const DEFAULT_CALLER: Address = address!("0x1804c8AB1F12E6bbf3894d4083f33e07309d1f38");

/// The settings of the Foundry project whose config is `file`, with the content `text`.
pub(super) fn settings(
    file: &Path,
    text: &str,
    flags: &Overrides,
    ignored: &mut Vec<String>,
) -> Result<Settings> {
    let root = file.parent().context("the config is not in a folder")?;
    let config = forge::config(forge::command(root, file)?)?;
    // As in forge, `.env` joins the process's environment, so that RPC URLs, `vm.env*` and `ffi`
    // commands see it, and a missing or malformed file is no error.
    dotenvy::from_path(root.join(".env")).ok();
    from_config(FoundrySource::new(config, text, flags, ignored)?, root, ignored)
}

fn from_config(source: FoundrySource, root: &Path, ignored: &mut Vec<String>) -> Result<Settings> {
    let mut settings = Settings::defaults(root);
    settings.dialect = Dialect::Foundry;
    settings.calls = CallSettings {
        senders: Vec::new(),
        gas_price: 0,
        max_value: U256::ZERO,
        value_percent: 0,
        max_time_delay: 0,
        max_block_delay: 0,
        blocks_within_seconds: false,
        view_functions: false,
        fallback_functions: false,
        deployed_contracts: true,
        created_contracts: true,
        ..settings.calls
    };
    settings.chain.block.chain_id = 31337;
    settings.tests = TestSettings {
        properties: true,
        assertions: true,
        optimizations: true,
        sender: DEFAULT_CALLER,
        gas_limit: settings.calls.gas_limit,
        panic_codes: vec![0x01],
        all_contracts: true,
        foundry_names: true,
        ..TestSettings::default()
    };
    settings.campaign.stop_on_failure = false;
    settings.campaign.stop_when_all_failed = true;

    let config = Tree(&source.config);
    project::apply(config, &source.flags.project, &mut settings)?;
    apply(config, config, &mut settings, ignored)?;
    settings.foundry = Some(Arc::new(source));
    Ok(settings)
}

/// Stores `value` in `field`, if there is one.
fn set<T>(field: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *field = value;
    }
}

/// Applies the keys in `changed`. `config` is the whole config, including those changes.
fn apply(changed: Tree, config: Tree, to: &mut Settings, ignored: &mut Vec<String>) -> Result<()> {
    environment::apply(changed, to)?;
    cheatcodes::apply(changed, &to.root, to.chain.cheatcodes.as_mut())?;
    limits::apply(changed, config, to)?;
    execution::apply(changed, config, to)?;
    search::apply(changed, config, to, ignored)?;
    ignored.extend(ignored::keys(changed));
    Ok(())
}
