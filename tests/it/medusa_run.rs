//! What Medusa 1.5.1 wrote in a campaign on `testdata/medusa-run`: its corpus, with the files
//! renamed, and its output from the start of fuzzing.

use std::collections::BTreeSet;
use std::fs;

use regex::regex;
use serde_json::json;

use crate::command::{fuzz, run};
use crate::support::{copy_of, write};

const OUTPUT: &str = include_str!("../../testdata/medusa-run/output.txt");
const RESULTS: &str = "⇾ Fuzzer stopped, test results follow below ...\n";

/// The lines that scripts match, without the figures and padding that differ from run to run.
fn shapes(output: &str) -> BTreeSet<String> {
    let matched = regex!(
        r"^(⇾ (fuzz:|\[FAILED|Fuzzer|Test summary|\w+ report)|Test for method|\[.* (Sequence|Trace)\]$)"
    );
    let lines = output.lines().filter(|line| matched.is_match(line));
    lines.map(|line| regex!(r" *\b\d+").replace_all(line, "N").into_owned()).collect()
}

#[test]
fn the_lines_that_scripts_match_are_medusas() {
    let ours = fuzz(copy_of("medusa-run").path(), "");
    let (while_fuzzing, results) = OUTPUT.split_at(OUTPUT.find(RESULTS).unwrap());
    for (theirs, ours, count) in [
        (while_fuzzing, ours.stderr.clone(), 10),
        (results, ours.stdout.clone() + &ours.stderr, 15),
    ] {
        let (expected, printed) = (shapes(theirs), shapes(&ours));
        assert_eq!(expected.len(), count, "{expected:#?}");
        assert_eq!(Vec::from_iter(expected.difference(&printed)), [""; 0], "{ours}");
    }

    // A script takes a failure's time from the status line before it.
    let first = |part| ours.stderr.find(part).unwrap();
    assert!(first("⇾ fuzz: elapsed: 0s, calls: 0 ") < first("⇾ [FAILED]"));
    let step = regex!(
        r"(?m)^2\) Market\.place\(\(uint8,bool\),bytes\)\(\{amount: \d+, urgent: true\}, [^()]+\) \(block=\d+, time=\d+, gas=12500000, gasprice=0, value=0, sender=0x\d0000\)$"
    );
    for (theirs, ours) in [(while_fuzzing, &ours.stderr), (results, &ours.stdout)] {
        assert!(step.is_match(theirs) && step.is_match(ours), "{ours}");
    }
    for line in [
        "⇾ [NOT STARTED] Assertion Test: Market.open()\n",
        "⇾ [PASSED] Assertion Test: Market.open()\n",
        "⇾ [PASSED] Optimization Test: Market.optimize_orders()\n",
    ] {
        let printed = ours.stderr.contains(line) || ours.stdout.contains(line);
        assert!(OUTPUT.contains(line) && printed, "{line}");
    }
}

/// Medusa had `Market` at another address, and so also the `Stall` that `Market.open` creates.
#[test]
fn its_corpus_loads_and_its_failures_replay() {
    let project = copy_of("medusa-run");
    let stats = run(project.path(), "corpus stats --json").stdout;
    let stats: serde_json::Value = serde_json::from_str(&stats).unwrap();
    assert_eq!((&stats["imported"], &stats["skipped"]), (&json!(12), &json!({})));
    for (file, test) in [
        (1, "Market.property_fresh()"),
        (2, "Market.property_open()"),
        (3, "Market.place((uint8,bool),bytes)"),
    ] {
        let replayed = run(project.path(), &format!("replay corpus/test_results/{file}.json"));
        let printed = replayed.stdout + &replayed.stderr;
        assert!(replayed.exit == 7 && printed.contains(&format!("fails {test}")), "{printed}");
    }
}

#[test]
fn a_moved_contract_is_followed_in_arguments_but_never_guessed() {
    let project = copy_of("medusa-run");
    let old = "dbb516dbcc8c91a999eb6706cd0a03eaaff6cdc0";
    let claim = json!([{"blockNumberDelay": 0, "blockTimestampDelay": 0, "call": {
        "from": format!("0x{:040x}", 0x10000),
        "to": format!("0x{old}"),
        "data": format!("0x1e83409a{old:0>64}"),
        "dataAbiValues": {"methodSignature": "claim(address)"},
    }}]);
    write(&project.path().join("claim.json"), claim.to_string());
    let replayed = run(project.path(), "replay claim.json");
    assert_eq!(replayed.exit, 7, "{}{}", replayed.stdout, replayed.stderr);

    // Two contracts now have the function, and neither is at the old address.
    let source = fs::read_to_string(project.path().join("Market.sol")).unwrap();
    let heirs = "contract Heir { function claim(address) external {} } contract Second is Heir {}";
    write(&project.path().join("Market.sol"), source + heirs);
    let replayed = run(project.path(), "replay claim.json --target-contracts Heir,Second");
    assert!(replayed.stderr.contains("the set-up deploys no contract at"), "{}", replayed.stderr);
}
