//! The library's entry point.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow};

use super::cluster::Server;
use super::hooks::Hooks;
use super::stop::Stopper;
use super::suite::Suite;
use super::worker::guarded;
use super::{Event, Results, Stats};
use crate::chain::Interrupted;
use crate::config::Settings;
use crate::corpus::Store;
use crate::generate::{Technique, Techniques};
use crate::harness::{self, Build, HookFailed, Plan};

type Subscriber<'a> = Box<dyn FnMut(Event<'_>) -> Result<()> + 'a>;

/// Compiles a project and runs a campaign on each of its harnesses.
pub struct Fuzzer<'a> {
    settings: Settings,
    pub(super) hooks: Hooks,
    techniques: Techniques,
    stopper: Stopper,
    subscribers: Vec<Subscriber<'a>>,
}

impl<'a> Fuzzer<'a> {
    /// A fuzzer that has not compiled anything yet.
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            hooks: Hooks::default(),
            techniques: Techniques::default(),
            stopper: Stopper::default(),
            subscribers: Vec::new(),
        }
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

    /// Runs until a limit is reached or the run is stopped.
    ///
    /// # Errors
    /// If the project does not compile or has nothing to fuzz, or its cluster server does not
    /// answer. Later errors are in
    /// [`Results::errors`], beside what was found.
    pub fn run(mut self) -> Result<Results> {
        let cluster = self.settings.campaign.cluster.as_ref().map(Server::reach).transpose()?;
        let store = self.settings.campaign.corpus_dir.clone().map(Store::new);
        let build = Arc::new(Build::new(crate::compile::compile(&self.settings)?));
        let mut plans = harness::plan(&self.settings, &build)?;
        if self.settings.campaign.timeout_is_total {
            // Stateless tests end at their count of runs, and leave their time to the invariants.
            plans.sort_by_key(|plan| !plan.is_stateless());
        }
        let mut results = Results { seed: self.settings.campaign.seed, ..Results::default() };
        let mut subscribers = std::mem::take(&mut self.subscribers);
        let stopper = self.stopper.clone();
        let mut emit = |event: Event<'_>| {
            let mut outcome = Ok(());
            // One that has failed hears no more, so that it does not fail again at each event.
            subscribers.retain_mut(|subscriber| match guarded(|| subscriber(event)) {
                Ok(()) => true,
                Err(error) => {
                    stopper.stop();
                    outcome = Err(error.context("an event subscriber failed"));
                    false
                }
            });
            outcome
        };
        results.errors.extend(emit(Event::Starting { seed: results.seed }).err());

        let (count, mut patience) = (plans.len(), self.settings.campaign.timeout);
        for (index, mut plan) in plans.into_iter().enumerate() {
            let failed = self.settings.campaign.stop_on_failure && results.failed();
            let broken = results.errors.iter().any(|error| error.is::<HookFailed>());
            if failed || broken {
                break;
            }
            if stopper.is_stopped() {
                if results.errors.is_empty() {
                    results.errors.push(interrupted_before(&plan, count - index));
                }
                break;
            }
            plan.timeout = patience;
            let began = Instant::now();
            match self.prepare(&plan, count - index, results.stats()) {
                Ok(Some(suite)) => {
                    let suite = Suite { cluster: cluster.clone(), store: store.clone(), ..suite };
                    let ran = suite.run(&mut emit, &mut results.errors);
                    results.suites.extend(ran.map_err(|error| results.errors.push(error)));
                }
                Ok(None) => tracing::info!("{} is skipped", plan.name()),
                Err(error) if error.is::<Interrupted>() => {
                    results.errors.push(interrupted_before(&plan, count - index));
                    break;
                }
                Err(error) => {
                    // Suites often share an endless `setUp`, and must not each wait out the timeout.
                    patience = patience.map(|left| left.saturating_sub(began.elapsed()));
                    results.errors.push(error);
                }
            }
        }
        results.interrupted = stopper.is_stopped();
        if results.suites.is_empty() && results.errors.is_empty() {
            results.errors.push(anyhow!("no call was made: every suite was skipped"));
        }
        let stopping = emit(Event::Stopping(&results));
        results.errors.extend(stopping.err());
        Ok(results)
    }

    /// Deploys a plan, which gets an even share of what is left of the limits on the whole run.
    fn prepare(&self, plan: &Plan, plans_left: usize, spent: Stats) -> Result<Option<Suite>> {
        let Some(harness) = self.hooks.deploy(plan, &self.stopper.flag)? else { return Ok(None) };
        let campaign = &harness.settings.campaign;
        let (mut test_limit, mut timeout) = (campaign.test_limit, campaign.timeout);
        if campaign.limit_is_total && test_limit > 0 {
            test_limit = (test_limit.saturating_sub(spent.calls) / plans_left as u64).max(1);
        }
        if campaign.timeout_is_total {
            let least = timeout.unwrap_or_default() / 1000;
            let spent = Duration::from_secs_f64(spent.seconds);
            timeout = timeout.map(|all| (all.saturating_sub(spent) / plans_left as u32).max(least));
        }
        Ok(Some(Suite {
            harness: Arc::new(harness),
            hooks: self.hooks.clone(),
            techniques: self.techniques,
            stopper: self.stopper.clone(),
            cluster: None,
            store: None,
            test_limit,
            timeout,
        }))
    }
}

/// Campaigns that never began have no tests in the results, and must not seem to have passed.
fn interrupted_before(next: &Plan, plans_left: usize) -> Error {
    let others =
        if plans_left > 1 { format!(" or {} more", plans_left - 1) } else { String::new() };
    anyhow!("no call was made to {}{others}: the run was interrupted", next.name())
}
