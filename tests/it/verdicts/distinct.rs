//! Each failing line is one failure, wherever the code that raises it is.

use itertools::Itertools;

use super::*;

/// Each failure of a test as its line and calls, sorted.
fn failures(run: &FinishedRun, test: &str) -> Vec<(u32, String)> {
    let first = run.test(test);
    let all = [first].into_iter().chain(first["otherFailures"].as_array().into_iter().flatten());
    let summaries = all.map(|failure| {
        let line = failure["location"].as_str().unwrap().rsplit(':').next().unwrap();
        let calls = crate::command::calls(failure["sequence"].as_array().unwrap());
        (line.parse().unwrap(), calls.join(" "))
    });
    summaries.sorted().collect()
}

const STRAIGHT_LINE: &str = "interface Vm { function assertNotEq(uint256, uint256) external pure; }
contract Base {
    function assertNotEq(uint256 a, uint256 b) internal pure {
        Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D).assertNotEq(a, b);
    }
}
contract Handler is Base {
    uint256 public last;
    function go(uint256 x) external {
        assertNotEq(x % 2, 1);
        assertNotEq(x, 600);
        assertNotEq(x, 70000);
        last = x;
    }
}
contract Suite is Base {
    Handler h;
    function setUp() public { h = new Handler(); }
    function invariant_odd() public view {
        assertNotEq(h.last(), 2);
        assertNotEq(h.last(), 8);
    }
}";

#[test]
fn a_frequent_assertion_hides_no_rare_one_in_the_same_helper() {
    for config in ["", "optimizer = true", "assertions_revert = false"] {
        let run = fuzz(foundry(config, STRAIGHT_LINE).path(), "--test-limit 30000");
        let lines = |test| {
            failures(&run, test)
                .into_iter()
                .map(|(line, calls)| format!("{line} {calls}"))
                .join(", ")
        };
        assert_eq!(lines("Handler.go(uint256)"), "12 go(1), 13 go(600), 14 go(70000)", "{config}");
        assert_eq!(lines("Suite.invariant_odd()"), "22 go(2), 23 go(8)", "{config}");
    }
}

#[test]
fn one_line_is_one_failure_on_any_path() {
    let project = plain(
        "contract C {
        function t(bool ok) internal pure { assert(ok); }
        function check(uint256 y) internal pure { t(y < 5); }
        function go(uint256 x) external pure {
            for (uint256 i; i < x % 4; i++) t(true);
            if (x % 3 == 0) check(x); else check(x / 2);
        }
    }",
    );
    let run = fuzz(project.path(), "C.sol --test-mode assertion --test-limit 5000");
    assert_eq!(failures(&run, "C.go(uint256)"), [(5, "go(6)".to_owned())]);
}

#[test]
fn a_failure_of_replaced_code_names_the_address() {
    let run = fuzz(crate::support::copy_of("cases/code-replaced").path(), "");
    let pay = run.test("V1.pay(uint256)");
    let (reason, address) = (pay["reason"].as_str().unwrap(), &pay["sequence"][0]["target"]);
    assert!(reason.to_lowercase().contains(&address.as_str().unwrap().to_lowercase()), "{pay}");
}

#[test]
fn a_handler_that_reverts_on_its_first_draw_gets_another() {
    let project = foundry(
        "",
        "interface Vm { function randomUint() external returns (uint256); }
        contract Handler {
            bool public lucky;
            function draw() external {
                require(Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D).randomUint() % 16 == 5);
                lucky = true;
            }
        }
        contract Suite {
            Handler h;
            function setUp() public { h = new Handler(); }
            function targetSenders() public pure returns (address[] memory all) {
                (all = new address[](1))[0] = address(0x10000);
            }
            function invariant_unlucky() public view { require(!h.lucky()); }
        }",
    );
    let calls = fuzz(project.path(), "--test-limit 2000").calls("Suite.invariant_unlucky()");
    assert!(calls.len() > 1, "the first draw must revert for this to show anything: {calls:?}");
}
