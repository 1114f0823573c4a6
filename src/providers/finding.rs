//! What providers report.

use alloy_primitives::{I256, Selector};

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

/// A failure as a provider sees it, without the sequence that led to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The test that failed.
    pub test: TestId,
    /// What tells this failure from the test's others.
    pub signature: FailureSignature,
    /// What went wrong, in words that are safe to print.
    pub reason: String,
    /// Some frame ran out of gas: in the failing call or test, or in an earlier call that took effect.
    pub out_of_gas: bool,
}

/// The deduplication key of a failure: two failures of a test with equal signatures are one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FailureSignature {
    /// The kind of failure.
    pub cause: Cause,
    /// The last `JUMPI` before the failure; the default if the failure has no place.
    pub site: Site,
    /// A hash of the constant text in the failure's message.
    pub message: u64,
    /// A hash of the user's statement that led to `site`, if `site` is in shared code; otherwise 0.
    pub line: u64,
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
    /// A contract ran the attacker's code by `delegatecall`.
    Delegation,
    /// The senders gained an asset.
    Profit,
    /// The senders gained an asset, and have less of another.
    Purchase,
    /// A custom test reported it.
    Custom,
}

impl Finding {
    /// The test that the finding is about.
    pub fn test(&self) -> TestId {
        let (Self::Failure(Failure { test, .. }) | Self::Value { test, .. }) = self;
        *test
    }

    /// The failure, if the finding is one.
    pub fn failure(&self) -> Option<&Failure> {
        if let Self::Failure(failure) = self { Some(failure) } else { None }
    }

    /// The value, if the finding is one.
    pub fn value(&self) -> Option<I256> {
        if let Self::Value { value, .. } = self { Some(*value) } else { None }
    }
}

impl FailureSignature {
    /// What is known of the failure before its transaction is traced.
    pub fn without_line(self) -> Self {
        Self { line: 0, ..self }
    }

    /// Whether `found` is this signature, though perhaps without its line.
    pub fn matches(self, found: Self) -> bool {
        found == self || found == self.without_line()
    }
}

impl From<Cause> for FailureSignature {
    fn from(cause: Cause) -> Self {
        Self { cause, site: Site::default(), message: 0, line: 0 }
    }
}
