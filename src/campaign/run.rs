//! One run: its campaigns in turn, the limits that they share, and the results so far.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::archive::stale_failure;
use super::shared::Campaign;
use super::{Event, Fuzzer, Results, Stopper, UnstartedTest};
use crate::chain::Interrupted;
use crate::cluster::Server;
use crate::compile::Declarations;
use crate::corpus::CorpusDirectory;
use crate::harness::{Build, Harness, HookFailed, Plan, TestKind, catch_panic};
use crate::triage::{Baseline, Verdict};

const INTERRUPTED: &str = "the run was interrupted";
/// The time that a campaign gets however many others wait, while a tenth of what is left covers it.
const QUICK_CAMPAIGN: Duration = Duration::from_millis(100);

pub(super) type Subscriber<'a> = Box<dyn FnMut(Event<'_>) -> Result<()> + 'a>;

pub(super) struct CampaignRun<'a> {
    fuzzer: Fuzzer<'a>,
    server: Option<Server>,
    baseline: Option<Baseline>,
    directory: Option<CorpusDirectory>,
    results: Results,
    /// The campaigns that have not ended, the present one included.
    campaigns_left: usize,
    /// How long a transaction of a set-up may take. A failed set-up uses some of this up, since
    /// suites often share an endless `setUp` and must not each wait out the timeout.
    set_up_timeout: Option<Duration>,
}

impl<'a> CampaignRun<'a> {
    pub fn start(
        mut fuzzer: Fuzzer<'a>,
        server: Option<Server>,
        baseline: Option<Baseline>,
        campaigns: usize,
    ) -> Self {
        let settings = &fuzzer.settings.campaign;
        let mut results = Results { seed: settings.seed, ..Results::default() };
        let (directory, set_up_timeout) =
            (settings.corpus_dir.clone().map(CorpusDirectory::new), settings.timeout);
        let starting =
            emit(&mut fuzzer.subscribers, &fuzzer.stopper, Event::Starting { seed: results.seed });
        results.errors.extend(starting.err());
        Self {
            fuzzer,
            server,
            baseline,
            directory,
            results,
            campaigns_left: campaigns,
            set_up_timeout,
        }
    }

    /// Warns about the saved failures of Foundry suites and tests that the project no longer has.
    pub fn name_orphaned_failures(&mut self, plans: &[Plan], build: &Build) {
        let settings = &self.fuzzer.settings;
        let has_all_plans = settings.rules().has_suites && settings.tests.filter.admits_all();
        let Some(directory) = self.directory.as_ref().filter(|_| has_all_plans) else { return };
        let declarations = Declarations::new(settings);
        for (file, saved) in directory.unclaimed_failures(plans) {
            let name = saved.harness.unwrap_or_default();
            if !declarations.has_uncompiled(Plan::suite_of(&name), &build.project) {
                let cause = format!("{name} is gone");
                self.results.warn(stale_failure(&file, saved.test.as_deref(), &cause));
            }
        }
    }

    /// The harness of the next campaign. If there is none, its tests are listed with the reason.
    pub fn deploy(&mut self, plan: &Plan) -> Option<Harness> {
        let (Fuzzer { hooks, stopper, .. }, began) = (&self.fuzzer, Instant::now());
        if let Some(reason) = self.reason_to_stop() {
            self.leave_out(plan, Verdict::NotRun, reason);
            return None;
        }
        match plan.deploy(&stopper.first, self.set_up_timeout, &hooks.extensions()) {
            Ok(Some(harness)) => return Some(harness),
            Ok(None) => {
                tracing::info!("{} is skipped", plan.name());
                self.leave_out(plan, Verdict::NotRun, "it is skipped")
            }
            Err(error) if error.is::<Interrupted>() => {
                self.leave_out(plan, Verdict::NotRun, INTERRUPTED)
            }
            Err(error) => {
                self.set_up_timeout =
                    self.set_up_timeout.map(|left| left.saturating_sub(began.elapsed()));
                let reason = format!("{error:#}");
                self.results.errors.push(error);
                self.leave_out(plan, Verdict::Error, &reason)
            }
        }
        None
    }

    /// Lists the tests of a campaign that does not begin.
    fn leave_out(&mut self, plan: &Plan, status: Verdict, reason: &str) {
        self.campaigns_left -= 1;
        // A run whose campaigns did not all begin must not seem to have passed.
        if reason == INTERRUPTED && self.results.errors.is_empty() {
            let (name, left) = (plan.name(), self.campaigns_left);
            let others = if left > 0 { format!(" or {left} more") } else { String::new() };
            self.results.errors.push(anyhow!("no call was made to {name}{others}: {INTERRUPTED}"));
        }
        for (name, kind) in plan.tests() {
            self.list_unstarted(plan.name(), &name, kind, status, reason);
        }
    }

    /// Why no further campaign begins, if that is so.
    fn reason_to_stop(&self) -> Option<&'static str> {
        if self.fuzzer.settings.campaign.stop_on_failure && self.results.failed() {
            Some("the run stopped at the first failure")
        } else if self.results.errors.iter().any(|error| error.is::<HookFailed>()) {
            Some("a hook ended the run")
        } else {
            self.fuzzer.stopper.is_stopped().then_some(INTERRUPTED)
        }
    }

    fn list_unstarted(
        &mut self,
        harness: &str,
        name: &str,
        kind: TestKind,
        status: Verdict,
        reason: &str,
    ) {
        let [harness, name, reason] = [harness, name, reason].map(str::to_owned);
        self.results.unstarted.push(UnstartedTest { harness, name, kind, status, reason });
    }

    /// Runs the next campaign.
    pub fn fuzz(&mut self, harness: Harness) {
        harness.warnings.iter().for_each(|warning| self.results.warn(warning.clone()));
        for test in &harness.skipped_tests {
            let reason = &test.reason;
            self.list_unstarted(&harness.name, &test.name, test.kind, Verdict::NotRun, reason);
        }
        let ((call_limit, timeout), harness) = (self.limits_of(&harness), Arc::new(harness));
        let Fuzzer { hooks, techniques, stopper, subscribers, .. } = &mut self.fuzzer;
        let (techniques, baseline) = (*techniques, self.baseline.as_ref());
        let campaign = Campaign {
            harness: harness.clone(),
            hooks,
            techniques,
            baseline,
            stopper,
            call_limit,
            timeout,
        };
        let mut emit = |event: Event<'_>| emit(subscribers, stopper, event);
        let (directory, server) = (self.directory.clone(), self.server.as_ref());
        if let Err(error) = campaign.run(directory, server, None, &mut emit, &mut self.results) {
            let reason = format!("{error:#}");
            for test in harness.tests.iter().filter(|test| !test.latent) {
                self.list_unstarted(&harness.name, &test.name, test.kind, Verdict::Error, &reason);
            }
            self.results.errors.push(error);
        }
        self.campaigns_left -= 1;
    }

    /// The call limit and the timeout of the next campaign. Of limits on the whole run, it gets an
    /// even share of what is left.
    fn limits_of(&self, harness: &Harness) -> (u64, Option<Duration>) {
        let (settings, spent) = (&harness.settings.campaign, self.results.stats());
        let call_limit = match settings.test_limit {
            all @ 1.. if settings.limit_is_total => {
                (all.saturating_sub(spent.calls) / self.campaigns_left as u64).max(1)
            }
            own => own,
        };
        let share = |all: Duration| {
            let left = all.saturating_sub(Duration::from_secs_f64(spent.seconds));
            // Most stateless tests need milliseconds, but some need more than an even share.
            (left / self.campaigns_left as u32).max(QUICK_CAMPAIGN.min(left / 10))
        };
        let timeout =
            if settings.timeout_is_total { settings.timeout.map(share) } else { settings.timeout };
        (call_limit, timeout)
    }

    pub fn finish(self) -> Results {
        let Self { fuzzer: Fuzzer { mut subscribers, stopper, .. }, mut results, .. } = self;
        results.interrupted = stopper.is_stopped();
        if results.suites.is_empty() && results.errors.is_empty() {
            results.errors.push(anyhow!("no call was made: every suite was skipped"));
        }
        let stopping = emit(&mut subscribers, &stopper, Event::Stopping(&results));
        results.errors.extend(stopping.err());
        results
    }
}

/// Passes an event to the subscribers. One that fails stops the run and hears no more, so that it
/// does not fail again at each event.
fn emit(subscribers: &mut Vec<Subscriber>, stopper: &Stopper, event: Event<'_>) -> Result<()> {
    let mut outcome = Ok(());
    subscribers.retain_mut(|subscriber| {
        let Err(error) = catch_panic(|| subscriber(event)) else { return true };
        stopper.stop();
        outcome = Err(error.context("an event subscriber failed"));
        false
    });
    outcome
}
