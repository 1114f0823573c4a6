//! Runs each folder of `testdata/cases` and holds the JSON report to its `expect.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use crate::command::fuzz;
use crate::support::copy_of;

#[derive(Deserialize)]
struct CaseExpectation {
    group: String,
    /// More flags for `medusa fuzz`.
    #[serde(default)]
    args: Vec<String>,
    exit: i32,
    /// No other test may fail.
    failed: BTreeMap<String, Limits>,
    #[serde(default)]
    passed: Vec<String>,
    #[serde(default)]
    optimized: BTreeMap<String, String>,
    /// The kinds of all warnings.
    warnings: Option<BTreeSet<String>>,
}

/// What a shrunk sequence must look like.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Limits {
    max_calls: Option<usize>,
    calls: Option<Vec<String>>,
    #[serde(default)]
    unordered: bool,
    max_senders: Option<usize>,
    delay: Option<u64>,
    /// The number of distinct failures.
    ways: Option<usize>,
}

impl Limits {
    fn check(&self, steps: &[Value], context: &str) {
        let calls = steps.iter().filter(|step| step.get("function").is_some());
        let mut shown = crate::command::calls(steps);
        assert!(shown.len() <= self.max_calls.unwrap_or(usize::MAX), "{context}: {shown:?}");
        if let Some(mut wanted) = self.calls.clone() {
            if self.unordered {
                shown.sort();
                wanted.sort();
            }
            assert_eq!(shown, wanted, "{context}");
        }
        let senders = calls.map(|call| call["sender"].to_string()).unique().count();
        assert!(senders <= self.max_senders.unwrap_or(usize::MAX), "{context}: {senders} senders");
        let delay = steps.iter().map(|step| step["timeDelay"].as_u64().unwrap()).sum();
        assert_eq!(delay, self.delay.unwrap_or(delay), "{context}");
    }
}

fn check_group(group: &str) {
    let folders = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata/cases"));
    let mut count = 0;
    for folder in folders.unwrap().map(Result::unwrap) {
        let name = folder.file_name().into_string().unwrap();
        let expected = std::fs::read(folder.path().join("expect.json")).unwrap();
        let expected: CaseExpectation = serde_json::from_slice(&expected).unwrap();
        if expected.group != group {
            continue;
        }
        let run = fuzz(copy_of(&format!("cases/{name}")).path(), &expected.args.join(" "));
        assert_eq!(run.exit, expected.exit, "{name}: {}", run.stderr);
        assert_eq!(
            run.failed(),
            BTreeSet::from_iter(expected.failed.keys().map(String::as_str)),
            "{name}"
        );
        for (test, limits) in &expected.failed {
            limits
                .check(run.test(test)["sequence"].as_array().unwrap(), &format!("{name}: {test}"));
            let ways = 1 + run.test(test)["otherFailures"].as_array().map_or(0, Vec::len);
            assert_eq!(ways, limits.ways.unwrap_or(ways), "{name}: {test}");
        }
        for test in &expected.passed {
            assert_eq!(run.test(test)["status"], "passed", "{name}: {test}");
        }
        for (test, value) in &expected.optimized {
            assert_eq!(run.test(test)["value"], **value, "{name}: {test}");
        }
        if let Some(kinds) = &expected.warnings {
            let warnings = run.report["warnings"].as_array().unwrap().iter();
            let found = warnings.map(|it| it["kind"].as_str().unwrap().to_owned());
            assert_eq!(&BTreeSet::from_iter(found), kinds, "{name}: {}", run.stdout);
        }
        count += 1;
    }
    assert!(count > 0, "no case is in the group {group}");
}

macro_rules! groups {
    ($($group:ident)*) => {$(
        #[test]
        fn $group() {
            check_group(stringify!($group));
        }
    )*};
}

groups!(core abi soundness shrink cheatcodes search verdicts foundry reach attacker insight);
