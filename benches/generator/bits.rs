//! Guards that scramble, move and mask bits.

use std::ops::RangeInclusive;

use super::draft::Draft;
use super::expression::Operator::{Add, And, Or, Shl, Shr, Sub, Xor};
use super::expression::{Expression, uint};
use super::trees::{self, Grammar, Step};

/// Steps that lose no bit.
pub const SCRAMBLING: Grammar = Grammar {
    joins: &[Xor, Xor, Add],
    steps: &[
        trees::xor_shift,
        trees::xor_shift,
        trees::odd_multiple,
        trees::odd_multiple,
        trees::rotate,
        trees::swap_groups,
        trees::xor_key,
        trees::add_key,
        trees::invert,
    ],
    density: 0.6,
};

/// Chooses the width of the guard, and adds that many arguments of that width.
fn words(draft: &mut Draft, counts: RangeInclusive<usize>) -> Vec<Expression> {
    let ty = uint(draft.pick(&[32, 64, 64, 128, 256, 256]));
    draft.arithmetic.ty = ty;
    draft.arithmetic.unchecked = true;
    let words = (0..draft.between(counts)).map(|_| {
        let value = draft.random_bits(ty.bits);
        draft.argument(ty, value)
    });
    words.collect()
}

/// A tree over one or two words, and a chain of `steps` on top of it.
fn scrambled(
    draft: &mut Draft,
    steps: &'static [Step],
    lengths: RangeInclusive<usize>,
) -> Option<Expression> {
    let grammar = Grammar { steps, density: 0.3, ..SCRAMBLING };
    let count = draft.pick(&[1, 1, 2]);
    let leaves = words(draft, count..=count);
    let (tree, length) = (grammar.tree(draft, leaves)?, draft.between(lengths));
    grammar.chain(draft, tree, length)
}

pub fn xor_shift(draft: &mut Draft) -> Option<()> {
    let result = scrambled(draft, &[trees::xor_shift, trees::xor_shift, trees::xor_key], 1..=3)?;
    draft.require_bits(result)
}

pub fn rotation(draft: &mut Draft) -> Option<()> {
    let steps: &[Step] =
        &[trees::rotate, trees::rotate, trees::swap_groups, trees::xor_key, trees::add_key];
    let result = scrambled(draft, steps, 2..=3)?;
    draft.require_bits(result)
}

pub fn multiplier(draft: &mut Draft) -> Option<()> {
    let steps: &[Step] =
        &[trees::odd_multiple, trees::odd_multiple, trees::xor_key, trees::add_key];
    let mut result = scrambled(draft, steps, 1..=3)?;
    // As a multiplicative hash keeps its top bits.
    if draft.chance(0.3) {
        let distance = draft.between(1..=draft.arithmetic.ty.bits / 4);
        result = trees::shifted(result, Shr, distance);
    }
    draft.require_bits(result)
}

pub fn mixed(draft: &mut Draft) -> Option<()> {
    let result = scrambled(draft, SCRAMBLING.steps, 3..=5)?;
    let last = Grammar {
        steps: &[trees::mask, trees::shift, trees::truncate],
        density: 0.4,
        ..SCRAMBLING
    };
    let result = last.tree(draft, vec![result])?;
    draft.require_bits(result)
}

/// Several tests of flags in the same words.
pub fn masks(draft: &mut Draft) -> Option<()> {
    let grammar = Grammar {
        joins: &[And, Or, Xor],
        steps: &[trees::mask, trees::shift, trees::shift, trees::xor_key, trees::invert],
        density: 0.5,
    };
    let leaves = words(draft, 1..=2);
    for _ in 0..draft.between(2..=3) {
        let tree = grammar.tree(draft, leaves.clone())?;
        let masked = trees::mask(draft, tree)?;
        draft.require_bits(masked)?;
    }
    Some(())
}

/// Two equations over two words: rounds of a Feistel network, or two plain combinations.
pub fn pair(draft: &mut Draft) -> Option<()> {
    let [mut left, mut right] = words(draft, 2..=2).try_into().ok()?;
    if draft.chance(0.5) {
        for _ in 0..draft.between(1..=3) {
            let key = SCRAMBLING.chain(draft, right.clone(), 1)?;
            let mixed = left.with(draft.pick(&[Xor, Add, Sub]), key);
            (left, right) = (right, draft.local(mixed));
        }
    } else {
        let moved = trees::shifted(right.clone(), draft.pick(&[Shl, Shr]), draft.between(0..=8));
        let other = left.clone().with(draft.pick(&[And, Or, Xor, Add]), moved);
        (left, right) = (left.with(Xor, right), other);
    }
    draft.require_bits(left)?;
    draft.require_bits(right)
}
