//! Random expression trees.
//!
//! A tree reads each of its leaves once, and no step is a one-way function. So a solver can always
//! work from the result down to a leaf.

use rand::seq::SliceRandom;

use super::draft::Draft;
use super::expression::Expression::{Apply, Decimal, Hex};
use super::expression::Operator::{self, *};
use super::expression::{Expression, Number, Type, bit_length, number, power_of_two};

/// The bits that a division, remainder or mask leaves of a value, so that luck cannot match them.
const KEPT_BITS: usize = 24;
/// The most bits of the smaller factor in a product of unknowns. Factoring soon gets one-way.
const FACTOR_BITS: usize = 32;

/// Fees, decimals and periods, as contracts have them.
const FACTORS: &[u128] = &[3, 30, 100, 365, 997, 1000, 3600, 9970, 10_000, 86_400, 1_000_000];
const UNITS: &[u128] =
    &[100, 1000, 10_000, 86_400, 1_000_000, 31_536_000, 1 << 32, 10u128.pow(18), 1 << 96];
const MODULI: &[u128] =
    &[1_000_000_007, 998_244_353, (1 << 31) - 1, 1 << 32, 10u128.pow(12), (1 << 61) - 1];

/// Wraps an expression in one more operation, whose constants suit the witness's value.
pub type Step = fn(&mut Draft, Expression) -> Option<Expression>;

/// The operations of a tree.
pub struct Grammar {
    /// What combines two subtrees.
    pub joins: &'static [Operator],
    pub steps: &'static [Step],
    /// The chance that a node gets a step.
    pub density: f64,
}

pub const LINEAR: Grammar =
    Grammar { joins: &[Add, Add, Sub], steps: &[scale, scale, scale, offset], density: 0.7 };
pub const PRICING: Grammar = Grammar {
    joins: &[Add, Add, Sub, Mul],
    steps: &[scale, scale, offset, divide, fraction],
    density: 0.6,
};

impl Grammar {
    /// A tree of random shape over `leaves`.
    pub fn tree(&self, draft: &mut Draft, mut leaves: Vec<Expression>) -> Option<Expression> {
        let node = if leaves.len() == 1 {
            leaves.pop()?
        } else {
            leaves.shuffle(&mut draft.rng);
            let others = leaves.split_off(draft.between(1..=leaves.len() - 1));
            let (left, right) = (self.tree(draft, leaves)?, self.tree(draft, others)?);
            let shorter = length_of(draft, &left)?.min(length_of(draft, &right)?);
            let operator = match draft.pick(self.joins) {
                Mul if shorter > FACTOR_BITS => Add,
                operator => operator,
            };
            join(draft, operator, left, right)?
        };
        if draft.chance(self.density) { self.chain(draft, node, 1) } else { Some(node) }
    }

    /// `length` steps, one on top of the other.
    pub fn chain(&self, draft: &mut Draft, start: Expression, length: usize) -> Option<Expression> {
        (0..length).try_fold(start, |inner, _| draft.pick(self.steps)(draft, inner))
    }
}

/// Combines two expressions, in the order that keeps a difference or quotient above zero.
pub fn join(draft: &Draft, operator: Operator, a: Expression, b: Expression) -> Option<Expression> {
    let is_ordered = matches!(operator, Sub | Div) && !draft.arithmetic.ty.signed;
    let swap = is_ordered && draft.value(&a)? < draft.value(&b)?;
    Some(if swap { b.with(operator, a) } else { a.with(operator, b) })
}

/// One of `usual` or a random number, with at most `most_bits` bits.
fn constant(
    draft: &mut Draft,
    usual: &[u128],
    least_bits: usize,
    most_bits: usize,
) -> Option<Number> {
    (least_bits <= most_bits).then_some(())?;
    let usual = usual.iter().map(|it| number(*it));
    let fitting = Vec::from_iter(usual.filter(|it| bit_length(*it) <= most_bits));
    if !fitting.is_empty() && draft.chance(0.6) {
        return Some(draft.pick(&fitting));
    }
    Some(draft.sized(least_bits..=most_bits.min(least_bits + 24)))
}

/// A divisor that leaves enough of a value of `bits` bits.
pub fn divisor(draft: &mut Draft, bits: usize) -> Option<Expression> {
    constant(draft, UNITS, 2, bits.saturating_sub(KEPT_BITS)).map(Decimal)
}

/// A modulus below a value of `bits` bits.
pub fn modulus(draft: &mut Draft, bits: usize) -> Option<Expression> {
    constant(draft, MODULI, KEPT_BITS, bits.saturating_sub(2)).map(Decimal)
}

pub fn factor(draft: &mut Draft) -> Option<Expression> {
    let ty = draft.arithmetic.ty;
    let factor = constant(draft, FACTORS, 2, ty.bits / 2)?;
    Some(Decimal(if ty.signed && draft.chance(0.4) { -factor } else { factor }))
}

pub fn length_of(draft: &Draft, expression: &Expression) -> Option<usize> {
    draft.value(expression).map(bit_length)
}

pub fn scale(draft: &mut Draft, inner: Expression) -> Option<Expression> {
    let factor = factor(draft)?;
    Some(if draft.chance(0.7) { inner.with(Mul, factor) } else { factor.with(Mul, inner) })
}

pub fn offset(draft: &mut Draft, inner: Expression) -> Option<Expression> {
    let bits = length_of(draft, &inner)?.max(4);
    let (operator, amount) = (draft.pick(&[Add, Sub]), draft.sized(bits / 2..=bits));
    join(draft, operator, inner, Decimal(amount))
}

pub fn divide(draft: &mut Draft, inner: Expression) -> Option<Expression> {
    let Some(divisor) = divisor(draft, length_of(draft, &inner)?) else { return Some(inner) };
    if draft.chance(0.25) {
        let round_up = Decimal(draft.value(&divisor)? - Number::ONE);
        return Some(inner.with(Add, round_up).with(Div, divisor));
    }
    Some(inner.with(Div, divisor))
}

/// Takes a fee or applies a rate.
pub fn fraction(draft: &mut Draft, inner: Expression) -> Option<Expression> {
    let scaled = scale(draft, inner)?;
    divide(draft, scaled)
}

pub fn reduce(draft: &mut Draft, inner: Expression) -> Option<Expression> {
    let modulus = modulus(draft, length_of(draft, &inner)?)?;
    Some(inner.with(Rem, modulus))
}

/// A cap or a floor that the witness does not reach.
pub fn clamp(draft: &mut Draft, inner: Expression) -> Option<Expression> {
    let (least, most) = draft.range_around(draft.value(&inner)?);
    let (operator, limit) = draft.pick(&[(Min, most), (Max, least)]);
    Some(inner.with(operator, Decimal(limit)))
}

pub fn absolute(_: &mut Draft, inner: Expression) -> Option<Expression> {
    Some(Apply(Abs, vec![inner]))
}

/// An unsafe cast to a narrower type.
pub fn truncate(draft: &mut Draft, inner: Expression) -> Option<Expression> {
    let wide = draft.arithmetic.ty;
    let bits = draft.pick(&[24, 32, 48, 64, 96, 128]);
    let truncate = Truncate(Type { bits, ..wide }, wide);
    Some(if bits < wide.bits { Apply(truncate, vec![inner]) } else { inner })
}

fn random_word(draft: &mut Draft) -> Number {
    draft.random_bits(draft.arithmetic.ty.bits)
}

fn distance(draft: &mut Draft) -> usize {
    draft.between(3..=draft.arithmetic.ty.bits * 2 / 3)
}

pub fn shifted(inner: Expression, operator: Operator, distance: usize) -> Expression {
    inner.with(operator, Decimal(number(distance as u128)))
}

pub fn xor_key(draft: &mut Draft, inner: Expression) -> Option<Expression> {
    Some(inner.with(Xor, Hex(random_word(draft))))
}

pub fn add_key(draft: &mut Draft, inner: Expression) -> Option<Expression> {
    Some(inner.with(draft.pick(&[Add, Sub]), Hex(random_word(draft))))
}

pub fn odd_multiple(draft: &mut Draft, inner: Expression) -> Option<Expression> {
    Some(inner.with(Mul, Hex(random_word(draft) | Number::ONE)))
}

pub fn invert(_: &mut Draft, inner: Expression) -> Option<Expression> {
    Some(Apply(Not, vec![inner]))
}

pub fn xor_shift(draft: &mut Draft, inner: Expression) -> Option<Expression> {
    let inner = draft.local(inner);
    let moved = shifted(inner.clone(), draft.pick(&[Shl, Shr, Shr]), distance(draft));
    Some(inner.with(Xor, moved))
}

pub fn rotate(draft: &mut Draft, inner: Expression) -> Option<Expression> {
    let (inner, distance) = (draft.local(inner), distance(draft));
    let low = shifted(inner.clone(), Shr, draft.arithmetic.ty.bits - distance);
    Some(shifted(inner, Shl, distance).with(Or, low))
}

/// Swaps neighbouring groups of bits, as a reversal of bytes does.
pub fn swap_groups(draft: &mut Draft, inner: Expression) -> Option<Expression> {
    let (inner, width) = (draft.local(inner), draft.pick(&[1, 4, 8, 16]));
    let ones = draft.arithmetic.ty.wrap(Number::MINUS_ONE);
    let mask = Hex(ones / (power_of_two(width) + Number::ONE));
    let down = shifted(inner.clone(), Shr, width).with(And, mask.clone());
    Some(down.with(Or, shifted(inner.with(And, mask), Shl, width)))
}

pub fn shift(draft: &mut Draft, inner: Expression) -> Option<Expression> {
    let distance = draft.between(1..=draft.arithmetic.ty.bits / 4);
    Some(shifted(inner, draft.pick(&[Shl, Shr]), distance))
}

/// Clears or sets a run of bits, or scattered ones.
pub fn mask(draft: &mut Draft, inner: Expression) -> Option<Expression> {
    let ty = draft.arithmetic.ty;
    let kept = if draft.chance(0.5) {
        let width = draft.between(KEPT_BITS..=ty.bits - 1);
        (power_of_two(width) - Number::ONE) << draft.between(0..=ty.bits - width)
    } else {
        random_word(draft) | random_word(draft)
    };
    let (operator, mask) = draft.pick(&[(And, kept), (And, kept), (Or, ty.wrap(!kept))]);
    Some(inner.with(operator, Hex(mask)))
}
