//! The settings that change execution, and the gas cheatcodes, give forge's verdicts and numbers.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use crate::command::fuzz;
use crate::support::{copy_of, folder_with, forge};

/// Whether each test that `forge test` runs passes, and why not.
fn forge_verdicts(root: &Path, arguments: &[&str]) -> BTreeMap<String, (bool, Value)> {
    let output = forge(root).args(["test", "--json"]).args(arguments).output().unwrap();
    let report: BTreeMap<String, Value> = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    let tests = report.iter().flat_map(|(suite, results)| {
        let suite = suite.rsplit(':').next().unwrap();
        results["test_results"].as_object().unwrap().iter().map(move |(test, it)| {
            (format!("{suite}.{test}"), (it["status"] == "Success", it["reason"].clone()))
        })
    });
    tests.collect()
}

/// The tests hold the gas and nonces that forge gives. Only those named `test_fails*` fail.
#[test]
fn isolation_gas_and_rules_are_those_of_forge() {
    let project = copy_of("execution");
    let run = fuzz(project.path(), "");
    let verdicts = forge_verdicts(project.path(), &[]);
    assert!(verdicts.len() > 30 && run.exit == 7, "{}", run.stderr);
    let mut wrong = Vec::new();
    for (name, (passed, reason)) in verdicts {
        assert_eq!(passed, !name.contains(".test_fails"), "{name} in forge: {reason}");
        let test = run.test(&name);
        if test["status"] != if passed { "passed" } else { "failed" } {
            wrong.push(format!("{name}: {}", test["reason"]));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_reproducer_finds_the_contracts_that_isolation_moved() {
    let source = "pragma solidity ^0.8.28;
        contract Part { bool public used; function use() external { used = true; } }
        contract Handler {
            Part first = new Part();
            Part made;
            bool public broken;
            function make() external { first.use(); made = new Part(); }
            function pick(Part part) external { broken = part == made && address(part) != address(0); }
        }
        contract Suite {
            Handler handler;
            function setUp() public { new Part().use(); handler = new Handler(); }
            function invariant_whole() public view { require(!handler.broken(), 'broken'); }
        }";
    let config = "[profile.default]\nsolc = '0.8.28'\nisolate = true";
    let project = folder_with(&[("foundry.toml", config), ("test/Suite.t.sol", source)]);
    let run = fuzz(project.path(), "--reproducer-dir test/repro");
    assert_eq!(run.calls("Suite.invariant_whole()").len(), 2, "{}", run.stderr);
    let verdicts = forge_verdicts(project.path(), &["--match-test", "test_reproduce"]);
    assert_eq!(Vec::from_iter(verdicts.into_values()), [(false, "broken".into())]);
}

/// forge 1.7.1 lacks these cheatcodes. Foundry 1.8 records a frame as it records a call.
#[test]
fn the_last_frame_may_be_a_creation() {
    let source = "pragma solidity ^0.8.28;
        interface Vm {
            function isIsolateMode() external view returns (bool);
            function lastFrameGas() external view returns (uint64, uint64, uint64, int64, uint64);
            function snapshotGasLastCall(string calldata) external returns (uint256);
            function snapshotGasLastFrame(string calldata) external returns (uint256);
        }
        Vm constant vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);
        contract Suite {
            /// forge-config: default.isolate = true
            function test_isolated(bool) public {
                try vm.lastFrameGas() { revert('there was a frame'); } catch {}
                address(0xF1).call('');
                require(vm.isIsolateMode() && vm.snapshotGasLastFrame('call') == 21000);
                assembly { pop(create(0, 0, 0)) }
                (, uint64 used,,,) = vm.lastFrameGas();
                require(used == 53000 && vm.snapshotGasLastCall('call') == 21000);
            }
            function test_plain(bool) public view { require(!vm.isIsolateMode()); }
        }";
    let config = "[profile.default]\nsolc = '0.8.28'\nisolate = false\n[fuzz]\nruns = 2";
    let project = folder_with(&[("foundry.toml", config), ("test/Suite.t.sol", source)]);
    let run = fuzz(project.path(), "");
    for name in ["Suite.test_isolated(bool)", "Suite.test_plain(bool)"] {
        assert_eq!(run.test(name)["status"], "passed", "{}", run.stderr);
    }
}
