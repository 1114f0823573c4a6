//! Compiles one seed's guards together, and runs medusa on them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::Guard;

/// A name for each choice of compiler settings, and solc's flags.
const COMPILERS: [(&str, &str); 3] =
    [("no optimizer", ""), ("optimizer", "--optimize"), ("via-IR", "--optimize --via-ir")];

/// The guards of one seed, in a temporary project.
pub struct Batch {
    pub guards: Vec<Guard>,
    /// The name of the compiler settings.
    pub compiler: &'static str,
    seed: u64,
    solc_flags: &'static str,
    medusa: PathBuf,
    folder: TempDir,
}

impl Batch {
    pub fn new(seed: u64, medusa: &Path) -> Result<Self> {
        let (compiler, solc_flags) = COMPILERS[seed as usize % COMPILERS.len()];
        let (guards, folder) = (super::draw(seed), tempfile::tempdir()?);
        let batch = Self { guards, compiler, seed, solc_flags, medusa: medusa.into(), folder };
        fs::write(batch.folder.path().join("Guards.sol"), batch.source(&batch.guards))?;
        let args = ["--solc-args", solc_flags];
        let platform = json!({ "target": "Guards.sol", "solcVersion": "0.8.28", "args": args });
        let config = json!({ "compilation": { "platformConfig": platform } });
        fs::write(batch.folder.path().join("medusa.json"), config.to_string())?;
        Ok(batch)
    }

    /// A Solidity file with these guards.
    pub fn source(&self, guards: &[Guard]) -> String {
        let Self { seed, solc_flags, .. } = self;
        let contracts = guards.iter().map(|guard| &guard.source).join("\n");
        format!(
            "// SPDX-License-Identifier: MIT\n// --seed {seed} --solc-args=\"{solc_flags}\"\n\
             pragma solidity ^0.8.20;\n\nerror Refused();\n\n{contracts}"
        )
    }

    /// Replays every witness, and fails unless each one passes its guard.
    pub fn verify(&self) -> Result<()> {
        let names = self.guards.iter().map(|guard| &guard.name).join(",");
        let mut args = vec!["replay".to_owned(), format!("--contract={names}")];
        for guard in &self.guards {
            let file = format!("{}.json", guard.name);
            fs::write(self.folder.path().join(&file), guard.witness.to_string())?;
            args.push(file);
        }
        let passed = self.run(&args)?;
        for guard in &self.guards {
            let Guard { name, source, witness, .. } = guard;
            ensure!(passed.contains_key(name), "seed {}: {witness} misses\n{source}", self.seed);
        }
        Ok(())
    }

    /// Fuzzes one guard with further `flags`. Returns the calls that it took, if at most `limit`.
    pub fn solve(&self, guard: &Guard, limit: u64, flags: &[String]) -> Result<Option<u64>> {
        let args = ["fuzz", "--workers=1", "--shrink-limit=0", "--fail-fast"].map(str::to_owned);
        let chosen = [
            format!("--contract={}", guard.name),
            format!("--test-limit={limit}"),
            format!("--seed={}", self.seed),
        ];
        Ok(self.run(&[&args[..], &chosen, flags].concat())?.remove(&guard.name))
    }

    /// The contracts whose guard was passed, each with the call at which that happened.
    fn run(&self, args: &[String]) -> Result<BTreeMap<String, u64>> {
        let scratch = tempfile::tempdir()?;
        let file = scratch.path().join("report.json");
        let mut command = Command::new(&self.medusa);
        command.current_dir(&self.folder).env_remove("MEDUSA_CLUSTER").args(args);
        command
            .arg("--json-report")
            .arg(&file)
            .arg("--corpus-dir")
            .arg(scratch.path().join("corpus"));
        let output = command.output().context("cannot start medusa")?;
        let printed = String::from_utf8_lossy(&output.stderr);
        let finished = matches!(output.status.code(), Some(0 | 7));
        ensure!(finished, "seed {}: medusa ended with {}:\n{printed}", self.seed, output.status);
        let report: Value = serde_json::from_slice(&fs::read(file)?)?;
        let tests = report["tests"].as_array().context("the report has no tests")?;
        let passed = tests.iter().filter(|test| test["status"] == "failed").filter_map(|test| {
            let (contract, _) = test["name"].as_str()?.split_once(".check(")?;
            Some((contract.to_owned(), test["foundAtCall"].as_u64().unwrap_or_default()))
        });
        Ok(passed.collect())
    }
}
