//! The moves, one family per file.

pub(super) mod amounts;
pub(super) mod chunks;
pub(super) mod cleanup;
pub(super) mod numbers;
pub(super) mod order;
pub(super) mod pairs;
pub(super) mod plain;
pub(super) mod random;
pub(super) mod redraw;
pub(super) mod senders;
pub(super) mod single;
pub(super) mod structure;
pub(super) mod together;

use super::number::Number;
use super::runner::Stop;
use super::search::Search;
use crate::sequence::Step;

/// Works at the cursor and moves it on; returns `false` once the cursor is past the end. The best
/// sequence may be any other by the next call.
pub(super) type Pass = fn(&mut Search, &mut Cursor) -> Result<bool, Stop>;

/// A pass's place in two nested loops.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cursor {
    outer: usize,
    inner: usize,
}

impl Cursor {
    /// Takes the next index below `end`.
    fn next_index(&mut self, end: usize) -> Option<usize> {
        self.outer += 1;
        (self.outer <= end).then(|| self.outer - 1)
    }

    /// Takes the next of the `items` that each step has, with the step's index.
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
    fn next_number(&mut self, search: &Search) -> Option<Number> {
        let numbers = |step| Number::of_step(search.catalog, search.best(), step);
        let found = self.next_item(search.best().len(), numbers, |it| !it.magnitude.is_zero());
        found.map(|(_, number)| number)
    }
}

/// Tries `steps` without those that `doomed` picks: first dropping their delays, then keeping them.
fn delete(
    search: &mut Search,
    steps: &[Step],
    doomed: impl Fn(usize) -> bool,
) -> Result<bool, Stop> {
    let kept = steps.iter().enumerate().filter(|&(at, _)| !doomed(at));
    let dropped: Vec<_> = kept.map(|(_, step)| step.clone()).collect();
    if search.attempt(&dropped)? {
        return Ok(true);
    }
    let waiting = cleanup::into_waits(steps, doomed);
    Ok(waiting != dropped && search.attempt(&waiting)?)
}

/// [`delete`] on the best sequence.
fn delete_from_best(search: &mut Search, doomed: impl Fn(usize) -> bool) -> Result<bool, Stop> {
    let steps = search.best().to_vec();
    delete(search, &steps, doomed)
}
