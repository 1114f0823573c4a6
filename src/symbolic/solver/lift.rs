//! Meets a few equations bit by bit, as Hensel lifting does.
//!
//! In a mix of sums, products and bitwise operations, the low bits of the result depend only on
//! the low bits of the inputs; with right shifts in place of products, the same holds for the high
//! bits. A beam of the best assignments so far stands in for backtracking.

use std::cmp::Reverse;

use alloy_primitives::U256;
use itertools::Itertools;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, RngExt};
use smallvec::SmallVec;

use super::problem::Problem;
use crate::symbolic::expr::Relation;

const BEAM_WIDTHS: [usize; 5] = [2, 2, 4, 8, 32];
/// The most that a result's bit may lie below the input's bit that decides it.
const LOOKAHEAD: usize = 8;
/// The most inputs whose bits are chosen together.
const MAX_INPUTS: usize = 2;

/// Changes up to two inputs so that the sides of `equations` agree in as many bits as can be found.
pub(super) fn solve(problem: &mut Problem, equations: &[Relation], rng: &mut impl Rng) {
    let cone = problem.exprs.cone(equations.iter().flat_map(|it| [it.left, it.right]), u128::MAX);
    let mut inputs = problem.numeric_inputs(&cone);
    inputs.shuffle(rng);
    inputs.truncate(rng.random_range(equations.len().min(MAX_INPUTS)..=MAX_INPUTS));
    let beam_width = *BEAM_WIDTHS.choose(rng).unwrap_or(&1);
    let width =
        inputs.iter().map(|&input| problem.exprs.node(input).bits.bit_len()).max().unwrap_or(0);
    let mut bits = (0..width).collect_vec();
    let order = rng.random_range(0..5);
    let is_from_low = order > 1;
    let agreement: fn(&U256) -> usize = match order {
        0 => U256::count_zeros,
        1 => {
            bits.reverse();
            U256::leading_zeros
        }
        _ => U256::trailing_zeros,
    };
    let start: SmallVec<[U256; MAX_INPUTS]> =
        inputs.iter().map(|&input| problem.exprs[input]).collect();
    let mut score = |values: &[U256]| {
        inputs.iter().zip(values).for_each(|(&input, &value)| problem.set_input(input, value));
        problem.evaluate(&cone);
        problem.effort += 4;
        let differences =
            equations.iter().map(|it| problem.exprs[it.left] ^ problem.exprs[it.right]);
        agreement(&differences.fold(U256::ZERO, |all, it| all | it))
    };
    let mut beam = vec![(score(&start), start)];
    for bit in bits {
        for (index, flipped) in (0..beam.len()).cartesian_product(1..1usize << inputs.len()) {
            let mut values = beam[index].1.clone();
            for (input, value) in values.iter_mut().enumerate() {
                *value ^= U256::from(flipped >> input & 1) << bit;
            }
            beam.push((score(&values), values));
        }
        beam.sort_by_key(|(agreement, _)| Reverse(*agreement));
        beam.truncate(beam_width);
        // Later bits cannot mend a low bit that is wrong by now.
        if beam[0].0 == 256 || (is_from_low && beam[0].0 + LOOKAHEAD < bit) {
            break;
        }
    }
    score(&beam[0].1);
}
