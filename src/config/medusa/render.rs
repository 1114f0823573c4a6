//! Writes `medusa.yaml` and its JSON Schema.

use std::fmt::Display;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::convert;
use super::file::MedusaFile;
use crate::config::keys::{ConfigFile, is_deprecated, properties};
use crate::config::{Dialect, Settings};

/// The keys that a new config shows even at their default, since most users will change them.
const ALWAYS_SHOWN: [&str; 6] =
    ["target", "targetContracts", "timeout", "testLimit", "corpusDirectory", "stopOnFailedTest"];

/// The JSON Schema of `medusa.yaml` and `medusa.json`.
pub fn json_schema() -> Value {
    MedusaFile::schema()
}

/// A short, commented `medusa.yaml` that gives `settings` when it is saved in the absolute
/// `folder`.
///
/// Comments at the top list the settings that Medusa's keys cannot express. Foundry settings are an
/// error.
pub fn render_yaml(settings: &Settings, folder: &Path) -> Result<String> {
    ensure!(
        settings.dialect != Dialect::Foundry,
        "Foundry suites need no medusa.yaml; `medusa fuzz` runs them from foundry.toml"
    );
    let losses = convert::losses(settings).into_iter();
    let header: String = losses.map(|what| format!("# Not carried over: {what}.\n")).collect();
    let keys = serde_json::to_value(convert::to_keys(settings, folder))?;
    let shown = |key: &str, changed| changed || ALWAYS_SHOWN.contains(&key);
    Ok(header + &commented(&keys, &json_schema(), &shown))
}

/// Renders `keys` as YAML, each below its description. `shown` selects keys, given a key's name and
/// whether its value differs from the default.
pub(in crate::config) fn commented(
    keys: &Value,
    schema: &Value,
    shown: &impl Fn(&str, bool) -> bool,
) -> String {
    let mut yaml = String::new();
    for (key, schema) in properties(schema).filter(|(_, schema)| !is_deprecated(schema)) {
        // Values are written as JSON, which is valid YAML and takes one line.
        let body = match &keys[key] {
            group if schema["properties"].is_object() => {
                block(commented(group, schema, shown).lines())
            }
            value if !shown(key, *value != schema["default"]) => String::new(),
            Value::Array(list) if !list.is_empty() => {
                block(list.iter().map(|item| format!("- {item}")))
            }
            Value::Object(map) if !map.is_empty() => {
                block(map.iter().map(|(name, item)| format!("{}: {item}", Value::from(&**name))))
            }
            value => format!(" {value}\n"),
        };
        if !body.is_empty() {
            let description = schema["description"].as_str().unwrap_or_default();
            yaml += &format!("# {description}\n{key}:{body}");
        }
    }
    yaml
}

/// The lines below a key, or nothing if there are none.
fn block(lines: impl Iterator<Item: Display>) -> String {
    let lines: String = lines.map(|line| format!("  {line}\n")).collect();
    if lines.is_empty() { lines } else { format!("\n{lines}") }
}
