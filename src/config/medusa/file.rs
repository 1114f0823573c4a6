//! The keys of `medusa.yaml` and `medusa.json`. Their comments are the JSON Schema's descriptions.

use std::collections::BTreeMap;

use alloy_primitives::U256;
use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::keys::{ACCOUNTS, ConfigFile, HexAddress, Seed, Wei};
use crate::config::{CoverageFormat, LogLevel};

/// Declares groups of keys, each key with its type and its default.
macro_rules! keys {
    ($($(#[$doc:meta])* $name:ident {
        $($(#[$attribute:meta])* $key:ident: $type:ty $(= $default:expr)?,)*
    })*) => {$(
        #[derive(Clone, Deserialize, Serialize, JsonSchema)]
        $(#[$doc])*
        #[serde(default, rename_all = "camelCase")]
        #[schemars(deny_unknown_fields, extend("patternProperties" = {"^(_COMMENT|\\$schema$)": {}}))]
        pub(in crate::config) struct $name {
            $($(#[$attribute])* pub $key: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: keys!(@default $($default)?),)* }
            }
        }
    )*};
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
}

keys! {
    /// The configuration of the medusa smart-contract fuzzer.
    #[schemars(title = "medusa.yaml")]
    MedusaFile {
        /// How sources are compiled.
        compilation: Compilation,
        /// What is deployed and called, and for how long.
        fuzzing: Fuzzing,
        /// What is printed.
        logging: Logging,
    }

    Compilation {
        /// crytic-compile builds with the project's framework, if it has one; solc uses solc alone.
        platform: Platform,
        /// What is compiled, and with what.
        platform_config: PlatformConfig,
    }

    PlatformConfig {
        /// A source file or a project folder. Empty means this file's folder.
        target: String,
        /// A compiler version such as 0.8.28. Empty means one that meets the pragmas.
        solc_version: String,
        /// A compiler to run. The MEDUSA_SOLC variable wins over it.
        solc_path: String,
        /// Arguments for crytic-compile, such as --compile-libraries=(Lib,0x1000).
        args: Vec<String>,
    }

    Fuzzing {
        /// The contracts under test, in deployment order. Empty means: find them.
        target_contracts: Vec<String>,
        /// The old name of targetContracts.
        #[serde(skip_serializing)]
        #[schemars(extend("deprecated" = true))]
        deployment_order: Vec<String>,
        /// Wei sent to the constructor of each contract under test, in the same order.
        target_contracts_balances: Vec<Wei>,
        /// Contracts deployed first, at fixed addresses: {Name: address}.
        predeployed_contracts: BTreeMap<String, HexAddress>,
        /// {Name: {parameter: value}}. "DeployedContract:Name" is the address of an earlier deployment.
        constructor_args: BTreeMap<String, BTreeMap<String, Value>>,
        /// The sender of every deployment.
        deployer_address: HexAddress = ACCOUNTS[2],
        /// The senders of fuzzed calls. The first also calls property and optimization tests.
        sender_addresses: Vec<HexAddress> = ACCOUNTS.to_vec(),
        /// Add a sender that has code and a key: it answers callbacks, calls back, and signs.
        attacker: bool,
        /// Fail if the senders gain one of these: ether, or a token's address, label or contract name.
        profit: Vec<String>,
        /// Threads. Unset means one per core.
        workers: Option<u64>,
        /// Seconds of fuzzing; 0 is no limit.
        timeout: u64,
        /// Stop after this many seconds without a new branch or a new failure; 0 is never.
        plateau: u64,
        /// Fuzzed calls in all; 0 is no limit.
        test_limit: u64,
        /// Candidates tried when shrinking a failure; 0 turns shrinking off.
        shrink_limit: u64 = 5000,
        /// The most calls in a sequence.
        call_sequence_length: u64 = 100,
        /// The seed of every random choice. Unset means a random one.
        seed: Option<Seed>,
        /// The longest wait before a call, in blocks.
        block_number_delay_max: u64 = 60480,
        /// The longest wait before a call, in seconds.
        block_timestamp_delay_max: u64 = 604800,
        /// The gas of each fuzzed call and of each test call.
        transaction_gas_limit: u64 = 12_500_000,
        /// The most wei sent to a payable function.
        max_call_value: Wei = Wei(U256::from(u64::MAX)),
        /// How often to pick a function, where the others have 1: {"Vault.deposit(uint256)": 5}.
        function_weights: BTreeMap<String, f64>,
        /// Where sequences are kept between runs. Empty keeps them in memory.
        corpus_directory: String,
        /// 0 keeps redundant sequences in memory; any other number drops them.
        prune_frequency: u64 = 5,
        /// Let coverage guide the search, and write coverage reports.
        coverage_enabled: bool = true,
        /// The coverage reports to write.
        coverage_formats: Vec<CoverageFormat> = vec![CoverageFormat::Html, CoverageFormat::Lcov],
        /// Sources left out of coverage reports, as globs such as lib/**.
        coverage_exclusions: Vec<String>,
        /// Write revert_report.json beside the coverage reports.
        revert_reporter_enabled: bool,
        /// What counts as a test and as its failure.
        testing: Testing,
        /// The chain that calls run on.
        chain_config: ChainConfig,
    }

    Testing {
        /// Stop at the first failure.
        stop_on_failed_test: bool = true,
        /// Any warning, such as a handler that never succeeded, gives exit status 6.
        strict: bool,
        /// A harness without tests is an error, unless all three kinds of test are off.
        stop_on_no_tests: bool = true,
        /// Created code that matches no compiled contract is an error.
        stop_on_failed_contract_matching: bool,
        /// Also call and test the contracts that constructors and fuzzed calls create.
        test_all_contracts: bool,
        /// Call view and pure functions too, and check their assertions.
        test_view_methods: bool = true,
        /// Traces show 0: the top frame of the last call, 1: all its frames, 2: every call.
        #[schemars(range(max = 2))]
        verbosity: u8 = 1,
        /// If not empty, the only functions to call, as Vault.deposit(uint256).
        target_function_signatures: Vec<String>,
        /// Functions never to call. Set this list or the one above, not both.
        exclude_function_signatures: Vec<String>,
        /// Every fuzzed call is checked for a failed assertion.
        assertion_testing: AssertionTesting,
        /// Functions without parameters that must return true after every call.
        property_testing: PropertyTesting,
        /// Functions without parameters whose int256 result is maximized.
        optimization_testing: OptimizationTesting,
    }

    AssertionTesting {
        /// Check assertions.
        enabled: bool = true,
        /// An AssertionFailed event is a failure too, as in Echidna.
        fail_on_assertion_event: bool,
        /// The panics that are failures.
        panic_code_config: PanicCodes,
        /// The old name of panicCodeConfig.
        #[serde(skip_serializing)]
        #[schemars(extend("deprecated" = true))]
        assertion_modes: Option<PanicCodes>,
    }

    #[derive(PartialEq)]
    PanicCodes {
        /// Panic 0x00.
        fail_on_compiler_inserted_panic: bool,
        /// Panic 0x01, or an invalid opcode.
        fail_on_assertion: bool = true,
        /// Panic 0x11: underflow or overflow.
        fail_on_arithmetic_underflow: bool,
        /// Panic 0x12.
        fail_on_divide_by_zero: bool,
        /// Panic 0x21.
        fail_on_enum_type_conversion_out_of_bounds: bool,
        /// Panic 0x22.
        fail_on_incorrect_storage_access: bool,
        /// Panic 0x31.
        fail_on_pop_empty_array: bool,
        /// Panic 0x32.
        fail_on_out_of_bounds_array_access: bool,
        /// Panic 0x41.
        fail_on_allocate_too_much_memory: bool,
        /// Panic 0x51.
        fail_on_call_uninitialized_variable: bool,
    }

    PropertyTesting {
        /// Check properties.
        enabled: bool = true,
        /// The starts of their names. With echidna_ listed, an echidna_revert_ property must revert.
        test_prefixes: Vec<String> = ["fuzz_", "property_", "echidna_"].map(String::from).into(),
    }

    OptimizationTesting {
        /// Maximize optimization tests.
        enabled: bool = true,
        /// The starts of their names.
        test_prefixes: Vec<String> = vec!["optimize_".into()],
    }

    ChainConfig {
        /// Allow contracts larger than 24576 bytes.
        code_size_check_disabled: bool = true,
        /// A state dump that is loaded first, such as anvil's.
        genesis_state_file: String,
        /// The contract whose ABI each address of that dump has: {address: Name}.
        genesis_contract_mappings: BTreeMap<HexAddress, String>,
        /// What cheatcodes may do.
        cheat_codes: CheatCodes,
        /// A remote chain that supplies the state.
        fork_config: ForkConfig,
    }

    CheatCodes {
        /// Allow cheatcodes and console.log.
        cheat_codes_enabled: bool = true,
        /// Let contracts run commands on this machine.
        #[serde(rename = "enableFFI")]
        enable_ffi: bool,
    }

    ForkConfig {
        /// Use the remote chain.
        fork_mode_enabled: bool,
        /// Its JSON-RPC endpoint.
        rpc_url: String,
        /// The block to fork at. Unset means the newest.
        rpc_block: Option<u64>,
    }

    Logging {
        /// The least severe message to print.
        level: LogLevel = LogLevel::Info,
        /// Where a copy of the log goes. Empty means nowhere.
        log_directory: String,
        /// Print no colours.
        no_color: bool,
    }
}

impl ConfigFile for MedusaFile {
    const IGNORED: &[&str] = &[
        "compilation.platformConfig.exportDirectory",
        "fuzzing.blockGasLimit",
        "fuzzing.workerResetLimit",
        "fuzzing.onlyCallFromDeploymentOrder",
        "fuzzing.testing.onlyCallFromDeploymentOrder",
        "fuzzing.testing.traceAll",
        "fuzzing.testing.assertionTesting.testViewMethods",
        "fuzzing.chainConfig.skipAccountChecks",
        "fuzzing.chainConfig.contractAddressOverrides",
        "fuzzing.chainConfig.forkConfig.poolSize",
        "slither",
    ];
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Platform {
    #[default]
    CryticCompile,
    Solc,
}

impl PanicCodes {
    /// Each code with its key.
    pub fn by_code(&mut self) -> [(u8, &mut bool); 10] {
        [
            (0x00, &mut self.fail_on_compiler_inserted_panic),
            (0x01, &mut self.fail_on_assertion),
            (0x11, &mut self.fail_on_arithmetic_underflow),
            (0x12, &mut self.fail_on_divide_by_zero),
            (0x21, &mut self.fail_on_enum_type_conversion_out_of_bounds),
            (0x22, &mut self.fail_on_incorrect_storage_access),
            (0x31, &mut self.fail_on_pop_empty_array),
            (0x32, &mut self.fail_on_out_of_bounds_array_access),
            (0x41, &mut self.fail_on_allocate_too_much_memory),
            (0x51, &mut self.fail_on_call_uninitialized_variable),
        ]
    }

    /// The codes whose key is set.
    pub fn selected(mut self) -> Vec<u8> {
        self.by_code().into_iter().filter_map(|(code, selected)| selected.then_some(code)).collect()
    }
}
