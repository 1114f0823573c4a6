//! The campaigns that a project asks for, and how each becomes a harness.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use parking_lot::Mutex;

use super::deployer::Deployment;
use super::listing::{self, Listing};
use super::watchdog::Watchdog;
use super::{
    Build, ChainSetup, Deployer, Harness, Rule, Test, TestKind, call_hook, configured, filters,
    foundry,
};
use crate::cancel::CancellationToken;
use crate::config::{Dialect, Settings, Target};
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
}

/// A deployment that is made once for all the plans that hold it.
pub(super) type SharedDeployment = Arc<Mutex<Attempt>>;

/// What has come of a deployment.
#[derive(Debug, Default)]
pub(super) enum Attempt {
    #[default]
    Untried,
    Failed,
    /// `None` if the suite skips.
    Made(Option<Arc<Deployment>>),
}

/// What a plan tests.
#[derive(Clone, Debug)]
pub(super) enum Scope {
    /// The contracts that a config names, with their artifacts.
    Configured(Vec<(usize, Target)>),
    /// Some invariants of a Foundry suite.
    Invariants { suite: usize, invariants: Vec<FunctionId> },
    /// One `test*` function with parameters.
    Stateless { suite: usize, test: FunctionId },
    /// A function of a Foundry suite that is named like a test but cannot be one.
    Refused { test: FunctionId, reason: &'static str },
}

/// The campaigns to run: one for a Medusa or Echidna project; for a Foundry project one for each
/// suite's invariants and one for each `test*` function with parameters.
pub fn plan(settings: &Settings, build: &Arc<Build>) -> Result<Vec<Plan>> {
    filters::check_weights(settings, build)?;
    if settings.dialect == Dialect::Foundry {
        return foundry::discover(settings, build);
    }
    let targets = configured::targets(settings, build)?;
    Ok(vec![Plan {
        name: targets.iter().map(|(it, _)| &build.project.artifacts[*it].name).join(", "),
        settings: settings.clone(),
        build: build.clone(),
        scope: Scope::Configured(targets),
        deployment: SharedDeployment::default(),
    }])
}

impl Plan {
    /// The contracts under test, the suite, or the stateless test.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The bare name of the Foundry suite in a plan's `name`.
    pub fn suite_of(name: &str) -> &str {
        let bare = name.rsplit_once(':').map_or(name, |(_, bare)| bare);
        bare.split([' ', '.']).next().unwrap_or(bare)
    }

    /// Whether a sequence that was saved for the plan called `name` may be one of this plan's.
    pub fn takes(&self, name: Option<&str>) -> bool {
        let name = name.filter(|_| self.settings.dialect == Dialect::Foundry);
        let runs = !matches!(self.scope, Scope::Refused { .. });
        runs && name.map_or(!self.is_stateless(), |name| Self::are_akin(&self.name, name))
    }

    /// The names and kinds of the tests that are known without deploying. A Foundry suite's
    /// handlers are not among them.
    pub fn tests(&self) -> Vec<(String, TestKind)> {
        let catalog = &self.build.catalog;
        let tests = match &self.scope {
            Scope::Configured(targets) => {
                let functions = targets.iter().flat_map(|(it, _)| catalog.of_artifact(*it));
                let kind = |function| listing::test_kind(function, &self.settings);
                functions.filter_map(|(id, it)| Some((id, kind(it)?))).collect()
            }
            Scope::Invariants { suite, invariants } => {
                let kind = |&id| (id, foundry::invariant_rule(&catalog[id]).kind());
                let hook = self.build.function(*suite, foundry::AFTER_INVARIANT);
                invariants.iter().map(kind).chain(hook.map(|id| (id, TestKind::Property))).collect()
            }
            Scope::Stateless { test, .. } | Scope::Refused { test, .. } => {
                vec![(*test, TestKind::Assertion)]
            }
        };
        tests.into_iter().unique().map(|(id, kind)| (catalog[id].full_name(), kind)).collect()
    }

    /// Whether two names are of one suite's invariants, or of one stateless test. Filters change
    /// how invariants are grouped and whether a suite's name needs a path, and a test may gain
    /// parameters.
    pub fn are_akin(one: &str, other: &str) -> bool {
        fn parts(name: &str) -> (Option<&str>, Option<&str>) {
            let (path, bare) = name.rsplit_once(':').unzip();
            (path, bare.unwrap_or(name).split([' ', '(']).next())
        }
        let ((own_path, own), (path, other)) = (parts(one), parts(other));
        own == other && own_path.zip(path).is_none_or(|(own, other)| own == other)
    }

    /// Whether it is a campaign of single calls to one `test*` function.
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
        if let Scope::Refused { reason, .. } = self.scope {
            bail!("{} is not run: {reason}", self.name);
        }
        let watchdog = Watchdog::new(stop, timeout);
        let Some(deployment) = self.deployment(&watchdog, extensions)? else { return Ok(None) };
        let mut harness = Harness {
            name: self.name.clone(),
            settings: self.settings.clone(),
            build: self.build.clone(),
            image: deployment.image.clone(),
            deployed: deployment.contracts.clone(),
            targets: deployment.targets.clone(),
            callables: Vec::new(),
            when_created: Vec::new(),
            etched: None,
            senders: self.settings.calls.senders.clone(),
            any_sender: false,
            excluded_senders: Vec::new(),
            tests: Vec::new(),
            skipped_tests: Vec::new(),
            warnings: Vec::new(),
            fixtures: Default::default(),
            setup: deployment.steps.clone(),
            setup_logs: deployment.logs.clone(),
        };
        let mut listing = Listing::new(&self.settings, &self.build);
        let suite = |suite| foundry::Suite::new(suite, &deployment, self, &watchdog);
        let runs = match self.scope {
            Scope::Configured(_) => listing.add_configured(&deployment).map(|()| true)?,
            Scope::Invariants { suite: artifact, ref invariants } => {
                suite(artifact).list_invariants(invariants, &mut listing, &mut harness)?
            }
            Scope::Stateless { suite: artifact, test } => {
                suite(artifact).list_stateless(test, &mut listing, &mut harness)?
            }
            Scope::Refused { .. } => false,
        };
        if !runs {
            return Ok(None);
        }
        Listing {
            callables: harness.callables,
            when_created: harness.when_created,
            tests: harness.tests,
            skipped_tests: harness.skipped_tests,
            warnings: harness.warnings,
            ..
        } = listing;
        for (name, kind) in &extensions.tests {
            ensure!(
                harness.tests.iter().all(|test| test.name != *name),
                "two tests are named {name:?}; rename the custom one"
            );
            harness.tests.push(Test { kind: *kind, ..Test::named(name.clone(), Rule::Custom) });
        }
        ensure!(!harness.senders.is_empty(), "there is no sender; list at least one address");
        listing::require_tests(&harness.tests, &self.settings)?;
        Ok(Some(harness))
    }

    fn deployment(
        &self,
        watchdog: &Watchdog,
        extensions: &Extensions,
    ) -> Result<Option<Arc<Deployment>>> {
        let mut shared = self.deployment.lock();
        match &*shared {
            Attempt::Untried => *shared = Attempt::Failed,
            Attempt::Failed => bail!("{} is not run, as its suite could not be set up", self.name),
            Attempt::Made(deployment) => return Ok(deployment.clone()),
        }
        let deployer = Deployer::new(&self.settings, &self.build, watchdog.clone())?;
        let deployment = self.set_up(deployer, extensions)?.map(Arc::new);
        *shared = Attempt::Made(deployment.clone());
        Ok(deployment)
    }

    fn set_up(
        &self,
        mut deployer: Deployer,
        extensions: &Extensions,
    ) -> Result<Option<Deployment>> {
        configured::prepare(&mut deployer)?;
        for hook in &extensions.setup {
            call_hook("a chain set-up hook", || hook.before(&mut deployer))?;
        }
        match self.scope {
            Scope::Configured(ref targets) => configured::deploy(&mut deployer, targets)?,
            Scope::Invariants { suite, .. } | Scope::Stateless { suite, .. } => {
                if !foundry::deploy(&mut deployer, suite)? {
                    return Ok(None);
                }
            }
            Scope::Refused { .. } => return Ok(None),
        }
        for hook in &extensions.setup {
            call_hook("a chain set-up hook", || hook.after(&mut deployer))?;
        }
        deployer.finish().map(Some)
    }
}
