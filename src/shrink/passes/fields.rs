//! Clears one field in every step at once. Most fields play no part in a failure, and steps that
//! become equal turn many later candidates into cache hits.

use alloy_primitives::U256;

use super::{PassCursor, cleanup};
use crate::sequence::Step;
use crate::shrink::{Abort, ShrinkContext, tree};

/// For each field of a step, a function that clears it.
const FIELDS: [fn(&ShrinkContext, &mut Step); 6] = [
    |_, step| step.delay_mut().seconds = 0,
    |_, step| step.delay_mut().blocks = 0,
    |_, step| step.edit_call(|call| call.gas_price = 0),
    |_, step| step.edit_call(|call| call.value = U256::ZERO),
    |cx, step| step.edit_call(|call| call.sender = *cx.senders.first().unwrap_or(&call.sender)),
    |cx, step| tree::edit(cx.catalog, step, &[], tree::zero),
];

pub fn clear_everywhere(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    let Some(at) = cursor.next_index(FIELDS.len()) else { return Ok(false) };
    let mut steps = cx.best().to_vec();
    steps.iter_mut().for_each(|step| FIELDS[at](cx, step));
    cx.attempt(&cleanup::into_waits(&steps, |_| false))?;
    Ok(true)
}

/// Whether the best sequence is empty, or one call with nothing left to lower.
pub fn is_minimal(cx: &ShrinkContext) -> bool {
    match cx.best() {
        [] => true,
        [step @ Step::Call(call)] if call.callbacks.is_empty() => {
            let mut cleared = step.clone();
            FIELDS.into_iter().for_each(|clear| clear(cx, &mut cleared));
            cleared == *step
        }
        _ => false,
    }
}
