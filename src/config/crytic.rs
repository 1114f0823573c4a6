//! Reads the settings that are given as arguments for crytic-compile.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;

use super::{Settings, parse_address, values};

/// Reads `--compile-libraries` and `--solc`. The compiler's path is relative to `base`.
pub(super) fn apply(base: &Path, settings: &mut Settings) -> Result<()> {
    let Settings { compile, deploy, .. } = settings;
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
