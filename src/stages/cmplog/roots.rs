//! Root finding on the gap as a function of one variable: secants, modular inverses and bisection.

use alloy_primitives::U256;
use alloy_primitives::aliases::I512;

use crate::mutators::{truncated, unsigned};

/// A value of the variable, and by how much the gap then missed its goal.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    pub x: I512,
    pub miss: I512,
}

/// Where the line through two samples crosses zero, rounded away from `b` if `overshoot`.
pub(super) fn secant(a: Sample, b: Sample, overshoot: bool) -> Option<I512> {
    let (run, rise) = (b.x - a.x, b.miss - a.miss);
    let Some(product) = b.miss.checked_mul(run) else {
        return b.x.checked_sub(b.miss.checked_div(rise)?.checked_mul(run)?);
    };
    let mut step = product.checked_div(rise)?;
    if step.is_zero() || (overshoot && step * rise != product) {
        step +=
            if product.is_negative() == rise.is_negative() { I512::ONE } else { I512::MINUS_ONE };
    }
    b.x.checked_sub(step)
}

/// Solves the line through two adjacent samples modulo `2^bits`. With an even slope there may be no
/// root; the result then misses by as little as possible, above zero if `above` and else below.
pub(super) fn modular(a: Sample, b: Sample, bits: usize, above: bool) -> Option<I512> {
    let run = b.x - a.x;
    if run.abs() != I512::ONE {
        return None;
    }
    let mask = U256::MAX >> (256 - bits);
    let slope = truncated((b.miss - a.miss) * run) & mask;
    let twos = slope.trailing_zeros();
    let inverse = (slope >> twos).inv_ring()?;
    let slack = if above { (U256::ONE << twos) - U256::ONE } else { U256::ZERO };
    let needed = (truncated(-b.miss).wrapping_add(slack) & mask) >> twos;
    Some(b.x + unsigned(needed.wrapping_mul(inverse) & (mask >> twos)))
}

/// The values of the variable at two samples that miss on opposite sides, and so enclose a root.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Bracket {
    below: Option<I512>,
    above: Option<I512>,
}

impl Bracket {
    pub fn narrow(&mut self, sample: Sample) {
        if !self.is_closed() || self.holds(sample.x) {
            *if sample.miss.is_negative() { &mut self.below } else { &mut self.above } =
                Some(sample.x);
        }
    }

    fn ends(&self) -> Option<(I512, I512)> {
        let (below, above) = self.below.zip(self.above)?;
        Some((below.min(above), below.max(above)))
    }

    pub fn is_closed(&self) -> bool {
        self.ends().is_some()
    }

    pub fn holds(&self, x: I512) -> bool {
        self.ends().is_some_and(|(low, high)| low < x && x < high)
    }

    /// The midpoint, taken by bit length while the ends are orders of magnitude apart.
    pub fn middle(&self) -> Option<I512> {
        let (low, high) = self.ends()?;
        let [low_bits, high_bits] = [low, high].map(|end| end.into_raw().bit_len());
        let middle = if !low.is_negative() && high_bits > low_bits + 2 {
            I512::ONE << usize::midpoint(low_bits, high_bits - 1)
        } else {
            (low + high).asr(1)
        };
        self.holds(middle).then_some(middle)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn sample(x: i128, miss: i128) -> Sample {
        Sample { x: I512::try_from(x).unwrap(), miss: I512::try_from(miss).unwrap() }
    }

    proptest! {
        #[test]
        fn a_secant_finds_the_root_of_a_line(slope in 1..1000i128, root: i64, x: i64) {
            let at = |x: i128| sample(x, slope * (x - i128::from(root)));
            prop_assume!(i128::from(x) + 1 != root.into());
            prop_assert_eq!(secant(at(x.into()), at(i128::from(x) + 1), false), I512::try_from(root).ok());
        }

        #[test]
        fn a_wrapping_product_is_solved(factor in 1..u64::MAX, root: u64, x in 0..u64::MAX) {
            let wanted = root.wrapping_mul(factor);
            let at = |x: u64| sample(x.into(), i128::from(x.wrapping_mul(factor)) - i128::from(wanted));
            let found: u64 = truncated(modular(at(x), at(x + 1), 64, false).unwrap()).wrapping_to();
            prop_assert_eq!(found.wrapping_mul(factor), wanted);
        }

        #[test]
        fn bisection_finds_a_square_root(root in 1..1i128 << 40) {
            let at = |x: i128| sample(x, x * x - root * root);
            let mut bracket = Bracket::default();
            bracket.narrow(at(0));
            bracket.narrow(at(1 << 60));
            let mut middles = std::iter::from_fn(|| {
                let x = i128::try_from(bracket.middle()?).ok()?;
                bracket.narrow(at(x));
                Some(x)
            });
            prop_assert!(middles.by_ref().take(50).any(|x| x == root));
        }
    }
}
