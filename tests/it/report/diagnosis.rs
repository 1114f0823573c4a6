//! Warnings about weak harnesses, and blockers.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::command::{FinishedRun, fuzz};
use crate::support::{copy_of, folder_with};

fn fuzz_source(source: &str, arguments: &str) -> FinishedRun {
    let folder = folder_with(&[("Case.sol", &format!("pragma solidity ^0.8.20;{source}"))]);
    fuzz(folder.path(), &format!("Case.sol --contract Case --test-limit 20000 {arguments}"))
}

fn field<'a>(run: &'a FinishedRun, list: &str, key: &str) -> Vec<&'a str> {
    let entries = run.report[list].as_array().unwrap().iter();
    entries.filter_map(|it| it.get(key).and_then(Value::as_str)).collect()
}

#[test]
fn a_dead_harness_is_named_and_fails_a_strict_run() {
    let run = fuzz(copy_of("cases/dead-harness").path(), "--test-limit 5000 --strict");
    assert_eq!(run.exit, 6, "{}", run.stdout);
    let tests = BTreeSet::from_iter(field(&run, "warnings", "test"));
    assert_eq!(tests, ["Weak.property_constant()", "Weak.property_matches()"].into());
    assert!(field(&run, "warnings", "function").contains(&"Weak.put(uint96)"));
    assert!(run.stdout.contains("assert(bank.total() >= x); }` never ran"), "{}", run.stdout);
    assert!(field(&run, "blockers", "location").contains(&"Case.sol:6"));
}

#[test]
fn the_blocker_is_the_furthest_guard_and_not_the_commonest() {
    let run = fuzz_source(
        "
        contract Case {
            uint256 level; uint256 a; uint256 b; uint256 c;
            function climb() external { if (level < 7) level++; }
            function small() external { require(level == 9); a = 1; }
            function open(uint256 key) external {
                require(key == 77, 'wrong key');
                require(level > 100, 'too low');
                a = 2;
                b = 3;
                c = 4;
            }
            function property_shut() external view returns (bool) { return a < level + 1; }
        }",
        "",
    );
    assert_eq!(field(&run, "blockers", "location"), ["Case.sol:8", "Case.sol:5"]);
    let message = field(&run, "blockers", "message")[0];
    assert!(message.contains("Hides 3 lines") && message.contains("100 >= 7"), "{message}");
    assert!(!run.stdout.contains("wrong key"), "{}", run.stdout);
}

#[test]
fn a_cause_comes_before_its_larger_consequence() {
    let run = fuzz_source(
        "
        contract Case {
            uint256 held; uint256 a; uint256 b; uint256 c;
            function leave() external {
                if (held == 0) return;
                a++;
                b++;
                c++;
            }
            function join() external {
                require(block.gaslimit == 5);
                held++;
            }
            function property_even() external view returns (bool) { return a == b; }
        }",
        "",
    );
    assert_eq!(field(&run, "blockers", "location"), ["Case.sol:11", "Case.sol:5"]);
    assert!(field(&run, "blockers", "message")[0].contains("May also hide 3 lines"));
}

#[test]
fn handlers_that_revert_on_purpose_or_only_assert_are_sound() {
    let run = fuzz_source(
        "contract Case {
            uint256 n;
            modifier stateless() { _; revert('stateless'); }
            function add(uint8 x) public { n += x; }
            function trial(uint8 x) external stateless { add(x); assert(n >= x); }
            function check() external { assert(n < 2 ** 200); }
            function maybe(uint8 x) external { try this.odd(x) {} catch {} }
            function refused() external { try this.odd(2) { assert(false); } catch {} }
            function odd(uint8 x) external { require(x % 2 == 1); n++; }
        }",
        "--strict",
    );
    assert_eq!((run.exit, field(&run, "warnings", "message")), (0, vec![]));
    assert_eq!(field(&run, "blockers", "message"), [""; 0]);
}

#[test]
fn a_failure_wins_over_a_strict_warning() {
    let run = fuzz_source(
        "contract Case {
            function idle() external { revert(); }
            uint256 n;
            function fail() private pure { assert(false); }
            function canary() external { fail(); n++; }
        }",
        "--strict --fail-fast=false",
    );
    assert_eq!((run.exit, field(&run, "warnings", "kind")), (7, vec!["idle-function"]));
    assert_eq!(field(&run, "blockers", "function"), ["Case.idle()"]);
}

#[test]
fn a_plateau_ends_a_run_without_limits() {
    let run = fuzz(copy_of("cases/live-harness").path(), "--test-limit 0 --plateau 1");
    assert_eq!(run.exit, 0, "{}", run.stderr);
    assert!(run.report["stats"]["seconds"].as_f64().unwrap() >= 1.0);
}
