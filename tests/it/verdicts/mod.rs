//! Ways in which a run could pass on nothing, lose a failure or raise a false alarm.

mod after_invariant;
mod attacker;
mod audit;
mod distinct;
mod figures;
mod forge_search;
mod listing;
mod parallel;
mod saved;

use std::path::Path;

use serde_json::Value;
use tempfile::TempDir;

use crate::command::{FinishedRun, fuzz, run};
use crate::support::{folder_with, solc, write};

const HEADER: &str = "// SPDX-License-Identifier: MIT\npragma solidity ^0.8.20;\n";

/// A plain folder whose `C.sol` has `source` from its third line on.
fn plain(source: &str) -> TempDir {
    folder_with(&[("C.sol", &format!("{HEADER}{source}"))])
}

/// A Foundry project with `source` in `test/S.t.sol`, and `config` below the default profile.
fn foundry(config: &str, source: &str) -> TempDir {
    let config = format!("[profile.default]\nsolc = {:?}\n{config}", solc());
    folder_with(&[("foundry.toml", &config), ("test/S.t.sol", &format!("{HEADER}{source}"))])
}

/// Replaces `old`, which must be there, in a file of the project.
fn edit(project: &Path, file: &str, old: &str, new: &str) {
    let text = std::fs::read_to_string(project.join(file)).unwrap();
    assert!(text.contains(old), "{old} is not in {text}");
    write(&project.join(file), text.replace(old, new));
}

/// The report's warnings of one kind.
fn warnings<'a>(run: &'a FinishedRun, kind: &str) -> Vec<&'a Value> {
    let all = run.report["warnings"].as_array().unwrap_or_else(|| panic!("{}", run.stderr));
    all.iter().filter(|warning| warning["kind"] == kind).collect()
}

#[track_caller]
fn assert_exit(run: &FinishedRun, exit: i32) {
    assert_eq!(run.exit, exit, "{}{}", run.stdout, run.stderr);
}
