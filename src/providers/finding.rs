//! What providers report, and which of it is news.

use alloy_primitives::map::HashMap;
use alloy_primitives::{I256, Selector};

use super::line::FailingPaths;
use crate::chain::Site;
use crate::harness::TestId;

/// A verdict worth acting on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    /// A test failed.
    Failure(Failure),
    /// An optimization test has this value.
    #[allow(missing_docs)]
    Value { test: TestId, value: I256 },
}

/// One failure of a test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The test.
    pub test: TestId,
    /// What tells this failure from the test's others.
    pub way: Way,
    /// What went wrong, in words that are safe to print.
    pub reason: String,
    /// Some frame ran out of gas: in the failing call or test, or in an earlier call that took effect.
    pub starved: bool,
}

/// Two failures of a test are the same if their ways are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Way {
    /// The kind of failure.
    pub cause: Cause,
    /// Where it began; the default if it has no place.
    pub site: Site,
    /// A hash of the constant parts of its message.
    pub message: u64,
    /// A hash of the user's line that led to `site`, if `site` is in shared code; otherwise 0.
    pub line: u64,
}

impl Way {
    /// What is known of the failure before its transaction is traced.
    pub fn without_line(self) -> Self {
        Self { line: 0, ..self }
    }

    /// Whether `found` is this failure, though perhaps its trace was interrupted.
    pub fn matches(self, found: Self) -> bool {
        found == self || found == self.without_line()
    }
}

/// A kind of failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Cause {
    /// A property returned something other than true.
    NotTrue,
    /// A property that must revert did not.
    NoRevert,
    /// `Panic(uint256)` with this code.
    Panic(u8),
    /// Any other revert, with its error's selector.
    Revert(Option<Selector>),
    /// An invalid opcode, or another broken rule of the EVM.
    Halt,
    /// The gas ran out.
    OutOfGas,
    /// A `vm.assert*` or DSTest assertion.
    Assertion,
    /// An `AssertionFailed` event.
    Event,
    /// A contract destroyed itself.
    Destruction,
    /// A custom test said so.
    Custom,
}

impl From<Cause> for Way {
    fn from(cause: Cause) -> Self {
        Self { cause, site: Site::default(), message: 0, line: 0 }
    }
}

/// Which occurrences of a failure are known.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Known {
    Starved,
    All,
}

/// The findings that have not been taken yet, and what decides about new ones.
#[derive(Default)]
pub(super) struct Ledger {
    pub findings: Vec<Finding>,
    pub muted: HashMap<(TestId, Way), Known>,
    /// For each muted failure, by its way without the line.
    pub failing_paths: HashMap<(TestId, Way), FailingPaths>,
    /// The only test of states that is evaluated.
    pub focus: Option<TestId>,
    /// A failure of that test that is reported even if it is muted.
    pub sought: Option<Way>,
    /// By test: whether it was ever evaluated.
    pub ran: Vec<bool>,
}

impl Ledger {
    pub fn is_news(&self, test: TestId, way: Way, starved: bool) -> bool {
        let is_muted = self.muted.get(&(test, way)).is_some_and(|&it| starved || it == Known::All);
        !is_muted || (self.focus, self.sought) == (Some(test), Some(way))
    }
}
