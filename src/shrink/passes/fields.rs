//! Clears one field in every step at once. Most fields play no part in a failure, and steps that
//! become equal turn many later candidates into cache hits.

use alloy_primitives::U256;

use super::{PassCursor, cleanup};
use crate::sequence::Step;
use crate::shrink::{Abort, ShrinkContext, tree};

#[derive(Clone, Copy)]
enum StepField {
    Seconds,
    Blocks,
    GasPrice,
    Value,
    Sender,
    Arguments,
}

const FIELDS: [StepField; 6] = [
    StepField::Seconds,
    StepField::Blocks,
    StepField::GasPrice,
    StepField::Value,
    StepField::Sender,
    StepField::Arguments,
];

pub fn clear_everywhere(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    let Some(at) = cursor.next_index(FIELDS.len()) else { return Ok(false) };
    let mut steps = cx.best().to_vec();
    steps.iter_mut().for_each(|step| clear(cx, step, FIELDS[at]));
    cx.attempt(&cleanup::into_waits(&steps, |_| false))?;
    Ok(true)
}

/// Whether the best sequence is empty, or one call with nothing left to lower.
pub fn is_minimal(cx: &ShrinkContext) -> bool {
    match cx.best() {
        [] => true,
        [step @ Step::Call(_)] => {
            let mut cleared = step.clone();
            FIELDS.into_iter().for_each(|field| clear(cx, &mut cleared, field));
            cleared == *step
        }
        _ => false,
    }
}

fn clear(cx: &ShrinkContext, step: &mut Step, field: StepField) {
    match (field, step) {
        (StepField::Seconds, step) => step.delay_mut().seconds = 0,
        (StepField::Blocks, step) => step.delay_mut().blocks = 0,
        (StepField::GasPrice, Step::Call(call)) => call.gas_price = 0,
        (StepField::Value, Step::Call(call)) => call.value = U256::ZERO,
        (StepField::Sender, Step::Call(call)) => {
            call.sender = cx.senders.first().copied().unwrap_or(call.sender)
        }
        (StepField::Arguments, step) => tree::edit(cx.catalog, step, &[], tree::zero),
        (_, Step::NoCall(_)) => {}
    }
}
