//! Vyper 0.3 as `vyper` and Vyper 0.4 as `vyper-0.4`, alone and through forge.

use super::*;
use crate::command::fuzz;
use crate::support::{copy_of, in_own_process, lacks, write};

#[test]
fn a_contract_compiles() {
    if lacks(&["vyper"]) {
        return;
    }
    let folder = copy_of("compile/vyper");
    let project = build(folder.path(), "Counter.vy").unwrap();
    assert_eq!(names(&project), ["Counter.vy:Counter"]);
    assert!(project.artifacts[0].abi.function("add").is_some());
    assert_eq!(project.identify(&[deployed(&project, "Counter"), vec![9; 32]].concat()), Some(0));
    assert_eq!(place_of(&project, "Counter", "self.count += amount").unwrap(), "Counter.vy:14");
}

#[test]
fn a_decimal_is_fuzzed_and_its_failure_replays() {
    if lacks(&["vyper"]) {
        return;
    }
    let folder = copy_of("compile/vyper");
    let run = fuzz(folder.path(), "Tank.vy --test-limit 2000 --corpus-dir corpus");
    assert_eq!(run.calls("Tank.setRate(fixed168x10)"), ["setRate(25000000000)"]);
    assert_eq!(run.test("Tank.pour(uint256)")["status"], "passed");
    assert!(run.stdout.contains("Location: Tank.vy:11\n"), "{}", run.stdout);
    let again = fuzz(folder.path(), "Tank.vy --test-limit 1 --corpus-dir corpus");
    assert_eq!(again.calls("Tank.setRate(fixed168x10)"), ["setRate(25000000000)"]);
}

#[test]
fn modules_and_decimals_of_0_4_work() {
    if lacks(&["vyper-0.4"]) {
        return;
    }
    let folder = copy_of("compile/vyper/modules");
    let arguments = "Main.vy --test-limit 5000 --fail-fast=false --crytic-args=--vyper=vyper-0.4";
    let run = fuzz(folder.path(), arguments);
    assert_eq!(run.calls("Main.add(uint256)"), ["add(77)"]);
    assert_eq!(run.calls("Main.setRate(int168)"), ["setRate(25000000000)"]);
    for place in ["Location: parts/counter.vy:8\n", "Location: Main.vy:15\n"] {
        assert!(run.stdout.contains(place), "{}", run.stdout);
    }
}

#[test]
fn a_foundry_suite_deploys_and_fuzzes_a_vyper_contract() {
    if lacks(&["vyper"]) {
        return;
    }
    let folder = copy_of("compile/foundry-vyper");
    for arguments in ["", "--match-contract TankTest"] {
        let run = fuzz(folder.path(), arguments);
        assert_eq!(run.calls("TankTest.invariant_low()").len(), 2, "{}", run.stderr);
    }
    let tank = folder.path().join("src/Tank.vy");
    write(&tank, std::fs::read_to_string(&tank).unwrap().replace("+=", "="));
    assert_eq!(fuzz(folder.path(), "").exit, 0);
}

#[test]
fn coverage_leaves_out_only_the_lines_that_cannot_run() {
    if lacks(&["vyper", "vyper-0.4"]) {
        return;
    }
    let folder = copy_of("compile/vyper");
    for vyper in ["vyper", "vyper-0.4"] {
        fuzz(folder.path(), &format!("Paths.vy --test-limit 2000 --crytic-args=--vyper={vyper}"));
        let lcov = folder.path().join("crytic-export/coverage/lcov.info");
        let lcov = std::fs::read_to_string(lcov).unwrap();
        let lines = lcov.lines().filter_map(|line| line.strip_prefix("DA:")?.split_once(','));
        let (missed, ran): (Vec<_>, Vec<_>) = lines.partition(|(_, hits)| *hits == "0");
        assert_eq!((missed, ran.len()), (vec![("9", "0"), ("16", "0")], 8), "{vyper}: {lcov}");
    }
}

#[test]
fn a_missing_vyper_says_how_to_install_it() {
    in_own_process(
        |child| _ = child.env("PATH", ""),
        || {
            let error = error_of(build(copy_of("compile/vyper").path(), "Counter.vy"));
            assert!(error.contains("pip install vyper"), "{error}");
        },
    );
}
