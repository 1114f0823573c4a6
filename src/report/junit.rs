//! The JUnit XML report: a test suite for each harness.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::text::{Audience, kind_name};
use super::{Report, TestReport};
use crate::sequence::escape_controls;
use crate::triage::Verdict;

pub(super) fn render(report: &Report<'_>) -> Result<String> {
    let mut junit = quick_junit::Report::new("medusa");
    junit.set_time(Duration::from_secs_f64(report.results.stats().seconds));
    for results in &report.results.suites {
        let mut suite = TestSuite::new(escape_controls(&results.harness.name));
        suite.set_time(Duration::from_secs_f64(results.stats.seconds));
        suite.add_property(("seed", &*report.results.seed.to_string()));
        suite.add_property(("calls", &*results.stats.calls.to_string()));
        let tests = report.tests.iter().filter(|test| Arc::ptr_eq(test.harness, &results.harness));
        suite.add_test_cases(tests.map(case));
        junit.add_test_suite(suite);
    }
    for tests in report.results.unstarted.chunk_by(|a, b| a.harness == b.harness) {
        let mut suite = TestSuite::new(escape_controls(&tests[0].harness));
        suite.add_test_cases(tests.iter().map(|test| {
            let mut status = status_of(test.status);
            status.set_message(escape_controls(&test.reason)).set_type(kind_name(test.kind));
            named_case(&test.name, status)
        }));
        junit.add_test_suite(suite);
    }
    // An error of the run becomes a test case in error, so that CI does not show a pass.
    for error in &report.results.errors {
        let mut status = status_of(Verdict::Error);
        status.set_message(escape_controls(&format!("{error:#}")));
        let mut suite = TestSuite::new("medusa");
        suite.add_test_case(TestCase::new("campaign", status));
        junit.add_test_suite(suite);
    }
    Ok(junit.to_string()?)
}

fn status_of(verdict: Verdict) -> TestCaseStatus {
    match verdict {
        Verdict::Passed => TestCaseStatus::success(),
        Verdict::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        Verdict::NotRun => TestCaseStatus::skipped(),
    }
}

fn named_case(name: &str, status: TestCaseStatus) -> TestCase {
    let name = escape_controls(name);
    let (contract, name) = name.split_once('.').unwrap_or(("medusa", &name));
    let mut case = TestCase::new(name, status);
    case.set_classname(contract);
    case
}

fn case(test: &TestReport<'_>) -> TestCase {
    let (result, details) = (test.result, test.details(Audience::People).plain());
    // A CI server fails the build for a failed case.
    let mut status = status_of(if test.is_known() { Verdict::NotRun } else { result.status });
    if let Some(message) = result.error.as_ref().or(result.failures.first().map(|it| &it.reason)) {
        status.set_message(escape_controls(message)).set_type(kind_name(result.kind));
        status.set_description(&details);
    }
    let mut case = named_case(&result.name, status);
    if let Some(place) = test.failures.first().and_then(|it| it.replay.place.as_ref()) {
        case.extra.insert("file".into(), escape_controls(&place.path).into());
        case.extra.insert("line".into(), place.line.to_string().into());
    }
    if test.best.is_some() {
        case.set_system_out(details);
    }
    case
}
