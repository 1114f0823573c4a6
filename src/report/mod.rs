//! Turns a run's [`Results`] into text, JSON, JUnit, Foundry tests, LCOV and HTML.
//!
//! [`Report::new`] replays each failure once with tracing on, and every format reads that replay.
//! Coverage is measured by replaying the corpus, only if a coverage report is written.
//!
//! - A replay that fails or is cancelled costs a trace or a location, and never changes a verdict.
//! - Text from contracts and configs is escaped for each format, and secrets are redacted.
//! - Nothing here prints results: `cli` prints the returned text.

mod corpus;
mod coverage;
mod files;
mod forge_needs;
mod foundry;
mod github;
mod html;
mod json;
mod junit;
mod lcov;
mod limits;
mod lines;
mod replay;
mod reverts;
mod text;
mod trace;
mod waits;

use std::sync::Arc;

use alloy_primitives::I256;
use rayon::prelude::*;

pub use self::corpus::{CorpusDiff, CorpusStats, Removal};
pub use self::files::{check_paths, drop_unwritable_coverage, remove_previous};
pub(crate) use self::foundry::literals::string as string_literal;
pub use self::limits::{ReplayLimits, SLOW_CALL};
use self::replay::{ReplayContext, TracedReplay};
pub use self::replay::{deployment_trace, sequence_trace};
use self::reverts::FunctionReport;
pub use self::text::{ARROW, found_text, test_heading};
use crate::campaign::Results;
use crate::harness::{Harness, Rule, Test};
use crate::providers::gain_text;
use crate::sequence::Step;
use crate::triage::{Reproducer, TestResult, Verdict};

/// A run's results, with the locations and traces that replays add to them.
pub struct Report<'a> {
    results: &'a Results,
    /// `None` if no harness was deployed. The suites of a run share their build.
    replays: Option<ReplayContext>,
    tests: Vec<TestReport<'a>>,
    functions: Vec<FunctionReport<'a>>,
}

struct TestReport<'a> {
    harness: &'a Arc<Harness>,
    result: &'a TestResult,
    failures: Vec<(Reproducer, TracedReplay)>,
    best: Option<(I256, Vec<Step>, TracedReplay)>,
}

impl<'a> Report<'a> {
    /// Replays the failures, the best values and the commonest reverts. Where a replay fails, the
    /// report only lacks that location and trace.
    pub fn new(results: &'a Results) -> Self {
        Self::with_limits(results, ReplayLimits::default())
    }

    /// Like [`Self::new`], with `limits` on these replays and on those that measure coverage.
    pub(crate) fn with_limits(results: &'a Results, limits: ReplayLimits) -> Self {
        let replays =
            results.suites.first().map(|it| ReplayContext::new(&it.harness.build, limits));
        let (mut tests, mut functions) = (Vec::new(), Vec::new());
        if let Some(cx) = &replays {
            // Replay failures first, so that a slow revert cannot use up the time for their traces.
            tests.par_extend(results.suites.par_iter().flat_map(|suite| {
                suite.tests.par_iter().map(|result| TestReport::new(cx, &suite.harness, result))
            }));
            functions = reverts::function_reports(cx, results);
        }
        Self { results, replays, tests, functions }
    }
}

impl<'a> TestReport<'a> {
    fn new(cx: &ReplayContext, harness: &'a Arc<Harness>, result: &'a TestResult) -> Self {
        let replay = |steps: &[Step], cause| cx.trace(harness, steps, Some(result.test), cause);
        let failures = result.failures.iter().map(|found| {
            let found = cx.shown(harness, result.test, found);
            let replay = replay(&found.sequence, Some(found.signature.cause));
            (found, replay)
        });
        let best = result.best.as_ref().map(|(value, steps)| {
            let steps = cx.with_waits(harness, result.test, steps);
            let replay = replay(&steps, None);
            (*value, steps, replay)
        });
        Self { harness, result, failures: failures.collect(), best }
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
