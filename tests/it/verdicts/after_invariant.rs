//! `afterInvariant` is judged where forge judges it.

use super::*;

const HOOK: &str = "Suite.afterInvariant()";

fn suite(config: &str, handlers: &str, hook: &str) -> TempDir {
    let source = format!(
        "contract Handler {{ uint256 public a; uint256 public b; {handlers} }}
        contract Suite {{
            Handler h;
            function setUp() public {{ h = new Handler(); }}
            function invariant_nothing() public pure {{}}
            function afterInvariant() public view {{ {hook} }}
        }}"
    );
    foundry(&format!("[invariant]\n{config}"), &source)
}

#[test]
fn a_saved_failure_lasts_until_the_handler_is_fixed() {
    let handlers = "function go(uint256) external { require(false); a++; }";
    let project = suite("runs = 4", handlers, "require(h.a() > 0, 'no call succeeded');");
    let broken = fuzz(project.path(), "");
    assert_exit(&broken, 7);
    assert_eq!(broken.calls(HOOK), [""; 0]);
    let replay = format!("replay {}", broken.test(HOOK)["file"].as_str().unwrap());
    assert_exit(&run(project.path(), &replay), 7);
    assert_eq!(fuzz(project.path(), "--test-limit 1").test(HOOK)["foundAtCall"], 0);

    edit(project.path(), "test/S.t.sol", "require(false);", "");
    assert_exit(&run(project.path(), &replay), 0);
    let fixed = fuzz(project.path(), "");
    assert_exit(&fixed, 0);
    assert_eq!(fixed.warnings("stale-failure"), 0);
}

#[test]
fn a_saved_failure_from_before_a_handler_was_added_raises_no_alarm() {
    let project = suite("runs = 4", "function f() external { a++; }", "require(h.b() > 0);");
    assert_exit(&fuzz(project.path(), ""), 7);
    edit(
        project.path(),
        "test/S.t.sol",
        "function f()",
        "function g() external { b++; } function f()",
    );
    let fixed = fuzz(project.path(), "");
    assert_exit(&fixed, 0);
    assert_eq!(warnings(&fixed, "stale-failure")[0]["test"], HOOK);
}

#[test]
fn a_bug_that_calls_cause_is_replayed_at_another_depth() {
    let handlers = "function f(uint8 x) external { if (x == 3) a = 1; }";
    let project = suite("runs = 8\ndepth = 200", handlers, "require(h.a() == 0);");
    assert_eq!(fuzz(project.path(), "").calls(HOOK), ["f(3)"]);
    edit(project.path(), "foundry.toml", "depth = 200", "depth = 300");
    assert_eq!(fuzz(project.path(), "--test-limit 1").test(HOOK)["foundAtCall"], 0);
}

#[test]
fn shrinking_a_real_failure_does_not_trip_a_guard() {
    let handlers =
        "function f() external { a++; } function g(uint8 x) external { if (x == 3) b++; }";
    let hook = "require(h.a() > 0, 'vacuous'); require(h.b() == 0, 'bug');";
    let found = fuzz(suite("runs = 16\ndepth = 100", handlers, hook).path(), "");
    assert_eq!(found.test(HOOK)["reason"], "reverted: bug");
    assert_eq!(found.test(HOOK)["otherFailures"], Value::Null);
}

#[test]
fn every_run_has_the_full_depth_whatever_is_discarded_and_however_many_work() {
    let source = "function f(bool keep) external {
        (bool kept, bytes memory why) = 0x7109709ECfa91a80626fF3989D68f67F5b1DD12D.call(
            abi.encodeWithSignature('assume(bool)', keep));
        if (!kept) assembly { revert(add(why, 32), mload(why)) }
        a++;
    }";
    let project = suite("runs = 2\ndepth = 300", source, "require(h.a() == 300);");
    for workers in [1, 8] {
        let passed = fuzz(project.path(), &format!("--workers {workers}"));
        assert_eq!(passed.test(HOOK)["status"], "passed", "{}", passed.stdout);
    }
    let short = fuzz(project.path(), "--test-limit 100");
    assert_eq!((short.exit, &short.test(HOOK)["status"]), (0, &"not-run".into()));
    // The limit covers a run, but the discarded calls use it up.
    let spent = fuzz(project.path(), "--test-limit 310");
    assert_eq!((spent.exit, &spent.test(HOOK)["status"]), (6, &"error".into()));
}
