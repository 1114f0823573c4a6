//! A smart-contract fuzzer that runs Medusa, Echidna and Foundry invariant suites.
//!
//! Build a [`Fuzzer`] from [`Settings`], add subscribers and [`hooks`], and run it:
//!
//! ```no_run
//! use medusa::{Fuzzer, Settings};
//!
//! let mut settings = Settings::from_file("medusa.yaml")?;
//! settings.campaign.test_limit = 100_000;
//! let results = Fuzzer::new(settings).run()?;
//! for test in results.tests() {
//!     println!("{}: {:?}", test.name, test.status);
//! }
//! # medusa::anyhow::Ok(())
//! ```

#![warn(missing_docs)]

mod bytecode;
mod campaign;
mod cancel;
mod chain;
mod cluster;
mod compile;
mod config;
mod corpus;
mod executor;
mod feedback;
mod fs;
mod harness;
mod init;
mod locate;
mod mutation;
mod mutators;
mod providers;
mod report;
mod secrets;
mod sequence;
mod shrink;
mod stages;
mod symbolic;
mod triage;

#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod internal;

pub use campaign::{Event, Fuzzer, Progress, Results, Stopper, SuiteResults, UnstartedTest};
pub use chain::{Direction, Margin};
pub use config::Settings;
pub use harness::{
    Attacker, Build, DeployError, Harness, Plan, Test, TestId, TestKind, Warning, WarningKind,
};
pub use report::Report;
pub use sequence::{
    Arguments, Call, Callback, Catalog, Delay, Function, FunctionId, Step, step_text,
};
pub use stages::{FunctionStats, RevertStats, Stats};
pub use triage::{FixedFailure, Reproducer, TestResult, TestState, Verdict, Worst};
pub use {alloy_dyn_abi, alloy_primitives, anyhow, rand};

/// The parts of [`Settings`].
pub mod settings {
    pub use crate::config::{
        Block, CallSettings, CampaignSettings, ChainSettings, CheatcodeRules, CheatcodeSettings,
        CompileSettings, ConfigError, CoverageFormat, DeploySettings, Dialect, DialectRules,
        EvmVersion, ExecutionSettings, ForkSettings, FsPermission, OutputSettings, Predeploy,
        PredeployCode, RpcOptions, SecretUrl, StatelessSettings, Target, TestFilter, TestSettings,
    };
}

/// What the hooks of a [`Fuzzer`] implement, and what they are given.
pub mod hooks {
    pub use crate::campaign::Draft;
    pub use crate::chain::{Chain, Outcome, Status};
    pub use crate::harness::{ChainSetup, Creation, Deployer, SetupStep};
    pub use crate::providers::{Context, CustomTest, Provider};
}
