//! One worker's corpus in memory: what it keeps, and what it picks next.

use std::sync::Arc;

use alloy_primitives::map::HashMap;
use rand::{Rng, RngExt};

use super::path::PathMemory;
use super::{Edges, Feature, Seed, Start};

/// Entries that compete for each pick.
const TOURNAMENT: usize = 4;
/// The budget leaves this many expendable entries, so that a large harness still has waypoints.
const MIN_EXPENDABLES: usize = 64;

struct Entry {
    start: Start,
    /// The features that it came with, if the budget may drop it: none is an edge or a best value.
    expendable: Option<Box<[Feature]>>,
    /// How many features it owns.
    owned: u32,
    worth: f32,
    /// An edge that it brought, which says how rare it is.
    edge: Option<u32>,
    /// The time that its last step takes, in branches.
    effort: u64,
    /// Picks since it last led to something new.
    picks: u32,
    /// Where it is listed in `alive`.
    place: usize,
}

/// Names an entry for as long as no other is added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EntryId(usize);

/// The entries of one worker.
pub struct Pool {
    entries: Vec<Option<Entry>>,
    free: Vec<usize>,
    alive: Vec<usize>,
    owners: HashMap<Feature, usize>,
    prune: bool,
    state_bytes: usize,
    /// The entries and their last steps.
    entry_bytes: usize,
    paths: PathMemory,
    expendables: usize,
    budget: usize,
}

impl Pool {
    /// A pool that keeps at most `budget` bytes of sequences and states, unless the sequences that
    /// own edges alone take more. With `prune`, an entry goes when others have taken all its features.
    pub fn new(budget: usize, prune: bool) -> Self {
        Self {
            entries: Vec::new(),
            free: Vec::new(),
            alive: Vec::new(),
            owners: HashMap::default(),
            prune,
            state_bytes: 0,
            entry_bytes: 0,
            paths: PathMemory::default(),
            expendables: 0,
            budget,
        }
    }

    /// Whether there is nothing to pick.
    pub fn is_empty(&self) -> bool {
        self.alive.is_empty()
    }

    fn entry(&mut self, index: usize) -> &mut Entry {
        self.entries[index].as_mut().expect("a live entry")
    }

    /// Adds an entry, which takes `features` from their owners.
    pub fn add(&mut self, start: Start, features: &[Feature], effort: u64, rng: &mut impl Rng) {
        let index = self.free.pop().unwrap_or_else(|| {
            self.entries.push(None);
            self.entries.len() - 1
        });
        let edge = features.iter().rev().find_map(|feature| match feature {
            Feature::Edge { edge, .. } => Some(*edge),
            _ => None,
        });
        let worth = features.iter().map(|feature| feature.worth()).fold(0.0, f32::max);
        self.state_bytes += state_size(&start);
        self.entry_bytes += size_of::<Entry>() + start.seed.size();
        self.paths.add(&start.seed.prefix);
        let place = self.alive.len();
        let is_needed = |it: &Feature| matches!(it, Feature::Edge { .. } | Feature::Best { .. });
        let expendable = (!features.iter().any(is_needed)).then(|| features.into());
        self.expendables += usize::from(expendable.is_some());
        self.entries[index] =
            Some(Entry { start, expendable, owned: 0, worth, edge, effort, picks: 0, place });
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
        // States keep a quarter of the budget in any case, since replaying prefixes is slow.
        let for_states = self.budget.saturating_sub(self.sequence_bytes()).max(self.budget / 4);
        while self.state_bytes > for_states {
            self.evict_state(rng);
        }
    }

    fn sequence_bytes(&self) -> usize {
        self.entry_bytes + self.paths.bytes
    }

    fn remove(&mut self, index: usize) {
        let entry = self.entries[index].take().expect("a live entry");
        self.state_bytes -= state_size(&entry.start);
        self.entry_bytes -= size_of::<Entry>() + entry.start.seed.size();
        self.paths.remove(&entry.start.seed.prefix);
        self.expendables -= usize::from(entry.expendable.is_some());
        self.alive.swap_remove(entry.place);
        if let Some(&moved) = self.alive.get(entry.place) {
            self.entry(moved).place = entry.place;
        }
        self.free.push(index);
    }

    /// Of a few entries that are `eligible`, the one that is least worth picking.
    fn least_wanted(&self, eligible: impl Fn(&Entry) -> bool, rng: &mut impl Rng) -> Option<usize> {
        let from = rng.random_range(..self.alive.len());
        let rivals = self.alive[from..].iter().chain(&self.alive[..from]).filter_map(|&index| {
            let entry = self.entries[index].as_ref()?;
            eligible(entry).then(|| (index, entry.worth / (1 + entry.picks) as f32))
        });
        rivals.take(TOURNAMENT).min_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
    }

    /// Drops an entry that owns no edge and no best value.
    fn evict_entry(&mut self, rng: &mut impl Rng) {
        let index = self.least_wanted(|it| it.expendable.is_some(), rng);
        let index = index.expect("some entry is expendable");
        for feature in self.entry(index).expendable.clone().unwrap_or_default() {
            if self.owners.get(&feature) == Some(&index) {
                self.owners.remove(&feature);
            }
        }
        self.remove(index);
    }

    /// Drops a state that is seldom wanted. Replaying its prefix rebuilds it.
    fn evict_state(&mut self, rng: &mut impl Rng) {
        let index = self.least_wanted(|it| it.start.state.is_some(), rng);
        let index = index.expect("bytes are held by some entry");
        self.state_bytes -= state_size(&self.entry(index).start);
        self.entry(index).start.state = None;
    }

    /// Picks an entry, favouring rare edges, cheap calls and those not yet worn out.
    pub fn pick(&mut self, edges: &Edges, rng: &mut impl Rng) -> Option<(EntryId, Start)> {
        let (mut chosen, mut total) = (None, 0.0);
        for _ in 0..TOURNAMENT.min(self.alive.len()) {
            let index = self.alive[rng.random_range(..self.alive.len())];
            let entry = self.entry(index);
            let commonness = entry.edge.map_or(256, |edge| edges.calls(edge)) as f32;
            let cost = (entry.effort as f32 / 2e4).max(1.0);
            let stateless = if entry.start.state.is_some() { 1.0 } else { 4.0 };
            let wear = (1.0 + entry.picks as f32) * commonness.sqrt();
            let energy = entry.worth / (wear.sqrt() * cost * stateless);
            total += energy;
            if rng.random::<f32>() * total <= energy {
                chosen = Some(index);
            }
        }
        let entry = self.entry(chosen?);
        entry.picks += 1;
        Some((EntryId(chosen?), entry.start.clone()))
    }

    /// Any entry, all being equally likely.
    pub fn sample(&self, rng: &mut impl Rng) -> Option<&Start> {
        let index = *rand::seq::IndexedRandom::choose(&self.alive[..], rng)?;
        self.entries[index].as_ref().map(|entry| &entry.start)
    }

    /// The entry that owns `feature`.
    pub fn owner(&self, feature: Feature) -> Option<&Start> {
        self.entries[*self.owners.get(&feature)?].as_ref().map(|entry| &entry.start)
    }

    /// Notes that picking `seed` led to something new.
    pub fn reward(&mut self, id: EntryId, seed: &Arc<Seed>) {
        if let Some(entry) = &mut self.entries[id.0]
            && Arc::ptr_eq(&entry.start.seed, seed)
        {
            entry.picks /= 4;
        }
    }
}

fn state_size(start: &Start) -> usize {
    start.state.as_ref().map_or(0, |state| state.size())
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::SmallRng;

    use super::*;
    use crate::corpus::Path;
    use crate::sequence::{Delay, Step};

    fn start(seconds: u64) -> Start {
        let last = Step::NoCall(Delay { seconds, blocks: 0 });
        let seed = Seed { prefix: Path::default(), last, reverted: false, live: [].into() };
        Start { seed: Arc::new(seed), state: None }
    }

    fn survivors(prune: bool) -> Vec<u64> {
        let rng = &mut SmallRng::seed_from_u64(1);
        let edge = |edge| Feature::Edge { edge, reverted: false };
        let mut pool = Pool::new(0, prune);
        pool.add(start(1), &[edge(1), edge(2)], 1, rng);
        pool.add(start(2), &[edge(1), Feature::Waypoint { site: 0 }], 1, rng);
        pool.add(start(3), &[edge(2)], 1, rng);
        pool.add(start(4), &[Feature::Waypoint { site: 0 }], 1, rng);
        pool.add(start(5), &[Feature::Waypoint { site: 0 }], 1, rng);
        let entries = pool.entries.iter().flatten();
        let mut kept: Vec<_> = entries.map(|entry| entry.start.seed.last.delay().seconds).collect();
        kept.sort_unstable();
        kept
    }

    #[test]
    fn an_entry_goes_with_its_last_feature() {
        assert_eq!(survivors(true), [2, 3, 5]);
        assert_eq!(survivors(false), [1, 2, 3, 5]);
    }

    #[test]
    fn sequences_count_against_the_budget_and_edges_stay() {
        const BUDGET: usize = 8 << 20;
        let (mut pool, mut rng) = (Pool::new(BUDGET, true), SmallRng::seed_from_u64(1));
        let waits = || vec![Step::NoCall(Delay::default()); 200];
        let (trunk, edge) =
            (Path::default().extended(waits()), Feature::Edge { edge: 0, reverted: false });
        for feature in
            [edge].into_iter().chain((0..2000).map(|cell| Feature::Magnitude { cell, class: 1 }))
        {
            let last = Step::NoCall(Delay::default());
            let seed =
                Seed { prefix: trunk.extended(waits()), last, reverted: false, live: [].into() };
            pool.add(Start { seed: Arc::new(seed), state: None }, &[feature], 0, &mut rng);
        }
        // The trunk counts once, so nearly all of the sequences' half goes to the entries' own steps.
        let own_steps = pool.alive.len() * size_of_val(&waits()[..]);
        assert!((BUDGET * 9 / 20..=BUDGET / 2).contains(&own_steps), "{own_steps}");
        assert!(pool.owner(edge).is_some());
        assert_eq!(pool.owners.len(), pool.alive.len());
    }
}
