//! The behaviours in which Medusa, Echidna and Foundry differ, and that no config key changes.
//!
//! Code outside `config` reads a field of [`DialectRules`] and never asks which dialect it has.

/// The tool that a project was written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// `medusa.yaml`, `medusa.json`, or no config.
    Medusa,
    /// `echidna.yaml`.
    Echidna,
    /// `foundry.toml`.
    Foundry,
}

impl Dialect {
    /// Superseded by [`KeyNames`].
    pub(crate) fn choose<T>(self, medusa: T, echidna: T, foundry: T) -> T {
        match self {
            Self::Medusa => medusa,
            Self::Echidna => echidna,
            Self::Foundry => foundry,
        }
    }

    /// The behaviour that this tool's projects expect.
    #[inline]
    pub fn rules(self) -> &'static DialectRules {
        match self {
            Self::Medusa => &MEDUSA,
            Self::Echidna => &ECHIDNA,
            Self::Foundry => &FOUNDRY,
        }
    }
}

/// How one tool deploys, judges and names things.
#[derive(Debug)]
pub struct DialectRules {
    /// The project consists of test suites, each deployed at forge's test address and fuzzed in
    /// campaigns of its own. `--contract` filters suites, and a saved sequence names its campaign.
    pub has_suites: bool,
    /// forge reads the same config file, so forge builds with that file, and a reproducer starts
    /// with the configured block and libraries already in place.
    pub shares_config_with_forge: bool,
    /// A call limit from the config is `runs` times `depth`.
    pub limit_counts_runs: bool,
    /// If no contract is named and several could be tested, the first is. Otherwise that is an error.
    pub picks_first_contract: bool,
    /// The config can give constructor arguments. Otherwise a predeploy's arguments are all zero,
    /// and a target's constructor must have no parameters.
    pub has_constructor_args: bool,
    /// Libraries are created by the deployer, which uses up its nonces, not by a separate account.
    pub deployer_creates_libraries: bool,
    /// Each deployment advances the chain by one block and one second.
    pub block_per_deployment: bool,
    /// `setUp()` is called on a target that has forge-std's `IS_TEST()`, in any test mode.
    pub sets_up_forge_std_tests: bool,
    /// Predeploys and mapped genesis contracts are fuzzed along with the targets.
    pub fuzzes_predeploys: bool,
    /// A function with a test prefix is never fuzzed, and a wrong signature is an error. Otherwise
    /// a function with a test prefix and a wrong signature is fuzzed like any other.
    pub reserves_test_prefixes: bool,
    /// A harness that has only test functions passes although no call can be made.
    pub passes_without_calls: bool,
    /// `AssertionFailed` events fail a test of their own, named `AssertionFailed(..)`.
    pub has_assertion_event_test: bool,
    /// Which `Error(string)` reverts count as a failed assertion.
    pub assertion_message: AssertionMessage,
    /// An undefined opcode counts as a failed assertion, as `INVALID` (EIP-141) always does.
    pub unknown_opcode_is_assertion: bool,
    /// When an optimization test fails.
    pub optimization_failure: OptimizationFailure,
    /// A fuzzed call that reverts keeps its `warp`, `roll` and random draws.
    pub reverted_calls_keep_clock: bool,
    /// The initial value of [`CheatcodeSettings::rules`](super::CheatcodeSettings::rules).
    pub cheatcodes: CheatcodeRules,
    /// The config keys that messages tell the user to change.
    pub keys: KeyNames,
}

/// Where a revert message must say "assertion failed" to count as a failed assertion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AssertionMessage {
    /// No message counts.
    Never,
    /// At its start.
    Prefix,
    /// Anywhere.
    Substring,
}

/// When an optimization test counts as failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptimizationFailure {
    /// It cannot fail.
    Never,
    /// It reverted in every state.
    NoValue,
    /// It never returned more than `type(int256).min`.
    NoValueAboveMinimum,
}

/// The behaviours in which forge's cheatcodes differ from Medusa's and Echidna's. The default is
/// forge's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CheatcodeRules {
    /// A prank ends when the frame that started it returns.
    pub pranks_end_with_frame: bool,
    /// A new prank may replace one that is unused, or of the other kind (`prank`, `startPrank`).
    pub pranks_may_overlap: bool,
    /// `setNonce` may lower a nonce.
    pub nonce_may_decrease: bool,
    /// `difficulty` is accepted from Paris on, although no opcode reads the value (EIP-4399).
    pub difficulty_after_merge: bool,
    /// A console line that starts with "assertion failed" is only a log, not a failed assertion.
    pub ignores_console_assertions: bool,
    /// A balance or nonce that was set in a reverted inner frame always outlasts the transaction.
    /// forge keeps such a write only if the transaction also touched the account elsewhere.
    pub keeps_reverted_account_writes: bool,
}

/// A dialect's names for the settings that messages mention.
#[derive(Debug)]
pub struct KeyNames {
    /// Names the contracts under test.
    pub targets: &'static str,
    /// Gives the wei sent to a target's constructor.
    pub target_balance: &'static str,
    /// Lists contracts at fixed addresses.
    pub predeploys: &'static str,
    /// Lists the only functions to call.
    pub allowed_functions: &'static str,
    /// Lists functions never to call.
    pub denied_functions: &'static str,
    /// Limits the gas of a fuzzed call.
    pub call_gas: &'static str,
    /// Limits the gas of a property or optimization call.
    pub test_gas: &'static str,
    /// Both gas limits, as one phrase.
    pub all_gas: &'static str,
    /// The advice for a deployment that runs out of gas.
    pub deployment_gas_advice: &'static str,
    /// The advice for code over the size limit (EIP-170).
    pub code_size_advice: &'static str,
    /// The advice for a harness without tests of the enabled kinds.
    pub test_kind_advice: &'static str,
}

const MEDUSA: DialectRules = DialectRules {
    has_suites: false,
    shares_config_with_forge: false,
    limit_counts_runs: false,
    picks_first_contract: false,
    has_constructor_args: true,
    deployer_creates_libraries: true,
    block_per_deployment: true,
    sets_up_forge_std_tests: false,
    fuzzes_predeploys: true,
    reserves_test_prefixes: false,
    passes_without_calls: false,
    has_assertion_event_test: false,
    assertion_message: AssertionMessage::Never,
    unknown_opcode_is_assertion: true,
    optimization_failure: OptimizationFailure::NoValueAboveMinimum,
    reverted_calls_keep_clock: false,
    cheatcodes: CheatcodeRules {
        pranks_end_with_frame: true,
        pranks_may_overlap: true,
        nonce_may_decrease: true,
        difficulty_after_merge: true,
        ignores_console_assertions: true,
        keeps_reverted_account_writes: true,
    },
    keys: KeyNames {
        targets: "targetContracts",
        target_balance: "targetContractsBalances",
        predeploys: "predeployedContracts",
        allowed_functions: "targetFunctionSignatures",
        denied_functions: "excludeFunctionSignatures",
        call_gas: "transactionGasLimit",
        test_gas: "transactionGasLimit",
        all_gas: "transactionGasLimit",
        deployment_gas_advice: "look for an endless loop",
        code_size_advice: "set codeSizeCheckDisabled",
        test_kind_advice: "turn on another kind of test",
    },
};

const ECHIDNA: DialectRules = DialectRules {
    picks_first_contract: true,
    has_constructor_args: false,
    deployer_creates_libraries: false,
    block_per_deployment: false,
    sets_up_forge_std_tests: true,
    fuzzes_predeploys: false,
    reserves_test_prefixes: true,
    passes_without_calls: true,
    has_assertion_event_test: true,
    assertion_message: AssertionMessage::Prefix,
    unknown_opcode_is_assertion: false,
    optimization_failure: OptimizationFailure::Never,
    keys: KeyNames {
        targets: "--contract",
        target_balance: "balanceContract",
        predeploys: "deployContracts",
        allowed_functions: "filterFunctions",
        denied_functions: "filterFunctions",
        call_gas: "testMaxGas",
        test_gas: "propMaxGas",
        all_gas: "testMaxGas and propMaxGas",
        code_size_advice: "raise codeSize",
        test_kind_advice: "change testMode",
        ..MEDUSA.keys
    },
    ..MEDUSA
};

const FOUNDRY: DialectRules = DialectRules {
    has_suites: true,
    shares_config_with_forge: true,
    limit_counts_runs: true,
    deployer_creates_libraries: false,
    block_per_deployment: false,
    fuzzes_predeploys: false,
    assertion_message: AssertionMessage::Substring,
    unknown_opcode_is_assertion: false,
    optimization_failure: OptimizationFailure::NoValue,
    reverted_calls_keep_clock: true,
    cheatcodes: CheatcodeRules {
        pranks_end_with_frame: false,
        pranks_may_overlap: false,
        nonce_may_decrease: false,
        difficulty_after_merge: false,
        ignores_console_assertions: false,
        keeps_reverted_account_writes: false,
    },
    keys: KeyNames {
        targets: "--contract",
        target_balance: "initial_balance",
        predeploys: "libraries",
        call_gas: "gas_limit",
        test_gas: "gas_limit",
        all_gas: "gas_limit",
        deployment_gas_advice: "raise gas_limit",
        code_size_advice: "raise code_size_limit",
        test_kind_advice: "change --test-mode",
        ..MEDUSA.keys
    },
    ..MEDUSA
};
