//! Picks the testcase to fuzz next.

use std::sync::Arc;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use super::memory::{Corpus, TOURNAMENT};
use super::{Input, Testcase};
use crate::feedback::EdgeFeedback;

/// How many calls are assumed to take the edge of a testcase that brought none.
const USUAL_EDGE_CALLS: u32 = 256;
/// A last step that takes more branches than this is picked less often, in proportion.
const CHEAP_EFFORT: f32 = 2e4;
/// A testcase without a snapshot is picked this many times less often, since its prefix must run.
const REPLAY_PENALTY: f32 = 4.0;

impl Corpus {
    /// Picks among a few random testcases by their energy, which favours rare edges, cheap calls
    /// and few fruitless picks. Returns the testcase with its index, for [`Self::reward`].
    pub fn pick(&mut self, edges: &EdgeFeedback, rng: &mut impl Rng) -> Option<(usize, Testcase)> {
        let (mut chosen, mut total) = (None, 0.0);
        for _ in 0..TOURNAMENT.min(self.alive.len()) {
            let index = self.alive[rng.random_range(..self.alive.len())];
            let entry = self.entry(index);
            let commonness = entry.edge.map_or(USUAL_EDGE_CALLS, |edge| edges.calls(edge)) as f32;
            let cost = (entry.effort as f32 / CHEAP_EFFORT).max(1.0);
            let replay = if entry.testcase.snapshot.is_some() { 1.0 } else { REPLAY_PENALTY };
            let wear = (1.0 + entry.picks as f32) * commonness.sqrt();
            let energy = entry.worth / (wear.sqrt() * cost * replay);
            total += energy;
            if rng.random::<f32>() * total <= energy {
                chosen = Some(index);
            }
        }
        let entry = self.entry(chosen?);
        entry.picks += 1;
        Some((chosen?, entry.testcase.clone()))
    }

    /// Any testcase, all being equally likely.
    pub fn sample(&self, rng: &mut impl Rng) -> Option<&Testcase> {
        self.entries[*self.alive.choose(rng)?].as_ref().map(|entry| &entry.testcase)
    }

    /// Notes that picking `input` at `index` led to a new testcase, which may have replaced it.
    pub fn reward(&mut self, index: usize, input: &Arc<Input>) {
        if let Some(entry) = &mut self.entries[index]
            && Arc::ptr_eq(&entry.testcase.input, input)
        {
            entry.picks /= 4;
        }
    }
}
