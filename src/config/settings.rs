//! The validated settings of a run, which have one form for all dialects.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use alloy_primitives::{Address, B256, Bytes, U256};
use clap::ValueEnum;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rpc::{ForkSettings, RpcEndpoints};
use super::{CheatcodeRules, Dialect, DialectRules, ExecutionSettings, FoundrySource};

/// Everything that a run needs. All paths are absolute.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The tool whose project this is.
    pub dialect: Dialect,
    /// The config file that was read, if any.
    pub config_file: Option<PathBuf>,
    /// The project's folder.
    pub root: PathBuf,
    /// How sources become artifacts.
    pub compile: CompileSettings,
    /// The chain that calls run on.
    pub chain: ChainSettings,
    /// What is deployed, and by whom.
    pub deploy: DeploySettings,
    /// What fuzzed calls look like.
    pub calls: CallSettings,
    /// What counts as a test and as its failure.
    pub tests: TestSettings,
    /// The campaign's limits, workers and seed.
    pub campaign: CampaignSettings,
    /// Where results go.
    pub output: OutputSettings,
    /// In the Foundry dialect, the config that [`Settings::with_inline`] modifies.
    pub foundry: Option<Arc<FoundrySource>>,
}

impl Settings {
    /// The behaviour that the project's dialect prescribes.
    #[inline]
    pub fn rules(&self) -> &'static DialectRules {
        self.dialect.rules()
    }
}

/// How sources become artifacts.
#[derive(Clone, Debug)]
pub struct CompileSettings {
    /// A source file or a project folder.
    pub target: PathBuf,
    /// Compile with solc alone, even inside a framework's project.
    pub solc_only: bool,
    /// A compiler that the user named.
    pub solc_path: Option<PathBuf>,
    /// A compiler version that the user asked for.
    pub solc_version: Option<semver::Version>,
    /// Arguments meant for crytic-compile.
    pub crytic_args: Vec<String>,
    /// Arguments meant for solc.
    pub solc_args: Vec<String>,
}

/// A hardfork.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
#[value(rename_all = "lower")]
#[allow(missing_docs)]
pub enum EvmVersion {
    Homestead,
    TangerineWhistle,
    SpuriousDragon,
    Byzantium,
    #[value(alias = "constantinople")]
    Petersburg,
    Istanbul,
    Berlin,
    London,
    Paris,
    Shanghai,
    Cancun,
    Prague,
    Osaka,
}

impl EvmVersion {
    /// The hardfork's name in solc and forge, such as `spuriousDragon`.
    pub fn name(self) -> String {
        let mut name = format!("{self:?}");
        name[..1].make_ascii_lowercase();
        name
    }
}

/// The values that block opcodes return.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Block {
    pub number: U256,
    pub timestamp: U256,
    pub chain_id: u64,
    pub coinbase: Address,
    pub base_fee: U256,
    pub difficulty: U256,
    pub prevrandao: B256,
    pub gas_limit: u64,
}

/// The chain that calls run on.
#[derive(Clone, Debug)]
pub struct ChainSettings {
    /// The hardfork.
    pub evm_version: EvmVersion,
    /// How forge runs the calls of a test.
    pub execution: ExecutionSettings,
    /// The block before the first deployment.
    pub block: Block,
    /// The largest runtime code that a creation may return (EIP-170).
    pub code_size_limit: Option<usize>,
    /// `code_size_limit` also applies to deployment transactions, not only to `CREATE` and
    /// `CREATE2`.
    pub limit_deployments: bool,
    /// The most memory, in bytes, that one call may use.
    pub memory_limit: u64,
    /// What cheatcodes may do. `None` turns them and `console.log` off.
    pub cheatcodes: Option<CheatcodeSettings>,
    /// A remote chain that supplies the state.
    pub fork: Option<ForkSettings>,
    /// The chain id on every fork, in place of the node's.
    pub fork_chain_id: Option<u64>,
    /// Where fetched state is kept between runs.
    pub fork_cache: PathBuf,
    /// Compile hot contracts to native code.
    pub jit: bool,
}

/// What cheatcodes may do.
#[derive(Clone, Debug, Default)]
pub struct CheatcodeSettings {
    /// Relative paths and `ffi` commands start here.
    pub root: PathBuf,
    /// Allow `ffi`.
    pub ffi: bool,
    /// The paths that file cheatcodes may use.
    pub fs_permissions: Vec<FsPermission>,
    /// The folder where `forge build` writes artifacts.
    pub out: PathBuf,
    /// The file that `forge bind-json` writes, which defines EIP-712 types by name.
    pub json_bindings: PathBuf,
    /// The source file of the Foundry suite that runs, relative to `root`.
    pub suite_file: Option<String>,
    /// A failed `vm.assert*` sets the failure slot and continues, instead of reverting.
    pub assertions_continue: bool,
    /// `expectRevert` may match a revert of the frame that asked for it.
    pub allow_internal_expect_revert: bool,
    /// The behaviours that depend on the dialect.
    pub rules: CheatcodeRules,
    /// RPC endpoints by alias.
    pub rpc_endpoints: RpcEndpoints,
    /// Names for addresses.
    pub labels: BTreeMap<Address, String>,
}

/// Access to a file, or to all below a folder.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct FsPermission {
    pub path: PathBuf,
    pub read: bool,
    pub write: bool,
}

/// A URL that may hold a key or a password. It prints as its scheme, host and port only.
#[derive(Clone, PartialEq, Eq, derive_more::Debug)]
#[debug("{self}")]
pub struct SecretUrl(url::Url);

impl SecretUrl {
    /// The whole URL, for connecting and nothing else.
    pub fn expose(&self) -> &str {
        self.0.as_str()
    }
}

impl std::str::FromStr for SecretUrl {
    type Err = url::ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

impl std::fmt::Display for SecretUrl {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}://{}", self.0.scheme(), self.0.host_str().unwrap_or_default())?;
        self.0.port().map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

/// What is deployed, and by whom.
#[derive(Clone, Debug, Default)]
pub struct DeploySettings {
    /// The sender of every deployment.
    pub deployer: Address,
    /// Wei for the deployer and each listed sender.
    pub account_balance: U256,
    /// The contracts under test, in order. Empty means: find them.
    pub targets: Vec<Target>,
    /// Contracts deployed before the targets, at fixed addresses.
    pub predeploys: Vec<Predeploy>,
    /// Libraries (`Name` or `path:Name`) that are linked to a fixed address.
    pub linked_libraries: Vec<(String, Address)>,
    /// Constructor arguments by contract and parameter name.
    pub constructor_args: BTreeMap<String, BTreeMap<String, serde_json::Value>>,
    /// A state dump that is loaded first.
    pub genesis_file: Option<PathBuf>,
    /// For addresses in `genesis_file`, the contract whose ABI applies.
    pub genesis_contracts: Vec<(Address, String)>,
}

/// A contract under test.
#[derive(Clone, Debug, Default)]
pub struct Target {
    /// `Name` or `path:Name`; `None` picks the only candidate.
    pub name: Option<String>,
    /// A fixed address in place of the deployer's next one.
    pub address: Option<Address>,
    /// Wei sent to the constructor.
    pub balance: U256,
}

impl Target {
    /// The contract called `name`, at the deployer's next address and without a balance.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..Self::default() }
    }
}

/// Code deployed at a fixed address.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Predeploy {
    pub address: Address,
    pub code: PredeployCode,
}

impl Predeploy {
    /// The contract's name, unless the code is literal.
    pub fn contract(&self) -> Option<&String> {
        if let PredeployCode::Contract(name) = &self.code { Some(name) } else { None }
    }
}

/// Where a predeploy's code comes from.
#[derive(Clone, Debug)]
pub enum PredeployCode {
    /// A compiled contract, as `Name` or `path:Name`.
    Contract(String),
    /// Literal init code.
    InitCode(Bytes),
}

/// What fuzzed calls look like.
#[derive(Clone, Debug)]
pub struct CallSettings {
    /// The senders of fuzzed calls. Empty means random accounts without code.
    pub senders: Vec<Address>,
    /// Add the attacker: a sender with code and a key, whose answers the search chooses.
    pub attacker: bool,
    /// The senders get code, and may make calls whenever they are called.
    pub call_override: bool,
    /// The gas of each call.
    pub gas_limit: u64,
    /// What `tx.gasprice` returns. No fee is charged.
    pub gas_price: u64,
    /// The lowest price that a saved or shrunk call may have; `gas_price` is the highest.
    pub min_gas_price: u64,
    /// The most wei sent to a payable function.
    pub max_value: U256,
    /// The percentage of calls to payable functions for which a value is drawn.
    pub value_percent: u8,
    /// A call's value is minted instead of being taken from the sender's balance.
    pub mint_value: bool,
    /// The longest wait before a call, in seconds, inclusive.
    pub max_time_delay: u64,
    /// The longest wait before a call, in blocks, inclusive.
    pub max_block_delay: u64,
    /// A wait never has more blocks than seconds, unless it has no seconds at all.
    pub blocks_within_seconds: bool,
    /// The most calls in a sequence.
    pub sequence_length: usize,
    /// If set, each full run draws its length from this to `sequence_length`.
    pub shortest_full_run: Option<usize>,
    /// Call view and pure functions too.
    pub view_functions: bool,
    /// Call `receive` and `fallback` too.
    pub fallback_functions: bool,
    /// Also call the contracts that constructors created.
    pub deployed_contracts: bool,
    /// Also call the contracts that fuzzed calls create.
    pub created_contracts: bool,
    /// If not empty, the only functions to call, as `Contract.f(uint256)`.
    pub allow: Vec<String>,
    /// Functions never to call.
    pub deny: Vec<String>,
    /// How often to pick a function, relative to the default of 1.
    pub weights: BTreeMap<String, f64>,
}

impl CallSettings {
    /// The lengths that a full run may have.
    pub(crate) fn full_run_lengths(&self) -> std::ops::RangeInclusive<usize> {
        let longest = self.sequence_length;
        self.shortest_full_run.map_or(longest, |it| it.max(1).min(longest))..=longest
    }

    /// Gives `percent` of the calls to payable functions a value of any size, as forge does.
    pub(crate) fn send_value(&mut self, percent: u8) {
        self.value_percent = percent;
        self.max_value = if percent > 0 { U256::MAX } else { U256::ZERO };
    }
}

/// What counts as a test and as its failure.
#[derive(Clone, Debug, Default)]
pub struct TestSettings {
    /// Check property tests.
    pub properties: bool,
    /// Check every call for failed assertions.
    pub assertions: bool,
    /// Maximize optimization tests.
    pub optimizations: bool,
    /// The name prefixes of property tests.
    pub property_prefixes: Vec<String>,
    /// The name prefixes of property tests that must revert.
    pub must_revert_prefixes: Vec<String>,
    /// The name prefixes of optimization tests.
    pub optimization_prefixes: Vec<String>,
    /// The sender of property and optimization calls.
    pub sender: Address,
    /// The gas of each property and optimization call.
    pub gas_limit: u64,
    /// The `Panic(uint256)` codes that fail an assertion test.
    pub panic_codes: Vec<u8>,
    /// An `AssertionFailed` event is a failure, from a reverted frame too.
    pub assertion_events: bool,
    /// One test fails when any call ends in an arithmetic panic.
    pub overflow: bool,
    /// Tests fail when a contract destroys itself.
    pub destruction: bool,
    /// The assets that the senders must not gain: `ether`, or a token's address, label or contract
    /// name. With any, there is an attacker, and a takeover is a failure too.
    pub profit: Vec<String>,
    /// The profit tests keep the senders that the set-up gave a role or a claim.
    pub keeps_privileged_senders: bool,
    /// Every called contract has tests, not only the targets.
    pub all_contracts: bool,
    /// Tests are recognised by forge's names, `invariant*` and `test*`, instead of by the prefixes.
    /// This holds in Foundry projects, and in others under the `foundry` test mode.
    pub foundry_names: bool,
    /// A reverted fuzzed call is a failure.
    pub fail_on_revert: bool,
    /// Which of a Foundry project's tests run.
    pub filter: TestFilter,
    /// Settings for `test*` functions with parameters.
    pub stateless: StatelessSettings,
}

/// forge's `--match-*` and `--no-match-*` filters.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct TestFilter {
    pub contract: Option<Regex>,
    pub not_contract: Option<Regex>,
    pub test: Option<Regex>,
    pub not_test: Option<Regex>,
    pub path: Option<globset::GlobMatcher>,
    pub not_path: Option<globset::GlobMatcher>,
}

impl TestFilter {
    /// Whether no filter is set.
    pub fn admits_all(&self) -> bool {
        let names = [&self.contract, &self.not_contract, &self.test, &self.not_test];
        names.iter().all(|it| it.is_none()) && self.path.is_none() && self.not_path.is_none()
    }

    /// Whether a source file, given relative to `root`, passes the path filters.
    pub fn admits_path(&self, root: &Path, file: &str) -> bool {
        let matches = |glob: &globset::GlobMatcher| {
            glob.is_match(file)
                || glob.is_match(format!("./{file}"))
                || glob.is_match(root.join(file))
        };
        self.path.as_ref().is_none_or(matches) && !self.not_path.as_ref().is_some_and(matches)
    }

    /// Whether a contract's name passes the contract filters.
    pub fn admits_contract(&self, name: &str) -> bool {
        self.contract.as_ref().is_none_or(|regex| regex.is_match(name))
            && !self.not_contract.as_ref().is_some_and(|regex| regex.is_match(name))
    }
}

/// Settings for `test*` functions with parameters, each a campaign of one call.
#[derive(Clone, Debug, Default)]
pub struct StatelessSettings {
    /// Calls per test; 0 is no limit.
    pub test_limit: u64,
    /// Time per test.
    pub timeout: Option<Duration>,
    /// A revert from another contract fails the test too.
    pub fail_on_revert: bool,
    /// The percentage of calls to a payable test for which a value is drawn.
    pub value_percent: u8,
}

/// The campaign's limits, workers and seed.
#[derive(Clone, Debug)]
pub struct CampaignSettings {
    /// Threads, each with its own chain.
    pub workers: usize,
    /// The seed of every random choice.
    pub seed: u64,
    /// Time spent fuzzing.
    pub timeout: Option<Duration>,
    /// Stop after this long without a new branch or a new failure.
    pub plateau: Option<Duration>,
    /// Fuzzed calls in all; 0 is no limit. In a Foundry project, unless `limit_is_total` is set,
    /// this is forge's `runs` times `depth`, and guided calls come on top.
    pub test_limit: u64,
    /// The campaigns of a Foundry project share `test_limit`. Otherwise each gets the whole limit.
    pub limit_is_total: bool,
    /// The campaigns of a Foundry project share `timeout`. Otherwise each gets the whole time.
    pub timeout_is_total: bool,
    /// Candidates tried per failure.
    pub shrink_limit: u64,
    /// Stop at the first failure.
    pub stop_on_failure: bool,
    /// Stop once every test has failed.
    pub stop_when_all_failed: bool,
    /// A harness without tests is an error.
    pub stop_on_no_tests: bool,
    /// Created code that matches no artifact is an error.
    pub stop_on_unknown_code: bool,
    /// Let coverage guide the search.
    pub coverage: bool,
    /// Drop redundant corpus entries from memory.
    pub prune: bool,
    /// Where sequences are kept between runs.
    pub corpus_dir: Option<PathBuf>,
    /// An earlier JSON report, whose failures are accepted.
    pub baseline: Option<PathBuf>,
    /// A Redis or Valkey server through which nodes share the campaign.
    pub cluster: Option<SecretUrl>,
}

/// A coverage report's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(description = "")]
#[allow(missing_docs)]
pub enum CoverageFormat {
    Html,
    Lcov,
}

/// Where results go.
#[derive(Clone, Debug)]
pub struct OutputSettings {
    /// The JSON report's file.
    pub json_report: Option<PathBuf>,
    /// The JUnit report's file.
    pub junit_report: Option<PathBuf>,
    /// Where Foundry tests for failures go.
    pub reproducer_dir: Option<PathBuf>,
    /// The flags that chose the project and its tests, for the command that replays a failure.
    pub project_flags: Vec<String>,
    /// Where coverage and revert reports go; none are written if `None`.
    pub coverage_dir: Option<PathBuf>,
    /// The coverage reports to write.
    pub coverage_formats: Vec<CoverageFormat>,
    /// Sources left out of coverage reports.
    pub coverage_exclusions: globset::GlobSet,
    /// The patterns that `coverage_exclusions` was built from.
    pub coverage_exclusion_globs: Vec<String>,
    /// Also leaves out the sources in whose path, from the project's folder, this is found.
    pub no_match_coverage: Option<Regex>,
    /// Write `revert_report.json`.
    pub revert_report: bool,
    /// 0: the top frame of the last call. 1: all its frames. 2: all frames of every call.
    pub trace_verbosity: u8,
    /// The least severe message to print.
    pub log_level: tracing::Level,
    /// Where a copy of the log goes.
    pub log_dir: Option<PathBuf>,
    /// Print no colours.
    pub no_color: bool,
    /// Print no progress.
    pub quiet: bool,
    /// A warning makes the run incomplete.
    pub strict: bool,
}
