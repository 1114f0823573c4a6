//! Splits a number into two factors, for a product of two unknowns that must equal it.

use std::ops::RangeInclusive;

use alloy_primitives::U256;
use rand::{Rng, RngExt};

/// Trial division goes up to this divisor.
const TRIAL_LIMIT: u64 = 1 << 10;
/// How many steps of Pollard's rho share one `gcd`.
const BATCH: u64 = 128;
/// The effort of one such step.
const STEP_EFFORT: u64 = 6;
/// The effort of Pollard's rho in most splits.
const USUAL_EFFORT: u64 = 1500;

#[derive(Default)]
pub(super) struct Factors {
    /// The factors that Pollard's rho has found, which trial division tries from then on.
    known: Vec<U256>,
    effort: u64,
}

impl Factors {
    /// Two factors of a positive `product` that are within `ranges`. Adds to the search's `effort`,
    /// of which factoring now and then takes up to two thirds.
    pub fn split(
        &mut self,
        product: U256,
        ranges: [RangeInclusive<U256>; 2],
        effort: &mut u64,
        rng: &mut impl Rng,
    ) -> Option<[U256; 2]> {
        let (before, allowed) = (self.effort, 2 * (*effort - self.effort));
        let budget = (before + USUAL_EFFORT).max(if rng.random_ratio(1, 12) { allowed } else { 0 });
        let factors = self.factorize(product, budget);
        *effort += self.effort - before;
        let splits = (0..64).map(|_| {
            let mut sides = [U256::ONE; 2];
            factors.iter().for_each(|factor| sides[rng.random_range(0..2)] *= factor);
            sides
        });
        let splits =
            Vec::from_iter(splits.filter(|[a, b]| ranges[0].contains(a) && ranges[1].contains(b)));
        // Range checks mostly ask for factors of like size.
        let considered = if rng.random() { splits.len() } else { 1 };
        splits.into_iter().take(considered).min_by_key(|[a, b]| a.abs_diff(*b))
    }

    /// Factors of `number`, which are prime unless the effort reached `budget` first.
    fn factorize(&mut self, mut number: U256, budget: u64) -> Vec<U256> {
        let mut factors = Vec::new();
        self.effort += TRIAL_LIMIT / 2;
        let small = [2].into_iter().chain((3..TRIAL_LIMIT).step_by(2)).map(U256::from);
        for divisor in small.chain(self.known.iter().rev().copied()) {
            while (number % divisor).is_zero() {
                number /= divisor;
                factors.push(divisor);
            }
        }
        let mut pending = vec![number];
        while let Some(number) = pending.pop() {
            // Fermat's test, which a composite seldom passes.
            self.effort += STEP_EFFORT * number.bit_len() as u64;
            let is_prime = U256::from(2).pow_mod(number, number) == U256::from(2) % number;
            let Some(factor) = (!is_prime).then(|| rho(number, &mut self.effort, budget)).flatten()
            else {
                factors.push(number);
                continue;
            };
            self.known.push(factor);
            pending.extend([factor, number / factor]);
        }
        factors
    }
}

/// A proper factor of `number`, by Pollard's rho with Brent's cycle detection.
fn rho(number: U256, effort: &mut u64, budget: u64) -> Option<U256> {
    // A batch may take in all factors at once. It is then repeated step by step.
    for (offset, batch) in [(1, BATCH), (1, 1), (3, 1)] {
        let (mut anchor, mut value, mut product) = (U256::ZERO, U256::from(2), U256::ONE);
        let common = (1u64..).find_map(|step| {
            value = value.mul_mod(value, number).saturating_add(U256::from(offset));
            product = product.mul_mod(value.abs_diff(anchor), number);
            anchor = if step.is_power_of_two() { value } else { anchor };
            *effort += STEP_EFFORT;
            let common = if step % batch == 0 { product.gcd(number) } else { U256::ONE };
            (common > U256::ONE || *effort > budget).then_some(common)
        });
        if common != Some(number) {
            return common.filter(|&common| common > U256::ONE);
        }
    }
    None
}
