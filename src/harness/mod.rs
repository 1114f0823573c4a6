//! Links and deploys a project, and lists its callable functions and its tests.
//!
//! Settings and a [`Build`] enter. [`plan`] finds the campaigns that the project asks for, and
//! [`Plan::deploy`] turns each into a [`Harness`], which all workers share and none changes. Every
//! change to the chain is recorded as a [`SetupStep`], so running a harness's steps on a new chain
//! gives its initial state again.

mod approvals;
mod arguments;
mod attacker;
mod build;
mod builder;
mod candidates;
mod configured;
mod decode;
mod deployer;
mod filters;
mod foundry;
mod genesis;
mod hook;
mod link;
mod literals;
mod origin;
mod plan;
mod pointers;
mod profit;
mod proxies;
mod roles;
mod saved;
mod seed;
mod setup;
mod signers;
mod test;
mod unit_tests;
mod warning;
mod watchdog;

use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::Address;

pub use arguments::encode_arguments;
pub use attacker::Attacker;
pub use build::Build;
pub use builder::NOTHING_TO_CALL;
pub use candidates::Candidates;
pub use decode::{error_message, panic_code, string_argument};
pub use deployer::{ChainSetup, Deployer};
pub use foundry::fixture_key;
pub(crate) use hook::{HookFailed, call_hook, catch_panic, unless_interrupted};
pub use origin::{DEPENDENCY_FOLDERS, Origin};
pub use plan::{Extensions, Plan, plan};
pub use profit::{Asset, Holdings, balance_query, returned_balance};
pub use proxies::{Forwarding, Prober, Proxy};
pub use seed::Seed;
pub use setup::{Creation, DeployError, SetupStep};
pub use signers::Signer;
pub use test::{Reverts, Rule, SkippedTest, Test, TestId, TestKind};
pub use unit_tests::{UnitTestSeed, UnitTests};
pub use warning::{Warning, WarningKind};

use self::roles::Role;
use crate::chain::{Emitted, Image, Preimages, uses_cheatcodes};
use crate::config::Settings;
use crate::sequence::FunctionId;

/// A deployed project, with what to call and what to check.
#[derive(Clone, Debug)]
pub struct Harness {
    /// The name of the [`Plan`] that was deployed.
    pub name: String,
    /// The campaign makes single calls to one `test*` function.
    pub is_stateless: bool,
    /// The settings, with inline config applied.
    pub settings: Settings,
    /// The compiled project.
    pub build: Arc<Build>,
    /// The state that every sequence starts from.
    pub image: Image,
    /// Each known contract of the initial state, with its artifact. An address that is called
    /// through several ABIs has an entry for each.
    pub deployed: Vec<(Address, usize)>,
    /// The contracts under test, or the Foundry suite.
    pub targets: Vec<(Address, usize)>,
    /// The functions that can be called in the initial state. Empty only if a test judges states.
    pub callables: Vec<Callable>,
    /// For each artifact, the functions and weights of an instance that a fuzzed call creates.
    /// Empty if such contracts are not called.
    pub when_created: Vec<Vec<(FunctionId, f64)>>,
    /// For a Foundry suite that calls created contracts: the compiled contracts that its set-up put
    /// in place with `vm.etch`. As in forge, each becomes a target once a call touches it, and so
    /// does code that a call etches. `None` if etched code is never called.
    pub etched: Option<Vec<(Address, usize)>>,
    /// The proxies whose implementations' functions are among `callables`.
    pub forwarding: Forwarding,
    /// The senders of fuzzed calls. Never empty.
    pub senders: Vec<Address>,
    /// Any account without code may send too, unless it is in `excluded_senders`.
    pub any_sender: bool,
    /// The accounts that never send.
    pub excluded_senders: Vec<Address>,
    /// The attacker, if there is one. It is among `senders` and `reentrant_senders`.
    pub attacker: Option<Attacker>,
    /// The accounts that have the attacker's code, and so may send inner calls: the attacker, its
    /// accomplices, and under `call_override` the other senders.
    pub reentrant_senders: Vec<Address>,
    /// The senders that calls are signed as. Empty without an attacker.
    pub signers: Vec<Signer>,
    /// What the senders hold at the start, if there are profit tests.
    pub holdings: Option<Arc<Holdings>>,
    /// The tests, indexed by [`TestId`].
    pub tests: Vec<Test>,
    /// The tests that were found but cannot run.
    pub skipped_tests: Vec<SkippedTest>,
    /// Warnings about the functions that cannot be called.
    pub warnings: Vec<Warning>,
    /// Foundry's fixture values, by parameter name in lower case and without outer underscores.
    pub fixtures: BTreeMap<String, Vec<DynSolValue>>,
    /// The steps that lead from an empty chain to `image`.
    pub setup: Arc<[SetupStep]>,
    /// What `setup` hashed, such as the keys of the mappings that it filled.
    pub preimages: Arc<Preimages>,
    /// The calls that `setup` made. `None` for a stateless test, which takes no seeds.
    pub set_up_seed: Option<Arc<Seed>>,
    /// The events of the last transaction in `setup`.
    pub setup_logs: Vec<Emitted>,
}

/// A function of one deployed contract.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Callable {
    pub address: Address,
    pub function: FunctionId,
    /// How often to pick the function, relative to the default of 1.
    pub weight: f64,
}

impl Harness {
    /// Each test with its id.
    pub fn tests(&self) -> impl Iterator<Item = (TestId, &Test)> {
        (0..).map(TestId).zip(&self.tests)
    }

    /// Whether `function` is called on some contract, at the start or later in a sequence.
    pub(crate) fn fuzzes(&self, function: FunctionId) -> bool {
        self.callables.iter().any(|it| it.function == function)
            || self.when_created.iter().flatten().any(|it| it.0 == function)
            || self.forwarding.may_call(function)
    }

    /// Whether the contract at `address` uses cheatcodes. Where a variable holds their address, only
    /// the init code shows it.
    pub(crate) fn uses_cheatcodes(&self, address: Address, code: &[u8]) -> bool {
        let mut artifacts = self.deployed.iter().filter(|it| it.0 == address);
        uses_cheatcodes(code)
            || artifacts.any(|it| uses_cheatcodes(&self.build.project.artifacts[it.1].init.bytes))
    }

    /// The harness's name in saved sequences. Only projects with several harnesses need one.
    pub(crate) fn saved_name(&self) -> Option<&str> {
        self.settings.rules().has_suites.then_some(&self.name)
    }

    /// The current test for a name from a saved file. The test's function may have gained
    /// parameters.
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
        self.settings.rules().limit_counts_runs && !self.settings.campaign.limit_is_total
    }

    /// Whether the harness may pass without a call. Echidna accepts a contract that consists of
    /// tests, and no code goes untested if no deployed contract has any other function.
    pub fn needs_no_calls(&self) -> bool {
        let mut functions =
            self.deployed.iter().flat_map(|it| self.build.catalog.of_artifact(it.1));
        self.settings.rules().passes_without_calls
            && functions.all(|(_, it)| matches!(roles::of(it, &self.settings), Role::Test(_)))
    }
}
