//! Reports, as the binary writes them and as forge and other readers take them.

mod attacker;
mod coverage;
mod diagnosis;
mod findings;
mod hostile;
mod outputs;
mod paths;
mod reproducers;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::command::{FinishedRun, medusa};
use crate::support::solc;

/// `medusa fuzz` in `root`, repeatable, with its corpus and JSON report in there.
fn fuzz(root: &Path) -> Command {
    let mut command = medusa(root);
    command.env("MEDUSA_SOLC", solc()).args(["fuzz", "--seed", "1", "--workers", "1"]);
    command.args(["--corpus-dir", "corpus", "--json-report", "report.json"]);
    command
}

fn run(command: &mut Command, exit: i32) -> FinishedRun {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert_eq!(output.status.code(), Some(exit), "{stdout}{stderr}");
    FinishedRun { exit, stdout, stderr, report: Value::Null }
}

fn read(root: &Path, path: &str) -> String {
    fs::read_to_string(root.join(path)).unwrap()
}

fn read_json(root: &Path, path: &str) -> Value {
    serde_json::from_str(&read(root, path)).unwrap()
}

/// The entry of a JSON report's `tests` or `functions` whose name starts so.
fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    let mut entries = list.as_array().unwrap().iter();
    entries.find(|entry| entry["name"].as_str().unwrap().starts_with(name)).expect(name)
}

/// The numbers of the lines that end in `marker`.
fn marked(source: &str, marker: &str) -> Vec<usize> {
    (1..).zip(source.lines()).filter(|(_, line)| line.ends_with(marker)).map(|it| it.0).collect()
}

/// Whether each test that forge ran passed, with its name and its reason.
fn forge_verdicts(root: &Path) -> Vec<(bool, String)> {
    let arguments = ["test", "--json", "--match-path", "test/repro/*", "--mt", "test_reproduce"];
    let output = crate::support::forge(root).args(arguments).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stderr) + String::from_utf8_lossy(&output.stdout);
    let suites: Value = serde_json::from_slice(&output.stdout).expect(&printed);
    Vec::from_iter(suites.as_object().unwrap().iter().map(|(name, suite)| {
        let result = &suite["test_results"]["test_reproduce()"];
        (result["status"] == "Success", format!("{name}: {}", result["reason"]))
    }))
}

fn assert_forge_verdicts(root: &Path, count: usize, pass: bool) {
    let verdicts = forge_verdicts(root);
    assert!(verdicts.len() == count && verdicts.iter().all(|it| it.0 == pass), "{verdicts:#?}");
}
