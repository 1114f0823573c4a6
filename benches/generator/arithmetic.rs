//! Guards that are equations over amounts.

use std::ops::RangeInclusive;

use super::draft::{Draft, Relation};
use super::expression::Expression::{Apply, Decimal, Named};
use super::expression::Operator::*;
use super::expression::{Expression, Type, bit_length, uint};
use super::trees::{self, Grammar, LINEAR, PRICING};

fn quantities(
    draft: &mut Draft,
    counts: RangeInclusive<usize>,
    lengths: RangeInclusive<usize>,
) -> Option<Vec<Expression>> {
    (0..draft.between(counts)).map(|_| draft.quantity(lengths.clone())).collect()
}

/// Requires the witness's value of a tree over `leaves`.
fn require_tree(draft: &mut Draft, grammar: &Grammar, leaves: Vec<Expression>) -> Option<()> {
    let tree = grammar.tree(draft, leaves)?;
    (trees::length_of(draft, &tree)? >= 20).then_some(())?;
    draft.require_value(tree)
}

/// Requires the value of `core`, alone or in a sum with another argument that is too small to
/// make up for it.
fn require_around(draft: &mut Draft, core: Expression) -> Option<()> {
    let mut leaves = vec![core];
    if draft.chance(0.4) {
        let ty = uint(draft.pick(&[8, 16]));
        let value = draft.sized(4..=ty.bits);
        leaves.push(draft.argument(ty, value));
    }
    require_tree(draft, &Grammar { density: 0.3, ..LINEAR }, leaves)
}

pub fn linear(draft: &mut Draft) -> Option<()> {
    draft.arithmetic.unchecked = draft.chance(0.25);
    let mut leaves = quantities(draft, 2..=4, 10..=80)?;
    if draft.chance(0.7) {
        return require_tree(draft, &LINEAR, leaves);
    }
    let others = leaves.split_off(1);
    let (left, right) = (LINEAR.tree(draft, leaves)?, LINEAR.tree(draft, others)?);
    let gap = draft.value(&left)? - draft.value(&right)?;
    let operator = if gap.is_negative() { Sub } else { Add };
    draft.require(&left, Relation::Equal, right.with(operator, Decimal(gap.abs())))
}

/// One factor is small, so that the product is not hard to factor.
pub fn product(draft: &mut Draft) -> Option<()> {
    draft.arithmetic.unchecked = draft.chance(0.2);
    let sparse = Grammar { density: 0.3, ..LINEAR };
    let small = draft.quantity(6..=16)?;
    let large = quantities(draft, 1..=2, 16..=64)?;
    let large = sparse.tree(draft, large)?;
    if draft.chance(0.2) {
        let base = draft.local(large);
        return require_tree(draft, &sparse, vec![base.clone().with(Mul, base), small]);
    }
    let other = sparse.tree(draft, vec![small])?;
    require_around(draft, large.with(Mul, other))
}

pub fn quotient(draft: &mut Draft) -> Option<()> {
    let leaves = quantities(draft, 1..=2, 36..=100)?;
    let dividend = PRICING.tree(draft, leaves)?;
    let dividend = draft.local(dividend);
    let divisor = match draft.chance(0.4) {
        true => draft.quantity(8..=24)?,
        false => trees::divisor(draft, trees::length_of(draft, &dividend)?)?,
    };
    require_around(draft, dividend.clone().with(Div, divisor.clone()))?;
    if draft.chance(0.7) {
        draft.require_value(dividend.with(Rem, divisor))?;
    }
    Some(())
}

pub fn mul_div(draft: &mut Draft) -> Option<()> {
    let mut amount = draft.quantity(40..=80)?;
    for _ in 0..draft.between(1..=2) {
        let mut operand = |unknown: f64| match draft.chance(unknown) {
            true => draft.quantity(30..=64),
            false => Some(Decimal(draft.sized(30..=70))),
        };
        let (rate, total) = (operand(0.4)?, operand(0.25)?);
        let bits = trees::length_of(draft, &amount)? + trees::length_of(draft, &rate)?;
        let total = if draft.chance(0.4) { trees::divisor(draft, bits)? } else { total };
        amount = Apply(draft.pick(&[MulDiv, MulDiv, MulDivUp]), vec![amount, rate, total]);
        let grammar = Grammar { steps: &[trees::offset, trees::clamp], density: 0.3, ..LINEAR };
        amount = grammar.tree(draft, vec![amount])?;
    }
    require_around(draft, amount)
}

pub fn modulus(draft: &mut Draft) -> Option<()> {
    let leaves = quantities(draft, 1..=2, 32..=100)?;
    // Several congruences over the same unknowns need the Chinese remainder theorem.
    for _ in 0..draft.pick(&[1, 1, 2]) {
        let sum = LINEAR.tree(draft, leaves.clone())?;
        let residue = if draft.chance(0.6) {
            trees::reduce(draft, sum)?
        } else {
            let modulus = trees::modulus(draft, trees::length_of(draft, &sum)?)?;
            let operand = Decimal(draft.sized(16..=64));
            Apply(draft.pick(&[MulMod, MulMod, AddMod]), vec![sum, operand, modulus])
        };
        draft.require_value(residue)?;
    }
    Some(())
}

pub fn signed(draft: &mut Draft) -> Option<()> {
    draft.arithmetic.ty = Type { bits: draft.pick(&[64, 128, 256, 256]), signed: true };
    draft.arithmetic.unchecked = draft.chance(0.25);
    let grammar = Grammar {
        steps: &[trees::scale, trees::scale, trees::offset, trees::fraction, trees::absolute],
        ..LINEAR
    };
    let leaves = quantities(draft, 1..=3, 12..=draft.arithmetic.ty.bits / 3 + 8)?;
    require_tree(draft, &grammar, leaves)
}

/// Arithmetic in a narrow type, which mostly wraps around.
pub fn narrow(draft: &mut Draft) -> Option<()> {
    let bits = draft.pick(&[32, 48, 64, 96, 128]);
    draft.arithmetic.ty = uint(bits);
    draft.arithmetic.unchecked = draft.chance(0.7);
    let most = if draft.arithmetic.unchecked { bits } else { bits * 2 / 3 };
    let grammar = Grammar {
        steps: &[trees::scale, trees::scale, trees::offset, trees::truncate],
        density: 0.8,
        ..LINEAR
    };
    let leaves = quantities(draft, 1..=3, most / 2..=most)?;
    require_tree(draft, &grammar, leaves)
}

/// At most one of the equations is not linear.
pub fn system(draft: &mut Draft) -> Option<()> {
    draft.arithmetic.ty.signed = draft.chance(0.2);
    let leaves = quantities(draft, 2..=3, 16..=56)?;
    let equations = draft.between(2..=leaves.len());
    let curved = if draft.chance(0.35) { draft.between(1..=equations) } else { 0 };
    for equation in 1..=equations {
        let mut used = leaves.clone();
        if used.len() > 2 && draft.chance(0.4) {
            used.remove(equation - 1);
        }
        require_tree(draft, if equation == curved { &PRICING } else { &LINEAR }, used)?;
    }
    Some(())
}

/// Writes something computed from an argument to `place`, and returns what reads it back.
fn store(draft: &mut Draft, place: &str, ty: Type) -> Option<Expression> {
    let argument = draft.quantity((ty.bits / 2).min(30)..=(ty.bits - 2).min(72))?;
    let value = Grammar { density: 0.4, ..PRICING }.tree(draft, vec![argument])?;
    (trees::length_of(draft, &value)? <= ty.bits).then_some(())?;
    let wide = draft.arithmetic.ty;
    let (text, value) = match ty == wide {
        true => (value.to_string(), value),
        false => (format!("{ty}({value})"), Apply(Truncate(ty, wide), vec![value])),
    };
    let assignment = draft.pick(&["=", "=", "+="]);
    draft.code(format!("{place} {assignment} {text};"));
    Some(Named(draft.widened(place, ty), Box::new(value)))
}

/// Stores to each place, from one function or several, and then checks what was stored.
fn store_and_check(draft: &mut Draft, places: Vec<(String, Type)>) -> Option<()> {
    let mut leaves = Vec::new();
    for (index, (place, ty)) in places.iter().enumerate() {
        leaves.push(store(draft, place, *ty)?);
        if index + 1 == places.len() || draft.chance(0.6) {
            draft.next_function();
        }
    }
    let grammar = if draft.chance(0.5) { &LINEAR } else { &PRICING };
    let core = grammar.tree(draft, leaves)?;
    require_around(draft, core)
}

pub fn stored(draft: &mut Draft) -> Option<()> {
    let places = (0..draft.between(1..=2)).map(|_| {
        let name = draft.name("stored");
        let (ty, key) =
            draft.pick(&[("uint256", ""), ("mapping(address => uint256)", "[msg.sender]")]);
        draft.state.push(format!("{ty} {name};"));
        (format!("{name}{key}"), uint(256))
    });
    let places = places.collect();
    store_and_check(draft, places)
}

pub fn packed_slot(draft: &mut Draft) -> Option<()> {
    let (mut fields, mut places) = (Vec::new(), Vec::new());
    let prefix = draft.pick(&["", "slot.", "slots[msg.sender]."]);
    for _ in 0..draft.between(1..=2) {
        let padding = draft.pick(&["bool", "uint8", "uint16", "uint32"]);
        let (name, ty) = (draft.name("field"), uint(draft.pick(&[32, 40, 64, 96])));
        fields.extend([format!("{padding} {};", draft.name("other")), format!("{ty} {name};")]);
        places.push((format!("{prefix}{name}"), ty));
    }
    let definition = format!("struct Slot {{ {} }}", fields.join(" "));
    draft.state = match prefix {
        "" => fields,
        "slot." => vec![definition, "Slot slot;".into()],
        _ => vec![definition, "mapping(address => Slot) slots;".into()],
    };
    store_and_check(draft, places)
}

/// Requires an equation that `unknown` must solve, and at times ties an argument to it as well.
fn require_of(draft: &mut Draft, unknown: Expression) -> Option<()> {
    let length = draft.between(1..=2);
    let core = PRICING.chain(draft, unknown.clone(), length)?;
    require_around(draft, core)?;
    if draft.chance(0.4) {
        let argument = draft.quantity(16..=64)?;
        require_tree(draft, &PRICING, vec![unknown, argument])?;
    }
    Some(())
}

pub fn value(draft: &mut Draft) -> Option<()> {
    draft.current.wei = draft.sized(36..=62);
    let mut value = draft.unknown("msg.value", uint(256), draft.current.wei);
    if draft.chance(0.3) {
        draft.state.push("uint256 paid;".into());
        draft.code("paid += msg.value;".into());
        draft.next_function();
        value = Named("paid".into(), Box::new(value));
    }
    require_of(draft, value)
}

/// Something accrues at a rate, from an earlier call on.
pub fn time(draft: &mut Draft) -> Option<()> {
    let ty = uint(draft.pick(&[40, 64, 256]));
    draft.state.push(format!("{ty} start;"));
    draft.code(format!("start = {ty}(block.timestamp);"));
    draft.next_function();
    draft.condition("start != 0".into());
    // Below a week, the longest wait before a call.
    let seconds = draft.sized(14..=19);
    draft.current.delay = seconds.low_u64();
    let elapsed = draft.unknown("(block.timestamp - start)", uint(256), seconds);
    let rate = Decimal(draft.sized(24 - bit_length(seconds)..=50));
    require_of(draft, elapsed.with(Mul, rate))
}
