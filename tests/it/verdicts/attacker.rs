//! What the attacker may and may not do.

use medusa::Attacker;
use medusa::alloy_primitives::{Address, U256, address, hex, keccak256};
use serde_json::{Value, json};

use crate::command::{calls, fuzz, run};
use crate::support::{folder_with, write};

const SOURCE: &str = r#"
    contract Door {
        event AssertionFailed(string);
        bool open;
        bool robbed;
        uint256 depth;
        uint256 deepest;
        function knock() external { open = true; msg.sender.call(""); open = false; }
        function rob() external { robbed = robbed || open; }
        function look() external { if (open) emit AssertionFailed("open"); }
        function descend() external {
            if (++depth > deepest) deepest = depth;
            msg.sender.call("");
            depth--;
        }
        function property_safe() external view returns (bool) { return !robbed; }
        function property_closed() external view returns (bool) { return !open; }
        function optimize_depth() external view returns (int256) { return int256(deepest); }
    }"#;
const CONFIG: &str = "
compilation: {platform: solc, platformConfig: {target: Door.sol}}
fuzzing:
  testLimit: 20000
  testing:
    stopOnFailedTest: false
    assertionTesting: {failOnAssertionEvent: true}
";
const SAFE: &str = "Door.property_safe()";

#[test]
fn the_attacker_is_off_by_default_and_obeys_the_filters_and_the_depth() {
    let project = folder_with(&[("Door.sol", SOURCE), ("medusa.yaml", CONFIG)]);
    let root = project.path();
    assert_eq!(fuzz(root, "--test-limit 2000").exit, 0);

    // The event belongs to the inner call alone, and no property is judged inside a callback.
    let attacked = fuzz(root, "--attacker --corpus-dir corpus --test-limit 100000");
    assert_eq!(attacked.failed(), ["Door.look()", SAFE].into());
    assert_eq!(attacked.test("Door.optimize_depth()")["value"], "9");
    let file = attacked.test(SAFE)["file"].as_str().unwrap();
    let reloaded = fuzz(root, "--attacker --corpus-dir corpus --workers 2 --test-limit 1");
    assert_eq!(reloaded.test(SAFE)["sequence"], attacked.test(SAFE)["sequence"]);

    let unflagged = run(root, &format!("replay {file}"));
    assert!(unflagged.stderr.contains("it needs --attacker"), "{}", unflagged.stderr);

    write(
        &root.join("medusa.yaml"),
        format!("{CONFIG}    excludeFunctionSignatures: [Door.rob()]"),
    );
    let filtered = fuzz(root, "--attacker --corpus-dir corpus --test-limit 5000");
    assert_eq!(filtered.failed(), ["Door.look()"].into());
    assert_eq!(filtered.report["warnings"][0]["kind"], "stale-failure");
    let refused = run(root, &format!("replay --attacker {file}"));
    assert!(refused.stderr.contains("the inner call Door.rob()"), "{}", refused.stderr);
}

const TANGLE: &str = r#"
    contract Tangle {
        bool open;
        uint256 level;
        bool broken;
        function knock(uint256) external { open = true; msg.sender.call(""); open = false; }
        function raise(uint256 by) external { level += by; }
        function smash(uint256 force) external payable {
            broken = broken || open && level > 5 && force > 100 && msg.value > 2;
        }
        function property_whole() external view returns (bool) { return !broken; }
    }"#;

/// A saved call to `Tangle`, in whose callback the attacker makes `inner` and returns junk.
fn saved_call(name: &str, argument: u64, value: u64, inner: &[Value]) -> Value {
    const TARGET: Address = address!("0xA647ff3c36cFab592509E13860ab8c4F28781a66");
    let function = format!("{name}(uint256)");
    let data = [&keccak256(&function)[..4], &U256::from(argument).to_be_bytes::<32>()].concat();
    json!({"contract": "Tangle", "function": function, "target": TARGET, "value": value.to_string(),
        "sender": Attacker::FIXED.address, "calldata": hex::encode_prefixed(data),
        "callbacks": [{"calls": inner, "output": "0xabcdef"}]})
}

#[test]
fn inner_calls_are_deleted_hoisted_and_lowered() {
    let smash = saved_call("smash", 1 << 40, 1 << 50, &[]);
    let raises = [1, 77_777].map(|by| saved_call("raise", by, 0, &[]));
    let nested = saved_call("knock", 8, 0, &[raises[1].clone(), smash]);
    let outer = saved_call("knock", 9, 0, &[raises[0].clone(), nested]);
    let file = json!({"version": 2, "test": "Tangle.property_whole()", "steps": [{"call": outer}]});
    let project = folder_with(&[("Tangle.sol", TANGLE), ("found.json", &file.to_string())]);
    let flags = "--attacker --target Tangle.sol --json-report report.json";
    let shrunk = run(project.path(), &format!("shrink found.json {flags}"));
    assert_eq!(shrunk.calls("Tangle.property_whole()"), ["raise(6)", "knock(0)"]);
    let knock = &shrunk.test("Tangle.property_whole()")["sequence"][1];
    assert_eq!(calls(knock["inner"].as_array().unwrap()), ["smash(101)"]);
    assert_eq!(
        (&knock["inner"][0]["value"], &knock["callbacks"][0]["output"]),
        (&json!("3"), &json!("0x"))
    );
}

#[test]
fn the_lengths_and_items_of_an_output_are_solved() {
    let source = r#"
        interface Planner { function route() external returns (address[] memory, bytes memory); }
        contract Router {
            function go(Planner planner) external {
                (address[] memory path, bytes memory data) = planner.route();
                assert(path.length != 13 || path[12] != address(this) || data.length != 333 || data[9] != 0x42);
            }
        }"#;
    let project = folder_with(&[("Router.sol", source)]);
    let run = fuzz(project.path(), "Router.sol --attacker --test-limit 50000 --shrink-limit 0");
    assert_eq!(run.failed(), ["Router.go(address)"].into());
}
