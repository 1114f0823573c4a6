//! Deletes many steps at once.

use alloy_primitives::map::HashSet;

use super::{Cursor, delete_from_best};
use crate::shrink::runner::Stop;
use crate::shrink::search::Search;

/// Keeps only the steps whose writes reach what the last step and the test read.
pub(in crate::shrink) fn storage_slice(search: &mut Search, _: &mut Cursor) -> Result<bool, Stop> {
    let footprints = search.footprints()?;
    let mut needed = vec![false; footprints.len()];
    let mut read: HashSet<u64> = HashSet::default();
    for (at, footprint) in footprints.iter().enumerate().rev() {
        if at + 1 == footprints.len() || footprint.writes.iter().any(|key| read.contains(key)) {
            needed[at] = true;
            read.extend(&footprint.reads);
        }
    }
    delete_from_best(search, |at| !needed[at])?;
    Ok(false)
}

/// Deletes runs of all but the last step, then of half as many and so on, from the end.
pub(in crate::shrink) fn delete_runs(
    search: &mut Search,
    cursor: &mut Cursor,
) -> Result<bool, Stop> {
    let Cursor { outer: size, inner: kept } = cursor;
    let deletable = search.best().len().saturating_sub(1);
    if *size == 0 {
        *size = deletable;
    } else if *kept >= deletable {
        (*size, *kept) = (deletable.min(*size).div_ceil(2), 0);
    }
    if *size < 2 {
        return Ok(false);
    }
    let end = deletable - *kept;
    let run = end.saturating_sub(*size)..end;
    if !delete_from_best(search, |at| run.contains(&at))? {
        *kept += *size;
    }
    Ok(true)
}
