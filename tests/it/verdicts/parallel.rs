//! Campaigns that run at once.

use std::fs;

use itertools::Itertools;
use serde_json::Value;
use tempfile::TempDir;

use crate::command::{FinishedRun, fuzz};
use crate::support::{copy_of, folder_with, write};

/// Six suites, each with an invariant and three stateless tests, of which some fail.
fn project() -> TempDir {
    let suites = (0..6).map(|n| {
        format!(
            "contract Counter{n} {{ uint256 public n; function add(uint8 x) external {{ n += x; }} }}
            contract Suite{n} {{
                Counter{n} counter;
                function setUp() public {{ require({n} != 4); counter = new Counter{n}(); }}
                function invariant_low() public view {{ require({n} != 1 || counter.n() < 300); }}
                function test_a(uint256 x) public pure {{ require({n} != 2 || x != 77777); }}
                function test_b(uint8 x) public {{ counter.add(x); }}
                function test_c(bytes calldata data) public pure {{ require({n} != 5 || data.length < 3); }}
            }}"
        )
    });
    let source = format!("pragma solidity ^0.8.0;\n{}", suites.format("\n"));
    let config = "[profile.default]\nsolc = '0.8.28'\n[invariant]\nruns = 8\ndepth = 8";
    folder_with(&[("foundry.toml", config), ("test/All.t.sol", &source)])
}

fn verdicts(run: &FinishedRun) -> Vec<[&Value; 4]> {
    let tests = run.report["tests"].as_array().unwrap().iter();
    tests.map(|it| ["name", "status", "reason", "sequence"].map(|key| &it[key])).collect()
}

#[test]
fn campaigns_that_run_at_once_give_the_results_of_one_worker() {
    let project = project();
    let run =
        |workers| fuzz(project.path(), &format!("--workers {workers} --corpus-dir c{workers}"));
    let (alone, together) = (run(1), run(2));
    assert_eq!(
        alone.failed(),
        ["Suite1.invariant_low()", "Suite2.test_a(uint256)", "Suite5.test_c(bytes)"].into()
    );
    assert_eq!(alone.test("Suite4.test_b(uint8)")["status"], "error");
    assert_eq!(verdicts(&together), verdicts(&alone));
    assert_eq!(together.report["stats"]["calls"], alone.report["stats"]["calls"]);
    let started = |run: &FinishedRun| {
        run.stderr
            .lines()
            .filter(|it| it.contains("[NOT STARTED]"))
            .map(str::to_owned)
            .collect_vec()
    };
    assert_eq!(started(&together), started(&alone));
}

#[test]
fn campaigns_that_run_at_once_share_the_limit_on_calls() {
    let run = fuzz(project().path(), "--workers 3 --test-limit 2000 --match-test test_b");
    assert_eq!(run.report["stats"]["calls"], 2000);
}

/// Under `--timeout` the stateless tests come first, and make the deployment that the suite shares.
#[test]
fn a_stateless_test_that_deploys_first_keeps_the_set_ups_seeds() {
    let project = copy_of("cases/proof-from-set-up");
    let file = project.path().join("test/Case.t.sol");
    let source = fs::read_to_string(&file).unwrap();
    write(
        &file,
        source.replace("function setUp(", "function test_any(uint8) public {} function setUp("),
    );
    let run = fuzz(project.path(), "--timeout 600 --test-limit 40000");
    assert_eq!(run.failed().len(), 1, "{}", run.stdout);
}
