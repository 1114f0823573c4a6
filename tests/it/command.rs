//! Runs the real binary.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use itertools::Itertools;
use serde_json::Value;

use crate::support::path_with_forge;

/// What a run left.
pub struct FinishedRun {
    pub exit: i32,
    pub stdout: String,
    pub stderr: String,
    /// The JSON report; null if there is none.
    pub report: Value,
}

/// The binary, to be run in `folder`.
pub fn medusa(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_medusa"));
    command.current_dir(folder).env("PATH", path_with_forge()).env("FOUNDRY_OFFLINE", "true");
    command.env_remove("MEDUSA_CLUSTER");
    // The tests' own failures are no annotations.
    command.env_remove("GITHUB_ACTIONS").env_remove("GITHUB_STEP_SUMMARY");
    command
}

/// Runs the binary with `arguments`, which are split at spaces.
pub fn run(folder: &Path, arguments: &str) -> FinishedRun {
    let report = folder.join("report.json");
    let _ = std::fs::remove_file(&report);
    let output = medusa(folder).args(arguments.split_whitespace()).output().unwrap();
    FinishedRun {
        exit: output.status.code().expect("no signal ends it"),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
        report: std::fs::read(report)
            .map_or(Value::Null, |json| serde_json::from_slice(&json).unwrap()),
    }
}

/// Runs `medusa fuzz` with a JSON report, and unless `arguments` say otherwise, one worker and seed 1.
pub fn fuzz(folder: &Path, arguments: &str) -> FinishedRun {
    let defaults = ["--workers", "--seed"].into_iter().filter(|flag| !arguments.contains(flag));
    let defaults = defaults.map(|flag| format!("{flag} 1")).join(" ");
    run(folder, &format!("fuzz --json-report report.json {defaults} {arguments}"))
}

impl FinishedRun {
    fn tests(&self) -> &[Value] {
        self.report["tests"].as_array().unwrap_or_else(|| panic!("no report: {}", self.stderr))
    }

    /// The report's entry for a test.
    pub fn test(&self, name: &str) -> &Value {
        let test = self.tests().iter().find(|test| test["name"] == name);
        test.unwrap_or_else(|| panic!("no test {name}: {}", self.stdout))
    }

    /// The names of the failed tests.
    pub fn failed(&self) -> BTreeSet<&str> {
        let failed = self.tests().iter().filter(|test| test["status"] == "failed");
        failed.map(|test| test["name"].as_str().unwrap()).collect()
    }

    /// The number of warnings of this kind.
    pub fn warnings(&self, kind: &str) -> usize {
        self.report["warnings"].as_array().unwrap().iter().filter(|it| it["kind"] == kind).count()
    }

    /// The calls of a test's sequence.
    pub fn calls(&self, name: &str) -> Vec<String> {
        calls(self.test(name)["sequence"].as_array().unwrap())
    }
}

/// The calls among `steps`, like `set(7,true)`.
pub fn calls(steps: &[Value]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    Vec::from_iter(steps.iter().filter_map(|step| {
        let name = step["function"].as_str()?.split('(').next()?;
        Some(format!("{name}({})", step["args"].as_array()?.iter().map(text).join(",")))
    }))
}
