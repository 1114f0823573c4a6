//! Chooses a hash that a call got wrong, and a change of the sequence that would make it right.

use alloy_primitives::U256;
use itertools::Itertools;
use rand::seq::{IndexedRandom, SliceRandom};

use super::history::{KeyHistory, Wanted};
use crate::chain::{HashTrace, HashUse};
use crate::mutators::{CallParts, Generator, KeyPattern, Random, percent};
use crate::sequence::{Call, Catalog, Step};

/// The most uses of hashes that are examined for one offer.
const MAX_USES: usize = 12;
/// The most slots that one lookup is matched against, of the sequence's and of the deployment's.
const MAX_ENTRIES: usize = 512;
/// The most uses for which an earlier call is changed, and the most such calls examined for each.
const MAX_REWRITTEN_USES: usize = 3;
const MAX_WRITERS: usize = 4;
/// What matching one slot costs, in bytes searched.
const MATCH_COST: usize = 8;

/// Makes offers for one traced call.
pub(super) struct Offers<'a> {
    generator: &'a mut Generator,
    catalog: &'a Catalog,
    history: &'a KeyHistory,
    trace: &'a HashTrace,
    /// The uses to examine, in order.
    uses: Vec<HashUse>,
    /// Whether a hash of the call's parts missed or mismatched, even if nothing could be offered.
    pub missed: bool,
    /// The bytes searched so far.
    pub searched: usize,
}

impl<'a> Offers<'a> {
    pub fn new(
        generator: &'a mut Generator,
        catalog: &'a Catalog,
        history: &'a KeyHistory,
        trace: &'a HashTrace,
    ) -> Self {
        let rng = generator.rng();
        // A call that reverted did so for one of its last uses.
        let mut uses = trace.uses.iter().rev().copied().collect_vec();
        // A lookup that hits may still want another entry, in another state.
        if percent(rng, 85) {
            uses.retain(|used| match *used {
                HashUse::Slot(account, slot) => {
                    trace.preimages.find(slot).is_some_and(|it| !history.has_entry(account, it.0))
                }
                HashUse::Comparison { hash, other } => hash != other,
            });
        }
        if percent(rng, 40) {
            uses.shuffle(rng);
        }
        uses.truncate(MAX_USES);
        Self { generator, catalog, history, trace, uses, missed: false, searched: 0 }
    }

    /// `call` with the keys that hit. `traced` is the call of the trace: `call`, or it colorized.
    pub fn for_call(&mut self, call: &Call, traced: &Call) -> Option<Call> {
        let parts = CallParts::of(self.catalog, traced);
        let (preimages, known) =
            (&self.trace.preimages, self.history.preimages(&self.trace.preimages));
        self.uses.iter().find_map(|&used| {
            let pattern = KeyPattern::of(hash_of(used), &parts, preimages, &mut self.searched)?;
            self.missed = true;
            wanted(self.history, used, self.generator.rng()).into_iter().find_map(|wanted| {
                self.searched += MATCH_COST;
                let new = pattern.read(wanted.word, &known)?;
                self.generator.with_parts(call, &parts, &new).filter(|it| it != call)
            })
        })
    }

    /// The index of one of the earlier `steps`, and a call in its place that stores what the traced
    /// call looks for. A commitment is such a case: nothing reveals a random one.
    pub fn for_earlier_call(&mut self, steps: &[Step]) -> Option<(usize, Call)> {
        let (preimages, known) =
            (self.history.sequence(), self.history.preimages(&self.trace.preimages));
        self.uses.iter().take(MAX_REWRITTEN_USES).find_map(|&used| {
            let stored = wanted(self.history, used, self.generator.rng()).into_iter();
            let written = stored.filter_map(|it| Some((it.word, it.step?)));
            written.take(MAX_WRITERS).find_map(|(word, step)| {
                let call = steps[step].call()?;
                let parts = CallParts::of(self.catalog, call);
                let pattern = KeyPattern::of(word, &parts, preimages, &mut self.searched)?;
                let new = pattern.read(hash_of(used), &known)?;
                Some((step, self.generator.with_parts(call, &parts, &new)?))
            })
        })
    }
}

fn hash_of(used: HashUse) -> U256 {
    let (HashUse::Slot(_, hash) | HashUse::Comparison { hash, .. }) = used;
    hash
}

/// The words that would serve in place of a used hash, in random order.
fn wanted(history: &KeyHistory, used: HashUse, rng: &mut Random) -> Vec<Wanted> {
    match used {
        HashUse::Comparison { other, .. } => vec![history.stored(other)],
        HashUse::Slot(account, _) => {
            let mut slots = Vec::new();
            for entries in history.entries(account) {
                slots.extend(entries.sample(rng, MAX_ENTRIES));
            }
            // Otherwise what the sequence wrote goes first, however much the deployment did.
            if percent(rng, 50) {
                slots.shuffle(rng);
            }
            slots
        }
    }
}
