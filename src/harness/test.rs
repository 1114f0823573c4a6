//! Tests, their kinds, and the rules by which they fail.

use alloy_primitives::Address;

use crate::sequence::FunctionId;

/// A test's index in [`Harness::tests`](super::Harness::tests).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TestId(pub usize);

/// The kind that reports give a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum TestKind {
    /// A test that judges states.
    Property,
    /// A test that judges calls.
    Assertion,
    /// A test that gives each state a value to maximize.
    Optimization,
    /// A test that judges what the senders have gained or taken over.
    Profit,
}

/// Something that a campaign tries to break or to maximize.
#[derive(Clone, Debug)]
pub struct Test {
    /// `Contract.signature`, if the test has a function.
    pub name: String,
    /// The kind that reports show.
    pub kind: TestKind,
    /// When the test fails.
    pub rule: Rule,
    /// The function that the test evaluates, or whose calls it judges.
    pub function: Option<FunctionId>,
    /// The contracts that the test applies to in the initial state.
    pub addresses: Vec<Address>,
    /// The test runs only if a fuzzed call creates its contract.
    pub latent: bool,
}

/// A test that was found but does not run.
#[derive(Clone, Debug)]
pub struct SkippedTest {
    /// `Contract.signature`.
    pub name: String,
    pub kind: TestKind,
    pub reason: String,
}

/// When a test fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// The test's function reverts, fails an assertion or returns false, in any state.
    Holds,
    /// As `Holds`, but checked only at the end of a full run: forge's `afterInvariant`.
    HoldsAtEnd,
    /// The test's function does not revert.
    MustRevert,
    /// Never: the test's function returns a value to maximize.
    Maximize,
    /// A fuzzed call of the test's function fails an assertion, or ends in one of these reverts.
    Call(Reverts),
    /// Any call emits `AssertionFailed`.
    AssertionEvent,
    /// Any call ends in an arithmetic panic.
    Overflow,
    /// One of the test's contracts self-destructs, or any contract if the test lists none.
    Destruction,
    /// The senders together hold more than they began with of the asset that has this index in the
    /// harness's [`Holdings`](super::Holdings).
    Profit(usize),
    /// A call makes a contract run the attacker's code by `delegatecall`, or destroy itself.
    Takeover,
    /// A library user's provider reports a failure.
    Custom,
}

/// The reverts that fail a test although they are not failed assertions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reverts {
    None,
    /// Reverts raised by the called contract itself. Other contracts' assertions do not count
    /// either.
    Own,
    All,
}

impl Rule {
    pub(super) fn kind(self) -> TestKind {
        match self {
            Self::Maximize => TestKind::Optimization,
            Self::Call(_) | Self::AssertionEvent | Self::Overflow => TestKind::Assertion,
            Self::Profit(_) | Self::Takeover => TestKind::Profit,
            _ => TestKind::Property,
        }
    }
}

impl Test {
    /// Whether the test judges the last call of a sequence, and not the state after it.
    pub(crate) fn judges_calls(&self) -> bool {
        self.kind == TestKind::Assertion || self.rule == Rule::Takeover
    }

    /// A test that belongs to no function.
    pub(super) fn named(name: String, rule: Rule) -> Self {
        Self { name, kind: rule.kind(), rule, function: None, addresses: Vec::new(), latent: false }
    }
}
