//! Turns calls that did nothing into waits, and tidies the waits.

use crate::sequence::Step;
use crate::shrink::runner::Stop;
use crate::shrink::search::Search;

/// The most idle calls to try one at a time. With more, deleting runs of steps is cheaper.
const MAX_SINGLE_TRIES: usize = 8;

pub(in crate::shrink) fn run(search: &mut Search) -> Result<(), Stop> {
    let steps = search.best().to_vec();
    let idle: Vec<_> = (0..steps.len().saturating_sub(1))
        .filter(|&at| search.record.outcomes[at].idle && steps[at].call().is_some())
        .collect();
    if search.attempt(&into_waits(&steps, |at| idle.binary_search(&at).is_ok()))? {
        return Ok(());
    }
    // Some call that seemed idle matters after all.
    for &suspect in idle.iter().rev().take(MAX_SINGLE_TRIES) {
        if search.attempt(&into_waits(&steps, |at| at == suspect))? {
            break;
        }
    }
    Ok(())
}

/// `steps` with only the delay left of those that `doomed` picks, neighbouring waits joined and
/// empty ones dropped.
pub(super) fn into_waits(steps: &[Step], doomed: impl Fn(usize) -> bool) -> Vec<Step> {
    let mut tidy = Vec::with_capacity(steps.len());
    for (at, step) in steps.iter().enumerate() {
        if step.call().is_some() && !doomed(at) {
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
