//! The shrinking passes, one family per file. Each edits the best sequence and offers the result to
//! [`ShrinkContext::attempt`]; the schedule decides which pass runs when.

pub(super) mod amounts;
pub(super) mod callbacks;
pub(super) mod cleanup;
pub(super) mod deletion;
pub(super) mod fields;
pub(super) mod numbers;
pub(super) mod order;
pub(super) mod pairs;
pub(super) mod random;
pub(super) mod redraw;
pub(super) mod senders;
pub(super) mod shared;
pub(super) mod structure;
pub(super) mod together;

use alloy_primitives::U256;

use super::{Abort, Number, ShrinkContext};
use crate::sequence::Step;

/// One step of a pass: tries the edits at the cursor and advances it. Returns `false` once the
/// cursor is past the end. The best sequence may have changed in any way between two steps.
pub(super) type Pass = fn(&mut ShrinkContext, &mut PassCursor) -> Result<bool, Abort>;

/// A pass's position, as the counters of two nested loops.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PassCursor {
    outer: usize,
    inner: usize,
}

impl PassCursor {
    /// Takes the next index below `end`.
    fn next_index(&mut self, end: usize) -> Option<usize> {
        self.outer += 1;
        (self.outer <= end).then(|| self.outer - 1)
    }

    /// Takes the next `wanted` item among the `items` of each step, with that step's index.
    fn next_item<T>(
        &mut self,
        steps: usize,
        items: impl Fn(usize) -> Vec<T>,
        wanted: impl Fn(&T) -> bool,
    ) -> Option<(usize, T)> {
        while self.outer < steps {
            let mut rest = items(self.outer).into_iter().enumerate().skip(self.inner);
            if let Some((at, item)) = rest.find(|(_, item)| wanted(item)) {
                self.inner = at + 1;
                return Some((self.outer, item));
            }
            *self = Self { outer: self.outer + 1, inner: 0 };
        }
        None
    }

    /// Takes the next number of the best sequence that is not zero.
    fn next_number(&mut self, cx: &ShrinkContext) -> Option<Number> {
        let numbers = |step| Number::of_step(cx.catalog, cx.best(), step);
        let found = self.next_item(cx.best().len(), numbers, |it| !it.magnitude.is_zero());
        found.map(|(_, number)| number)
    }
}

/// Tries `steps` without the `deleted` indices: first dropping their delays, then keeping them.
fn delete(
    cx: &mut ShrinkContext,
    steps: &[Step],
    deleted: impl Fn(usize) -> bool,
) -> Result<bool, Abort> {
    let kept = steps.iter().enumerate().filter(|&(at, _)| !deleted(at));
    let dropped: Vec<_> = kept.map(|(_, step)| step.clone()).collect();
    if cx.attempt(&dropped)? {
        return Ok(true);
    }
    let waiting = cleanup::into_waits(steps, deleted);
    Ok(waiting != dropped && cx.attempt(&waiting)?)
}

fn delete_from_best(
    cx: &mut ShrinkContext,
    deleted: impl Fn(usize) -> bool,
) -> Result<bool, Abort> {
    let steps = cx.best().to_vec();
    delete(cx, &steps, deleted)
}

/// A predicate for a [`super::Descent`]. Given `x`, it tries the current best sequence with the
/// magnitude of each number of `group` set to `change(old magnitude, x)`.
fn writer(
    cx: &mut ShrinkContext,
    group: &[Number],
    change: impl Fn(U256, U256) -> U256,
) -> impl FnMut(U256) -> Result<bool, Abort> {
    let mut steps = cx.best().to_vec();
    move |parameter| {
        for number in group {
            number.write(cx.catalog, &mut steps, change(number.magnitude, parameter));
        }
        cx.attempt(&steps)
    }
}
