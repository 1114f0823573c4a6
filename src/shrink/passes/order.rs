//! Puts independent steps in their canonical order.

use super::PassCursor;
use crate::sequence::compare_steps;
use crate::shrink::{Abort, ShrinkContext};

/// Sorts all steps, then all but the last, then swaps each step toward the front while that helps.
pub fn sort(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    let Some(mut at) = cursor.next_index(cx.best().len()) else { return Ok(false) };
    let catalog = cx.catalog;
    if at == 0 {
        for kept in [0, 1] {
            cx.attempt_edit(|steps| {
                let end = steps.len().saturating_sub(kept);
                steps[..end].sort_by(|a, b| compare_steps(catalog, a, b));
            })?;
        }
    }
    while (1..cx.best().len()).contains(&at) && cx.attempt_edit(|steps| steps.swap(at - 1, at))? {
        at -= 1;
    }
    Ok(true)
}
