//! One worker's corpus in memory: what it keeps, and what it picks next.

use std::sync::Arc;

use alloy_primitives::map::HashMap;
use rand::{Rng, RngExt};

use super::{Edges, Feature, Seed, Start};

/// Entries that compete for each pick.
const TOURNAMENT: usize = 4;

struct Entry {
    start: Start,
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
    state_budget: usize,
}

impl Pool {
    /// A pool that keeps at most `state_budget` bytes of states. With `prune`, an entry goes when
    /// others have taken all its features.
    pub fn new(state_budget: usize, prune: bool) -> Self {
        Self {
            entries: Vec::new(),
            free: Vec::new(),
            alive: Vec::new(),
            owners: HashMap::default(),
            prune,
            state_bytes: 0,
            state_budget,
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
        let place = self.alive.len();
        self.entries[index] = Some(Entry { start, owned: 0, worth, edge, effort, picks: 0, place });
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
        while self.state_bytes > self.state_budget {
            self.evict_state(rng);
        }
    }

    fn remove(&mut self, index: usize) {
        let entry = self.entries[index].take().expect("a live entry");
        self.state_bytes -= state_size(&entry.start);
        self.alive.swap_remove(entry.place);
        if let Some(&moved) = self.alive.get(entry.place) {
            self.entry(moved).place = entry.place;
        }
        self.free.push(index);
    }

    /// Drops a state that is seldom wanted. Replaying its prefix rebuilds it.
    fn evict_state(&mut self, rng: &mut impl Rng) {
        let from = rng.random_range(..self.alive.len());
        let holders = self.alive[from..].iter().chain(&self.alive[..from]).filter_map(|&index| {
            let entry = self.entries[index].as_ref()?;
            entry.start.state.is_some().then(|| (index, entry.worth / (1 + entry.picks) as f32))
        });
        let least = holders.take(TOURNAMENT).min_by(|a, b| a.1.total_cmp(&b.1));
        let (index, _) = least.expect("bytes are held by some entry");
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
}
