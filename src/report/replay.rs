//! Runs a sequence or a deployment again, with the tracer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use alloy_primitives::aliases::I512;
use alloy_primitives::{Address, B256, Selector};
use anyhow::Result;
use itertools::Itertools;

use super::changes::Survey;
use super::forge_needs::ForgeNeeds;
use super::limits::ReplayLimits;
use super::lines::{Lines, Tone};
use super::names::Names;
use super::steps::{medusa_line, readable_lines};
use super::text::{Audience, kind_name};
use super::trace::trace_lines;
use super::values::ValuePrinter;
use crate::bytecode::{instructions, op};
use crate::chain::{CallTrace, CallbackRecord, Chain, SourceMapLookup, TracedCall};
use crate::executor::{Executor, ExecutorFactory};
use crate::harness::{Build, DeployError, Harness, Rule, TestId};
use crate::locate::{Place, SourceMaps, blame};
use crate::providers::{Cause, granted, taken_over};
use crate::sequence::{Step, step_text};

/// What all replays of one run share.
pub(super) struct ReplayContext {
    pub source_maps: Arc<SourceMaps>,
    pub limits: ReplayLimits,
}

/// What the reports need from one traced replay of a sequence.
#[derive(Default)]
pub(super) struct TracedReplay {
    /// The numbered steps, for people to read.
    pub sequence: Lines,
    /// The same steps as Medusa prints them.
    pub medusa_sequence: Lines,
    /// The balances and variables that the steps change.
    pub changes: Lines,
    /// The index of the step that does the damage.
    pub damage: Option<usize>,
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
    audience: Audience,
) -> String {
    let replay = ReplayContext::new(&harness.build, limits).trace(harness, sequence, test, None);
    replay.lines(audience).styled()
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
    lines.append(&trace_lines(&source_maps, &Names::of_labels(&chain), settings, &trace));
    Some(lines.styled())
}

fn calls(trace: &CallTrace) -> impl Iterator<Item = &TracedCall> {
    trace.entries.iter().filter_map(|entry| entry.call())
}

impl ReplayContext {
    pub fn new(build: &Arc<Build>, limits: ReplayLimits) -> Self {
        Self { source_maps: SourceMaps::new(build), limits }
    }

    /// The context for replaying corpora, whose time limit begins now and cancels no other replay.
    pub fn for_corpora(&self) -> Self {
        let limits = ReplayLimits { token: self.limits.token.child(), ..self.limits.clone() };
        limits.coverage.inspect(|&limit| limits.token.cancel_after(limit));
        Self { source_maps: self.source_maps.clone(), limits }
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

    /// Runs `steps` from the initial state, and traces only the last. The chain's observers then
    /// hold that step's comparisons.
    pub fn trace_last(&self, executor: &mut Executor, steps: &[Step]) -> Result<CallTrace> {
        let Some((last, before)) = steps.split_last() else { return Ok(CallTrace::default()) };
        executor.reset();
        executor.chain().observers().log_none();
        self.limits.run(executor, before, |_, _, _| Ok(()))?;
        executor.chain().observers().clear();
        executor.chain().observers().log_all(true);
        executor.chain().trace_calls(self.source_maps.clone());
        let executed = self.limits.timed(|| executor.execute(last));
        let trace = executor.chain().take_trace();
        executor.chain().pause_inspector(true);
        executor.chain().set_shortcuts(true);
        executor.findings();
        executed.map(|_| trace)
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
            let names = Names::default();
            replay.sequence =
                readable_lines(harness, ValuePrinter::new(&harness.build, &names), steps, None);
            for (number, step) in (1..).zip(steps) {
                let text = step_text(&harness.build.catalog, step);
                replay.medusa_sequence.push(Tone::Plain, format!("{number}) {text}"));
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
        let Survey { names, last_writer, changes } = self.survey(harness, steps, test_id)?;
        let (mut replay, mut executor) =
            (TracedReplay { changes, ..Default::default() }, self.executor(harness)?);
        let test = test_id.map(|id| (id, &harness.tests[id.0]));
        let evaluated = test.filter(|it| it.1.is_evaluated());
        let is_whole = harness.settings.output.trace_verbosity >= 2;
        let lines_of =
            |trace: &CallTrace| trace_lines(source_maps, &names, &harness.settings, trace);
        executor.chain().trace_calls(source_maps.clone());
        let (mut trace, mut shown) = (CallTrace::default(), Vec::new());
        limits.run(&mut executor, steps, |executor, index, execution| {
            let proxy = steps[index].call().and_then(|it| executor.proxy_of(it)).cloned();
            let chain = executor.chain();
            trace = chain.take_trace();
            let line = medusa_line(harness, chain, &steps[index], proxy.as_ref());
            replay.medusa_sequence.push(Tone::Plain, format!("{}) {line}", index + 1));
            let was_made = execution.outcome.is_some();
            replay.callbacks.push(if was_made { chain.callbacks().to_vec() } else { Vec::new() });
            replay.note_features(source_maps, &trace);
            if is_whole || index + 1 == steps.len() || Some(index) == last_writer {
                shown.push((index, lines_of(&trace)));
            }
            Ok(())
        })?;
        // A last call that only checks leaves the damage to an earlier one.
        let is_check = evaluated.is_some()
            || test.is_some_and(|it| it.1.function.is_some()) && only_checks(harness, &trace);
        let damage = if is_check { last_writer } else { steps.len().checked_sub(1) };
        for (index, lines) in &shown {
            if is_whole || index + 1 < steps.len() && Some(*index) == damage {
                replay
                    .traces
                    .append_section(&format!("[Execution Trace] of step {}", index + 1), lines);
            } else if index + 1 == steps.len() {
                replay.traces.append_section("[Execution Trace]", lines);
            }
        }
        replay.damage = damage.filter(|_| cause.is_some());
        let printer = ValuePrinter::new(&harness.build, &names);
        let marked = replay
            .damage
            .filter(|_| steps.len() > 1 && test.is_some_and(|it| it.1.rule != Rule::Maximize));
        replay.sequence = readable_lines(harness, printer, steps, marked);
        if let Some(holdings) = &harness.holdings {
            replay.granted =
                (0..holdings.assets.len()).map(|it| granted(executor.chain(), it)).collect();
            replay.taken_over = taken_over(executor.chain());
        }
        if let Some((id, test)) = evaluated {
            limits.timed(|| executor.evaluate(id))?;
            trace = executor.chain().take_trace();
            replay.note_features(source_maps, &trace);
            let heading = format!("[{} Test Execution Trace]", kind_name(test.kind));
            replay.traces.append_section(&heading, &lines_of(&trace));
        }
        if let Some((test, cause)) = test_id.zip(cause)
            && let Some(failing) = executor.failing_call(source_maps, &trace, test, cause, steps)
        {
            replay.failing_call = trace.entries[failing.index].call().cloned();
            (replay.failing_inner, replay.failing_event) = (failing.inner, failing.event);
            replay.place = failing.place;
        }
        Ok(replay)
    }
}

/// Whether a traced call writes nothing but the ghost variables of a harness.
fn only_checks(harness: &Harness, trace: &CallTrace) -> bool {
    let artifacts = &harness.build.project.artifacts;
    let is_alone = harness.deployed.iter().filter(|it| !artifacts[it.1].is_library).count() == 1;
    let target = calls(trace).next().map(|it| it.address);
    calls(trace).all(|it| !it.stores || !is_alone && Some(it.address) == target)
}

impl TracedReplay {
    /// The steps, the traces and the changes. A script finds Medusa's steps just before the traces.
    pub fn lines(&self, audience: Audience) -> Lines {
        let mut lines = Lines::default();
        lines.push(Tone::Heading, "[Call Sequence]");
        let is_for_scripts = audience == Audience::Scripts && self.medusa_sequence.len() > 0;
        lines.append(if is_for_scripts { &self.medusa_sequence } else { &self.sequence });
        lines.append(&self.traces);
        if is_for_scripts {
            lines.append_section("[Steps]", &self.sequence);
        }
        lines.append_section("[State Changes]", &self.changes);
        lines
    }

    /// The steps alone, under their heading.
    pub fn steps(&self) -> Lines {
        let mut lines = Lines::default();
        lines.append_section("[Call Sequence]", &self.sequence);
        lines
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
