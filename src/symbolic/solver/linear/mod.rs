//! Meets relations all at once, as a linear system over the integers.

mod feasible;
mod lattice;
mod system;
mod translate;

use std::ops::RangeInclusive;

use alloy_primitives::U256;
use itertools::Itertools;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use self::system::{Interval, integer, word};
pub(super) use self::translate::Products;
use self::translate::{Guesses, LeafBits, Translator};
use super::problem::{Problem, Wanted};
use crate::symbolic::expr::{ExprId, Order, Relation, low_bits};

/// How many sets of guesses are tried.
const TRIES: u32 = 3;

pub(super) enum LinearResult {
    /// The relations hold once these leaves have these values.
    Solved(Vec<Wanted>),
    /// The relations contradict each other.
    Impossible,
    Unknown,
}

pub(super) fn solve(
    problem: &mut Problem,
    relations: &[Relation],
    products: Products,
    rng: &mut impl Rng,
) -> LinearResult {
    for round in 0..TRIES {
        let guesses = Guesses {
            wrapping: [*[0, 0, 30].choose(rng).unwrap_or(&0), 100, 50][round as usize],
            keeps_wraps: rng.random(),
            products,
            short_step: (round == 0 && rng.random()).then(|| rng.random_range(0..50)),
            fixed_leaves: if rng.random() { 0 } else { 50 },
        };
        let Translator { mut system, leaves, is_exact, .. } =
            Translator::translate(&problem.exprs, relations, guesses, rng);
        let is_consistent = system.narrow().is_some();
        let is_solved = is_consistent && feasible::search(&mut system, rng).is_some();
        problem.effort += 2 * system.operations;
        if !is_consistent && is_exact {
            return LinearResult::Impossible;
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
        return LinearResult::Solved(parts.coalesce(Wanted::merge).collect());
    }
    LinearResult::Unknown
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
        short_step: None,
        fixed_leaves: 0,
    };
    // A relation that always holds gives the expression's fields their variables.
    let relations = [
        relations,
        &[Relation { left: id, order: Order::AtLeast, right: ExprId::ZERO, is_signed: false }],
    ]
    .concat();
    let mut translator = Translator::translate(&problem.exprs, &relations, guesses, rng);
    let form = translator.exact(id, false);
    let Interval { min, max } = translator.system.range(&form);
    problem.effort += 2 * translator.system.operations;
    let words = Interval { min: 0.into(), max: integer(U256::MAX, false) };
    word(&words.clamp(&min))..=word(&words.clamp(&max))
}
