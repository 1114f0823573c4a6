//! What a run returns.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Observations;
use crate::harness::{Harness, TestKind, Warning};
use crate::sequence::Step;
use crate::stages::{FunctionStats, Stats};
use crate::triage::{FixedFailure, TestResult, Verdict};

/// The results of a run.
#[derive(Default)]
pub struct Results {
    /// The seed that repeats the run.
    pub seed: u64,
    /// One campaign for each harness that was deployed.
    pub suites: Vec<SuiteResults>,
    /// The tests that were found but that no campaign judged.
    pub unstarted: Vec<UnstartedTest>,
    /// What weakened the run without failing it.
    pub warnings: Vec<Warning>,
    /// What kept a campaign from starting or finishing.
    pub errors: Vec<anyhow::Error>,
    /// The run was stopped from outside.
    pub interrupted: bool,
    /// The edges of all campaigns, which may share contracts.
    pub(super) edges: HashSet<(u64, u32)>,
    /// By how many seconds the campaigns' times add up to more than the time that they took together.
    pub(super) overlap: f64,
    /// The warnings that the run and its [parts](Self::part) have logged.
    pub(super) logged: Arc<Mutex<Vec<Warning>>>,
}

/// A test whose harness was skipped, not reached or not deployed, or that cannot be called.
#[derive(Clone, Debug)]
pub struct UnstartedTest {
    /// The name of the test's harness.
    pub harness: String,
    /// `Contract.signature`.
    pub name: String,
    /// The test's kind.
    pub kind: TestKind,
    /// [`Verdict::Error`] or [`Verdict::NotRun`].
    pub status: Verdict,
    /// Why the test was not judged.
    pub reason: String,
}

/// The results of one harness's campaign.
#[derive(Clone)]
pub struct SuiteResults {
    /// What was fuzzed.
    pub harness: Arc<Harness>,
    /// In the order of the harness's tests, without those of contracts that no call created.
    pub tests: Vec<TestResult>,
    /// The baseline's failures that are gone.
    pub fixed: Vec<FixedFailure>,
    /// The campaign's totals.
    pub stats: Stats,
    /// How the calls to each function went.
    pub functions: Vec<FunctionStats>,
    /// Sequences that together reach all that was covered.
    pub corpus: Vec<Vec<Step>>,
    /// The seconds at which the number of branches rose, with that number.
    pub growth: Vec<(f64, u64)>,
    /// `None` if saved sequences were only replayed or shrunk.
    pub(crate) observations: Option<Observations>,
}

impl Results {
    /// The totals of all campaigns.
    pub fn stats(&self) -> Stats {
        let start = Stats { seconds: 0.0 - self.overlap, ..Stats::default() };
        self.suites.iter().map(|suite| suite.stats).fold(start, |sum, stats| Stats {
            calls: sum.calls + stats.calls,
            reverts: sum.reverts + stats.reverts,
            gas: sum.gas.saturating_add(stats.gas),
            gas_executed: sum.gas_executed.saturating_add(stats.gas_executed),
            seconds: sum.seconds + stats.seconds,
            branches: self.edges.len() as u64,
            corpus: sum.corpus + stats.corpus,
        })
    }

    /// Empty results for one campaign, to be [appended](Self::append) later.
    pub(super) fn part(&self) -> Self {
        Self { logged: self.logged.clone(), ..Self::default() }
    }

    pub(super) fn append(&mut self, part: Self) {
        self.suites.extend(part.suites);
        self.unstarted.extend(part.unstarted);
        part.warnings.into_iter().for_each(|warning| self.warn(warning));
        self.errors.extend(part.errors);
        self.edges.extend(part.edges);
    }

    /// Lists a warning, and logs it unless another campaign has.
    pub(super) fn warn(&mut self, warning: Warning) {
        let mut logged = self.logged.lock();
        if !logged.contains(&warning) {
            tracing::warn!("{}", warning.message);
            logged.push(warning.clone());
        }
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub(super) fn list_unstarted(
        &mut self,
        harness: &str,
        name: &str,
        kind: TestKind,
        status: Verdict,
        reason: &str,
    ) {
        let [harness, name, reason] = [harness, name, reason].map(str::to_owned);
        self.unstarted.push(UnstartedTest { harness, name, kind, status, reason });
    }

    /// The tests of all campaigns.
    pub fn tests(&self) -> impl Iterator<Item = &TestResult> {
        self.suites.iter().flat_map(|suite| &suite.tests)
    }

    /// Whether some test failed, in a way that no baseline has.
    pub fn failed(&self) -> bool {
        self.tests().any(TestResult::has_new_failure)
    }

    /// Whether some campaign or test could not be run to its end.
    pub fn incomplete(&self) -> bool {
        !self.errors.is_empty() || self.tests().any(|test| test.status == Verdict::Error)
    }
}
