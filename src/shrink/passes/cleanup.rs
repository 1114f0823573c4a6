//! Turns calls without effect into waits, which keep only the delay, and joins adjacent waits.

use crate::sequence::Step;
use crate::shrink::{Abort, ShrinkContext};

/// The most calls without effect to try one at a time. With more, deleting runs is cheaper.
const MAX_SINGLE_TRIES: usize = 8;

pub fn run(cx: &mut ShrinkContext) -> Result<(), Abort> {
    let steps = cx.best().to_vec();
    let no_effect: Vec<_> = (0..steps.len().saturating_sub(1))
        .filter(|&at| cx.state.results[at].no_effect && steps[at].call().is_some())
        .collect();
    if cx.attempt(&into_waits(&steps, |at| no_effect.binary_search(&at).is_ok()))? {
        return Ok(());
    }
    // `no_effect` is only a hint, and one of these calls is needed after all.
    for &suspect in no_effect.iter().rev().take(MAX_SINGLE_TRIES) {
        if cx.attempt(&into_waits(&steps, |at| at == suspect))? {
            break;
        }
    }
    Ok(())
}

/// `steps` with the `deleted` indices turned into waits. Adjacent waits are joined, and empty waits
/// dropped.
pub(super) fn into_waits(steps: &[Step], deleted: impl Fn(usize) -> bool) -> Vec<Step> {
    let mut tidy = Vec::with_capacity(steps.len());
    for (at, step) in steps.iter().enumerate() {
        if step.call().is_some() && !deleted(at) {
            tidy.push(step.clone());
        } else if let Some(Step::NoCall(wait)) = tidy.last_mut()
            && let Some(sum) = wait.checked_add(step.delay())
        {
            *wait = sum;
        } else if !step.delay().is_zero() {
            tidy.push(Step::NoCall(step.delay()));
        }
    }
    tidy
}
