//! Runs the steps of one sequence, and keeps whatever they turn up.

use std::ops::Range;
use std::sync::Arc;

use alloy_primitives::{I256, U256};
use anyhow::Result;

use super::meter::Meter;
use super::tally::Tally;
use crate::chain::{Comparison, Mark, Outcome};
use crate::corpus::{Edges, Feature, Magnitudes, Novelty, Path, Pool, Seed, Start, Waypoints};
use crate::generate::{Generator, Technique, Techniques, percent};
use crate::harness::TestId;
use crate::providers::{End, Failure, Finding, Position, Runner, State};
use crate::sequence::{Call, Step};

/// What a call, or a round of tests, costs apart from its code, in branches.
const STEP_EFFORT: u64 = 30;

/// Which comparisons the next steps log.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Logging {
    Off,
    /// Those with a waypoint.
    Waypoints,
    /// All of the call's.
    Call,
    /// All of the call's and of the tests' after it.
    CallAndTests,
}

/// What a step did.
#[derive(Clone, Copy, Default)]
pub(super) struct Effect {
    pub reverted: bool,
    pub changed: bool,
    /// The call was not made, or `vm.assume` discarded it.
    pub discarded: bool,
}

/// A point of the present sequence to come back to.
pub(super) struct Cursor(Position, Path);

/// A failure that has not been confirmed.
pub(super) struct Sighting {
    pub failure: Failure,
    pub sequence: Path,
    /// The count of fuzzed calls when it showed.
    pub at_call: u64,
}

/// What the worker has yet to act on.
#[derive(Default)]
pub(super) struct Harvest {
    pub failures: Vec<Sighting>,
    pub records: Vec<(TestId, I256, Path)>,
    /// New entries, each with the coverage that it added.
    pub entries: Vec<(Start, Novelty)>,
}

/// One worker's chain, the sequence that it is in, and all that it has learned.
pub(super) struct Trial {
    pub runner: Runner,
    pub generator: Generator,
    pub pool: Pool,
    pub edges: Edges,
    pub waypoints: Waypoints,
    magnitudes: Magnitudes,
    pub techniques: Techniques,
    pub meter: Meter,
    pub tally: Tally,
    pub harvest: Harvest,
    /// Whether calls count as fuzzed.
    pub counted: bool,
    pub logging: Logging,
    /// The sites whose outcomes count as seen when all are logged.
    pub noted: Range<u32>,
    /// What the last step logged, and how much of it the call itself did.
    pub logged: Vec<Comparison>,
    pub logged_by_call: usize,
    /// By test: the last and the best value of an optimization.
    pub values: Vec<(Option<I256>, Option<I256>)>,
    /// The work of all steps and tests so far.
    pub work: u64,
    /// A measure of their time, which unlike gas leaves out what memos answered.
    pub effort: u64,
    /// The steps that added coverage so far.
    pub finds: u64,
    guided: bool,
    sequences: u64,
    /// The sequence is `path`, then `tail`.
    path: Path,
    tail: Vec<Step>,
    /// A copy of the state at the end of the sequence, if one was made.
    state: Option<Arc<State>>,
    features: Vec<Feature>,
    findings: Vec<Finding>,
}

impl Trial {
    pub fn new(
        runner: Runner,
        generator: Generator,
        pool: Pool,
        meter: Meter,
        techniques: Techniques,
    ) -> Self {
        let harness = runner.harness().clone();
        Self {
            runner,
            generator,
            pool,
            edges: Edges::default(),
            waypoints: Waypoints::default(),
            magnitudes: Magnitudes::default(),
            techniques,
            meter,
            tally: Tally::new(&harness),
            harvest: Harvest::default(),
            counted: true,
            logging: Logging::Off,
            noted: 0..0,
            logged: Vec::new(),
            logged_by_call: 0,
            values: vec![(None, None); harness.tests.len()],
            work: 0,
            effort: 0,
            finds: 0,
            guided: harness.settings.campaign.coverage,
            sequences: 0,
            path: Path::default(),
            tail: Vec::new(),
            state: None,
            features: Vec::new(),
            findings: Vec::new(),
        }
    }

    /// The number of steps in the sequence.
    pub fn len(&self) -> usize {
        self.path.len() + self.tail.len()
    }

    /// Begins an empty sequence.
    pub fn restart(&mut self) {
        self.runner.reset();
        self.begin(Path::default(), None, &[]);
    }

    /// Begins a sequence with all but the last step of an entry.
    pub fn resume(&mut self, start: &Start) -> Result<()> {
        let seed = &start.seed;
        if let Some(state) = &start.state {
            self.runner.restore(state);
            self.begin(seed.prefix.clone(), start.state.clone(), &seed.live);
            return Ok(());
        }
        self.restart();
        seed.prefix.to_vec().into_iter().try_for_each(|step| self.step(step).map(drop))
    }

    fn begin(&mut self, path: Path, state: Option<Arc<State>>, live: &[U256]) {
        (self.path, self.state, self.logging) = (path, state, Logging::Off);
        self.tail.clear();
        self.generator.begin(live);
        self.sequences += 1;
        self.meter.sequences += 1;
    }

    fn path(&mut self) -> &Path {
        self.path = self.path.extended(std::mem::take(&mut self.tail));
        &self.path
    }

    pub fn cursor(&mut self) -> Cursor {
        Cursor(self.runner.position(), self.path().clone())
    }

    pub fn return_to(&mut self, cursor: &Cursor) {
        if self.len() != cursor.1.len() {
            (self.path, self.state) = (cursor.1.clone(), None);
            self.tail.clear();
        }
        self.runner.rewind(cursor.0);
    }

    /// Runs a step as part of the sequence. One that changes nothing leaves only its delay there.
    pub fn step(&mut self, step: Step) -> Result<Effect> {
        let effect = self.attempt(&step)?;
        self.append(step, effect);
        Ok(effect)
    }

    /// Like [`Self::step`], but a discarded call leaves not even its delay. Returns whether the
    /// call stays.
    pub fn step_unless_discarded(&mut self, step: &Step) -> Result<bool> {
        let before = self.runner.position();
        let effect = self.attempt(step)?;
        match effect.discarded {
            true => self.runner.rewind(before),
            false => self.append(step.clone(), effect),
        }
        Ok(!effect.discarded)
    }

    fn append(&mut self, step: Step, effect: Effect) {
        if effect.changed || !step.delay().is_zero() {
            self.tail.push(if effect.changed { step } else { Step::NoCall(step.delay()) });
            self.state = None;
        }
    }

    /// Judges the end of the sequence. A failure there gets `steps`, which must lead to the present
    /// state, as its sequence.
    pub fn finish_as(&mut self, steps: Vec<Step>, end: End) -> Result<()> {
        self.path = Path::default().extended(steps);
        self.tail.clear();
        self.check(end)
    }

    /// Runs a step and checks the tests. The caller adds it to the sequence, or goes back.
    pub fn attempt(&mut self, step: &Step) -> Result<Effect> {
        if self.counted && step.call().is_some() {
            self.meter.allow()?;
        }
        self.meter.begin_step();
        let (before, effort) = (self.runner.position(), self.effort);
        let gas_before = self.runner.chain().gas_executed();
        self.features.clear();
        self.logged.clear();
        self.log(self.logging);
        let executed = self.runner.execute(step)?;
        let reverted = executed.outcome.as_ref().is_some_and(|outcome| !outcome.succeeded());
        let discarded = executed.outcome.as_ref().is_none_or(Outcome::discarded);
        let effect = Effect { reverted, changed: executed.changed, discarded };
        let mut novelty = self.absorb(reverted);
        self.logged_by_call = self.logged.len();
        let call = step.call().zip(executed.outcome.as_ref());
        if let Some((call, outcome)) = call {
            self.count(call, outcome);
            self.learn(call, outcome, executed.before);
        }

        if self.logging == Logging::Call {
            self.log(Logging::Off);
        }
        let checked = self.runner.check();
        self.collect_findings(Some(step));
        self.count_gas_since(gas_before);
        self.work += checked?;
        novelty = novelty.max(self.absorb(false));

        let work = call.map_or(0, |(_, outcome)| outcome.work);
        if let Some((call, _)) = call {
            // The solver's runs are much alike, and would crowd out what the generator remembers.
            let natural = matches!(self.logging, Logging::Off | Logging::Waypoints);
            if natural || novelty > Novelty::None {
                self.generator.note(call, effect.changed, novelty > Novelty::None, work);
            }
        }
        if !self.features.is_empty() {
            self.keep(step, before, reverted, novelty, self.effort - effort);
        }
        Ok(effect)
    }

    /// Checks the tests on the present state, and those that judge such an `end` of the sequence.
    pub fn check(&mut self, end: End) -> Result<()> {
        self.log(Logging::Off);
        self.meter.begin_step();
        let gas_before = self.runner.chain().gas_executed();
        let checked = self.runner.check().and_then(|work| Ok(work + self.runner.finish(end)?));
        self.collect_findings(None);
        self.count_gas_since(gas_before);
        self.runner.chain().probes().clear();
        self.work += checked?;
        Ok(())
    }

    #[inline]
    fn count_gas_since(&mut self, before: u64) {
        if self.counted {
            self.meter.gas_executed += self.runner.chain().gas_executed().wrapping_sub(before);
        }
    }

    fn log(&mut self, logging: Logging) {
        let probes = self.runner.chain().probes();
        match logging {
            Logging::Off => probes.log_none(),
            Logging::Waypoints => probes.log_all(false),
            Logging::Call | Logging::CallAndTests => probes.log_all(true),
        }
    }

    /// Takes in what the probes gathered.
    #[inline]
    fn absorb(&mut self, reverted: bool) -> Novelty {
        let length = self.len() + 1;
        let probes = self.runner.chain().probes();
        let counts = self.techniques.has(Technique::Counts);
        let mut branches = 0;
        let edges = probes.edges().map(|(edge, count)| {
            branches += u64::from(count);
            (edge, if counts { count } else { 1 })
        });
        let novelty = self.edges.merge(edges, reverted, length, &mut self.features);
        self.effort += STEP_EFFORT + branches + 2 * probes.comparisons().len() as u64;
        if self.logging == Logging::Waypoints {
            for index in 0..probes.comparisons().len() {
                let comparison = &probes.comparisons()[index];
                if !self.waypoints.approach(comparison, length, &mut self.features) {
                    probes.arm(comparison.site, false);
                }
            }
        } else {
            for comparison in probes.comparisons().iter().filter(|it| self.noted.contains(&it.site))
            {
                self.waypoints.note(comparison, &mut self.features);
            }
            probes.move_comparisons(&mut self.logged);
        }
        probes.clear();
        novelty
    }

    fn count(&mut self, call: &Call, outcome: &Outcome) {
        self.work += outcome.work;
        if !self.counted {
            return;
        }
        self.meter.count(outcome);
        if self.tally.count(call.function, outcome) {
            let example = self.path().extended(vec![Step::Call(call.clone())]);
            self.tally.add_reason(call.function, outcome, example);
        }
    }

    /// Learns from what a successful call touched.
    fn learn(&mut self, call: &Call, outcome: &Outcome, before: Mark) {
        if !outcome.succeeded() {
            return;
        }
        let chain = self.runner.chain();
        if self.techniques.has(Technique::Dataflow) && percent(self.generator.rng(), 4) {
            let writes = chain.writes_since(before).map(|(location, ..)| location);
            self.generator.dataflow.sample(call.function, chain.reads(), writes);
        }
        if self.techniques.has(Technique::Magnitudes) {
            for (location, _, value) in chain.writes_since(before).take(64) {
                self.features.extend(self.magnitudes.note(&location, value, self.sequences));
            }
        }
        if self.techniques.has(Technique::Dictionary) {
            let found = !self.features.is_empty();
            self.generator.values.learn(chain, &call.data, &outcome.output, before, found);
        }
    }

    #[inline]
    fn collect_findings(&mut self, last: Option<&Step>) {
        let mut findings = std::mem::take(&mut self.findings);
        findings.extend(self.runner.findings());
        for finding in findings.drain(..) {
            let sequence = |trial: &mut Self| trial.path().extended(Vec::from_iter(last.cloned()));
            match finding {
                Finding::Failure(failure) => {
                    let (sequence, at_call) = (sequence(self), self.meter.calls());
                    self.harvest.failures.push(Sighting { failure, sequence, at_call });
                }
                Finding::Value { test, value } => {
                    let (now, best) = &mut self.values[test.0];
                    *now = Some(value);
                    let rose = *now > *best;
                    // Moving along a plateau may lead to its far side.
                    if rose || (*now == *best && percent(self.generator.rng(), 1)) {
                        self.features.push(Feature::Best { test: test.0 });
                    }
                    if rose {
                        *best = *now;
                        let sequence = sequence(self);
                        self.harvest.records.push((test, value, sequence));
                    }
                }
            }
        }
        self.findings = findings;
    }

    /// Makes an entry of the sequence and `last`, which was run from `before`.
    #[cold]
    fn keep(
        &mut self,
        last: &Step,
        before: Position,
        reverted: bool,
        novelty: Novelty,
        effort: u64,
    ) {
        let live = self.generator.values.dictionary.live().into();
        let seed = Seed { prefix: self.path().clone(), last: last.clone(), reverted, live };
        if self.guided && self.techniques.has(Technique::Snapshots) && self.state.is_none() {
            self.state = Some(Arc::new(self.runner.state_at(before)));
        }
        let start = Start { seed: Arc::new(seed), state: self.state.clone() };
        if self.guided {
            self.pool.add(start.clone(), &self.features, effort, self.generator.rng());
        }
        self.finds += u64::from(novelty > Novelty::None);
        self.harvest.entries.push((start, novelty));
    }
}
