//! One worker's corpus in memory, within a budget of bytes.

use std::sync::Arc;

use alloy_primitives::map::HashMap;
use rand::{Rng, RngExt};

use super::prefix::PrefixMemory;
use super::{Input, Testcase};
use crate::feedback::Feature;

/// Entries that compete for each eviction.
const TOURNAMENT: usize = 4;
/// The budget leaves this many expendable entries, so that a large harness keeps some progress on comparisons.
const MIN_EXPENDABLES: usize = 64;
/// The requests for trimming that are sure to be remembered.
const MAX_UNTRIMMED: usize = 4096;

pub(super) struct CorpusEntry {
    pub testcase: Testcase,
    /// The features that the testcase earned.
    pub features: Box<[Feature]>,
    /// The budget may drop the testcase: none of its features is an edge or a best value.
    is_expendable: bool,
    /// The testcase may have steps that its features do not need.
    pub is_untrimmed: bool,
    /// How many features the testcase still owns.
    owned: u32,
    pub worth: f32,
    /// The rarest edge that the testcase brought, as of its last pick.
    pub edge: Option<Feature>,
    /// The time that the last step takes, in branches.
    pub effort: u64,
    /// Picks since the testcase last led to something new.
    pub picks: u32,
    /// Picks by [`Corpus::pick_blocked`].
    pub blocked_picks: u32,
    /// The entry's index in `alive`.
    place: usize,
}

/// The entries of one worker.
#[derive(Default)]
pub struct Corpus {
    pub(super) entries: Vec<Option<CorpusEntry>>,
    free: Vec<usize>,
    pub(super) alive: Vec<usize>,
    owners: HashMap<Feature, usize>,
    /// The indices of untrimmed entries, newest last. Some may be stale.
    untrimmed: Vec<usize>,
    prune: bool,
    snapshot_bytes: usize,
    /// The entries and their last steps.
    entry_bytes: usize,
    prefixes: PrefixMemory,
    expendables: usize,
    budget: usize,
}

impl Corpus {
    /// A corpus that keeps at most `budget` bytes of sequences and snapshots, unless the sequences that
    /// own edges alone take more. With `prune`, an entry goes when others have taken all its features.
    pub fn new(budget: usize, prune: bool) -> Self {
        Self { budget, prune, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.alive.is_empty()
    }

    pub(super) fn entry(&mut self, index: usize) -> &mut CorpusEntry {
        self.entries[index].as_mut().expect("a live entry")
    }

    /// Adds an entry, which takes `features` from their owners.
    pub fn add(
        &mut self,
        testcase: Testcase,
        features: &[Feature],
        effort: u64,
        rng: &mut impl Rng,
    ) {
        let index = self.free.pop().unwrap_or_else(|| {
            self.entries.push(None);
            self.entries.len() - 1
        });
        let edge = features.iter().rfind(|it| matches!(it, Feature::Edge { .. }));
        let edge = edge.or(features.iter().find(|it| matches!(it, Feature::Context { .. })));
        let worth = features.iter().map(|feature| feature.worth()).fold(0.0, f32::max);
        self.snapshot_bytes += snapshot_size(&testcase);
        self.entry_bytes += size_of::<CorpusEntry>() + testcase.input.size();
        self.prefixes.add(&testcase.input.prefix);
        let place = self.alive.len();
        let is_needed = |it: &Feature| matches!(it, Feature::Edge { .. } | Feature::Best { .. });
        let is_expendable = !features.iter().any(is_needed);
        self.expendables += usize::from(is_expendable);
        let is_untrimmed =
            testcase.input.prefix.len() > 0 && features.iter().any(|it| it.survives_trimming());
        self.trim_next(is_untrimmed.then_some(index));
        self.entries[index] = Some(CorpusEntry {
            testcase,
            features: features.into(),
            is_expendable,
            is_untrimmed,
            owned: 0,
            worth,
            edge: edge.copied(),
            effort,
            picks: 0,
            blocked_picks: 0,
            place,
        });
        self.alive.push(index);
        for &feature in features {
            self.entry(index).owned += 1;
            if let Some(loser) = self.owners.insert(feature, index) {
                self.entry(loser).owned -= 1;
                // Unpruned, only coverage is kept: steps towards a goal would grow without end.
                let covers = matches!(feature, Feature::Edge { .. });
                if self.entry(loser).owned == 0 && (self.prune || !covers) {
                    self.remove(loser);
                }
            }
        }
        while self.sequence_bytes() > self.budget / 2 && self.expendables > MIN_EXPENDABLES {
            self.evict_entry(rng);
        }
        // Snapshots keep a quarter of the budget in any case, since replaying prefixes is slow.
        let for_snapshots = self.budget.saturating_sub(self.sequence_bytes()).max(self.budget / 4);
        while self.snapshot_bytes > for_snapshots {
            self.evict_snapshot(rng);
        }
    }

    fn sequence_bytes(&self) -> usize {
        self.entry_bytes + self.prefixes.bytes
    }

    fn remove(&mut self, index: usize) {
        let entry = self.entries[index].take().expect("a live entry");
        self.snapshot_bytes -= snapshot_size(&entry.testcase);
        self.entry_bytes -= size_of::<CorpusEntry>() + entry.testcase.input.size();
        self.prefixes.remove(&entry.testcase.input.prefix);
        self.expendables -= usize::from(entry.is_expendable);
        self.alive.swap_remove(entry.place);
        if let Some(&moved) = self.alive.get(entry.place) {
            self.entry(moved).place = entry.place;
        }
        self.free.push(index);
    }

    /// Of a few entries that are `eligible`, the one that is least worth picking.
    fn least_wanted(
        &self,
        eligible: impl Fn(&CorpusEntry) -> bool,
        rng: &mut impl Rng,
    ) -> Option<usize> {
        let from = rng.random_range(..self.alive.len());
        let rivals = self.alive[from..].iter().chain(&self.alive[..from]).filter_map(|&index| {
            let entry = self.entries[index].as_ref()?;
            eligible(entry).then(|| (index, entry.worth / (1 + entry.picks) as f32))
        });
        rivals.take(TOURNAMENT).min_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
    }

    /// Drops an entry that owns no edge and no best value.
    fn evict_entry(&mut self, rng: &mut impl Rng) {
        let index = self.least_wanted(|it| it.is_expendable, rng);
        let index = index.expect("some entry is expendable");
        for feature in self.entry(index).features.clone() {
            if self.owners.get(&feature) == Some(&index) {
                self.owners.remove(&feature);
            }
        }
        self.remove(index);
    }

    /// Drops a snapshot that is seldom wanted. Replaying its prefix rebuilds it.
    fn evict_snapshot(&mut self, rng: &mut impl Rng) {
        let index = self.least_wanted(|it| it.testcase.snapshot.is_some(), rng);
        let index = index.expect("bytes are held by some entry");
        self.snapshot_bytes -= snapshot_size(&self.entry(index).testcase);
        self.entry(index).testcase.snapshot = None;
    }

    /// Puts an entry first in line for trimming.
    pub(super) fn trim_next(&mut self, index: Option<usize>) {
        self.untrimmed.extend(index);
        // Where nothing trims, the oldest requests lapse.
        if self.untrimmed.len() > 2 * MAX_UNTRIMMED {
            self.untrimmed.drain(..MAX_UNTRIMMED);
        }
    }

    /// The untrimmed testcase that was last added or picked, with its index. It then counts as trimmed.
    pub fn next_untrimmed(&mut self) -> Option<(usize, Testcase)> {
        std::iter::from_fn(|| self.untrimmed.pop()).find_map(|index| {
            let entry = self.entries[index].as_mut()?;
            std::mem::take(&mut entry.is_untrimmed).then(|| (index, entry.testcase.clone()))
        })
    }

    /// Spares the owner of `feature` a trimming.
    pub fn mark_trimmed(&mut self, feature: Feature) {
        if let Some(&index) = self.owners.get(&feature) {
            self.entry(index).is_untrimmed = false;
        }
    }

    /// The features that `input` still owns, given the index that it had.
    pub fn features_of(&self, index: usize, input: &Arc<Input>) -> impl Iterator<Item = Feature> {
        let entry = self.entries[index].as_ref();
        let entry = entry.filter(|entry| Arc::ptr_eq(&entry.testcase.input, input));
        let earned = entry.into_iter().flat_map(|entry| entry.features.iter().copied());
        earned.filter(move |feature| self.owners.get(feature) == Some(&index))
    }

    pub fn owner(&self, feature: Feature) -> Option<&Testcase> {
        self.entries[*self.owners.get(&feature)?].as_ref().map(|entry| &entry.testcase)
    }
}

fn snapshot_size(testcase: &Testcase) -> usize {
    testcase.snapshot.as_ref().map_or(0, |state| state.size())
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use rand::SeedableRng;
    use rand::rngs::SmallRng;

    use super::*;
    use crate::corpus::SharedPrefix;
    use crate::sequence::{Delay, Step};

    fn testcase(prefix: SharedPrefix, seconds: u64) -> Testcase {
        let last = Step::NoCall(Delay { seconds, blocks: 0 });
        let input = Input { prefix, last, reverted: false, recent_words: [].into() };
        Testcase { input: Arc::new(input), snapshot: None }
    }

    fn edge(edge: u32) -> Feature {
        Feature::Edge { edge, reverted: false }
    }

    fn survivors(prune: bool) -> Vec<u64> {
        let rng = &mut SmallRng::seed_from_u64(1);
        let near = Feature::CmpDistance { site: 0 };
        let earned: [&[_]; 5] =
            [&[edge(1), edge(2)], &[edge(1), near], &[edge(2)], &[near], &[near]];
        let mut corpus = Corpus::new(0, prune);
        for (seconds, features) in (1..).zip(earned) {
            corpus.add(testcase(SharedPrefix::default(), seconds), features, 1, rng);
        }
        let entries = corpus.entries.iter().flatten();
        entries.map(|entry| entry.testcase.input.last.delay().seconds).sorted().collect()
    }

    #[test]
    fn an_entry_goes_with_its_last_feature() {
        assert_eq!(survivors(true), [2, 3, 5]);
        assert_eq!(survivors(false), [1, 2, 3, 5]);
    }

    #[test]
    fn sequences_count_against_the_budget_and_edges_stay() {
        const BUDGET: usize = 8 << 20;
        let (mut corpus, mut rng) = (Corpus::new(BUDGET, true), SmallRng::seed_from_u64(1));
        let waits = || vec![Step::NoCall(Delay::default()); 200];
        let trunk = SharedPrefix::from(waits());
        let magnitudes = (0..2000).map(|cell| Feature::Magnitude { cell, class: 1 });
        for feature in [edge(0)].into_iter().chain(magnitudes) {
            corpus.add(testcase(trunk.extended(waits()), 0), &[feature], 0, &mut rng);
        }
        // The trunk counts once, so nearly all of the sequences' half goes to the entries' own steps.
        let own_steps = corpus.alive.len() * size_of_val(&waits()[..]);
        assert!((BUDGET * 9 / 20..=BUDGET / 2).contains(&own_steps), "{own_steps}");
        assert!(corpus.owner(edge(0)).is_some());
        assert_eq!(corpus.owners.len(), corpus.alive.len());
    }
}
