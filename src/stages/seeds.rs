//! Makes the calls that the set-up and the unit tests make, as they are and mutated. They hold the
//! proofs, signatures and orders of calls that random ones do not come upon.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::{FuzzState, RunOptions, havoc};
use crate::chain::RecordedCall;
use crate::harness::{Callable, Seed, UnitTestSeed, UnitTests};
use crate::mutators::{SeedMapping, Technique};
use crate::sequence::Step;

/// The stage gets one part in this many of the effort while some seed has never run, and after that.
const EARLY_PARTS: u64 = 3;
const LATE_PARTS: u64 = 25;
/// Unit tests get this much gas, and one part in `TEST_PARTS` of the campaign's.
const TEST_GAS: u64 = 50_000_000;
const TEST_PARTS: u64 = 40;
/// Once the seeds take this much memory, no more unit tests run.
const MAX_BYTES: usize = 8 << 20;
/// The most words that one seed adds to the dictionary.
const MAX_WORDS: usize = 256;
/// The most calls that are made of one seed in one sequence.
const MAX_CALLS: usize = 200;

#[derive(Clone)]
struct Entry {
    /// The set-up of another test contract, whose state `seed` began in.
    set_up: Option<Arc<Seed>>,
    seed: Arc<Seed>,
}

pub(super) struct SeedStage {
    entries: Vec<Entry>,
    /// The entries that have never run.
    fresh: VecDeque<Entry>,
    /// Listed at the stage's first turn.
    unit_tests: Option<UnitTests>,
    bytes: usize,
    /// The effort of the stage's turns so far.
    effort: u64,
}

impl SeedStage {
    /// `None` if the campaign takes no seeds.
    pub fn new(state: &FuzzState) -> Option<Self> {
        let is_on = state.has(Technique::Seeds) && state.executor.harness().set_up_seed.is_some();
        let (entries, fresh) = Default::default();
        is_on.then_some(Self { entries, fresh, unit_tests: None, bytes: 0, effort: 0 })
    }

    /// Runs one sequence, if it is the stage's turn. Returns whether it was.
    pub fn perform(&mut self, state: &mut FuzzState) -> Result<bool> {
        if self.fresh.is_empty() {
            self.gather(state)?;
        }
        let parts = if self.fresh.is_empty() { LATE_PARTS } else { EARLY_PARTS };
        if self.entries.is_empty() || self.effort * parts > state.effort {
            return Ok(false);
        }
        let before = state.effort;
        if let Some(entry) = self.fresh.pop_front() {
            if run_whole(state, &entry, true, 0)? {
                run_whole(state, &entry, false, 0)?;
            }
        } else if let Some(entry) = self.entries.choose(state.rng()) {
            if state.chance(25) {
                let is_adapted = state.chance(70);
                run_whole(state, entry, is_adapted, 15)?;
            } else {
                run_part(state, &entry.seed)?;
            }
        }
        let calls = havoc::draw_length(state).min(state.max_len().saturating_sub(state.len()));
        let options = havoc::draw_options(state);
        havoc::extend(state, calls, None, options)?;
        self.effort += state.effort - before;
        Ok(true)
    }

    /// Takes in the set-up's calls, or else runs unit tests until one gives a seed or their share
    /// of the gas is spent.
    fn gather(&mut self, state: &mut FuzzState) -> Result<()> {
        if self.unit_tests.is_none() {
            let (harness, token) =
                (state.executor.harness().clone(), state.executor.token().clone());
            if let Some(seed) = harness.set_up_seed.clone() {
                self.add(state, Entry { set_up: None, seed });
            }
            let is_forked = state.executor.chain().is_forked();
            let shuffle = |contracts: &mut [usize]| contracts.shuffle(state.rng());
            self.unit_tests = Some(UnitTests::new(harness, token, is_forked, shuffle));
        }
        while let Some(tests) = &mut self.unit_tests
            && let gas = (TEST_GAS + state.work / TEST_PARTS).saturating_sub(tests.spent)
            && tests.needs().is_some_and(|needs| needs <= gas)
            && self.fresh.is_empty()
            && self.bytes < MAX_BYTES
        {
            let calldata = |function| {
                let test = Callable { address: Default::default(), function, weight: 1.0 };
                state.generator.call_to(test, None).data
            };
            let Some(UnitTestSeed { set_up, seed }) = tests.run_next(gas, calldata)? else {
                continue;
            };
            let is_known = |new: &_| self.entries.iter().any(|it| Arc::ptr_eq(&it.seed, new));
            if let Some(seed) = set_up.clone().filter(|it| !is_known(it)) {
                self.add(state, Entry { set_up: None, seed });
            }
            self.add(state, Entry { set_up, seed: seed.into() });
        }
        Ok(())
    }

    fn add(&mut self, state: &mut FuzzState, entry: Entry) {
        if state.has(Technique::Dictionary) {
            let values = &mut state.generator.values;
            // The smallest words are mostly offsets and lengths, and random values reach them.
            let words = entry.seed.words.iter().filter(|word| word.bit_len() > 9);
            words.take(MAX_WORDS).for_each(|&word| values.dictionary.keep(word, &mut values.rng));
        }
        if entry.seed.calls.iter().any(is_usable) {
            self.bytes += entry.seed.size();
            self.entries.push(entry.clone());
            self.fresh.push_back(entry);
        }
    }
}

/// A transaction without arguments is `setUp` or the test itself.
fn is_usable(call: &RecordedCall) -> bool {
    call.depth > 0 || call.data.len() > 4
}

/// Runs a seed from the initial state. If it `is_adapted`, its own set-up comes first, and its
/// senders replace its accounts in arguments too. Returns whether that can have made a difference.
fn run_whole(state: &mut FuzzState, entry: &Entry, is_adapted: bool, mutated: u8) -> Result<bool> {
    state.restart();
    let set_up = entry.set_up.as_ref().filter(|_| is_adapted).map_or(&[][..], |it| &it.calls);
    let mut mapping = state.generator.map_seed(set_up.iter().chain(&entry.seed.calls), is_adapted);
    // The test's own calls must still fit.
    let room =
        state.max_len().saturating_sub(entry.seed.calls.iter().filter(|it| it.depth == 1).count());
    push_calls(state, set_up, &mut mapping, mutated, room)?;
    push_calls(state, &entry.seed.calls, &mut mapping, mutated, state.max_len())?;
    Ok(mapping.renames() || !set_up.is_empty())
}

/// Goes on from a testcase with a few of a seed's calls, or with their arguments in another function.
fn run_part(state: &mut FuzzState, seed: &Seed) -> Result<()> {
    let testcase = state.corpus.sample(state.generator.rng()).cloned();
    match testcase.filter(|_| state.chance(75)) {
        Some(testcase) => {
            state.resume(&testcase, RunOptions::FUZZ)?;
            if !testcase.input.reverted && state.len() + 1 < state.max_len() {
                state.push(testcase.input.last.clone(), RunOptions::FUZZ)?;
            }
        }
        None => state.restart(),
    }
    for _ in 0..8 {
        // Long calldata is the hardest to make up.
        let starts = [(); 2].map(|()| state.rng().random_range(..seed.calls.len()));
        let start = std::cmp::max_by_key(starts[0], starts[1], |&it| seed.calls[it].data.len());
        let length = *[1, 1, 2, 8].choose(state.rng()).unwrap_or(&1);
        let calls = &seed.calls[start..seed.calls.len().min(start + length)];
        let renames = state.chance(50);
        let mut mapping = state.generator.map_seed(calls.iter(), renames);
        if state.chance(65) {
            push_calls(state, calls, &mut mapping, 50, state.max_len())?;
        } else if state.len() < state.max_len()
            && let Some(call) =
                state.generator.reuse_arguments(&calls[0], state.executor.callables(), &mapping)
        {
            push(state, Step::Call(call))?;
        }
    }
    Ok(())
}

/// Makes those of `calls` that can be made, `mutated` percent of them with a change, until the
/// sequence has `max_len` steps. A call that takes effect stands for the calls inside it.
fn push_calls(
    state: &mut FuzzState,
    calls: &[RecordedCall],
    mapping: &mut SeedMapping,
    mutated: u8,
    max_len: usize,
) -> Result<()> {
    let (mut made, mut deepest) = (0, usize::MAX);
    for recorded in calls {
        if made == MAX_CALLS || state.len() >= max_len {
            break;
        }
        if recorded.depth > deepest || !is_usable(recorded) {
            continue;
        }
        deepest = usize::MAX;
        // Looking for the function costs about as much as a short call.
        state.effort += 30;
        let steps = state.generator.adapt(recorded, state.executor.callables(), mapping);
        for mut step in steps.into_iter().flatten() {
            if state.len() >= max_len {
                break;
            }
            if let Step::Call(call) = &mut step {
                made += 1;
                if state.chance(mutated) {
                    *call = state.generator.mutate(call);
                }
            }
            if push(state, step)? {
                deepest = recorded.depth;
            }
        }
    }
    Ok(())
}

/// Returns whether the step's call changed the state.
fn push(state: &mut FuzzState, mut step: Step) -> Result<bool> {
    state.executor.limit_value(&mut step);
    state.sign_again(&mut step)?;
    let result = state.evaluate(&step, RunOptions::FUZZ)?;
    state.append(step, &result);
    Ok(result.changed)
}
