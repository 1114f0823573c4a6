//! Inverts xor, masks, shifts and rotations by Gaussian elimination over GF(2).
//!
//! The *operands* are the expressions at which the bitwise operations end. Flipping each of their
//! bits in turn gives the columns of the matrix.

use std::collections::BTreeSet;

use alloy_primitives::U256;
use itertools::Itertools;
use rand::Rng;
use rand::seq::SliceRandom;

use super::problem::{Problem, Wanted};
use crate::symbolic::expr::{Expr, ExprId, Exprs, Op, low_bits};

/// The most operands that change together, and the most equations.
const MAX_OPERANDS: usize = 8;
const MAX_EQUATIONS: usize = 8;

/// The expressions whose bits `id` rearranges, if it is a bitwise operation.
pub(super) fn rearranged(exprs: &Exprs, id: ExprId) -> Option<Vec<ExprId>> {
    match &exprs.node(id).expr {
        &Expr::Binary(Op::Shl | Op::Shr | Op::Sar, word, _) if !exprs.is_constant(word) => {
            Some(vec![word])
        }
        expr @ (Expr::Binary(Op::And | Op::Or | Op::Xor, ..)
        | Expr::SignExtend(..)
        | Expr::Packed(_)) => Some(expr.operands().to_vec()),
        _ => None,
    }
}

/// A change of operands, and its effect on the equations: one word for each of either.
#[derive(Clone)]
struct Column {
    effect: Vec<U256>,
    flips: Vec<U256>,
}

impl Column {
    /// Cancels what `pivots` can of the effect. Each pivot comes with the word and bit that it owns.
    fn reduce(&mut self, pivots: &[(usize, usize, Column)]) {
        for (word, bit, pivot) in pivots {
            if self.effect[*word].bit(*bit) {
                self.effect.iter_mut().zip(&pivot.effect).for_each(|(own, other)| *own ^= other);
                self.flips.iter_mut().zip(&pivot.flips).for_each(|(own, other)| *own ^= other);
            }
        }
    }

    fn first_effect(&self) -> Option<(usize, usize)> {
        let (word, bits) = self.effect.iter().find_position(|bits| !bits.is_zero())?;
        Some((word, bits.trailing_zeros()))
    }
}

/// Values of operands that meet `equations`, or as much of them as is linear. Low bits change first,
/// since those seldom break a range check.
pub(super) fn solve(
    problem: &mut Problem,
    equations: &[Wanted],
    rng: &mut impl Rng,
) -> Vec<Wanted> {
    let equations = &equations[..equations.len().min(MAX_EQUATIONS)];
    let (operations, mut operands) = split(&problem.exprs, equations);
    operands.shuffle(rng);
    operands.truncate(MAX_OPERANDS);
    let differences = |exprs: &Exprs| equations.iter().map(|it| it.difference(exprs)).collect_vec();
    let before = differences(&problem.exprs);
    let mut rest = Column { effect: before.clone(), flips: vec![U256::ZERO; operands.len()] };
    let (mut pivots, mut relevant) = (Vec::new(), rest.flips.clone());
    for (index, &operand) in operands.iter().enumerate() {
        let value = problem.exprs[operand];
        for flip in flips(&problem.exprs, operand) {
            problem.exprs.set(operand, value ^ flip);
            problem.evaluate(&operations);
            let effect = differences(&problem.exprs).into_iter().zip(&before).map(|(a, b)| a ^ b);
            let mut column =
                Column { effect: effect.collect(), flips: vec![U256::ZERO; operands.len()] };
            column.flips[index] = flip;
            if column.first_effect().is_some() {
                relevant[index] |= flip;
                column.reduce(&pivots);
            }
            problem.effort += 4 + pivots.len() as u64 / 8;
            pivots.extend(column.first_effect().map(|(word, bit)| (word, bit, column)));
        }
        problem.exprs.set(operand, value);
    }
    problem.evaluate(&operations);
    rest.reduce(&pivots);
    let changes =
        itertools::izip!(operands, relevant, rest.flips).filter(|(_, bits, _)| !bits.is_zero());
    let wanted = changes.map(|(expr, bits, flips)| {
        let mask = low_bits(bits.bit_len()) & !low_bits(bits.trailing_zeros());
        Wanted { expr, mask, value: (problem.exprs[expr] ^ flips) & mask, forced: U256::ZERO }
    });
    wanted.collect()
}

/// The bitwise operations of `equations`, operands first, and the operands that can change.
fn split(exprs: &Exprs, equations: &[Wanted]) -> (Vec<ExprId>, Vec<ExprId>) {
    let (mut operations, mut operands) = (BTreeSet::new(), BTreeSet::new());
    let mut pending = equations.iter().map(|it| it.expr).collect_vec();
    while let Some(id) = pending.pop() {
        match rearranged(exprs, id) {
            Some(parts) if operations.insert(id) => pending.extend(parts),
            None if !exprs.is_constant(id)
                && exprs.domain(id).is_none_or(|it| it.choices.is_empty()) =>
            {
                operands.insert(id);
            }
            _ => {}
        }
    }
    (Vec::from_iter(operations), Vec::from_iter(operands))
}

/// The independent changes of an operand. The high bits of a signed input follow its sign.
fn flips(exprs: &Exprs, operand: ExprId) -> impl Iterator<Item = U256> + use<> {
    let signed_max = exprs.domain(operand).filter(|it| it.is_signed).map(|it| it.max);
    let bits = signed_max.unwrap_or(exprs.node(operand).bits);
    let single = (0..bits.bit_len()).map(|bit| U256::ONE << bit);
    single.chain(signed_max.map(|max| !max))
}
