//! The lines of `console.log` and of DSTest's log events.

use std::iter::Peekable;
use std::sync::LazyLock;

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::map::{B256Map, SelectorMap};
use alloy_primitives::{LogData, Selector, U256, hex, keccak256};
use itertools::Itertools;

use super::Encoded;
use super::table::selector_of;
use super::text::with_decimals;
use crate::secrets;

static FUNCTIONS: LazyLock<SelectorMap<DynSolType>> = LazyLock::new(|| {
    let mut lists = ["", "int256", "bytes", "string,int256"].map(String::from).to_vec();
    lists.extend((1..=32).map(|size| format!("bytes{size}")));
    for count in 1..=4 {
        let choices = vec![["uint256", "string", "bool", "address"]; count];
        lists.extend(choices.into_iter().multi_cartesian_product().map(|list| list.join(",")));
    }
    // Old copies of forge-std and Hardhat hash `uint` and `int` as they are written.
    let lists = lists.into_iter().flat_map(|list| [list.replace("int256", "int"), list]);
    lists.map(|list| (selector_of(&format!("log({list})")), tuple(&list))).collect()
});

static EVENTS: LazyLock<B256Map<DynSolType>> = LazyLock::new(|| {
    let mut events = vec![("log".to_owned(), "string".to_owned()), ("logs".into(), "bytes".into())];
    let scalars = ["address", "bytes32", "int256", "uint256", "bytes", "string"];
    let scalars = scalars.map(|kind| (kind.trim_end_matches("256"), kind));
    let arrays = ["uint256[]", "int256[]", "address[]"].map(|kind| ("array", kind));
    for (title, kind) in scalars.into_iter().chain(arrays) {
        events.push((format!("log_{title}"), kind.into()));
        events.push((format!("log_named_{title}"), format!("string,{kind}")));
    }
    for title in ["int", "uint"] {
        events.push((format!("log_named_decimal_{title}"), format!("string,{title}256,uint256")));
    }
    let entry =
        |(name, list): (String, String)| (keccak256(format!("{name}({list})")), tuple(&list));
    events.into_iter().map(entry).collect()
});

fn tuple(list: &str) -> DynSolType {
    let kinds = list.split_terminator(',').map(|kind| kind.parse().expect("a Solidity type"));
    DynSolType::Tuple(kinds.collect())
}

/// The first argument of a console call, read as a string without decoding the others.
pub(super) fn leading_text(calldata: &[u8]) -> Option<&[u8]> {
    Encoded(calldata.get(4..)?).bytes(0)
}

/// The line that a call to the console prints. It is the user's text, control characters included.
pub fn console_line(calldata: &[u8]) -> Option<String> {
    let (selector, arguments) = calldata.split_first_chunk()?;
    let values = FUNCTIONS.get(&Selector::new(*selector))?.abi_decode_params(arguments).ok()?;
    let mut values = values.as_tuple()?.iter().peekable();
    let format = values.next_if(|first| first.as_str().is_some()).and_then(DynSolValue::as_str);
    let filled = format.map(|format| fill(&secrets::redact_value(format), &mut values));
    Some(filled.into_iter().chain(values.map(plain)).join(" "))
}

/// The line that one of DSTest's `log*` events prints.
pub fn event_line(event: &LogData) -> Option<String> {
    let [topic] = event.topics() else { return None };
    let kinds = EVENTS.get(topic)?;
    Some(match kinds.abi_decode_params(&event.data).ok()?.as_tuple()? {
        [key, value, decimals] => {
            let (word, signed) = integer(value)?;
            let value = with_decimals(word, signed, Some(decimals.as_uint()?.0));
            format!("{}: {value}", plain(key))
        }
        values => values.iter().map(plain).join(": "),
    })
}

/// Replaces the specifiers for which there are values: forge's, and Medusa's `%t` and `%v`.
fn fill<'a>(format: &str, values: &mut Peekable<impl Iterator<Item = &'a DynSolValue>>) -> String {
    let (mut line, mut rest) = (String::new(), format);
    while let Some((before, after)) = rest.split_once('%') {
        line.push_str(before);
        let (digits, tail) = after.split_at(after.bytes().take_while(u8::is_ascii_digit).count());
        let letter = tail.chars().next();
        let letter = letter.filter(|&it| it == 'e' || digits.is_empty() && "sdioxtv".contains(it));
        if let Some(letter) = letter
            && let Some(value) = values.next()
        {
            line.push_str(&specified(value, letter, digits.parse().ok()));
            rest = &tail[1..];
        } else {
            line.push('%');
            rest = after.strip_prefix('%').unwrap_or(after);
        }
    }
    line + rest
}

/// An integer's word, and whether it is signed.
fn integer(value: &DynSolValue) -> Option<(U256, bool)> {
    let signed = value.as_int().map(|(value, _)| (value.into_raw(), true));
    signed.or(value.as_uint().map(|(value, _)| (value, false)))
}

fn specified(value: &DynSolValue, letter: char, decimals: Option<u64>) -> String {
    match (letter, integer(value), value) {
        ('x', Some((word, _)), _) => format!("{word:#x}"),
        ('e', Some((word, signed)), _) => {
            let exponent = plain(value).trim_start_matches('-').len() as u64 - 1;
            let shift = U256::from(decimals.unwrap_or(exponent));
            let mut text = with_decimals(word, signed, Some(shift));
            if text.contains('.') {
                text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
            }
            if decimals.is_some() { text } else { format!("{text}e{exponent}") }
        }
        ('s' | 't' | 'v', ..) | (_, Some(_), _) | ('x', _, DynSolValue::Address(_)) => plain(value),
        ('o', ..) => format!("'{}'", plain(value)),
        ('d', _, DynSolValue::Bool(flag)) => u8::from(*flag).to_string(),
        _ => "NaN".into(),
    }
}

fn plain(value: &DynSolValue) -> String {
    match value {
        DynSolValue::String(text) => secrets::redact_value(text).into_owned(),
        DynSolValue::Bool(flag) => flag.to_string(),
        DynSolValue::Uint(number, _) => number.to_string(),
        DynSolValue::Int(number, _) => number.to_string(),
        DynSolValue::Address(address) => address.to_string(),
        DynSolValue::Array(items) => format!("[{}]", items.iter().map(plain).join(", ")),
        bytes => hex::encode_prefixed(bytes.abi_encode_packed()),
    }
}

#[cfg(test)]
mod tests {
    use alloy_primitives::{Bytes, I256};
    use alloy_sol_types::SolValue;
    use proptest::prelude::*;

    use super::*;

    fn line(signature: &str, arguments: Vec<u8>) -> Option<String> {
        console_line(&[&selector_of(signature)[..], &arguments].concat())
    }

    #[test]
    fn formats_follow_forge() {
        for (format, number, expected) in [
            ("%s and %o", 15_u64, "15 and 'true'"),
            ("%x %d%%", 255, "0xff 1%"),
            ("%v, %t", 7, "7, true"),
            ("%e %i", 1500, "1.5e3 NaN"),
            ("%3e", 1500, "1.5 true"),
            ("%3e", 2000, "2 true"),
            ("%d %s %s", 0, "0 true %s"),
            ("100% %q", 1, "100% %q 1 true"),
        ] {
            let arguments = (format, number, true).abi_encode_params();
            assert_eq!(line("log(string,uint256,bool)", arguments.clone()).unwrap(), expected);
            assert_eq!(line("log(string,uint,bool)", arguments).unwrap(), expected);
        }
        assert_eq!(line("log()", Vec::new()).unwrap(), "");
        assert_eq!(line("log(bytes2)", [0xab_u8, 1].abi_encode()).unwrap(), "0xab01");
        assert_eq!(line("log(uint8)", 1.abi_encode()), None);
    }

    #[test]
    fn events_print_their_key_and_decimals() {
        let topics = vec![keccak256("log_named_decimal_int(string,int256,uint256)")];
        let data = ("debt", I256::unchecked_from(-15), 3_u64).abi_encode_params();
        let event = LogData::new_unchecked(topics, data.into());
        assert_eq!(event_line(&event).unwrap(), "debt: -0.015");
    }

    proptest! {
        #[test]
        fn any_format_gives_a_line(format in "([%%sdioxe é]|%[0-9]{0,25}e){0,8}", word: [u8; 32]) {
            let arguments = (format, U256::from_be_bytes(word)).abi_encode_params();
            prop_assert!(line("log(string,int256)", arguments.clone()).is_some());
            prop_assert!(line("log(string,uint256)", arguments).is_some());
        }

        #[test]
        fn malformed_data_never_panics(
            words in prop::collection::vec(prop_oneof![0..6_u64, Just(32), Just(96), any::<u64>()], 0..8),
        ) {
            let data = Bytes::from(words.iter().flat_map(SolValue::abi_encode).collect_vec());
            for selector in FUNCTIONS.keys() {
                console_line(&[&selector[..], &data].concat());
            }
            for topic in EVENTS.keys() {
                event_line(&LogData::new_unchecked(vec![*topic], data.clone()));
            }
        }
    }
}
