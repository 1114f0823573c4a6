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
    /// The behaviour that this tool's projects expect.
    #[inline]
    pub fn rules(self) -> &'static DialectRules {
        match self {
            Self::Medusa => &DialectRules::MEDUSA,
            Self::Echidna => &DialectRules::ECHIDNA,
            Self::Foundry => &DialectRules::FOUNDRY,
        }
    }
}

/// Declares structs whose fields read `name: type = [Medusa's, Echidna's, Foundry's]`, and a
/// constant of each struct for each dialect.
macro_rules! rules {
    ($($(#[$attribute:meta])* $name:ident {
        $($(#[$doc:meta])* $field:ident: $type:ty = [$medusa:expr, $echidna:expr, $foundry:expr $(,)?],)*
    })*) => {$(
        $(#[$attribute])*
        pub struct $name {
            $($(#[$doc])* pub $field: $type,)*
        }

        impl $name {
            const MEDUSA: Self = Self { $($field: $medusa,)* };
            const ECHIDNA: Self = Self { $($field: $echidna,)* };
            const FOUNDRY: Self = Self { $($field: $foundry,)* };
        }
    )*};
}

rules! {
    /// How one tool deploys, judges and names things.
    #[derive(Debug)]
    DialectRules {
        /// The project consists of test suites, each deployed at forge's test address and fuzzed in
        /// campaigns of its own. `--contract` filters suites, and a saved sequence names its
        /// campaign.
        has_suites: bool = [false, false, true],
        /// forge reads the same config file, so forge builds with that file, and a reproducer
        /// starts with the configured block and libraries already in place.
        shares_config_with_forge: bool = [false, false, true],
        /// A call limit from the config is `runs` times `depth`.
        limit_counts_runs: bool = [false, false, true],
        /// The longest array in a full run.
        longest_array: usize = [100, 32, 255],
        /// A fuzzed call never sends more than its sender has. Otherwise such a call reverts, unless
        /// its value is minted.
        value_within_balance: bool = [false, false, true],
        /// The address of a deployed library is never drawn as an argument.
        hides_library_addresses: bool = [false, false, true],
        /// If no contract is named and several could be tested, the first is. Otherwise that is an
        /// error.
        picks_first_contract: bool = [false, true, false],
        /// The config can give constructor arguments. Otherwise a predeploy's arguments are all
        /// zero, and a target's constructor must have no parameters.
        has_constructor_args: bool = [true, false, true],
        /// Libraries are created by the deployer, which uses up its nonces, not by a separate
        /// account.
        deployer_creates_libraries: bool = [true, false, false],
        /// Each deployment advances the chain by one block and one second.
        block_per_deployment: bool = [true, false, false],
        /// `setUp()` is called on a target that has forge-std's `IS_TEST()`, in any test mode.
        sets_up_forge_std_tests: bool = [false, true, false],
        /// Predeploys and mapped genesis contracts are fuzzed along with the targets.
        fuzzes_predeploys: bool = [true, false, false],
        /// A function with a test prefix is never fuzzed, and a wrong signature is an error.
        /// Otherwise a function with a test prefix and a wrong signature is fuzzed like any other.
        reserves_test_prefixes: bool = [false, true, false],
        /// A harness that has only test functions passes although no call can be made.
        passes_without_calls: bool = [false, true, false],
        /// `AssertionFailed` events fail a test of their own, named `AssertionFailed(..)`.
        has_assertion_event_test: bool = [false, true, false],
        /// Which `Error(string)` reverts count as a failed assertion.
        assertion_message: AssertionMessage =
            [AssertionMessage::Never, AssertionMessage::Prefix, AssertionMessage::Substring],
        /// An undefined opcode counts as a failed assertion, as `INVALID` (EIP-141) always does.
        unknown_opcode_is_assertion: bool = [true, false, false],
        /// When an optimization test fails.
        optimization_failure: OptimizationFailure = [
            OptimizationFailure::NoValueAboveMinimum,
            OptimizationFailure::Never,
            OptimizationFailure::NoValue,
        ],
        /// A fuzzed call that reverts keeps its `warp`, `roll` and random draws.
        reverted_calls_keep_clock: bool = [false, false, true],
        /// The initial value of [`CheatcodeSettings::rules`](super::CheatcodeSettings::rules).
        cheatcodes: CheatcodeRules =
            [CheatcodeRules::MEDUSA, CheatcodeRules::ECHIDNA, CheatcodeRules::FOUNDRY],
        /// The config keys that messages tell the user to change.
        keys: KeyNames = [KeyNames::MEDUSA, KeyNames::ECHIDNA, KeyNames::FOUNDRY],
    }

    /// The behaviours in which forge's cheatcodes differ from Medusa's and Echidna's. The default
    /// is forge's.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    CheatcodeRules {
        /// A prank ends when the frame that started it returns.
        pranks_end_with_frame: bool = [true, true, false],
        /// A new prank may replace one that is unused, or of the other kind (`prank`,
        /// `startPrank`).
        pranks_may_overlap: bool = [true, true, false],
        /// `setNonce` may lower a nonce.
        nonce_may_decrease: bool = [true, true, false],
        /// `difficulty` is accepted from Paris on, although no opcode reads the value (EIP-4399).
        difficulty_after_merge: bool = [true, true, false],
        /// A console line that starts with "assertion failed" is only a log, not a failed
        /// assertion.
        ignores_console_assertions: bool = [true, true, false],
        /// A balance or nonce that was set in a reverted inner frame always outlasts the
        /// transaction. forge keeps such a write only if the transaction also touched the account
        /// elsewhere.
        keeps_reverted_account_writes: bool = [true, true, false],
    }

    /// A dialect's names for the settings that messages mention.
    #[derive(Debug)]
    KeyNames {
        /// Names the contracts under test.
        targets: &'static str = ["targetContracts", "--contract", "--contract"],
        /// Gives the wei sent to a target's constructor.
        target_balance: &'static str =
            ["targetContractsBalances", "balanceContract", "initial_balance"],
        /// Lists contracts at fixed addresses.
        predeploys: &'static str = ["predeployedContracts", "deployContracts", "libraries"],
        /// Lists the only functions to call.
        allowed_functions: &'static str =
            ["targetFunctionSignatures", "filterFunctions", "targetFunctionSignatures"],
        /// Lists functions never to call.
        denied_functions: &'static str =
            ["excludeFunctionSignatures", "filterFunctions", "excludeFunctionSignatures"],
        /// Limits the number of calls in a sequence.
        sequence_length: &'static str = ["callSequenceLength", "seqLen", "invariant.depth"],
        /// Limits the seconds that pass before a call.
        time_delay: &'static str =
            ["blockTimestampDelayMax", "maxTimeDelay", "invariant.max_time_delay"],
        /// Limits the blocks that pass before a call.
        block_delay: &'static str =
            ["blockNumberDelayMax", "maxBlockDelay", "invariant.max_block_delay"],
        /// Limits the gas of a fuzzed call.
        call_gas: &'static str = ["transactionGasLimit", "testMaxGas", "gas_limit"],
        /// Limits the gas of a property or optimization call.
        test_gas: &'static str = ["transactionGasLimit", "propMaxGas", "gas_limit"],
        /// Both gas limits, as one phrase.
        all_gas: &'static str = ["transactionGasLimit", "testMaxGas and propMaxGas", "gas_limit"],
        /// The advice for a deployment that runs out of gas.
        deployment_gas_advice: &'static str =
            ["look for an endless loop", "look for an endless loop", "raise gas_limit"],
        /// The advice for code over the size limit (EIP-170).
        code_size_advice: &'static str =
            ["set codeSizeCheckDisabled", "raise codeSize", "raise code_size_limit"],
        /// The advice for a harness without tests of the enabled kinds.
        test_kind_advice: &'static str =
            ["turn on another kind of test", "change testMode", "change --test-mode"],
    }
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
