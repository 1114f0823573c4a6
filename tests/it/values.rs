//! The cheatcodes that compute values or use files give what they give in forge.

use crate::command::fuzz;
use crate::support::{copy_of, folder_with, forge};

#[test]
fn suites_pass_here_and_in_forge() {
    let folder = copy_of("cheatcodes/values");
    let run = fuzz(folder.path(), "");
    assert_eq!(run.exit, 0, "{}{}", run.stdout, run.stderr);
    let tests = run.report["tests"].as_array().unwrap();
    assert!(tests.iter().all(|test| test["status"] == "passed"), "{}", run.stdout);

    // The other suites need Foundry 1.8, or what forge does not check.
    let folder = copy_of("cheatcodes/values");
    let theirs = forge(folder.path()).args(["test", "--nmc", "Newer|Stricter"]).output().unwrap();
    let printed = String::from_utf8_lossy(&theirs.stdout);
    let names = tests.iter().map(|test| test["name"].as_str().unwrap());
    let shared = names.filter(|name| !name.starts_with("Newer") && !name.starts_with("Stricter"));
    assert!(theirs.status.success(), "{printed}");
    assert_eq!(printed.matches("[PASS]").count(), shared.count(), "{printed}");
}

#[test]
fn the_timeout_ends_a_sleep() {
    let source = r#"
        interface Vm { function sleep(uint256) external; }
        contract Sleeper {
            function f() external {
                Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D).sleep(type(uint256).max);
            }
        }"#;
    let run = fuzz(folder_with(&[("Sleeper.sol", source)]).path(), "Sleeper.sol --timeout 2");
    assert_eq!(run.exit, 6, "{}", run.stderr);
    assert!(run.stderr.contains("it was waiting in `vm.sleep`"), "{}", run.stderr);
}
