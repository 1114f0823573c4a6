//! Clears one field in every step at once. Most fields play no part in a failure, and steps that
//! become equal make many later candidates equal too.

use alloy_primitives::U256;

use super::{Cursor, cleanup};
use crate::sequence::Step;
use crate::shrink::runner::Stop;
use crate::shrink::search::Search;
use crate::shrink::tree;

#[derive(Clone, Copy)]
enum Part {
    Seconds,
    Blocks,
    GasPrice,
    Value,
    Sender,
    Arguments,
}

const PARTS: [Part; 6] =
    [Part::Seconds, Part::Blocks, Part::GasPrice, Part::Value, Part::Sender, Part::Arguments];

pub(in crate::shrink) fn whole_sequence(
    search: &mut Search,
    cursor: &mut Cursor,
) -> Result<bool, Stop> {
    let Some(at) = cursor.next_index(PARTS.len()) else { return Ok(false) };
    let mut steps = search.best().to_vec();
    steps.iter_mut().for_each(|step| clear(search, step, PARTS[at]));
    search.attempt(&cleanup::into_waits(&steps, |_| false))?;
    Ok(true)
}

/// Whether the best sequence is empty, or one call with nothing left to lower.
pub(in crate::shrink) fn is_minimal(search: &Search) -> bool {
    match search.best() {
        [] => true,
        [step @ Step::Call(_)] => {
            let mut cleared = step.clone();
            PARTS.into_iter().for_each(|part| clear(search, &mut cleared, part));
            cleared == *step
        }
        _ => false,
    }
}

fn clear(search: &Search, step: &mut Step, part: Part) {
    match (part, step) {
        (Part::Seconds, step) => step.delay_mut().seconds = 0,
        (Part::Blocks, step) => step.delay_mut().blocks = 0,
        (Part::GasPrice, Step::Call(call)) => call.gas_price = 0,
        (Part::Value, Step::Call(call)) => call.value = U256::ZERO,
        (Part::Sender, Step::Call(call)) => {
            call.sender = search.senders.first().copied().unwrap_or(call.sender)
        }
        (Part::Arguments, step) => tree::edit(search.catalog, step, &[], tree::zero),
        (_, Step::NoCall(_)) => {}
    }
}
