//! Runs a sequence or a deployment again, with the tracer.

use std::sync::Arc;

use alloy_primitives::{Address, B256, Bytes};
use anyhow::Result;
use itertools::Itertools;

use super::limits::ReplayLimits;
use super::lines::{Lines, Tone};
use super::text::kind_name;
use super::trace::TracePrinter;
use crate::bytecode::{instructions, op};
use crate::chain::{
    CHEATCODE_ADDRESS, CallTrace, Chain, SourceMapLookup, Status, TracedCall, describe_cheatcode,
};
use crate::executor::{Executor, ExecutorFactory};
use crate::harness::{DeployError, Harness, Rule, TestId, TestKind};
use crate::locate::blame;
use crate::locate::source_maps::{Place, SourceMaps, program};
use crate::providers::{Cause, FailureSignature, SequenceEnd};
use crate::sequence::{Arguments, Step, step_text, value_text};

/// What the reports need from one traced replay of a sequence.
#[derive(Default)]
pub(super) struct TracedReplay {
    /// The numbered steps.
    pub sequence: Lines,
    /// The traces, as verbose as the settings ask.
    pub traces: Lines,
    /// The line that failed.
    pub place: Option<Place>,
    /// The last call, or the evaluation of the test if it has one.
    pub failing_call: Option<FailingCall>,
    /// Whether some called contract uses transient storage, which a Foundry test must then clear.
    pub uses_transient_storage: bool,
    /// Whether some call uses `startPrank`.
    pub starts_prank: bool,
}

/// How the call that shows a failure ended.
pub(super) struct FailingCall {
    pub address: Address,
    pub failure: Option<Status>,
    pub output: Bytes,
    /// The topic of the `AssertionFailed` event, if that is the failure.
    pub event: Option<B256>,
}

/// An executor for replays. Custom tests are left out, since their providers are not at hand.
pub(super) fn executor(limits: &ReplayLimits, harness: &Arc<Harness>) -> Result<Executor> {
    let mut harness = harness.clone();
    if harness.tests.iter().any(|test| test.rule == Rule::Custom) {
        let tests = Arc::make_mut(&mut harness).tests.iter_mut();
        for test in tests.filter(|test| test.rule == Rule::Custom) {
            (test.rule, test.function) = (Rule::Holds, None);
        }
    }
    ExecutorFactory::new(harness, &[]).without_lines().start(&limits.token)
}

/// The steps of `sequence` with their traces, then the trace of `test` in the final state, as
/// styled text. The settings' verbosity decides how much is shown.
pub fn sequence_trace(
    harness: &Arc<Harness>,
    sequence: &[Step],
    test: Option<TestId>,
    limits: ReplayLimits,
) -> String {
    let replay =
        TracedReplay::new(&SourceMaps::new(&harness.build), &limits, harness, sequence, test, None);
    replay.sequence.styled() + &replay.traces.styled()
}

/// The location and trace of a failed deployment, as styled text; `None` for any other error.
pub fn deployment_trace(error: &anyhow::Error) -> Option<String> {
    let DeployError { settings, build, steps, .. } = error.downcast_ref()?;
    let source_maps = SourceMaps::new(build);
    let mut chain = build.new_chain(settings, Arc::default()).ok()?;
    chain.trace_calls(source_maps.clone());
    let mut trace = CallTrace::default();
    for step in steps {
        step.apply(&mut chain, settings).ok()?;
        trace = chain.take_trace();
    }
    let place = match trace.entries.first()?.call()?.failure {
        Some(_) => blame::revert(&source_maps, &trace, 0),
        None => {
            blame::assertion(&trace).and_then(|index| blame::entry(&source_maps, &trace, index))
        }
    };
    let mut lines = TracedReplay { place, ..TracedReplay::default() }.place_lines();
    lines.push(Tone::Heading, "[Execution Trace]");
    lines.append(&TracePrinter::new(&source_maps, &chain, settings).lines(&trace));
    Some(lines.styled())
}

/// Runs the deployment again under the inspector that `inspect` attaches, and hands `visit` the
/// chain after each step.
pub(super) fn redeploy(
    source_maps: &Arc<SourceMaps>,
    limits: &ReplayLimits,
    harness: &Harness,
    inspect: fn(&mut Chain, Arc<dyn SourceMapLookup>),
    mut visit: impl FnMut(&mut Chain),
) -> Result<()> {
    let mut chain = harness.build.new_chain(&harness.settings, limits.token.flag())?;
    inspect(&mut chain, source_maps.clone());
    for step in harness.setup.iter() {
        step.apply(&mut chain, &harness.settings)?;
        visit(&mut chain);
    }
    Ok(())
}

pub(super) fn starts_prank(trace: &CallTrace) -> bool {
    calls(trace).filter(|call| call.address == CHEATCODE_ADDRESS).any(|call| {
        describe_cheatcode(&call.input, &[]).is_some_and(|call| call.name == "startPrank")
    })
}

fn calls(trace: &CallTrace) -> impl Iterator<Item = &TracedCall> {
    trace.entries.iter().filter_map(|entry| entry.call())
}

impl TracedReplay {
    pub fn new(
        source_maps: &Arc<SourceMaps>,
        limits: &ReplayLimits,
        harness: &Arc<Harness>,
        steps: &[Step],
        test: Option<TestId>,
        signature: Option<FailureSignature>,
    ) -> Self {
        Self::run(source_maps, limits, harness, steps, test, signature).unwrap_or_else(|error| {
            let mut replay = Self::default();
            replay.sequence.push(Tone::Heading, "[Call Sequence]");
            for (number, step) in (1..).zip(steps) {
                let step = step_text(&harness.build.catalog, step);
                replay.sequence.push(Tone::Plain, format!("{number}) {step}"));
            }
            replay.traces.push(Tone::Warning, format!("No trace: {error:#}"));
            replay
        })
    }

    fn run(
        source_maps: &Arc<SourceMaps>,
        limits: &ReplayLimits,
        harness: &Arc<Harness>,
        steps: &[Step],
        test: Option<TestId>,
        signature: Option<FailureSignature>,
    ) -> Result<Self> {
        let (mut replay, mut executor) = (Self::default(), executor(limits, harness)?);
        let traces_all = harness.settings.output.trace_verbosity >= 2;
        executor.chain().trace_calls(source_maps.clone());
        replay.sequence.push(Tone::Heading, "[Call Sequence]");
        if steps.is_empty() {
            replay.sequence.push(Tone::Faint, "(no calls: the state after deployment)");
        }
        let mut trace = CallTrace::default();
        limits.run(&mut executor, steps, |executor, index, _| {
            let (number, step, chain) = (index + 1, &steps[index], executor.chain());
            trace = chain.take_trace();
            let line = step_line(harness, chain, step);
            replay.sequence.push(Tone::Plain, format!("{number}) {line}"));
            let heading = match traces_all {
                true => Some(format!("[Execution Trace] of step {number}")),
                false => (number == steps.len()).then(|| "[Execution Trace]".to_owned()),
            };
            replay.note(source_maps, harness, chain, &trace, heading);
            Ok(())
        })?;
        let evaluated = test.filter(|test| {
            let test = &harness.tests[test.0];
            test.kind != TestKind::Assertion && test.function.is_some()
        });
        if let Some(test) = evaluated {
            executor.filter().focus(Some(test), None);
            limits.timed(|| executor.check())?;
            limits.timed(|| executor.finish(SequenceEnd::FullRun))?;
            trace = executor.chain().take_trace();
            let heading =
                format!("[{} Test Execution Trace]", kind_name(harness.tests[test.0].kind));
            replay.note(source_maps, harness, executor.chain(), &trace, Some(heading));
        }
        if let Some(signature) = signature {
            replay.find_failure(source_maps, harness, &trace, signature.cause);
            let function = test.and_then(|test| harness.tests[test.0].function);
            let function = function.map(|function| &harness.build.catalog[function]);
            replay.place = replay
                .place
                .or_else(|| source_maps.declaration(function?.artifact, &function?.name));
        }
        Ok(replay)
    }

    /// Records which features `trace` uses, and appends the trace under `heading` if there is one.
    fn note(
        &mut self,
        source_maps: &SourceMaps,
        harness: &Harness,
        chain: &Chain,
        trace: &CallTrace,
        heading: Option<String>,
    ) {
        self.starts_prank |= starts_prank(trace);
        self.uses_transient_storage |=
            calls(trace).filter_map(|call| call.map_id).unique().any(|map_id| {
                let (artifact, kind) = program(map_id);
                let code =
                    instructions(&source_maps.project().artifacts[artifact].code(kind).bytes);
                // Data in the bytecode may look like a `TSTORE`, but has no source location.
                code.filter(|it| it.opcode == op::TSTORE)
                    .any(|it| source_maps.locate(map_id, it.pc as u32).is_some())
            });
        if let Some(heading) = heading.filter(|_| !trace.entries.is_empty()) {
            self.traces.push(Tone::Heading, heading);
            self.traces
                .append(&TracePrinter::new(source_maps, chain, &harness.settings).lines(trace));
        }
    }

    fn find_failure(
        &mut self,
        source_maps: &SourceMaps,
        harness: &Harness,
        trace: &CallTrace,
        cause: Cause,
    ) {
        // A property is evaluated on each instance of its contract, so find the call that failed.
        let tops = trace.entries.iter().enumerate().filter(|(_, entry)| entry.depth == 0);
        let tops = tops.filter_map(|(index, entry)| Some((index, entry.call()?)));
        let Some((index, call)) = tops.find_or_first(|(_, call)| match cause {
            Cause::NoRevert => call.failure.is_none(),
            _ => call.failure.is_some() || call.output.last() == Some(&0),
        }) else {
            return;
        };
        let event = blame::events(trace).filter(|_| cause == Cause::Event).find(|(_, log)| {
            let declarations = harness.build.event_declarations(log);
            declarations.first().is_some_and(|it| it.name == "AssertionFailed")
        });
        let at_entry = |index: Option<usize>| blame::entry(source_maps, trace, index?);
        self.place = match cause {
            Cause::Custom => None,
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
        self.failing_call = Some(FailingCall {
            address: call.address,
            failure: call.failure,
            output: call.output.clone(),
            event: event.and_then(|(_, log)| log.topics().first().copied()),
        });
    }

    /// The failing `file:line`, and the source text of that line.
    pub fn place_lines(&self) -> Lines {
        let mut lines = Lines::default();
        if let Some(place) = &self.place {
            lines.push(Tone::Note, format!("Location: {place}"));
            lines.push(Tone::Plain, format!("{:>8} | {}", place.line, place.text));
        }
        lines
    }
}

/// A step as Medusa prints it, given the chain after it.
fn step_line(harness: &Harness, chain: &Chain, step: &Step) -> String {
    let (catalog, block, time) = (&harness.build.catalog, chain.block_number(), chain.timestamp());
    let Step::Call(call) = step else {
        return format!("{} (block={block}, time={time})", step_text(catalog, step));
    };
    let arguments = match call.arguments(catalog) {
        Arguments::Values(values) => values.iter().map(value_text).join(", "),
        Arguments::Raw(bytes) => format!("raw {}", Bytes::from(bytes)),
    };
    format!(
        "{}({arguments}) (block={block}, time={time}, gas={}, gasprice={}, value={}, sender={})",
        catalog[call.function].full_name(),
        harness.settings.calls.gas_limit,
        call.gas_price,
        call.value,
        super::trace::short_address(call.sender),
    )
}
