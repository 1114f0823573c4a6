//! Each failure names its line, and its Foundry test fails under forge until the bug is fixed.

use std::fs;

use super::{forge_verdicts, fuzz, marked, named, read, read_json, run};
use crate::compile::solc_of;
use crate::support::{copy_of, folder_with, forge, write};

const SOURCE: &str = "test/Bugs.sol";
const HANDLERS: [&str; 10] =
    ["left", "right", "scalars", "texts", "nested", "many", "pay", "pranks", "cheat", "halt"];

fn check(flags: &[&str], profile: &str, expected: &[(&str, &[&str])]) {
    let project = copy_of("report/dialects");
    let root = project.path();
    let config = read(root, "foundry.toml").replace("src = \"src\"", profile);
    write(&root.join("foundry.toml"), config);
    run(fuzz(root).args(flags).args(["--reproducer-dir", "test/repro"]), 7);

    let (source, report) = (read(root, SOURCE), read_json(root, "report.json"));
    let place = |marker| format!("{SOURCE}:{}", marked(&source, &format!("// at {marker}"))[0]);
    for (contract, functions) in expected {
        for function in *functions {
            let test = named(&report["tests"], &format!("{contract}.{function}("));
            assert_eq!(test["status"], "failed", "{test}");
            assert_eq!(test["location"], place(*function), "{test}");
        }
    }
    let stuck = named(&report["functions"], &format!("{}.stuck(", expected[0].0));
    for reason in stuck["reasons"].as_array().unwrap() {
        let marker = if reason["reason"] == "reverted: too high" { "high" } else { "low" };
        assert_eq!(reason["location"], place(marker), "{reason}");
    }

    let tests = report["tests"].as_array().unwrap().iter().filter(|it| it["status"] == "failed");
    let failures: usize =
        tests.map(|it| 1 + it["otherFailures"].as_array().map_or(0, Vec::len)).sum();
    let verdicts = forge_verdicts(root);
    assert_eq!(verdicts.len(), failures);
    assert!(verdicts.iter().all(|(passed, _)| !passed), "{verdicts:#?}");

    let fixed = source
        .replace("BUGGY = true", "BUGGY = false")
        .replace("require(late);", "require(late || !BUGGY); revert();");
    write(&root.join(SOURCE), fixed);
    let verdicts = forge_verdicts(root);
    assert_eq!(verdicts.len(), failures);
    assert!(verdicts.iter().all(|(passed, _)| *passed), "{verdicts:#?}");
}

#[test]
fn medusa_project() {
    let own = ["property_on_time", "echidna_revert_when_late"];
    check(&["--config", "medusa.yaml"], "", &[("Tester", &HANDLERS), ("Tester", &own)]);
}

#[test]
fn echidna_project_with_the_optimizer() {
    let flags = ["--config", "echidna.yaml", "--contract", "Tester"];
    check(&flags, "optimizer = true", &[("Tester", &HANDLERS), ("Tester", &["announce"])]);
}

#[test]
fn foundry_project_through_the_ir() {
    // forge sends no ether.
    let handlers: Vec<_> = HANDLERS.into_iter().filter(|name| *name != "pay").collect();
    let own = ["invariant_on_time", "testFuzz_small"];
    let profile = "optimizer = true\nvia_ir = true\nassertions_revert = false";
    check(&["--config", "foundry.toml"], profile, &[("Suite", &handlers), ("Suite", &own)]);
}

#[test]
fn profits_and_takeovers_of_a_suite_that_only_sets_up() {
    let project = copy_of("profit/foundry");
    let root = project.path();
    let flags = ["--profit", "ether", "--profit", "Token", "--test-limit", "60000"];
    run(fuzz(root).args(flags).args(["--reproducer-dir", "test/repro"]), 7);
    let report = read_json(root, "report.json");
    for (name, steps) in [("profit(ether)", 1), ("profit(Token)", 2), ("takeover()", 1)] {
        let test = named(&report["tests"], &format!("Attacker.{name}"));
        assert_eq!(test["sequence"].as_array().map(Vec::len), Some(steps), "{test}");
    }
    let files = fs::read_dir(root.join("test/repro")).unwrap();
    let mut sources = files.map(|it| fs::read_to_string(it.unwrap().path()).unwrap());
    assert!(sources.any(|it| it.contains("//   Worst:  \"the senders gained 1000 of Token\"")));
    let verdicts = forge_verdicts(root);
    for reason in ["gained ether", "gained Token", "ran the attacker's code", "destroyed itself"] {
        assert!(verdicts.iter().any(|it| !it.0 && it.1.contains(reason)), "{verdicts:#?}");
    }
    let fixed = read(root, "src/Pool.sol").replace("BUGGY = true", "BUGGY = false");
    write(&root.join("src/Pool.sol"), fixed);
    assert!(forge_verdicts(root).iter().all(|(passed, _)| *passed));
    run(fuzz(root).args(flags), 0);
}

#[test]
fn an_edited_reproducer_stays() {
    let source = "contract C { function f(uint8 x) external { assert(x < 9); } }";
    let project = folder_with(&[("C.sol", source)]);
    let again = || run(fuzz(project.path()).args(["C.sol", "--reproducer-dir", "repro"]), 7);
    let files = || {
        Vec::from_iter(
            fs::read_dir(project.path().join("repro")).unwrap().map(|it| it.unwrap().path()),
        )
    };
    again();
    let [file] = &files()[..] else { panic!("one failure gives one file") };
    write(file, "mine");
    again();
    assert_eq!((files().len(), fs::read_to_string(file).unwrap().as_str()), (1, "mine"));
}

/// forge runs a project under the newest rules that its solc knows: Istanbul's, for 0.7.6.
#[test]
fn a_reproducer_runs_under_the_campaigns_rules_whatever_the_solc() {
    let source = "pragma solidity 0.7.6;
        contract Dial {
            uint256 level;
            function turn(uint256 x) public { level = x; }
            function echidna_low() public view returns (bool) {
                // Prague's precompile for BLS sums, and the PREVRANDAO that Echidna sets.
                (, bytes memory sum) = address(0x0b).staticcall(new bytes(256));
                return level < 10 && sum.length == 128 && block.difficulty == 42069;
            }
        }";
    let project = folder_with(&[("foundry.toml", "[profile.default]"), ("src/Dial.sol", source)]);
    let (root, solc) = (project.path(), solc_of("0.7.6"));
    let flags = ["src/Dial.sol", "--test-mode", "property", "--reproducer-dir", "test"];
    run(fuzz(root).env("MEDUSA_SOLC", &solc).args(flags), 7);
    let forge_test = || {
        let output = forge(root).env("FOUNDRY_SOLC", &solc).arg("test").output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let before = forge_test();
    assert!(before.contains("[FAIL: echidna_low() returned false]"), "{before}");
    write(&root.join("src/Dial.sol"), source.replace("level = x;", "level = x % 10;"));
    let after = forge_test();
    assert!(after.contains("[PASS] test_reproduce()"), "{after}");
}

#[test]
fn unmet_expectations_fail_under_forge() {
    let source = "pragma solidity ^0.8.20;
        interface Vm { function expectRevert(bytes calldata) external; function expectEmit() external; }
        contract Door {
            event Opened(uint8 key);
            function lock(uint8 key) external pure { require(key == 7, 'locked'); }
            function jam(uint8 key) external pure { revert(key == 7 ? 'jammed' : 'locked'); }
            function open(uint8 key) external { emit Opened(key == 7 ? 8 : key); }
        }
        contract Suite {
            Vm constant vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);
            Door door = new Door();
            event Opened(uint8 key);
            function test_lock(uint8 key) public { vm.expectRevert('locked'); door.lock(key); }
            function test_jam(uint8 key) public { vm.expectRevert('locked'); door.jam(key); }
            function test_open(uint8 key) public { vm.expectEmit(); emit Opened(key); door.open(key); }
        }";
    let config = "[profile.default]\nsolc = '0.8.28'";
    let project = folder_with(&[("foundry.toml", config), ("test/Suite.t.sol", source)]);
    run(fuzz(project.path()).args(["--reproducer-dir", "test/repro"]), 7);
    let verdicts = forge_verdicts(project.path());
    assert!(verdicts.len() == 3 && verdicts.iter().all(|(passed, _)| !passed), "{verdicts:#?}");
}

#[test]
fn a_call_that_reverts_leaves_no_warp_behind() {
    let source = "interface Vm { function warp(uint256) external; }
        contract C {
            uint256 count;
            function up() external {
                count++;
                // the fix
            }
            function property_early() external view returns (bool) {
                return count == 0 && block.timestamp < 1e15;
            }
        }";
    let project = folder_with(&[("foundry.toml", "[profile.default]"), ("src/C.sol", source)]);
    let root = project.path();
    run(fuzz(root).args(["src/C.sol", "--reproducer-dir", "test/repro"]), 7);
    assert!(matches!(&forge_verdicts(root)[..], [(false, _)]));
    let fix = "Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D).warp(1e15); revert();";
    write(&root.join("src/C.sol"), source.replace("// the fix", fix));
    run(fuzz(root).args(["src/C.sol", "--test-limit", "100"]), 0);
    assert!(matches!(&forge_verdicts(root)[..], [(true, _)]));
}

#[cfg(unix)]
#[test]
fn a_reproducer_builds_beside_a_contract_for_an_older_solc() {
    let source = "pragma solidity 0.4.25;
        contract Old {
            uint256 level;
            function turn(uint256 x) public { level = x; }
            function property_low() public view returns (bool) { return level < 10; }
        }";
    let project = folder_with(&[("foundry.toml", "[profile.default]"), ("src/Old.sol", source)]);
    let root = project.path();
    let flags = ["src/Old.sol", "--reproducer-dir", "test"];
    run(fuzz(root).env("MEDUSA_SOLC", solc_of("0.4.25")).args(flags), 7);
    for version in ["0.4.25", "0.8.28"] {
        let installed = root.join(format!(".svm/{version}/solc-{version}"));
        write(&installed, format!("#!/bin/sh\nexec {:?} \"$@\"\n", solc_of(version)));
        crate::support::make_executable(&installed);
    }
    let mut forge = forge(root);
    let output = forge.env_remove("FOUNDRY_SOLC").env("HOME", root).arg("test").output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(printed.contains("[FAIL: property_low() returned false]"), "{printed}");
}

#[test]
fn a_failure_that_needs_prank_here_gets_no_foundry_test() {
    let source = "interface Vm { function prankHere(address) external; }
        contract C {
            function visit() external {
                Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D).prankHere(address(7));
                assert(msg.sender != address(7));
            }
        }";
    let project = folder_with(&[("C.sol", source)]);
    let output =
        fuzz(project.path()).args(["C.sol", "--reproducer-dir", "repro"]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("forge lacks `prankHere`"));
    assert!(!project.path().join("repro").exists());
}

#[test]
fn a_reproducer_fails_under_the_defaults_of_foundry_1_8() {
    let dial = "contract Dial {
            address public owner = msg.sender;
            uint256 public level;
            function turn() external { require(msg.sender == tx.origin); level++; }
        }";
    let suite = "import {Dial} from '../src/Dial.sol';
        contract Suite {
            Dial dial;
            function setUp() external { dial = new Dial(); require(dial.owner() == address(this)); }
            function invariant_low() external view { require(dial.level() < 2, 'high'); }
        }";
    let config = "[profile.default]\nisolate = true\ndynamic_test_linking = true";
    let project =
        folder_with(&[("foundry.toml", config), ("src/Dial.sol", dial), ("test/S.t.sol", suite)]);
    let root = project.path();
    run(fuzz(root).args(["--reproducer-dir", "test/repro"]), 7);
    let output = forge(root).args(["test", "--mt", "test_reproduce"]).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("[FAIL: high] test_reproduce()"), "{printed}");
}

#[test]
fn a_suite_that_deploys_through_a_script_is_reproduced() {
    let source = "interface Vm { function startBroadcast(uint256) external; function stopBroadcast() external; }
        contract Dial { uint256 public level; function turn() external { level++; } }
        contract Script {
            Vm constant vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);
            function run() external returns (Dial dial) {
                vm.startBroadcast(1);
                new Dial{salt: 0}().turn();
                dial = new Dial();
                vm.stopBroadcast();
            }
        }
        contract Suite {
            Dial dial;
            function setUp() external { dial = new Script().run(); }
            function excludeArtifacts() external pure returns (string[] memory names) {
                names = new string[](1);
                names[0] = 'Script';
            }
            function invariant_low() external view { require(dial.level() < 2, 'high'); }
        }";
    let project = folder_with(&[("foundry.toml", "[profile.default]"), ("test/S.t.sol", source)]);
    let root = project.path();
    run(fuzz(root).args(["--reproducer-dir", "test/repro"]), 7);
    let output = forge(root).args(["test", "--mt", "test_reproduce"]).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("[FAIL: high] test_reproduce()"), "{printed}");
}
