//! The cheatcodes that read a document: `parseJson*`, `parseToml*` and `keyExists*`.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{Bytes, U256};
use alloy_sol_types::SolValue;
use itertools::Itertools;
use serde_json::Value;

use super::conversion::{coerce, guess};
use super::document::{Format, JSON, select};
use super::structs::declared_type;
use super::text::{text_types, title};
use super::{CheatContext, CheatResult, CheatcodeTable, Pure, overloads, serialization};
use crate::compile::Project;

pub(super) fn declare(table: &mut CheatcodeTable) {
    declare_readers(table, &JSON);
    table.add(Pure, "keyExists", |_, (text, key): (String, String)| exists(&JSON, &text, &key));
    table.add(Pure, "parseJsonArrayLength", |_, (text, key): (String, String)| {
        let document = (JSON.parse)(&text)?;
        Ok(U256::from(container(&document, &key, "array", Value::as_array)?.len()))
    });
    serialization::declare(table);
}

pub(super) fn declare_readers(table: &mut CheatcodeTable, format: &'static Format) {
    let parse = format!("parse{}", format.title);
    overloads!(table, Pure, &parse, |cx| {
        (text: String) => guessed(cx.project(), format, &text, "$"),
        (text: String, key: String) => guessed(cx.project(), format, &text, &key),
    });
    let typed = move |cx: &CheatContext<'_>, text: &str, key: &str, kind: &str, is_array| {
        let kind = declared_type(cx.project(), kind)?;
        let kind = if is_array { DynSolType::Array(Box::new(kind)) } else { kind };
        encoded(format, text, key, &kind, None)
    };
    overloads!(table, Pure, &format!("{parse}Type"), |cx| {
        (text: String, kind: String) => typed(cx, &text, "$", &kind, false),
        (text: String, key: String, kind: String) => typed(cx, &text, &key, &kind, false),
    });
    overloads!(table, Pure, &format!("{parse}TypeArray"), |cx| {
        (text: String, key: String, kind: String) => typed(cx, &text, &key, &kind, true),
    });
    table.add(Pure, &format!("{parse}Keys"), |_, (text, key): (String, String)| {
        let document = (format.parse)(&text)?;
        Ok(container(&document, &key, "object", Value::as_object)?.keys().cloned().collect_vec())
    });
    table.add(Pure, &format!("keyExists{}", format.title), |_, (text, key): (String, String)| {
        exists(format, &text, &key)
    });
    for (name, kind) in text_types() {
        let suffix = if name.ends_with("[]") { "Array" } else { "" };
        let reader = format!("{parse}{}{suffix}", title(name));
        let wanted = kind.clone();
        table.add_raw(Pure, format!("{reader}(string,string)"), name, move |_, data| {
            let (text, key) = <(String, String)>::abi_decode_params(data)?;
            encoded(format, &text, &key, &wanted, None)
        });
        table.add_raw(Pure, format!("{reader}(string,string,{name})"), name, move |_, data| {
            let (text, key, default) = after_two_strings(data, &kind)?;
            encoded(format, &text, &key, &kind, Some(default))
        });
    }
}

/// Decodes the arguments `(string, string, kind)`.
pub(super) fn after_two_strings(
    data: &[u8],
    kind: &DynSolType,
) -> CheatResult<(String, String, DynSolValue)> {
    let (first, second) = <(String, String)>::abi_decode_params(data)?;
    // The first two words are the offsets of the strings.
    let parameters =
        DynSolType::Tuple(vec![DynSolType::Uint(256), DynSolType::Uint(256), kind.clone()]);
    let all = parameters.abi_decode_params(data)?;
    Ok((first, second, all.as_tuple().expect("a tuple was decoded")[2].clone()))
}

fn exists(format: &Format, text: &str, key: &str) -> CheatResult<bool> {
    Ok(!select(&(format.parse)(text)?, key)?.is_empty())
}

/// The one object or array, as `noun` says, that `key` selects.
fn container<'a, T>(
    document: &'a Value,
    key: &str,
    noun: &str,
    view: fn(&Value) -> Option<&T>,
) -> CheatResult<&'a T> {
    let [value] = select(document, key)?[..] else {
        return Err(format!("key {key:?} must return exactly one JSON {noun}").into());
    };
    Ok(view(value).ok_or_else(|| format!("JSON value at {key:?} is not an {noun}"))?)
}

fn encoded(
    format: &Format,
    text: &str,
    key: &str,
    kind: &DynSolType,
    default: Option<DynSolValue>,
) -> CheatResult<Bytes> {
    let value = match (&*select(&(format.parse)(text)?, key)?, default) {
        ([value], _) => coerce(value, kind)?,
        ([], Some(default)) => default,
        _ => return Err(format!("path {key:?} must return exactly one JSON value").into()),
    };
    Ok(value.abi_encode().into())
}

fn guessed(project: &Project, format: &Format, text: &str, key: &str) -> CheatResult<Bytes> {
    let value = match &*select(&(format.parse)(text)?, key)? {
        [] => return Ok(Bytes::new()),
        [value] => guess(project, value)?,
        values => DynSolValue::Array(values.iter().map(|it| guess(project, it)).try_collect()?),
    };
    Ok(value.abi_encode().into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn numbers_keep_their_digits(word: [u8; 32], shift in 0..256usize, name in "[a-z0-9_-]{1,4}") {
            let number = U256::from_be_bytes(word) >> shift;
            let json = format!(r#"{{"{name}": [0.5, {{"n": {number} }}]}}"#);
            let (key, kind) = (format!(".{name}[1].n"), DynSolType::Uint(256));
            let expected = Some(Bytes::from(number.abi_encode()));
            prop_assert_eq!(&guessed(&Project::default(), &JSON, &json, &key).ok(), &expected);
            prop_assert_eq!(encoded(&JSON, &json, &key, &kind, None).ok(), expected);
        }

        #[test]
        fn any_key_or_string_gives_whole_words_or_a_revert(
            key in r#"([$.'"*?@é-]|\[|\]|\.a|\[[0-9]\]){0,6}"#,
            text in "(0x|-)?[0-9]{0,80}[a-fxé]{0,2}",
        ) {
            let json = format!(r#"{{"a": ["{text}", 1e400, null], "é": {{"a": "{text}"}}}}"#);
            for json in [json.replace("1e400", "-1e40"), json, format!("\"{text}\"")] {
                for key in [&key, "$"] {
                    let answer = guessed(&Project::default(), &JSON, &json, key);
                    prop_assert_eq!(answer.map_or(0, |it| it.len() % 32), 0);
                }
            }
        }
    }
}
