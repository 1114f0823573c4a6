//! Numbers and durations as a Solidity programmer writes them.

use alloy_primitives::U256;
use itertools::Itertools;

use crate::chain::Margin;
use crate::secrets;

/// A number with fewer zeros at its end is written out.
const LEAST_ZEROS: usize = 6;
/// The most digits before `e18`.
const MAX_WHOLE_DIGITS: usize = 9;
/// A number this close below a type's maximum is written as a difference.
const NEAR_MAX: u64 = 1000;
const UNITS: [(u64, &str); 4] = [(86_400, "day"), (3600, "hour"), (60, "minute"), (1, "second")];

/// A Solidity expression for `number`, such as `1.5e18` or `type(uint256).max - 1`.
pub(super) fn number_text(number: U256) -> String {
    let (digits, bits) = (number.to_string(), number.bit_len());
    let below_max = (U256::MAX >> (256 - bits.max(1))) - number;
    if bits >= 32 && bits % 8 == 0 && below_max < U256::from(NEAR_MAX) {
        let less = if below_max.is_zero() { String::new() } else { format!(" - {below_max}") };
        return format!("type(uint{bits}).max{less}");
    }
    let significant = digits.trim_end_matches('0');
    let zeros = digits.len() - significant.len();
    match digits.len().checked_sub(18) {
        _ if zeros < LEAST_ZEROS || secrets::taints(&number) => {
            secrets::redact(&digits).into_owned()
        }
        Some(whole @ 1..=MAX_WHOLE_DIGITS) if zeros >= 18 => format!("{}e18", &digits[..whole]),
        Some(whole @ 1..=MAX_WHOLE_DIGITS) => {
            format!("{}.{}e18", &digits[..whole], &significant[whole..])
        }
        _ => format!("{significant}e{zeros}"),
    }
}

/// `seconds` as counts of units, the largest first.
fn duration_parts(mut seconds: u64) -> impl Iterator<Item = (u64, &'static str)> {
    UNITS.into_iter().filter_map(move |(length, unit)| {
        let count = seconds / length;
        seconds %= length;
        (count > 0).then_some((count, unit))
    })
}

pub(super) fn count_text(count: u64, unit: &str) -> String {
    format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
}

/// Such as `2 days 1 second`.
pub(super) fn duration_text(seconds: u64) -> String {
    duration_parts(seconds).map(|(count, unit)| count_text(count, unit)).join(" ")
}

/// Such as `2 days + 1 seconds`.
pub(super) fn duration_expression(seconds: u64) -> String {
    duration_parts(seconds).map(|(count, unit)| format!("{count} {unit}s")).join(" + ")
}

/// Such as `1 wei short` or `1000e18 short`.
pub(super) fn margin_text(Margin { gap, direction, is_amount }: &Margin) -> String {
    let gap = number_text(*gap);
    let unit =
        if *is_amount && gap.len() <= LEAST_ZEROS && !gap.contains('e') { " wei" } else { "" };
    format!("{gap}{unit} {direction}")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::config::parse_uint;

    #[test]
    fn numbers_and_durations_are_short() {
        let ether = U256::from(10_u64.pow(18));
        for (number, text) in [
            (U256::ZERO, "0"),
            (U256::from(255), "255"),
            (U256::from(100_000), "100000"),
            (U256::from(5_000_000), "5e6"),
            (ether + U256::ONE, "1000000000000000001"),
            (ether * U256::from(3) / U256::from(2), "1.5e18"),
            (ether * U256::from(1000), "1000e18"),
            (ether * ether, "1e36"),
            (U256::from(u64::MAX), "type(uint64).max"),
            (U256::MAX - U256::ONE, "type(uint256).max - 1"),
        ] {
            assert_eq!(number_text(number), text);
        }
        assert_eq!(duration_text(2 * 86_400 + 1), "2 days 1 second");
        assert_eq!(duration_expression(3660), "1 hours + 1 minutes");
    }

    proptest! {
        #[test]
        fn the_text_has_the_same_value(digits: u64, zeros in 0..50u8) {
            let number = U256::from(digits) * U256::from(10).pow(U256::from(zeros));
            let text = number_text(number);
            prop_assume!(!text.starts_with("type"));
            prop_assert_eq!(parse_uint(&text).unwrap(), number);
        }
    }
}
