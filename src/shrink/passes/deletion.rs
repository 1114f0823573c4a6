//! Deletes steps: by data dependency, in runs, and one at a time.

use alloy_primitives::map::HashSet;

use super::{PassCursor, delete_from_best};
use crate::shrink::{Abort, ShrinkContext};

/// Keeps only the steps that the failure depends on: a backward slice from what the last step and
/// the test read, through the writes of earlier steps.
pub fn keep_dependencies(cx: &mut ShrinkContext, _: &mut PassCursor) -> Result<bool, Abort> {
    let footprints = cx.footprints()?;
    let mut needed = vec![false; footprints.len()];
    let mut read: HashSet<u64> = HashSet::default();
    for (at, footprint) in footprints.iter().enumerate().rev() {
        if at + 1 == footprints.len() || footprint.writes.iter().any(|key| read.contains(key)) {
            needed[at] = true;
            read.extend(&footprint.reads);
        }
    }
    delete_from_best(cx, |at| !needed[at])?;
    Ok(false)
}

/// Deletes runs of steps, starting from the end. The first run is all but the last step, and the
/// length halves after each sweep, as in delta debugging.
pub fn delete_runs(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    let PassCursor { outer: size, inner: kept } = cursor;
    let deletable = cx.best().len().saturating_sub(1);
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
    if !delete_from_best(cx, |at| run.contains(&at))? {
        *kept += *size;
    }
    Ok(true)
}

/// Deletes each step, starting from the end. After each success, tries twice as many steps.
pub fn delete_each(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    let Some(kept) = cursor.next_index(cx.best().len()) else { return Ok(false) };
    let mut size = 1;
    loop {
        let end = cx.best().len().saturating_sub(kept);
        let run = end.saturating_sub(size)..end;
        if !run.is_empty() && delete_from_best(cx, |at| run.contains(&at))? {
            size *= 2;
        } else if size > 1 {
            size = 1;
        } else {
            return Ok(true);
        }
    }
}
