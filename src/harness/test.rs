//! What a test is.

use alloy_primitives::Address;

use crate::sequence::FunctionId;

/// A test's place in [`Harness::tests`](super::Harness::tests).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TestId(pub usize);

/// The kind that reports give a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum TestKind {
    /// It judges states.
    Property,
    /// It judges calls.
    Assertion,
    /// It gives states a value to maximize.
    Optimization,
}

/// Something that a campaign tries to break or to maximize.
#[derive(Clone, Debug)]
pub struct Test {
    /// `Contract.signature`, if it has a function.
    pub name: String,
    /// Its kind.
    pub kind: TestKind,
    /// When it fails.
    pub rule: Rule,
    /// The function that it evaluates, or whose calls it judges.
    pub function: Option<FunctionId>,
    /// The contracts that it applies to from the start.
    pub addresses: Vec<Address>,
    /// It runs only if a fuzzed call creates its contract, which most never do.
    pub latent: bool,
}

/// A test that was found but does not run.
#[derive(Clone, Debug)]
pub struct SkippedTest {
    /// `Contract.signature`.
    pub name: String,
    /// Its kind.
    pub kind: TestKind,
    /// Why it does not run.
    pub reason: String,
}

/// When a test fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Its function reverts, fails an assertion or returns false, in any state.
    Holds,
    /// Its function fails as for `Holds`, at the end of a full run: forge's `afterInvariant`.
    HoldsAtEnd,
    /// Its function does not revert.
    MustRevert,
    /// Never: its function returns a value.
    Maximize,
    /// A fuzzed call of its function fails an assertion, or ends in one of these reverts.
    Call(Reverts),
    /// Any call emits `AssertionFailed`.
    AssertionEvent,
    /// Any call ends in an arithmetic panic.
    Overflow,
    /// One of its contracts destroys itself; any contract, if it has none.
    Destruction,
    /// A library user's provider says so.
    Custom,
}

/// The plain reverts that fail a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reverts {
    /// No revert does.
    None,
    /// Those raised by the called contract. Other contracts' assertions do not count either.
    Own,
    /// Every revert does.
    All,
}

impl Rule {
    pub(super) fn kind(self) -> TestKind {
        match self {
            Self::Maximize => TestKind::Optimization,
            Self::Call(_) | Self::AssertionEvent | Self::Overflow => TestKind::Assertion,
            _ => TestKind::Property,
        }
    }
}

impl Test {
    /// A test that belongs to no function.
    pub(super) fn named(name: String, rule: Rule) -> Self {
        Self { name, kind: rule.kind(), rule, function: None, addresses: Vec::new(), latent: false }
    }
}
