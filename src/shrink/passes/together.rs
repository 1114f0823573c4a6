//! Lowers several numbers at once, for failures that depend on a relation between the numbers.

use alloy_primitives::U256;
use itertools::Itertools;

use super::{PassCursor, writer};
use crate::shrink::{Abort, Descent, Number, ShrinkContext};

/// How many of the closest numbers to pair a number with.
const MAX_PARTNERS: usize = 2;

/// Lowers each set of equal numbers as one.
pub fn equal(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    let Some(first) = cursor.next_number(cx) else { return Ok(false) };
    let all = Number::nonzero(cx.catalog, cx.best(), 0);
    let group: Vec<_> = all.filter(|number| number.magnitude == first.magnitude).collect();
    if group.len() > 1 && group[0].step == first.step && group[0].field == first.field {
        let mut descent = Descent::new(first.magnitude, writer(cx, &group, |_, new| new));
        if !descent.smallest()? {
            descent.cut_bits()?;
            descent.bisect()?;
        }
    }
    Ok(true)
}

/// Caps one field in all calls of a function, which saves a search per call in a long sequence.
pub fn cap(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    let Some(first) = cursor.next_number(cx) else { return Ok(false) };
    let function = |step: usize| cx.best()[step].call().map(|call| call.function);
    let group: Vec<_> = Number::nonzero(cx.catalog, cx.best(), 0)
        .filter(|it| it.field == first.field && function(it.step) == function(first.step))
        .collect();
    if group.len() > 2 && group[0].step == first.step {
        let highest = group.iter().map(|it| it.magnitude).fold(U256::ZERO, U256::max);
        let mut descent = Descent::new(highest, writer(cx, &group, U256::min));
        if !descent.smallest()? {
            descent.cut_bits()?;
        }
    }
    Ok(true)
}

/// Divides all amounts by the highest power of two that still fails, which keeps their ratios.
pub fn scale(cx: &mut ShrinkContext, _: &mut PassCursor) -> Result<bool, Abort> {
    let all = Number::nonzero(cx.catalog, cx.best(), 0);
    // A number below 256 is more likely an index or a selector of cases than an amount.
    let group: Vec<_> = all.filter(|it| !it.is_delay() && it.magnitude.bit_len() > 8).collect();
    if let Some(bits) = group.iter().map(|it| it.magnitude.bit_len()).min()
        && group.len() > 1
    {
        let shift = |old: U256, left: U256| old >> (bits - left.to::<usize>());
        Descent::new(U256::from(bits), writer(cx, &group, shift)).bisect()?;
    }
    Ok(false)
}

/// Lowers a number and a close later one by the same amount, which keeps their difference.
pub fn offset(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    let Some(first) = cursor.next_number(cx) else { return Ok(false) };
    let partners: Vec<_> = Number::nonzero(cx.catalog, cx.best(), first.step)
        .filter(|it| it.step != first.step || it.field != first.field)
        .k_smallest_by_key(MAX_PARTNERS, |it| it.magnitude.abs_diff(first.magnitude))
        .collect();
    for partner in partners {
        let lower = first.magnitude.min(partner.magnitude);
        let pair = [first.clone(), partner];
        let mut descent = Descent::new(lower, writer(cx, &pair, |old, new| old - lower + new));
        descent.bisect()?;
        if descent.value != lower {
            break;
        }
    }
    Ok(true)
}
