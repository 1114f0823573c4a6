//! Varies the attacker's choices in one step of a testcase, many times from the same state.
//!
//! Havoc seldom lines up a state worth attacking, a call that reaches the attacker, and the right
//! answer. This stage starts from the first two.

use anyhow::Result;
use itertools::Itertools;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::cmplog::sharpen;
use super::{FuzzState, RunOptions, havoc};
use crate::chain::Outcome;
use crate::corpus::Testcase;
use crate::mutators::{Technique, percent};
use crate::sequence::{Call, Step};

/// How many variants of the step are tried.
const VARIANTS: usize = 12;
/// The most generated calls that follow a variant, to collect what it made possible.
const FOLLOWING_CALLS: usize = 6;
/// The stage gets one part in this many of a worker's effort. Steps with inner calls are costly.
const SHARE: u64 = 7;

#[derive(Default)]
pub(super) struct ReentryStage {
    effort: u64,
}

impl ReentryStage {
    /// Returns whether the stage was due and had a testcase to work on.
    pub fn perform(&mut self, state: &mut FuzzState) -> Result<bool> {
        let before = state.effort;
        if state.feedbacks.reentry.callbacks.is_empty() || self.effort > before / SHARE {
            return Ok(false);
        }
        let performed = vary_one_step(state)?;
        self.effort += state.effort - before;
        Ok(performed)
    }
}

fn vary_one_step(state: &mut FuzzState) -> Result<bool> {
    let Some(testcase) = pick(state) else { return Ok(false) };
    let mut steps = testcase.input.steps();
    let mut candidates = (0..steps.len()).filter(|&at| has_callbacks(&steps[at]));
    let at = if state.chance(70) { candidates.next_back() } else { candidates.choose(state.rng()) };
    let Some(at) = at else { return Ok(false) };
    let later = steps.split_off(at + 1);
    let Some(Step::Call(mut call)) = steps.pop() else { return Ok(false) };
    if later.is_empty() {
        state.resume(&testcase, RunOptions::FUZZ)?;
    } else {
        state.run(&steps, RunOptions::FUZZ)?;
    }
    let (options, start) = (havoc::draw_options(state), state.cursor());
    // This run shows the generator what the callbacks are given in this state.
    state.evaluate(&Step::Call(call.clone()), options)?;
    for _ in 0..VARIANTS {
        state.return_to(&start);
        let mut variant = Step::Call(vary(state, &call));
        if state.uses(Technique::Sharpening, 10) {
            variant = sharpen(state, variant)?;
        }
        state.sign_again(&mut variant)?;
        let result = state.evaluate(&variant, options)?;
        if !result.changed {
            continue;
        }
        let chain = state.executor.chain();
        // A variant whose inner calls all worked is a good start for the next one.
        if chain.inner_outcomes().iter().all(|it| it.wrote)
            && percent(state.generator.rng(), 50)
            && let Step::Call(ran) = &variant
        {
            call = ran.settled(chain.callbacks());
        }
        state.append(variant, &result);
        for step in later.iter().take(state.max_len().saturating_sub(state.len())) {
            let step = state.signed(step)?.into_owned();
            state.push(step, options)?;
        }
        if state.len() < state.max_len() && state.chance(50) {
            havoc::extend(state, FOLLOWING_CALLS, None, options)?;
        }
    }
    Ok(true)
}

fn has_callbacks(step: &Step) -> bool {
    step.call().is_some_and(|call| !call.callbacks.is_empty())
}

/// The owner of a new re-entry feature; or else that of any, or any testcase that ends in callbacks.
fn pick(state: &mut FuzzState) -> Option<Testcase> {
    if let Some(feature) = state.feedbacks.reentry.fresh.pop() {
        return state.corpus.owner(feature).cloned();
    }
    let (feedbacks, rng) = (&state.feedbacks, state.generator.rng());
    if !state.corpus.is_empty() && percent(rng, 25) {
        let mut draws = (0..4).filter_map(|_| state.corpus.sample(rng));
        if let Some(testcase) = draws.find(|it| has_callbacks(&it.input.last)) {
            return Some(testcase.clone());
        }
    }
    let inner_call = feedbacks.reentry.inner_calls.choose(rng).filter(|_| percent(rng, 35));
    let feature = inner_call.or_else(|| feedbacks.reentry.callbacks.choose(rng))?;
    state.corpus.owner(*feature).cloned()
}

fn vary(state: &mut FuzzState, call: &Call) -> Call {
    let mut variant = if state.chance(15) { state.generator.mutate(call) } else { call.clone() };
    loop {
        match state.chance(25).then(|| corpus_call(state, call)).flatten() {
            Some(inner) => state.generator.insert_inner_call(&mut variant, inner),
            None => state.generator.mutate_callbacks(&mut variant, state.executor.callables()),
        }
        if !state.chance(30) {
            return variant;
        }
    }
}

/// The last call of some testcase, preferably to the same contract as `call`. Its arguments pass
/// checks that the solver has flipped outside callbacks, and so will not flip again inside one.
fn corpus_call(state: &mut FuzzState, call: &Call) -> Option<Call> {
    let draws =
        (0..4).filter_map(|_| state.corpus.sample(state.generator.rng())?.input.last.call());
    draws.find_or_last(|it| it.target == call.target).cloned()
}

impl FuzzState {
    /// Has the feedbacks and the generator learn from the callbacks of the call that has just run.
    #[cold]
    pub(super) fn observe_callbacks(&mut self, call: &Call, outcome: &Outcome) {
        let (rewards, again) = (self.has(Technique::Reentry), self.chance(1) && self.chance(25));
        let (chain, feedbacks) = (self.executor.chain(), &mut self.feedbacks);
        let found = !feedbacks.features.is_empty();
        self.generator.note_callbacks(call, chain.callbacks(), outcome.succeeded(), found);
        if rewards {
            feedbacks.reentry.observe(call, outcome, chain, again, &mut feedbacks.features);
        }
    }

    /// Makes the callbacks of `step`, which has just run, those that [really happened](Call::settled).
    #[inline]
    pub(super) fn settle(&mut self, mut step: Step) -> Step {
        let records = self.executor.chain().callbacks();
        if let Step::Call(call) = &mut step
            && !(records.is_empty() && call.callbacks.is_empty())
        {
            *call = call.settled(records);
        }
        step
    }
}
