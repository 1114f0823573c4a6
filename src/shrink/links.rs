//! Keeps ids valid across edits. When an edit changes the hash or address that one call produces,
//! the later calls that used the old value get the new value.

use alloy_primitives::map::HashMap;
use alloy_primitives::{Address, U256};

use super::runner::CandidateRunner;
use super::{Abort, StepFootprint};
use crate::sequence::{Catalog, Step};

/// Shorter values are too often equal by chance. `pairs::delete_and_renumber` handles counters.
const MIN_ID_BITS: usize = 100;

/// Step `consumer` uses the value that step `producer` has at index `output` of its outputs.
#[derive(Clone, Copy, Debug)]
pub(super) struct IdLink {
    producer: usize,
    output: usize,
    consumer: usize,
    /// The id's offset in the consumer's calldata, or `None` if the id is the consumer's target.
    offset: Option<usize>,
}

/// The links of `steps`, ordered by consumer.
pub(super) fn find(catalog: &Catalog, steps: &[Step], footprints: &[StepFootprint]) -> Vec<IdLink> {
    // For each word, the step and output that first produced it; `None` if it was first an input.
    let mut sources: HashMap<U256, Option<(usize, usize)>> = HashMap::default();
    let mut links = Vec::new();
    for (index, (step, footprint)) in steps.iter().zip(footprints).enumerate() {
        let Some(call) = step.call() else { continue };
        let offsets = (catalog[call.function].arguments_offset()..).step_by(32);
        let words = offsets.map_while(|at| Some((Some(at), call.data.get(at..at + 32)?)));
        for (offset, word) in words.chain([(None, call.target.as_slice())]) {
            if let Some((producer, output)) = *sources.entry(U256::from_be_slice(word)).or_default()
            {
                links.push(IdLink { producer, output, consumer: index, offset });
            }
        }
        sources.entry(U256::from_be_slice(call.sender.as_slice())).or_default();
        for (output, word) in footprint.outputs.iter().enumerate() {
            if word.bit_len() >= MIN_ID_BITS {
                sources.entry(*word).or_insert(Some((index, output)));
            }
        }
    }
    links
}

/// Rewrites the ids in `candidate`, an edit of `best`, to the values that the candidate's own calls
/// produce. Returns `None` if no id changes.
pub(super) fn repair(
    runner: &mut CandidateRunner,
    links: &[IdLink],
    best: &[Step],
    candidate: &[Step],
) -> Result<Option<Vec<Step>>, Abort> {
    let untouched = best.iter().zip(candidate).take_while(|(old, new)| old == new).count();
    let places = align(best, candidate);
    let relocate = |link: &IdLink| {
        let (producer, consumer) = (places[link.producer]?, places[link.consumer]?);
        (producer >= untouched).then_some(IdLink { producer, consumer, ..*link })
    };
    let links: Vec<_> = links.iter().filter_map(relocate).collect();
    let Some(first) = links.iter().map(|link| link.producer).min() else { return Ok(None) };

    let mut repaired = candidate.to_vec();
    let mut outputs = vec![Vec::new(); first];
    runner.run(&repaired[..first])?;
    for link in links {
        while outputs.len() <= link.producer {
            outputs.push(runner.next_footprint(&repaired[outputs.len()])?.outputs);
        }
        let id = outputs[link.producer].get(link.output);
        let (Some(id), Some(call)) = (id, repaired[link.consumer].call_mut()) else { continue };
        match link.offset {
            None => call.target = Address::from_word((*id).into()),
            Some(at) => {
                if let Some(word) = call.data.get_mut(at..at + 32) {
                    word.copy_from_slice(&id.to_be_bytes::<32>());
                }
            }
        }
    }
    Ok((repaired != candidate).then_some(repaired))
}

/// The index in `candidate` of each call of `best`. With equal lengths the edit is assumed to have
/// changed steps in place, and otherwise to have deleted steps.
fn align(best: &[Step], candidate: &[Step]) -> Vec<Option<usize>> {
    if best.len() == candidate.len() {
        let shape = |step: &Step| step.call().map(|call| (call.function, call.data.len()));
        let is_kept =
            |at: usize| shape(&best[at]).is_some() && shape(&best[at]) == shape(&candidate[at]);
        return (0..best.len()).map(|at| is_kept(at).then_some(at)).collect();
    }
    let calls = candidate.iter().enumerate().filter_map(|(at, step)| Some((at, step.call()?)));
    let mut calls = calls.rev().peekable();
    let place = |step: &Step| {
        let old = step.call()?;
        Some(calls.next_if(|(_, new)| old.target == new.target && old.data == new.data)?.0)
    };
    let mut places: Vec<_> = best.iter().rev().map(place).collect();
    places.reverse();
    places
}
