//! Finds the call and the source line of a failure in its trace.

use alloy_primitives::B256;
use anyhow::Result;
use itertools::Itertools;

use super::Executor;
use crate::chain::{CallKind, CallTrace, InnerOutcome, Status, TracedCall};
use crate::harness::{Test, TestId, TestKind, error_message, panic_code};
use crate::locate::{Place, SourceMaps, blame};
use crate::providers::{Cause, SequenceEnd};
use crate::sequence::Step;

/// The call of a trace that shows a failure.
pub struct FailingCall {
    /// Its index in the trace.
    pub index: usize,
    /// Its [number](crate::Call::walk) in the last step, if the attacker made it.
    pub inner: Option<usize>,
    /// The topic of the `AssertionFailed` event, if that is the failure.
    pub event: Option<B256>,
    /// The line that failed, or else the declaration of the test.
    pub place: Option<Place>,
}

impl Test {
    /// Whether the test is judged by calling its function after the last step.
    pub(crate) fn is_evaluated(&self) -> bool {
        self.kind != TestKind::Assertion && self.function.is_some()
    }
}

impl Executor {
    /// The line at which `steps` fail a test by `cause`. Only the deciding transaction is traced.
    pub fn place_of(&self, id: TestId, cause: Cause, steps: &[Step]) -> Result<Option<Place>> {
        let Some(source_maps) = self.factory.source_maps() else { return Ok(None) };
        let mut executor = self.factory.without_lines().start(self.token())?;
        let test = &self.harness().tests[id.0];
        let traced = usize::from(!test.is_evaluated());
        let (earlier, last) = steps.split_at(steps.len().saturating_sub(traced));
        executor.run(earlier, |_, _, _| Ok(()))?;
        executor.chain().trace_calls(source_maps.clone());
        executor.run(last, |_, _, _| Ok(()))?;
        if test.is_evaluated() {
            executor.evaluate(id)?;
        }
        let trace = executor.chain().take_trace();
        Ok(executor.failing_call(source_maps, &trace, id, cause, steps).and_then(|it| it.place))
    }

    /// Evaluates one test's function in the present state.
    pub fn evaluate(&mut self, test: TestId) -> Result<u64> {
        self.filter().focus(Some(test));
        Ok(self.check_all()? + self.finish(SequenceEnd::FullRun)?)
    }

    /// Finds a failure in the `trace` of the last of `steps`, or of the test's evaluation after it.
    pub fn failing_call(
        &mut self,
        source_maps: &SourceMaps,
        trace: &CallTrace,
        test: TestId,
        cause: Cause,
        steps: &[Step],
    ) -> Option<FailingCall> {
        let harness = self.harness().clone();
        let test = &harness.tests[test.0];
        let inner = failed_inner_call(test, cause, steps, self.chain().inner_outcomes())
            .and_then(|it| Some((trace.inner_calls().nth(it.order)?, it.number)));
        // A property is evaluated on each instance of its contract, so find the call that failed.
        let entries = trace.entries.iter().enumerate();
        let tops = entries.filter(|(at, it)| inner.map_or(it.depth == 0, |inner| inner.0 == *at));
        let tops = tops.filter_map(|(index, entry)| Some((index, entry.call()?)));
        let (index, call) = tops.find_or_first(|(_, call)| match cause {
            Cause::NoRevert => call.failure.is_none(),
            _ => call.failure.is_some() || call.output.last() == Some(&0),
        })?;
        let event = blame::events(trace).filter(|_| cause == Cause::Event).find(|(_, log)| {
            let declarations = harness.build.event_declarations(log);
            declarations.first().is_some_and(|it| it.name == "AssertionFailed")
        });
        let at_entry = |index: Option<usize>| blame::entry(source_maps, trace, index?);
        let place = match cause {
            Cause::Custom | Cause::Profit | Cause::Purchase => None,
            Cause::Delegation => at_entry(trace.entries.iter().rposition(|entry| {
                let lends_code = |it: &TracedCall| {
                    matches!(it.kind, Some(CallKind::DelegateCall | CallKind::CallCode))
                };
                entry.call().is_some_and(|it| lends_code(it) && it.map_id.is_none())
            })),
            Cause::Event => at_entry(event.map(|(index, _)| index)),
            Cause::NotTrue | Cause::NoRevert => blame::last_line(source_maps, trace, index),
            Cause::Destruction => {
                let ended =
                    trace.entries.iter().position(|it| it.call().is_some_and(|it| it.destroyed));
                ended.and_then(|index| blame::last_line(source_maps, trace, index))
            }
            _ if call.failure.is_none() => at_entry(blame::assertion(trace)),
            _ => blame::revert(source_maps, trace, index),
        };
        let function = test.function.map(|id| &harness.build.catalog[id]);
        let declaration = || source_maps.declaration(function?.artifact, &function?.name);
        Some(FailingCall {
            index,
            inner: inner.map(|(_, number)| number),
            event: event.and_then(|(_, log)| log.topics().first().copied()),
            place: place.or_else(declaration),
        })
    }
}

/// The call of the attacker, in the last of `steps`, that fails `test` by `cause`.
fn failed_inner_call<'a>(
    test: &Test,
    cause: Cause,
    steps: &[Step],
    outcomes: &'a [InnerOutcome],
) -> Option<&'a InnerOutcome> {
    let step = steps.last()?.call().filter(|_| test.kind == TestKind::Assertion)?;
    outcomes.iter().find(|InnerOutcome { number, outcome, .. }| {
        let function = step.walk().nth(*number).map(|call| call.function);
        let has_cause = match cause {
            Cause::Panic(code) => panic_code(&outcome.output) == Some(code),
            Cause::Assertion => outcome.assertion.is_some(),
            Cause::Halt => matches!(outcome.status, Status::Invalid | Status::UnknownOpcode),
            // Of the other reverts, only those that say so are assertions.
            Cause::Revert(_) => error_message(&outcome.output).is_some_and(|message| {
                String::from_utf8_lossy(message).contains("assertion failed")
            }),
            _ => false,
        };
        has_cause && !outcome.succeeded() && (test.function.is_none() || test.function == function)
    })
}
