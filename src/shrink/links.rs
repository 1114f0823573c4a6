//! Keeps ids valid across edits. When an edit changes the hash or address that one call produces,
//! the calls that used the old value get the new value: later ones that name it, and earlier ones
//! that committed to it.

use alloy_primitives::map::{HashMap, U256Set};
use alloy_primitives::{Address, U256};

use super::runner::CandidateRunner;
use super::{Abort, StepFootprint};
use crate::sequence::{Catalog, Step};

/// Shorter values are too often equal by chance. `pairs::delete_and_renumber` handles counters.
const MIN_ID_BITS: usize = 100;

/// An index into one list of a footprint.
#[derive(Clone, Copy, Debug)]
enum IdSource {
    Output(usize),
    Hash(usize),
}

/// Step `consumer` uses the `id` that step `producer` has at `source`.
#[derive(Clone, Copy, Debug)]
pub(super) struct IdLink {
    id: U256,
    producer: usize,
    source: IdSource,
    consumer: usize,
    /// The id's offset in the consumer's calldata, or `None` if the id is the consumer's target.
    offset: Option<usize>,
}

impl IdLink {
    /// Gives the consumer `id`, unless an edit has moved or cleared the id that it had.
    fn write(&self, steps: &mut [Step], id: U256) {
        let Some(call) = steps[self.consumer].call_mut() else { return };
        let Some(at) = self.offset else { return call.target = Address::from_word(id.into()) };
        let word = call.data.get_mut(at..at + 32);
        if let Some(word) = word.filter(|it| U256::from_be_slice(it).bit_len() >= MIN_ID_BITS) {
            word.copy_from_slice(&id.to_be_bytes::<32>());
        }
    }
}

/// The links of `steps`, in the order in which they can be repaired.
pub(super) fn find(catalog: &Catalog, steps: &[Step], footprints: &[StepFootprint]) -> Vec<IdLink> {
    // The step that first produced each word. A word that was an input before counts only as a
    // hash, since a call may return or log what it was given.
    let mut sources: HashMap<U256, (usize, IdSource)> = HashMap::default();
    let mut inputs = U256Set::default();
    let mut uses = Vec::new();
    for (index, (step, footprint)) in steps.iter().zip(footprints).enumerate() {
        let Some(call) = step.call() else { continue };
        let offsets = (catalog[call.function].arguments_offset()..).step_by(32);
        let words = offsets.map_while(|at| Some((Some(at), call.data.get(at..at + 32)?)));
        for (offset, word) in words.chain([(None, call.target.as_slice())]) {
            uses.push((U256::from_be_slice(word), index, offset));
            inputs.insert(U256::from_be_slice(word));
        }
        inputs.insert(U256::from_be_slice(call.sender.as_slice()));
        let outputs = footprint.outputs.iter().zip((0..).map(IdSource::Output));
        let outputs = outputs.filter(|(word, _)| !inputs.contains(*word));
        let hashes = footprint.hashes.iter().zip((0..).map(IdSource::Hash));
        for (word, source) in outputs.chain(hashes).filter(|it| it.0.bit_len() >= MIN_ID_BITS) {
            sources.entry(*word).or_insert((index, source));
        }
    }
    let link = |(id, consumer, offset)| {
        let &(producer, source) = sources.get(&id)?;
        Some(IdLink { id, producer, source, consumer, offset })
    };
    let mut links: Vec<_> = uses.into_iter().filter_map(link).collect();
    links.sort_by_key(|link| link.producer);
    links
}

/// The `links` of `best` that `candidate`, an edit of it, still has and may have broken.
pub(super) fn affected(links: &[IdLink], best: &[Step], candidate: &[Step]) -> Vec<IdLink> {
    let untouched = best.iter().zip(candidate).take_while(|(old, new)| old == new).count();
    let places = align(best, candidate);
    let relocate = |link: &IdLink| {
        let (producer, consumer) = (places[link.producer]?, places[link.consumer]?);
        (link.producer >= untouched).then_some(IdLink { producer, consumer, ..*link })
    };
    links.iter().filter_map(relocate).collect()
}

/// `candidate` with the ids of the best sequence. It is this that must be smaller: a new hash is
/// higher or lower by chance.
pub(super) fn with_old_ids(links: &[IdLink], candidate: &[Step]) -> Vec<Step> {
    let mut steps = candidate.to_vec();
    links.iter().for_each(|link| link.write(&mut steps, link.id));
    steps
}

/// `candidate` with the ids that its own calls produce.
pub(super) fn repair(
    runner: &mut CandidateRunner,
    links: &[IdLink],
    candidate: &[Step],
) -> Result<Vec<Step>, Abort> {
    let mut repaired = candidate.to_vec();
    for links in links.chunk_by(|a, b| a.producer == b.producer) {
        let producer = links[0].producer;
        runner.run(&repaired[..producer])?;
        let footprint = runner.next_footprint(&repaired[producer])?;
        for link in links {
            let id = match link.source {
                IdSource::Output(index) => footprint.outputs.get(index),
                IdSource::Hash(index) => footprint.hashes.get(index),
            };
            id.into_iter().for_each(|id| link.write(&mut repaired, *id));
        }
    }
    Ok(repaired)
}

/// The index in `candidate` of each call of `best`. With equal lengths the edit is assumed to have
/// changed steps in place, and otherwise to have deleted steps.
fn align(best: &[Step], candidate: &[Step]) -> Vec<Option<usize>> {
    if best.len() == candidate.len() {
        let shape = |step: &Step| step.call().map(|call| call.function);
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
