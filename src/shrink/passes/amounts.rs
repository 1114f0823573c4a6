//! Moves amounts and delays between steps, keeping their sum.

use std::ops::Range;

use alloy_primitives::U256;

use super::{Cursor, delete, pairs};
use crate::sequence::Step;
use crate::shrink::minimize::Descent;
use crate::shrink::number::{Field, Number};
use crate::shrink::runner::Stop;
use crate::shrink::search::Search;

/// How many later numbers to offer an amount to.
const MAX_RECEIVERS: usize = 3;

/// Folds each wait into the delay of the step after it, or else of the step before it.
pub(in crate::shrink) fn fold_waits(
    search: &mut Search,
    cursor: &mut Cursor,
) -> Result<bool, Stop> {
    let Some(at) = cursor.next_index(search.best().len()) else { return Ok(false) };
    let Step::NoCall(wait) = search.best()[at] else { return Ok(true) };
    for neighbour in [Some(at + 1), at.checked_sub(1)].into_iter().flatten() {
        let sum = search.best().get(neighbour).and_then(|step| step.delay().checked_add(wait));
        let Some(sum) = sum else { continue };
        let fold = |steps: &mut Vec<Step>| {
            *steps[neighbour].delay_mut() = sum;
            steps.remove(at);
        };
        if search.attempt_edit(fold)? {
            break;
        }
    }
    Ok(true)
}

pub(in crate::shrink) fn merge_near(
    search: &mut Search,
    cursor: &mut Cursor,
) -> Result<bool, Stop> {
    merge(search, cursor, pairs::near(search.best()))
}

pub(in crate::shrink) fn merge_far(search: &mut Search, cursor: &mut Cursor) -> Result<bool, Stop> {
    merge(search, cursor, pairs::far(search.best()))
}

/// Deletes one of two calls of a function, and adds one or all of its amounts to the other's.
fn merge(search: &mut Search, cursor: &mut Cursor, distances: Range<usize>) -> Result<bool, Stop> {
    let Some((first, second)) = pairs::next_pair(cursor, search.best(), distances) else {
        return Ok(false);
    };
    if !same_function(search.best(), first, second) {
        return Ok(true);
    }
    let steps = search.best().to_vec();
    for (giver, taker) in [(first, second), (second, first)] {
        let given = Number::of_step(search.catalog, &steps, giver);
        let sum = |taken: Number| {
            let is_amount = matches!(taken.field, Field::Argument(_) | Field::Value);
            let given = given.iter().find(|given| is_amount && given.field == taken.field)?;
            add(taken, given).filter(|_| !given.magnitude.is_zero())
        };
        let taken = Number::of_step(search.catalog, &steps, taker);
        let sums: Vec<_> = taken.into_iter().filter_map(sum).collect();
        for group in sums.chunks(1).chain((sums.len() > 1).then_some(&sums[..])) {
            let mut merged = steps.clone();
            group.iter().for_each(|sum| sum.write(search.catalog, &mut merged, sum.magnitude));
            if delete(search, &merged, |at| at == giver)? {
                return Ok(true);
            }
        }
    }
    Ok(true)
}

/// Moves as much as it can of a number to a later one: the same field of a later step, or another
/// argument of the same call.
pub(in crate::shrink) fn move_later(
    search: &mut Search,
    cursor: &mut Cursor,
) -> Result<bool, Stop> {
    let Some(giver) = cursor.next_number(search) else { return Ok(false) };
    let (catalog, steps) = (search.catalog, search.best().to_vec());
    let is_argument = |number: &Number| matches!(number.field, Field::Argument(_));
    let siblings = Number::of_step(catalog, &steps, giver.step).into_iter();
    let siblings = siblings.skip_while(|it| it.field != giver.field).skip(1).filter(is_argument);
    let later = (giver.step + 1..steps.len())
        .filter(|&at| giver.is_delay() || same_function(&steps, giver.step, at))
        .flat_map(|at| Number::of_step(catalog, &steps, at))
        .filter(|number| number.field == giver.field);
    for taker in siblings.take(MAX_RECEIVERS).chain(later.take(MAX_RECEIVERS)) {
        let mut descent = Descent::new(giver.magnitude, |left| {
            let moved = Number { magnitude: giver.magnitude - left, ..giver.clone() };
            let Some(sum) = add(taker.clone(), &moved) else { return Ok(false) };
            let mut candidate = steps.clone();
            giver.write(catalog, &mut candidate, left);
            sum.write(catalog, &mut candidate, sum.magnitude);
            search.attempt(&candidate)
        });
        descent.attempt(U256::ZERO)?;
        descent.settle()?;
        if descent.value != giver.magnitude {
            break;
        }
    }
    Ok(true)
}

/// `taker` with `given` added, if the sum fits its type.
fn add(taker: Number, given: &Number) -> Option<Number> {
    if taker.negative == given.negative {
        return Some(Number { magnitude: taker.plus(given.magnitude)?, ..taker });
    }
    let magnitude = taker.magnitude.abs_diff(given.magnitude);
    let negative = if taker.magnitude >= given.magnitude { taker.negative } else { given.negative };
    // Only the same field is sure to have the same type, and so to hold the other sign.
    (negative == taker.negative || taker.field == given.field).then_some(Number {
        magnitude,
        negative,
        ..taker
    })
}

fn same_function(steps: &[Step], first: usize, second: usize) -> bool {
    let function = |at: usize| steps[at].call().map(|call| (call.target, call.function));
    function(first).is_some() && function(first) == function(second)
}
