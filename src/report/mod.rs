//! Turns a run's [`Results`] into text, JSON, JUnit, Foundry tests, LCOV and HTML.
//!
//! [`Report::new`] replays each failure once with tracing on, and every format reads that replay.
//! The corpus is replayed once too, to diagnose the harness and to measure coverage.
//!
//! - A replay that fails or is cancelled costs a trace or a location, and never changes a verdict.
//! - Text from contracts and configs is escaped for each format, and secrets are redacted.
//! - Nothing here prints results: `cli` prints the returned text.

mod changes;
mod corpus;
mod coverage;
mod diagnosis;
mod files;
mod fold;
mod forge_needs;
mod foundry;
mod github;
mod html;
mod json;
mod junit;
mod lcov;
mod limits;
mod lines;
mod mutants;
mod names;
mod numbers;
mod replay;
mod reverts;
mod slots;
mod steps;
mod text;
mod trace;
mod values;
mod waits;
mod weaknesses;

use std::sync::Arc;

use alloy_primitives::I256;
use itertools::Itertools;
use rayon::prelude::*;

pub use self::corpus::{CorpusDiff, CorpusStats, Removal};
use self::diagnosis::Diagnosis;
pub use self::files::{check_paths, drop_unwritable_coverage, remove_previous};
pub(crate) use self::foundry::literals::string as string_literal;
pub use self::limits::{ReplayLimits, SLOW_CALL};
pub use self::mutants::MutationReport;
use self::replay::{ReplayContext, TracedReplay};
pub use self::replay::{deployment_trace, sequence_trace};
use self::reverts::FunctionReport;
pub use self::text::{ARROW, Audience, found_text, test_heading};
use crate::campaign::Results;
use crate::harness::{Harness, Rule, Test, TestId, Warning};
use crate::providers::{Cause, gain_text};
use crate::triage::{FixedFailure, Reproducer, TestResult, Verdict};

/// A run's results, with the locations and traces that replays add to them.
pub struct Report<'a> {
    results: &'a Results,
    /// `None` if no harness was deployed. The suites of a run share their build.
    replays: Option<ReplayContext>,
    /// The same, for the replays of whole corpora.
    corpus_replays: Option<ReplayContext>,
    tests: Vec<TestReport<'a>>,
    functions: Vec<FunctionReport<'a>>,
    diagnosis: Diagnosis,
}

struct TestReport<'a> {
    harness: &'a Arc<Harness>,
    result: &'a TestResult,
    /// The harness's name, if another harness has a test of this name.
    suite: Option<&'a str>,
    failures: Vec<FindingReport>,
    best: Option<(I256, FindingReport)>,
}

/// A failure or an optimum, with its replays.
struct FindingReport {
    found: Reproducer,
    replay: TracedReplay,
    worst: Option<TracedReplay>,
}

impl FindingReport {
    fn new(cx: &ReplayContext, harness: &Arc<Harness>, test: TestId, found: &Reproducer) -> Self {
        let found = cx.shown(harness, test, found);
        let replay = |steps| cx.trace(harness, steps, Some(test), Some(found.signature.cause));
        let worst = found.worst.as_ref().map(|it| replay(&it.sequence));
        Self { replay: replay(&found.sequence), worst, found }
    }
}

impl<'a> Report<'a> {
    /// Replays the failures, the best values and the corpus. Where a replay fails, the report only
    /// lacks that location and trace.
    pub fn new(results: &'a Results) -> Self {
        Self::with_limits(results, ReplayLimits::default())
    }

    /// Like [`Self::new`], with `limits` on these replays and on those that measure coverage.
    pub(crate) fn with_limits(results: &'a Results, limits: ReplayLimits) -> Self {
        let replays =
            results.suites.first().map(|it| ReplayContext::new(&it.harness.build, limits));
        let (mut tests, mut functions) = (Vec::<TestReport>::new(), Vec::new());
        if let Some(cx) = &replays {
            // Replay failures first, so that a slow revert cannot use up the time for their traces.
            tests.par_extend(results.suites.par_iter().flat_map(|suite| {
                suite.tests.par_iter().map(|result| TestReport::new(cx, &suite.harness, result))
            }));
            let counts = tests.iter().map(|it| it.result).counts_by(|it| &it.name);
            for test in tests.iter_mut().filter(|it| counts[&it.result.name] > 1) {
                test.suite = Some(&test.harness.name);
            }
            functions = reverts::function_reports(cx, results);
        }
        let corpus_replays = replays.as_ref().map(ReplayContext::for_corpora);
        let diagnosis = corpus_replays.as_ref().map(|cx| Diagnosis::new(cx, results));
        let diagnosis = diagnosis.unwrap_or_default();
        Self { results, replays, corpus_replays, tests, functions, diagnosis }
    }

    /// What weakened the run: [`Results::warnings`], and then what the harnesses left untested.
    pub fn warnings(&self) -> impl Iterator<Item = &Warning> {
        self.results.warnings.iter().chain(&self.diagnosis.warnings)
    }

    /// The functions of which no call went through, leaving out those that revert on purpose.
    fn never_succeeded(&self) -> impl Iterator<Item = &FunctionReport<'a>> {
        self.functions.iter().filter(|it| match self.diagnosis.stop_of(it) {
            Some(stop) => !stop.is_deliberate,
            None => it.never_succeeded(),
        })
    }

    /// The baseline's failures that are gone, each with its harness.
    fn fixed(&self) -> impl Iterator<Item = (&Harness, &FixedFailure)> {
        self.results
            .suites
            .iter()
            .flat_map(|suite| suite.fixed.iter().map(|it| (&*suite.harness, it)))
    }

    /// A function's name, with its harness's if another harness calls it too.
    fn function_name(&self, of: &FunctionReport) -> String {
        let is_twin = |it: &FunctionReport| {
            it.harness.name != of.harness.name
                && it.function.contract == of.function.contract
                && it.function.signature == of.function.signature
        };
        in_suite(
            &of.function.full_name(),
            self.functions.iter().any(is_twin).then_some(&of.harness.name),
        )
    }
}

impl<'a> TestReport<'a> {
    fn new(cx: &ReplayContext, harness: &'a Arc<Harness>, result: &'a TestResult) -> Self {
        let report = |found: &Reproducer| FindingReport::new(cx, harness, result.test, found);
        let best = result.best.as_ref().map(|(value, steps)| {
            let found = Reproducer::new(
                format!("it reaches {value}"),
                Cause::NotTrue.into(),
                steps.clone(),
            );
            (*value, report(&Reproducer { file: result.best_file.clone(), ..found }))
        });
        Self {
            harness,
            result,
            suite: None,
            failures: result.failures.iter().map(report).collect(),
            best,
        }
    }

    /// The test's name, with its harness's where that tells it from another.
    fn title(&self) -> String {
        in_suite(&self.result.name, self.suite)
    }

    /// Whether the test failed, and only in ways that the baseline has.
    fn is_known(&self) -> bool {
        self.result.status == Verdict::Failed && !self.result.has_new_failure()
    }

    /// A profit test's best value, in words.
    fn largest_gain(&self) -> Option<String> {
        let Rule::Profit(asset) = self.test().rule else { return None };
        Some(gain_text(&self.harness.holdings.as_ref()?.assets[asset], self.best.as_ref()?.0))
    }

    fn is_failed_or_in_error(&self) -> bool {
        matches!(self.result.status, Verdict::Failed | Verdict::Error)
    }

    fn test(&self) -> &'a Test {
        &self.harness.tests[self.result.test.0]
    }
}

fn in_suite(name: &str, suite: Option<&str>) -> String {
    suite.map_or_else(|| name.to_owned(), |suite| format!("{name} (in {suite})"))
}
