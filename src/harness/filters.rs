//! Applies the config's lists of allowed, denied and weighted functions.

use anyhow::{Result, bail};
use itertools::Itertools;
use tracing::warn;

use super::Build;
use crate::config::Settings;
use crate::sequence::{Entry, Function};

/// Whether `entry`, which may hold spaces, names `function`.
fn names(entry: &str, function: &Function) -> bool {
    let name = function.contract.chars().chain(['.']).chain(function.signature.chars());
    entry.chars().filter(|character| !character.is_whitespace()).eq(name)
}

/// Whether the allow list names `function`.
pub(super) fn is_listed(settings: &Settings, function: &Function) -> bool {
    settings.calls.allow.iter().any(|entry| names(entry, function))
}

/// The weight with which to pick `function`; `None` if the allow or deny list rules it out.
pub(super) fn weight(settings: &Settings, function: &Function) -> Option<f64> {
    let calls = &settings.calls;
    let has_selector = matches!(function.entry, Entry::Selector(_));
    let allowed = calls.allow.is_empty() || !has_selector || is_listed(settings, function);
    let denied = calls.deny.iter().any(|entry| names(entry, function));
    let weight = calls.weights.iter().find(|(entry, _)| names(entry, function));
    (allowed && !denied).then(|| weight.map_or(1.0, |(_, weight)| *weight))
}

/// Rejects a weight for a function that does not exist.
pub(super) fn check_weights(settings: &Settings, build: &Build) -> Result<()> {
    let functions = build.catalog.all().map(|(_, function)| function).collect_vec();
    require_all("functionWeights", settings.calls.weights.keys(), &functions)
}

/// Checks that the lists name only `present` functions. An unknown function is an error in the
/// allow list, and a warning in the deny list.
pub(super) fn check_lists(settings: &Settings, present: &[&Function]) -> Result<()> {
    let keys = &settings.rules().keys;
    require_all(keys.allowed_functions, settings.calls.allow.iter(), present)?;
    let mut unmatched = settings.calls.deny.iter().filter(|entry| !is_among(entry, present));
    let unmatched = unmatched.join(", ");
    if !unmatched.is_empty() {
        warn!("{} has entries that match no fuzzed function: {unmatched}", keys.denied_functions);
    }
    Ok(())
}

fn is_among(entry: &str, functions: &[&Function]) -> bool {
    functions.iter().any(|function| names(entry, function))
}

fn require_all<'a>(
    key: &str,
    mut entries: impl Iterator<Item = &'a String>,
    functions: &[&Function],
) -> Result<()> {
    let Some(entry) = entries.find(|entry| !is_among(entry, functions)) else { return Ok(()) };
    let known = functions.iter().map(|function| function.full_name());
    let nearest = known.min_by_key(|name| strsim::levenshtein(name, entry));
    let advice = nearest.map(|name| format!("; did you mean {name}?")).unwrap_or_default();
    bail!("{key}: {entry:?} is no function of a fuzzed contract{advice}")
}
