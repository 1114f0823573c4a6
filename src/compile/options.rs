//! Reads the command-line arguments that a config holds for solc and crytic-compile.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};

/// What the arguments for solc and crytic-compile ask for.
#[derive(Debug, Default)]
pub(super) struct CompilerArgs {
    /// Entries of the standard JSON's `settings`.
    pub solc_settings: Value,
    pub remappings: Vec<String>,
    pub include_paths: Vec<PathBuf>,
    /// solc flags that have no effect on a standard JSON build.
    pub ignored: Vec<String>,
    /// The framework named by `--compile-force-framework`, in lower case.
    pub framework: Option<String>,
    /// The compiler named by `--vyper`.
    pub vyper: Option<PathBuf>,
}

impl CompilerArgs {
    pub(super) fn parse(crytic_args: &[String], solc_args: &[String]) -> Result<Self> {
        let mut options = Self { solc_settings: json!({}), ..Self::default() };
        let mut args = split_values(crytic_args.iter().map(String::as_str));
        while let Some(arg) = args.next() {
            let mut value = || args.next().with_context(|| format!("{arg} needs a value"));
            match arg {
                "--compile-force-framework" => options.framework = Some(value()?.to_lowercase()),
                "--vyper" => options.vyper = Some(value()?.into()),
                "--solc-args" | "--solc-remaps" => {
                    options.read_solc(value()?.split_whitespace())?
                }
                _ if is_remapping(arg) => options.remappings.push(arg.to_owned()),
                _ => {}
            }
        }
        options.read_solc(solc_args.iter().map(String::as_str))?;
        Ok(options)
    }

    fn read_solc<'a>(&mut self, args: impl Iterator<Item = &'a str>) -> Result<()> {
        let settings = &mut self.solc_settings;
        let mut args = split_values(args);
        while let Some(arg) = args.next() {
            let mut value = || args.next().with_context(|| format!("solc's {arg} needs a value"));
            match arg {
                "--optimize" => settings["optimizer"]["enabled"] = json!(true),
                "--optimize-runs" => {
                    let runs = value()?;
                    let runs: u32 = runs.parse().with_context(|| {
                        format!("solc's --optimize-runs needs a whole number, not `{runs}`")
                    })?;
                    settings["optimizer"]["runs"] = json!(runs);
                }
                "--optimize-yul" => settings["optimizer"]["details"]["yul"] = json!(true),
                "--no-optimize-yul" => settings["optimizer"]["details"]["yul"] = json!(false),
                "--via-ir" | "--experimental-via-ir" => settings["viaIR"] = json!(true),
                "--evm-version" => settings["evmVersion"] = json!(value()?),
                "--revert-strings" => settings["debug"]["revertStrings"] = json!(value()?),
                "--metadata-hash" => settings["metadata"]["bytecodeHash"] = json!(value()?),
                "--no-cbor-metadata" => settings["metadata"]["appendCBOR"] = json!(false),
                "--base-path" | "--include-path" => self.include_paths.push(value()?.into()),
                // solc is given every source, so it opens no file.
                "--allow-paths" => drop(value()?),
                _ if is_remapping(arg) => self.remappings.push(arg.to_owned()),
                _ => self.ignored.push(arg.to_owned()),
            }
        }
        // Early versions of solc reject `optimizer` without `enabled`.
        if let Some(optimizer) = settings.get_mut("optimizer").and_then(Value::as_object_mut) {
            optimizer.entry("enabled").or_insert(json!(false));
        }
        Ok(())
    }
}

fn is_remapping(arg: &str) -> bool {
    !arg.starts_with('-') && arg.contains('=')
}

/// Splits `--flag=value` and `--flag value` into two arguments, except in the value of
/// `--solc-args`.
fn split_values<'a>(args: impl Iterator<Item = &'a str>) -> impl Iterator<Item = &'a str> {
    let mut is_value = false;
    args.flat_map(move |arg| {
        let parts = if arg.starts_with("--") && !is_value { 2 } else { 1 };
        is_value = arg == "--solc-args";
        arg.splitn(parts, ['=', ' '])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(crytic_args: &[&str]) -> Result<CompilerArgs> {
        CompilerArgs::parse(&crytic_args.iter().map(|&arg| arg.into()).collect::<Vec<_>>(), &[])
    }

    #[test]
    fn reads_solc_flags_inside_crytic_arguments() {
        let options = parse(&[
            "--solc-args",
            "--optimize --optimize-runs=5 --allow-paths . --gas",
            "--solc-remaps=a/=b/ c/=d/",
            "--compile-libraries=(L,0x1)",
            "e/=my lib/",
            "--solc-args=--via-ir",
        ])
        .unwrap();
        let expected = json!({"optimizer": {"enabled": true, "runs": 5}, "viaIR": true});
        assert_eq!(options.solc_settings, expected);
        assert_eq!(options.remappings, ["a/=b/", "c/=d/", "e/=my lib/"]);
        assert_eq!(options.ignored, ["--gas"]);
    }

    #[test]
    fn a_bad_value_names_its_flag() {
        for args in ["--optimize-runs many", "--optimize-runs"] {
            let error = parse(&["--solc-args", args]).unwrap_err().to_string();
            assert!(error.contains("--optimize-runs needs"), "{error}");
        }
    }
}
