//! How a campaign spends its calls.

use crate::command::fuzz;
use crate::support::{copy_of, folder_with, solc, write};

const SUITES: &str = r#"
pragma solidity ^0.8.20;

contract Handler {
    uint256 public count;
    function bump() external { count += 1; }
    function refuse() external { count = 0; revert("no"); }
}

contract Busy {
    Handler handler;
    function setUp() public { handler = new Handler(); }
    function invariant_holds() public pure {}
    function afterInvariant() public view { require(handler.count() > 0, "idle"); }
}

contract Even {
    Handler handler;
    function setUp() public { handler = new Handler(); }
    function invariant_holds() public pure {}
    function afterInvariant() public view { require(handler.count() % 2 == 0, "odd"); }
}
"#;

#[test]
fn after_invariant_sees_only_full_runs_and_the_suites_share_the_limit() {
    let config = format!("[profile.default]\nsolc = {:?}\n[invariant]\ndepth = 100\n", solc());
    let folder = folder_with(&[("foundry.toml", &config), ("test/Suites.t.sol", SUITES)]);
    // The second run replays the first one's corpus, which has sequences of one reverting call.
    for replays in [false, true] {
        let run = fuzz(folder.path(), "--test-limit 20000");
        assert_eq!(Vec::from_iter(run.failed()), ["Even.afterInvariant()"]);
        assert_eq!(run.calls("Even.afterInvariant()"), ["bump()"]);
        assert_eq!(run.test("Even.afterInvariant()")["foundAtCall"] == 0, replays);
        assert_eq!(run.report["stats"]["calls"], 20000);
    }
}

#[test]
fn saved_failures_are_replayed_when_nothing_can_be_called() {
    let source = "pragma solidity ^0.8.20; contract Clock { uint256 start = block.timestamp;
        function fuzz_young() public view returns (bool) { return block.timestamp < start + 5000; } }";
    let config = |delay| {
        format!(
            "fuzzing: {{blockTimestampDelayMax: {delay}, corpusDirectory: corpus}}
compilation: {{platformConfig: {{target: Clock.sol}}}}"
        )
    };
    let folder = folder_with(&[("Clock.sol", source)]);
    // A hundred random waits of up to 51 seconds fall short, so the second run needs the saved one.
    for delay in [10_000, 51] {
        write(&folder.path().join("medusa.yaml"), config(delay));
        let run = fuzz(folder.path(), "--test-limit 100");
        assert_eq!(Vec::from_iter(run.failed()), ["Clock.fuzz_young()"], "{}", run.stderr);
    }
}

#[cfg(unix)]
#[test]
fn nothing_passes_on_a_command_that_hangs() {
    let source = r#"pragma solidity ^0.8.20;
        interface Vm { function ffi(string[] calldata) external returns (bytes memory); }
        contract Hang {
            uint256 calls;
            function step() external {
                if (++calls < 3) return;
                string[] memory command = new string[](2);
                (command[0], command[1]) = ("sleep", "9999");
                Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D).ffi(command);
            }
        }"#;
    let config = "fuzzing: {chainConfig: {cheatCodes: {enableFFI: true}}}
compilation: {platformConfig: {target: Hang.sol}}";
    let folder = folder_with(&[("Hang.sol", source), ("medusa.yaml", config)]);
    let run = fuzz(folder.path(), "--timeout 2");
    assert_eq!(run.exit, 6, "{}", run.stderr);
    assert!(run.stderr.contains("look for one that hangs"), "{}", run.stderr);
}

#[test]
fn discarded_calls_do_not_use_up_forges_runs() {
    let source = "pragma solidity ^0.8.20; interface Vm { function assume(bool) external pure; }
        contract Picky { function testRare(uint256 x) public pure {
            Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D).assume(keccak256(abi.encode(x))[0] < 0x04);
        } }";
    let config = format!("[profile.default]\nsolc = {:?}\n[fuzz]\nruns = 50\n", solc());
    let folder = folder_with(&[("foundry.toml", &config), ("test/Picky.t.sol", source)]);
    let run = fuzz(folder.path(), "");
    let count = |name: &str| run.report["stats"][name].as_u64().unwrap();
    assert_eq!(run.exit, 0, "{}", run.stderr);
    // The guided calls are at least as many as the runs.
    assert!((100..=450).contains(&(count("calls") - count("reverts"))), "{}", run.stdout);
}

#[test]
fn deep_states_are_reached_and_only_with_their_techniques() {
    let folder = copy_of("techniques");
    for (name, technique) in [
        ("Funding", Some("prerequisites")),
        ("Swallowed", Some("prerequisites")),
        ("Rehearsed", Some("contexts")),
        ("Committee", None),
        ("Spoiled", None),
    ] {
        let failed = |more: String| {
            let flags =
                format!("Deep.sol --contract {name} --corpus-dir {name}{} {more}", more.len());
            let run = fuzz(folder.path(), &format!("{flags} --shrink-limit 0 --fail-fast"));
            Vec::from_iter(run.failed().into_iter().map(|test| test.to_string()))
        };
        assert_eq!(failed("--test-limit 5000000".into()), [format!("{name}.property_holds()")]);
        if let Some(technique) = technique {
            assert_eq!(failed(format!("--test-limit 60000 --without {technique}")), [""; 0]);
        }
    }
}

#[test]
fn each_technique_solves_its_puzzle() {
    let folder = copy_of("techniques");
    for name in ["Dials", "Limit", "Roster", "Replay", "Crowd", "Relay", "Ticks"] {
        let flags = format!("Puzzles.sol --contract {name} --test-limit 3000000 --shrink-limit 0");
        let run = fuzz(folder.path(), &format!("{flags} --fail-fast"));
        assert_eq!(Vec::from_iter(run.failed()), [format!("{name}.property_holds()")]);
    }
}
