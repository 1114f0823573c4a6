//! Numbers and addresses as people write them, read exactly.

use alloy_primitives::{Address, I256, Sign, U256};
use anyhow::{Context, Result, anyhow, bail, ensure};

/// Reads a whole number: `1000`, `1_000`, `0x3e8`, `0b101`, `0o17`, `1e18` or `2.5e18`.
pub fn parse_uint(text: &str) -> Result<U256> {
    let (sign, magnitude) = parse_signed(text)?;
    ensure!(sign.is_positive() || magnitude.is_zero(), "{text:?} must not be negative");
    Ok(magnitude)
}

/// Reads a whole number as [`parse_uint`] does, with an optional sign.
pub fn parse_int(text: &str) -> Result<I256> {
    let (sign, magnitude) = parse_signed(text)?;
    I256::checked_from_sign_and_abs(sign, magnitude)
        .with_context(|| format!("{text:?} does not fit in an int256"))
}

/// Reads a whole number as [`parse_uint`] does, of at most 64 bits.
pub fn parse_u64(text: &str) -> Result<u64> {
    let number = parse_uint(text)?;
    number.try_into().map_err(|_| anyhow!("{text:?} is too large; the most is {}", u64::MAX))
}

/// Reads an address of up to 40 hex digits, with or without `0x`, and pads it on the left.
pub fn parse_address(text: &str) -> Result<Address> {
    let lower = text.trim().to_ascii_lowercase();
    let digits = lower.strip_prefix("0x").unwrap_or(&lower);
    format!("{:0>40}", digits.trim_start_matches('0'))
        .parse()
        .ok()
        .filter(|_| is_number(digits, 16))
        .with_context(|| {
            format!("{text:?} is not an address; write up to 40 hex digits, as in 0x10000")
        })
}

/// Reads `true` or `false`, or one of YAML's other words for them, in any letter case.
pub fn parse_bool(text: &str) -> Result<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" => Ok(false),
        _ => bail!("{text:?} is neither true nor false"),
    }
}

/// Reads a seed. Echidna prints and takes negative ones, which wrap around.
pub fn parse_seed(text: &str) -> Result<u64> {
    parse_u64(text)
        .or_else(|error| i64::try_from(parse_int(text)?).map(i64::cast_unsigned).map_err(|_| error))
}

fn is_number(digits: &str, radix: u32) -> bool {
    !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix))
}

fn parse_signed(text: &str) -> Result<(Sign, U256)> {
    let clean = text.trim().to_ascii_lowercase().replace('_', "");
    let (sign, unsigned) = match clean.strip_prefix('-') {
        Some(rest) => (Sign::Negative, rest),
        None => (Sign::Positive, clean.strip_prefix('+').unwrap_or(&clean)),
    };
    let malformed = || format!("{text:?} is not a number; write it as 1000, 0x3e8 or 1e3");
    let too_large = || format!("{text:?} does not fit in 256 bits");

    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        if let Some(digits) = unsigned.strip_prefix(prefix) {
            ensure!(is_number(digits, radix), malformed());
            let magnitude = U256::from_str_radix(digits, radix.into()).ok();
            return Ok((sign, magnitude.with_context(too_large)?));
        }
    }

    let (mantissa, exponent) = unsigned.split_once('e').unwrap_or((unsigned, "0"));
    let exponent: i32 = exponent.parse().ok().with_context(malformed)?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    ensure!(is_number(&digits, 10), malformed());
    // In many locales `5.000` means five thousand, so it is not read as five.
    ensure!(
        fraction.len() != 3 || mantissa != unsigned,
        "{text:?} is ambiguous; write a whole number without a point"
    );
    let significant = digits.trim_end_matches('0');
    if significant.is_empty() {
        return Ok((sign, U256::ZERO));
    }
    let zeros = i64::from(exponent) + whole.len() as i64 - significant.len() as i64;
    ensure!(zeros >= 0, "{text:?} is not a whole number");
    let magnitude = U256::from_str_radix(significant, 10)
        .ok()
        .and_then(|number| number.checked_mul(U256::from(10).checked_pow(U256::from(zeros))?));
    Ok((sign, magnitude.with_context(too_large)?))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn numbers_are_exact() {
        for (text, decimal) in [
            ("2.5e18", "2500000000000000000"),
            ("1.000000000000000001E+27", "1000000000000000001000000000"),
            ("0x1043561a8829300000", "300000000000000000000"),
            ("0XfF", "255"),
            ("0x1e3", "483"),
            ("0b101", "5"),
            (" 1_000 ", "1000"),
            ("100.0", "100"),
            ("1500e-2", "15"),
            ("0e999", "0"),
        ] {
            assert_eq!(parse_uint(text).unwrap().to_string(), decimal, "{text}");
        }
        assert_eq!(parse_int("-1.9e1").unwrap().to_string(), "-19");
        assert_eq!(parse_seed("-1").unwrap(), u64::MAX);
    }

    #[test]
    fn bad_numbers_name_their_fault() {
        for (text, fault) in [
            ("", "not a number"),
            ("0x", "not a number"),
            ("1,000", "not a number"),
            ("1e", "not a number"),
            ("5.000", "ambiguous"),
            ("1.5", "not a whole number"),
            ("-1", "negative"),
            ("1e78", "256 bits"),
            ("1e2000000000", "256 bits"),
        ] {
            assert!(parse_uint(text).unwrap_err().to_string().contains(fault), "{text}");
        }
    }

    #[test]
    fn addresses_are_hex_of_any_length() {
        for text in ["0x10000", "10000", "0X010000", &format!("0x{:064x}", 0x10000)] {
            assert_eq!(parse_address(text).unwrap(), Address::left_padding_from(&[1, 0, 0]));
        }
        for text in ["", "0x", "0x0x1", "0xg", &"1".repeat(41)] {
            assert!(parse_address(text).is_err(), "{text}");
        }
    }

    proptest! {
        #[test]
        fn every_spelling_gives_the_number(limbs: [u64; 4], shift in 0..256usize) {
            let number = U256::from_limbs(limbs) >> shift;
            let decimal = number.to_string();
            let scientific = format!("{}.{}e{}", &decimal[..1], &decimal[1..], decimal.len() - 1);
            for text in [format!("{number:#x}"), scientific, decimal] {
                prop_assert_eq!(parse_uint(&text).unwrap(), number);
            }
            let signed = I256::from_raw(U256::from_limbs(limbs));
            prop_assert_eq!(parse_int(&signed.to_string()).unwrap(), signed);
        }

        #[test]
        fn what_is_read_from_noise_reads_back(text in "[-+0-9exb._é ]{0,12}") {
            if let Ok(number) = parse_int(&text) {
                prop_assert_eq!(parse_int(&number.to_string()).unwrap(), number);
            }
            if let Ok(address) = parse_address(&text) {
                prop_assert_eq!(parse_address(&address.to_string()).unwrap(), address);
            }
        }
    }
}
