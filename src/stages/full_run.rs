//! Makes the runs that `afterInvariant` judges.
//!
//! forge calls it after `depth` calls that were drawn evenly from all handlers, and suites rely on
//! that: "some deposit succeeded" holds after such a run, but not after a short, guided or shrunk
//! sequence. So only two things end in [`SequenceEnd::FullRun`]: the runs that [`FullRunStage`] makes, and the
//! saved failures that [`end_of_saved`](crate::executor::ExecutorFactory::end_of_saved) accepts.

use anyhow::Result;

use super::{FuzzState, RunOptions};
use crate::harness::{Harness, TestId};
use crate::providers::SequenceEnd;
use crate::sequence::Step;

/// forge's default `max_assume_rejects`. A run with more discarded calls is abandoned.
const MAX_DISCARDS: usize = 1 << 16;

/// The stage that makes full runs. It gets half of a worker's calls.
pub(super) struct FullRunStage {
    depth: usize,
    /// The calls that the stage has made.
    calls: u64,
}

impl FullRunStage {
    /// `None` if the harness has no `afterInvariant`.
    pub fn new(harness: &Harness) -> Option<Self> {
        let depth = harness.settings.calls.sequence_length;
        let is_needed = harness.tests().any(|(test, _)| harness.needs_full_run(test));
        is_needed.then_some(Self { depth, calls: 0 })
    }

    /// Makes a run if it is the stage's turn and the call limit has room for a whole one. Returns
    /// whether it did.
    pub fn perform(&mut self, state: &mut FuzzState) -> Result<bool> {
        let before = state.budget.own_calls();
        if 2 * self.calls > before || !state.budget.reserve(self.depth as u64) {
            return Ok(false);
        }
        state.restart();
        let (mut steps, mut discards) = (Vec::with_capacity(self.depth), 0);
        while steps.len() < self.depth
            && discards <= MAX_DISCARDS
            && let Some(call) = state.generator.uniform_call(state.executor.callables())
        {
            let step = Step::Call(call);
            let (before, result) =
                (state.executor.position(), state.evaluate(&step, RunOptions::FUZZ)?);
            if result.discarded {
                state.executor.revert_to(before);
                discards += 1;
            } else {
                state.append(step.clone(), &result);
                steps.push(step);
            }
        }
        self.calls += state.budget.own_calls() - before;
        if steps.len() == self.depth {
            // A failure keeps the calls that changed nothing: after a fix they may.
            state.finish_as(steps, SequenceEnd::FullRun, RunOptions::FUZZ)?;
        }
        Ok(true)
    }
}

/// The call limit of a campaign that is given `calls`. Where those stand for forge's runs,
/// `afterInvariant` is to see as many runs as in forge, and full runs get only half of the calls.
pub fn call_limit(harness: &Harness, calls: u64) -> u64 {
    let is_halved = harness.limit_counts_runs() && FullRunStage::new(harness).is_some();
    if is_halved { calls.saturating_mul(2) } else { calls }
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
