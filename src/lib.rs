//! A smart-contract fuzzer that runs Medusa, Echidna and Foundry invariant suites.

pub mod config;

pub mod compile;

pub mod chain;

pub mod sequence;

pub mod harness;

pub mod providers;

pub mod shrink;

pub mod corpus;

pub mod generate;

pub mod campaign;

pub mod report;

pub mod init;

pub mod cli;

pub use campaign::{
    Event, FunctionStats, Fuzzer, Progress, Results, RevertStats, Stats, Stopper, SuiteResults,
};
pub use config::Settings;
pub use harness::{DeployError, Harness, Test, TestId, TestKind};
pub use providers::{Reproducer, TestResult, TestState, Verdict};
pub use report::Report;
pub use sequence::{Arguments, Call, Catalog, Delay, Function, FunctionId, Step, step_text};
pub use {alloy_dyn_abi, alloy_primitives, anyhow, rand};

/// The parts of [`Settings`].
pub mod settings {
    pub use crate::config::{
        Block, CallSettings, CampaignSettings, ChainSettings, CheatcodeSettings, CompileSettings,
        ConfigError, CoverageFormat, DeploySettings, Dialect, EvmVersion, ForkSettings,
        FsPermission, OutputSettings, Predeploy, PredeployCode, SecretUrl, StatelessSettings,
        Target, TestFilter, TestSettings,
    };
}

/// What the hooks of a [`Fuzzer`] implement, and what they are given.
pub mod hooks {
    pub use crate::campaign::Draft;
    pub use crate::chain::{Chain, Outcome, Status};
    pub use crate::harness::{ChainSetup, Creation, Deployer, SetupStep};
    pub use crate::providers::{Context, CustomTest, Provider};
}
