//! Deletes a call and draws new numbers for the rest. A rounding bug often needs a call only
//! because of the amounts that it was found with, and lowering them never shows that.

use alloy_primitives::U256;
use itertools::Itertools;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::cleanup;
use crate::sequence::{Catalog, Step};
use crate::shrink::number::{Field, Number};
use crate::shrink::runner::Stop;
use crate::shrink::search::Search;

/// In a longer sequence, new numbers too seldom leave all the calls working.
const MAX_CALLS: usize = 8;
const TRIES_PER_CALL: usize = 96;
/// A number that bounds a loop makes candidates dear. The pass ends after this many of them, each
/// having cost this many times as much as the best sequence.
const MAX_DEAR: usize = 4;
const DEAR: u64 = 50;

/// One run of the pass. Its draws depend on the seed and the best sequence alone.
#[derive(Debug)]
pub(in crate::shrink) struct Redraw {
    rng: Xoshiro256PlusPlus,
    tries: usize,
    dear: usize,
}

impl Redraw {
    pub fn new(search: &Search) -> Self {
        Self { rng: SeedableRng::seed_from_u64(search.record.options.seed), tries: 0, dear: 0 }
    }

    /// Tries one candidate, and tells whether the pass goes on. It ends at its first gain.
    pub fn step(&mut self, search: &mut Search) -> Result<bool, Stop> {
        let best = search.best();
        let calls = best.iter().positions(|step| step.call().is_some()).collect_vec();
        let deletable = calls.iter().filter(|&&at| at + 1 < best.len()).collect_vec();
        let is_spent = self.tries >= TRIES_PER_CALL * deletable.len() || self.dear == MAX_DEAR;
        if is_spent || !(2..=MAX_CALLS).contains(&calls.len()) {
            return Ok(false);
        }
        let doomed = *deletable[self.tries % deletable.len()];
        self.tries += 1;
        let mut candidate = cleanup::into_waits(best, |at| at == doomed);
        self.redraw(search.catalog, &mut candidate);
        let usual: u64 = search.record.outcomes.iter().map(|outcome| outcome.gas).sum();
        let gas = search.runner.gas;
        let accepted = search.attempt(&candidate)?;
        self.dear += usize::from(search.runner.gas - gas > usual.saturating_mul(DEAR));
        Ok(!accepted)
    }

    /// Equal numbers of one type mostly name one actor or amount, so they change together.
    fn redraw(&mut self, catalog: &Catalog, steps: &mut [Step]) {
        let numbers = (0..steps.len()).flat_map(|step| Number::of_step(catalog, steps, step));
        let arguments = numbers.filter(|number| matches!(number.field, Field::Argument(_)));
        let arguments = arguments.sorted_by_key(|it| (it.max, it.magnitude)).collect_vec();
        let groups = arguments.chunk_by(|a, b| (a.max, a.magnitude) == (b.max, b.magnitude));
        let groups = groups.collect_vec();
        let count = *[1, 2, groups.len().div_ceil(2)].choose(&mut self.rng).unwrap_or(&1);
        for group in groups.sample(&mut self.rng, count).collect_vec() {
            let magnitude = self.magnitude(&group[0]);
            group.iter().for_each(|number| number.write(catalog, steps, magnitude));
        }
    }

    /// A number of about the old size, of any size, or from the type's whole range.
    fn magnitude(&mut self, old: &Number) -> U256 {
        let most = old.max.bit_len();
        let bits = match self.rng.random_range(0..4u8) {
            0 | 1 => old.magnitude.bit_len() + self.rng.random_range(1..=3),
            2 => self.rng.random_range(1..=most.min(128)),
            _ => most,
        };
        (U256::from_limbs(self.rng.random()) >> (256 - bits.min(most))).min(old.max)
    }
}
