//! Converts Medusa's keys into settings. The other dialects start from Medusa's defaults.

pub(super) mod convert;
pub(super) mod file;
pub(super) mod render;

use std::num::NonZero;
use std::path::Path;

use alloy_primitives::U256;
use anyhow::{Context, Result, ensure};

use self::file::{Fuzzing, MedusaFile, PanicCodes, Platform};
use super::values::{self, non_empty, resolve};
use super::*;

/// The code size limit of EIP-170.
const CODE_SIZE_LIMIT: usize = 24576;

/// The settings that `file` gives. The file's paths are relative to `root`.
pub(super) fn settings(file: &MedusaFile, root: &Path, flags: &ProjectFlags) -> Result<Settings> {
    let MedusaFile { compilation, fuzzing, logging } = file;
    let platform = &compilation.platform_config;
    let path = |text: &str| non_empty(text).map(|text| resolve(root, text));
    let solc_version = non_empty(&platform.solc_version).map(values::solc_version).transpose();
    let formats = fuzzing.coverage_formats.iter().copied();
    Ok(Settings {
        dialect: Dialect::Medusa,
        config_file: None,
        root: root.to_owned(),
        compile: CompileSettings {
            target: resolve(root, &platform.target),
            solc_only: compilation.platform == Platform::Solc,
            solc_path: non_empty(&platform.solc_path).map(|name| values::program(root, name)),
            solc_version: solc_version.context("solcVersion")?,
            crytic_args: platform.args.clone(),
            solc_args: Vec::new(),
        },
        chain: chain(fuzzing, root, flags)?,
        deploy: deploy(fuzzing, root, flags)?,
        calls: calls(fuzzing),
        tests: tests(fuzzing)?,
        campaign: campaign(fuzzing, root),
        output: OutputSettings {
            json_report: None,
            junit_report: None,
            reproducer_dir: None,
            project_flags: Vec::new(),
            coverage_dir: None,
            coverage_formats: formats.filter(|_| fuzzing.coverage_enabled).collect(),
            coverage_exclusions: values::globs(&fuzzing.coverage_exclusions)
                .context("coverageExclusions")?,
            coverage_exclusion_globs: fuzzing.coverage_exclusions.clone(),
            no_match_coverage: None,
            revert_report: fuzzing.revert_reporter_enabled,
            trace_verbosity: fuzzing.testing.verbosity,
            log_level: logging.level.into(),
            log_dir: path(&logging.log_directory),
            no_color: logging.no_color,
            quiet: false,
            strict: fuzzing.testing.strict,
        },
        foundry: None,
    })
}

impl Settings {
    /// Medusa's defaults for the project in the absolute folder `root`, whatever config it holds.
    pub fn defaults(root: &Path) -> Self {
        settings(&MedusaFile::default(), root, &ProjectFlags::default())
            .expect("the defaults are valid")
    }
}

fn chain(fuzzing: &Fuzzing, root: &Path, flags: &ProjectFlags) -> Result<ChainSettings> {
    let config = &fuzzing.chain_config;
    let fork = &config.fork_config;
    let url = flags.rpc_url.as_deref().or(fork.fork_mode_enabled.then_some(&fork.rpc_url));
    Ok(ChainSettings {
        evm_version: EvmVersion::Prague,
        execution: Default::default(),
        block: Block { chain_id: 1, gas_limit: (1 << 60) - 1, ..Block::default() },
        code_size_limit: (!config.code_size_check_disabled).then_some(CODE_SIZE_LIMIT),
        limit_deployments: true,
        memory_limit: 128 << 20,
        cheatcodes: config.cheat_codes.cheat_codes_enabled.then(|| CheatcodeSettings {
            root: root.to_owned(),
            ffi: config.cheat_codes.enable_ffi,
            rules: Dialect::Medusa.rules().cheatcodes,
            ..CheatcodeSettings::default()
        }),
        fork: super::rpc::fork(url, flags.rpc_block.or(fork.rpc_block))?,
        fork_chain_id: None,
        fork_cache: root.join(".medusacache"),
        jit: true,
    })
}

fn deploy(fuzzing: &Fuzzing, root: &Path, flags: &ProjectFlags) -> Result<DeploySettings> {
    let listed = match &fuzzing.target_contracts {
        names if names.is_empty() => &fuzzing.deployment_order,
        names => names,
    };
    let names = if flags.contracts.is_empty() { listed } else { &flags.contracts };
    let balances = &fuzzing.target_contracts_balances;
    // A balance stays with its contract when `--contract` picks or reorders the listed contracts.
    let balance = |index: usize| balances.get(index).map_or(U256::ZERO, |wei| wei.0);
    let mut predeploys = fuzzing.predeployed_contracts.clone();
    let mut targets: Vec<_> = (names.iter().enumerate())
        .map(|(index, name)| Target {
            name: Some(name.clone()),
            address: predeploys.remove(name).map(|account| account.0),
            balance: balance(listed.iter().position(|other| other == name).unwrap_or(index)),
        })
        .collect();
    // A target that is also listed as a predeploy is deployed once, before the other targets.
    targets.sort_by_key(|target| target.address.is_none());
    if targets.is_empty() && !balance(0).is_zero() {
        targets.push(Target { balance: balance(0), ..Target::default() });
    }
    ensure!(
        listed.is_empty() || (listed.len()..balances.len()).all(|index| balance(index).is_zero()),
        "targetContractsBalances has more entries than targetContracts; give one per contract"
    );

    let chain = &fuzzing.chain_config;
    let mappings = chain.genesis_contract_mappings.iter();
    Ok(DeploySettings {
        deployer: fuzzing.deployer_address.0,
        account_balance: U256::from(u128::MAX),
        targets,
        predeploys: (predeploys.into_iter())
            .map(|(name, at)| Predeploy { address: at.0, code: PredeployCode::Contract(name) })
            .collect(),
        linked_libraries: Vec::new(),
        constructor_args: fuzzing.constructor_args.clone(),
        genesis_file: non_empty(&chain.genesis_state_file).map(|file| resolve(root, file)),
        genesis_contracts: mappings.map(|(at, name)| (at.0, name.clone())).collect(),
    })
}

fn calls(fuzzing: &Fuzzing) -> CallSettings {
    let testing = &fuzzing.testing;
    CallSettings {
        senders: fuzzing.sender_addresses.iter().map(|account| account.0).collect(),
        attacker: fuzzing.attacker,
        call_override: false,
        gas_limit: fuzzing.transaction_gas_limit,
        gas_price: 1,
        min_gas_price: 0,
        max_value: fuzzing.max_call_value.0,
        value_percent: 85,
        shortest_full_run: None,
        mint_value: false,
        max_time_delay: fuzzing.block_timestamp_delay_max,
        max_block_delay: fuzzing.block_number_delay_max,
        blocks_within_seconds: true,
        sequence_length: values::size(fuzzing.call_sequence_length),
        view_functions: testing.test_view_methods,
        fallback_functions: true,
        deployed_contracts: testing.test_all_contracts,
        created_contracts: testing.test_all_contracts,
        allow: testing.target_function_signatures.clone(),
        deny: testing.exclude_function_signatures.clone(),
        weights: fuzzing.function_weights.clone(),
    }
}

/// Drops the default prefixes that the original Medusa lacks, for runs with properties off. The
/// original knows only `property_`, so it fuzzes `fuzz_*` and `echidna_*` functions and checks
/// their assertions; keeping those prefixes would leave such functions untested.
pub(super) fn drop_added_prefixes(tests: &mut TestSettings) {
    if tests.property_prefixes == file::PropertyTesting::default().test_prefixes {
        tests.property_prefixes = vec!["property_".into()];
        tests.must_revert_prefixes.clear();
    }
}

fn tests(fuzzing: &Fuzzing) -> Result<TestSettings> {
    let testing = &fuzzing.testing;
    let (assertions, properties) = (&testing.assertion_testing, &testing.property_testing);
    let current = &assertions.panic_code_config;
    let old = assertions.assertion_modes.as_ref().filter(|_| *current == PanicCodes::default());
    let echidna = properties.test_prefixes.iter().filter(|prefix| *prefix == "echidna_");
    let sender = fuzzing.sender_addresses.first();
    Ok(TestSettings {
        properties: properties.enabled,
        assertions: assertions.enabled,
        optimizations: testing.optimization_testing.enabled,
        property_prefixes: properties.test_prefixes.clone(),
        must_revert_prefixes: echidna.map(|prefix| format!("{prefix}revert_")).collect(),
        optimization_prefixes: testing.optimization_testing.test_prefixes.clone(),
        sender: sender.context("senderAddresses is empty; list at least one address")?.0,
        gas_limit: fuzzing.transaction_gas_limit,
        panic_codes: old.unwrap_or(current).clone().selected(),
        assertion_events: assertions.fail_on_assertion_event,
        all_contracts: testing.test_all_contracts,
        profit: fuzzing.profit.clone(),
        ..TestSettings::default()
    })
}

fn campaign(fuzzing: &Fuzzing, root: &Path) -> CampaignSettings {
    let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
    CampaignSettings {
        workers: fuzzing.workers.map_or_else(cores, values::size),
        // Short enough to type, and to survive tools that read JSON numbers as floats.
        seed: fuzzing.seed.map_or_else(|| rand::random::<u32>().into(), |seed| seed.0),
        timeout: values::timeout(fuzzing.timeout),
        test_limit: fuzzing.test_limit,
        limit_is_total: false,
        timeout_is_total: false,
        shrink_limit: fuzzing.shrink_limit,
        stop_on_failure: fuzzing.testing.stop_on_failed_test,
        stop_when_all_failed: false,
        stop_on_no_tests: fuzzing.testing.stop_on_no_tests,
        stop_on_unknown_code: fuzzing.testing.stop_on_failed_contract_matching,
        coverage: fuzzing.coverage_enabled,
        prune: fuzzing.prune_frequency > 0,
        corpus_dir: non_empty(&fuzzing.corpus_directory).map(|dir| resolve(root, dir)),
        plateau: values::timeout(fuzzing.plateau),
        baseline: None,
        cluster: None,
    }
}
