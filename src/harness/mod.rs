//! Links and deploys a project, and lists its callable functions and its tests.
//!
//! [`plan`] finds the campaigns that a project asks for, and [`Plan::deploy`] turns each into a
//! [`Harness`], which all workers share.

mod arguments;
mod build;
mod configured;
mod decode;
mod deployer;
mod filters;
mod foundry;
mod genesis;
mod hook;
mod link;
mod listing;
mod literals;
mod plan;
mod roles;
mod saved;
mod setup;
mod survey;
mod test;
mod warning;
mod watchdog;

use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::Address;

pub use build::Build;
pub use decode::{error_message, panic_code, string_argument};
pub use deployer::{ChainSetup, Deployer};
pub use foundry::fixture_key;
pub(crate) use hook::{HookFailed, call_hook, catch_panic, unless_interrupted};
pub use listing::NOTHING_TO_CALL;
pub use plan::{Extensions, Plan, plan};
pub use setup::{Creation, DeployError, SetupStep};
pub use survey::{DEPENDENCY_FOLDERS, Survey};
pub use test::{Reverts, Rule, SkippedTest, Test, TestId, TestKind};
pub use warning::{Warning, WarningKind};

use self::roles::Role;
use crate::chain::{Emitted, Image};
use crate::config::{Dialect, Settings};
use crate::sequence::FunctionId;

/// A deployed project, with what to call and what to check.
#[derive(Clone, Debug)]
pub struct Harness {
    /// The name of its [`Plan`].
    pub name: String,
    /// Its settings, with inline config applied.
    pub settings: Settings,
    /// The compiled project.
    pub build: Arc<Build>,
    /// The state that every sequence starts from.
    pub image: Image,
    /// Each known contract of that state, with its artifact. An address that is called through
    /// several ABIs has an entry for each.
    pub deployed: Vec<(Address, usize)>,
    /// The contracts under test, or the Foundry suite.
    pub targets: Vec<(Address, usize)>,
    /// What can be called from the start. If nothing can, some test judges states.
    pub callables: Vec<Callable>,
    /// By artifact: the functions and weights of an instance that a fuzzed call creates. Empty if
    /// such contracts are not called.
    pub when_created: Vec<Vec<(FunctionId, f64)>>,
    /// For a Foundry suite that calls created contracts: the compiled contracts that its set-up put
    /// in place with `vm.etch`. As in forge, each becomes a target once a call touches it, and so
    /// does code that a call etches. `None` if etched code is never called.
    pub etched: Option<Vec<(Address, usize)>>,
    /// Who sends calls. Never empty.
    pub senders: Vec<Address>,
    /// Any other account without code may send too, unless it is excluded.
    pub any_sender: bool,
    /// Who never sends.
    pub excluded_senders: Vec<Address>,
    /// The tests, indexed by [`TestId`].
    pub tests: Vec<Test>,
    /// The tests that were found but cannot run.
    pub skipped_tests: Vec<SkippedTest>,
    /// The functions that cannot be called.
    pub warnings: Vec<Warning>,
    /// Values to try for parameters, by their name in lower case, without outer underscores.
    pub fixtures: BTreeMap<String, Vec<DynSolValue>>,
    /// The steps that lead from an empty chain to `image`.
    pub setup: Arc<[SetupStep]>,
    /// The events of the last transaction among those steps.
    pub setup_logs: Vec<Emitted>,
}

/// A function of one deployed contract.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Callable {
    /// The contract.
    pub address: Address,
    /// The function.
    pub function: FunctionId,
    /// How often to pick it, relative to the default of 1.
    pub weight: f64,
}

impl Harness {
    /// Each test with its id.
    pub fn tests(&self) -> impl Iterator<Item = (TestId, &Test)> {
        (0..).map(TestId).zip(&self.tests)
    }

    /// What tells its saved sequences from others', in a project that has several harnesses.
    pub(crate) fn saved_name(&self) -> Option<&str> {
        (self.settings.dialect == Dialect::Foundry).then_some(&self.name)
    }

    /// Today's test for a name from a saved file. The test's function may have gained parameters.
    pub(crate) fn saved_test(&self, name: &str) -> Option<TestId> {
        if let Some((id, _)) = self.tests().find(|(_, test)| test.name == name) {
            return Some(id);
        }
        let is_gone = self.build.catalog.all().all(|(_, function)| function.full_name() != name);
        let stem = name.split_inclusive('(').next().filter(|it| is_gone && it.ends_with('('))?;
        self.tests().find(|(_, test)| test.name.starts_with(stem)).map(|(id, _)| id)
    }

    /// Whether the call limit is forge's `runs` times `depth`.
    pub(crate) fn limit_counts_runs(&self) -> bool {
        self.settings.dialect == Dialect::Foundry && !self.settings.campaign.limit_is_total
    }

    /// Whether it may pass without a call. Echidna accepts contracts that consist of tests; nothing
    /// goes untried if no deployed contract has any other function.
    pub fn needs_no_calls(&self) -> bool {
        let mut functions =
            self.deployed.iter().flat_map(|it| self.build.catalog.of_artifact(it.1));
        self.settings.dialect == Dialect::Echidna
            && functions.all(|(_, it)| matches!(roles::of(it, &self.settings), Role::Test(_)))
    }
}
