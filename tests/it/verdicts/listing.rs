//! Every test that was found has a status in every report.

use itertools::Itertools;

use super::*;

const SUITES: &str = "interface Vm { function skip(bool) external; function prompt(string calldata) external; }
Vm constant vm = Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);
contract Handler { uint256 n; function f() external { n++; } function wide(uint8[9000] calldata) external { n++; } }
contract Asks {
    function test_fine(bool) public {}
    function test_atOnce(bool) public { vm.prompt(''); }
    function test_later(bool ask) public { if (ask) vm.prompt(''); }
    function test_skipped(bool) public { vm.skip(true); }
    function test_wide(uint8[9000] calldata) public {}
    function testFail_old(bool) public {}
}
contract Broken {
    function setUp() public pure { revert('no'); }
    function invariant_a() public {}
    function afterInvariant() public {}
    function test_b(bool) public {}
}
contract Partly {
    function setUp() public { new Handler(); }
    function invariant_runs() public {}
    function invariant_skips() public { vm.skip(true); }
    function invariant_takes(uint256) public {}
}";

#[test]
fn tests_that_do_not_run_are_listed_with_their_cause() {
    let project = foundry("", SUITES);
    let run = fuzz(project.path(), "--test-limit 2000 --junit-report junit.xml --coverage-dir cv");
    assert_exit(&run, 6);
    let expected = [
        ("Asks.testFail_old(bool)", "error", "forge has removed testFail*"),
        ("Asks.test_atOnce(bool)", "error", "Asks.test_atOnce(bool): the cheatcode `vm.prompt"),
        ("Asks.test_fine(bool)", "passed", ""),
        ("Asks.test_later(bool)", "error", "Asks.test_later(bool): the cheatcode `vm.prompt"),
        ("Asks.test_skipped(bool)", "not-run", "skipped"),
        ("Asks.test_wide(uint8[9000])", "error", "over 8192 words"),
        ("Broken.afterInvariant()", "error", "set"),
        ("Broken.invariant_a()", "error", "set"),
        ("Broken.test_b(bool)", "error", "set"),
        ("Handler.f()", "passed", ""),
        ("Handler.wide(uint8[9000])", "not-run", "over 8192 words"),
        ("Partly.invariant_runs()", "passed", ""),
        ("Partly.invariant_skips()", "not-run", "vm.skip"),
        ("Partly.invariant_takes(uint256)", "error", "no parameters"),
    ];
    let names =
        run.report["tests"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap());
    assert_eq!(names.sorted().collect_vec(), expected.map(|it| it.0));
    let read = |file| std::fs::read_to_string(project.path().join(file)).unwrap();
    let (junit, html) = (read("junit.xml"), read("cv/coverage_report.html"));
    for (name, status, reason) in expected {
        let test = run.test(name);
        assert_eq!(test["status"], status, "{test}");
        assert!(test["reason"].as_str().unwrap_or_default().contains(reason), "{test}");
        let (contract, function) = name.split_once('.').unwrap();
        assert!(
            junit.contains(&format!(r#"name="{function}" classname="{contract}""#)),
            "{name}: {junit}"
        );
        assert!(run.stdout.contains(&format!("Test: {name}")) && html.contains(name), "{name}");
    }
    assert_eq!(warnings(&run, "limit")[0]["function"], "Handler.wide(uint8[9000])");
}

#[test]
fn the_tests_of_a_contract_that_cannot_be_deployed_are_errors() {
    let project = plain(
        "contract C {
            constructor() { revert('no'); }
            function f() external {}
            function property_p() external pure returns (bool) { return true; }
        }",
    );
    let run = fuzz(project.path(), "C.sol");
    assert_exit(&run, 6);
    for (name, kind) in [("C.f()", "assertion"), ("C.property_p()", "property")] {
        assert_eq!(
            (&run.test(name)["status"], &run.test(name)["kind"]),
            (&"error".into(), &kind.into())
        );
        assert!(run.stdout.contains(name), "{}", run.stdout);
    }
}

#[test]
fn a_function_whose_calls_were_all_discarded_has_not_passed() {
    let project = plain(
        "interface Vm { function assume(bool) external; }
        contract C {
            function f() external {}
            function never() external { Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D).assume(false); }
        }",
    );
    assert_eq!(
        fuzz(project.path(), "C.sol --test-limit 500").test("C.never()")["status"],
        "not-run"
    );
}

#[test]
fn a_short_timeout_starves_no_quick_test() {
    let tests =
        (0..400).map(|it| format!("function testFuzz_{it}(uint256) public {{}}")).join("\n");
    let run = fuzz(foundry("", &format!("contract F {{ {tests} }}")).path(), "--timeout 1");
    assert_exit(&run, 0);
    assert!(run.stdout.contains("400 test(s) passed"), "{}", run.stdout);
}
