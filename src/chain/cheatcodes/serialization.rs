//! The cheatcodes that build and write documents: `serialize*`, `writeJson` and `writeToml`.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{Bytes, U256};
use alloy_sol_types::SolValue;
use itertools::Itertools;
use serde_json::{Map, Value};

use super::conversion::to_json;
use super::document::{Format, JSON, MAX_DEPTH, WithDigits, strict_json};
use super::files::{Access, permitted, use_file};
use super::json::after_two_strings;
use super::structs::declared_type;
use super::text::{text_types, title};
use super::{
    CheatContext, CheatResult, CheatcodeTable, Pure, Stateful, Volatile, overloads, require,
};

/// The objects that `serialize*` has built, by their keys.
pub(super) type JsonObjects = BTreeMap<String, Arc<Fields>>;
/// Each field's JSON, by its name. It is text, since `Value` ignores order when it compares.
type Fields = BTreeMap<String, String>;

pub(super) fn declare(table: &mut CheatcodeTable) {
    for (name, kind) in text_types() {
        let signature = format!("serialize{}(string,string,{name})", title(name));
        table.add_raw(Stateful, signature, "string", move |cx, data| {
            let (object, field, value) = after_two_strings(data, &kind)?;
            Ok(set_field(cx, object, field, value)?.abi_encode().into())
        });
    }
    overloads!(table, Stateful, "serializeUintToHex", |cx| {
        (object: String, field: String, value: U256) =>
            set_field(cx, object, field, format!("{value:#x}").into()),
    });
    table.add(Pure, "serializeJsonType", |cx, (kind, data): (String, Bytes)| {
        compact(&to_json(declared_type(cx.project(), &kind)?.abi_decode(&data)?)?)
    });
    overloads!(table, Stateful, "serializeJsonType", |cx| {
        (object: String, field: String, kind: String, data: Bytes) => {
            let value = declared_type(cx.project(), &kind)?.abi_decode(&data)?;
            set_field(cx, object, field, value)
        },
    });
    table.add(Stateful, "serializeJson", |cx, (object, json): (String, String)| {
        let document = strict_json(&json)?;
        let fields = document.as_object().ok_or("the JSON is not an object")?.iter();
        let fields = fields.map(|(name, value)| CheatResult::Ok((name.clone(), compact(value)?)));
        store(cx, object, fields.try_collect()?);
        Ok(json)
    });
    declare_writers(table, &JSON);
}

fn compact(value: &Value) -> CheatResult<String> {
    Ok(serde_json::to_string(&WithDigits(value))?)
}

/// Returns the JSON of the whole object.
fn set_field(
    cx: &mut CheatContext<'_>,
    object: String,
    field: String,
    value: DynSolValue,
) -> CheatResult<String> {
    let known = cx.cheats.state().json_objects.get(&object);
    let mut fields = known.map(|it| Fields::clone(it)).unwrap_or_default();
    fields.insert(field, compact(&to_json(value)?)?);
    let members = fields.iter().map(|(name, json)| format!("{}:{json}", Value::from(&**name)));
    let json = format!("{{{}}}", members.format(","));
    store(cx, object, fields);
    Ok(json)
}

fn store(cx: &mut CheatContext<'_>, object: String, fields: Fields) {
    let objects = &cx.cheats.state().json_objects;
    if objects.get(&object).is_none_or(|known| **known != fields) {
        let words = fields.iter().map(|(name, json)| 1 + (name.len() + json.len()) / 32);
        cx.cheats.per_tx.growth += objects.len() + words.sum::<usize>();
        Arc::make_mut(&mut cx.cheats.edit().json_objects).insert(object, Arc::new(fields));
    }
}

/// Both formats take JSON, and write it in their own way.
pub(super) fn declare_writers(table: &mut CheatcodeTable, format: &'static Format) {
    overloads!(table, Volatile, &format!("write{}", format.title), |cx| {
        (json: String, path: String) => {
            let text = (format.print)(&value_of(json))?;
            use_file(cx, path, Access::Write, |file| fs::write(file, text))
        },
        (json: String, path: String, key: String) => update(cx, format, &path, &key, value_of(json)),
    });
}

/// Text that is not JSON, such as an address without quotes, is taken as a string.
fn value_of(json: String) -> Value {
    strict_json(&json).unwrap_or_else(|_| json.into())
}

/// Sets one value in a file. The file, and the objects on the way to `key`, are made if absent.
fn update(
    cx: &CheatContext<'_>,
    format: &Format,
    path: &str,
    key: &str,
    value: Value,
) -> CheatResult {
    let names = key.trim_start_matches('$').split('.').filter(|it| !it.is_empty()).collect_vec();
    require((1..=MAX_DEPTH).contains(&names.len()), "the key is empty, or nested too deeply")?;
    permitted(cx, path, Access::Read)?;
    let old = use_file(cx, path, Access::Write, |file| {
        file.exists().then(|| fs::read_to_string(&file)).transpose()
    })?;
    let mut document = old.map_or(Ok(Map::new().into()), |text| (format.parse)(&text))?;
    let mut place = &mut document;
    for name in names {
        let fields = place.as_object_mut();
        let fields = fields.ok_or_else(|| format!("the parent of `{name}` is not an object"))?;
        place = fields.entry(name).or_insert_with(|| Map::new().into());
    }
    *place = value;
    let text = (format.print)(&document)?;
    use_file(cx, path, Access::Write, |file| fs::write(file, text))
}
