//! Looks for other ways to a known failure, in sequences that lack a function of each known way.
//!
//! The other stages no longer report that failure, and nearly all of their sequences hold the
//! functions of its easiest way.

use anyhow::Result;
use rand::RngExt;
use rand::seq::IteratorRandom;

use super::state::STEP_EFFORT;
use super::{FuzzState, RunOptions, havoc};
use crate::mutators::Technique;
use crate::sequence::Step;
use crate::triage::{Called, FailureRegistry, OpenFailure, called_in};

/// The stage gets one part in this many of a worker's effort.
const SHARE: u64 = 12;
/// The least effort that a turn is charged, so that the registry is not asked at every call.
const LEAST_EFFORT: u64 = 10 * STEP_EFFORT;

#[derive(Default)]
pub struct WayStage {
    spent: u64,
}

impl WayStage {
    /// Runs one sequence, if a failure is open and it is the stage's turn. Returns whether it did.
    pub fn perform(&mut self, state: &mut FuzzState, registry: &FailureRegistry) -> Result<bool> {
        if !registry.has_open_failures()
            || self.spent * SHARE > state.effort
            || !state.has(Technique::Ways)
        {
            return Ok(false);
        }
        let before = state.effort;
        let Some(open) = registry.open_failure(state.rng().random()) else { return Ok(false) };
        let test = state.executor.harness().tests[open.test.0].clone();
        let left_out =
            open.ways.iter().filter_map(|way| way.dispensable(&test).choose(state.rng()));
        let attempt = Attempt { left_out: left_out.collect(), open };
        state.executor.filter().seek(Some((attempt.open.test, attempt.open.signature)));
        let ran = attempt.run(state);
        state.executor.filter().seek(None);
        self.spent += (state.effort - before).max(LEAST_EFFORT);
        ran.map(|()| true)
    }
}

struct Attempt {
    open: OpenFailure,
    left_out: Vec<Called>,
}

impl Attempt {
    /// Runs a testcase, the known sequence with other calls in its gaps, and then new calls.
    fn run(&self, state: &mut FuzzState) -> Result<()> {
        state.restart();
        let testcase = state.corpus.sample(state.generator.rng()).map(|it| it.input.steps());
        for step in testcase.filter(|_| state.chance(75)).unwrap_or_default() {
            self.push(state, step)?;
        }
        for step in &self.open.sequence {
            if self.is_left_out(step) {
                for _ in 0..state.rng().random_range(0..=3u8) {
                    self.push_any(state)?;
                }
            }
            self.push_varied(state, step)?;
        }
        let last = self.open.sequence.last();
        for _ in 0..havoc::draw_length(state) {
            self.push_any(state)?;
            if let Some(last) = last.filter(|_| state.chance(30)) {
                self.push_varied(state, last)?;
            }
        }
        Ok(())
    }

    fn is_left_out(&self, step: &Step) -> bool {
        step.call().is_some_and(|call| called_in(call).any(|it| self.left_out.contains(&it)))
    }

    /// Appends a step, or only its wait if it is left out. Does nothing once the failure has shown.
    fn push(&self, state: &mut FuzzState, mut step: Step) -> Result<()> {
        let mut failures = state.discoveries.failures.iter().map(|it| &it.failure);
        let has_failed = failures
            .any(|it| it.test == self.open.test && self.open.signature.matches(it.signature));
        if self.is_left_out(&step) {
            step = Step::NoCall(step.delay());
        }
        let is_empty = step.call().is_none() && step.delay().is_zero();
        if has_failed || is_empty || state.len() >= state.max_len() {
            return Ok(());
        }
        state.executor.limit_value(&mut step);
        state.sign_again(&mut step)?;
        state.push(step, RunOptions::FUZZ)
    }

    fn push_varied(&self, state: &mut FuzzState, step: &Step) -> Result<()> {
        let mut step = step.clone();
        if state.chance(40) {
            step.edit_call(|call| *call = state.generator.mutate(call));
        }
        self.push(state, step)
    }

    /// Appends a generated call, or the last step of a testcase.
    fn push_any(&self, state: &mut FuzzState) -> Result<()> {
        let known = state.corpus.sample(state.generator.rng()).map(|it| it.input.last.clone());
        let step = known
            .filter(|_| state.chance(30))
            .or_else(|| state.generator.call(state.executor.callables()).map(Step::Call));
        step.map_or(Ok(()), |step| self.push(state, step))
    }
}
