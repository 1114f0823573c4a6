//! Reads Foundry's keys by their dotted path.

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// All or part of a Foundry config.
#[derive(Clone, Copy)]
pub(super) struct Tree<'a>(pub &'a Value);

impl<'a> Tree<'a> {
    /// The value of `key`, if it is set.
    pub fn find(self, key: &str) -> Option<&'a Value> {
        Some(key.split('.').fold(self.0, |node, part| &node[part])).filter(|value| !value.is_null())
    }

    pub fn get<T: DeserializeOwned>(self, key: &str) -> Result<Option<T>> {
        self.find(key).map(T::deserialize).transpose().with_context(|| key.to_owned())
    }

    /// Reads a scalar through its text, since forge prints large numbers as strings.
    pub fn parse<T>(self, key: &str, parse: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
        let value = self.find(key).map(|value| match value {
            Value::String(text) => parse(text),
            other => parse(&other.to_string()),
        });
        value.transpose().with_context(|| key.to_owned())
    }
}
