//! JSON and TOML documents as one kind of tree, in which numbers keep all their digits.

use std::collections::BTreeMap;

use itertools::Itertools;
use regex::{Captures, regex};
use serde::ser::{Error, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;
use serde_json_path::JsonPath;

use super::{CheatResult, require};
use crate::compile::without_comments;

/// Prefixes a string that stands for a JSON number whose digits a float would lose.
const NUMBER: &str = "\0number ";

/// The deepest nesting in a document, which is also forge's limit.
pub(super) const MAX_DEPTH: usize = 127;
/// The deepest nesting in a path. Its parser recurses, and backtracks at each level.
const MAX_PATH_DEPTH: usize = 8;

/// A language that documents are written in.
pub(super) struct Format {
    /// Its part in the names of cheatcodes.
    pub title: &'static str,
    pub parse: fn(&str) -> CheatResult<Value>,
    /// Lays a document out for a file.
    pub print: fn(&Value) -> CheatResult<String>,
}

pub(super) const JSON: Format = Format {
    title: "Json",
    // JSON with comments writes strings and comments as Solidity does.
    parse: |json| strict_json(json).or_else(|_| strict_json(&without_comments(json))),
    print: |value| Ok(serde_json::to_string_pretty(&WithDigits(value))?),
};

/// Reads JSON that has no comments.
pub(super) fn strict_json(json: &str) -> CheatResult<Value> {
    let raw =
        serde_json::from_str(json).map_err(|error| format!("failed parsing JSON: {error}"))?;
    tree(raw, MAX_DEPTH)
}

/// Reads a value that may nest `levels` deep. serde_json's own `Value` would round large numbers,
/// and starts counting levels anew under a key with a special name.
fn tree(raw: &RawValue, levels: usize) -> CheatResult<Value> {
    let json = raw.get();
    let inner = |raw| tree(raw, levels.checked_sub(1).ok_or("the JSON is nested too deeply")?);
    Ok(match json.as_bytes()[0] {
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(json)?;
            Value::Array(items.into_iter().map(inner).try_collect()?)
        }
        b'{' => {
            let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json)?;
            // The values are slices of the text, so their addresses give the order of the fields.
            let fields = fields.into_iter().sorted_by_key(|(_, raw)| raw.get().as_ptr());
            let fields = fields.map(|(name, raw)| CheatResult::Ok((name, inner(raw)?)));
            Value::Object(fields.try_collect()?)
        }
        b'-' | b'0'..=b'9' => json.parse::<i64>().map_or_else(|_| number(json), Value::from),
        _ => serde_json::from_str(json)?,
    })
}

/// The value for a number that is no `i64`.
pub(super) fn number(digits: &str) -> Value {
    format!("{NUMBER}{digits}").into()
}

/// The text of a value that [`number`] made.
pub(super) fn digits(value: &Value) -> Option<&str> {
    value.as_str()?.strip_prefix(NUMBER)
}

/// Serializes a document, with each number as it was read.
pub(super) struct WithDigits<'a>(pub &'a Value);

impl Serialize for WithDigits<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match (self.0, digits(self.0)) {
            (_, Some(digits)) => {
                RawValue::from_string(digits.into()).map_err(S::Error::custom)?.serialize(to)
            }
            (Value::Array(items), _) => to.collect_seq(items.iter().map(WithDigits)),
            (Value::Object(fields), _) => {
                to.collect_map(fields.iter().map(|(name, field)| (name, WithDigits(field))))
            }
            (scalar, _) => scalar.serialize(to),
        }
    }
}

/// The values that a JSONPath selects, with or without its `$`.
pub(super) fn select<'a>(document: &'a Value, key: &str) -> CheatResult<Vec<&'a Value>> {
    // forge also takes `.1`, `.a-b` and `.[0]`, which the standard has only as `['1']` and so on.
    let step = regex!(r#"'[^']*'|"[^"]*"|\.\.|\.(?<name>[\w-]+)|\.(?<rest>\[|$)"#);
    let steps = step.replace_all(key.strip_prefix('$').unwrap_or(key), |step: &Captures<'_>| {
        let name = step.name("name").map(|name| format!("['{}']", name.as_str()));
        name.unwrap_or_else(|| step.name("rest").map_or(&step[0], |it| it.as_str()).to_owned())
    });
    require(nesting(&steps) <= MAX_PATH_DEPTH, "the JSON path is nested too deeply")?;
    Ok(JsonPath::parse(&format!("${steps}"))?.query(document).all())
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
