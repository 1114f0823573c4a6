//! One finding for each cause, its worst case, its text and proof, and the baseline.

use std::fs;

use itertools::Itertools;
use serde_json::Value;

use super::{assert_forge_verdicts, read};
use crate::command::{FinishedRun, calls, fuzz, run};
use crate::support::{copy_of, folder_with, forge, write};

const SOLVENT: &str = "Pot.property_solvent()";

fn failures<'a>(run: &'a FinishedRun, test: &str) -> Vec<&'a Value> {
    let first = run.test(test);
    [first].into_iter().chain(first["otherFailures"].as_array().into_iter().flatten()).collect()
}

/// The calls of each of a test's failures, sorted, with a star after a known failure's.
fn ways(run: &FinishedRun, test: &str) -> Vec<String> {
    let text = |it: &Value| {
        let star = if it["known"] == true { "*" } else { "" };
        calls(it["sequence"].as_array().unwrap()).join(" ") + star
    };
    failures(run, test).into_iter().map(text).sorted().collect()
}

#[test]
fn dust_hides_no_drain_and_both_stay_saved() {
    let project = copy_of("findings/ways");
    for seed in 1..=3 {
        let run =
            fuzz(project.path(), &format!("--contract Pot --seed {seed} --corpus-dir c{seed}"));
        assert_eq!(ways(&run, SOLVENT), ["arm(7) drain()", "dust()"]);
        let margins = failures(&run, SOLVENT).into_iter().map(|it| it["margin"].as_str());
        assert_eq!(margins.flatten().sorted().collect_vec(), ["1 wei short", "1000e18 short"]);
    }
    let again = fuzz(project.path(), "--contract Pot --corpus-dir c1 --test-limit 1");
    assert_eq!(ways(&again, SOLVENT), ["arm(7) drain()", "dust()"]);
    assert_eq!(fs::read_dir(project.path().join("c1/failures")).unwrap().count(), 2);
    assert_eq!(ways(&fuzz(project.path(), "--contract Pot --fail-fast"), SOLVENT).len(), 1);
}

#[test]
fn a_call_during_a_loan_is_another_cause_than_the_plain_call() {
    let run = fuzz(copy_of("findings/ways").path(), "--contract Desk");
    assert_eq!(ways(&run, "Desk.property_solvent()"), ["borrow(0)", "deposit(0)"]);
    assert!(run.stdout.contains("worst found: 1000000000000000000001 short"), "{}", run.stdout);
}

#[test]
fn one_cause_is_one_finding_with_its_worst_case_and_what_it_changed() {
    let run = fuzz(copy_of("findings/ways").path(), "--contract Bank");
    let [found] = failures(&run, "Bank.check()")[..] else { panic!("{}", run.stdout) };
    assert_eq!(found["damage"], 1);
    let worst = calls(found["worst"]["sequence"].as_array().unwrap());
    assert_eq!(worst[1..], ["withdraw(500000000000000000000)", "check()"]);
    for part in [
        "2) Bank.withdraw(amount: 10), after 2 days  <- does the damage\n3) Bank.check()\n",
        "[Execution Trace] of step 2\n => [call] Bank.withdraw(amount: 10)\n",
        "\n   => [call] Token.transfer(to: sender1, amount: 11)\n[Execution Trace]\n",
        "[State Changes]\n Token.balanceOf[Bank]: 1000e18 -> 1 less\n",
        "\n Bank.positions[sender1].open: false -> true\n",
        "\n Bank.users[0]: 0x0 -> sender1\n",
        " | assert( token.balanceOf(address(this)) >= owed )",
        "Margin: smallest: 1 wei short; worst found: 50e18 short\n[Worst Case]\n",
    ] {
        assert!(run.stdout.contains(part), "{part} is missing in\n{}", run.stdout);
    }
    assert!(!run.stdout.contains("[proxy call]"), "{}", run.stdout);
    let whole = fuzz(copy_of("findings/ways").path(), "--contract Bank --fail-fast -vvv");
    assert!(
        whole.stdout.contains("[proxy call] TokenImpl.transfer(to: sender1"),
        "{}",
        whole.stdout
    );
}

#[test]
fn each_form_of_comparison_has_its_margin_with_and_without_the_optimizer() {
    let project = copy_of("findings/ways");
    for flags in ["", "--solc-args=--optimize"] {
        let run = fuzz(project.path(), &format!("--contract Forms --test-limit 3000 {flags}"));
        for (function, least, worst) in [
            ("plain(uint8)", "1 over", "155 over"),
            ("strict(uint8)", "1 short", "155 short"),
            ("signed(int8)", "1 short", "27 short"),
            ("negated(uint8)", "1 over", "155 over"),
            ("helped(uint8)", "1 over", "155 over"),
            ("equal(uint8)", "1 off", "155 off"),
        ] {
            let test = run.test(&format!("Forms.{function}"));
            assert_eq!(
                [&test["margin"], &test["worst"]["margin"]],
                [least, worst],
                "{flags} {test}"
            );
        }
        let flag = run.test("Forms.flag(uint8,bool)");
        assert!(flag["status"] == "failed" && flag["margin"].is_null(), "{flag}");
    }
}

#[test]
fn a_baseline_accepts_its_findings_fails_on_new_ones_and_names_the_fixed() {
    let project = copy_of("findings/ways");
    let (root, source) = (project.path(), read(project.path(), "Pots.sol"));
    let edited = |from: &str, to: &str| {
        write(&root.join("Pots.sol"), format!("\n\n{}", source.replace(from, to)))
    };
    let against = |flags: &str| fuzz(root, &format!("--contract Pot --baseline base.json {flags}"));
    let keep = |run: FinishedRun| write(&root.join("base.json"), format!("\u{feff}{}", run.report));

    edited("held = 0;", "");
    keep(fuzz(root, "--contract Pot"));
    let known = against("--seed 2 --fail-fast --junit-report junit.xml");
    assert_eq!((known.exit, ways(&known, SOLVENT)), (0, vec!["dust()*".to_owned()]));
    assert!(read(root, "junit.xml").contains("failures=\"0\""));

    edited("return held >= owed", "return held  >=\n owed");
    let new = against("--seed 3 --fail-fast --test-limit 0");
    assert_eq!(new.exit, 7);
    assert_eq!(ways(&new, SOLVENT), ["arm(7) drain()", "dust()*"]);

    edited("held -= 1;", "");
    let swapped = against("");
    assert_eq!((swapped.exit, ways(&swapped, SOLVENT)), (7, vec!["arm(7) drain()".to_owned()]));
    assert_eq!([&swapped.report["fixed"][0]["name"]], [SOLVENT]);
    assert!(
        swapped
            .stdout
            .contains("Fixed since the baseline:\n  Pot.property_solvent(): returned false")
    );
}

#[test]
fn a_bad_baseline_is_refused_and_never_replaced() {
    let project = copy_of("findings/ways");
    write(&project.path().join("base.json"), "{}");
    for (flags, exit, cause) in [
        ("--baseline missing.json", 1, "cannot read the baseline"),
        ("--baseline base.json", 1, "it is no report of --json-report"),
        ("--baseline base.json --json-report base.json", 6, "would replace base.json"),
    ] {
        let refused = run(project.path(), &format!("fuzz --contract Pot {flags}"));
        assert!(refused.exit == exit && refused.stderr.contains(cause), "{}", refused.stderr);
    }
    assert_eq!(read(project.path(), "base.json"), "{}");
}

#[test]
fn proofs_inherit_the_suite_and_fail_until_a_fix_refuses_a_call() {
    let project = copy_of("findings/suite");
    let root = project.path();
    let found = fuzz(root, "--reproducer-dir test/repro --corpus-dir corpus --test-limit 40000");
    for part in [
        "[FAILED] Property Test: VaultTest.invariant_small()\n",
        "[PASSED] Assertion Test: Vault.borrow(uint64) (in TwinTest)\n",
        "Margin: smallest: 1 wei over; worst found: 4e18 over\n",
    ] {
        assert!(found.stdout.contains(part), "{part} is missing in\n{}", found.stdout);
    }
    let optimum = found.test("VaultTest.invariant_debt()")["file"].as_str().unwrap();
    assert!(found.stdout.contains(&format!("Replay: medusa replay {optimum}")), "{}", found.stdout);

    let files = fs::read_dir(root.join("test/repro")).unwrap();
    let proofs = files.map(|it| fs::read_to_string(it.unwrap().path()).unwrap()).collect_vec();
    assert_eq!(proofs.len(), 4);
    assert_eq!(found.report["warnings"], serde_json::json!([]));
    for proof in &proofs {
        let open =
            "vault.open(Vault.Order({side: Vault.Side(1), price: Price.wrap(1e18)}), items1);";
        assert!(proof.lines().count() <= 30 && proof.contains(open), "{proof}");
    }
    let forge_test = || {
        let output = forge(root).args(["test", "--match-test", "test_reproduce"]).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let before = forge_test();
    assert!(before.contains("0 tests passed, 4 failed"), "{before}");
    write(
        &root.join("src/Vault.sol"),
        read(root, "src/Vault.sol").replace("BUGGY = true", "BUGGY = false"),
    );
    let after = forge_test();
    assert!(after.contains("4 tests passed, 0 failed"), "{after}");
}

/// Echidna calls the `setUp` of a forge-std test, and Medusa does not.
#[test]
fn a_proof_inherits_a_harness_with_its_own_tools_set_up_and_transient_storage() {
    let source = "pragma solidity ^0.8.28;
        contract Tester {
            bool public IS_TEST = true;
            bool transient busy;
            uint256 limit = 7;
            function setUp() public virtual { limit = 9; }
            function poke(uint8 x) external { busy = true; assert(x != limit); }
        }";
    for (file, config, call) in [
        ("echidna.yaml", "testMode: assertion", "this.poke(9);"),
        (
            "medusa.yaml",
            "fuzzing: {testing: {excludeFunctionSignatures: [Tester.setUp()]}}",
            "this.poke(7);",
        ),
    ] {
        let project =
            folder_with(&[("foundry.toml", ""), ("test/Tester.sol", source), (file, config)]);
        let root = project.path();
        let flags = "--contract Tester --test-limit 2000 --reproducer-dir test/repro";
        let found = fuzz(root, &format!("--config {file} {flags}"));
        assert_eq!(found.exit, 7, "{}", found.stderr);
        let written = fs::read_dir(root.join("test/repro")).unwrap().next().unwrap().unwrap();
        let proof = fs::read_to_string(written.path()).unwrap();
        assert!(proof.contains(" is Tester {") && proof.contains(call), "{proof}");
        assert_forge_verdicts(root, 1, false);
    }
}

#[test]
fn the_page_leads_with_the_projects_own_sources() {
    let project = folder_with(&[
        (
            "lib/dep/Dep.sol",
            "contract Dep { uint256 x;\nfunction never() internal {\nx = 1;\n}\nfunction closed() external {\nrequire(msg.sender == address(1));\nx = 2;\nnever();\n} }",
        ),
        (
            "src/Own.sol",
            "import \"../lib/dep/Dep.sol\";\ncontract Own is Dep { function f() external {\nx = 3;\n} }",
        ),
    ]);
    fuzz(project.path(), "src/Own.sol --contract Own --test-limit 500 --coverage-dir out");
    let page = read(project.path(), "out/coverage_report.html");
    assert!(page.contains("<dt>Own lines reached</dt><dd>100%"), "{page}");
    assert!(page.find("<strong>src/").unwrap() < page.find("<strong>lib/").unwrap());
}
