//! `forge-config:` comments, which change the settings of one suite or one test.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value};

use super::tree::Tree;
use crate::config::keys::near_miss;
use crate::config::{ConfigError, Overrides, Settings, unreadable, validate, warn_ignored};

const DEFAULT_PROFILE: &str = "default";
/// The sections that configure fuzzing.
const SECTIONS: [&str; 2] = ["invariant", "fuzz"];

/// The config and flags that a Foundry project's settings came from, kept for inline config.
#[derive(Clone, derive_more::Debug)]
#[debug("FoundrySource({profile:?})")]
pub struct FoundrySource {
    pub(super) config: Value,
    pub(super) flags: Overrides,
    pub(super) profile: String,
    profiles: Vec<String>,
}

/// Shows no keys or flags, since they may hold RPC URLs.
impl FoundrySource {
    /// `text` is the content of `foundry.toml`, and `config` is the output of `forge config` for
    /// it. Keys that forge did not recognise are added to `ignored`.
    pub(super) fn new(
        mut config: Value,
        text: &str,
        flags: &Overrides,
        ignored: &mut Vec<String>,
    ) -> Result<Self> {
        let mut file = Value::Null;
        merge(&mut file, &toml::from_str(text).unwrap_or_default());
        let profile = normal(&std::env::var("FOUNDRY_PROFILE").unwrap_or(DEFAULT_PROFILE.into()));
        let tables = [&file, &file["profile"][DEFAULT_PROFILE], &file["profile"][&profile]];
        super::search::restore_newer_keys(&mut config, &tables);
        // Only these sections are checked: others have aliases that `forge config` does not print.
        for keys in tables {
            for section in SECTIONS {
                check_keys(&keys[section], &config[section], &format!("{section}."), ignored)
                    .map_err(unreadable)?;
            }
        }
        let listed = file["profile"].as_object().into_iter().flat_map(Map::keys).cloned();
        let profiles = listed.chain([DEFAULT_PROFILE.into(), profile.clone()]).collect();
        Ok(Self { config, flags: flags.clone(), profile, profiles })
    }

    /// The keys that `lines` set for the active profile, which inherits from the default profile.
    fn changes(&self, lines: &[&str]) -> Result<Value> {
        let mut profiles = Value::Null;
        for line in lines {
            let table: Value = toml::from_str(line.trim()).ok().with_context(|| {
                format!("{:?} is not TOML such as `default.invariant.runs = 100`", line.trim())
            })?;
            merge(&mut profiles, &table);
        }
        for (name, keys) in profiles.as_object().into_iter().flatten() {
            if self.profiles.contains(name) {
                continue;
            }
            if let Some(real) = near_miss(name, self.profiles.iter().map(String::as_str)) {
                bail!("unknown profile {name:?}; did you mean `{real}`?");
            }
            // Any other name may be a profile of the user's own `~/.foundry/foundry.toml`.
            if !keys.is_object() || self.config.get(name).is_some() {
                bail!("the key must start with a profile, as in `default.{}`", name.escape_debug());
            }
        }
        let mut changes = Value::Object(Map::new());
        for name in [DEFAULT_PROFILE, &self.profile] {
            profiles.get(name).into_iter().for_each(|keys| merge(&mut changes, keys));
        }
        Ok(changes)
    }

    fn apply(&self, lines: &[&str], settings: &Settings) -> Result<Settings> {
        let changes = self.changes(lines)?;
        let mut ignored = Vec::new();
        check_keys(&changes, &self.config, "", &mut ignored)?;
        let mut source = self.clone();
        merge(&mut source.config, &changes);

        let mut settings = settings.clone();
        super::apply(Tree(&changes), Tree(&source.config), &mut settings, &mut ignored)?;
        source.flags.apply_limits(&mut settings);
        validate::check(&settings)?;
        warn_ignored(&ignored);
        settings.foundry = Some(Arc::new(source));
        Ok(settings)
    }
}

impl Settings {
    /// These settings as changed by inline Foundry config. Each line is the text after
    /// `forge-config:`. Later lines win, and flags win over all. Other dialects have no such lines.
    pub fn with_inline(&self, lines: &[&str]) -> Result<Self> {
        match &self.foundry {
            Some(source) if !lines.is_empty() => {
                source.apply(lines, self).context("forge-config").map_err(ConfigError::classify)
            }
            _ => Ok(self.clone()),
        }
    }
}

/// A key as forge prints it.
fn normal(key: &str) -> String {
    key.to_ascii_lowercase().replace('-', "_")
}

fn merge(into: &mut Value, changes: &Value) {
    let Value::Object(keys) = changes else { return changes.clone_into(into) };
    if !into.is_object() {
        *into = Map::new().into();
    }
    for (key, value) in keys {
        merge(&mut into[normal(key)], value);
    }
}

/// Checks `changes` against forge's `known` keys. A near miss is an error; any other unknown key is
/// added to `ignored`.
fn check_keys(changes: &Value, known: &Value, path: &str, ignored: &mut Vec<String>) -> Result<()> {
    let (Value::Object(changes), Value::Object(known)) = (changes, known) else { return Ok(()) };
    for (key, value) in changes {
        let written = format!("{path}{}", key.escape_debug());
        if !known.contains_key(key) {
            if let Some(real) = near_miss(key, known.keys().map(String::as_str)) {
                bail!("unknown key `{written}`; did you mean `{path}{real}`?");
            }
            ignored.push(written);
        } else if SECTIONS.contains(&&**key) {
            check_keys(value, &known[key], &format!("{key}."), ignored)?;
        }
    }
    Ok(())
}
