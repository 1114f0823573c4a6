//! Lowers one number at a time.

use alloy_primitives::U256;
use itertools::Itertools;

use super::Cursor;
use crate::shrink::minimize::Descent;
use crate::shrink::number::Number;
use crate::shrink::runner::Stop;
use crate::shrink::search::Search;

/// How many of the moduli seen to try on a number.
const MAX_MODULI: usize = 3;

/// Gets each number's sign and size right, in a few tries.
pub(in crate::shrink) fn coarse(search: &mut Search, cursor: &mut Cursor) -> Result<bool, Stop> {
    let Some(mut number) = cursor.next_number(search) else { return Ok(false) };
    if number.negative {
        let twin = Number { negative: false, ..number.clone() };
        let magnitude = number.magnitude.min(number.max - U256::ONE);
        if writer(search, &twin)(magnitude)? {
            number = Number { magnitude, ..twin };
        }
    }
    if Descent::new(number.magnitude, writer(search, &number)).smallest()? {
        return Ok(true);
    }
    let moduli = moduli(search, &number)?;
    let mut descent = Descent::new(number.magnitude, writer(search, &number));
    for modulus in moduli {
        // Clamping helpers leave a value within their range alone, and wrap only those beyond it.
        let rest = descent.value % modulus;
        descent.first([rest, rest.saturating_add(modulus)])?;
    }
    descent.narrow()?;
    Ok(true)
}

/// Takes each number to its exact boundary.
pub(in crate::shrink) fn exact(search: &mut Search, cursor: &mut Cursor) -> Result<bool, Stop> {
    let Some(number) = cursor.next_number(search) else { return Ok(false) };
    let moduli = moduli(search, &number)?;
    let mut write = writer(search, &number);
    let mut value = number.magnitude;
    for modulus in moduli {
        let (turns, rest) = value.div_rem(modulus);
        let mut descent = Descent::new(turns, |turns| write(turns * modulus + rest));
        descent.settle()?;
        value = descent.value * modulus + rest;
    }
    let mut descent = Descent::new(value, write);
    // Where failure is scattered, as with rounding, the nearest numbers say little about the rest.
    descent.first([1, 2, 4].map(|shift| value - (value >> shift)))?;
    descent.settle()?;
    Ok(true)
}

/// Tries other magnitudes for `number` in what is now the best sequence.
fn writer(search: &mut Search, number: &Number) -> impl FnMut(U256) -> Result<bool, Stop> {
    let mut steps = search.best().to_vec();
    move |magnitude| {
        number.write(search.catalog, &mut steps, magnitude);
        search.attempt(&steps)
    }
}

/// The moduli most likely applied to `number`: those whose dividend was closest to it, in its own
/// step or a later one.
fn moduli(search: &mut Search, number: &Number) -> Result<Vec<U256>, Stop> {
    let footprints = search.footprints()?;
    let remainders = footprints.iter().skip(number.step).flat_map(|it| &it.remainders);
    Ok(remainders
        .filter(|(_, modulus)| U256::ONE < *modulus && *modulus <= number.magnitude)
        .sorted_by_key(|(dividend, _)| dividend.abs_diff(number.magnitude))
        .map(|&(_, modulus)| modulus)
        .unique()
        .take(MAX_MODULI)
        .collect())
}
