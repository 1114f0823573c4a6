//! Puts independent steps in their canonical order.

use super::Cursor;
use crate::sequence::compare_steps;
use crate::shrink::runner::Stop;
use crate::shrink::search::Search;

/// Sorts all steps, then all but the last, then moves each step forward while that is smaller.
pub(in crate::shrink) fn sort(search: &mut Search, cursor: &mut Cursor) -> Result<bool, Stop> {
    let Some(mut at) = cursor.next_index(search.best().len()) else { return Ok(false) };
    let catalog = search.catalog;
    if at == 0 {
        for kept in [0, 1] {
            search.attempt_edit(|steps| {
                let end = steps.len().saturating_sub(kept);
                steps[..end].sort_by(|a, b| compare_steps(catalog, a, b));
            })?;
        }
    }
    while (1..search.best().len()).contains(&at)
        && search.attempt_edit(|steps| steps.swap(at - 1, at))?
    {
        at -= 1;
    }
    Ok(true)
}
