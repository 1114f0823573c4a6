//! The command-line flags that affect settings. The fields' doc comments are the text of `--help`.

use std::path::PathBuf;

use alloy_primitives::Address;
use anyhow::{Context, Result};
use clap::{ArgAction, Args, ValueEnum};
use globset::Glob;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::scalar::{parse_address, parse_bool, parse_seed, parse_u64};

/// The flags of `medusa fuzz`. Whatever is set here wins over the config file.
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
#[allow(missing_docs)]
pub struct Overrides {
    /// A source file or a project folder
    #[arg(value_name = "TARGET", conflicts_with = "compilation_target")]
    pub target: Option<PathBuf>,
    #[command(flatten)]
    pub project: ProjectFlags,
    #[command(flatten)]
    pub campaign: CampaignFlags,
    #[command(flatten)]
    pub reports: ReportFlags,
    #[command(flatten)]
    pub display: DisplayFlags,
    #[command(flatten)]
    pub ignored: IgnoredFlags,
}

/// The flags that select a project, its deployment and its tests. Every command that compiles takes them.
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None, next_help_heading = "Project")]
pub struct ProjectFlags {
    /// A Medusa, Echidna or Foundry config [default: the first of medusa.yaml, medusa.json, echidna.yaml, foundry.toml]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The source file or project folder to compile
    #[arg(long, visible_alias = "target", value_name = "PATH")]
    pub compilation_target: Option<PathBuf>,
    /// The contracts under test, as Name or path:Name, in deployment order
    #[arg(long = "contract", visible_alias = "target-contracts")]
    #[arg(value_name = "NAMES", value_delimiter = ',')]
    pub contracts: Vec<String>,
    /// Where sequences are kept between runs
    #[arg(long, value_name = "DIR")]
    pub corpus_dir: Option<PathBuf>,
    /// Run one kind of test, as Echidna does
    #[arg(long, value_name = "MODE", ignore_case = true)]
    pub test_mode: Option<TestMode>,
    /// Check assertions, whatever the config says
    #[arg(long)]
    pub assertion_mode: bool,
    /// Maximize optimization tests, whatever the config says
    #[arg(long)]
    pub optimization_mode: bool,
    /// Also call the contracts that the targets deploy
    #[arg(long)]
    pub all_contracts: bool,
    /// The senders of fuzzed calls
    #[arg(long, visible_alias = "sender", value_name = "ADDRESSES")]
    #[arg(value_delimiter = ',', value_parser = parse_address)]
    pub senders: Vec<Address>,
    /// Add a sender that has code and a key: it answers callbacks, calls back, and signs
    #[arg(long)]
    pub attacker: bool,
    /// Fail if the senders gain this asset, or take a contract over: ether, or a token's address, label or contract name. Implies --attacker, and may be repeated
    #[arg(long, value_name = "ASSET")]
    pub profit: Vec<String>,
    /// The sender of deployments
    #[arg(long, value_name = "ADDRESS", value_parser = parse_address)]
    pub deployer: Option<Address>,
    /// Where the first contract under test is deployed
    #[arg(long, value_name = "ADDRESS", value_parser = parse_address)]
    pub contract_addr: Option<Address>,
    /// Arguments for crytic-compile, in place of the config's
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true)]
    pub crytic_args: Option<String>,
    /// Arguments for solc, in place of the config's
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true)]
    pub solc_args: Option<String>,
    /// Fork the chain behind this JSON-RPC endpoint
    // URLs are parsed later, since clap would quote a bad one with its secret.
    #[arg(long, visible_alias = "fork-url", value_name = "URL")]
    pub rpc_url: Option<String>,
    /// The block to fork at [default: the newest]
    #[arg(long, visible_alias = "fork-block-number", value_name = "N", value_parser = parse_u64)]
    pub rpc_block: Option<u64>,
    /// Which of a Foundry project's tests run.
    #[command(flatten)]
    pub filter: FilterFlags,
}

/// forge's test filters.
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None, next_help_heading = "Foundry tests")]
pub struct FilterFlags {
    /// Run only the suites whose name matches
    #[arg(long, visible_alias = "mc", value_name = "REGEX")]
    pub match_contract: Option<Regex>,
    /// Skip the suites whose name matches
    #[arg(long, visible_alias = "nmc", value_name = "REGEX")]
    pub no_match_contract: Option<Regex>,
    /// Run only the tests whose signature matches
    #[arg(long, visible_alias = "mt", value_name = "REGEX")]
    pub match_test: Option<Regex>,
    /// Skip the tests whose signature matches
    #[arg(long, visible_alias = "nmt", value_name = "REGEX")]
    pub no_match_test: Option<Regex>,
    /// Run only the suites whose file matches
    #[arg(long, visible_alias = "mp", value_name = "GLOB")]
    pub match_path: Option<Glob>,
    /// Skip the suites whose file matches
    #[arg(long, visible_alias = "nmp", value_name = "GLOB")]
    pub no_match_path: Option<Glob>,
}

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Campaign")]
pub struct CampaignFlags {
    /// Threads [default: one per core]
    #[arg(long, value_name = "N", value_parser = parse_u64)]
    pub workers: Option<u64>,
    /// Stop after fuzzing this long; 0 is no limit
    #[arg(long, value_name = "SECONDS", value_parser = parse_u64)]
    pub timeout: Option<u64>,
    /// Stop after this long without a new branch or a new failure; 0 is never
    #[arg(long, value_name = "SECONDS", value_parser = parse_u64)]
    pub plateau: Option<u64>,
    /// Stop after this many fuzzed calls; 0 is no limit
    #[arg(long, value_name = "N", value_parser = parse_u64)]
    pub test_limit: Option<u64>,
    /// The most calls in a sequence
    #[arg(long, value_name = "N", value_parser = parse_u64)]
    pub seq_len: Option<u64>,
    /// Candidates tried when shrinking a failure; 0 turns shrinking off
    #[arg(long, value_name = "N", value_parser = parse_u64)]
    pub shrink_limit: Option<u64>,
    /// With one worker, the same seed, corpus and call limit give the same campaign [default: random]
    #[arg(long, alias = "fuzz-seed", value_name = "N", value_parser = parse_seed)]
    #[arg(allow_negative_numbers = true)]
    pub seed: Option<u64>,
    /// Stop at the first failure
    #[arg(long, value_name = "BOOL", value_parser = parse_bool)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub fail_fast: Option<bool>,
    /// Accept the failures in this earlier JSON report, and fail only on new ones
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Exit with status 6 on any warning, such as a handler that never succeeded
    #[arg(long)]
    pub strict: bool,
    /// Check no tests and only gather coverage
    #[arg(long, conflicts_with_all = ["test_mode", "assertion_mode", "optimization_mode", "profit"])]
    pub explore: bool,
    /// Pick a function more or less often than the others, as in 'Vault.deposit(uint256)=5'
    #[arg(long = "weight", value_name = "FUNCTION=WEIGHT", value_parser = parse_weight)]
    pub weights: Vec<(String, f64)>,
    /// Share the campaign through this Redis or Valkey server
    #[arg(long, value_name = "URL", env = "MEDUSA_CLUSTER", hide_env_values = true)]
    pub cluster: Option<String>,
    /// Interpret all code, compiling none of it to native code
    #[arg(long)]
    pub no_jit: bool,
}

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Reports")]
pub struct ReportFlags {
    /// Write the results as JSON
    #[arg(long, value_name = "FILE")]
    pub json_report: Option<PathBuf>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit_report: Option<PathBuf>,
    /// Write a Foundry test for each failure
    #[arg(long, value_name = "DIR")]
    pub reproducer_dir: Option<PathBuf>,
    /// Where coverage reports go [default: coverage/ in the corpus directory]
    #[arg(long, value_name = "DIR")]
    pub coverage_dir: Option<PathBuf>,
}

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Display")]
pub struct DisplayFlags {
    /// Trace the top frame of the last call (-v), all its frames (-vv) or every call (-vvv)
    #[arg(short, long, action = ArgAction::Count)]
    pub verbosity: u8,
    /// The least severe message to print
    #[arg(long, value_name = "LEVEL", ignore_case = true)]
    pub log_level: Option<LogLevel>,
    /// Print no colours
    #[arg(long)]
    pub no_color: bool,
    /// Print no progress
    #[arg(short, long)]
    pub quiet: bool,
}

/// Flags that scripts written for Medusa or Echidna pass. They are ignored, with a warning.
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct IgnoredFlags {
    #[arg(long, hide = true, value_parser = parse_bool)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub use_slither: Option<bool>,
    #[arg(long, hide = true)]
    pub use_slither_force: bool,
    #[arg(long, hide = true)]
    pub disable_slither: bool,
    #[arg(long, hide = true)]
    pub disable_onchain_sources: bool,
    #[arg(long, hide = true)]
    pub format: Option<String>,
    #[arg(long, hide = true)]
    pub server: Option<String>,
    #[arg(long, hide = true)]
    pub sym_exec: Option<String>,
    #[arg(long, hide = true)]
    pub sym_exec_target: Vec<String>,
    #[arg(long, hide = true)]
    pub sym_exec_timeout: Option<String>,
    #[arg(long, hide = true)]
    pub sym_exec_n_solvers: Option<String>,
}

impl IgnoredFlags {
    pub(super) fn given(&self) -> impl Iterator<Item = String> {
        [
            (self.use_slither.is_some(), "--use-slither"),
            (self.use_slither_force, "--use-slither-force"),
            (self.disable_slither, "--disable-slither"),
            (self.disable_onchain_sources, "--disable-onchain-sources"),
            (self.format.is_some(), "--format"),
            (self.server.is_some(), "--server"),
            (self.sym_exec.is_some(), "--sym-exec"),
            (!self.sym_exec_target.is_empty(), "--sym-exec-target"),
            (self.sym_exec_timeout.is_some(), "--sym-exec-timeout"),
            (self.sym_exec_n_solvers.is_some(), "--sym-exec-n-solvers"),
        ]
        .into_iter()
        .filter(|(given, _)| *given)
        .map(|(_, name)| name.to_owned())
    }
}

/// One of Echidna's test modes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TestMode {
    Property,
    Assertion,
    Optimization,
    Overflow,
    Exploration,
    Foundry,
}

/// The least severe message to print.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Trace,
    Debug,
    Info,
    Warn,
    Error,
    Panic,
}

impl From<LogLevel> for tracing::Level {
    fn from(level: LogLevel) -> Self {
        match level {
            LogLevel::Trace => Self::TRACE,
            LogLevel::Debug => Self::DEBUG,
            LogLevel::Info => Self::INFO,
            LogLevel::Warn => Self::WARN,
            LogLevel::Error | LogLevel::Panic => Self::ERROR,
        }
    }
}

fn parse_weight(text: &str) -> Result<(String, f64)> {
    text.rsplit_once('=')
        .and_then(|(function, weight)| Some((function.to_owned(), weight.trim().parse().ok()?)))
        .context("write it as 'Vault.deposit(uint256)=5'")
}
