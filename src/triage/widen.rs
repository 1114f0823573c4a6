//! Widens the margin of a shrunk failure by hill climbing on the numbers of its sequence.

use alloy_primitives::U256;
use alloy_primitives::aliases::I512;
use anyhow::Result;
use itertools::Itertools;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::gauge::Gauge;
use crate::chain::Margin;
use crate::mutators::{Generator, Variable, percent, unsigned};
use crate::secrets;
use crate::sequence::Step;

/// Climbing ends after this many candidates, this many without a gain, or this much gas.
const MAX_CANDIDATES: u64 = 2500;
const PATIENCE: u64 = 500;
const MAX_GAS: u64 = 2_000_000_000;

/// A sequence that fails, with its margin.
pub(super) type Measured = (Vec<Step>, Margin);

/// A change that is applied to some numbers together.
#[derive(Clone, Copy)]
enum Move {
    Multiply(I512),
    Divide(I512),
    /// Adds or subtracts a power of two, this many bits below the number's highest.
    Nudge {
        bits_below: usize,
        upward: bool,
    },
    /// Rounds up to this many decimal digits, since limits and balances are often round.
    RoundUp(usize),
    Set(I512),
}

impl Move {
    fn draw(generator: &mut Generator, of: &Variable) -> Self {
        let known = of.number(generator.values.word(of.word));
        let rng = generator.rng();
        let most = *[1, 4, 16, 64].choose(rng).unwrap_or(&1);
        let factor = unsigned(U256::ONE << rng.random_range(1..=most));
        match rng.random_range(0..100u8) {
            0..28 => Self::Multiply(factor),
            28..34 => Self::Divide(factor),
            34..60 => Self::Nudge {
                bits_below: rng.random_range(..most.min(12)),
                upward: percent(rng, 75),
            },
            60..72 => Self::RoundUp(rng.random_range(1..=4)),
            72..78 => Self::Set(of.max),
            _ => Self::Set(known),
        }
    }

    fn apply(self, number: I512) -> I512 {
        let size: U256 = number.unsigned_abs().saturating_to();
        match self {
            Self::Multiply(factor) => number * factor,
            Self::Divide(factor) => number / factor,
            Self::Nudge { bits_below, upward } => {
                let step = unsigned(U256::ONE << size.bit_len().saturating_sub(1 + bits_below));
                if upward { number + step } else { number - step }
            }
            Self::RoundUp(digits) => {
                let zeros = size.to_string().len().saturating_sub(digits);
                let unit = unsigned(U256::from(10).pow(U256::from(zeros)));
                (number / unit + I512::ONE) * unit
            }
            Self::Set(number) => number,
        }
    }
}

/// The sequence with the widest margin that is found from `smallest` in at most `limit` candidates.
/// An interrupt ends the search with an error, and leaves its best result in `worst`.
pub(super) fn widen(
    gauge: &mut Gauge,
    generator: &mut Generator,
    smallest: &[Step],
    worst: &mut Measured,
    limit: u64,
) -> Result<()> {
    // A number reached from a secret would give the secret away.
    let mut variables = generator.variables(smallest);
    variables.retain(|it| it.is_numeric() && !secrets::taints(&it.word_in(smallest)));
    let (mut current, mut last_gain, mut fruitful) = (worst.0.clone(), 0, None);
    for tried in 0..limit.min(MAX_CANDIDATES) {
        let Some(first) = variables.choose(generator.rng()) else { break };
        if tried - last_gain > PATIENCE || gauge.work > MAX_GAS {
            break;
        }
        let (group, change) = fruitful.take().unwrap_or_else(|| {
            (group_of(first, &variables, &current, generator), Move::draw(generator, first))
        });
        let candidate = group.iter().try_fold(current.clone(), |steps, it: &Variable| {
            generator.with(&steps, it, it.fit(change.apply(it.get(&steps)), false))
        });
        let Some(candidate) = candidate.filter(|it| *it != current) else { continue };
        match gauge.measure(&candidate)? {
            Some(margin) if margin.gap > worst.1.gap => {
                (*worst, current) = ((candidate.clone(), margin), candidate);
                (last_gain, fruitful) = (tried, Some((group, change)));
            }
            // A deposit may have to grow before the withdrawal after it can.
            Some(margin) if margin.gap == worst.1.gap => current = candidate,
            _ => {}
        }
    }
    // The numbers that only drifted get their small values back.
    for variable in &variables {
        let restored = generator.with(&worst.0, variable, variable.get(smallest));
        if let Some(restored) = restored.filter(|it| *it != worst.0)
            && let Some(margin) = gauge.measure(&restored)?.filter(|it| it.gap >= worst.1.gap)
        {
            *worst = (restored, margin);
        }
    }
    Ok(())
}

/// The numbers to change with `first`: no other, those that equal it, or a random part of all.
fn group_of(
    first: &Variable,
    all: &[Variable],
    steps: &[Step],
    generator: &mut Generator,
) -> Vec<Variable> {
    let rng = generator.rng();
    match rng.random_range(0..10u8) {
        0..5 => vec![*first],
        5..7 => all.iter().filter(|it| it.get(steps) == first.get(steps)).copied().collect(),
        _ => {
            let share = *[40, 70, 100].choose(rng).unwrap_or(&100);
            all.iter().filter(|_| percent(rng, share)).copied().collect_vec()
        }
    }
}
