//! Uses fewer and lower senders.

use alloy_primitives::Address;
use itertools::Itertools;

use super::Cursor;
use crate::sequence::{Catalog, Step, replace_addresses};
use crate::shrink::runner::Stop;
use crate::shrink::search::Search;
use crate::shrink::tree;

/// How many of the lowest senders to try, besides those in use. There may be hundreds.
const MAX_SPARE_SENDERS: usize = 4;

/// Replaces one sender by another, or swaps the two, in every call. Address arguments are tried
/// both following and staying.
pub(in crate::shrink) fn replace_everywhere(
    search: &mut Search,
    cursor: &mut Cursor,
) -> Result<bool, Stop> {
    let senders = search.senders.clone();
    let Some(at) = cursor.next_index(senders.len()) else { return Ok(false) };
    let old = senders[senders.len() - 1 - at];
    if !used(search.best()).contains(&old) {
        return Ok(true);
    }
    let catalog = search.catalog;
    for new in choices(search).into_iter().filter(|&new| new != old) {
        for (swap, in_arguments) in [(false, true), (false, false), (true, true)] {
            let rename = |address| match address {
                _ if address == old => new,
                _ if address == new && swap => old,
                _ => address,
            };
            if search.attempt_edit(|steps| replace(catalog, steps, &rename, in_arguments))? {
                return Ok(true);
            }
        }
    }
    Ok(true)
}

/// Replaces the sender of each call.
pub(in crate::shrink) fn replace_each(
    search: &mut Search,
    cursor: &mut Cursor,
) -> Result<bool, Stop> {
    let Some(at) = cursor.next_index(search.best().len()) else { return Ok(false) };
    let catalog = search.catalog;
    for new in choices(search) {
        if search.attempt_edit(|steps| replace(catalog, &mut steps[at..=at], &|_| new, false))? {
            break;
        }
    }
    Ok(true)
}

fn used(steps: &[Step]) -> impl Iterator<Item = Address> {
    steps.iter().filter_map(Step::call).map(|call| call.sender)
}

fn choices(search: &Search) -> Vec<Address> {
    let spare = search.senders.iter().copied().take(MAX_SPARE_SENDERS);
    let used = used(search.best()).sorted().dedup().take(MAX_SPARE_SENDERS);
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
