//! Finds the call or event of a trace at which a failure originated, and its source line.

use alloy_primitives::Log;

use super::backtrace;
use super::source_maps::{Place, SourceMaps};
use crate::chain::{CallTrace, TracedEvent};

/// The line at which the revert of the call at `index` originated. Frames that only bubbled the
/// revert up are skipped.
pub fn revert(source_maps: &SourceMaps, trace: &CallTrace, index: usize) -> Option<Place> {
    let index = std::iter::successors(Some(index), |&index| passed_up(trace, index)).last()?;
    let call = trace.entries[index].call()?;
    let in_callee = call.map_id.and_then(|id| backtrace::place(source_maps, id, &call.exit));
    in_callee.or_else(|| entry(source_maps, trace, index))
}

/// The last sub-call of the call at `index`, if the sub-call failed with the same return data.
fn passed_up(trace: &CallTrace, index: usize) -> Option<usize> {
    let mut inside = trace.entries.iter().enumerate().rev();
    let (last, child) = inside.find(|(_, entry)| entry.parent == Some(index))?;
    let child = child.call()?;
    (child.failure.is_some() && child.output == trace.entries[index].call()?.output).then_some(last)
}

/// The innermost line of the user's own code that led to the entry at `index`.
pub fn entry(source_maps: &SourceMaps, trace: &CallTrace, index: usize) -> Option<Place> {
    let outward = std::iter::successors(Some(index), |&index| trace.entries[index].parent);
    outward.map(|index| &trace.entries[index]).find_map(|entry| {
        let caller = trace.entries[entry.parent?].call()?;
        backtrace::place(source_maps, caller.map_id?, &entry.backtrace)
    })
}

/// The first assertion that failed without reverting its caller.
pub fn assertion(trace: &CallTrace) -> Option<usize> {
    trace.entries.iter().position(|entry| entry.call().is_some_and(|call| call.asserted))
}

/// The events with their indices.
pub fn events(trace: &CallTrace) -> impl Iterator<Item = (usize, &Log)> {
    trace.entries.iter().enumerate().filter_map(|(index, entry)| match &entry.event {
        TracedEvent::Log(log) => Some((index, log)),
        TracedEvent::Call(_) => None,
    })
}

/// The last line that the call at `index` ran, which is the `return` of a property.
pub fn last_line(source_maps: &SourceMaps, trace: &CallTrace, index: usize) -> Option<Place> {
    let call = trace.entries.get(index)?.call()?;
    Some(source_maps.place(&source_maps.locate(call.map_id?, call.last_own?)?))
}
