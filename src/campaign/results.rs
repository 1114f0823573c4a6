//! What a run returns.

use std::collections::HashSet;
use std::sync::Arc;

use alloy_primitives::Bytes;

use crate::chain::Status;
use crate::harness::{Harness, TestKind, Warning};
use crate::providers::{TestResult, Verdict};
use crate::sequence::{FunctionId, Step};

/// The results of a run.
#[derive(Default)]
pub struct Results {
    /// The seed that repeats it.
    pub seed: u64,
    /// One campaign for each harness that was deployed.
    pub suites: Vec<SuiteResults>,
    /// The tests that were found but that no campaign judged.
    pub unstarted: Vec<UnstartedTest>,
    /// What weakened the run without failing it.
    pub warnings: Vec<Warning>,
    /// What kept a campaign from starting or finishing.
    pub errors: Vec<anyhow::Error>,
    /// It was stopped from outside.
    pub interrupted: bool,
    /// The edges of all campaigns, which may share contracts.
    pub(super) edges: HashSet<(u64, u32)>,
}

/// A test whose harness was skipped, not reached or not deployed, or that cannot be called.
#[derive(Clone, Debug)]
pub struct UnstartedTest {
    /// The name of its harness.
    pub harness: String,
    /// `Contract.signature`.
    pub name: String,
    /// Its kind.
    pub kind: TestKind,
    /// [`Verdict::Error`] or [`Verdict::NotRun`].
    pub status: Verdict,
    /// Why it was not judged.
    pub reason: String,
}

/// The results of one harness's campaign.
#[derive(Clone)]
pub struct SuiteResults {
    /// What was fuzzed.
    pub harness: Arc<Harness>,
    /// In the order of the harness's tests, without those of contracts that no call created.
    pub tests: Vec<TestResult>,
    /// Its totals.
    pub stats: Stats,
    /// How the calls to each function went.
    pub functions: Vec<FunctionStats>,
    /// Sequences that together reach all that was covered.
    pub corpus: Vec<Vec<Step>>,
    /// The seconds at which the number of branches rose, with that number.
    pub growth: Vec<(f64, u64)>,
}

/// Totals of fuzzed calls. Test evaluations, corpus replay and shrinking do not count.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stats {
    /// The calls that were executed.
    pub calls: u64,
    /// Those that reverted.
    pub reverts: u64,
    /// The gas that a node would charge for them.
    pub gas: u64,
    /// The gas of the opcodes that really ran, in them and in the tests' evaluations. It leaves out
    /// intrinsic gas, calls that a memo answered, and the gas that halts burnt.
    pub gas_executed: u64,
    /// The time spent fuzzing.
    pub seconds: f64,
    /// The sides of branches that were taken.
    pub branches: u64,
    /// The distinct sequences in the corpus: those that were loaded, and those that added coverage.
    pub corpus: u64,
}

/// How the calls to one function went.
#[derive(Clone, Debug)]
pub struct FunctionStats {
    /// The function.
    pub function: FunctionId,
    /// The fuzzed calls to it.
    pub calls: u64,
    /// Those that reverted.
    pub reverts: u64,
    /// Why they did, most frequent first.
    pub reasons: Vec<RevertStats>,
}

/// One way in which a function reverted.
#[derive(Clone, Debug)]
pub struct RevertStats {
    /// How often.
    pub count: u64,
    /// How the call ended.
    pub status: Status,
    /// The revert data of the first such call.
    pub output: Bytes,
    /// A sequence whose last step reverts so.
    pub example: Vec<Step>,
}

impl Results {
    /// The totals of all campaigns.
    pub fn stats(&self) -> Stats {
        self.suites.iter().map(|suite| suite.stats).fold(Stats::default(), |sum, stats| Stats {
            calls: sum.calls + stats.calls,
            reverts: sum.reverts + stats.reverts,
            gas: sum.gas.saturating_add(stats.gas),
            gas_executed: sum.gas_executed.saturating_add(stats.gas_executed),
            seconds: sum.seconds + stats.seconds,
            branches: self.edges.len() as u64,
            corpus: sum.corpus + stats.corpus,
        })
    }

    /// Logs a warning and lists it, unless an earlier campaign has.
    pub(super) fn warn(&mut self, warning: Warning) {
        if !self.warnings.contains(&warning) {
            tracing::warn!("{}", warning.message);
            self.warnings.push(warning);
        }
    }

    /// The tests of all campaigns.
    pub fn tests(&self) -> impl Iterator<Item = &TestResult> {
        self.suites.iter().flat_map(|suite| &suite.tests)
    }

    /// Whether some test failed.
    pub fn failed(&self) -> bool {
        self.tests().any(|test| test.status == Verdict::Failed)
    }

    /// Whether some campaign or test could not be run to its end.
    pub fn incomplete(&self) -> bool {
        !self.errors.is_empty() || self.tests().any(|test| test.status == Verdict::Error)
    }
}
