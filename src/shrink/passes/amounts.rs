//! Moves amounts and delays between steps, keeping their sum.

use alloy_primitives::U256;

use super::pairs::{far, near, next_pair};
use super::{PassCursor, delete};
use crate::sequence::Step;
use crate::shrink::{Abort, Descent, Number, NumberField, ShrinkContext};

/// How many later numbers are tried as the destination of an amount.
const MAX_RECEIVERS: usize = 3;

/// Folds each wait into the delay of the step after it, or else of the step before it.
pub fn fold_waits(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    let Some(at) = cursor.next_index(cx.best().len()) else { return Ok(false) };
    let Step::NoCall(wait) = cx.best()[at] else { return Ok(true) };
    for neighbour in [Some(at + 1), at.checked_sub(1)].into_iter().flatten() {
        let sum = cx.best().get(neighbour).and_then(|step| step.delay().checked_add(wait));
        let Some(sum) = sum else { continue };
        let fold = |steps: &mut Vec<Step>| {
            *steps[neighbour].delay_mut() = sum;
            steps.remove(at);
        };
        if cx.attempt_edit(fold)? {
            break;
        }
    }
    Ok(true)
}

pub fn merge_near(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    next_pair(cursor, cx.best(), near(cx.best())).map_or(Ok(false), |pair| merge(cx, pair))
}

pub fn merge_far(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    next_pair(cursor, cx.best(), far(cx.best())).map_or(Ok(false), |pair| merge(cx, pair))
}

/// Deletes one of two calls of a function, and adds one or all of its amounts to the other's.
fn merge(cx: &mut ShrinkContext, (first, second): (usize, usize)) -> Result<bool, Abort> {
    if !same_function(cx.best(), first, second) {
        return Ok(true);
    }
    let steps = cx.best().to_vec();
    for (source, destination) in [(first, second), (second, first)] {
        let given = Number::of_step(cx.catalog, &steps, source);
        let sum = |taken: Number| {
            let is_amount = matches!(taken.field, NumberField::Argument(_) | NumberField::Value);
            let given = given.iter().find(|given| is_amount && given.field == taken.field)?;
            add(taken, given).filter(|_| !given.magnitude.is_zero())
        };
        let taken = Number::of_step(cx.catalog, &steps, destination);
        let sums: Vec<_> = taken.into_iter().filter_map(sum).collect();
        for group in sums.chunks(1).chain((sums.len() > 1).then_some(&sums[..])) {
            let mut merged = steps.clone();
            group.iter().for_each(|sum| sum.write(cx.catalog, &mut merged, sum.magnitude));
            if delete(cx, &merged, |at| at == source)? {
                return Ok(true);
            }
        }
    }
    Ok(true)
}

/// Moves as much of a number as possible to a later number: another argument of the same call, or
/// the corresponding field of a later step.
pub fn move_later(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    let Some(source) = cursor.next_number(cx) else { return Ok(false) };
    let (catalog, steps) = (cx.catalog, cx.best().to_vec());
    let is_argument = |number: &Number| matches!(number.field, NumberField::Argument(_));
    let siblings = Number::of_step(catalog, &steps, source.step).into_iter();
    let siblings = siblings.skip_while(|it| it.field != source.field).skip(1).filter(is_argument);
    let later = (source.step + 1..steps.len())
        .filter(|&at| source.is_delay() || same_function(&steps, source.step, at))
        .flat_map(|at| Number::of_step(catalog, &steps, at))
        .filter(|number| number.field == source.field);
    for destination in siblings.take(MAX_RECEIVERS).chain(later.take(MAX_RECEIVERS)) {
        let mut descent = Descent::new(source.magnitude, |left| {
            let moved = Number { magnitude: source.magnitude - left, ..source.clone() };
            let Some(sum) = add(destination.clone(), &moved) else { return Ok(false) };
            let mut candidate = steps.clone();
            source.write(catalog, &mut candidate, left);
            sum.write(catalog, &mut candidate, sum.magnitude);
            cx.attempt(&candidate)
        });
        descent.attempt(U256::ZERO)?;
        descent.bisect()?;
        if descent.value != source.magnitude {
            break;
        }
    }
    Ok(true)
}

/// `destination` with `given` added, if the sum fits its type.
fn add(destination: Number, given: &Number) -> Option<Number> {
    if destination.negative == given.negative {
        return Some(Number { magnitude: destination.plus(given.magnitude)?, ..destination });
    }
    let magnitude = destination.magnitude.abs_diff(given.magnitude);
    let flips = given.magnitude > destination.magnitude;
    // The sign may flip only between corresponding fields, which are sure to share a signed type.
    if flips && destination.field != given.field {
        return None;
    }
    Some(Number { magnitude, negative: destination.negative != flips, ..destination })
}

fn same_function(steps: &[Step], first: usize, second: usize) -> bool {
    let function = |at: usize| steps[at].call().map(|call| (call.target, call.function));
    function(first).is_some() && function(first) == function(second)
}
