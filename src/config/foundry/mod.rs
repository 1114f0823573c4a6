//! What the keys of `foundry.toml` mean, as `forge config --json` prints them.

mod inline;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use alloy_primitives::{Address, B256, U256, address};
use anyhow::{Context, Result};
use globset::Glob;
use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

pub use self::inline::FoundrySource;
use self::tree::Tree;
use super::values::{self, resolve};
use super::*;

/// forge's sender of `setUp` and invariant calls, regardless of the `sender` key.
const DEFAULT_CALLER: Address = address!("0x1804c8AB1F12E6bbf3894d4083f33e07309d1f38");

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
    project(config, &source.flags.project, &mut settings)?;
    apply(config, config, &mut settings, ignored)?;
    settings.foundry = Some(Arc::new(source));
    Ok(settings)
}

/// Applies the keys that inline config cannot change.
fn project(config: Tree, flags: &ProjectFlags, settings: &mut Settings) -> Result<()> {
    let root = &settings.root;
    // medusa's files go in a subfolder, apart from forge's.
    let ours = |dir: PathBuf| resolve(root, dir).join("medusa");
    let cache = ours(config.get("cache_path")?.unwrap_or("cache".into()));
    let corpus = config.get("invariant.corpus_dir")?.map(ours);
    settings.campaign.corpus_dir = Some(corpus.unwrap_or(cache.join("corpus")));
    settings.chain.fork_cache = cache.join("rpc");

    let glob = |text: &str| Ok(values::path_filter(&Glob::new(text)?, root)?);
    let regex = |text: &str| Ok(Regex::new(text)?);
    settings.tests.filter = TestFilter {
        contract: config.parse("match_contract", regex)?,
        not_contract: config.parse("no_match_contract", regex)?,
        test: config.parse("match_test", regex)?,
        not_test: config.parse("no_match_test", regex)?,
        path: config.parse("match_path", glob)?,
        not_path: config.parse("no_match_path", glob)?,
    };
    for library in config.get::<Vec<String>>("libraries")?.unwrap_or_default() {
        let parts = library.rsplit_once(':');
        let (name, address) = parts.context("libraries: write each one as path:Name:address")?;
        settings.deploy.linked_libraries.push((name.trim().to_owned(), parse_address(address)?));
    }

    let endpoints = config.get::<BTreeMap<String, Value>>("rpc_endpoints")?.into_iter().flatten();
    let url_of = |to: Value| to.as_str().or(to["endpoint"].as_str()).map(String::from);
    let endpoints =
        BTreeMap::from_iter(endpoints.filter_map(|(name, to)| Some((name, url_of(to)?))));
    let url = flags.rpc_url.clone().or(config.get("eth_rpc_url")?);
    let url = url.map(|url| expand_variables(endpoints.get(&url).unwrap_or(&url))).transpose()?;
    let block = flags.rpc_block.or(config.parse("fork_block_number", parse_u64)?);
    settings.chain.fork = values::fork(url.as_deref(), block)?;
    let cheatcodes = settings.chain.cheatcodes.get_or_insert_default();
    cheatcodes.rpc_endpoints = RpcEndpoints(endpoints);
    cheatcodes.rules = Dialect::Foundry.rules().cheatcodes;
    Ok(())
}

/// Replaces each `${NAME}` in an entry of `rpc_endpoints` with that environment variable.
pub fn expand_variables(text: &str) -> Result<String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((name, after)) = after.split_once('}')
    {
        let value = std::env::var(name).ok();
        expanded += before;
        expanded +=
            &value.with_context(|| format!("an RPC URL needs the variable {name}; set it"))?;
        rest = after;
    }
    Ok(expanded + rest)
}

/// Stores `value` in `field`, if there is one.
fn set<T>(field: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *field = value;
    }
}

/// Applies the keys in `changed`. `config` is the whole config, including those changes.
fn apply(changed: Tree, config: Tree, to: &mut Settings, ignored: &mut Vec<String>) -> Result<()> {
    environment(changed, to)?;
    cheatcodes(changed, &to.root, to.chain.cheatcodes.as_mut())?;
    limits(changed, config, to)?;
    ignored.extend(ignored_keys(changed));
    Ok(())
}

/// The keys that medusa ignores and that differ from forge's default.
fn ignored_keys(keys: Tree) -> impl Iterator<Item = String> {
    let defaults = [
        ("invariant.call_override", json!(false)),
        ("invariant.check_interval", json!(1)),
        ("invariant.dictionary_weight", json!(80)),
        ("invariant.include_storage", json!(true)),
        ("invariant.include_push_bytes", json!(true)),
        ("invariant.max_assume_rejects", json!(65536)),
        ("invariant.failure_persist_dir", json!("cache/invariant")),
        ("invariant.corpus_gzip", json!(true)),
        ("invariant.corpus_min_mutations", json!(5)),
        ("invariant.corpus_min_size", json!(0)),
        ("invariant.show_solidity", json!(false)),
        ("fuzz.dictionary_weight", json!(40)),
        ("fuzz.max_test_rejects", json!(65536)),
        ("isolate", json!(false)),
        ("always_use_create_2_factory", json!(false)),
        ("legacy_assertions", json!(false)),
        ("enable_tx_gas_limit", json!(false)),
        ("tx_origin", json!(DEFAULT_CALLER)),
    ];
    (defaults.into_iter())
        .filter(move |(key, default)| keys.find(key).is_some_and(|value| value != default))
        .map(|(key, _)| key.to_owned())
}

fn environment(keys: Tree, settings: &mut Settings) -> Result<()> {
    let Settings { chain, deploy, calls, .. } = settings;
    set(&mut chain.evm_version, keys.parse("evm_version", evm_version)?);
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
    Ok(())
}

fn cheatcodes(keys: Tree, root: &Path, settings: Option<&mut CheatcodeSettings>) -> Result<()> {
    #[derive(Deserialize)]
    struct Permission {
        access: Value,
        path: PathBuf,
    }

    let Some(settings) = settings else { return Ok(()) };
    set(&mut settings.ffi, keys.parse("ffi", parse_bool)?);
    let reverts = keys.parse("assertions_revert", parse_bool)?;
    set(&mut settings.assertions_continue, reverts.map(|reverts| !reverts));
    let internal = keys.parse("allow_internal_expect_revert", parse_bool)?;
    set(&mut settings.allow_internal_expect_revert, internal);
    set(&mut settings.labels, keys.get("labels")?);
    let permission = |Permission { access, path }| {
        let both = access == true || access == "true" || access == "read-write";
        let (read, write) = (both || access == "read", both || access == "write");
        FsPermission { path: resolve(root, path), read, write }
    };
    if let Some(permissions) = keys.get::<Vec<Permission>>("fs_permissions")? {
        settings.fs_permissions = permissions.into_iter().map(permission).collect();
    }
    Ok(())
}

fn limits(changed: Tree, config: Tree, settings: &mut Settings) -> Result<()> {
    let Settings { chain, calls, tests, campaign, .. } = settings;
    let touched = |keys: &[&str]| keys.iter().any(|key| changed.find(key).is_some());
    let number = |key| config.parse(key, parse_u64);
    // A timeout replaces the count of runs. A count of 0 becomes 1, since 0 would mean no limit.
    let budget = |timeout: Option<u64>, calls: u64| match timeout.and_then(values::timeout) {
        None => (None, calls.max(1)),
        timeout => (timeout, 0),
    };
    if touched(&["invariant.runs", "invariant.depth", "invariant.timeout"]) {
        let depth = number("invariant.depth")?.unwrap_or(500).max(1);
        let total = number("invariant.runs")?.unwrap_or(256).saturating_mul(depth);
        calls.sequence_length = values::size(depth);
        (campaign.timeout, campaign.test_limit) = budget(number("invariant.timeout")?, total);
    }
    if touched(&["fuzz.runs", "fuzz.timeout"]) {
        (tests.stateless.timeout, tests.stateless.test_limit) =
            budget(number("fuzz.timeout")?, number("fuzz.runs")?.unwrap_or(256));
    }
    if touched(&["gas_limit", "block_gas_limit"]) {
        let gas = |text: &str| if text == "max" { Ok(u64::MAX) } else { parse_u64(text) };
        let limit = config.parse("block_gas_limit", gas)?.or(config.parse("gas_limit", gas)?);
        for field in [&mut chain.block.gas_limit, &mut calls.gas_limit, &mut tests.gas_limit] {
            set(field, limit);
        }
    }
    // forge's bound on a delay is exclusive, and medusa's is inclusive.
    let delay = |text: &str| Ok(parse_u64(text)?.saturating_sub(1));
    set(&mut calls.max_time_delay, changed.parse("invariant.max_time_delay", delay)?);
    set(&mut calls.max_block_delay, changed.parse("invariant.max_block_delay", delay)?);
    set(&mut tests.fail_on_revert, changed.parse("invariant.fail_on_revert", parse_bool)?);
    set(&mut tests.stateless.fail_on_revert, changed.parse("fuzz.fail_on_revert", parse_bool)?);
    set(&mut campaign.shrink_limit, changed.parse("invariant.shrink_run_limit", parse_u64)?);
    set(&mut campaign.seed, changed.parse("fuzz.seed", parse_uint)?.map(|seed| seed.wrapping_to()));
    Ok(())
}

/// Reads a chain id, which forge prints as a name if it knows the chain.
fn chain_id(text: &str) -> Result<u64> {
    let named = text.parse::<alloy_chains::NamedChain>();
    named.map(u64::from).or_else(|_| parse_u64(text))
}

fn evm_version(name: &str) -> Result<EvmVersion> {
    let version = <EvmVersion as clap::ValueEnum>::from_str(name, true).ok();
    version
        .with_context(|| format!("{name:?} is not supported; choose one from homestead to osaka"))
}
