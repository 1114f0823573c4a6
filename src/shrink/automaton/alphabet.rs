//! Chooses the alphabet: the steps from which the automaton stage builds its candidates.

use alloy_primitives::map::HashMap;
use itertools::Itertools;

use crate::sequence::{Call, Delay, Step, compare_steps};
use crate::shrink::{Abort, ShrinkContext};

const MAX_LETTERS: usize = 16;
/// How many calls of the original sequence, and of the corpus, to try out.
const MAX_CALLS_TRIED: usize = 32;

/// The sorted keys of all state that the best sequence reads.
pub(super) fn keys_read(cx: &mut ShrinkContext) -> Result<Vec<u64>, Abort> {
    let footprints = cx.footprints()?;
    Ok(footprints.iter().flat_map(|it| &it.reads).copied().sorted().dedup().collect())
}

/// The alphabet, sorted: the steps of the best sequence, and as many calls of the input and of the
/// corpus that write one of `keys` as there is room for.
pub(super) fn letters(cx: &mut ShrinkContext, keys: &[u64]) -> Result<Vec<Step>, Abort> {
    let best = cx.best().to_vec();
    let mut letters: Vec<_> = best.iter().rev().unique().take(MAX_LETTERS).cloned().collect();
    let original = cx.state.original.iter().filter_map(Step::call).cloned().collect();
    let sources = [original, cx.runner.subject.corpus_calls()];
    let sender = best.iter().find_map(Step::call).map(|call| call.sender);
    for call in sources.into_iter().flat_map(varied) {
        if letters.len() == MAX_LETTERS {
            break;
        }
        let plain = Call { delay: Delay::default(), gas_price: 0, ..call };
        let shared = Call { sender: sender.unwrap_or(plain.sender), ..plain.clone() };
        for letter in [shared, plain].into_iter().dedup().map(Step::Call) {
            if letters.contains(&letter) {
                break;
            }
            if writes_any(cx, &best, &letter, keys)? {
                letters.push(letter);
                break;
            }
        }
    }
    letters.sort_by(|a, b| compare_steps(cx.catalog, a, b));
    Ok(letters)
}

/// A few distinct calls: one of each function, then a second of each, and so on.
fn varied(calls: Vec<Call>) -> impl Iterator<Item = Call> {
    let mut seen: HashMap<_, usize> = HashMap::default();
    let distinct = calls.into_iter().unique_by(|call| (call.target, call.data.clone(), call.value));
    let ranked = distinct.map(|call| {
        (*seen.entry(call.function).and_modify(|count| *count += 1).or_default(), call)
    });
    ranked.sorted_by_key(|(rank, _)| *rank).map(|(_, call)| call).take(MAX_CALLS_TRIED)
}

/// Whether `letter` writes one of `keys`, just before the failing step or as the first step.
fn writes_any(
    cx: &mut ShrinkContext,
    best: &[Step],
    letter: &Step,
    keys: &[u64],
) -> Result<bool, Abort> {
    for length in [best.len().saturating_sub(1), 0].into_iter().dedup() {
        cx.runner.run(&best[..length])?;
        let writes = cx.runner.next_footprint(letter)?.writes;
        if writes.iter().any(|key| keys.binary_search(key).is_ok()) {
            return Ok(true);
        }
    }
    Ok(false)
}
