//! Takes a sequence whose shrinking has ended to its entry in the registry.

use anyhow::Result;

use super::gauge::Gauge;
use super::registry::ShrinkJob;
use super::ways::Effects;
use super::widen::widen;
use super::{FunctionSet, Reproducer, Triage, UnconfirmedFailure, Worst};
use crate::chain::Interrupted;
use crate::executor::{Confirmation, Signatures, confirm, confirm_value};
use crate::harness::{TestId, TestKind};
use crate::locate::Place;
use crate::mutators::{Generator, Techniques};
use crate::providers::{Cause, Failure, SequenceEnd};
use crate::sequence::Step;
use crate::shrink::with_simpler_callbacks;

/// `None` in place of an interrupt, which may cost a detail of a failure but never the failure.
fn or_interrupted<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is::<Interrupted>() => Ok(None),
        other => other.map(Some),
    }
}

fn failure_of(test: TestId, found: &Reproducer) -> Failure {
    Failure { test, signature: found.signature, reason: found.reason.clone(), out_of_gas: false }
}

impl Triage<'_> {
    /// Registers the best sequence of a job, if a replay without shortcuts agrees with it.
    pub(super) fn conclude(&mut self, job: ShrinkJob, minimal: bool) -> Result<()> {
        let (test, mut sequence) = (job.goal.test, job.shrinker.best().to_vec());
        let signatures = job.signatures.unwrap_or_default();
        if !signatures.is_empty() {
            or_interrupted(self.confirming()?.sign_all(&mut sequence, &signatures))?;
        }
        let registry = &self.context.registry;
        let Some(found) = job.found else { return self.conclude_optimum(test, sequence) };
        let (failure, input) = (failure_of(test, &found), found.sequence.clone());
        let confirmed =
            (sequence != input).then(|| confirm(self.confirming()?, &failure, &sequence));
        let mut shrunk = match confirmed.map(or_interrupted).transpose()? {
            None => Reproducer { minimal, ..found },
            Some(Some(Confirmation::Confirmed(seen))) => {
                Reproducer { reason: seen.reason, sequence, minimal, ..found }
            }
            Some(Some(Confirmation::Vanished { volatile: false })) => {
                registry.finish_shrinking(test, &input, found.clone());
                return Err(self.disagreement(test, Reproducer { sequence, ..found }));
            }
            Some(_) => found,
        };
        if shrunk.way > 0 {
            let reported = registry.ways_to(test, shrunk.signature);
            let functions = FunctionSet::of(&shrunk.sequence);
            let calls = shrunk.found_at_call;
            if let Some(longer) =
                reported.iter().find(|it| FunctionSet::of(&it.sequence).contains(&functions))
            {
                self.describe(test, &mut shrunk, &input, &signatures)?;
                registry.replace_way(test, longer, shrunk);
                return self.examine_waiting(test, calls);
            }
            if or_interrupted(self.is_repeat(test, &shrunk, &reported))?.unwrap_or(true) {
                registry.drop_way(test, &shrunk);
                return self.examine_waiting(test, calls);
            }
        }
        let described = self.describe(test, &mut shrunk, &input, &signatures);
        if self.context.harness().settings.campaign.stop_on_failure && !shrunk.known {
            self.context.phases.fuzzing.cancel();
        }
        let calls = shrunk.found_at_call;
        registry.finish_shrinking(test, &input, shrunk);
        described.and_then(|()| self.examine_waiting(test, calls))
    }

    /// Whether a further way to a failure does what a reported one does. One whose shrinking was
    /// interrupted may well, and counts as a repeat.
    fn is_repeat(
        &mut self,
        test: TestId,
        way: &Reproducer,
        reported: &[Reproducer],
    ) -> Result<bool> {
        if self.context.phases.shrinking.is_cancelled() {
            return Ok(true);
        }
        let executor = self.confirming()?;
        // The attacker can make a known way's calls inside any callback, which is no new way.
        for plainer in with_simpler_callbacks(&way.sequence) {
            let functions = FunctionSet::of(&plainer);
            if reported.iter().any(|it| functions.contains(&FunctionSet::of(&it.sequence)))
                && let Confirmation::Confirmed(_) =
                    confirm(executor, &failure_of(test, way), &plainer)?
            {
                return Ok(true);
            }
        }
        let effects = Effects::of(executor, &way.sequence)?;
        for known in reported {
            if effects.repeats(&Effects::of(executor, &known.sequence)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Adds whether the baseline knows a failure that was shrunk from `input`, and its margins.
    fn describe(
        &mut self,
        test: TestId,
        shrunk: &mut Reproducer,
        input: &[Step],
        signatures: &Signatures,
    ) -> Result<()> {
        let (context, cause) = (self.context, shrunk.signature.cause);
        let harness = context.harness();
        let is_widened = harness.settings.campaign.shrink_limit > 0
            && !context.phases.shrinking.is_cancelled()
            && harness.tests[test.0].kind != TestKind::Profit
            && !matches!(
                cause,
                Cause::OutOfGas | Cause::Custom | Cause::NoRevert | Cause::Destruction
            );
        if !is_widened && context.accepted.is_none() {
            return Ok(());
        }
        let place = or_interrupted(self.confirming()?.place_of(test, cause, &shrunk.sequence));
        let place = place?.flatten();
        if let Some(accepted) = &context.accepted {
            shrunk.known = accepted.accepts(harness, test, shrunk, input, place.as_ref());
        }
        if is_widened {
            or_interrupted(self.add_margins(test, shrunk, signatures, place.as_ref()))?;
        }
        Ok(())
    }

    fn add_margins(
        &mut self,
        test: TestId,
        shrunk: &mut Reproducer,
        signatures: &Signatures,
        place: Option<&Place>,
    ) -> Result<()> {
        let (context, smallest) = (self.context, &shrunk.sequence);
        let (harness, executor) =
            (&context.executors.harness, context.executors.start(&context.phases.shrinking)?);
        let mut gauge =
            Gauge::new(executor, (test, shrunk.signature), signatures, smallest, place)?;
        let Some(least) = gauge.measure(smallest)? else { return Ok(()) };
        shrunk.margin = Some(least);

        let (campaign, constants) = (&harness.settings.campaign, context.constants.clone());
        let mut generator =
            Generator::new(harness.clone(), constants, Techniques::default(), campaign.seed);
        let mut worst = (smallest.clone(), least);
        let widened =
            widen(&mut gauge, &mut generator, smallest, &mut worst, campaign.shrink_limit);
        self.work += gauge.work;
        or_interrupted(widened)?;
        let (mut sequence, margin) = worst;
        if margin.gap > least.gap {
            let executor = self.confirming()?;
            executor.sign_all(&mut sequence, signatures)?;
            if let Confirmation::Confirmed(seen) =
                confirm(executor, &failure_of(test, shrunk), &sequence)?
            {
                shrunk.worst = Some(Worst { reason: seen.reason, margin, sequence });
            }
        }
        Ok(())
    }

    /// Examines the sequences that waited for a test's failures to be shrunk.
    fn examine_waiting(&mut self, test: TestId, at_call: u64) -> Result<()> {
        while let Some(steps) = self.context.registry.next_waiting(test) {
            let executor = self.confirming()?;
            let findings = or_interrupted(executor.replay(&steps, SequenceEnd::CutShort))?;
            executor.chain().observers().clear();
            let at_end = findings.into_iter().flatten().filter(|(done, _)| *done == steps.len());
            let failures =
                at_end.filter_map(|(_, it)| it.failure().filter(|it| it.test == test).cloned());
            self.examine_all(failures.map(|failure| UnconfirmedFailure {
                failure,
                sequence: steps.clone().into(),
                at_call,
            }))?;
        }
        Ok(())
    }

    fn conclude_optimum(&mut self, test: TestId, sequence: Vec<Step>) -> Result<()> {
        let registry = &self.context.registry;
        let Some((best, _)) = registry.highest_value(test) else { return Ok(()) };
        match confirm_value(self.confirming()?, test, &sequence) {
            Ok(Some(value)) if value >= best => registry.set_optimum(test, value, sequence),
            Ok(value) => {
                let value = value.map_or("nothing".to_owned(), |value| value.to_string());
                let reason = format!("it returned {best}, but {value} when replayed");
                registry.doubt(test, reason, None);
            }
            Err(error) if error.is::<Interrupted>() => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
