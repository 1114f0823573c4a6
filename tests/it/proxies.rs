//! Calls through proxies, and the filters that keep them from being made.

use std::collections::BTreeSet;

use crate::command::{FinishedRun, fuzz, run};
use crate::support::{copy_of, forge, write};

#[test]
fn suites_fail_through_each_kind_of_proxy_unless_they_filter_it() {
    let project = copy_of("proxies");
    let root = project.path();
    let found = fuzz(root, "--reproducer-dir test/repro");
    assert_eq!(found.exit, 7, "{}", found.stderr);
    let mut failures = 0;
    for test in found.report["tests"].as_array().unwrap() {
        let name = test["name"].as_str().unwrap();
        if !name.starts_with("Fails") {
            assert_eq!(test["status"], "passed", "{test}");
            continue;
        }
        let steps = test["sequence"].as_array().unwrap_or_else(|| panic!("{test}"));
        assert_eq!(steps.len(), 1 + usize::from(name.starts_with("FailsAfter")), "{test}");
        assert_eq!(found.calls(name).last().unwrap(), "hit(3)", "{test}");
        assert_eq!(steps.last().unwrap()["contract"], "Logic", "{test}");
        failures += 1;
    }
    assert_eq!(failures, 12);
    assert!(found.stdout.contains(") through BeaconProxy at 0x"), "{}", found.stdout);
    assert!(!found.stderr.contains("has no function"), "{}", found.stderr);

    for suite in ["FailsClone", "FailsAfterCut", "FailsAfterCreation"] {
        let file = found.test(&format!("{suite}.invariant_whole()"))["file"].as_str().unwrap();
        assert_eq!(run(root, &format!("replay {file}")).exit, 7, "{suite}");
    }
    let forged = forge(root).args(["test", "--match-test", "test_reproduce"]).output().unwrap();
    let printed = String::from_utf8_lossy(&forged.stdout);
    assert!(printed.contains("0 tests passed, 12 failed"), "{printed}");
}

fn configured(file: &str, config: &str, contract: &str) -> FinishedRun {
    let project = copy_of("proxies");
    std::fs::remove_file(project.path().join("foundry.toml")).unwrap();
    write(&project.path().join(file), config);
    fuzz(project.path(), &format!("test/Configured.sol --contract {contract} --test-limit 3000"))
}

#[test]
fn a_config_filters_a_forwarded_function_by_either_name() {
    let (low, check) = ("Outer.echidna_low()", "Inner.check()");
    for (filter, failed) in [
        ("", &[low, check][..]),
        ("excludeFunctionSignatures: ['Inner.setFee(uint256)']", &[]),
        ("excludeFunctionSignatures: ['Outer.setFee(uint256)']", &[]),
        ("targetFunctionSignatures: ['Outer.check()']", &[]),
        ("targetFunctionSignatures: ['Inner.setFee(uint256)']", &[low]),
    ] {
        let config = format!("fuzzing: {{testing: {{stopOnFailedTest: false, {filter}}}}}");
        let run = configured("medusa.yaml", &config, "Outer");
        assert_eq!(run.failed(), BTreeSet::from_iter(failed.iter().copied()), "{filter}");
        assert!(!run.report.to_string().contains("echidna_of_inner"), "{filter}");
        assert!(!run.stdout.contains("no longer") && !run.stderr.contains("match no"), "{filter}");
    }
    let run = configured("echidna.yaml", "testMode: property", "Outer");
    assert_eq!(run.calls(low), ["setFee(5)"]);
}

#[test]
fn a_function_argument_names_a_deployed_function() {
    let run = configured("echidna.yaml", "testMode: property", "Pointed");
    let price = &alloy_primitives::keccak256("price()").to_string()[2..10];
    assert!(run.calls("Pointed.echidna_unpriced()")[0].ends_with(&format!("{price})")));
}
