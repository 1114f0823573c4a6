//! Lowers numbers that hold each other up.

use alloy_primitives::U256;
use itertools::Itertools;

use super::Cursor;
use crate::shrink::minimize::Descent;
use crate::shrink::number::Number;
use crate::shrink::runner::Stop;
use crate::shrink::search::Search;

/// How many of the closest numbers to pair a number with.
const MAX_PARTNERS: usize = 2;

/// Lowers each set of equal numbers as one.
pub(in crate::shrink) fn equal(search: &mut Search, cursor: &mut Cursor) -> Result<bool, Stop> {
    let Some(first) = cursor.next_number(search) else { return Ok(false) };
    let all = Number::nonzero(search.catalog, search.best(), 0);
    let group: Vec<_> = all.filter(|number| number.magnitude == first.magnitude).collect();
    if group.len() > 1 && group[0].step == first.step && group[0].field == first.field {
        let mut descent = Descent::new(first.magnitude, writer(search, &group, |_, new| new));
        if !descent.smallest()? {
            descent.narrow()?;
            descent.settle()?;
        }
    }
    Ok(true)
}

/// Caps one field in all calls of a function, which saves a search per call in a long sequence.
pub(in crate::shrink) fn cap(search: &mut Search, cursor: &mut Cursor) -> Result<bool, Stop> {
    let Some(first) = cursor.next_number(search) else { return Ok(false) };
    let function = |step: usize| search.best()[step].call().map(|call| call.function);
    let group: Vec<_> = Number::nonzero(search.catalog, search.best(), 0)
        .filter(|it| it.field == first.field && function(it.step) == function(first.step))
        .collect();
    if group.len() > 2 && group[0].step == first.step {
        let highest = group.iter().map(|it| it.magnitude).fold(U256::ZERO, U256::max);
        let mut descent = Descent::new(highest, writer(search, &group, U256::min));
        if !descent.smallest()? {
            descent.narrow()?;
        }
    }
    Ok(true)
}

/// Halves all amounts as often as it can, which keeps their ratios.
pub(in crate::shrink) fn scale(search: &mut Search, _: &mut Cursor) -> Result<bool, Stop> {
    let all = Number::nonzero(search.catalog, search.best(), 0);
    // Small numbers are more likely choices than amounts.
    let group: Vec<_> = all.filter(|it| !it.is_delay() && it.magnitude.bit_len() > 8).collect();
    if let (Some(bits), [_, _, ..]) =
        (group.iter().map(|it| it.magnitude.bit_len()).min(), &group[..])
    {
        let shift = |old: U256, left: U256| old >> (bits - left.to::<usize>());
        Descent::new(U256::from(bits), writer(search, &group, shift)).settle()?;
    }
    Ok(false)
}

/// Lowers a number and a close later one by the same amount, which keeps their difference.
pub(in crate::shrink) fn offset(search: &mut Search, cursor: &mut Cursor) -> Result<bool, Stop> {
    let Some(first) = cursor.next_number(search) else { return Ok(false) };
    let partners: Vec<_> = Number::nonzero(search.catalog, search.best(), first.step)
        .filter(|it| it.step != first.step || it.field != first.field)
        .k_smallest_by_key(MAX_PARTNERS, |it| it.magnitude.abs_diff(first.magnitude))
        .collect();
    for partner in partners {
        let lower = first.magnitude.min(partner.magnitude);
        let pair = [first.clone(), partner];
        let mut descent = Descent::new(lower, writer(search, &pair, |old, new| old - lower + new));
        descent.settle()?;
        if descent.value != lower {
            break;
        }
    }
    Ok(true)
}

/// Tries the best sequence with each number of `group` mapped by `change`, given a parameter.
fn writer(
    search: &mut Search,
    group: &[Number],
    change: impl Fn(U256, U256) -> U256,
) -> impl FnMut(U256) -> Result<bool, Stop> {
    let mut steps = search.best().to_vec();
    move |parameter| {
        for number in group {
            number.write(search.catalog, &mut steps, change(number.magnitude, parameter));
        }
        search.attempt(&steps)
    }
}
