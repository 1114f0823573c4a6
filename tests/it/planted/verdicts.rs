//! Runs medusa and forge on a project, and reads each suite's verdict.
//!
//! Which test of a suite is blamed does not count: the two tools differ in that on purpose.

use std::collections::BTreeMap;
use std::path::Path;

use regex::Regex;
use serde_json::Value;

use crate::{command, support};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PlantedVerdict {
    Pass,
    Fail,
    /// The suite could not be set up or fuzzed, which never matches a planted verdict.
    Error,
}

/// By suite, its verdict and what the tool said of it.
pub type Verdicts = BTreeMap<String, (PlantedVerdict, String)>;

pub fn of_medusa(project: &Path, seed: u64) -> Verdicts {
    let run = command::fuzz(project, &format!("--seed {seed} --junit-report report.xml"));
    // Of the reports, only JUnit's groups tests by suite.
    let report = std::fs::read_to_string(project.join("report.xml")).expect(&run.stderr);
    let suites = Regex::new(r#"(?s)<testsuite name="([^"]+)".*?</testsuite>"#).unwrap();
    let verdicts = Verdicts::from_iter(suites.captures_iter(&report).map(|suite| {
        let verdict = match &suite[0] {
            text if text.contains("<error") => PlantedVerdict::Error,
            text if text.contains("<failure") => PlantedVerdict::Fail,
            _ => PlantedVerdict::Pass,
        };
        (suite[1].to_owned(), (verdict, suite[0].to_owned()))
    }));
    // Errors that belong to no suite are listed under this name.
    assert!(!verdicts.contains_key("medusa"), "{}", run.stderr);
    let any_failed = verdicts.values().any(|(verdict, _)| *verdict == PlantedVerdict::Fail);
    assert_eq!(run.exit, if any_failed { 7 } else { 0 }, "{}", run.stderr);
    verdicts
}

pub fn of_forge(project: &Path, seed: u64) -> Verdicts {
    let mut forge = support::forge(project);
    let output = forge.args(["test", "--json", "--fuzz-seed", &seed.to_string()]).output().unwrap();
    let suites: BTreeMap<String, Value> = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    Verdicts::from_iter(suites.iter().map(|(path, suite)| {
        let results = suite["test_results"].as_object().unwrap();
        let result = results.values().next().unwrap();
        let verdict = match result["status"].as_str().unwrap() {
            "Success" => PlantedVerdict::Pass,
            "Failure" if !result["counterexample"].is_null() => PlantedVerdict::Fail,
            _ => PlantedVerdict::Error,
        };
        (path.rsplit(':').next().unwrap().to_owned(), (verdict, result["reason"].to_string()))
    }))
}
