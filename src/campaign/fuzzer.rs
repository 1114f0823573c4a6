//! The library's entry point.

use std::sync::Arc;

use anyhow::Result;

use super::hooks::Hooks;
use super::run::{CampaignRun, Subscriber};
use super::{Event, Results, Stopper};
use crate::cluster::Server;
use crate::config::Settings;
use crate::harness::{self, Build, Harness, Plan};
use crate::mutators::{Technique, Techniques};
use crate::triage::Baseline;

/// Compiles a project and runs a campaign on each of its harnesses.
///
/// [`Fuzzer::run`] does all of that. Its steps are also there one by one:
///
/// ```no_run
/// use medusa::{Fuzzer, Report, Settings};
///
/// let fuzzer = Fuzzer::new(Settings::from_file("medusa.yaml")?);
/// let build = fuzzer.compile()?;
/// let plans = fuzzer.plan(&build)?;
/// if let Some(harness) = fuzzer.deploy(&plans[0])? {
///     let results = fuzzer.fuzz(harness)?;
///     println!("{}", Report::new(&results).text());
/// }
/// # medusa::anyhow::Ok(())
/// ```
pub struct Fuzzer<'a> {
    pub(super) settings: Settings,
    pub(super) hooks: Hooks,
    pub(super) techniques: Techniques,
    pub(super) stopper: Stopper,
    pub(super) subscribers: Vec<Subscriber<'a>>,
}

impl<'a> Fuzzer<'a> {
    /// A fuzzer that has not compiled anything yet.
    pub fn new(settings: Settings) -> Self {
        let (hooks, techniques, stopper, subscribers) = Default::default();
        Self { settings, hooks, techniques, stopper, subscribers }
    }

    /// Calls `subscriber` with each event. Its error or panic ends the run, which keeps what it
    /// has found.
    #[must_use]
    pub fn on_event(mut self, subscriber: impl FnMut(Event<'_>) -> Result<()> + 'a) -> Self {
        self.subscribers.push(Box::new(subscriber));
        self
    }

    /// Leaves a technique out of the search, to measure what it is worth.
    #[must_use]
    pub fn without(mut self, technique: Technique) -> Self {
        self.techniques = self.techniques.without(technique);
        self
    }

    /// A handle that stops the run from any thread.
    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// Compiles, deploys and fuzzes, until a limit is reached or the run is stopped.
    ///
    /// # Errors
    /// If the project does not compile or has nothing to fuzz, or its cluster server cannot serve.
    /// Later errors are in [`Results::errors`], beside what was found.
    pub fn run(self) -> Result<Results> {
        let (baseline, server) = (self.load_baseline()?, self.reach_cluster()?);
        let build = self.compile()?;
        let plans = self.plan(&build)?;
        let mut run = CampaignRun::start(self, server, baseline, plans.len());
        run.name_orphaned_failures(&plans, &build);
        run.launch_all(&plans);
        Ok(run.finish())
    }

    /// Compiles the project, or loads the result of an earlier run on the same input.
    pub fn compile(&self) -> Result<Arc<Build>> {
        Build::compile(&self.settings)
    }

    /// The campaigns that the project asks for, in the order in which they run. There is at least one.
    pub fn plan(&self, build: &Arc<Build>) -> Result<Vec<Plan>> {
        let mut plans = harness::plan(&self.settings, build)?;
        if self.settings.campaign.timeout_is_total {
            // Stateless tests end at their count of runs, and leave their time to the invariants.
            plans.sort_by_key(|plan| !plan.is_stateless());
        }
        Ok(plans)
    }

    /// Deploys a plan's contracts, with the set-up hooks. Gives `None` if they call `vm.skip`.
    pub fn deploy(&self, plan: &Plan) -> Result<Option<Harness>> {
        plan.deploy(&self.stopper.first, self.settings.campaign.timeout, &self.hooks.extensions())
    }

    /// Runs the campaign of one harness, which gets the whole of the limits.
    ///
    /// # Errors
    /// If the cluster server cannot serve. Later errors are in [`Results::errors`].
    pub fn fuzz(self, harness: Harness) -> Result<Results> {
        let (baseline, server) = (self.load_baseline()?, self.reach_cluster()?);
        let mut run = CampaignRun::start(self, server, baseline, 1);
        run.fuzz(harness);
        Ok(run.finish())
    }

    fn load_baseline(&self) -> Result<Option<Baseline>> {
        self.settings.campaign.baseline.as_deref().map(Baseline::load).transpose()
    }

    fn reach_cluster(&self) -> Result<Option<Server>> {
        self.settings.campaign.cluster.as_ref().map(Server::reach).transpose()
    }
}
