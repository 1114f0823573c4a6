//! What a timeout does to a set-up that is endless, or only slow.

use super::*;
use crate::support::solc;

const ENDLESS: &str = r#"
pragma solidity ^0.8.20;

function spin() pure { assembly { for {} 1 {} {} } }

contract Handler { uint256 count; function bump() external { count++; } }

contract EndlessSetUp {
    function setUp() public pure { spin(); }
    function invariant_holds() public pure {}
    function test_any(uint256) public pure {}
}

contract EndlessInvariant {
    function setUp() public { new Handler(); }
    function invariant_spins() public pure { spin(); }
}

contract Healthy {
    function setUp() public { new Handler(); }
    function invariant_holds() public pure {}
}
"#;

fn foundry_project(settings: &str, source: &str) -> TempDir {
    let config = format!("[profile.default]\nsolc = {:?}\n{settings}", solc());
    folder_with(&[("foundry.toml", &config), ("test/Suites.t.sol", source)])
}

#[test]
fn an_endless_set_up_is_named_and_takes_no_time_from_other_suites() {
    let project = foundry_project("gas_limit = 'max'", ENDLESS);
    let run = fuzz(project.path(), "--timeout 1");
    assert_eq!(run.exit, 6, "{}", run.stderr);
    for expected in [
        "EndlessSetUp.setUp() did not end within the timeout",
        "EndlessSetUp is not run, as its suite could not be set up",
        "EndlessInvariant.invariant_spins() did not end within the timeout",
    ] {
        assert_eq!(run.stderr.matches(expected).count(), 1, "{}", run.stderr);
    }
    assert_eq!(run.test("Healthy.invariant_holds()")["status"], "passed");
    // Its share is a quarter at least, since there are four campaigns.
    assert!(run.report["stats"]["seconds"].as_f64().unwrap() >= 0.25, "{}", run.report);
}

#[cfg(unix)]
#[test]
fn a_set_up_may_wait_for_a_command_past_the_timeout() {
    let source = r#"
pragma solidity ^0.8.20;
interface Vm { function ffi(string[] calldata) external returns (bytes memory); }
contract Handler { uint256 count; function bump() external { count++; } }
contract Patient {
    Handler handler;
    function setUp() public {
        handler = new Handler();
        string[] memory command = new string[](2);
        (command[0], command[1]) = ("sleep", "2.5");
        Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D).ffi(command);
    }
    function invariant_firstChild() public view {
        require(address(handler) == 0x5615dEB798BB3E4dFa0139dFa1b3D433Cc23b72f);
    }
}"#;
    let run = fuzz(foundry_project("ffi = true\ngas_limit = 'max'", source).path(), "--timeout 1");
    assert_eq!(run.exit, 0, "{}{}", run.stdout, run.stderr);
    assert!(run.report["stats"]["seconds"].as_f64().unwrap() >= 1.0, "{}", run.report);
}
