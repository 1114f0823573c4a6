//! The library's entry point.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow};

use super::archive::stale_failure;
use super::cluster::Server;
use super::full_run::FullRuns;
use super::hooks::Hooks;
use super::stop::Stopper;
use super::suite::Suite;
use super::worker::guarded;
use super::{Event, Results, Stats, UnstartedTest};
use crate::chain::Interrupted;
use crate::compile::Declarations;
use crate::config::{Dialect, Settings};
use crate::corpus::Store;
use crate::generate::{Technique, Techniques};
use crate::harness::{self, Build, Harness, HookFailed, Plan, SkippedTest};
use crate::providers::Verdict;

const INTERRUPTED: &str = "the run was interrupted";
/// The time that a campaign gets however many others wait, while a tenth of what is left covers it.
const QUICK_CAMPAIGN: Duration = Duration::from_millis(100);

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

        if let Some(store) = store.as_ref().filter(|_| self.settings.tests.filter.admits_all()) {
            self.name_orphans(store, &plans, &build, &mut results);
        }
        let (count, mut patience) = (plans.len(), self.settings.campaign.timeout);
        for (index, mut plan) in plans.into_iter().enumerate() {
            if let Some(reason) = self.reason_to_stop(&results) {
                if stopper.is_stopped() && results.errors.is_empty() {
                    results.errors.push(interrupted_before(&plan, count - index));
                }
                list_unstarted(&plan, Verdict::NotRun, reason, &mut results);
                continue;
            }
            plan.timeout = patience;
            let began = Instant::now();
            let ran = self.prepare(&plan, count - index, results.stats()).and_then(|suite| {
                let Some(suite) = suite else { return Ok(None) };
                list_left_out(&suite.harness, &mut results);
                let suite = Suite { cluster: cluster.clone(), store: store.clone(), ..suite };
                suite.run(&mut emit, &mut results).map(Some)
            });
            match ran {
                Ok(Some(suite)) => results.suites.push(suite),
                Ok(None) => {
                    tracing::info!("{} is skipped", plan.name());
                    list_unstarted(&plan, Verdict::NotRun, "it is skipped", &mut results);
                }
                Err(error) if error.is::<Interrupted>() => {
                    results.errors.push(interrupted_before(&plan, count - index));
                    list_unstarted(&plan, Verdict::NotRun, INTERRUPTED, &mut results);
                }
                Err(error) => {
                    // Suites often share an endless `setUp`, and must not each wait out the timeout.
                    patience = patience.map(|left| left.saturating_sub(began.elapsed()));
                    list_unstarted(&plan, Verdict::Error, &format!("{error:#}"), &mut results);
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

    /// Why no further campaign begins, if that is so.
    fn reason_to_stop(&self, results: &Results) -> Option<&'static str> {
        if self.settings.campaign.stop_on_failure && results.failed() {
            Some("the run stopped at the first failure")
        } else if results.errors.iter().any(|error| error.is::<HookFailed>()) {
            Some("a hook ended the run")
        } else {
            self.stopper.is_stopped().then_some(INTERRUPTED)
        }
    }

    /// Warns about the saved failures of Foundry suites and tests that the project no longer has.
    fn name_orphans(&self, store: &Store, plans: &[Plan], build: &Build, results: &mut Results) {
        if self.settings.dialect != Dialect::Foundry {
            return;
        }
        let declarations = Declarations::new(&self.settings);
        for (file, saved) in store.unclaimed_failures(plans) {
            let name = saved.harness.unwrap_or_default();
            if !declarations.has_uncompiled(Plan::suite_of(&name), &build.project) {
                let cause = format!("{name} is gone");
                results.warn(stale_failure(&file, saved.test.as_deref(), &cause));
            }
        }
    }

    /// Deploys a plan, which gets an even share of what is left of the limits on the whole run.
    fn prepare(&self, plan: &Plan, plans_left: usize, spent: Stats) -> Result<Option<Suite>> {
        let Some(harness) = self.hooks.deploy(plan, &self.stopper.flag)? else { return Ok(None) };
        let campaign = &harness.settings.campaign;
        let (mut test_limit, mut timeout) = (campaign.test_limit, campaign.timeout);
        if campaign.limit_is_total && test_limit > 0 {
            test_limit = (test_limit.saturating_sub(spent.calls) / plans_left as u64).max(1);
        }
        if harness.limit_counts_runs() && FullRuns::new(&harness).is_some() {
            // Full runs get half of the calls, and `afterInvariant` is to see as many as in forge.
            test_limit = test_limit.saturating_mul(2);
        }
        if campaign.timeout_is_total {
            let spent = Duration::from_secs_f64(spent.seconds);
            timeout = timeout.map(|all| share_of(all.saturating_sub(spent), plans_left));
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

/// The time for the next of `campaigns` that share what is `left`. Most stateless tests need only
/// milliseconds but some need more than an even share, so a campaign may draw on the others' time.
fn share_of(left: Duration, campaigns: usize) -> Duration {
    (left / campaigns as u32).max(QUICK_CAMPAIGN.min(left / 10))
}

/// Gives each test of a plan that did not run a `status`.
fn list_unstarted(plan: &Plan, status: Verdict, reason: &str, results: &mut Results) {
    results.unstarted.extend(plan.tests().into_iter().map(|(name, kind)| UnstartedTest {
        harness: plan.name().to_owned(),
        name,
        kind,
        status,
        reason: reason.to_owned(),
    }));
}

/// Lists the tests and functions that a harness does without.
fn list_left_out(harness: &Harness, results: &mut Results) {
    harness.warnings.iter().for_each(|warning| results.warn(warning.clone()));
    let skipped = harness.skipped_tests.iter().cloned();
    results.unstarted.extend(skipped.map(|SkippedTest { name, kind, reason }| UnstartedTest {
        harness: harness.name.clone(),
        name,
        kind,
        status: Verdict::NotRun,
        reason,
    }));
}

/// A run whose campaigns did not all begin must not seem to have passed.
fn interrupted_before(next: &Plan, plans_left: usize) -> Error {
    let others =
        if plans_left > 1 { format!(" or {} more", plans_left - 1) } else { String::new() };
    anyhow!("no call was made to {}{others}: the run was interrupted", next.name())
}
