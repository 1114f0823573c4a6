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

/// A campaign's event, as another thread can be sent it.
pub(super) enum OwnedEvent {
    /// One that borrows nothing.
    Plain(Event<'static>),
    SuiteStarted(Arc<Harness>),
    Progress(Box<Progress>),
    TestChanged(Arc<Harness>, TestId, TestState, Option<Box<Reproducer>>),
    SuiteStopped(Box<SuiteResults>),
}

impl OwnedEvent {
    /// `None` for the events of the whole run.
    pub fn of(event: Event<'_>) -> Option<Self> {
        Some(match event {
            Event::Starting { .. } | Event::Stopping(_) => return None,
            Event::WorkerCreated(index) => Self::Plain(Event::WorkerCreated(index)),
            Event::WorkerDestroyed(index) => Self::Plain(Event::WorkerDestroyed(index)),
            Event::NewCoverage { branches } => Self::Plain(Event::NewCoverage { branches }),
            Event::SuiteStarted(harness) => Self::SuiteStarted(harness.clone()),
            Event::Progress(progress) => Self::Progress(progress.clone().into()),
            Event::TestChanged { harness, test, state, reproducer } => {
                let reproducer = reproducer.cloned().map(Box::new);
                Self::TestChanged(harness.clone(), test, state.clone(), reproducer)
            }
            Event::SuiteStopped(suite) => Self::SuiteStopped(suite.clone().into()),
        })
    }

    pub fn borrowed(&self) -> Event<'_> {
        match self {
            Self::Plain(event) => *event,
            Self::SuiteStarted(harness) => Event::SuiteStarted(harness),
            Self::Progress(progress) => Event::Progress(progress),
            Self::TestChanged(harness, test, state, reproducer) => Event::TestChanged {
                harness,
                test: *test,
                state,
                reproducer: reproducer.as_deref(),
            },
            Self::SuiteStopped(suite) => Event::SuiteStopped(suite),
        }
    }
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
