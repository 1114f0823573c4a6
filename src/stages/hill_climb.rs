//! Raises the value of an optimization test by changing one number of its best sequence.

use alloy_primitives::U256;
use alloy_primitives::aliases::I512;
use anyhow::Result;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::probe::{MAX_VARIED_STEPS, Probe};
use super::{FuzzState, RunOptions, havoc};
use crate::feedback::{CmpLog, Feature};
use crate::mutators::unsigned;
use crate::secrets;
use crate::sequence::Step;

const MAX_MOVES: usize = 48;

/// Extends or climbs from the best sequence of some test. Returns whether there was one.
pub(super) fn perform(state: &mut FuzzState) -> Result<bool> {
    let Some(&test) = state.feedbacks.optima.tests().choose(state.rng()) else { return Ok(false) };
    let Some(best) = state.corpus.owner(Feature::Best { test }).cloned() else { return Ok(false) };
    if state.chance(50) {
        state.resume(&best, RunOptions::FUZZ)?;
        let calls = havoc::draw_length(state).min(8);
        havoc::extend(state, calls, Some(best.input.last.clone()), RunOptions::FUZZ)?;
    } else {
        let length = best.input.prefix.len() + 1;
        let varied = *[1, 1, 2, 4, MAX_VARIED_STEPS, length].choose(state.rng()).unwrap_or(&1);
        let (mut probe, steps) = Probe::before_end(state, &best, varied, CmpLog::Off)?;
        climb(&mut probe, steps, test)?;
    }
    Ok(true)
}

/// Moves one number of `steps` with a stride that doubles while the value of `test` rises. After
/// a miss the stride turns round, and after a second miss it shrinks.
fn climb(probe: &mut Probe, mut steps: Vec<Step>, test: usize) -> Result<()> {
    let variables = probe.generator().variables(&steps);
    // A number reached from a secret would give the secret away.
    let numeric =
        variables.iter().filter(|it| it.is_numeric() && !secrets::taints(&it.word_in(&steps)));
    let Some(variable) = numeric.take(3).max_by_key(|variable| variable.is_argument()) else {
        return Ok(());
    };
    probe.run(&steps)?;
    let mut best = probe.state.feedbacks.optima.latest(test);
    let size = variable.get(&steps).unsigned_abs().bit_len().clamp(1, 255);
    let mut stride = unsigned(U256::ONE << probe.generator().rng().random_range(0..=size));
    let mut turned = false;
    for _ in 0..MAX_MOVES {
        let next = variable.fit(variable.get(&steps) + stride, false);
        let Some(candidate) = probe.generator().with(&steps, variable, next) else { break };
        probe.run(&candidate)?;
        let value = probe.state.feedbacks.optima.latest(test);
        if value > best {
            (steps, best, turned) = (candidate, value, false);
            stride *= I512::try_from(2)?;
        } else if turned {
            (stride, turned) = (stride / I512::try_from(4)?, false);
        } else {
            (stride, turned) = (-stride, true);
        }
        if stride.is_zero() {
            break;
        }
    }
    Ok(())
}
