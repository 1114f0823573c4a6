//! Makes runs as forge does: from the initial state, with calls that are drawn evenly from all
//! handlers and owe nothing to the corpus. They serve three purposes.
//!
//! - They are what forge's `runs` counts, so that a project's own limit finds what forge finds.
//! - `afterInvariant` judges them, and suites rely on their shape: "some deposit succeeded" holds
//!   after such a run, but not after a short, guided or shrunk sequence. So only two things end in
//!   [`SequenceEnd::FullRun`]: these runs, and the saved failures that
//!   [`end_of_saved`](crate::executor::ExecutorFactory::end_of_saved) accepts.
//! - Their arrays are long, which those of guided calls seldom are.

use std::ops::RangeInclusive;

use anyhow::Result;
use rand::RngExt;

use super::long_arrays::LongArrayMeter;
use super::{FuzzState, RunOptions};
use crate::harness::{Harness, TestId};
use crate::mutators::Technique;
use crate::providers::SequenceEnd;
use crate::sequence::Step;

/// forge's default `max_assume_rejects` of one run, and `max_test_rejects` of a stateless test.
const MAX_DISCARDS: usize = 1 << 16;
/// The guided calls that a worker makes before its first of forge's `runs`. The common edges then
/// belong to short calls, which are cheap to mutate and to solve.
const HEAD_START: u64 = 8192;

/// Why a campaign makes runs, which decides how many it makes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// The limit is forge's `runs`. They take turns with the guided calls.
    Runs,
    /// `afterInvariant` needs them. They get half of the calls.
    AfterInvariant,
    /// They only supply long arguments, and end where the meter allows no more.
    LongArguments,
}

/// The lengths of one run's arrays.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Arrays {
    Short,
    /// Long, for as long as the meter allows.
    Metered,
    Long,
}

pub(super) struct FullRunStage {
    purpose: Purpose,
    depths: RangeInclusive<usize>,
    meter: LongArrayMeter,
    /// The calls that the stage has made.
    calls: u64,
    /// The discarded calls that count towards [`MAX_DISCARDS`].
    discards: usize,
}

impl FullRunStage {
    /// `None` if runs serve no purpose in the campaign.
    pub fn new(state: &FuzzState) -> Option<Self> {
        let harness = state.executor.harness();
        let (purpose, meter) = if state.budget.counts_runs() {
            (Purpose::Runs, LongArrayMeter::with_grants())
        } else if harness.tests().any(|(test, _)| harness.needs_full_run(test)) {
            (Purpose::AfterInvariant, LongArrayMeter::default())
        } else if state.has(Technique::Lengths) && state.generator.has_dynamic_arguments() {
            (Purpose::LongArguments, LongArrayMeter::default())
        } else {
            return None;
        };
        let depths = harness.settings.calls.full_run_lengths();
        Some(Self { purpose, depths, meter, calls: 0, discards: 0 })
    }

    /// Makes a run if it is the stage's turn. Returns whether it did.
    pub fn perform(&mut self, state: &mut FuzzState) -> Result<bool> {
        let guided_calls = state.budget.own_calls() - self.calls;
        let is_due = match self.purpose {
            Purpose::Runs if self.calls + HEAD_START < guided_calls || !state.budget.has_call() => {
                return self.perform_owed(state);
            }
            Purpose::Runs => false,
            Purpose::AfterInvariant => {
                self.calls <= guided_calls && state.budget.reserve(*self.depths.end() as u64)
            }
            Purpose::LongArguments => self.meter.may_begin(state.effort),
        };
        if is_due {
            self.run(state)?;
        }
        Ok(is_due)
    }

    /// Makes one of forge's `runs`, if any is left. Returns whether it did.
    pub fn perform_owed(&mut self, state: &mut FuzzState) -> Result<bool> {
        if self.discards > MAX_DISCARDS || !state.budget.begin_run() {
            return Ok(false);
        }
        self.run(state)?;
        state.budget.end_run();
        Ok(true)
    }

    fn run(&mut self, state: &mut FuzzState) -> Result<()> {
        let calls_before = state.budget.own_calls();
        // A single call slows nothing else down, and costs forge as much.
        let is_stateless = self.purpose == Purpose::Runs && *self.depths.end() == 1;
        if !is_stateless {
            self.discards = 0;
        }
        let arrays = match is_stateless {
            true => Arrays::Long,
            false if self.meter.may_begin(state.effort) => Arrays::Metered,
            false => Arrays::Short,
        };
        if !self.attempt(state, arrays)? && self.purpose != Purpose::LongArguments {
            self.attempt(state, Arrays::Short)?;
        }
        self.calls += state.budget.own_calls() - calls_before;
        Ok(())
    }

    /// Makes the calls of a run. Returns false if the meter ended it: its state may by then be too
    /// costly to go on from, even with short arrays.
    fn attempt(&mut self, state: &mut FuzzState, arrays: Arrays) -> Result<bool> {
        state.restart();
        let depth = state.rng().random_range(self.depths.clone());
        let mut steps = Vec::with_capacity(depth);
        let mut is_charged = self.purpose == Purpose::LongArguments;
        while steps.len() < depth && self.discards <= MAX_DISCARDS {
            if is_charged && !self.meter.may_continue(state.effort) {
                return Ok(false);
            }
            let (callables, long) = (state.executor.callables(), arrays != Arrays::Short);
            let Some(call) = state.generator.uniform_call(callables, long) else { break };
            is_charged |= arrays == Arrays::Metered && state.generator.is_long(&call);
            let words = call.data.len() as u64 / 32;
            let mut step = Step::Call(call);
            state.executor.limit_value(&mut step);
            let (before, effort) = (state.executor.position(), state.effort);
            let options = RunOptions { spares_corpus: is_charged, ..RunOptions::FUZZ };
            let result = state.evaluate(&step, options)?;
            // Drawing a word takes about as long as a branch or two.
            state.effort += 2 * words;
            self.meter.record(if is_charged { state.effort - effort } else { 0 });
            if result.discarded {
                state.executor.revert_to(before);
                self.discards += 1;
            } else {
                state.append(step.clone(), &result);
                steps.push(step);
            }
        }
        if steps.len() == depth {
            // A failure keeps the calls that changed nothing: after a fix they may.
            state.finish_as(steps, SequenceEnd::FullRun, RunOptions::FUZZ)?;
        }
        Ok(true)
    }
}

/// The `afterInvariant`s that were never `evaluated` though the call limit had room for a run, each
/// with the reason to report.
pub fn unjudged(harness: &Harness, evaluated: &[bool], call_limit: u64) -> Vec<(TestId, String)> {
    let depth = harness.settings.calls.sequence_length as u64;
    let reason = format!(
        "no run of {depth} calls was completed; allow more time or calls, or discard fewer with vm.assume"
    );
    let tests = harness.tests().map(|(test, _)| test).filter(|_| !(1..depth).contains(&call_limit));
    let unjudged = tests.filter(|&it| harness.needs_full_run(it) && !evaluated[it.0]);
    unjudged.map(|it| (it, reason.clone())).collect()
}
