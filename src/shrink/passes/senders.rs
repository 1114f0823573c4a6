//! Uses fewer and lower senders.

use alloy_primitives::Address;
use itertools::Itertools;

use super::PassCursor;
use crate::sequence::{Catalog, Step, replace_addresses};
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
            if cx.attempt_edit(|steps| replace(catalog, steps, &rename, in_arguments))? {
                return Ok(true);
            }
        }
    }
    Ok(true)
}

/// Replaces the sender of each call.
pub fn replace_each(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    let Some(at) = cursor.next_index(cx.best().len()) else { return Ok(false) };
    let catalog = cx.catalog;
    for new in choices(cx) {
        if cx.attempt_edit(|steps| replace(catalog, &mut steps[at..=at], &|_| new, false))? {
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

fn replace(
    catalog: &Catalog,
    steps: &mut [Step],
    rename: &impl Fn(Address) -> Address,
    in_arguments: bool,
) {
    for step in steps {
        if let Step::Call(call) = step {
            call.sender = rename(call.sender);
        }
        if in_arguments {
            tree::edit(catalog, step, &[], |root| replace_addresses(root, rename));
        }
    }
}
