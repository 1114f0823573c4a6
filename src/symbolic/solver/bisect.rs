//! Meets one relation by bisection on one input, which needs the gap only to be monotonic: roots,
//! powers, interest and the 512-bit `mulDiv` all are.

use alloy_primitives::U256;
use itertools::Itertools;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use super::problem::Problem;
use crate::symbolic::expr::{Expr, ExprId, Relation, low_bits};

/// A number of at most this many bits is tried with every value.
const ENUMERATED_BITS: usize = 8;

/// A field of an input, read as a number from zero to `max`, and the relation that depends on it.
struct Line<'a> {
    problem: &'a mut Problem,
    relation: Relation,
    cone: Vec<ExprId>,
    input: ExprId,
    shift: usize,
    max: U256,
    /// What is added to a signed input to make its least value zero.
    bias: U256,
}

impl Line<'_> {
    fn get(&self) -> U256 {
        self.problem.exprs[self.input].wrapping_add(self.bias) >> self.shift
            & low_bits(self.max.bit_len())
    }

    fn set(&mut self, number: U256) {
        let step = number.wrapping_sub(self.get()) << self.shift;
        self.problem.set_input(self.input, self.problem.exprs[self.input].wrapping_add(step));
        self.problem.evaluate(&self.cone);
    }

    fn holds(&self) -> bool {
        self.relation.holds(&self.problem.exprs)
    }
}

/// Moves one input to where `relation` holds. For an equation that the input cannot meet exactly,
/// the input is left where the gap changes sign, so that another one can make up the rest.
pub(super) fn solve(problem: &mut Problem, relation: Relation, rng: &mut impl Rng) -> Option<()> {
    let mut line = choose_line(problem, relation, rng)?;
    let (start, side) = (line.get(), relation.compare(&line.problem.exprs));
    if line.max.bit_len() <= ENUMERATED_BITS || rng.random_ratio(1, 8) {
        let values = (0..1u64 << ENUMERATED_BITS)
            .map(|it| U256::from(it) + line.bias)
            .filter(|it| *it <= line.max);
        let values = values.collect_vec();
        let first = rng.random_range(..values.len());
        for &number in values[first..].iter().chain(&values[..first]) {
            line.set(number);
            if line.holds() {
                return Some(());
            }
        }
    }
    let has_crossed = |line: &mut Line, number| {
        line.set(number);
        line.holds() || relation.compare(&line.problem.exprs) == side.reverse()
    };
    let (upwards, mut near) = (rng.random::<bool>(), [start; 2]);
    let far =
        (0..=line.max.bit_len()).cartesian_product([upwards, !upwards]).find_map(|(bit, up)| {
            let distance = low_bits(bit + 1);
            let number = if up {
                start.saturating_add(distance).min(line.max)
            } else {
                start - low_part(start, bit)
            };
            let near = &mut near[usize::from(up)];
            if number != *near && has_crossed(&mut line, number) {
                return Some((*near, number));
            }
            *near = number;
            None
        });
    let Some((mut near, mut far)) = far else {
        // Another input may get there once this one is at an end of its range.
        line.set(*[start, start, U256::ZERO, line.max].choose(rng)?);
        return None;
    };
    while near.abs_diff(far) > U256::ONE {
        let middle = near.min(far) + (near.abs_diff(far) >> 1);
        *(if has_crossed(&mut line, middle) { &mut far } else { &mut near }) = middle;
    }
    line.set(far);
    if !line.holds() && rng.random() {
        line.set(near);
    }
    Some(())
}

/// The step down from `start` in round `bit`: doubling at first, and then halving what is left,
/// since a gap that wraps at large values is often monotonic at small ones.
fn low_part(start: U256, bit: usize) -> U256 {
    let doubling = start.bit_len().div_ceil(4);
    match bit.checked_sub(doubling) {
        None => low_bits(4 * bit + 1).min(start >> 1),
        Some(round) => start - (start >> (2 * round + 1)),
    }
}

fn choose_line<'a>(
    problem: &'a mut Problem,
    relation: Relation,
    rng: &mut impl Rng,
) -> Option<Line<'a>> {
    let cone = problem.exprs.cone([relation.left, relation.right], u128::MAX);
    let &input = problem.numeric_inputs(&cone).choose(rng)?;
    let domain = problem.exprs.domain(input)?;
    let bias = if domain.is_signed { domain.max + U256::ONE } else { U256::ZERO };
    let fields = cone.iter().flat_map(|&id| match &problem.exprs.node(id).expr {
        Expr::Packed(packed) => &packed.fields[..],
        _ => &[],
    });
    let fields = fields.filter(|field| field.source == input && !domain.is_signed).collect_vec();
    let (shift, max) = match fields.choose(rng).filter(|_| rng.random_ratio(2, 3)) {
        Some(field) => (field.from, low_bits(field.width)),
        None => (0, domain.max + bias),
    };
    let cone =
        problem.exprs.cone([relation.left, relation.right], problem.exprs.node(input).inputs);
    Some(Line { problem, relation, cone, input, shift, max, bias })
}
