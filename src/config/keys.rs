//! Checks a parsed config against its dialect's schema, and normalizes key spelling and value
//! types.

use std::borrow::Cow;

use alloy_primitives::{Address, U256};
use anyhow::{Context, Result, anyhow, bail};
use itertools::Itertools;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::document::insert_last;
use super::scalar::{parse_address, parse_bool, parse_int, parse_seed, parse_u64, parse_uint};
use super::unreadable;

/// The keys of one dialect's file.
pub(super) trait ConfigFile: JsonSchema + DeserializeOwned {
    /// The dotted paths of the original tool's keys that medusa ignores.
    const IGNORED: &[&str];

    /// The JSON Schema of the file, with the ignored keys marked as deprecated.
    fn schema() -> Value {
        let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
        let mut schema = settings.into_generator().into_root_schema_for::<Self>().to_value();
        for path in Self::IGNORED {
            let key = path.split('.').fold(&mut schema, |node, key| &mut node["properties"][key]);
            *key = json!({"description": "Has no effect.", "deprecated": true});
        }
        schema
    }

    /// Reads `keys`, and adds the path of each key that has no effect to `ignored`.
    fn from_keys(keys: Map<String, Value>, ignored: &mut Vec<String>) -> Result<Self> {
        let schema = Self::schema();
        let normal = Normalizer { root: &schema, ignored }.normalize(keys.into(), &schema, "")?;
        serde_path_to_error::deserialize(normal).map_err(|e| anyhow!("{}: {}", e.path(), e.inner()))
    }
}

/// The name that `key` is most likely a misspelling of.
pub(super) fn near_miss<'a>(key: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |name: &str| name.replace(['_', '-', ' '], "").to_lowercase();
    let key = plain(key);
    names
        .filter(|name| name.len().abs_diff(key.len()) < name.len())
        .map(|name| (strsim::osa_distance(&key, &plain(name)), name))
        .filter(|&(distance, name)| distance <= if name.len() < 8 { 1 } else { 2 })
        .min()
        .map(|(_, name)| name)
}

/// The keys that `schema` allows in its object, with their schemas.
pub(super) fn properties(schema: &Value) -> impl Iterator<Item = (&str, &Value)> {
    schema["properties"].as_object().into_iter().flatten().map(|(key, value)| (&**key, value))
}

/// The dotted path and the schema of every key below `schema`, parents first.
pub(super) fn all_keys(schema: &Value) -> Vec<(String, &Value)> {
    let mut found = Vec::new();
    for (key, schema) in properties(schema) {
        found.push((key.to_owned(), schema));
        found.extend(all_keys(schema).into_iter().map(|(path, schema)| (join(key, &path), schema)));
    }
    found
}

/// The dotted paths of the keys called `name` at any depth below `schema`, except deprecated keys.
pub(super) fn paths_to(schema: &Value, name: &str) -> impl Iterator<Item = String> {
    let keys = all_keys(schema).into_iter().filter(|(_, schema)| !is_deprecated(schema));
    keys.map(|(path, _)| path).filter(move |path| {
        path.rsplit('.').next().is_some_and(|last| last.eq_ignore_ascii_case(name))
    })
}

pub(super) fn is_deprecated(schema: &Value) -> bool {
    schema["deprecated"] == true
}

fn join(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}

struct Normalizer<'a> {
    root: &'a Value,
    ignored: &'a mut Vec<String>,
}

impl Normalizer<'_> {
    fn normalize(&mut self, value: Value, schema: &Value, path: &str) -> Result<Value> {
        // If the schema allows several types, the value is converted to the first.
        let kind = schema["type"].as_str().or(schema["type"][0].as_str());
        let wrong_type = |wanted| unreadable(format!("{path} must be {wanted}"));
        match (kind, value) {
            (None, value) => Ok(value),
            (Some("object"), Value::Object(keys)) => self.normalize_keys(keys, schema, path),
            (Some("object"), Value::Array(list)) if list.is_empty() => Ok(json!({})),
            (Some("object"), _) => Err(wrong_type("a map of `key: value` pairs")),
            (Some("array"), Value::Array(list)) => (list.into_iter().enumerate())
                .map(|(index, item)| {
                    self.normalize(item, &schema["items"], &format!("{path}[{index}]"))
                })
                .collect(),
            (Some("array"), Value::Object(_)) => Err(wrong_type("a list")),
            (Some("array"), Value::String(text)) if text.is_empty() => Ok(json!([])),
            (Some("array"), item) => Ok(json!([self.normalize(item, &schema["items"], path)?])),
            (Some(kind), Value::String(text)) => {
                normalize_text(text, kind, schema).context(path.to_owned())
            }
            (Some(_), Value::Bool(flag)) => self.normalize(flag.to_string().into(), schema, path),
            (Some(_), _) => Err(wrong_type("a single value")),
        }
    }

    fn normalize_keys(
        &mut self,
        keys: Map<String, Value>,
        schema: &Value,
        path: &str,
    ) -> Result<Value> {
        let mut normal = Map::new();
        for (key, value) in keys {
            let lower = key.to_ascii_lowercase();
            if lower.starts_with("_comment") || key == "$schema" {
                continue;
            }
            let known = properties(schema).find(|(name, _)| name.eq_ignore_ascii_case(&key));
            let (name, schema) = match known {
                Some(known) => known,
                None if schema["properties"].is_null() => (&*key, &schema["additionalProperties"]),
                None => {
                    self.unknown_key(&key, schema, path)?;
                    continue;
                }
            };
            let path = join(path, name);
            if is_deprecated(schema) && schema["type"].is_null() {
                self.ignored.push(path);
            } else if !value.is_null() {
                insert_last(&mut normal, name.to_owned(), self.normalize(value, schema, &path)?);
            }
        }
        Ok(normal.into())
    }

    /// Handles a key that `parent` lacks. A misspelt or misplaced key is an error; any other is
    /// ignored.
    fn unknown_key(&mut self, key: &str, parent: &Value, path: &str) -> Result<()> {
        let elsewhere = || paths_to(self.root, key).exactly_one().ok();
        let beside = near_miss(key, properties(parent).map(|(name, _)| name));
        let written = join(path, &key.escape_debug().to_string());
        if let Some(real) = beside.map(|name| join(path, name)).or_else(elsewhere) {
            return Err(unreadable(format!("unknown key `{written}`; did you mean `{real}`?")));
        }
        self.ignored.push(written);
        Ok(())
    }
}

fn normalize_text(text: String, kind: &str, schema: &Value) -> Result<Value> {
    if let Some(choices) = schema["enum"].as_array() {
        let mut choices = choices.iter().filter_map(Value::as_str);
        return match choices.clone().find(|choice| choice.eq_ignore_ascii_case(text.trim())) {
            Some(choice) => Ok(choice.into()),
            None => bail!("{text:?} is not one of {}", choices.join(", ")),
        };
    }
    Ok(match kind {
        "boolean" => parse_bool(&text).map_err(unreadable)?.into(),
        "integer" => {
            parse_int(&text).map_err(unreadable)?;
            parse_u64(&text)?.into()
        }
        "number" => (text.trim().parse().ok().and_then(serde_json::Number::from_f64))
            .ok_or_else(|| unreadable(format!("{text:?} is not a number")))?
            .into(),
        _ => text.trim().into(),
    })
}

/// Declares a value that a file may hold as text or as a bare number.
macro_rules! scalar {
    ($(#[$doc:meta])* $name:ident($type:ty), $parse:expr, $show:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        pub(super) struct $name(pub $type);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                $parse(&*String::deserialize(input)?).map(Self).map_err(D::Error::custom)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
                output.serialize_str(&$show(&self.0))
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": ["string", "integer"]})
            }
        }
    };
}

scalar!(
    /// An address, written with up to 40 hex digits.
    HexAddress(Address),
    parse_address,
    |address: &Address| format!("{:#x}", U256::from_be_slice(address.as_slice()))
);
scalar!(
    /// An amount of any size. Medusa reads an empty one as 0.
    Wei(U256),
    |text: &str| if text.is_empty() { Ok(U256::ZERO) } else { parse_uint(text) },
    U256::to_string
);
scalar!(Seed(u64), parse_seed, u64::to_string);

/// The senders that Medusa and Echidna use by default. The last one deploys.
pub(super) const ACCOUNTS: [HexAddress; 3] = [account(1), account(2), account(3)];

const fn account(number: u8) -> HexAddress {
    let mut bytes = [0; 20];
    bytes[17] = number;
    HexAddress(Address::new(bytes))
}
