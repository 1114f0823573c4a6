//! Meets relations all at once, as a linear system over the integers.

mod arithmetic;
mod feasible;
mod lattice;
mod system;
mod translate;

use std::ops::RangeInclusive;

use alloy_primitives::U256;
use itertools::Itertools;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, RngExt};

use self::system::{Interval, integer, word};
pub(super) use self::translate::Products;
use self::translate::{Guesses, LeafBits, Translation, Translator};
use super::problem::{Problem, Wanted};
use crate::symbolic::expr::{Expr, ExprId, Exprs, Op, Order, Relation, low_bits};

/// How many sets of guesses are tried.
const TRIES: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Failure {
    /// The relations contradict each other.
    Impossible,
    NotFound,
}

/// Values of leaves with which `relations` hold.
pub(super) fn solve(
    problem: &mut Problem,
    relations: &[Relation],
    products: Products,
    rng: &mut impl Rng,
) -> Result<Vec<Wanted>, Failure> {
    for round in 0..TRIES {
        let guesses = Guesses {
            wrapping: [*[0, 0, 30].choose(rng).unwrap_or(&0), 100, 50][round as usize],
            keeps_wraps: rng.random(),
            products,
            redraws_factors: false,
            short_step: (round == 0 && rng.random()).then(|| rng.random_range(0..50)),
            fixed_leaves: if rng.random() { 0 } else { 50 },
        };
        let is_careful = round > 0 && products == Products::Fixed && rng.random_ratio(2, 3);
        let mut relations = relations.to_vec();
        if is_careful {
            relations.shuffle(rng);
            relations.sort_by_cached_key(|relation| rank(&problem.exprs, relation));
        }
        let mut translator = Translator::new(&problem.exprs, &relations, guesses, rng);
        let is_complete = if is_careful {
            relations.iter().all(|relation| translator.add_consistently(relation).is_some())
        } else {
            relations.iter().for_each(|relation| translator.add(relation));
            true
        };
        let Translator { made: Translation { mut system, leaves, .. }, is_exact, .. } = translator;
        let is_consistent = is_complete && system.narrow().is_some();
        let is_solved = is_consistent
            && feasible::search(&mut system, is_careful && rng.random(), rng).is_some();
        problem.effort += 2 * system.operations;
        if !is_consistent && is_exact {
            return Err(Failure::Impossible);
        }
        if !is_solved {
            continue;
        }
        let parts = leaves.iter().map(|(&LeafBits { leaf, start, end }, form)| {
            let mask = low_bits(end - start) << start;
            let is_forced = system.range(form).width().bits() == 0;
            let forced = if is_forced { mask } else { U256::ZERO };
            Wanted { expr: leaf, mask, value: word(&system.value(form)) << start & mask, forced }
        });
        return Ok(parts.coalesce(Wanted::merge).collect());
    }
    Err(Failure::NotFound)
}

/// Sorts the relations that leave least to guess first, so that later guesses can suit them.
fn rank(exprs: &Exprs, relation: &Relation) -> (bool, bool, bool, u32) {
    let cone = exprs.cone([relation.left, relation.right], u128::MAX);
    let inputs = exprs.node(relation.left).inputs | exprs.node(relation.right).inputs;
    let is_product = |&id: &ExprId| matches!(exprs.node(id).expr, Expr::Binary(Op::Mul, _, b) if !exprs.is_constant(b));
    (
        relation.order == Order::Unequal,
        cone.iter().any(is_product),
        relation.order != Order::Equal,
        inputs.count_ones(),
    )
}

/// The values that an expression takes while `relations` hold and nothing wraps, or a few more.
pub(super) fn range_of(
    problem: &mut Problem,
    id: ExprId,
    relations: &[Relation],
    rng: &mut impl Rng,
) -> RangeInclusive<U256> {
    let guesses = Guesses {
        wrapping: 0,
        keeps_wraps: false,
        products: Products::Deferred,
        redraws_factors: false,
        short_step: None,
        fixed_leaves: 0,
    };
    // A relation that always holds gives the expression's fields their variables.
    let relations = [
        relations,
        &[Relation { left: id, order: Order::AtLeast, right: ExprId::ZERO, is_signed: false }],
    ]
    .concat();
    let mut translator = Translator::new(&problem.exprs, &relations, guesses, rng);
    relations.iter().for_each(|relation| translator.add(relation));
    let form = translator.exact(id, false);
    let Interval { min, max } = translator.made.system.range(&form);
    problem.effort += 2 * translator.made.system.operations;
    let words = Interval { min: 0.into(), max: integer(U256::MAX, false) };
    word(&words.clamp(&min))..=word(&words.clamp(&max))
}
