//! Extends a sequence with generated calls: the stage that makes most of a campaign's calls.

use anyhow::Result;
use rand::seq::IndexedRandom;

use super::cmplog::sharpen;
use super::{FuzzState, RunOptions};
use crate::feedback::CmpLog;
use crate::mutators::Technique;
use crate::providers::SequenceEnd;
use crate::sequence::{Call, Step};

/// The most calls that are tried, each from the same state, as the last step of a full sequence.
const MAX_LAST_CALLS: usize = 8;

/// Makes a whole sequence from the initial state.
pub(super) fn from_initial_state(state: &mut FuzzState) -> Result<()> {
    state.restart();
    let options = draw_options(state);
    extend(state, state.max_len(), None, options)
}

/// Goes on from a testcase of the corpus, whose last call may be mutated first.
pub(super) fn from_testcase(state: &mut FuzzState) -> Result<()> {
    let picked = if state.has(Technique::Schedule) {
        let picked = state.corpus.pick(&state.feedbacks, state.generator.rng());
        picked.map(|(index, testcase)| (Some(index), testcase))
    } else {
        state.corpus.sample(state.generator.rng()).map(|testcase| (None, testcase.clone()))
    };
    let Some((index, testcase)) = picked else { return Ok(()) };
    let known = state.discoveries.testcases.len();
    state.resume(&testcase, RunOptions::FUZZ)?;
    let options = draw_options(state);
    let mut last = testcase.input.last.clone();
    if let Step::Call(call) = &mut last {
        // Repeating a call leads nowhere if it reverted, or if no other may follow it.
        let is_dead_end = testcase.input.reverted || state.len() + 1 >= state.max_len();
        if state.chance(if is_dead_end { 90 } else { 30 }) {
            *call = state.generator.mutate(call);
        }
    }
    let calls = draw_length(state);
    extend(state, calls, Some(last), options)?;
    if let Some(index) = index.filter(|_| state.discoveries.testcases.len() > known) {
        state.corpus.reward(index, &testcase.input);
    }
    Ok(())
}

/// Logging comparisons slows calls down, so only some sequences measure their distances.
pub(super) fn draw_options(state: &mut FuzzState) -> RunOptions {
    let cmplog = if state.uses(Technique::Waypoints, 20) { CmpLog::Distances } else { CmpLog::Off };
    RunOptions { cmplog, ..RunOptions::FUZZ }
}

/// A number of calls to extend a sequence by.
pub(super) fn draw_length(state: &mut FuzzState) -> usize {
    *[3, 8, 8, 24, 24, 64, state.max_len()].choose(state.rng()).unwrap_or(&1)
}

/// Makes `calls` calls, beginning with `first`. Calls that change nothing do not lengthen the sequence.
pub(super) fn extend(
    state: &mut FuzzState,
    calls: usize,
    mut first: Option<Step>,
    options: RunOptions,
) -> Result<()> {
    let max_len = state.max_len();
    let is_complete = state.len() + calls >= max_len;
    let repeat_chance = if state.uses(Technique::Repetition, 15) { 75 } else { 0 };
    let sharpen_chance = if state.uses(Technique::Sharpening, 15) { 25 } else { 0 };
    let (mut previous, mut last_calls) = (None, 0);
    for _ in 0..calls {
        let next = first.take().or_else(|| next_call(state, previous.as_ref(), repeat_chance));
        let Some(mut step) = next else { break };
        state.executor.limit_value(&mut step);
        state.try_signing(&mut step)?;
        if state.chance(sharpen_chance) {
            step = sharpen(state, step)?;
            state.sign_again(&mut step)?;
        }
        if repeat_chance > 0 {
            previous = step.call().cloned();
        }
        if state.len() + 1 < max_len {
            state.push(step, options)?;
            continue;
        }
        let cursor = state.cursor();
        state.push(step, options)?;
        state.finish(SequenceEnd::Complete, options)?;
        state.return_to(&cursor);
        last_calls += 1;
        if last_calls == MAX_LAST_CALLS {
            break;
        }
    }
    if is_complete && last_calls == 0 {
        state.finish(SequenceEnd::Complete, options)?;
    }
    Ok(())
}

/// A generated call, or with `repeat_chance` percent the `previous` one, as it was or mutated.
fn next_call(state: &mut FuzzState, previous: Option<&Call>, repeat_chance: u8) -> Option<Step> {
    Some(Step::Call(match previous.filter(|_| state.chance(repeat_chance)) {
        Some(call) if state.chance(50) => call.clone(),
        Some(call) => state.generator.mutate(call),
        None => state.generator.call(state.executor.callables())?,
    }))
}
