//! The campaigns that a project asks for, and how each becomes a harness.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use parking_lot::Mutex;

use super::builder::{self, HarnessBuilder};
use super::deployer::Deployment;
use super::watchdog::Watchdog;
use super::{
    Build, ChainSetup, Deployer, Harness, Rule, Test, TestKind, attacker, call_hook, configured,
    filters, foundry, profit, signers,
};
use crate::cancel::CancellationToken;
use crate::config::{Settings, Target};
use crate::sequence::FunctionId;

/// What a library user adds to every harness.
#[derive(Clone, Default)]
pub struct Extensions {
    /// Additions to the deployment, in order.
    pub setup: Vec<Arc<dyn ChainSetup>>,
    /// The names and kinds of custom tests.
    pub tests: Vec<(String, TestKind)>,
}

/// A campaign whose contracts are not deployed yet.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(super) name: String,
    pub(super) settings: Settings,
    pub(super) build: Arc<Build>,
    pub(super) scope: Scope,
    pub(super) deployment: SharedDeployment,
    /// Some plan that may share the deployment takes the set-up's calls as seeds.
    pub(super) records_set_up: bool,
}

/// A deployment that is made once, for all plans of a suite whose chain settings are equal.
pub(super) type SharedDeployment = Arc<Mutex<DeploymentState>>;

#[derive(Debug, Default)]
pub(super) enum DeploymentState {
    #[default]
    Untried,
    Failed,
    /// `None` if the suite calls `vm.skip`.
    Made(Option<Arc<Deployment>>),
}

/// What a plan tests.
#[derive(Clone, Debug)]
pub(super) enum Scope {
    /// The contracts that a config names, with their artifacts.
    Configured(Vec<(usize, Target)>),
    /// The invariants of a Foundry suite that have equal settings.
    Invariants { suite: usize, invariants: Vec<FunctionId> },
    /// One `test*` function with parameters.
    Stateless { suite: usize, test: FunctionId },
    /// A function of a Foundry suite that is named like a test but cannot be one.
    Invalid { test: FunctionId, reason: &'static str },
}

/// The campaigns to run: one for a Medusa or Echidna project; for a Foundry project one for each
/// suite's invariants and one for each `test*` function with parameters.
pub fn plan(settings: &Settings, build: &Arc<Build>) -> Result<Vec<Plan>> {
    filters::check_weights(settings, build)?;
    if settings.rules().has_suites {
        return foundry::discover(settings, build);
    }
    let targets = configured::targets(settings, build)?;
    Ok(vec![Plan {
        name: targets.iter().map(|(it, _)| &build.project.artifacts[*it].name).join(", "),
        settings: settings.clone(),
        build: build.clone(),
        scope: Scope::Configured(targets),
        deployment: SharedDeployment::default(),
        records_set_up: true,
    }])
}

impl Plan {
    /// The contracts under test, the suite, or the stateless test.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn settings_mut(&mut self) -> &mut Settings {
        &mut self.settings
    }

    /// Copies of `plans` that deploy anew, and share their deployments as the originals do.
    pub(crate) fn undeployed(plans: &[Self]) -> Vec<Self> {
        let mut fresh = HashMap::<_, SharedDeployment>::new();
        Vec::from_iter(plans.iter().map(|plan| {
            let deployment = fresh.entry(Arc::as_ptr(&plan.deployment)).or_default().clone();
            Self { deployment, ..plan.clone() }
        }))
    }

    /// The bare name of the Foundry suite in a plan's `name`.
    pub fn suite_of(name: &str) -> &str {
        let bare = name.rsplit_once(':').map_or(name, |(_, bare)| bare);
        bare.split([' ', '.']).next().unwrap_or(bare)
    }

    /// Whether a sequence that was saved with the harness name `name` may belong to this plan.
    pub fn accepts_saved(&self, name: Option<&str>) -> bool {
        let name = name.filter(|_| self.settings.rules().has_suites);
        let runs = !matches!(self.scope, Scope::Invalid { .. });
        runs && name.map_or(!self.is_stateless(), |name| Self::is_same_campaign(&self.name, name))
    }

    /// The names and kinds of the tests that are known without deploying. A Foundry suite's
    /// handlers are not among them.
    pub fn tests(&self) -> Vec<(String, TestKind)> {
        let catalog = &self.build.catalog;
        let tests = match &self.scope {
            Scope::Configured(targets) => {
                let functions = targets.iter().flat_map(|(it, _)| catalog.of_artifact(*it));
                let kind = |function| builder::test_kind(function, &self.settings);
                functions.filter_map(|(id, it)| Some((id, kind(it)?))).collect()
            }
            Scope::Invariants { suite, invariants } => {
                let kind = |&id| (id, foundry::invariant_rule(&catalog[id]).kind());
                let hook = self.build.function(*suite, foundry::AFTER_INVARIANT);
                invariants.iter().map(kind).chain(hook.map(|id| (id, TestKind::Property))).collect()
            }
            Scope::Stateless { test, .. } | Scope::Invalid { test, .. } => {
                vec![(*test, TestKind::Assertion)]
            }
        };
        let is_stateful = matches!(self.scope, Scope::Configured(_) | Scope::Invariants { .. });
        let profit = profit::test_names(&self.settings.tests.profit).filter(|_| is_stateful);
        let tests = tests.into_iter().unique().map(|(id, kind)| (catalog[id].full_name(), kind));
        tests.chain(profit.map(|name| (name, TestKind::Profit))).collect()
    }

    /// Whether two plans' names denote the invariants of one suite, or one stateless test. Names
    /// differ between runs: filters change how invariants are grouped and whether a suite's name
    /// needs a path, and a test may gain parameters.
    pub fn is_same_campaign(one: &str, other: &str) -> bool {
        fn parts(name: &str) -> (Option<&str>, Option<&str>) {
            let (path, bare) = name.rsplit_once(':').unzip();
            (path, bare.unwrap_or(name).split([' ', '(']).next())
        }
        let ((own_path, own), (path, other)) = (parts(one), parts(other));
        own == other && own_path.zip(path).is_none_or(|(own, other)| own == other)
    }

    /// Whether the plan is a campaign of single calls to one `test*` function.
    pub fn is_stateless(&self) -> bool {
        matches!(self.scope, Scope::Stateless { .. })
    }

    /// Deploys the contracts. Gives `None` if the suite or all its tests call `vm.skip(true)`.
    /// A constructor or `setUp` that fails gives a [`DeployError`](super::DeployError).
    pub fn deploy(
        &self,
        stop: &CancellationToken,
        timeout: Option<Duration>,
        extensions: &Extensions,
    ) -> Result<Option<Harness>> {
        if let Scope::Invalid { reason, .. } = self.scope {
            bail!("{} is not run: {reason}", self.name);
        }
        let watchdog = Watchdog::new(stop, timeout);
        let Some(deployment) = self.deployment(&watchdog, extensions)? else { return Ok(None) };
        let mut builder = HarnessBuilder::new(self, &deployment);
        let suite = || foundry::DeployedSuite::new(&deployment, self, &watchdog);
        let runs = match &self.scope {
            Scope::Configured(_) => {
                builder.add_configured(&deployment, &watchdog).map(|()| true)?
            }
            Scope::Invariants { invariants, .. } => {
                suite().list_invariants(invariants, &mut builder)?
            }
            Scope::Stateless { test, .. } => suite().list_stateless(*test, &mut builder)?,
            Scope::Invalid { .. } => false,
        };
        if !runs {
            return Ok(None);
        }
        let mut harness = builder.harness;
        if !self.is_stateless() {
            let tokens = profit::choose_senders(&mut harness, &watchdog)?;
            attacker::install(&mut harness, &tokens, &watchdog)?;
            profit::install(&mut harness, &watchdog)?;
            harness.signers = signers::list(&harness, &deployment.keys);
        }
        for (name, kind) in &extensions.tests {
            ensure!(
                harness.tests.iter().all(|test| test.name != *name),
                "two tests are named {name:?}; rename the custom one"
            );
            harness.tests.push(Test { kind: *kind, ..Test::named(name.clone(), Rule::Custom) });
        }
        ensure!(!harness.senders.is_empty(), "there is no sender; list at least one address");
        builder::require_tests(&harness.tests, &self.settings)?;
        Ok(Some(harness))
    }

    fn deployment(
        &self,
        watchdog: &Watchdog,
        extensions: &Extensions,
    ) -> Result<Option<Arc<Deployment>>> {
        let mut shared = self.deployment.lock();
        match &*shared {
            DeploymentState::Untried => *shared = DeploymentState::Failed,
            DeploymentState::Failed => {
                bail!("{} is not run, as its suite could not be set up", self.name)
            }
            DeploymentState::Made(deployment) => return Ok(deployment.clone()),
        }
        let mut deployer = Deployer::new(&self.settings, &self.build, watchdog.clone())?;
        deployer.recording.take_if(|_| !self.records_set_up);
        let runs = self.set_up(&mut deployer, extensions)?;
        let deployment = if runs { Some(Arc::new(deployer.finish()?)) } else { None };
        *shared = DeploymentState::Made(deployment.clone());
        Ok(deployment)
    }

    /// Returns false if the suite calls `vm.skip`.
    fn set_up(&self, deployer: &mut Deployer, extensions: &Extensions) -> Result<bool> {
        configured::prepare(deployer)?;
        for hook in &extensions.setup {
            call_hook("a chain set-up hook", || hook.before(deployer))?;
        }
        let runs = match self.scope {
            Scope::Configured(ref targets) => {
                configured::deploy(deployer, targets).map(|()| true)?
            }
            Scope::Invariants { suite, .. } | Scope::Stateless { suite, .. } => {
                foundry::deploy(deployer, suite)?
            }
            Scope::Invalid { .. } => false,
        };
        for hook in extensions.setup.iter().filter(|_| runs) {
            call_hook("a chain set-up hook", || hook.after(deployer))?;
        }
        Ok(runs)
    }
}
