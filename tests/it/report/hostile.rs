//! Users' text stays text in every format.

use super::{forge_verdicts, fuzz, named, read, read_json, run};
use crate::support::folder_with;

const SOURCE: &str = r#"pragma solidity ^0.8.0;
interface Vm { function label(address, string calldata) external; }
contract C {
    event Said(string);
    string constant TEXT = "<script>&]]>\"'`*/\n::error::x\r\x1b[2J\x00\u202e\uffff%0A";
    bytes raw = hex"ff3c623e";
    bool broken;

    function set(string calldata text) external {
        broken = keccak256(bytes(text)) == keccak256(bytes(TEXT));
    }

    function stuck() external view {
        revert(string.concat(TEXT, string(raw))); // </div><script>
    }

    function property_whole() external returns (bool) {
        Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D).label(address(this), TEXT);
        emit Said(TEXT);
        address(0x000000000000000000636F6e736F6c652e6c6f67).staticcall(abi.encodeWithSignature("log(string)", "::error::x"));
        require(!broken, string.concat(TEXT, string(raw))); // </code><script>
        return true;
    }
}"#;

#[test]
fn hostile_text_stays_text() {
    let config = "fuzzing: {testLimit: 5000, revertReporterEnabled: true, testing: {stopOnFailedTest: false}}";
    let path = "src/a &'b,%/C.sol";
    let project = folder_with(&[(path, SOURCE), ("medusa.yaml", config), ("foundry.toml", "")]);
    let root = &dunce::canonicalize(project.path()).unwrap();
    let mut command = fuzz(root);
    command.args([
        "--contract",
        "C",
        "--junit-report",
        "junit.xml",
        "--reproducer-dir",
        "test/repro",
    ]);
    command.env("GITHUB_ACTIONS", "true").env("GITHUB_WORKSPACE", root);
    let printed = run(command.env("GITHUB_STEP_SUMMARY", root.join("summary.md")), 7);

    let (junit, summary) = (read(root, "junit.xml"), read(root, "summary.md"));
    let page = read(root, "corpus/coverage/coverage_report.html");
    for text in [&printed.stdout, &printed.stderr, &junit, &summary, &page] {
        assert!(text.contains("::error::x"), "{text}");
        let is_raw =
            |it: char| (it.is_control() && it != '\n') || matches!(it, '\u{202e}' | '\u{ffff}');
        assert!(!text.contains(is_raw), "{text}");
    }
    for markup in [&junit, &page] {
        assert!(!markup.contains("<script") && !markup.contains("<b>") && !markup.contains("]]>"));
    }
    assert!(
        summary
            .lines()
            .filter(|line| line.contains("<script>"))
            .all(|line| line.starts_with("    "))
    );

    let lines = printed.stdout.lines().chain(printed.stderr.lines());
    let commands = Vec::from_iter(lines.filter(|line| line.trim_start().starts_with("::")));
    let [command] = commands[..] else { panic!("{commands:?}") };
    assert!(
        command
            .starts_with("::error file=src/a &'b%2C%25/C.sol,line=21,title=C.property_whole()::")
    );
    assert!(command.contains("%250A"), "{command}");

    let report = read_json(root, "report.json");
    let argument = &named(&report["tests"], "C.property_whole")["sequence"][0]["args"][0];
    assert_eq!(argument, "<script>&]]>\"'`*/\n::error::x\r\x1b[2J\x00\u{202e}\u{ffff}%0A");
    let reverts = read_json(root, "corpus/coverage/revert_report.json");
    assert_eq!(reverts["contractRevertMetrics"]["C"]["functionRevertMetrics"]["stuck"]["pct"], 1.0);
    let verdicts = forge_verdicts(root);
    assert!(
        matches!(&verdicts[..], [(false, reason)] if reason.contains("<script>")),
        "{verdicts:?}"
    );
}

#[test]
fn a_huge_message_is_cut_and_no_message_is_a_workflow_command() {
    let source = r###"contract C {
        error Huge(string text);
        event AssertionFailed(string text);
        function huge() internal pure returns (string memory) { return string(new bytes(1 << 20)); }
        function emits() external { emit AssertionFailed(huge()); }
        function property_string() external pure returns (bool) { revert(huge()); }
        function property_error() external pure returns (bool) { revert Huge(huge()); }
        function property_raw() external pure returns (bool) { assembly { revert(0, 1048576) } }
        function property_command() external pure returns (bool) { revert("a ###[error]b ##[group]"); }
    }"###;
    let config = "fuzzing:\n  testLimit: 20\n  transactionGasLimit: 100000000\n  blockGasLimit: 100000000\n  testing:\n    \
        stopOnFailedTest: false\n    assertionTesting: {failOnAssertionEvent: true}";
    let project = crate::support::folder_with(&[("C.sol", source), ("medusa.yaml", config)]);
    let run = crate::command::fuzz(project.path(), "--junit-report junit.xml");
    assert_eq!(run.failed().len(), 5, "{}", run.stderr);
    let junit = std::fs::read_to_string(project.path().join("junit.xml")).unwrap();
    for text in [run.stdout, run.stderr, run.report.to_string(), junit] {
        assert!(
            text.len() < 100_000 && !text.contains("##["),
            "{}",
            &text[..text.floor_char_boundary(5000)]
        );
    }
}
