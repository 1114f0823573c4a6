//! Applies the config's lists of allowed, denied and weighted functions.

use anyhow::{Result, bail};
use itertools::Itertools;
use tracing::warn;

use super::Build;
use crate::config::Settings;
use crate::sequence::{Entry, Function};

/// Whether `entry`, which may hold spaces, is `name`.
fn spells(entry: &str, name: impl Iterator<Item = char>) -> bool {
    entry.chars().filter(|character| !character.is_whitespace()).eq(name)
}

/// Whether `entry` names the function with this `signature` in `contract`.
fn names_in(entry: &str, contract: &str, signature: &str) -> bool {
    spells(entry, contract.chars().chain(['.']).chain(signature.chars()))
}

fn names(entry: &str, function: &Function) -> bool {
    names_in(entry, &function.contract, &function.signature)
}

/// Whether the allow list names `function`.
pub(super) fn is_listed(settings: &Settings, function: &Function) -> bool {
    settings.calls.allow.iter().any(|entry| names(entry, function))
}

/// The weight with which to pick `function`; `None` if the allow or deny list rules it out.
pub(super) fn weight(settings: &Settings, function: &Function) -> Option<f64> {
    weight_through(settings, function, None)
}

/// [`weight`] for a call that may go through a contract called `proxy`. The lists may then give the
/// function the name of either contract, and denying the proxy's fallback denies all behind it.
pub(super) fn weight_through(
    settings: &Settings,
    function: &Function,
    proxy: Option<&str>,
) -> Option<f64> {
    let calls = &settings.calls;
    let of_proxy = |entry: &str, signature| proxy.is_some_and(|it| names_in(entry, it, signature));
    let is_it = |entry: &String| names(entry, function) || of_proxy(entry, &function.signature);
    let has_selector = matches!(function.entry, Entry::Selector(_));
    let allowed = calls.allow.is_empty() || !has_selector || calls.allow.iter().any(is_it);
    let denied = calls.deny.iter().any(|entry| is_it(entry) || of_proxy(entry, "fallback()"));
    let weight = calls.weights.iter().find(|(entry, _)| names(entry, function));
    (allowed && !denied).then(|| weight.map_or(1.0, |(_, weight)| *weight))
}

/// Rejects a weight for a function that does not exist.
pub(super) fn check_weights(settings: &Settings, build: &Build) -> Result<()> {
    let functions = build.catalog.all().map(|(_, function)| function.full_name());
    let functions = functions.collect_vec();
    require_all("functionWeights", settings.calls.weights.keys(), &functions)
}

/// Checks that the lists name only the functions whose names are `present`. An unknown function is an error in the
/// allow list, and a warning in the deny list.
pub(super) fn check_lists(settings: &Settings, present: &[String]) -> Result<()> {
    let keys = &settings.rules().keys;
    require_all(keys.allowed_functions, settings.calls.allow.iter(), present)?;
    let mut unmatched = settings.calls.deny.iter().filter(|entry| !is_among(entry, present));
    let unmatched = unmatched.join(", ");
    if !unmatched.is_empty() {
        warn!("{} has entries that match no fuzzed function: {unmatched}", keys.denied_functions);
    }
    Ok(())
}

fn is_among(entry: &str, functions: &[String]) -> bool {
    functions.iter().any(|name| spells(entry, name.chars()))
}

fn require_all<'a>(
    key: &str,
    mut entries: impl Iterator<Item = &'a String>,
    functions: &[String],
) -> Result<()> {
    let Some(entry) = entries.find(|entry| !is_among(entry, functions)) else { return Ok(()) };
    let nearest = functions.iter().min_by_key(|name| strsim::levenshtein(name, entry));
    let advice = nearest.map(|name| format!("; did you mean {name}?")).unwrap_or_default();
    bail!("{key}: {entry:?} is no function of a fuzzed contract{advice}")
}
