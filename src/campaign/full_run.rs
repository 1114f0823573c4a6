//! Decides when `afterInvariant` is judged.
//!
//! forge calls it after `depth` calls that were drawn evenly from all handlers, and suites rely on
//! that: "some deposit succeeded" holds after such a run, but not after a short, guided or shrunk
//! sequence. So only two things end in [`End::FullRun`]: the runs that [`FullRuns`] makes, and the
//! saved failures that [`end_of_saved`] accepts.

use alloy_primitives::{hex, keccak256};
use anyhow::Result;
use itertools::Itertools;

use super::trial::Trial;
use crate::harness::{Harness, Rule, TestId};
use crate::providers::{End, Finding, Runner};
use crate::sequence::Step;

/// forge's default `max_assume_rejects`. A run with more discarded calls is abandoned.
const MAX_DISCARDS: usize = 1 << 16;

/// The stage that makes full runs. It gets half of a worker's calls.
pub(super) struct FullRuns {
    depth: usize,
    /// The calls that the stage has made.
    calls: u64,
}

impl FullRuns {
    /// `None` if the harness has no `afterInvariant`.
    pub fn new(harness: &Harness) -> Option<Self> {
        let depth = harness.settings.calls.sequence_length;
        harness
            .tests
            .iter()
            .any(|it| it.rule == Rule::HoldsAtEnd)
            .then_some(Self { depth, calls: 0 })
    }

    /// Makes a run if it is the stage's turn and the call limit has room for a whole one. Returns
    /// whether it did.
    pub fn perform(&mut self, trial: &mut Trial) -> Result<bool> {
        let before = trial.meter.own_calls();
        if 2 * self.calls > before || !trial.meter.reserve(self.depth as u64) {
            return Ok(false);
        }
        trial.restart();
        let (mut steps, mut discards) = (Vec::with_capacity(self.depth), 0);
        while steps.len() < self.depth
            && discards <= MAX_DISCARDS
            && let Some(call) = trial.generator.even_call(trial.runner.callables())
        {
            let step = Step::Call(call);
            match trial.step_unless_discarded(&step)? {
                true => steps.push(step),
                false => discards += 1,
            }
        }
        self.calls += trial.meter.own_calls() - before;
        if steps.len() == self.depth {
            // A failure keeps the calls that changed nothing: after a fix they may.
            trial.finish_as(steps, End::FullRun)?;
        }
        Ok(true)
    }
}

/// Whether a failure of `test` is saved and shared as it was found. Shrunk, it would be no full run.
pub(super) fn keeps_whole(harness: &Harness, test: TestId) -> bool {
    harness.tests[test.0].rule == Rule::HoldsAtEnd
}

/// What a saved failure of `test` records about the run that it is, if it is a full one.
pub(super) fn stamp(harness: &Harness, test: TestId, steps: &[Step]) -> Option<String> {
    let calls = steps.iter().filter_map(Step::call).count();
    let is_full = keeps_whole(harness, test) && calls == harness.settings.calls.sequence_length;
    is_full.then(|| todays_stamp(harness))
}

/// A hash of the depth and of the handlers with their weights.
fn todays_stamp(harness: &Harness) -> String {
    let handlers = harness.callables.iter();
    let handlers = handlers
        .map(|it| format!("{} {}", harness.build.catalog[it.function].full_name(), it.weight));
    let text =
        format!("{}\n{}", harness.settings.calls.sequence_length, handlers.sorted().join("\n"));
    hex::encode(&keccak256(text)[..8])
}

/// How to judge the end of a sequence that was saved as a failure of `test`.
///
/// A failure of `afterInvariant` with today's `stamp` is a full run. One with another stamp, or with
/// none, is shorter or lacks some handler. It still counts if `afterInvariant` holds before any
/// call, since then the sequence's calls broke it, and not the calls that the sequence lacks.
pub(super) fn end_of_saved(
    harness: &Harness,
    test: TestId,
    stamp: Option<&str>,
    fresh_runner: impl FnOnce() -> Result<Runner>,
) -> Result<End> {
    let end = End::judged_by(harness.tests[test.0].rule);
    if end != End::FullRun || stamp == Some(&todays_stamp(harness)) {
        return Ok(end);
    }
    let mut runner = fresh_runner()?.without_lines();
    runner.focus(Some(test), None);
    runner.finish(End::FullRun)?;
    let expects_calls = runner.findings().any(|it| matches!(it, Finding::Failure(_)));
    Ok(if expects_calls { End::CutShort } else { end })
}

/// Why [`end_of_saved`] refused a failure.
pub(super) const NO_FULL_RUN: &str = "it is no run of today's depth over today's handlers";
