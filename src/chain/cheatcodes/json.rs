//! The `parseJson*` and `keyExists*` cheatcodes.

use std::collections::BTreeMap;

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{Address, B256, Bytes, hex};
use alloy_sol_types::SolValue;
use itertools::Itertools;
use regex::{Captures, regex};
use serde_json::Value;
use serde_json::value::RawValue;
use serde_json_path::JsonPath;

use super::structs::parse_type;
use super::text::{FromText, for_each_text_type, parse_as};
use super::{AbiValue, CheatResult, CheatcodeTable, Pure, overloads, require};

/// Prefixes a string that stands for a JSON number whose digits a float would lose.
const NUMBER: &str = "\0number ";

/// The deepest nesting in a document, which is also forge's limit.
const MAX_DEPTH: usize = 127;
/// The deepest nesting in a path. Its parser recurses, and backtracks at each level.
const MAX_PATH_DEPTH: usize = 8;

pub(super) fn declare(table: &mut CheatcodeTable) {
    overloads!(table, Pure, "parseJson", |_| {
        (json: String) => guessed(&json, "$"),
        (json: String, key: String) => guessed(&json, &key),
    });
    overloads!(table, Pure, "parseJsonType", |_| {
        (json: String, kind: String) => encoded(&json, "$", &parse_type(&kind)?),
        (json: String, key: String, kind: String) => encoded(&json, &key, &parse_type(&kind)?),
    });
    table.add(Pure, "parseJsonTypeArray", |_, (json, key, kind): (String, String, String)| {
        encoded(&json, &key, &DynSolType::Array(Box::new(parse_type(&kind)?)))
    });
    table.add(Pure, "parseJsonKeys", |_, (json, key): (String, String)| {
        let value = single(&json, &key)?;
        let object = value.as_object().ok_or_else(|| format!("{key:?} is not an object"))?;
        Ok(object.keys().cloned().collect_vec())
    });
    for name in ["keyExistsJson", "keyExists"] {
        table.add(Pure, name, |_, (json, key): (String, String)| {
            Ok(!select(&json, &key)?.is_empty())
        });
    }
    for_each_text_type!(declare_readers(table));
    declare_readers::<String>(table);
}

fn declare_readers<T: FromText>(table: &mut CheatcodeTable) {
    for (suffix, kind) in [("", T::NAME), ("Array", <Vec<T> as AbiValue>::NAME)] {
        let signature = format!("parseJson{}{suffix}(string,string)", T::title());
        table.add_raw(Pure, signature, kind, move |_, data| {
            let (json, key) = <(String, String)>::abi_decode_params(data)?;
            encoded(&json, &key, &parse_type(kind)?)
        });
    }
}

/// The values that a JSONPath selects, with or without its `$`.
fn select(json: &str, key: &str) -> CheatResult<Vec<Value>> {
    // forge also takes `.1`, `.a-b` and `.[0]`, which the standard has only as `['1']` and so on.
    let step = regex!(r#"'[^']*'|"[^"]*"|\.\.|\.(?<name>[\w-]+)|\.(?<rest>\[|$)"#);
    let steps = step.replace_all(key.strip_prefix('$').unwrap_or(key), |step: &Captures<'_>| {
        let name = step.name("name").map(|name| format!("['{}']", name.as_str()));
        name.unwrap_or_else(|| step.name("rest").map_or(&step[0], |it| it.as_str()).to_owned())
    });
    require(nesting(&steps) <= MAX_PATH_DEPTH, "the JSON path is nested too deeply")?;
    let path = JsonPath::parse(&format!("${steps}"))?;
    let document = document(serde_json::from_str(json)?, MAX_DEPTH)?;
    Ok(path.query(&document).into_iter().cloned().collect())
}

/// The most brackets and parentheses that are open at once in a path, outside its strings.
fn nesting(path: &str) -> usize {
    let string = regex!(r#"(?s)'(\\.|[^'\\])*'|"(\\.|[^"\\])*""#);
    let (mut open, mut most) = (0_usize, 0);
    for byte in string.split(path).flat_map(str::bytes) {
        match byte {
            b'(' | b'[' => open += 1,
            b')' | b']' => open = open.saturating_sub(1),
            _ => {}
        }
        most = most.max(open);
    }
    most
}

/// Reads a value that may nest `levels` deep. serde_json's own `Value` would round large numbers,
/// and starts counting levels anew under a key with a special name.
fn document(raw: &RawValue, levels: usize) -> CheatResult<Value> {
    let json = raw.get();
    let inner = |raw| document(raw, levels.checked_sub(1).ok_or("the JSON is nested too deeply")?);
    Ok(if json.starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(json)?;
        Value::Array(items.into_iter().map(inner).try_collect()?)
    } else if json.starts_with('{') {
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json)?;
        // The values are slices of the text, so their addresses give the order of the fields.
        let fields = fields.into_iter().sorted_by_key(|(_, raw)| raw.get().as_ptr());
        Value::Object(fields.map(|(name, raw)| CheatResult::Ok((name, inner(raw)?))).try_collect()?)
    } else {
        match serde_json::from_str(json)? {
            Value::Number(number) if number.is_f64() => format!("{NUMBER}{json}").into(),
            scalar => scalar,
        }
    })
}

fn single(json: &str, key: &str) -> CheatResult<Value> {
    let found = select(json, key)?.into_iter().exactly_one();
    found.map_err(|_| format!("{key:?} must select exactly one JSON value").into())
}

fn encoded(json: &str, key: &str, kind: &DynSolType) -> CheatResult<Bytes> {
    Ok(coerce(&single(json, key)?, kind)?.abi_encode().into())
}

fn coerce(value: &Value, kind: &DynSolType) -> CheatResult<DynSolValue> {
    let each = |items: &[Value], item| items.iter().map(|it| coerce(it, item)).try_collect();
    match (value, kind) {
        (Value::Array(items), DynSolType::Array(item)) => each(items, item).map(DynSolValue::Array),
        (Value::Array(items), DynSolType::FixedArray(item, length)) => {
            require(*length == items.len(), "an array has the wrong length")?;
            each(items, item).map(DynSolValue::FixedArray)
        }
        (Value::Object(object), DynSolType::CustomStruct { prop_names, tuple, .. }) => {
            let fields = prop_names.iter().zip(tuple).map(|(name, kind)| {
                coerce(object.get(name).ok_or_else(|| format!("{name:?} is missing"))?, kind)
            });
            fields.try_collect().map(DynSolValue::Tuple)
        }
        (Value::Array(_) | Value::Object(_), _)
        | (
            _,
            DynSolType::Array(_) | DynSolType::FixedArray(..) | DynSolType::CustomStruct { .. },
        ) => Err("a JSON value does not have the shape of its type".into()),
        (Value::String(text), _) => parse_as(kind, text.trim_start_matches(NUMBER)),
        _ => parse_as(kind, &value.to_string()),
    }
}

fn guessed(json: &str, key: &str) -> CheatResult<Bytes> {
    let value = match &*select(json, key)? {
        [] => return Ok(Bytes::new()),
        [value] => guess(value)?,
        values => DynSolValue::Array(values.iter().map(guess).try_collect()?),
    };
    Ok(value.abi_encode().into())
}

/// Infers the Solidity type from the value, as forge does. An object's fields are sorted by name.
fn guess(value: &Value) -> CheatResult<DynSolValue> {
    let number = |text: &str| match text.starts_with('-') {
        true => parse_as(&DynSolType::Int(256), text),
        false => parse_as(&DynSolType::Uint(256), text),
    };
    Ok(match value {
        Value::Null => DynSolValue::FixedBytes(B256::ZERO, 32),
        Value::Bool(flag) => (*flag).into(),
        Value::Number(value) => number(&value.to_string())?,
        Value::Array(items) => DynSolValue::Array(items.iter().map(guess).try_collect()?),
        Value::Object(fields) => {
            let fields = fields.iter().sorted_by_key(|(name, _)| *name);
            DynSolValue::Tuple(fields.map(|(_, field)| guess(field)).try_collect()?)
        }
        Value::String(text) if text.starts_with(NUMBER) => number(&text[NUMBER.len()..])?,
        Value::String(text) => match text.strip_prefix("0x") {
            Some(digits) if digits.bytes().all(|it| it.is_ascii_hexdigit()) => guess_hex(digits)?,
            // Numbers past 64 bits are usually quoted.
            _ if is_large_number(text) => number(text).unwrap_or_else(|_| text.clone().into()),
            _ => text.clone().into(),
        },
    })
}

fn is_large_number(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    !digits.is_empty()
        && digits.bytes().all(|it| it.is_ascii_digit())
        && text.parse::<i64>().is_err()
}

fn guess_hex(digits: &str) -> CheatResult<DynSolValue> {
    require(digits.len() != 39, "an address in the JSON lacks a digit")?;
    let bytes = hex::decode("0".repeat(digits.len() % 2) + digits)?;
    Ok(match bytes.len() {
        20 => Address::from_slice(&bytes).into(),
        32 => DynSolValue::FixedBytes(B256::from_slice(&bytes), 32),
        _ => DynSolValue::Bytes(bytes),
    })
}

#[cfg(test)]
mod tests {
    use alloy_primitives::U256;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn numbers_keep_their_digits(word: [u8; 32], shift in 0..256usize, name in "[a-z0-9_-]{1,4}") {
            let number = U256::from_be_bytes(word) >> shift;
            let json = format!(r#"{{"{name}": [0.5, {{"n": {number} }}]}}"#);
            let (key, kind) = (format!(".{name}[1].n"), DynSolType::Uint(256));
            prop_assert_eq!(guessed(&json, &key).ok(), Some(number.abi_encode().into()));
            prop_assert_eq!(encoded(&json, &key, &kind).ok(), Some(number.abi_encode().into()));
        }

        #[test]
        fn any_key_or_string_gives_whole_words_or_a_revert(
            key in r#"([$.'"*?@é-]|\[|\]|\.a|\[[0-9]\]){0,6}"#,
            text in "(0x|-)?[0-9]{0,80}[a-fxé]{0,2}",
        ) {
            let json = format!(r#"{{"a": ["{text}", 1e400, null], "é": {{"a": "{text}"}}}}"#);
            for json in [json.replace("1e400", "-1e40"), json, format!("\"{text}\"")] {
                for key in [&key, "$"] {
                    prop_assert_eq!(guessed(&json, key).map_or(0, |it| it.len() % 32), 0);
                }
            }
        }
    }
}
