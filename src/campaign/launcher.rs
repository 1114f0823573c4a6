//! Deploys a plan and runs its campaign, on any thread.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Error;
use parking_lot::Mutex;

use super::coordinator::Emit;
use super::hooks::Hooks;
use super::limits::RunLimits;
use super::reuse::Reusable;
use super::shared::Campaign;
use super::{Results, Stopper};
use crate::chain::Interrupted;
use crate::cluster::Server;
use crate::corpus::CorpusDirectory;
use crate::harness::{Harness, HookFailed, Plan};
use crate::mutators::Techniques;
use crate::triage::{Baseline, Verdict};

pub(super) const INTERRUPTED: &str = "the run was interrupted";

/// What the campaigns of a run have in common.
pub(super) struct Launcher {
    pub hooks: Hooks,
    pub techniques: Techniques,
    pub stopper: Stopper,
    pub server: Option<Server>,
    pub baseline: Option<Baseline>,
    pub directory: Option<CorpusDirectory>,
    pub limits: Mutex<RunLimits>,
    /// How long a transaction of a set-up may take. A failed set-up uses some of this up, since
    /// suites often share an endless `setUp` and must not each wait out the timeout.
    pub set_up_timeout: Mutex<Option<Duration>>,
    /// Why no further campaign begins, an interrupt aside.
    pub reason_to_stop: OnceLock<&'static str>,
}

/// Why a plan's campaign did not begin.
pub(super) enum LeftOut {
    NotRun(&'static str),
    Failed(Error),
}

impl Launcher {
    /// Runs the campaign of `plan` as one of `parallel`, which share the workers, and adds what came
    /// of it to `results`.
    pub fn launch(
        &self,
        plan: &Plan,
        parallel: u32,
        reusable: &mut Reusable,
        emit: Emit<'_>,
        results: &mut Results,
    ) -> Result<(), LeftOut> {
        let mut harness = self.deploy(plan).inspect_err(|_| self.limits.lock().leave_out())?;
        let workers = &mut harness.settings.campaign.workers;
        *workers = (*workers / parallel as usize).max(1);
        self.fuzz(harness, parallel, reusable, emit, results);
        Ok(())
    }

    fn deploy(&self, plan: &Plan) -> Result<Harness, LeftOut> {
        let interrupted = self.stopper.is_stopped().then_some(&INTERRUPTED);
        if let Some(reason) = self.reason_to_stop.get().or(interrupted) {
            return Err(LeftOut::NotRun(reason));
        }
        let (began, timeout) = (Instant::now(), *self.set_up_timeout.lock());
        match plan.deploy(&self.stopper.first, timeout, &self.hooks.extensions()) {
            Ok(Some(harness)) => Ok(harness),
            Ok(None) => {
                tracing::info!("{} is skipped", plan.name());
                Err(LeftOut::NotRun("it is skipped"))
            }
            Err(error) if error.is::<Interrupted>() => Err(LeftOut::NotRun(INTERRUPTED)),
            Err(error) => {
                let left = &mut *self.set_up_timeout.lock();
                *left = left.map(|left| left.saturating_sub(began.elapsed()));
                self.stop_after_hook_errors([&error]);
                Err(LeftOut::Failed(error))
            }
        }
    }

    /// [`Self::launch`] for a harness that is deployed. `results` must be empty.
    pub fn fuzz(
        &self,
        harness: Harness,
        parallel: u32,
        reusable: &mut Reusable,
        emit: Emit<'_>,
        results: &mut Results,
    ) {
        harness.warnings.iter().for_each(|warning| results.warn(warning.clone()));
        for test in &harness.skipped_tests {
            results.list_unstarted(
                &harness.name,
                &test.name,
                test.kind,
                Verdict::NotRun,
                &test.reason,
            );
        }
        let limits = self.limits.lock().take(&harness.settings.campaign, parallel);
        let harness = Arc::new(harness);
        let campaign = Campaign {
            harness: harness.clone(),
            hooks: &self.hooks,
            techniques: self.techniques,
            baseline: self.baseline.as_ref(),
            stopper: &self.stopper,
            call_limit: limits.calls,
            timeout: limits.timeout,
        };
        let (directory, server) = (self.directory.clone(), self.server.as_ref());
        if let Err(error) = campaign.run(directory, server, None, reusable, emit, results) {
            let reason = format!("{error:#}");
            for test in harness.tests.iter().filter(|test| !test.latent) {
                results.list_unstarted(
                    &harness.name,
                    &test.name,
                    test.kind,
                    Verdict::Error,
                    &reason,
                );
            }
            results.errors.push(error);
        }
        self.limits.lock().settle(limits, results.stats());
        if harness.settings.campaign.stop_on_failure && results.failed() {
            self.reason_to_stop.get_or_init(|| "the run stopped at the first failure");
        }
        self.stop_after_hook_errors(&results.errors);
    }

    fn stop_after_hook_errors<'a>(&self, errors: impl IntoIterator<Item = &'a Error>) {
        if errors.into_iter().any(Error::is::<HookFailed>) {
            self.reason_to_stop.get_or_init(|| "a hook ended the run");
        }
    }
}
