//! Picks the testcase to fuzz next.

use std::sync::Arc;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use super::memory::{Corpus, CorpusEntry};
use super::{Input, Testcase};
use crate::feedback::Feedbacks;
use crate::sequence::FunctionId;

/// Entries that compete for each pick.
const TOURNAMENT: usize = 32;
/// A testcase that brought no edge is as common as an edge that one step in this many takes, and
/// that at least this many calls have taken.
const USUAL_RARITY: u64 = 512;
/// A last step that takes more branches than this is picked less often, in proportion.
const CHEAP_EFFORT: f32 = 2e4;
/// Replaying this many steps, for want of a snapshot, doubles the cost of a pick.
const STEPS_PER_TURN: f32 = 12.0;
/// The most steps that count towards the depth of a trimmed testcase, and of any other.
const MAX_DEPTH: usize = 8;
const MAX_UNKNOWN_DEPTH: usize = 2;
/// A function that never changes the state is taken to do so this often.
const LEAST_CHANGE_RATE: f32 = 0.03;

impl CorpusEntry {
    /// How unlikely random calls are to come where the entry does: by the calls that took its rarest
    /// edge, and by the steps that trimming found necessary.
    fn rarity(&self, feedbacks: &Feedbacks) -> f32 {
        let calls = self.edge.and_then(|edge| feedbacks.calls(edge)).map(u64::from);
        let is_trimmed = calls.is_some() && !self.is_untrimmed;
        let most = if is_trimmed { MAX_DEPTH } else { MAX_UNKNOWN_DEPTH };
        let calls = calls.unwrap_or((feedbacks.steps / USUAL_RARITY).max(USUAL_RARITY));
        (1 + self.testcase.input.prefix.len().min(most)) as f32 / (calls as f32).sqrt()
    }

    /// Of the edges that the entry brought together, some may since have become common.
    fn find_rarest_edge(&mut self, feedbacks: &Feedbacks) {
        let counted = self.features.iter().filter_map(|&it| Some((it, feedbacks.calls(it)?)));
        self.edge = counted.min_by_key(|(_, calls)| *calls).map(|(feature, _)| feature);
    }

    /// How many times less often the entry is picked for the time that it takes.
    fn cost(&self) -> f32 {
        let Testcase { input, snapshot } = &self.testcase;
        let replayed = if snapshot.is_some() { 0 } else { input.prefix.len() };
        (1.0 + replayed as f32 / STEPS_PER_TURN) * (self.effort as f32 / CHEAP_EFFORT).max(1.0)
    }
}

impl Corpus {
    /// Picks a testcase to go on from, favouring rare ones, cheap calls and few fruitless picks.
    /// Returns the testcase with its index, for [`Self::reward`].
    pub fn pick(&mut self, feedbacks: &Feedbacks, rng: &mut impl Rng) -> Option<(usize, Testcase)> {
        let index = self.tournament(rng, |entry| {
            entry.worth * entry.rarity(feedbacks) / (1.0 + entry.picks as f32).sqrt()
        })?;
        let entry = self.entry(index);
        entry.picks += 1;
        entry.find_rarest_edge(feedbacks);
        Some((index, entry.testcase.clone()))
    }

    /// Picks a testcase whose last call might get further in another state. That is likeliest for a
    /// call that took a rare edge of a function which seldom changes the state.
    pub fn pick_blocked(
        &mut self,
        feedbacks: &Feedbacks,
        change_rate: impl Fn(FunctionId) -> f32,
        rng: &mut impl Rng,
    ) -> Option<Testcase> {
        let index = self.tournament(rng, |entry| {
            let need = entry.testcase.input.last.call().map_or(0.0, |call| match entry.edge {
                Some(_) => 1.0 / change_rate(call.function).max(LEAST_CHANGE_RATE),
                None => 0.5,
            });
            need * entry.rarity(feedbacks) / (1.0 + entry.blocked_picks as f32).sqrt()
        })?;
        let entry = self.entry(index);
        entry.blocked_picks += 1;
        Some(entry.testcase.clone())
    }

    /// The index of one of a few random entries, drawn by their `energy` over their cost.
    fn tournament(
        &mut self,
        rng: &mut impl Rng,
        energy: impl Fn(&CorpusEntry) -> f32,
    ) -> Option<usize> {
        let (mut chosen, mut total) = (None, 0.0);
        for _ in 0..TOURNAMENT.min(self.alive.len()) {
            let index = self.alive[rng.random_range(..self.alive.len())];
            let entry = self.entry(index);
            let energy = energy(entry) / entry.cost();
            total += energy;
            if rng.random::<f32>() * total <= energy {
                chosen = Some(index);
            }
        }
        // Trimming pays most where the picks go.
        let untrimmed = chosen.filter(|&index| self.entry(index).is_untrimmed);
        self.trim_next(untrimmed);
        chosen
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
