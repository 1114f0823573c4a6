//! What a run tells its subscribers.

use std::sync::Arc;
use std::time::Duration;

use super::{Results, SuiteResults};
use crate::harness::{Harness, TestId};
use crate::stages::Stats;
use crate::triage::{Reproducer, TestState};

/// Something that happened. Subscribers get each event on the thread that runs the fuzzer.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The project is compiled, and the first harness is about to be deployed.
    Starting {
        /// The seed that repeats the run.
        seed: u64,
    },
    /// A harness is deployed and its campaign begins.
    SuiteStarted(&'a Arc<Harness>),
    /// The worker of this number has its chain.
    WorkerCreated(usize),
    /// Comes about ten times a second.
    Progress(&'a Progress),
    /// A sequence reached new code.
    NewCoverage {
        /// The sides of branches taken so far.
        branches: u64,
    },
    /// A test failed with a new signature, or such a failure has been shrunk.
    TestChanged {
        /// The test's harness.
        harness: &'a Arc<Harness>,
        /// The test.
        test: TestId,
        /// `Large(0)` for a failure as found, `Solved` once it is shrunk, and at the end of the
        /// campaign `Passed` or `Failed` for the other tests.
        state: &'a TestState,
        /// The failure.
        reproducer: Option<&'a Reproducer>,
    },
    /// The worker of this number has ended.
    WorkerDestroyed(usize),
    /// A harness's campaign is over.
    SuiteStopped(&'a SuiteResults),
    /// The run is over.
    Stopping(&'a Results),
}

/// How far a campaign is.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// The harness's name.
    pub suite: String,
    /// The time since the campaign began.
    pub elapsed: Duration,
    /// The totals so far.
    pub stats: Stats,
    /// The sequences begun.
    pub sequences: u64,
    /// The time since a branch was first taken.
    pub since_new_branch: Duration,
    /// The campaign's limit on calls; 0 is none. Where forge's `runs` sets it, new edges raise it.
    pub test_limit: u64,
    /// The campaign's limit on time.
    pub timeout: Option<Duration>,
    /// The state of each test.
    pub states: Vec<TestState>,
}
