//! The states that a test passes through, and its result.

use std::path::PathBuf;

use alloy_primitives::I256;

use crate::chain::Margin;
use crate::harness::{TestId, TestKind};
use crate::providers::FailureSignature;
use crate::sequence::Step;

/// Where a test stands. `Open` leads to `Large` and then `Solved`, or to `Passed` or `Failed`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TestState {
    /// No failure is known yet.
    Open,
    /// A failure is being shrunk, after this many attempts.
    Large(u64),
    /// A failure has been shrunk.
    Solved {
        /// Shrinking ended because nothing smaller was left to try.
        minimal: bool,
    },
    /// The campaign ended without a failure.
    Passed,
    /// The test could not be judged, for this reason.
    Failed(String),
}

/// How a test ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The test ran and never failed.
    Passed,
    /// The test has a reproducer.
    Failed,
    /// The test could not be judged.
    Error,
    /// The test was never evaluated.
    NotRun,
}

/// What a campaign found out about one test.
#[derive(Clone, Debug)]
pub struct TestResult {
    /// The test.
    pub test: TestId,
    /// The test's name.
    pub name: String,
    /// The test's kind.
    pub kind: TestKind,
    /// The verdict.
    pub status: Verdict,
    /// One reproducer for each distinct failure, the first found first.
    pub failures: Vec<Reproducer>,
    /// An optimization test's highest value, and the sequence that reaches it.
    pub best: Option<(I256, Vec<Step>)>,
    /// Where that sequence is saved.
    pub best_file: Option<PathBuf>,
    /// Why the test could not be judged.
    pub error: Option<String>,
}

/// A sequence that makes a test fail.
#[derive(Clone, Debug)]
pub struct Reproducer {
    /// What went wrong, in words.
    pub reason: String,
    /// What tells this failure from the test's others.
    pub signature: FailureSignature,
    /// The steps.
    pub sequence: Vec<Step>,
    /// The fuzzed calls made before the failure was found.
    pub found_at_call: u64,
    /// The time spent before the failure was found.
    pub found_at_seconds: f64,
    /// Where the sequence is saved.
    pub file: Option<PathBuf>,
    /// Shrinking ended because nothing smaller was left to try.
    pub minimal: bool,
    /// 0 for the first sequence with this signature. Each later one needs other functions.
    pub way: usize,
    /// The baseline has this failure.
    pub known: bool,
    /// By how much the sequence fails, if the failure is a comparison of two numbers.
    pub margin: Option<Margin>,
    /// The same calls with other numbers, if those fail by more.
    pub worst: Option<Worst>,
}

/// The sequence with the widest margin that was found for a failure.
#[derive(Clone, Debug)]
pub struct Worst {
    /// What went wrong, in words.
    pub reason: String,
    /// By how much.
    pub margin: Margin,
    /// The steps.
    pub sequence: Vec<Step>,
}

/// What tells a reproducer from the others of its test: its signature and its way.
pub type FailureId = (FailureSignature, usize);

impl Reproducer {
    /// A failure that nothing more is known of.
    pub(crate) fn new(reason: String, signature: FailureSignature, sequence: Vec<Step>) -> Self {
        Self {
            reason,
            signature,
            sequence,
            found_at_call: 0,
            found_at_seconds: 0.0,
            file: None,
            minimal: false,
            way: 0,
            known: false,
            margin: None,
            worst: None,
        }
    }

    pub(crate) fn id(&self) -> FailureId {
        (self.signature, self.way)
    }
}

impl TestResult {
    /// Whether the test failed in some way that no baseline has.
    pub fn has_new_failure(&self) -> bool {
        self.status == Verdict::Failed && self.failures.iter().any(|it| !it.known)
    }
}
