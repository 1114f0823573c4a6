//! Deletes two steps that cancel out, or a step that shifts later indices.

use std::ops::Range;

use alloy_primitives::U256;
use itertools::Itertools;

use super::{PassCursor, delete, delete_from_best};
use crate::sequence::Step;
use crate::shrink::{Abort, Number, NumberField, ShrinkContext};

/// About how many pairs count as near. A long sequence has so many pairs that the far ones are
/// tried only in a late tier.
const NEAR_PAIRS: usize = 200;

/// The distances between the steps of near pairs.
pub(super) fn near(steps: &[Step]) -> Range<usize> {
    1..2 + NEAR_PAIRS / steps.len().max(1)
}

/// The distances between the steps of all other pairs.
pub(super) fn far(steps: &[Step]) -> Range<usize> {
    near(steps).end..steps.len()
}

/// Takes the next pair of step indices whose distance is in `distances`, nearest first.
pub(super) fn next_pair(
    cursor: &mut PassCursor,
    steps: &[Step],
    distances: Range<usize>,
) -> Option<(usize, usize)> {
    loop {
        let distance = distances.start + cursor.outer;
        if distance >= distances.end.min(steps.len()) {
            return None;
        }
        let Some(first) = (steps.len() - 1 - distance).checked_sub(cursor.inner) else {
            *cursor = PassCursor { outer: cursor.outer + 1, inner: 0 };
            continue;
        };
        cursor.inner += 1;
        // Deleting any step of a run of equal steps gives the same candidate, so try just one.
        let repeats = |at: usize| steps[at] == steps[at - 1] && steps[at].delay().is_zero();
        if !(first > 0 && repeats(first) || distance > 1 && repeats(first + distance)) {
            return Some((first, first + distance));
        }
    }
}

pub fn delete_near(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    next_pair(cursor, cx.best(), near(cx.best())).map_or(Ok(false), |pair| delete_pair(cx, pair))
}

pub fn delete_far(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    next_pair(cursor, cx.best(), far(cx.best())).map_or(Ok(false), |pair| delete_pair(cx, pair))
}

fn delete_pair(cx: &mut ShrinkContext, pair: (usize, usize)) -> Result<bool, Abort> {
    delete_from_best(cx, |at| at == pair.0 || at == pair.1)?;
    Ok(true)
}

/// Deletes a call that may have appended to a list, and decrements later arguments that may be
/// indices into that list: either all from some value up, or a single one.
pub fn delete_and_renumber(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    let steps = cx.best().to_vec();
    let Some(deleted) = cursor.next_index(steps.len()) else { return Ok(false) };
    // The list may have had items before the sequence began.
    let bound = U256::from(steps.len() + usize::from(u8::MAX));
    let indices: Vec<_> = Number::nonzero(cx.catalog, &steps, deleted + 1)
        .filter(|it| matches!(it.field, NumberField::Argument(_)) && it.magnitude <= bound)
        .collect();
    let floors = indices.iter().map(|index| index.magnitude).sorted().dedup();
    let from_floor =
        floors.map(|floor| indices.iter().filter(|it| it.magnitude >= floor).collect());
    let groups = from_floor.interleave(indices.iter().map(|index| vec![index]));
    for group in groups.take(near(&steps).len()) {
        let mut renumbered = steps.clone();
        for index in group {
            index.write(cx.catalog, &mut renumbered, index.magnitude - U256::ONE);
        }
        if delete(cx, &renumbered, |at| at == deleted)? {
            break;
        }
    }
    Ok(true)
}
