//! Deletes one step at a time.

use super::{Cursor, delete_from_best};
use crate::shrink::runner::Stop;
use crate::shrink::search::Search;

/// Deletes each step, from the end. After a success the run deleted doubles.
pub(in crate::shrink) fn delete_each(
    search: &mut Search,
    cursor: &mut Cursor,
) -> Result<bool, Stop> {
    let Some(kept) = cursor.next_index(search.best().len()) else { return Ok(false) };
    let mut size = 1;
    loop {
        let end = search.best().len().saturating_sub(kept);
        let run = end.saturating_sub(size)..end;
        if !run.is_empty() && delete_from_best(search, |at| run.contains(&at))? {
            size *= 2;
        } else if size > 1 {
            size = 1;
        } else {
            return Ok(true);
        }
    }
}
