//! Takes a failure from the call that showed it to a confirmed, minimal reproducer.
//!
//! In: an [`UnconfirmedFailure`]. Out: a [`Reproducer`] in the [`FailureRegistry`], which is shrunk
//! in slices by whichever worker has time.
//!
//! Nothing enters the registry, and no reproducer is replaced by a shorter one, before a replay
//! without shortcuts has shown the same failure. An interrupt may skip that replay, but never drops
//! the failure.

mod baseline;
mod conclude;
mod gauge;
mod registry;
mod results;
mod subject;
mod ways;
mod widen;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use alloy_dyn_abi::DynSolValue;
use anyhow::{Error, Result, anyhow};
use itertools::Itertools;

pub use self::baseline::{AcceptedFailures, Baseline, FixedFailure};
use self::registry::ShrinkJob;
pub use self::registry::{FailureRegistry, Update};
pub use self::results::{FailureId, Reproducer, TestResult, TestState, Verdict, Worst};
use self::subject::{ChainSubject, Goal};
pub use self::ways::{Called, FunctionSet, OpenFailure, called_in};
use crate::cancel::CancellationToken;
use crate::chain::Interrupted;
use crate::config::CheatcodeSettings;
use crate::corpus::{SharedCorpus, SharedPrefix};
use crate::executor::{Confirmation, Executor, ExecutorFactory, confirm};
use crate::harness::{Harness, TestId};
use crate::mutators::Constants;
use crate::providers::{Failure, FailureSignature};
use crate::sequence::{Function, Step, step_text, within_limits};
use crate::shrink::{ShrinkEnd, ShrinkOptions, ShrinkStage, ShrinkStatus, Shrinker};

/// The gas of one slice of shrinking.
const SLICE_GAS: u64 = 20_000_000;
/// After a failure has vanished with more gas this often, it is muted where a frame ran out of gas.
const MAX_OUT_OF_GAS: u32 = 1024;

/// Proposes smaller values for an argument of a function.
pub type SimplerValues = dyn Fn(&Function, &DynSolValue) -> Vec<DynSolValue> + Send + Sync;

/// A failure that a sequence showed on a chain with shortcuts.
pub struct UnconfirmedFailure {
    pub failure: Failure,
    pub sequence: SharedPrefix,
    /// The count of fuzzed calls when it showed.
    pub at_call: u64,
}

/// The tokens that end a campaign's three kinds of work, in the order in which they are cancelled.
pub struct Phases {
    pub fuzzing: CancellationToken,
    pub shrinking: CancellationToken,
    pub confirming: CancellationToken,
}

/// What all threads of one campaign share to triage failures.
pub struct TriageContext<'a> {
    /// Starts the executors that confirm and shrink.
    pub executors: ExecutorFactory,
    pub registry: FailureRegistry,
    /// Supplies calls that the shrinker may try in place of others.
    pub corpus: SharedCorpus,
    /// The tokens of the executors.
    pub phases: Phases,
    pub started: Instant,
    /// The static dictionary.
    pub constants: Arc<Constants>,
    /// The baseline's failures, if there is a baseline.
    pub accepted: Option<AcceptedFailures<'a>>,
    pub last_stage: ShrinkStage,
    /// The library user's hook.
    pub simpler_values: Option<Box<SimplerValues>>,
}

/// One thread's part in confirming and shrinking. Its executors start when first needed.
pub struct Triage<'a> {
    context: &'a TriageContext<'a>,
    confirming: Option<Executor>,
    shrinking: Option<Executor>,
    /// How often each failure was seen without being confirmed.
    unconfirmed: HashMap<(TestId, FailureSignature), u32>,
    /// The gas spent on shrinking.
    pub work: u64,
}

impl TriageContext<'_> {
    pub fn harness(&self) -> &Harness {
        &self.executors.harness
    }

    /// The executor in `slot`, which is started with `token` if there is none.
    fn executor<'a>(
        &self,
        slot: &'a mut Option<Executor>,
        token: &CancellationToken,
    ) -> Result<&'a mut Executor> {
        let executor = slot.take().map_or_else(|| self.executors.start(token), Ok)?;
        Ok(slot.insert(executor))
    }
}

/// The error for a sequence that ends differently with and without shortcuts.
pub fn internal_error(harness: &Harness, what: &str, steps: &[Step]) -> Error {
    anyhow!(
        "internal error: {what} with all shortcuts off. This is a bug in medusa; please report it, \
         with the seed {} and this sequence:\n  {}",
        harness.settings.campaign.seed,
        steps.iter().map(|step| step_text(&harness.build.catalog, step)).join("\n  ")
    )
}

impl<'a> Triage<'a> {
    pub fn new(context: &'a TriageContext) -> Self {
        Self { context, confirming: None, shrinking: None, unconfirmed: HashMap::new(), work: 0 }
    }

    fn confirming(&mut self) -> Result<&mut Executor> {
        self.context.executor(&mut self.confirming, &self.context.phases.confirming)
    }

    /// Whether a failure has so often come from a lack of gas that it can be muted in that case.
    pub fn has_given_up_on(&self, test: TestId, signature: FailureSignature) -> bool {
        self.unconfirmed.get(&(test, signature)).is_some_and(|&count| count >= MAX_OUT_OF_GAS)
    }

    /// Examines every failure, even after an error, and returns the first error.
    pub fn examine_all(
        &mut self,
        failures: impl IntoIterator<Item = UnconfirmedFailure>,
    ) -> Result<()> {
        failures.into_iter().map(|failure| self.examine(failure)).fold(Ok(()), Result::and)
    }

    /// Confirms a failure that is not known yet, registers it, and queues it for shrinking.
    pub fn examine(
        &mut self,
        UnconfirmedFailure { failure, sequence, at_call }: UnconfirmedFailure,
    ) -> Result<()> {
        let (context, test) = (self.context, failure.test);
        let registry = &context.registry;
        let mut found = Reproducer {
            found_at_call: at_call,
            found_at_seconds: context.started.elapsed().as_secs_f64(),
            ..Reproducer::new(failure.reason.clone(), failure.signature, sequence.to_vec())
        };
        if registry.is_known(test, failure.signature) {
            return self.examine_way(&failure, found);
        }
        let seen = self.unconfirmed.entry((test, failure.signature)).or_default();
        *seen += 1;
        // Confirming a lack of gas is slow, so repeats of one are confirmed ever more rarely.
        if failure.out_of_gas && !seen.is_power_of_two() {
            return Ok(());
        }
        let doubt = match confirm(self.confirming()?, &failure, &found.sequence) {
            Ok(Confirmation::Confirmed(seen)) => {
                // Either of the two signatures may lack the line.
                (found.reason, found.signature) =
                    (seen.reason, found.signature.max(seen.signature));
                None
            }
            Ok(Confirmation::OutOfGas(advice)) => Some(advice),
            Ok(Confirmation::Vanished { volatile: true }) => {
                found.reason +=
                    " (it did not repeat, and it depends on the world outside the chain)";
                None
            }
            Ok(Confirmation::Vanished { volatile: false }) => {
                return Err(self.disagreement(test, found));
            }
            Err(error) if error.is::<Interrupted>() => failure.out_of_gas.then(|| {
                format!(
                    "a call ran out of gas ({}), and time ran out before it could be given more",
                    found.reason
                )
            }),
            Err(error) => return Err(error),
        };
        if let Some(doubt) = doubt {
            registry.doubt(test, doubt, Some(found));
        } else if registry.add(test, &found) {
            self.queue(test, failure.out_of_gas, found.sequence.clone(), Some(found), Vec::new());
            // Only a shrunk failure can be compared with the baseline.
            if context.harness().settings.campaign.stop_on_failure && context.accepted.is_none() {
                context.phases.fuzzing.cancel();
            }
        }
        Ok(())
    }

    /// Queues a known failure for shrinking again, if it was `found` without the known ways' functions.
    fn examine_way(&mut self, failure: &Failure, mut found: Reproducer) -> Result<()> {
        let (registry, test) = (&self.context.registry, failure.test);
        if failure.out_of_gas || !registry.may_be_new_way(test, &found) {
            return Ok(());
        }
        match confirm(self.confirming()?, failure, &found.sequence) {
            Ok(Confirmation::Confirmed(seen)) => found.reason = seen.reason,
            Err(error) if !error.is::<Interrupted>() => return Err(error),
            _ => return Ok(()),
        }
        if let Some(avoided) = registry.begin_way(test, &mut found) {
            self.queue(test, false, found.sequence.clone(), Some(found), avoided);
        }
        Ok(())
    }

    /// The error for a failure that only a chain with shortcuts shows.
    fn disagreement(&self, test: TestId, found: Reproducer) -> Error {
        let harness = self.context.harness();
        let name = &harness.tests[test.0].name;
        let what = format!("{name} failed ({}), but not when replayed", found.reason);
        let error = internal_error(harness, &what, &found.sequence);
        let reason = "internal error: a failure did not repeat".to_owned();
        self.context.registry.doubt(test, reason, Some(found));
        error
    }

    /// Queues `steps` for shrinking. They show the failure that was `found`, or else an optimum.
    fn queue(
        &self,
        test: TestId,
        out_of_gas: bool,
        steps: Vec<Step>,
        found: Option<Reproducer>,
        avoided: Vec<FunctionSet>,
    ) {
        let Harness { settings, build, .. } = self.context.harness();
        let signature = found.as_ref().map(|found| found.signature);
        let limited = within_limits(&settings.calls, &steps);
        let goal = Goal { test, signature, out_of_gas, limited, avoided };
        // A call that writes outside the chain need not end twice alike.
        let can_write =
            |it: &CheatcodeSettings| it.ffi || it.fs_permissions.iter().any(|rule| rule.write);
        let options = ShrinkOptions {
            limit: settings.campaign.shrink_limit,
            seed: settings.campaign.seed,
            reuse: !settings.chain.cheatcodes.as_ref().is_some_and(can_write),
            last_stage: self.context.last_stage,
        };
        let shrinker = Shrinker::new(build.catalog.clone(), steps, options);
        self.context.registry.queue(ShrinkJob { goal, shrinker, found, signatures: None });
    }

    /// Shrinks the queued sequence that has had least effort, for one slice. Returns whether there
    /// was one. `calls` is the count of fuzzed calls, for the other failures that shrinking meets.
    pub fn shrink_a_while(&mut self, calls: u64) -> Result<bool> {
        let context = self.context;
        let Some(mut job) = context.registry.take_job() else { return Ok(false) };
        let executor = context.executor(&mut self.shrinking, &context.phases.shrinking)?;
        // An interrupt ends the shrinking too, and any other error shows again in its first replay.
        let signatures = job
            .signatures
            .get_or_insert_with(|| executor.signatures_of(job.shrinker.best()).unwrap_or_default());
        let mut subject = ChainSubject::new(context, executor, &job.goal);
        subject.signatures.clone_from(signatures);
        let gas = job.shrinker.gas();
        let progress = job.shrinker.advance(&mut subject, SLICE_GAS);
        self.work += job.shrinker.gas() - gas;
        // `calls` lags by each worker's present batch.
        let at_call = calls.max(job.found.as_ref().map_or(0, |found| found.found_at_call));
        let ChainSubject { others, error, .. } = subject;
        let concluded = match progress {
            ShrinkStatus::Paused => {
                context.registry.queue(job);
                Ok(())
            }
            ShrinkStatus::Interrupted => self.conclude(job, false),
            ShrinkStatus::Done(ending) => self.conclude(job, ending == ShrinkEnd::Minimal),
        };
        let others = others.into_iter().map(|(failure, steps)| UnconfirmedFailure {
            failure,
            sequence: steps.into(),
            at_call,
        });
        concluded.and(self.examine_all(others))?;
        error.filter(|error| !error.is::<Interrupted>()).map_or(Ok(true), Err)
    }

    /// Queues the sequences behind the highest values for shrinking, once fuzzing has ended.
    pub fn queue_optima(&self) {
        let registry = &self.context.registry;
        for (test, _) in self.context.harness().tests() {
            if let Some((value, sequence)) = registry.highest_value(test) {
                registry.set_optimum(test, value, sequence.to_vec());
                self.queue(test, true, sequence.to_vec(), None, Vec::new());
            }
        }
    }

    /// Shrinks until no job is left.
    pub fn shrink_all(&mut self, calls: u64) -> Result<()> {
        while self.shrink_a_while(calls)? {}
        Ok(())
    }
}
