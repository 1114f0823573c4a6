//! What one worker has learned, and the sequence that it is in.

use std::sync::Arc;

use alloy_primitives::{I256, U256};
use anyhow::Result;

use super::signing::SigningStage;
use super::{CallBudget, FunctionCounters};
use crate::chain::Outcome;
use crate::corpus::{Corpus, Input, SharedPrefix, Testcase};
use crate::executor::{Execution, Executor, ExecutorSnapshot, Position};
use crate::feedback::{CmpLog, Covers, Feature, Feedbacks, GainFeedback, Novelty};
use crate::harness::TestId;
use crate::mutators::{Generator, Random, Technique, percent};
use crate::providers::{Finding, SequenceEnd};
use crate::sequence::{Call, Step};
use crate::triage::UnconfirmedFailure;

/// What a call, or a round of tests, costs apart from its code, in branches.
pub(super) const STEP_EFFORT: u64 = 30;
/// A step and its tests are costly if they take more branches than this.
const COSTLY_EFFORT: u64 = 20_000;

/// How steps are run.
#[derive(Clone, Copy)]
pub struct RunOptions {
    /// Calls use up the call limit and count in the statistics.
    pub counted: bool,
    pub cmplog: CmpLog,
    /// A costly step joins the corpus only for a new edge or a best value.
    pub spares_corpus: bool,
}

impl RunOptions {
    /// For steps that a stage made.
    pub const FUZZ: Self = Self { counted: true, cmplog: CmpLog::Off, spares_corpus: false };
    /// For steps that came from disk, from another node or from another worker.
    pub const REPLAY: Self = Self { counted: false, ..Self::FUZZ };
}

/// What the stages have found and the worker has yet to pass on.
#[derive(Default)]
pub struct Discoveries {
    pub failures: Vec<UnconfirmedFailure>,
    /// Higher values of optimization tests.
    pub values: Vec<(TestId, I256, SharedPrefix)>,
    pub testcases: Vec<NewTestcase>,
}

/// A testcase that the feedbacks found interesting.
pub struct NewTestcase {
    pub testcase: Testcase,
    /// The coverage that it added.
    pub novelty: Novelty,
    /// All of its comparisons were logged and covered when it was found.
    pub(super) traced: bool,
}

/// A point of the present sequence to come back to.
pub(super) struct Cursor(Position, SharedPrefix);

/// The steps that led to the executor's state: `prefix`, then `tail`.
#[derive(Default)]
struct Sequence {
    prefix: SharedPrefix,
    tail: Vec<Step>,
    /// A copy of the state after these steps, if one was made.
    snapshot: Option<Arc<ExecutorSnapshot>>,
    /// How many sequences the worker has begun.
    number: u64,
}

impl Sequence {
    fn steps(&mut self) -> &SharedPrefix {
        self.prefix = self.prefix.extended(std::mem::take(&mut self.tail));
        &self.prefix
    }

    fn replace(&mut self, prefix: SharedPrefix, snapshot: Option<Arc<ExecutorSnapshot>>) {
        (self.prefix, self.snapshot) = (prefix, snapshot);
        self.tail.clear();
    }
}

/// What every stage works on.
pub struct FuzzState {
    pub executor: Executor,
    pub generator: Generator,
    pub corpus: Corpus,
    pub feedbacks: Feedbacks,
    pub budget: CallBudget,
    pub functions: FunctionCounters,
    pub discoveries: Discoveries,
    /// The gas of all steps and tests so far, which sets shrinking's share.
    pub work: u64,
    /// Their branches and comparisons, which unlike gas leave out what caches answered.
    pub(super) effort: u64,
    /// The steps that added coverage so far.
    pub(super) finds: u64,
    pub(super) signing: SigningStage,
    sequence: Sequence,
}

/// What the stages need to know of a step that has run.
pub(super) struct StepResult {
    pub reverted: bool,
    pub changed: bool,
    /// The call was not made, or `vm.assume` discarded it.
    pub discarded: bool,
    /// How many of the logged comparisons are the call's. The tests' follow.
    pub call_comparisons: usize,
}

impl FuzzState {
    pub fn new(
        executor: Executor,
        generator: Generator,
        corpus: Corpus,
        budget: CallBudget,
    ) -> Self {
        let harness = executor.harness();
        let uses_hit_counts = generator.techniques.has(Technique::Counts);
        // A stateless test has one function, and so one context.
        let has_contexts = generator.techniques.has(Technique::Contexts) && !harness.is_stateless;
        let mut feedbacks = Feedbacks::new(harness.tests.len(), uses_hit_counts);
        feedbacks.gains =
            GainFeedback::new(harness).filter(|_| generator.techniques.has(Technique::Gains));
        Self {
            feedbacks: feedbacks.with_contexts(has_contexts),
            signing: SigningStage::new(harness, generator.techniques),
            functions: FunctionCounters::new(&harness.build.catalog),
            executor,
            generator,
            corpus,
            budget,
            discoveries: Discoveries::default(),
            work: 0,
            effort: 0,
            finds: 0,
            sequence: Sequence::default(),
        }
    }

    pub(super) fn rng(&mut self) -> &mut Random {
        self.generator.rng()
    }

    /// True this many times in a hundred.
    pub(super) fn chance(&mut self, chance: u8) -> bool {
        percent(self.rng(), chance)
    }

    pub(super) fn has(&self, technique: Technique) -> bool {
        self.generator.techniques.has(technique)
    }

    /// True this many times in a hundred, unless `technique` is left out.
    pub(super) fn uses(&mut self, technique: Technique, chance: u8) -> bool {
        self.has(technique) && self.chance(chance)
    }

    /// The number of steps in the present sequence.
    pub(super) fn len(&self) -> usize {
        self.sequence.prefix.len() + self.sequence.tail.len()
    }

    pub(super) fn max_len(&self) -> usize {
        self.executor.harness().settings.calls.sequence_length
    }

    /// Begins an empty sequence.
    pub fn restart(&mut self) {
        self.executor.reset();
        self.begin(SharedPrefix::default(), None, &[]);
    }

    /// Begins a sequence with all but the last step of a testcase.
    pub(super) fn resume(&mut self, testcase: &Testcase, options: RunOptions) -> Result<()> {
        let Testcase { input, snapshot } = testcase;
        let Some(state) = snapshot else { return self.run(&input.prefix.to_vec(), options) };
        self.executor.restore(state);
        self.begin(input.prefix.clone(), snapshot.clone(), &input.recent_words);
        Ok(())
    }

    fn begin(
        &mut self,
        prefix: SharedPrefix,
        snapshot: Option<Arc<ExecutorSnapshot>>,
        recent_words: &[U256],
    ) {
        self.sequence.replace(prefix, snapshot);
        self.sequence.number += 1;
        self.generator.begin(recent_words);
        self.budget.batch.sequences += 1;
    }

    /// Begins a sequence with `steps`.
    pub(super) fn run(&mut self, steps: &[Step], options: RunOptions) -> Result<()> {
        self.restart();
        steps.iter().try_for_each(|step| self.push(step.clone(), options))
    }

    /// Runs `steps` from the initial state, and judges their `end`.
    pub fn run_whole(
        &mut self,
        steps: Vec<Step>,
        end: SequenceEnd,
        options: RunOptions,
    ) -> Result<()> {
        self.run(&steps, options)?;
        self.finish_as(steps, end, options)
    }

    /// Runs the last step of a testcase that another worker found.
    pub fn adopt(&mut self, testcase: &Testcase) -> Result<()> {
        self.resume(testcase, RunOptions::REPLAY)?;
        self.evaluate(&testcase.input.last, RunOptions::REPLAY).map(drop)
    }

    pub(super) fn cursor(&mut self) -> Cursor {
        Cursor(self.executor.position(), self.sequence.steps().clone())
    }

    pub(super) fn return_to(&mut self, Cursor(position, steps): &Cursor) {
        if self.len() != steps.len() {
            self.sequence.replace(steps.clone(), None);
        }
        self.executor.revert_to(*position);
    }

    /// Evaluates a step and appends it to the sequence.
    #[inline]
    pub(super) fn push(&mut self, step: Step, options: RunOptions) -> Result<()> {
        let result = self.evaluate(&step, options)?;
        self.append(step, &result);
        Ok(())
    }

    /// Appends a step that was just evaluated. One that changed nothing leaves only its delay.
    #[inline]
    pub(super) fn append(&mut self, step: Step, result: &StepResult) {
        if result.changed || !step.delay().is_zero() {
            let step = if result.changed { self.settle(step) } else { Step::NoCall(step.delay()) };
            self.sequence.tail.push(step);
            self.sequence.snapshot = None;
        }
    }

    /// Executes a step, checks the tests, and keeps the sequence with that step if the feedbacks
    /// find it interesting. The caller then appends the step, or returns to a cursor.
    pub(super) fn evaluate(&mut self, step: &Step, options: RunOptions) -> Result<StepResult> {
        let RunOptions { counted, cmplog, spares_corpus } = options;
        if counted && step.call().is_some() {
            self.budget.take_call()?;
        }
        self.budget.begin_step();
        self.feedbacks.begin_step(step.call().map(|call| call.function));
        let (before, length) = (self.executor.position(), self.len() + 1);
        let gas_before = self.executor.chain().gas_executed();

        self.log_comparisons(cmplog);
        let execution = self.executor.execute(step)?;
        let reverted = execution.reverted();
        let mut effort = self.feedbacks.observe(self.executor.chain(), cmplog, reverted, length);
        let call_comparisons = self.feedbacks.comparisons.len();
        let call = step.call().zip(execution.outcome.as_ref());
        if let Some((call, outcome)) = call {
            self.work += outcome.work;
            if counted {
                self.count(call, outcome);
            }
            if outcome.succeeded() {
                self.learn(call, outcome, &execution);
            }
            if !self.executor.chain().callbacks().is_empty() {
                self.observe_callbacks(call, outcome);
            }
        }

        if let CmpLog::All { tests: false, .. } = cmplog {
            self.log_comparisons(CmpLog::Off);
        }
        let checked = self.executor.check();
        self.collect_findings(Some(step), gas_before, counted);
        self.work += checked?;
        effort +=
            2 * STEP_EFFORT + self.feedbacks.observe(self.executor.chain(), cmplog, false, length);
        self.effort += effort;

        let added_coverage = self.feedbacks.novelty > Novelty::None;
        // The solver's calls are much alike, and would crowd out what the generator remembers.
        let is_solving = matches!(cmplog, CmpLog::All { .. });
        if let Some((call, outcome)) = call.filter(|_| added_coverage || !is_solving) {
            self.generator.note(call, execution.changed, added_coverage, outcome.work);
        }
        if counted && self.feedbacks.novelty == Novelty::Edge {
            self.budget.note_new_edge();
        }
        let is_too_costly = spares_corpus && effort > COSTLY_EFFORT && !self.feedbacks.is_major();
        if !self.feedbacks.features.is_empty() && !is_too_costly {
            let step = if call.is_some() { self.settle(step.clone()) } else { step.clone() };
            self.keep(step, before, reverted, effort, cmplog);
        }
        let discarded = execution.outcome.as_ref().is_none_or(Outcome::discarded);
        Ok(StepResult { reverted, changed: execution.changed, discarded, call_comparisons })
    }

    /// Appends a step, and runs it and perhaps all tests for an inspector to watch. Failures are
    /// reported, but no feedback learns from the step, and it does not count as a fuzzed call.
    pub(super) fn push_unobserved(&mut self, step: &Step, with_tests: bool) -> Result<()> {
        self.budget.begin_step();
        self.log_comparisons(CmpLog::Off);
        self.work += self.executor.execute(step)?.work();
        // Logging all comparisons is what keeps a test from being skipped.
        self.executor.chain().observers().log_all(true);
        let checked = if with_tests { self.executor.check() } else { Ok(0) };
        self.collect_findings(Some(step), 0, false);
        self.executor.chain().observers().clear();
        self.sequence.tail.push(step.clone());
        self.sequence.snapshot = None;
        checked.map(|work| self.work += work)
    }

    /// Makes a fuzzed call and checks the tests, but lets no feedback learn from it. Returns the
    /// edges that it took and the feedbacks have not seen.
    pub(super) fn push_unguided(&mut self, step: Step) -> Result<Vec<u32>> {
        self.budget.take_call()?;
        self.budget.begin_step();
        self.log_comparisons(CmpLog::Off);
        let gas_before = self.executor.chain().gas_executed();
        let execution = self.executor.execute(&step)?;
        if let Some((call, outcome)) = step.call().zip(execution.outcome.as_ref()) {
            self.count(call, outcome);
            if execution.changed && outcome.succeeded() {
                self.functions.note_change(call.function);
            }
        }
        let checked = self.executor.check();
        self.collect_findings(Some(&step), gas_before, true);
        let observers = self.executor.chain().observers();
        let edges = observers.edges().map(|(edge, _)| edge);
        let unseen = edges.filter(|&edge| !self.feedbacks.edges.is_covered(edge)).collect();
        observers.clear();
        self.sequence.tail.push(step);
        self.sequence.snapshot = None;
        self.work += execution.work() + checked?;
        Ok(unseen)
    }

    /// The present sequence.
    pub(super) fn steps(&mut self) -> SharedPrefix {
        self.sequence.steps().clone()
    }

    /// Checks the tests on the present state, and those that judge such an `end` of the sequence.
    pub fn finish(&mut self, end: SequenceEnd, options: RunOptions) -> Result<()> {
        self.log_comparisons(CmpLog::Off);
        self.budget.begin_step();
        let gas_before = self.executor.chain().gas_executed();
        let checked = self.executor.check().and_then(|work| Ok(work + self.executor.finish(end)?));
        self.collect_findings(None, gas_before, options.counted);
        self.executor.chain().observers().clear();
        self.work += checked?;
        Ok(())
    }

    /// Like [`Self::finish`], but a failure gets `steps` as its sequence. They must lead to the
    /// present state, and unlike the present sequence may hold the calls that changed nothing.
    pub(super) fn finish_as(
        &mut self,
        steps: Vec<Step>,
        end: SequenceEnd,
        options: RunOptions,
    ) -> Result<()> {
        self.sequence.replace(steps.into(), None);
        self.finish(end, options)
    }

    #[inline]
    fn log_comparisons(&mut self, cmplog: CmpLog) {
        let observers = self.executor.chain().observers();
        match cmplog {
            CmpLog::Off => observers.log_none(),
            CmpLog::Distances => observers.log_all(false),
            CmpLog::All { .. } => observers.log_all(true),
        }
    }

    #[inline]
    fn count(&mut self, call: &Call, outcome: &Outcome) {
        self.budget.count_call(outcome);
        // The attacker's own calls may fail at will.
        let inner = self.executor.chain().inner_failure().filter(|_| call.callbacks.is_empty());
        let example = || self.sequence.steps().extended(vec![Step::Call(call.clone())]);
        self.functions.count(call.function, outcome, inner, example);
    }

    /// Learns from what a successful call did, before the tests' calls replace that.
    #[inline]
    fn learn(&mut self, call: &Call, outcome: &Outcome, execution: &Execution) {
        if execution.changed {
            self.functions.note_change(call.function);
            let writers = self.executor.chain().inner_outcomes().iter().filter(|it| it.wrote);
            for inner in writers.filter_map(|it| call.walk().nth(it.number)) {
                self.functions.note_change(inner.function);
            }
        }
        let (chain, techniques, before) =
            (self.executor.chain(), self.generator.techniques, execution.before);
        let sequence = techniques.has(Technique::Magnitudes).then_some(self.sequence.number);
        self.feedbacks.observe_writes(chain, before, sequence);
        if let Some(gains) = &mut self.feedbacks.gains {
            gains.observe(chain, before, &mut self.feedbacks.features);
        }
        if techniques.has(Technique::Dictionary) {
            let found = !self.feedbacks.features.is_empty();
            self.generator.values.learn(chain, &call.data, &outcome.output, before, found);
        }
    }

    /// Takes the providers' findings, whose sequence is the present one followed by `last`, and
    /// records the gas that was executed since `gas_before`.
    #[inline]
    fn collect_findings(&mut self, last: Option<&Step>, gas_before: u64, counted: bool) {
        if counted {
            let gas = self.executor.chain().gas_executed().wrapping_sub(gas_before);
            self.budget.batch.gas_executed += gas;
        }
        for finding in self.executor.findings() {
            let mut sequence = || self.sequence.steps().extended(Vec::from_iter(last.cloned()));
            match finding {
                Finding::Failure(failure) => {
                    let (sequence, at_call) = (sequence(), self.budget.campaign_calls());
                    let unconfirmed = UnconfirmedFailure { failure, sequence, at_call };
                    self.discoveries.failures.push(unconfirmed);
                }
                Finding::Value { test, value } => {
                    let order = self.feedbacks.optima.note(test.0, value);
                    // Moving along a plateau may lead to its far side.
                    if order.is_gt() || (order.is_eq() && percent(self.generator.rng(), 1)) {
                        self.feedbacks.features.push(Feature::Best { test: test.0 });
                    }
                    if order.is_gt() {
                        self.discoveries.values.push((test, value, sequence()));
                    }
                }
            }
        }
    }

    /// Makes a testcase of the present sequence and `last`, which was run from `before`.
    #[cold]
    fn keep(&mut self, last: Step, before: Position, reverted: bool, effort: u64, cmplog: CmpLog) {
        let (prefix, recent_words) =
            (self.sequence.steps().clone(), self.generator.values.dictionary.recent[..].into());
        let input = Arc::new(Input { prefix, last, reverted, recent_words });
        let is_guided = self.executor.harness().settings.campaign.coverage;
        if is_guided && self.has(Technique::Snapshots) && self.sequence.snapshot.is_none() {
            self.sequence.snapshot = Some(Arc::new(self.executor.snapshot_at(before)));
        }
        let testcase = Testcase { input, snapshot: self.sequence.snapshot.clone() };
        if is_guided {
            let features = &self.feedbacks.features;
            self.corpus.add(testcase.clone(), features, effort, self.generator.rng());
        }
        let novelty = self.feedbacks.novelty;
        self.finds += u64::from(novelty > Novelty::None);
        let traced = matches!(cmplog, CmpLog::All { covers: Covers::Everything, .. });
        self.discoveries.testcases.push(NewTestcase { testcase, novelty, traced });
    }
}
