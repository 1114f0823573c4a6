//! Seeds from unit tests, and seeds that the user writes.

use std::collections::BTreeSet;
use std::net::TcpListener;

use serde_json::json;

use crate::command::{FinishedRun, fuzz, run};
use crate::support::{copy_of, folder_with, write};

#[test]
fn unit_tests_give_seeds_within_the_limits_and_act_on_nothing_else() {
    let project = copy_of("seeds");
    let (root, node) = (project.path(), TcpListener::bind("127.0.0.1:0").unwrap());
    write(&root.join("node.txt"), format!("http://{}", node.local_addr().unwrap()));
    let without = fuzz(root, "--test-limit 20000 --without seeds");
    assert_eq!(without.exit, 0, "{}", without.stdout);

    let found = fuzz(root, "--test-limit 80000");
    let failed =
        ["FromOther", "FromOwnFile", "ThroughHandler"].map(|it| format!("{it}.invariant_shut()"));
    assert_eq!(found.failed(), BTreeSet::from_iter(failed.iter().map(String::as_str)));
    assert_eq!(found.calls("FromOwnFile.invariant_shut()"), ["say(open sesame)"]);
    assert_eq!(found.test("WithinLimits.invariant_shut()")["status"], "passed");
    assert!(!root.join("written").exists() && !root.join("touched").exists());
    node.set_nonblocking(true).unwrap();
    assert!(node.accept().is_err());
}

const SAFE: &str = "contract Other {}
contract Safe {
    struct Key { uint256 big; int8 small; address who; }
    Other other = new Other();
    uint256 stage;
    uint256 since = block.timestamp;
    function pay() external payable { if (msg.value == 1 ether && msg.sender == address(0x20000)) stage = 1; }
    function turn(uint256) external {}
    function turn(Key calldata key, bytes[] calldata notes) external {
        uint256 mixed = uint256(sha256(abi.encode(key.big, key.small, notes)));
        if (stage == 1 && key.who == address(other) && block.timestamp >= since + 60 && mixed == MIXED) stage = 2;
    }
    function off() external {}
    function property_shut() external view returns (bool) { return stage < 2; }
}";

fn with_seeds(files: &[(&str, &str)]) -> (tempfile::TempDir, FinishedRun) {
    let mixed = "uint256(sha256(abi.encode(uint256(1e30 + 1), int8(-3), expected())))";
    let helper = "function expected() pure returns (bytes[] memory all) { all = new bytes[](1); all[0] = hex'beef'; }";
    let source = format!("{helper}\n{}", SAFE.replace("MIXED", mixed));
    let config = "fuzzing: {targetContracts: [Safe], corpusDirectory: corpus, testing: {excludeFunctionSignatures: ['Safe.off()']}}";
    let project =
        folder_with(&[&[("Safe.sol", &*source), ("medusa.yaml", config)], files].concat());
    let run = fuzz(project.path(), "Safe.sol --test-limit 1");
    (project, run)
}

#[test]
fn a_written_seed_has_plain_arguments_and_defaults() {
    let plain = "\u{feff}{\"steps\": [\r\n
        {\"function\": \"Safe.pay\", \"Value\": 1e18, \"sender\": 0x20000, \"_comment\": \"2 steps\"},
        {\"time_delay\": 60},
        {\"function\": \"turn\", \"args\": [[1000000000000000000000000000001, -3, \"Other\"], [\"0xbeef\"]]}]}";
    let key =
        json!({"big": "0xc9f2c9cd04674edea40000001", "small": -3, "who": "DeployedContract:Other"});
    let nested = json!({"version": 1, "steps": [
        {"call": {"contract": "Safe", "function": "pay()", "args": [], "value": "1e18", "sender": "0x20000"}},
        {"timeDelay": 60, "call": {"contract": "Safe", "function": "turn", "args": {"key": key, "notes": ["beef"]}}},
    ]});
    let mut reported = String::new();
    for (path, text) in
        [("corpus/seeds/a.json", plain), ("corpus/sequences/b.json", &nested.to_string())]
    {
        let (project, found) = with_seeds(&[(path, text)]);
        assert_eq!(found.exit, 7, "{path}: {}", found.stderr);
        assert_eq!(found.test("Safe.property_shut()")["foundAtCall"], 0);
        reported = found.test("Safe.property_shut()")["sequence"].to_string();
        for command in ["prune", "clean"] {
            assert_eq!(run(project.path(), &format!("corpus {command} --apply")).exit, 0);
        }
        assert_eq!(run(project.path(), &format!("replay {path}")).exit, 7);
    }
    assert_eq!(with_seeds(&[("corpus/seeds/c.json", &reported)]).1.exit, 7);
}

#[test]
fn a_bad_seed_is_named_with_its_step_and_the_cause() {
    let cases = [
        (
            r#"{"function": "Save.pay"}"#,
            "step 2: no compiled contract is named Save; did you mean Safe?",
        ),
        (r#"{"function": "Safe.pai"}"#, "step 2: Safe has no function pai; did you mean pay()?"),
        (r#"{"function": "off"}"#, "step 2: Safe.off() is not fuzzed"),
        (r#"{"function": "turn"}"#, "step 2: the function may be Safe.turn("),
        (r#"{"function": "turn(uint256)"}"#, "step 2: Safe.turn(uint256): give 1 value"),
        (r#"{"function": "turn", "args": [1.5]}"#, "step 2: Safe.turn(uint256): item 0: "),
        (
            r#"{"function": "turn", "args": [1], "value": 1}"#,
            "step 2: Safe.turn(uint256) takes no value",
        ),
        (r#"{"function": "pay", "from": 1}"#, "step 2: there is no key \"from\""),
        (r#"{"function": "pay", "instance": 1}"#, "step 2: instance: give a number below 1"),
        (
            r#"{"function": "pay", "sender": "0x77"}"#,
            "step 2: 0x0000000000000000000000000000000000000077 may not send",
        ),
        (
            r#"{"function": "pay", "value": 1e70}"#,
            "step 2: its value, gas price or delay is beyond",
        ),
        (r#"{"function": "pay",}"#, "not a valid sequence file: "),
    ];
    let files = cases.iter().enumerate().map(|(index, (step, _))| {
        (
            format!("corpus/seeds/{index}.json"),
            format!(r#"{{"steps": [{{"function": "pay"}}, {step}]}}"#),
        )
    });
    let files = Vec::from_iter(files);
    let (_, found) =
        with_seeds(&Vec::from_iter(files.iter().map(|(path, text)| (&**path, &**text))));
    assert_eq!(found.exit, 0, "{}", found.stderr);
    for (index, (_, cause)) in cases.iter().enumerate() {
        let name = format!("{}{index}.json", std::path::MAIN_SEPARATOR);
        let line = found.stderr.lines().find(|line| line.contains(&name));
        assert!(line.is_some_and(|line| line.contains(cause)), "{cause}: {}", found.stderr);
    }
    let warnings = found.report["warnings"].as_array().unwrap();
    assert_eq!(warnings.iter().filter(|it| it["kind"] == "unusable-seed").count(), cases.len());
}
