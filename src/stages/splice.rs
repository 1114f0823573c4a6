//! Runs a sequence made from two testcases. Unlike havoc, this can change a sequence's beginning.

use anyhow::Result;

use super::{FuzzState, havoc};
use crate::providers::SequenceEnd;

pub(super) fn perform(state: &mut FuzzState) -> Result<()> {
    state.restart();
    let [first, second] = [(); 2].map(|()| {
        state.corpus.sample(state.generator.rng()).map(|it| it.input.steps()).unwrap_or_default()
    });
    let steps = state.generator.recombine(first, second, state.executor.callables());
    let (options, room) = (havoc::draw_options(state), state.max_len().saturating_sub(steps.len()));
    for mut step in steps {
        if state.len() >= state.max_len() {
            return state.finish(SequenceEnd::Complete, options);
        }
        state.sign_again(&mut step)?;
        state.push(step, options)?;
    }
    let calls = havoc::draw_length(state).min(room);
    havoc::extend(state, calls, None, options)
}
