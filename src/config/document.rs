//! Parses YAML or JSON into a tree in which each number is a string with its original spelling.

use std::cell::Cell;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jsonc_parser::ast;
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

const MAX_MIB: usize = 4;
const MAX_BYTES: usize = MAX_MIB << 20;
const MAX_DEPTH: usize = 64;

/// The text of a config file.
pub(super) fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_BYTES, "it is larger than the limit of {MAX_MIB} MiB");
    String::from_utf8(bytes).ok().context("it is not UTF-8 text; save it as UTF-8")
}

/// The keys and values of `text`. If `named_yaml` is set, text that starts like JSON but is not
/// valid JSON is tried as YAML.
pub(super) fn parse(text: &str, named_yaml: bool) -> Result<Map<String, Value>> {
    let text = text.trim_start_matches('\u{feff}');
    // The YAML scanner takes quadratic time over open brackets, so their depth is checked first.
    ensure!(open_brackets(text) <= 2 * MAX_DEPTH, too_deep());
    let tree = if text.trim_start().starts_with(['{', '/']) {
        from_json(text).or_else(|error| if named_yaml { from_yaml(text) } else { Err(error) })
    } else {
        from_yaml(text)
    }?;
    match tree {
        Value::Null => Ok(Map::new()),
        Value::Object(keys) => Ok(keys),
        _ => anyhow::bail!("it holds no `key: value` pairs"),
    }
}

fn too_deep() -> String {
    format!("it is nested deeper than the limit of {MAX_DEPTH} levels")
}

fn open_brackets(text: &str) -> usize {
    let depths = text.bytes().scan(0usize, |depth, byte| {
        match byte {
            b'[' | b'{' => *depth += 1,
            b']' | b'}' => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

/// Inserts a key, and warns if it repeats. Both Medusa and Echidna take the last value.
pub(super) fn insert_last(keys: &mut Map<String, Value>, key: String, value: Value) {
    if !key.starts_with('_') && keys.get(&key).is_some_and(|earlier| *earlier != value) {
        tracing::warn!("the config sets {key:?} twice; the last value is used");
    }
    keys.insert(key, value);
}

fn from_json(text: &str) -> Result<Value> {
    let options = jsonc_parser::ParseOptions { allow_missing_commas: false, ..Default::default() };
    let parsed =
        jsonc_parser::parse_to_ast(text, &Default::default(), &options).context("bad JSON")?;
    parsed.value.map_or(Ok(Value::Null), |value| json_tree(value, 0))
}

fn json_tree(value: ast::Value, depth: usize) -> Result<Value> {
    ensure!(depth <= MAX_DEPTH, too_deep());
    Ok(match value {
        ast::Value::NullKeyword(_) => Value::Null,
        ast::Value::BooleanLit(flag) => flag.value.into(),
        ast::Value::NumberLit(number) => number.value.into(),
        ast::Value::StringLit(text) => text.value.into(),
        ast::Value::Array(ast::Array { elements, .. }) => {
            elements.into_iter().map(|item| json_tree(item, depth + 1)).collect::<Result<_>>()?
        }
        ast::Value::Object(object) => {
            let mut keys = Map::new();
            for ast::ObjectProp { name, value, .. } in object.properties {
                insert_last(&mut keys, name.into_string(), json_tree(value, depth + 1)?);
            }
            keys.into()
        }
    })
}

/// Parses YAML in two passes. The parser rounds large numbers and loses an address's spelling
/// unless it is asked for a string, so the first pass finds the numbers and the second asks for
/// their text.
fn from_yaml(text: &str) -> Result<Value> {
    let first_pass = FirstPass { depth: 0, budget: &Cell::new(2 * MAX_BYTES) };
    let shape =
        first_pass.deserialize(yaml_serde::Deserializer::from_str(text)).with_context(|| {
            let tabs = text.lines().any(|line| line.trim_start_matches(' ').starts_with('\t'));
            if tabs { "bad YAML (indent with spaces, not tabs)" } else { "bad YAML" }
        })?;
    Ok(shape.deserialize(yaml_serde::Deserializer::from_str(text))?)
}

enum YamlNode {
    Known(Value),
    Number,
    List(Vec<YamlNode>),
    Map(Vec<YamlNode>),
}

#[derive(Clone, Copy)]
struct FirstPass<'a> {
    depth: usize,
    /// How many more bytes the document may expand to. This bounds YAML aliases.
    budget: &'a Cell<usize>,
}

impl FirstPass<'_> {
    fn spend<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        let left = self.budget.get().checked_sub(bytes);
        let message = || E::custom(format!("it expands past the limit of {MAX_MIB} MiB"));
        left.map(|left| self.budget.set(left)).ok_or_else(message)
    }

    fn child(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }
}

impl<'de> DeserializeSeed<'de> for FirstPass<'_> {
    type Value = YamlNode;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<YamlNode, D::Error> {
        if self.depth > MAX_DEPTH {
            return Err(de::Error::custom(too_deep()));
        }
        self.spend(2)?;
        input.deserialize_any(self)
    }
}

macro_rules! visit_numbers {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: de::Error>(self, _: $type) -> Result<YamlNode, E> {
            Ok(YamlNode::Number)
        }
    )*};
}

impl<'de> Visitor<'de> for FirstPass<'_> {
    type Value = YamlNode;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value without a !tag")
    }

    visit_numbers!(visit_u64: u64, visit_i64: i64, visit_u128: u128, visit_i128: i128, visit_f64: f64);

    fn visit_unit<E: de::Error>(self) -> Result<YamlNode, E> {
        Ok(YamlNode::Known(Value::Null))
    }

    fn visit_none<E: de::Error>(self) -> Result<YamlNode, E> {
        self.visit_unit()
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<YamlNode, E> {
        Ok(YamlNode::Known(flag.into()))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<YamlNode, E> {
        self.spend(text.len())?;
        Ok(YamlNode::Known(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<YamlNode, A::Error> {
        let items = std::iter::from_fn(|| list.next_element_seed(self.child()).transpose());
        items.collect::<Result<_, _>>().map(YamlNode::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<YamlNode, A::Error> {
        let mut values = Vec::new();
        while let Some(key) = map.next_key::<String>()? {
            self.spend(key.len())?;
            values.push(map.next_value_seed(self.child())?);
        }
        Ok(YamlNode::Map(values))
    }
}

impl<'de> DeserializeSeed<'de> for YamlNode {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        match self {
            Self::Known(value) => de::IgnoredAny::deserialize(input).map(|_| value),
            Self::Number => String::deserialize(input).map(Value::String),
            Self::List(shapes) => input.deserialize_seq(Children(shapes)),
            Self::Map(shapes) => input.deserialize_map(Children(shapes)),
        }
    }
}

struct Children(Vec<YamlNode>);

impl<'de> Visitor<'de> for Children {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list or a map")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        self.0.into_iter().filter_map(|shape| list.next_element_seed(shape).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut keys = Map::new();
        for shape in self.0 {
            if let Some(key) = map.next_key()? {
                insert_last(&mut keys, key, map.next_value_seed(shape)?);
            }
        }
        // YAML's `<<: *anchor` supplies the keys that the map lacks.
        let merged = match keys.shift_remove("<<") {
            Some(Value::Array(maps)) => maps,
            map => Vec::from_iter(map),
        };
        for map in merged {
            let Value::Object(map) = map else { return Err(de::Error::custom("`<<` needs a map")) };
            for (key, value) in map {
                keys.entry(key).or_insert(value);
            }
        }
        Ok(keys.into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn tree(text: &str) -> Value {
        parse(text, true).unwrap().into()
    }

    #[test]
    fn numbers_keep_their_spelling() {
        let big = "115792089237316195423570985008687907853269984665640564039457584007913129639935";
        let list = format!("[0x00ff, 2.5e18, {big}, -19, true, null, \"true\"]");
        let expected = json!({"a": ["0x00ff", "2.5e18", big, "-19", true, null, "true"]});
        assert_eq!(tree(&format!("a: {list}")), expected);
        assert_eq!(tree(&format!("{{\"a\": {list}}}")), expected);
        assert_eq!(tree("0x010: x"), json!({"0x010": "x"}));
    }

    #[test]
    fn files_are_read_as_people_save_them() {
        for text in [
            "\u{feff}a: [\r\n  1,\r\n]# note\r\n",
            "\u{feff}// note\r\n{\r\n\t\"a\": [1,], /* more */\r\n}",
            "---\n<<: {a: [2]}\na:\n- 1\n",
            "<<: {a: [1]}",
            "{a: [1]} # note",
        ] {
            assert_eq!(tree(text), json!({"a": ["1"]}), "{text}");
        }
        for text in ["", "# nothing\n", "// nothing"] {
            assert_eq!(tree(text), json!({}));
        }
    }

    #[test]
    fn limits_are_named() {
        let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        let aliases = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(9));
        for (text, limit) in [
            (format!("a: {}", nested(100)), "64 levels"),
            (format!("{{\"a\": {}}}", nested(100)), "64 levels"),
            (format!("a: {}", nested(1 << 20)), "64 levels"),
            (format!("a:\n{}1", "- ".repeat(1000)), "64 levels"),
            (aliases, "4 MiB"),
        ] {
            assert!(format!("{:#}", parse(&text, false).unwrap_err()).contains(limit));
        }
    }
}
