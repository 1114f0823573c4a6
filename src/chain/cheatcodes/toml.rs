//! TOML, which the cheatcodes read and write as the JSON that corresponds to it.

use itertools::Itertools;
use serde_json::Value as Json;
use toml::Value as Toml;

use super::document::{Format, MAX_DEPTH, digits, number};
use super::{CheatResult, CheatcodeTable, json, serialization};

/// The parser limits the parts of a key and the nesting of values, but each level may have a key.
const STACK_SIZE: usize = 64 << 20;
/// TOML has no null, so forge writes this string for it.
const NULL: &str = "null";

const TOML: Format = Format {
    title: "Toml",
    parse: |text| {
        stacker::grow(STACK_SIZE, || {
            // The whole error would quote a line of the document, which may hold a secret.
            let failed = |it: toml::de::Error| format!("failed parsing TOML: {}", it.message());
            to_json(toml::from_str(text).map_err(failed)?, MAX_DEPTH)
        })
    },
    print: |document| Ok(toml::to_string_pretty(&to_toml(document)?)?),
};

pub(super) fn declare(table: &mut CheatcodeTable) {
    json::declare_readers(table, &TOML);
    serialization::declare_writers(table, &TOML);
}

fn to_json(value: Toml, levels: usize) -> CheatResult<Json> {
    let inner = |it| to_json(it, levels.checked_sub(1).ok_or("the TOML is nested too deeply")?);
    Ok(match value {
        Toml::String(text) if text == NULL => Json::Null,
        Toml::String(text) => text.into(),
        Toml::Integer(integer) => integer.into(),
        Toml::Float(float) if float.is_finite() => number(&Json::from(float).to_string()),
        Toml::Float(float) => float.to_string().into(),
        Toml::Boolean(flag) => flag.into(),
        Toml::Datetime(time) => time.to_string().into(),
        Toml::Array(items) => Json::Array(items.into_iter().map(inner).try_collect()?),
        Toml::Table(fields) => {
            let fields = fields.into_iter().map(|(name, it)| CheatResult::Ok((name, inner(it)?)));
            Json::Object(fields.try_collect()?)
        }
    })
}

fn to_toml(value: &Json) -> CheatResult<Toml> {
    if let Some(digits) = digits(value) {
        return Ok(Toml::Float(digits.parse()?));
    }
    Ok(match value {
        Json::Null => NULL.into(),
        Json::Array(items) => Toml::Array(items.iter().map(to_toml).try_collect()?),
        Json::Object(fields) => {
            let fields =
                fields.iter().map(|(name, it)| CheatResult::Ok((name.clone(), to_toml(it)?)));
            Toml::Table(fields.try_collect()?)
        }
        scalar => Toml::try_from(scalar)?,
    })
}
