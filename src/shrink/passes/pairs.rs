//! Deletes two steps that cancel out, or a step that shifts later indices.

use std::ops::Range;

use alloy_primitives::U256;
use itertools::Itertools;

use super::{Cursor, delete, delete_from_best};
use crate::sequence::Step;
use crate::shrink::number::{Field, Number};
use crate::shrink::runner::Stop;
use crate::shrink::search::Search;

/// About how many pairs count as near. A long sequence has so many that the others have to wait
/// until its numbers are exact.
const NEAR_PAIRS: usize = 200;

/// The distances between the steps of near pairs.
pub(super) fn near(steps: &[Step]) -> Range<usize> {
    1..2 + NEAR_PAIRS / steps.len().max(1)
}

/// The distances between the steps of all other pairs.
pub(super) fn far(steps: &[Step]) -> Range<usize> {
    near(steps).end..steps.len()
}

/// Takes the next two indices, nearest first.
pub(super) fn next_pair(
    cursor: &mut Cursor,
    steps: &[Step],
    distances: Range<usize>,
) -> Option<(usize, usize)> {
    loop {
        let distance = distances.start + cursor.outer;
        if distance >= distances.end.min(steps.len()) {
            return None;
        }
        let Some(first) = (steps.len() - 1 - distance).checked_sub(cursor.inner) else {
            *cursor = Cursor { outer: cursor.outer + 1, inner: 0 };
            continue;
        };
        cursor.inner += 1;
        // Within a run of equal steps, any one stands for the others.
        let repeats = |at: usize| steps[at] == steps[at - 1] && steps[at].delay().is_zero();
        if !(first > 0 && repeats(first) || distance > 1 && repeats(first + distance)) {
            return Some((first, first + distance));
        }
    }
}

pub(in crate::shrink) fn delete_near(
    search: &mut Search,
    cursor: &mut Cursor,
) -> Result<bool, Stop> {
    delete_pair(search, cursor, near(search.best()))
}

pub(in crate::shrink) fn delete_far(
    search: &mut Search,
    cursor: &mut Cursor,
) -> Result<bool, Stop> {
    delete_pair(search, cursor, far(search.best()))
}

fn delete_pair(
    search: &mut Search,
    cursor: &mut Cursor,
    distances: Range<usize>,
) -> Result<bool, Stop> {
    let Some(pair) = next_pair(cursor, search.best(), distances) else { return Ok(false) };
    delete_from_best(search, |at| at == pair.0 || at == pair.1)?;
    Ok(true)
}

/// Deletes a call, which may have added an item to a list, and lowers later indices by one: all
/// those from some index up, or a single one.
pub(in crate::shrink) fn delete_and_renumber(
    search: &mut Search,
    cursor: &mut Cursor,
) -> Result<bool, Stop> {
    let steps = search.best().to_vec();
    let Some(doomed) = cursor.next_index(steps.len()) else { return Ok(false) };
    // The list may have had items before the sequence began.
    let bound = U256::from(steps.len() + usize::from(u8::MAX));
    let indices: Vec<_> = Number::nonzero(search.catalog, &steps, doomed + 1)
        .filter(|it| matches!(it.field, Field::Argument(_)) && it.magnitude <= bound)
        .collect();
    let floors = indices.iter().map(|index| index.magnitude).sorted().dedup();
    let from_floor =
        floors.map(|floor| indices.iter().filter(|it| it.magnitude >= floor).collect());
    let groups = from_floor.interleave(indices.iter().map(|index| vec![index]));
    for group in groups.take(near(&steps).len()) {
        let mut renumbered = steps.clone();
        for index in group {
            index.write(search.catalog, &mut renumbered, index.magnitude - U256::ONE);
        }
        if delete(search, &renumbered, |at| at == doomed)? {
            break;
        }
    }
    Ok(true)
}
