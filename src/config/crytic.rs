//! Reads the settings that are given to crytic-compile, as arguments or in its config file.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use regex::Regex;
use serde_json::Value;
use tracing::info;

use super::{CompileSettings, Dialect, Settings, document, parse_address, unreadable, values};

const CONFIG_FILE: &str = "crytic_compile.config.json";
/// The keys of that file that also govern the builds that medusa makes without crytic-compile.
const KEYS: [&str; 5] =
    ["solc", "solc_remaps", "solc_args", "compile_force_framework", "compile_libraries"];

/// Reads the config file, `--compile-libraries` and `--solc`. Paths are relative to `base`.
pub(super) fn apply(base: &Path, settings: &mut Settings) -> Result<()> {
    let Settings { dialect, compile, deploy, .. } = settings;
    if *dialect != Dialect::Foundry && !compile.solc_only {
        let named = values_of(&compile.crytic_args, "--config-file").last();
        let name = named.as_deref().unwrap_or(CONFIG_FILE);
        if base.join(name).is_file() {
            add_arguments_from(&base.join(name), compile)
                .map_err(|error| unreadable(format!("cannot use {name}: {error:#}")))?;
            info!("Using {name}");
        }
    }
    for refused in ["--export-format", "--export-dir"] {
        if values_of(&compile.crytic_args, refused).next().is_some() {
            bail!("medusa sets {refused} itself; remove it from the arguments for crytic-compile");
        }
    }
    let pair = Regex::new(r"\(\s*([^\s,()]+)\s*,\s*(\w+)\s*\)")?;
    for list in values_of(&compile.crytic_args, "--compile-libraries") {
        ensure!(
            pair.replace_all(&list, "").trim_matches([',', ' ', '"', '\'']).is_empty(),
            "--compile-libraries must be a list such as (Lib,0x1000),(Other,0x1001)"
        );
        for (_, [name, address]) in pair.captures_iter(&list).map(|found| found.extract()) {
            let address = parse_address(address).context("--compile-libraries")?;
            deploy.linked_libraries.push((name.to_owned(), address));
        }
    }
    if let Some(solc) = values_of(&compile.crytic_args, "--solc").last() {
        compile.solc_path = Some(values::program(base, &solc));
    }
    Ok(())
}

/// Turns the [`KEYS`] of crytic-compile's config `file` into arguments. As in crytic-compile, an
/// argument that is already given wins.
fn add_arguments_from(file: &Path, compile: &mut CompileSettings) -> Result<()> {
    let mut keys = document::parse(&document::read(file)?, false)?;
    for key in KEYS {
        let value = match keys.remove(key) {
            None | Some(Value::Null) => continue,
            Some(Value::String(text)) => text,
            Some(Value::Array(words)) if words.iter().all(Value::is_string) => {
                words.iter().filter_map(Value::as_str).join(" ")
            }
            Some(other) => bail!("{key} must be a string, not {other}"),
        };
        let flag = format!("--{}", key.replace('_', "-"));
        let is_default = value.is_empty() || (key, &*value) == ("solc", "solc");
        let is_given = values_of(&compile.crytic_args, &flag).next().is_some()
            || key == "solc_args" && !compile.solc_args.is_empty()
            || key == "solc" && compile.solc_path.is_some();
        if !is_default && !is_given {
            compile.crytic_args.push(format!("{flag}={value}"));
        }
    }
    let is_for_solc = |key: &&String| key.starts_with("solc_") || key.starts_with("compile_");
    let others = keys.keys().filter(is_for_solc).join(", ");
    if !others.is_empty() {
        info!("These keys apply only to projects that crytic-compile builds: {others}");
    }
    Ok(())
}

/// The value of each use of `flag`: after its `=`, or in the words up to the next flag.
fn values_of<'a>(arguments: &'a [String], flag: &'a str) -> impl Iterator<Item = String> + 'a {
    arguments.iter().enumerate().filter_map(move |(index, argument)| {
        let rest = argument.strip_prefix(flag)?;
        let first = if rest.is_empty() { rest } else { rest.strip_prefix(['=', ' '])? };
        let mut more = arguments[index + 1..].iter().take_while(|word| !word.starts_with('-'));
        let first = if rest.is_empty() { more.next().map_or("", String::as_str) } else { first };
        // Rejoin a list of `(Name,address)` pairs that was split at its spaces.
        let pairs = more.take_while(|word| word.contains(['(', ')']));
        Some(pairs.fold(first.to_owned(), |value, word| value + word))
    })
}
