//! Deletes a call and draws new arguments for the other calls. A rounding bug often needs a call
//! only for the particular amounts that it was found with, and lowering the amounts never shows
//! that.

use alloy_primitives::U256;
use itertools::Itertools;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::cleanup;
use crate::sequence::{Catalog, Step};
use crate::shrink::{Abort, Number, NumberField, ShrinkContext};

/// In a longer sequence, new numbers too seldom leave all the calls working.
const MAX_CALLS: usize = 8;
const TRIES_PER_CALL: usize = 96;
/// A redrawn loop bound makes a candidate expensive. The pass ends after this many such candidates.
const MAX_EXPENSIVE: usize = 4;
/// A candidate is expensive if it costs more than this many times the gas of the best sequence.
const EXPENSIVE_FACTOR: u64 = 50;

/// One run of the pass. Its draws depend on the seed and the best sequence alone.
#[derive(Debug)]
pub struct Redraw {
    rng: Xoshiro256PlusPlus,
    tries: usize,
    expensive: usize,
}

impl Redraw {
    pub fn new(cx: &ShrinkContext) -> Self {
        Self { rng: SeedableRng::seed_from_u64(cx.state.options.seed), tries: 0, expensive: 0 }
    }

    /// Tries one candidate. Returns whether the pass goes on: it ends at its first improvement.
    pub fn step(&mut self, cx: &mut ShrinkContext) -> Result<bool, Abort> {
        let best = cx.best();
        let calls = best.iter().positions(|step| step.call().is_some()).collect_vec();
        let deletable = calls.iter().filter(|&&at| at + 1 < best.len()).collect_vec();
        let is_spent =
            self.tries >= TRIES_PER_CALL * deletable.len() || self.expensive == MAX_EXPENSIVE;
        if is_spent || !(2..=MAX_CALLS).contains(&calls.len()) {
            return Ok(false);
        }
        let deleted = *deletable[self.tries % deletable.len()];
        self.tries += 1;
        let mut candidate = cleanup::into_waits(best, |at| at == deleted);
        self.redraw(cx.catalog, &mut candidate);
        let usual: u64 = cx.state.results.iter().map(|result| result.gas).sum();
        let gas = cx.runner.gas;
        let accepted = cx.attempt(&candidate)?;
        self.expensive += usize::from(cx.runner.gas - gas > usual.saturating_mul(EXPENSIVE_FACTOR));
        Ok(!accepted)
    }

    /// Redraws some arguments. Equal numbers of one type usually mean one actor or amount, so they
    /// get the same new value.
    fn redraw(&mut self, catalog: &Catalog, steps: &mut [Step]) {
        let numbers = (0..steps.len()).flat_map(|step| Number::of_step(catalog, steps, step));
        let arguments = numbers.filter(|number| matches!(number.field, NumberField::Argument(_)));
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
