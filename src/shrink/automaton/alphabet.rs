//! Chooses the steps that other sequences are built from.

use alloy_primitives::map::HashMap;
use itertools::Itertools;

use crate::sequence::{Call, Delay, Step, compare_steps};
use crate::shrink::runner::Stop;
use crate::shrink::search::Search;

const MAX_LETTERS: usize = 16;
/// How many calls of the original sequence, and of the corpus, to try out.
const MAX_TRIALS: usize = 32;

/// What the best sequence reads, sorted.
pub(super) fn keys_read(search: &mut Search) -> Result<Vec<u64>, Stop> {
    let footprints = search.footprints()?;
    Ok(footprints.iter().flat_map(|it| &it.reads).copied().sorted().dedup().collect())
}

/// The steps of the best sequence, then calls of the original and of the corpus that write one of
/// `keys`, in step order.
pub(super) fn letters(search: &mut Search, keys: &[u64]) -> Result<Vec<Step>, Stop> {
    let best = search.best().to_vec();
    let mut letters: Vec<_> = best.iter().rev().unique().take(MAX_LETTERS).cloned().collect();
    let original = search.record.original.iter().filter_map(Step::call).cloned().collect();
    let sources = [original, search.runner.subject.corpus_calls()];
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
            if writes_any(search, &best, &letter, keys)? {
                letters.push(letter);
                break;
            }
        }
    }
    letters.sort_by(|a, b| compare_steps(search.catalog, a, b));
    Ok(letters)
}

/// A few distinct calls: one of each function, then a second of each, and so on.
fn varied(calls: Vec<Call>) -> impl Iterator<Item = Call> {
    let mut seen: HashMap<_, usize> = HashMap::default();
    let distinct = calls.into_iter().unique_by(|call| (call.target, call.data.clone(), call.value));
    let ranked = distinct.map(|call| {
        (*seen.entry(call.function).and_modify(|count| *count += 1).or_default(), call)
    });
    ranked.sorted_by_key(|(rank, _)| *rank).map(|(_, call)| call).take(MAX_TRIALS)
}

/// Whether `letter` writes one of `keys`, just before the failing step or as the first step.
fn writes_any(
    search: &mut Search,
    best: &[Step],
    letter: &Step,
    keys: &[u64],
) -> Result<bool, Stop> {
    for length in [best.len().saturating_sub(1), 0].into_iter().dedup() {
        search.runner.run(&best[..length])?;
        let writes = search.runner.trace_next(letter)?.writes;
        if writes.iter().any(|key| keys.binary_search(key).is_ok()) {
            return Ok(true);
        }
    }
    Ok(false)
}
