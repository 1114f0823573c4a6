//! Converts settings back into Medusa's keys, for `medusa init`.

use std::path::Path;

use itertools::Itertools;

use super::file::{Compilation, Fuzzing, MedusaFile, Platform, Testing};
use crate::config::keys::{HexAddress, Wei};
use crate::config::*;

/// The keys that give `settings` from a file in `folder`.
pub(super) fn to_keys(settings: &Settings, folder: &Path) -> MedusaFile {
    let path =
        |path: &Option<_>| path.as_deref().map_or(String::new(), |path| relative(path, folder));
    let Settings { chain, deploy, output, .. } = settings;
    let mut file = MedusaFile::default();
    compilation(settings, folder, &mut file.compilation);
    let fuzzing = &mut file.fuzzing;
    deployment(deploy, fuzzing);
    campaign(settings, fuzzing);
    testing(settings, &mut fuzzing.testing);
    fuzzing.corpus_directory = path(&settings.campaign.corpus_dir);

    let config = &mut fuzzing.chain_config;
    config.code_size_check_disabled = chain.code_size_limit != Some(super::CODE_SIZE_LIMIT);
    config.genesis_state_file = path(&deploy.genesis_file);
    let mappings = deploy.genesis_contracts.iter().cloned();
    config.genesis_contract_mappings = mappings.map(|(at, name)| (HexAddress(at), name)).collect();
    config.cheat_codes.cheat_codes_enabled = chain.cheatcodes.is_some();
    config.cheat_codes.enable_ffi = chain.cheatcodes.as_ref().is_some_and(|cheats| cheats.ffi);
    config.fork_config.fork_mode_enabled = chain.fork.is_some();
    config.fork_config.rpc_block = chain.fork.as_ref().and_then(|fork| fork.block);

    let levels = <LogLevel as clap::ValueEnum>::value_variants().iter();
    let level = levels.copied().find(|&level| output.log_level == tracing::Level::from(level));
    file.logging.level = level.unwrap_or(LogLevel::Info);
    file.logging.log_directory = path(&output.log_dir);
    file.logging.no_color = output.no_color;
    file
}

/// The parts of `settings` that Medusa's keys cannot express.
pub(super) fn losses(settings: &Settings) -> Vec<&'static str> {
    let Settings { chain, deploy, calls, tests, .. } = settings;
    let bytecodes = deploy.predeploys.iter().any(|it| it.contract().is_none());
    let predeployed = deploy.predeploys.iter().filter_map(Predeploy::contract);
    let is_echidna = settings.dialect == Dialect::Echidna;
    let inverts = tests.must_revert_prefixes.iter().any(|prefix| prefix != "echidna_revert_");
    let losses = [
        (is_echidna, "Echidna's starting block, gas price and account balances"),
        (is_echidna, "Echidna's call of setUp() in a forge-std test; call it from the constructor"),
        (tests.properties && inverts, "properties that must revert, unless named echidna_revert_*"),
        (!predeployed.is_sorted_by(|a, b| a < b), "the order and the repeats of deployContracts"),
        (chain.fork.is_some(), "the RPC URL, which may hold a key; set rpcUrl or pass --rpc-url"),
        (chain.code_size_limit.is_some_and(|limit| limit != super::CODE_SIZE_LIMIT), "codeSize"),
        (bytecodes, "deployBytecodes"),
        (calls.senders.first() != Some(&tests.sender), "psender; the first sender calls the tests"),
        (calls.gas_limit != tests.gas_limit, "propMaxGas"),
        (tests.destruction, "testDestruction"),
        (tests.foundry_names, "the foundry test mode"),
    ];
    losses.into_iter().filter_map(|(lost, what)| lost.then_some(what)).collect()
}

fn compilation(settings: &Settings, folder: &Path, keys: &mut Compilation) {
    let compile = &settings.compile;
    keys.platform = if compile.solc_only { Platform::Solc } else { Platform::CryticCompile };
    let config = &mut keys.platform_config;
    config.target = relative(&compile.target, folder);
    config.solc_version = compile.solc_version.iter().join("");
    // A compiler outside the project is specific to this machine, so it is left out.
    let solc = compile.solc_path.iter().filter(|path| path.starts_with(folder));
    config.solc_path = solc.map(|path| format!("./{}", relative(path, folder))).collect();
    config.args = compile.crytic_args.clone();
    if !compile.solc_args.is_empty() {
        config.args.push(format!("--solc-args={}", compile.solc_args.join(" ")));
    }
    let libraries = &settings.deploy.linked_libraries;
    if !libraries.is_empty() && !config.args.iter().any(|it| it.starts_with("--compile-libraries"))
    {
        let mut pairs = libraries.iter().map(|(name, address)| format!("({name},{address})"));
        config.args.push(format!("--compile-libraries={}", pairs.join(",")));
    }
}

fn deployment(deploy: &DeploySettings, keys: &mut Fuzzing) {
    keys.deployer_address = HexAddress(deploy.deployer);
    keys.constructor_args = deploy.constructor_args.clone();
    keys.target_contracts =
        deploy.targets.iter().filter_map(|target| target.name.clone()).collect();
    if deploy.targets.iter().any(|target| !target.balance.is_zero()) {
        keys.target_contracts_balances = deploy.targets.iter().map(|it| Wei(it.balance)).collect();
    }
    let named = |it: &Predeploy| Some((it.contract()?.clone(), HexAddress(it.address)));
    keys.predeployed_contracts = deploy.predeploys.iter().filter_map(named).collect();
    let fixed =
        deploy.targets.iter().filter_map(|it| Some((it.name.clone()?, HexAddress(it.address?))));
    keys.predeployed_contracts.extend(fixed);
}

/// The seed and the number of workers are left out, since they are specific to a run or a machine.
fn campaign(Settings { calls, tests, campaign, output, .. }: &Settings, keys: &mut Fuzzing) {
    keys.sender_addresses = calls.senders.iter().copied().map(HexAddress).collect();
    keys.attacker = calls.attacker;
    keys.profit = tests.profit.clone();
    keys.timeout = campaign.timeout.map_or(0, |timeout| timeout.as_secs());
    keys.plateau = campaign.plateau.map_or(0, |plateau| plateau.as_secs());
    keys.test_limit = campaign.test_limit;
    keys.shrink_limit = campaign.shrink_limit;
    keys.call_sequence_length = calls.sequence_length as u64;
    keys.block_number_delay_max = calls.max_block_delay;
    keys.block_timestamp_delay_max = calls.max_time_delay;
    keys.transaction_gas_limit = calls.gas_limit;
    keys.max_call_value = Wei(calls.max_value);
    keys.function_weights = calls.weights.clone();
    if !campaign.prune {
        keys.prune_frequency = 0;
    }
    keys.coverage_enabled = campaign.coverage;
    keys.coverage_formats = output.coverage_formats.clone();
    keys.coverage_exclusions = output.coverage_exclusion_globs.clone();
    keys.revert_reporter_enabled = output.revert_report;
}

fn testing(Settings { calls, tests, campaign, output, .. }: &Settings, keys: &mut Testing) {
    keys.stop_on_failed_test = campaign.stop_on_failure;
    keys.strict = output.strict;
    keys.stop_on_no_tests = campaign.stop_on_no_tests;
    keys.stop_on_failed_contract_matching = campaign.stop_on_unknown_code;
    keys.test_all_contracts = calls.deployed_contracts;
    keys.test_view_methods = calls.view_functions;
    keys.verbosity = output.trace_verbosity;
    keys.target_function_signatures = calls.allow.clone();
    keys.exclude_function_signatures = calls.deny.clone();
    keys.property_testing.enabled = tests.properties;
    keys.property_testing.test_prefixes = tests.property_prefixes.clone();
    keys.optimization_testing.enabled = tests.optimizations;
    keys.optimization_testing.test_prefixes = tests.optimization_prefixes.clone();

    let assertions = &mut keys.assertion_testing;
    assertions.enabled = tests.assertions || tests.overflow;
    assertions.fail_on_assertion_event = tests.assertion_events;
    let codes = if tests.overflow { &[0x11] } else { &tests.panic_codes[..] };
    for (code, selected) in assertions.panic_code_config.by_code() {
        *selected = codes.contains(&code);
    }
}
