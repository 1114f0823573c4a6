//! Turns the values of a JSON or TOML document into Solidity values, and back, as forge does.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{Address, B256, hex};
use itertools::Itertools;
use serde_json::{Map, Value};

use super::document::{digits, strict_json};
use super::text::parse_as;
use super::{CheatResult, require};
use crate::compile::Project;

const LENGTH_MISMATCH: &str = "array length mismatch";

/// Reads `value` as a value of a known type.
pub(super) fn coerce(value: &Value, kind: &DynSolType) -> CheatResult<DynSolValue> {
    match (value, kind) {
        (Value::Array(items), DynSolType::Array(item)) => {
            items.iter().map(|it| coerce(it, item)).try_collect().map(DynSolValue::Array)
        }
        (Value::Array(items), DynSolType::FixedArray(item, length)) => {
            require(*length == items.len(), LENGTH_MISMATCH)?;
            items.iter().map(|it| coerce(it, item)).try_collect().map(DynSolValue::FixedArray)
        }
        (Value::Array(items), DynSolType::Tuple(kinds)) => {
            require(kinds.len() == items.len(), LENGTH_MISMATCH)?;
            let items = items.iter().zip(kinds).map(|(item, kind)| coerce(item, kind));
            items.try_collect().map(DynSolValue::Tuple)
        }
        (Value::Object(object), DynSolType::CustomStruct { prop_names, tuple, .. }) => {
            let fields = prop_names.iter().zip(tuple).map(|(name, kind)| {
                let missing = || format!("field {name:?} not found in JSON object");
                coerce(object.get(name).ok_or_else(missing)?, kind)
            });
            fields.try_collect().map(DynSolValue::Tuple)
        }
        (Value::Array(_), _) => Err(format!("expected {kind}, found array").into()),
        (Value::Object(_), _) => Err(format!("expected {kind}, found JSON object").into()),
        (
            _,
            DynSolType::Array(_) | DynSolType::FixedArray(..) | DynSolType::CustomStruct { .. },
        ) => Err(format!("expected {kind}, found a single value").into()),
        (Value::String(text), _) => parse_as(kind, digits(value).unwrap_or(text)),
        _ => parse_as(kind, &value.to_string()),
    }
}

/// Infers the Solidity type from the value.
pub(super) fn guess(project: &Project, value: &Value) -> CheatResult<DynSolValue> {
    let number = |text: &str| match text.starts_with('-') {
        true => parse_as(&DynSolType::Int(256), text),
        false => parse_as(&DynSolType::Uint(256), text),
    };
    if let Some(digits) = digits(value) {
        return number(digits);
    }
    Ok(match value {
        Value::Null => DynSolValue::FixedBytes(B256::ZERO, 32),
        Value::Bool(flag) => (*flag).into(),
        Value::Number(value) => number(&value.to_string())?,
        Value::Array(items) => {
            DynSolValue::Array(items.iter().map(|it| guess(project, it)).try_collect()?)
        }
        Value::Object(fields) => DynSolValue::Tuple(guess_fields(project, fields)?),
        Value::String(text) => match text.strip_prefix("0x") {
            Some(digits) if digits.bytes().all(|it| it.is_ascii_hexdigit()) => guess_hex(digits)?,
            // Numbers past 64 bits are usually quoted.
            _ if is_large_number(text) => number(text).unwrap_or_else(|_| text.clone().into()),
            _ => text.clone().into(),
        },
    })
}

/// An object's fields, in the order of the struct that has those fields, or else sorted by name.
fn guess_fields(project: &Project, object: &Map<String, Value>) -> CheatResult<Vec<DynSolValue>> {
    let matching = project.structs().filter(|it| it.has_fields(object.keys())).collect_vec();
    let Some(chosen) = matching.iter().min_by_key(|it| &it.name) else {
        return object.keys().sorted().map(|name| guess(project, &object[name])).collect();
    };
    let fields = chosen.fields.iter().map(|field @ (name, kind)| {
        // Inference alone would give a dynamic array, whose encoding differs.
        let has_length = kind.split('[').skip(1).any(|length| length != "]");
        let is_certain = matching.iter().all(|other| other.fields.contains(field));
        if !(has_length && is_certain) {
            return guess(project, &object[name]);
        }
        match kind.parse() {
            // alloy takes any `Contract.Name` for an enum.
            Ok(plain) if !kind.contains('.') => coerce(&object[name], &plain),
            _ => guess_items(project, &object[name], kind),
        }
    });
    fields.collect()
}

/// Takes the dimensions of an array from `kind`, such as `Point[2][]`, and infers its items.
fn guess_items(project: &Project, value: &Value, kind: &str) -> CheatResult<DynSolValue> {
    let Some((item, length)) = kind.strip_suffix(']').and_then(|it| it.rsplit_once('[')) else {
        return guess(project, value);
    };
    let items = value.as_array().ok_or("expected array")?;
    require(length.is_empty() || length.parse() == Ok(items.len()), LENGTH_MISMATCH)?;
    let items = items.iter().map(|it| guess_items(project, it, item)).try_collect()?;
    Ok(if length.is_empty() { DynSolValue::Array(items) } else { DynSolValue::FixedArray(items) })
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

/// The JSON for a value. A number past 64 bits is quoted, and a string that holds a JSON object
/// becomes that object, which is how `serialize*` nests objects.
pub(super) fn to_json(value: DynSolValue) -> CheatResult<Value> {
    Ok(match value {
        DynSolValue::Bool(flag) => flag.into(),
        DynSolValue::Int(value, _) => {
            i64::try_from(value).map_or_else(|_| value.to_string().into(), Value::from)
        }
        DynSolValue::Uint(value, _) => {
            u64::try_from(value).map_or_else(|_| value.to_string().into(), Value::from)
        }
        DynSolValue::Address(address) => address.to_string().into(),
        DynSolValue::FixedBytes(word, size) => hex::encode_prefixed(&word[..size]).into(),
        DynSolValue::Bytes(bytes) => hex::encode_prefixed(bytes).into(),
        DynSolValue::String(text) => {
            strict_json(&text).ok().filter(Value::is_object).unwrap_or_else(|| text.into())
        }
        DynSolValue::Array(items) | DynSolValue::FixedArray(items) | DynSolValue::Tuple(items) => {
            Value::Array(items.into_iter().map(to_json).try_collect()?)
        }
        DynSolValue::CustomStruct { prop_names, tuple, .. } => {
            let fields: Vec<_> = tuple.into_iter().map(to_json).try_collect()?;
            Value::Object(prop_names.into_iter().zip(fields).collect())
        }
        DynSolValue::Function(_) => return Err("a function has no JSON form".into()),
    })
}
