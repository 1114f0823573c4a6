//! Echidna's keys, and what they mean.

use std::collections::BTreeMap;
use std::path::Path;

use alloy_primitives::{Address, B256, U256, address};
use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::keys::{ACCOUNTS, ConfigFile, HexAddress, Seed, Wei};
use super::values::{self, non_empty, resolve};
use super::*;

/// Echidna's default balance, code size limit and block gas limit.
const LARGE: u64 = 0xffff_ffff;
/// Where the first of `solcLibs` is deployed.
const FIRST_LIBRARY: u64 = 0xff;
/// The precompile that Osaka adds (EIP-7951).
const P256_VERIFY: Address = address!("0x0000000000000000000000000000000000000100");

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct EchidnaFile {
    test_mode: Option<TestMode>,
    check_asserts: bool,
    prefix: Option<String>,
    test_limit: Option<u64>,
    seq_len: Option<u64>,
    shrink_limit: Option<u64>,
    stop_on_fail: bool,
    timeout: u64,
    workers: Option<u64>,
    seed: Option<Seed>,
    contract_addr: Option<HexAddress>,
    deployer: Option<HexAddress>,
    psender: Option<HexAddress>,
    sender: Option<Vec<HexAddress>>,
    attacker: bool,
    profit: Vec<String>,
    balance_addr: Option<Wei>,
    balance_contract: Wei,
    max_value: Option<Wei>,
    max_gasprice: u64,
    max_time_delay: Option<u64>,
    max_block_delay: Option<u64>,
    test_max_gas: Option<u64>,
    prop_max_gas: Option<u64>,
    code_size: Option<u64>,
    all_contracts: Option<bool>,
    #[serde(rename = "multi-abi")]
    multi_abi: bool,
    filter_functions: Vec<String>,
    filter_blacklist: Option<bool>,
    function_weights: BTreeMap<String, f64>,
    exclude_view_pure: bool,
    test_destruction: bool,
    deploy_contracts: Vec<(HexAddress, String)>,
    deploy_bytecodes: Vec<(HexAddress, String)>,
    solc_libs: Vec<String>,
    solc_args: String,
    crytic_args: Vec<String>,
    #[serde(rename = "allowFFI")]
    allow_ffi: bool,
    all_events: bool,
    coverage: Option<bool>,
    corpus_dir: String,
    coverage_dir: String,
    coverage_formats: Option<Vec<EchidnaFormat>>,
    coverage_excludes: Vec<String>,
    quiet: bool,
    rpc_url: String,
    rpc_block: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum EchidnaFormat {
    Html,
    Lcov,
    Txt,
    Text,
}

impl ConfigFile for EchidnaFile {
    const IGNORED: &[&str] = &[
        "dictFreq",
        "disableOnchainSources",
        "disableSlither",
        "estimateGas",
        "etherscanApiKey",
        "format",
        "initialize",
        "mutConsts",
        "projectName",
        "server",
        "symExec",
        "symExecAskSMTIters",
        "symExecMaxExplore",
        "symExecMaxIters",
        "symExecNSolvers",
        "symExecSMTSolver",
        "symExecTargets",
        "symExecTimeout",
    ];
}

/// The settings that `file` gives the project in `root`. The file's paths are relative to `base`.
pub(super) fn settings(
    file: &EchidnaFile,
    root: &Path,
    base: &Path,
    flags: &ProjectFlags,
    ignored: &mut Vec<String>,
) -> Result<Settings> {
    let mut settings = Settings::defaults(root);
    settings.dialect = Dialect::Echidna;
    settings.compile.crytic_args = file.crytic_args.clone();
    settings.compile.solc_args = values::words(&file.solc_args);
    chain(file, flags, &mut settings.chain)?;
    settings.deploy = deploy(file, flags)?;
    calls(file, &mut settings.calls)?;
    campaign(file, base, &mut settings.campaign);
    let mode = flags.test_mode.or(file.test_mode);
    tests(file, mode.unwrap_or(TestMode::Property), &mut settings);
    // Echidna 1 checked assertions beside the properties. Test modes replaced the key.
    match (file.check_asserts, mode) {
        (true, None) => (settings.tests.assertions, settings.tests.assertion_events) = (true, true),
        (true, Some(_)) => ignored.push("checkAsserts beside a test mode".into()),
        (false, _) => {}
    }
    output(file, base, &mut settings.output, ignored)?;
    Ok(settings)
}

fn chain(file: &EchidnaFile, flags: &ProjectFlags, chain: &mut ChainSettings) -> Result<()> {
    chain.evm_version = EvmVersion::Osaka;
    chain.block.number = U256::from(4_370_000);
    chain.block.timestamp = U256::from(1_524_785_992);
    chain.block.prevrandao = B256::from(U256::from(42069));
    chain.block.gas_limit = LARGE;
    chain.code_size_limit = file.code_size.filter(|&size| size < LARGE).map(values::size);
    chain.limit_deployments = false;
    if let Some(cheatcodes) = &mut chain.cheatcodes {
        cheatcodes.ffi = file.allow_ffi;
    }

    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let url = flags.rpc_url.clone().or(variable("ECHIDNA_RPC_URL"));
    let block = variable("ECHIDNA_RPC_BLOCK").map(|block| parse_u64(&block)).transpose();
    let block = flags.rpc_block.or(block.context("ECHIDNA_RPC_BLOCK")?).or(file.rpc_block);
    chain.fork = super::rpc::fork(url.as_deref().or(non_empty(&file.rpc_url)), block)?;
    Ok(())
}

/// Falls back on Prague if the project deploys code at the address of Osaka's `P256VERIFY`
/// precompile (EIP-7951), as it does for the second of `solcLibs`.
pub(super) fn avoid_precompile_clash(Settings { chain, deploy, .. }: &mut Settings) {
    let mut fixed = (deploy.predeploys.iter().map(|predeploy| predeploy.address))
        .chain(deploy.linked_libraries.iter().map(|(_, address)| *address))
        .chain(deploy.targets.iter().filter_map(|target| target.address));
    if fixed.any(|address| address == P256_VERIFY) {
        chain.evm_version = EvmVersion::Prague;
    }
}

fn deploy(file: &EchidnaFile, flags: &ProjectFlags) -> Result<DeploySettings> {
    ensure!(
        flags.contracts.len() <= 1,
        unreadable("an Echidna project has one contract under test; give --contract one name")
    );
    let default_address = address!("0x00a329c0648769a73afac7f9381e08fb43dbea72");
    let target = Target {
        name: flags.contracts.first().cloned(),
        address: Some(file.contract_addr.map_or(default_address, |account| account.0)),
        balance: file.balance_contract.0,
    };

    let addresses =
        (FIRST_LIBRARY..).map(|number| Address::left_padding_from(&number.to_be_bytes()));
    let linked_libraries: Vec<_> = file.solc_libs.iter().cloned().zip(addresses).collect();
    let libraries = linked_libraries.iter().map(|(name, address)| (*address, name));
    let contracts = file.deploy_contracts.iter().map(|(account, name)| (account.0, name));
    let mut predeploys: Vec<_> = (libraries.chain(contracts))
        .map(|(address, name)| Predeploy { address, code: PredeployCode::Contract(name.clone()) })
        .collect();
    for (HexAddress(address), hex) in &file.deploy_bytecodes {
        let code = hex.trim().parse();
        let code =
            code.with_context(|| format!("deployBytecodes: the code for {address} is not hex"))?;
        predeploys.push(Predeploy { address: *address, code: PredeployCode::InitCode(code) });
    }
    Ok(DeploySettings {
        deployer: file.deployer.unwrap_or(ACCOUNTS[2]).0,
        account_balance: file.balance_addr.map_or(U256::from(LARGE), |wei| wei.0),
        targets: vec![target],
        predeploys,
        linked_libraries,
        ..DeploySettings::default()
    })
}

/// `calls` starts with Medusa's defaults, most of which Echidna shares.
fn calls(file: &EchidnaFile, calls: &mut CallSettings) -> Result<()> {
    if let Some(senders) = &file.sender {
        ensure!(!senders.is_empty(), "sender is empty; list at least one address");
        calls.senders = senders.iter().map(|account| account.0).unique().collect();
    }
    calls.attacker = file.attacker;
    calls.gas_limit = file.test_max_gas.unwrap_or(calls.gas_limit);
    calls.gas_price = file.max_gasprice;
    calls.max_value = file.max_value.map_or(U256::from(10u128.pow(20)), |wei| wei.0);
    calls.mint_value = true;
    calls.max_time_delay = file.max_time_delay.unwrap_or(calls.max_time_delay);
    calls.max_block_delay = file.max_block_delay.unwrap_or(calls.max_block_delay);
    calls.blocks_within_seconds = false;
    calls.sequence_length = file.seq_len.map_or(calls.sequence_length, values::size);
    calls.view_functions = !file.exclude_view_pure;
    calls.deployed_contracts = file.all_contracts.unwrap_or(file.multi_abi);
    calls.weights = file.function_weights.clone();
    if file.filter_blacklist.unwrap_or(true) {
        calls.deny = file.filter_functions.clone();
    } else {
        ensure!(
            !file.filter_functions.is_empty(),
            "filterBlacklist is false, so filterFunctions must list the functions to call"
        );
        calls.allow = file.filter_functions.clone();
    }
    Ok(())
}

fn campaign(file: &EchidnaFile, base: &Path, campaign: &mut CampaignSettings) {
    // In Echidna, 0 workers or 0 calls means next to no fuzzing. Here a limit of 0 would mean no
    // limit.
    campaign.workers = file.workers.map_or(campaign.workers.min(4), values::size).max(1);
    campaign.test_limit = file.test_limit.unwrap_or(50_000).max(1);
    campaign.seed = file.seed.map_or(campaign.seed, |seed| seed.0);
    campaign.timeout = values::timeout(file.timeout);
    campaign.shrink_limit = file.shrink_limit.unwrap_or(campaign.shrink_limit);
    campaign.stop_on_failure = file.stop_on_fail;
    campaign.stop_when_all_failed = true;
    campaign.coverage = file.coverage.unwrap_or(true);
    campaign.corpus_dir = non_empty(&file.corpus_dir).map(|dir| resolve(base, dir));
}

fn tests(file: &EchidnaFile, mode: TestMode, settings: &mut Settings) {
    let tests = &mut settings.tests;
    let prefix = file.prefix.as_deref().unwrap_or("echidna_");
    // A prefixed function is never a fuzzed call, so the prefix is listed in every mode.
    tests.must_revert_prefixes = vec![format!("{prefix}revert_")];
    tests.property_prefixes = vec![prefix.to_owned()];
    tests.optimization_prefixes = Vec::new();
    if mode == TestMode::Optimization {
        tests.optimization_prefixes = std::mem::take(&mut tests.property_prefixes);
        tests.must_revert_prefixes.clear();
    }
    tests.sender = file.psender.unwrap_or(ACCOUNTS[0]).0;
    tests.gas_limit = file.prop_max_gas.unwrap_or(tests.gas_limit);
    tests.destruction = file.test_destruction;
    tests.profit = file.profit.clone();
    tests.stateless = StatelessSettings {
        value_percent: 0,
        test_limit: settings.campaign.test_limit,
        timeout: settings.campaign.timeout,
        fail_on_revert: true,
    };
    mode.select(tests);
}

fn output(
    file: &EchidnaFile,
    base: &Path,
    output: &mut OutputSettings,
    ignored: &mut Vec<String>,
) -> Result<()> {
    output.coverage_dir = non_empty(&file.coverage_dir).map(|dir| resolve(base, dir));
    if let Some(formats) = &file.coverage_formats {
        output.coverage_formats.clear();
        for format in formats {
            match format {
                EchidnaFormat::Html => output.coverage_formats.push(CoverageFormat::Html),
                EchidnaFormat::Lcov => output.coverage_formats.push(CoverageFormat::Lcov),
                EchidnaFormat::Txt | EchidnaFormat::Text => {
                    ignored.push("txt in coverageFormats".into())
                }
            }
        }
    }
    if file.coverage == Some(false) {
        output.coverage_formats.clear();
    }
    output.coverage_exclusions =
        values::globs(&file.coverage_excludes).context("coverageExcludes")?;
    output.coverage_exclusion_globs = file.coverage_excludes.clone();
    output.trace_verbosity = if file.all_events { 2 } else { 1 };
    output.quiet = file.quiet;
    Ok(())
}

impl TestMode {
    /// Turns this mode's tests on and the others off.
    pub(super) fn select(self, tests: &mut TestSettings) {
        tests.foundry_names = self == Self::Foundry;
        tests.properties = matches!(self, Self::Property | Self::Foundry);
        tests.assertions = matches!(self, Self::Assertion | Self::Foundry);
        tests.assertion_events = self == Self::Assertion;
        tests.optimizations = self == Self::Optimization;
        tests.overflow = self == Self::Overflow;
    }
}
