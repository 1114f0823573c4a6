//! The attacker's failures are shrunk and nested in reports, replay from their files, and fail under
//! forge until the bugs are fixed.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::Value;

use super::{assert_forge_verdicts, fuzz, marked, named, read, read_json, run};
use crate::command::{calls, medusa};
use crate::support::{copy_of, folder_with, solc, write};

const SOURCE: &str = "src/Victims.sol";

/// The names of the called functions, with inner calls in brackets.
fn outline(steps: &Value) -> String {
    let step = |step: &Value| {
        let name = step["function"].as_str().unwrap().split('(').next().unwrap();
        let inner = step.get("inner").map(|inner| format!("[{}]", outline(inner)));
        format!("{name}{}", inner.unwrap_or_default())
    };
    steps.as_array().unwrap().iter().map(step).join(" ")
}

#[test]
fn each_kind_of_callback_is_found_and_reproduced() {
    let project = copy_of("attacker");
    let root = project.path();
    let printed = run(fuzz(root).args(["--reproducer-dir", "test/repro"]), 7).stdout;
    let (source, report) = (read(root, SOURCE), read_json(root, "report.json"));
    let failed = report["tests"].as_array().unwrap().iter().filter(|it| it["status"] == "failed");
    let found = failed.clone().map(|it| (it["name"].as_str().unwrap(), outline(&it["sequence"])));
    let expected = [
        ("Bank.property_reserve_kept()", "pay leave[leave]"),
        ("Guarded.audit(uint256)", "notify[audit]"),
        ("Locks.property_shallow()", "enter[enter[enter]]"),
        ("Market.property_not_outvoted()", "flashLoan[vote]"),
        ("Pool.property_stakes_covered()", "lend[join]"),
        ("Shop.property_price_paid()", "buy[]"),
        ("Throne.property_refunds_made()", "claim claim[]"),
    ];
    assert_eq!(BTreeMap::from_iter(found), expected.map(|(name, it)| (name, it.to_owned())).into());

    let audit = named(&report["tests"], "Guarded.audit");
    assert_eq!(audit["location"], format!("{SOURCE}:{}", marked(&source, "// at audit")[0]));
    assert_eq!(calls(audit["sequence"][0]["inner"].as_array().unwrap()), ["audit(49374)"]);
    assert_eq!(named(&report["tests"], "Bank.property")["sequence"][0]["value"], "1");
    assert!(printed.contains("[call] attacker.receive{value: 1}()"), "{printed}");
    let others = |name| &named(&report["tests"], name)["otherFailures"];
    for name in ["Shop.property", "Market.property", "Locks.property"] {
        assert!(others(name).is_null(), "a call inside a callback is no other way: {printed}");
    }
    let line = "2.1) Bank.leave()";
    assert!(printed.contains(line), "{printed}");
    assert!(read(root, "corpus/coverage/coverage_report.html").contains(line));

    let files = failed.map(|it| it["file"].as_str().unwrap()).collect_vec();
    let replay =
        |exit| run(medusa(root).env("MEDUSA_SOLC", solc()).arg("replay").args(&files), exit);
    assert_eq!(replay(7).stdout.matches("still fails").count(), expected.len());
    assert_forge_verdicts(root, expected.len(), false);

    write(&root.join(SOURCE), source.replace("BUGGY = true", "BUGGY = false"));
    replay(0);
    assert_forge_verdicts(root, expected.len(), true);
}

/// `touch` has a guard against re-entry, whose revert `fail_on_revert` must not count.
#[test]
fn call_override_reproduces_for_a_suite() {
    let source = r#"
        interface Vm { function assertFalse(bool, string calldata) external pure; }
        contract Handler {
            bool busy;
            function touch() external { require(!busy); busy = true; payable(msg.sender).call(""); busy = false; }
            function check() external {
                Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D).assertFalse(busy, "re-entered");
                busy = false;
            }
            function halt() external { if (busy) assembly { invalid() } busy = false; }
        }
        contract Suite {
            function setUp() public { new Handler(); }
            function invariant_true() public {}
        }"#;
    let config = "[invariant]\nruns = 16\ndepth = 50\nfail_on_revert = true\ncall_override = true";
    let project = folder_with(&[("foundry.toml", config), ("test/Suite.sol", source)]);
    let root = project.path();
    run(fuzz(root).args(["--reproducer-dir", "test/repro"]), 7);
    let tests = &read_json(root, "report.json")["tests"];
    assert_eq!(named(tests, "Handler.touch")["status"], "passed");
    assert_eq!(named(tests, "Handler.check")["reason"], "re-entered");
    for name in ["check", "halt"] {
        let test = named(tests, &format!("Handler.{name}"));
        assert_eq!(outline(&test["sequence"]), format!("touch[{name}]"));
    }
    assert_forge_verdicts(root, 2, false);

    write(&root.join("test/Suite.sol"), source.replace("busy = true;", ""));
    assert_forge_verdicts(root, 2, true);
}
