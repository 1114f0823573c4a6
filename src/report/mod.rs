//! Results become text, JSON, JUnit, Foundry tests, traces, LCOV and HTML.
//!
//! [`Report::new`] replays each failure once with the tracer. Every format reads from that.

mod brake;
mod corpus;
mod coverage;
mod files;
mod foundry;
mod github;
mod html;
mod json;
mod junit;
mod lcov;
mod lines;
mod replay;
mod reverts;
mod text;
mod trace;

use std::sync::Arc;

use alloy_primitives::I256;
use rayon::prelude::*;

pub use self::brake::Brake;
pub use self::corpus::{CorpusDiff, CorpusStats, Removal};
pub use self::files::{check_paths, drop_unwritable_coverage};
pub(crate) use self::foundry::literals::string as string_literal;
use self::replay::Replay;
pub use self::replay::{deployment_trace, sequence_trace};
use self::reverts::FunctionReport;
pub use self::text::{found_text, test_heading};
use crate::campaign::Results;
use crate::harness::{Harness, Test};
use crate::locate::Atlas;
use crate::providers::{Reproducer, TestResult};
use crate::sequence::Step;

/// A run's results, with the locations and traces that replays add to them.
pub struct Report<'a> {
    results: &'a Results,
    /// `None` if no harness was deployed. The suites of a run share their build.
    atlas: Option<Arc<Atlas>>,
    brake: Arc<Brake>,
    tests: Vec<TestReport<'a>>,
    functions: Vec<FunctionReport<'a>>,
}

struct TestReport<'a> {
    harness: &'a Arc<Harness>,
    result: &'a TestResult,
    failures: Vec<(&'a Reproducer, Replay)>,
    best: Option<(I256, &'a [Step], Replay)>,
}

impl<'a> Report<'a> {
    /// Replays the failures, the optima and the commonest reverts. One that cannot be replayed
    /// only lacks its location and trace.
    pub fn new(results: &'a Results) -> Self {
        Self::with_brake(results, Arc::default())
    }

    /// The same, but `brake` can end these replays, and those that measure coverage.
    pub fn with_brake(results: &'a Results, brake: Arc<Brake>) -> Self {
        let Some(first) = results.suites.first() else {
            return Self { results, atlas: None, brake, tests: Vec::new(), functions: Vec::new() };
        };
        let atlas = Atlas::new(&first.harness.build);
        let tests = results.suites.par_iter().flat_map(|suite| {
            suite
                .tests
                .par_iter()
                .map(|result| TestReport::new(&atlas, &brake, &suite.harness, result))
        });
        // Failures go first, so that a slow revert cannot cost them their traces.
        let tests = tests.collect();
        let functions = reverts::explain(&atlas, &brake, results);
        Self { results, atlas: Some(atlas), brake, tests, functions }
    }
}

impl<'a> TestReport<'a> {
    fn new(
        atlas: &Arc<Atlas>,
        brake: &Brake,
        harness: &'a Arc<Harness>,
        result: &'a TestResult,
    ) -> Self {
        let replay = |steps, way| Replay::new(atlas, brake, harness, steps, Some(result.test), way);
        let failures = result.failures.iter().map(|it| (it, replay(&it.sequence, Some(it.way))));
        let best =
            result.best.as_ref().map(|(value, steps)| (*value, &steps[..], replay(steps, None)));
        Self { harness, result, failures: failures.collect(), best }
    }

    fn test(&self) -> &'a Test {
        &self.harness.tests[self.result.test.0]
    }
}
