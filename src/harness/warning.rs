//! Something that weakened a campaign without failing it.

/// An entry of the report's `warnings`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    /// The kind of problem.
    pub kind: WarningKind,
    /// What happened, in words that are safe to print.
    pub message: String,
    /// The test that is affected.
    pub test: Option<String>,
    /// The function that is affected.
    pub function: Option<String>,
    /// The line that is affected, as `file:line`.
    pub location: Option<String>,
}

impl Warning {
    pub(crate) fn new(kind: WarningKind, message: String) -> Self {
        Self { kind, message, test: None, function: None, location: None }
    }
}

/// The kinds of [`Warning`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, derive_more::Display)]
#[display(rename_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum WarningKind {
    /// Nothing that a property read ever changed.
    VacuousProperty,
    /// An assertion in the harness's own sources never ran.
    UnreachedAssertion,
    /// A function that is declared to change state never did.
    IdleFunction,
    /// A branch that was never taken depends on the block's time or number, which never moved.
    FrozenTime,
    /// A call to a sender or to an address argument always failed for want of code.
    UnansweredCallback,
    /// A saved failure can no longer be replayed as it was saved.
    StaleFailure,
    /// A hand-written sequence is not run.
    UnusableSeed,
    /// A limit of medusa's weakened the campaign.
    Limit,
}
