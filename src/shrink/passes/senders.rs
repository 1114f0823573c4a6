//! Uses fewer and lower senders.

use alloy_primitives::Address;
use itertools::Itertools;

use super::PassCursor;
use crate::sequence::{Step, replace_addresses};
use crate::shrink::{Abort, ShrinkContext, tree};

/// How many of the lowest senders to try, besides the senders in use. There may be hundreds.
const MAX_SPARE_SENDERS: usize = 4;

/// Replaces one sender by another, or swaps the two, in every call. The replacement is tried with
/// and without the address arguments that equal the sender.
pub fn replace_everywhere(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    let senders = cx.senders.clone();
    let Some(at) = cursor.next_index(senders.len()) else { return Ok(false) };
    let old = senders[senders.len() - 1 - at];
    if !used(cx.best()).contains(&old) {
        return Ok(true);
    }
    let catalog = cx.catalog;
    for new in choices(cx).into_iter().filter(|&new| new != old) {
        for (swap, in_arguments) in [(false, true), (false, false), (true, true)] {
            let rename = |address| match address {
                _ if address == old => new,
                _ if address == new && swap => old,
                _ => address,
            };
            let replace = |step: &mut Step| {
                step.edit_call(|call| call.sender = rename(call.sender));
                if in_arguments {
                    tree::edit(catalog, step, &[], |root| replace_addresses(root, &rename));
                }
            };
            if cx.attempt_edit(|steps| steps.iter_mut().for_each(replace))? {
                return Ok(true);
            }
        }
    }
    Ok(true)
}

pub fn replace_each(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    let Some(at) = cursor.next_index(cx.best().len()) else { return Ok(false) };
    for new in choices(cx) {
        if cx.attempt_edit(|steps| steps[at].edit_call(|call| call.sender = new))? {
            break;
        }
    }
    Ok(true)
}

fn used(steps: &[Step]) -> impl Iterator<Item = Address> {
    steps.iter().filter_map(Step::call).map(|call| call.sender)
}

fn choices(cx: &ShrinkContext) -> Vec<Address> {
    let spare = cx.senders.iter().copied().take(MAX_SPARE_SENDERS);
    let used = used(cx.best()).sorted().dedup().take(MAX_SPARE_SENDERS);
    spare.merge(used).dedup().collect()
}
