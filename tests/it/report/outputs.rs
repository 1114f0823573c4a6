//! The text results, the traces, and what happens when output cannot be written.

use std::process::Stdio;

use tempfile::TempDir;

use super::{fuzz, read, read_json, run};
use crate::support::{folder_with, write};

const SOURCE: &str = r#"pragma solidity ^0.8.0;
interface Vm { function label(address, string calldata) external; }
contract Inner {
    error Over(uint256 limit);
    constructor(uint256) {}
    function take(uint256 x) external pure returns (uint256) { if (x > 9) revert Over(9); return x; }
}
contract C {
    event Took(uint256 amount);
    Inner inner;
    function open() external {
        inner = new Inner(4);
        Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D).label(address(inner), "Pool");
    }
    function take(uint8 x) external {
        emit Took(inner.take(1));
        address(0x000000000000000000636F6e736F6c652e6c6f67).staticcall(abi.encodeWithSignature("log(string)", "hello"));
        try inner.take(x) {} catch {
            assert(false);
        }
    }
    function stuck() external view {
        require(msg.sender == address(1), "not the owner");
    }
}"#;

fn project(verbosity: u8) -> TempDir {
    let testing = format!("{{stopOnFailedTest: false, verbosity: {verbosity}}}");
    let fuzzing = format!(
        "targetContracts: [C], testLimit: 5000, revertReporterEnabled: true, testing: {testing}"
    );
    folder_with(&[("C.sol", SOURCE), ("medusa.yaml", &format!("fuzzing: {{{fuzzing}}}"))])
}

fn assert_in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("{part} is missing in\n{text}")).1
    });
}

#[test]
fn a_failure_has_medusas_lines_a_trace_and_its_source_line() {
    let project = project(1);
    let printed = run(fuzz(project.path()).args(["--junit-report", "out/junit.xml"]), 7);
    let parts = [
        "Fuzzer stopped, test results follow below ...\n⇾ [PASSED] Assertion Test: C.open()\n",
        "[FAILED] Assertion Test: C.take(uint8)\n",
        "Test for method \"C.take(uint8)\" resulted in an assertion failure after the following call sequence:\n",
        "[Call Sequence]\n1) C.open()() (block=1, time=1, gas=12500000, gasprice=",
        "2) C.take(uint8)(10) (",
        "value=0, sender=0x10000)\n[Execution Trace] of step 1\n => [call] C.open()\n",
        "[Execution Trace]\n => [call] C.take(x: 10)\n",
        "   => [call] Pool.take(x: 1) => [return (1)]\n   => [event] Took(1)\n",
        " => [revert (error: Over(9))]\n   => [panic: assertion failed]\n[Logs]\n > hello\n",
        "[Steps]\n1) C.open()  <- does the damage\n2) C.take(x: 10)\n",
        "[State Changes]\n C.inner: 0x0 -> Pool\n",
        "Location: C.sol:19\n      19 | assert(false);\nReplay: medusa replay ",
        "1 function(s) never succeeded:\n  C.stuck()",
        "100% reverted: not the owner\n    at C.sol:23: require(msg.sender",
        "Test summary: 2 test(s) passed, 1 test(s) failed\n",
    ];
    assert_in_order(&printed.stdout, &parts);
    let parts = [
        "[NOT STARTED] Assertion Test: C.open()",
        "[FAILED] Assertion Test: C.take(uint8)",
        "Replay: medusa replay ",
    ];
    assert_in_order(&printed.stderr, &parts);
    let parts = [
        "tests=\"3\"",
        "failures=\"1\"",
        "name=\"take(uint8)\" classname=\"C\"",
        "line=\"19\"",
        "<failure",
    ];
    assert_in_order(&read(project.path(), "out/junit.xml"), &parts);

    let stuck = || {
        let report = read_json(project.path(), "corpus/coverage/revert_report.json");
        report["contractRevertMetrics"]["C"]["functionRevertMetrics"]["stuck"]["revertReasonMetrics"]["not the owner"].clone()
    };
    assert_eq!((&stuck()["pct"], &stuck()["prevPct"]), (&1.0.into(), &0.0.into()));
    assert_eq!(run(fuzz(project.path()).arg("--quiet"), 7).stderr, "");
    assert_eq!(stuck()["prevPct"], 1.0);
}

#[test]
fn the_replay_command_repeats_the_flags_that_chose_the_project() {
    let project = folder_with(&[("my dir/C.sol", SOURCE)]);
    let printed = run(fuzz(project.path()).args(["my dir/C.sol", "--contract", "C"]), 7);
    assert_in_order(&printed.stdout, &["Replay: ", ".json --target 'my dir/C.sol' --contract C\n"]);
}

#[test]
fn verbosity_decides_which_frames_show() {
    let least = run(&mut fuzz(project(0).path()), 7).stdout;
    assert!(least.contains("[panic: assertion failed]") && !least.contains("Pool.take"), "{least}");
    let most = run(&mut fuzz(project(2).path()), 7).stdout;
    assert_in_order(
        &most,
        &["[creation] Inner.constructor(4)", "[call] vm.label(Pool, ", "Pool.take"],
    );
}

#[test]
fn a_failed_deployment_has_a_trace() {
    let source =
        "contract B { constructor() {\nrequire(false, 'no'); } }\ncontract A { B b = new B(); }";
    let project = folder_with(&[("A.sol", source)]);
    let printed = run(fuzz(project.path()).args(["A.sol", "--contract", "A"]), 6);
    let parts = ["Location: A.sol:2", "[creation] A.", "[creation] B.", "[revert ('no')]"];
    assert_in_order(&(printed.stdout + &printed.stderr), &parts);
}

#[test]
fn a_path_that_cannot_be_written_is_refused_at_once() {
    let project = project(1);
    for (flag, path) in [
        ("--junit-report", "C.sol/junit.xml"),
        ("--junit-report", "."),
        ("--junit-report", "report.json"),
        ("--reproducer-dir", "C.sol"),
    ] {
        let printed = run(fuzz(project.path()).args([flag, path]), 6);
        assert!(
            printed.stderr.contains(" path") && printed.stdout.is_empty(),
            "{}",
            printed.stderr
        );
    }
    assert_eq!(read(project.path(), "C.sol"), SOURCE);
}

#[test]
fn a_failing_report_hides_neither_the_others_nor_the_failure() {
    let project = project(1);
    write(&project.path().join("file"), "");
    let mut command = fuzz(project.path());
    command
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_STEP_SUMMARY", project.path().join("file/summary"));
    let printed = run(&mut command, 7);
    assert!(
        printed.stderr.contains("cannot write the step summary")
            && printed.stdout.contains("[FAILED]")
    );
    assert!(read(project.path(), "corpus/coverage/lcov.info").contains("SF:C.sol"));
}

#[cfg(unix)]
#[test]
fn a_report_on_stdout_follows_what_its_file_holds() {
    let project = project(1);
    write(&project.path().join("log"), "earlier\n");
    let log = std::fs::File::options().append(true).open(project.path().join("log")).unwrap();
    run(fuzz(project.path()).args(["--junit-report", "/dev/stdout"]).stdout(log), 7);
    assert_in_order(&read(project.path(), "log"), &["earlier", "Test summary", "<testsuites"]);
}

#[test]
fn closed_pipes_change_nothing() {
    let project = project(1);
    let mut child =
        fuzz(project.path()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop((child.stdout.take(), child.stderr.take()));
    assert_eq!(child.wait().unwrap().code(), Some(7));
    assert_eq!(read_json(project.path(), "report.json")["version"], 1);
}
