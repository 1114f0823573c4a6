//! Varies the payloads of one step of a testcase, many times from the same state.
//!
//! A payload may be several calls deep, or may run only in a later step, as in a timelock. Havoc
//! mutates just the last step, and that once for each sequence.

use anyhow::Result;
use rand::seq::IteratorRandom;

use super::{FuzzState, RunOptions, havoc};
use crate::mutators::Technique;
use crate::sequence::Step;

/// How many testcases are drawn to find one with a payload.
const DRAWS: usize = 8;
/// How many variants of the step are tried.
const VARIANTS: usize = 24;
/// The most steps after the varied one, all of which are run again for each variant.
const MAX_LATER_STEPS: usize = 8;

/// Whether the stage should go next.
pub(super) fn is_due(state: &mut FuzzState) -> bool {
    state.executor.harness().attacker.is_some() && state.uses(Technique::Payloads, 25)
}

/// Returns whether there was a testcase to work on.
pub(super) fn perform(state: &mut FuzzState) -> Result<bool> {
    let Some((mut steps, at, number)) = (0..DRAWS).find_map(|_| pick(state)) else {
        return Ok(false);
    };
    let later = steps.split_off(at + 1);
    let Some(step) = steps.pop() else { return Ok(false) };
    state.run(&steps, RunOptions::FUZZ)?;
    let (options, start) = (havoc::draw_options(state), state.cursor());
    for _ in 0..VARIANTS {
        state.return_to(&start);
        let mut variant = step.clone();
        if let Some(call) = variant.call_mut().and_then(|it| it.numbered_mut(number)) {
            state.generator.add_payloads(call, state.executor.callables());
        }
        for mut step in [variant].into_iter().chain(later.iter().cloned()) {
            state.sign_again(&mut step)?;
            state.push(step, options)?;
        }
    }
    Ok(true)
}

/// The steps of a random testcase, with the index of one and the number of a call in it that takes
/// a payload.
fn pick(state: &mut FuzzState) -> Option<(Vec<Step>, usize, usize)> {
    let input = state.corpus.sample(state.generator.rng())?.input.clone();
    // A call that reverted before it came to its payload would do so with any other.
    if input.reverted && state.chance(75) {
        return None;
    }
    let steps = input.steps();
    let first = steps.len().saturating_sub(if state.chance(50) { 1 } else { 1 + MAX_LATER_STEPS });
    let calls = (first..steps.len()).flat_map(|at| {
        steps[at].call().into_iter().flat_map(|it| it.walk().enumerate()).map(move |it| (at, it))
    });
    let places = calls.filter(|(_, (_, call))| state.generator.takes_bytes(call.function));
    let places = Vec::from_iter(places.map(|(at, (number, _))| (at, number)));
    let (at, number) = places.into_iter().choose(state.rng())?;
    Some((steps, at, number))
}
