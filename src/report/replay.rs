//! Runs a sequence or a deployment again, with the tracer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use alloy_dyn_abi::DynSolValue;
use alloy_json_abi::Param;
use alloy_primitives::aliases::I512;
use alloy_primitives::{Address, B256, Selector};
use anyhow::Result;
use itertools::Itertools;

use super::forge_needs::ForgeNeeds;
use super::limits::ReplayLimits;
use super::lines::{Lines, Tone};
use super::text::kind_name;
use super::trace::{short_address, trace_lines};
use crate::bytecode::{instructions, op};
use crate::chain::{
    CallKind, CallTrace, CallbackRecord, Chain, InnerOutcome, SourceMapLookup, Status, TracedCall,
};
use crate::executor::{Executor, ExecutorFactory};
use crate::harness::{
    Build, DeployError, Harness, Proxy, Rule, Test, TestId, TestKind, error_message, panic_code,
};
use crate::locate::{Place, SourceMaps, blame};
use crate::providers::{Cause, SequenceEnd, granted, taken_over};
use crate::sequence::{Arguments, Step, arguments_text, callback_lines, step_text, value_text};

/// What all replays of one run share.
pub(super) struct ReplayContext {
    pub source_maps: Arc<SourceMaps>,
    pub limits: ReplayLimits,
}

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
    pub failing_call: Option<TracedCall>,
    /// The topic of the `AssertionFailed` event, if that is the failure.
    pub failing_event: Option<B256>,
    /// Whether some called contract uses transient storage, which a Foundry test must then clear.
    pub uses_transient_storage: bool,
    /// What the sequence, without the deployment, needs of a Foundry test.
    pub needs: ForgeNeeds,
    /// By asset: what a Foundry test gives the senders, which is no profit.
    pub granted: Vec<I512>,
    /// The contracts that the last call took over.
    pub taken_over: Vec<(Address, Cause)>,
    /// The calls to the attacker in each step.
    pub callbacks: Vec<Vec<CallbackRecord>>,
    /// The [number](crate::Call::walk) of `failing_call` in the last step, if the attacker made it.
    pub failing_inner: Option<usize>,
    /// Each account that was called, with the selectors that it was called with.
    pub called: BTreeMap<Address, BTreeSet<Selector>>,
}

/// The steps of `sequence` with their traces, then the trace of `test` in the final state, as
/// styled text. The settings' verbosity decides how much is shown.
pub fn sequence_trace(
    harness: &Arc<Harness>,
    sequence: &[Step],
    test: Option<TestId>,
    limits: ReplayLimits,
) -> String {
    let replay = ReplayContext::new(&harness.build, limits).trace(harness, sequence, test, None);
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
        None => blame::assertion(&trace).and_then(|at| blame::entry(&source_maps, &trace, at)),
    };
    let mut lines = TracedReplay { place, ..TracedReplay::default() }.place_lines();
    lines.push(Tone::Heading, "[Execution Trace]");
    lines.append(&trace_lines(&source_maps, &chain, settings, &trace));
    Some(lines.styled())
}

fn calls(trace: &CallTrace) -> impl Iterator<Item = &TracedCall> {
    trace.entries.iter().filter_map(|entry| entry.call())
}

impl ReplayContext {
    pub fn new(build: &Arc<Build>, limits: ReplayLimits) -> Self {
        Self { source_maps: SourceMaps::new(build), limits }
    }

    /// An executor for replays. Custom tests are left out, since their providers are not at hand.
    pub fn executor(&self, harness: &Arc<Harness>) -> Result<Executor> {
        let mut harness = harness.clone();
        for index in 0..harness.tests.len() {
            if harness.tests[index].rule == Rule::Custom {
                let test = &mut Arc::make_mut(&mut harness).tests[index];
                (test.rule, test.function) = (Rule::Holds, None);
            }
        }
        ExecutorFactory::new(harness, &[]).without_lines().start(&self.limits.token)
    }

    /// Runs the deployment again under the inspector that `inspect` attaches, and hands `visit` the
    /// chain after each step.
    pub fn redeploy(
        &self,
        harness: &Harness,
        inspect: fn(&mut Chain, Arc<dyn SourceMapLookup>),
        mut visit: impl FnMut(&mut Chain),
    ) -> Result<()> {
        let mut chain = harness.build.new_chain(&harness.settings, self.limits.token.flag())?;
        inspect(&mut chain, self.source_maps.clone());
        for step in harness.setup.iter() {
            step.apply(&mut chain, &harness.settings)?;
            visit(&mut chain);
        }
        Ok(())
    }

    /// Traces `steps` and then `test`, and locates the failure if its `cause` is given. If the
    /// replay fails, the result only lists the steps.
    pub fn trace(
        &self,
        harness: &Arc<Harness>,
        steps: &[Step],
        test: Option<TestId>,
        cause: Option<Cause>,
    ) -> TracedReplay {
        self.try_trace(harness, steps, test, cause).unwrap_or_else(|error| {
            let mut replay = TracedReplay::default();
            replay.sequence.push(Tone::Heading, "[Call Sequence]");
            for (number, step) in (1..).zip(steps) {
                replay.list(harness, number, step, step_text(&harness.build.catalog, step));
            }
            replay.traces.push(Tone::Warning, format!("No trace: {error:#}"));
            replay
        })
    }

    fn try_trace(
        &self,
        harness: &Arc<Harness>,
        steps: &[Step],
        test_id: Option<TestId>,
        cause: Option<Cause>,
    ) -> Result<TracedReplay> {
        let Self { source_maps, limits } = self;
        let (mut replay, mut executor) = (TracedReplay::default(), self.executor(harness)?);
        let test = test_id.map(|id| &harness.tests[id.0]);
        let show = |lines: &mut Lines, heading: &str, chain: &Chain, trace: &CallTrace| {
            if !trace.entries.is_empty() {
                lines.push(Tone::Heading, heading);
                lines.append(&trace_lines(source_maps, chain, &harness.settings, trace));
            }
        };
        executor.chain().trace_calls(source_maps.clone());
        replay.sequence.push(Tone::Heading, "[Call Sequence]");
        if steps.is_empty() {
            replay.sequence.push(Tone::Faint, "(no calls: the state after deployment)");
        }
        let mut trace = CallTrace::default();
        limits.run(&mut executor, steps, |executor, index, execution| {
            let proxy = steps[index].call().and_then(|it| executor.proxy_of(it)).cloned();
            let (number, chain) = (index + 1, executor.chain());
            trace = chain.take_trace();
            let line = step_line(harness, chain, &steps[index], proxy.as_ref());
            replay.list(harness, number, &steps[index], line);
            let was_made = execution.outcome.is_some();
            replay.callbacks.push(if was_made { chain.callbacks().to_vec() } else { Vec::new() });
            replay.note_features(source_maps, &trace);
            if harness.settings.output.trace_verbosity >= 2 {
                let heading = format!("[Execution Trace] of step {number}");
                show(&mut replay.traces, &heading, chain, &trace);
            } else if number == steps.len() {
                show(&mut replay.traces, "[Execution Trace]", chain, &trace);
            }
            Ok(())
        })?;
        if let Some(holdings) = &harness.holdings {
            replay.granted =
                (0..holdings.assets.len()).map(|it| granted(executor.chain(), it)).collect();
            replay.taken_over = taken_over(executor.chain());
        }
        if let Some(test) =
            test.filter(|it| it.kind != TestKind::Assertion && it.function.is_some())
        {
            executor.filter().focus(test_id, None);
            limits.timed(|| executor.check())?;
            limits.timed(|| executor.finish(SequenceEnd::FullRun))?;
            trace = executor.chain().take_trace();
            replay.note_features(source_maps, &trace);
            let heading = format!("[{} Test Execution Trace]", kind_name(test.kind));
            show(&mut replay.traces, &heading, executor.chain(), &trace);
        }
        if let Some(cause) = cause {
            let outcomes = executor.chain().inner_outcomes();
            let inner = test.and_then(|test| failed_inner_call(test, cause, steps, outcomes));
            let index = inner.and_then(|inner| trace.inner_calls().nth(inner.order));
            replay.failing_inner = index.and(inner).map(|inner| inner.number);
            replay.find_failure(source_maps, &trace, cause, index);
            let function = test.and_then(|test| test.function).map(|id| &harness.build.catalog[id]);
            let declaration = || source_maps.declaration(function?.artifact, &function?.name);
            replay.place = replay.place.or_else(declaration);
        }
        Ok(replay)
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

impl TracedReplay {
    /// Lists a step as `line`, and below it what the attacker does.
    fn list(&mut self, harness: &Harness, number: usize, step: &Step, line: String) {
        self.sequence.push(Tone::Plain, format!("{number}) {line}"));
        let attacker = harness.attacker.map(|it| it.address);
        for line in callback_lines(&harness.build.catalog, step, number, attacker) {
            self.sequence.push(Tone::Plain, line);
        }
    }

    /// Records the features of `trace` that a Foundry test must allow for.
    fn note_features(&mut self, source_maps: &SourceMaps, trace: &CallTrace) {
        let has_tstore = |map_id| {
            // Data in the bytecode may look like a `TSTORE`, but has no source location.
            instructions(&source_maps.code(map_id).bytes).any(|it| {
                it.opcode == op::TSTORE && source_maps.locate(map_id, it.pc as u32).is_some()
            })
        };
        self.needs.note(trace);
        for call in calls(trace) {
            let selector = call.input.first_chunk().map(Selector::from);
            self.called.entry(call.address).or_default().extend(selector);
        }
        self.uses_transient_storage |=
            calls(trace).filter_map(|it| it.map_id).unique().any(has_tstore);
    }

    /// `inner` is the index of the attacker's call that failed, if one did.
    fn find_failure(
        &mut self,
        source_maps: &SourceMaps,
        trace: &CallTrace,
        cause: Cause,
        inner: Option<usize>,
    ) {
        // A property is evaluated on each instance of its contract, so find the call that failed.
        let tops = trace
            .entries
            .iter()
            .enumerate()
            .filter(|(index, entry)| inner.map_or(entry.depth == 0, |it| it == *index));
        let tops = tops.filter_map(|(index, entry)| Some((index, entry.call()?)));
        let Some((index, call)) = tops.find_or_first(|(_, call)| match cause {
            Cause::NoRevert => call.failure.is_none(),
            _ => call.failure.is_some() || call.output.last() == Some(&0),
        }) else {
            return;
        };
        let event = blame::events(trace).filter(|_| cause == Cause::Event).find(|(_, log)| {
            let declarations = source_maps.build.event_declarations(log);
            declarations.first().is_some_and(|it| it.name == "AssertionFailed")
        });
        let at_entry = |index: Option<usize>| blame::entry(source_maps, trace, index?);
        self.place = match cause {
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
        self.failing_call = Some(call.clone());
        self.failing_event = event.and_then(|(_, log)| log.topics().first().copied());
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
fn step_line(harness: &Harness, chain: &Chain, step: &Step, proxy: Option<&Proxy>) -> String {
    let (catalog, block, time) = (&harness.build.catalog, chain.block_number(), chain.timestamp());
    let Step::Call(call) = step else {
        return format!("{} (block={block}, time={time})", step_text(catalog, step));
    };
    let arguments = match call.arguments(catalog) {
        Arguments::Values(values) => {
            let params = values.iter().zip(&catalog[call.function].params);
            params.map(|(value, param)| argument_text(value, param)).join(", ")
        }
        Arguments::Raw(_) => arguments_text(catalog, call),
    };
    let through = proxy.map_or(String::new(), |proxy| {
        let name =
            proxy.artifact.map_or("the proxy", |it| &harness.build.project.artifacts[it].name);
        format!(" through {name} at {}", proxy.address)
    });
    format!(
        "{}({arguments}) (block={block}, time={time}, gas={}, gasprice={}, value={}, sender={}){through}",
        catalog[call.function].full_name(),
        harness.settings.calls.gas_limit,
        call.gas_price,
        call.value,
        short_address(call.sender),
    )
}

/// A value with its structs in Medusa's braces, since scripts end the arguments at a parenthesis.
fn argument_text(value: &DynSolValue, param: &Param) -> String {
    match value {
        DynSolValue::Tuple(fields) => {
            let field =
                |(value, it): (_, &Param)| format!("{}: {}", it.name, argument_text(value, it));
            format!("{{{}}}", fields.iter().zip(&param.components).map(field).join(", "))
        }
        DynSolValue::Array(items) | DynSolValue::FixedArray(items) => {
            format!("[{}]", items.iter().map(|item| argument_text(item, param)).join(", "))
        }
        _ => value_text(value),
    }
}
