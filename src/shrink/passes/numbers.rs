//! Lowers one number at a time, or a set of equal numbers as one.

use alloy_primitives::U256;
use itertools::Itertools;

use super::PassCursor;
use crate::shrink::{Abort, Descent, Number, ShrinkContext};

/// How many of the moduli that the code applied are tried on one number.
const MAX_MODULI: usize = 3;

/// Makes each number positive, reduces it by a modulus and cuts its bit length, in few candidates.
pub fn coarse(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    let Some(mut number) = cursor.next_number(cx) else { return Ok(false) };
    if number.negative {
        let positive = Number { negative: false, ..number.clone() };
        let magnitude = number.magnitude.min(number.max - U256::ONE);
        if writer(cx, &positive)(magnitude)? {
            number = Number { magnitude, ..positive };
        }
    }
    if Descent::new(number.magnitude, writer(cx, &number)).smallest()? {
        return Ok(true);
    }
    let moduli = moduli(cx, &number)?;
    let mut descent = Descent::new(number.magnitude, writer(cx, &number));
    for modulus in moduli {
        // Helpers such as `bound` wrap only values beyond their range, so try one period higher
        // too.
        let rest = descent.value % modulus;
        descent.first([rest, rest.saturating_add(modulus)])?;
    }
    descent.cut_bits()?;
    Ok(true)
}

/// Lowers each number to the exact boundary of the failure.
pub fn exact(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    let Some(number) = cursor.next_number(cx) else { return Ok(false) };
    lower_exactly(cx, &[number]).map(|()| true)
}

/// Gives numbers of one magnitude the lowest that they can share, and makes them positive.
pub(super) fn lower_together(cx: &mut ShrinkContext, group: &[Number]) -> Result<(), Abort> {
    let mut attempt = |group: &[Number], new| super::writer(cx, group, |_, new| new)(new);
    if attempt(group, U256::ZERO)? {
        return Ok(());
    }
    let positive = group.iter().map(|it| Number { negative: false, ..it.clone() }).collect_vec();
    let magnitude = group[0].magnitude;
    let fits = group.iter().all(|it| !it.negative || magnitude < it.max);
    if fits && attempt(&positive, magnitude)? {
        return lower_exactly(cx, &positive);
    }
    lower_exactly(cx, group)
}

/// Lowers numbers of one magnitude, the earliest first in `group`, to the boundary of the failure.
fn lower_exactly(cx: &mut ShrinkContext, group: &[Number]) -> Result<(), Abort> {
    let moduli = moduli(cx, &group[0])?;
    let mut write = super::writer(cx, group, |_, new| new);
    let mut value = group[0].magnitude;
    for modulus in moduli {
        let (turns, rest) = value.div_rem(modulus);
        let mut descent = Descent::new(turns, |turns| write(turns * modulus + rest));
        descent.bisect()?;
        value = descent.value * modulus + rest;
    }
    let mut descent = Descent::new(value, write);
    // Failing values may be scattered, as with rounding errors, so try some distant ones first.
    // A group comes here once for each of its subsets, which would make that too costly.
    if group.len() == 1 {
        descent.first([1, 2, 4].map(|shift| value - (value >> shift)))?;
    }
    descent.bisect()
}

/// A predicate that tries other magnitudes for `number` in the current best sequence.
fn writer(cx: &mut ShrinkContext, number: &Number) -> impl FnMut(U256) -> Result<bool, Abort> {
    super::writer(cx, std::slice::from_ref(number), |_, new| new)
}

/// The moduli most likely applied to `number`: those whose dividend was closest to it, in its own
/// step or a later one.
fn moduli(cx: &mut ShrinkContext, number: &Number) -> Result<Vec<U256>, Abort> {
    let footprints = cx.footprints()?;
    let remainders = footprints.iter().skip(number.step).flat_map(|it| &it.remainders);
    Ok(remainders
        .filter(|(_, modulus)| U256::ONE < *modulus && *modulus <= number.magnitude)
        .sorted_by_key(|(dividend, _)| dividend.abs_diff(number.magnitude))
        .map(|&(_, modulus)| modulus)
        .unique()
        .take(MAX_MODULI)
        .collect())
}
