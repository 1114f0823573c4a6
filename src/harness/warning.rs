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
}

/// The kinds of [`Warning`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum WarningKind {
    /// A saved failure can no longer be replayed as it was saved.
    StaleFailure,
    /// A hand-written sequence is not run.
    UnusableSeed,
    /// A limit of medusa's weakened the campaign.
    Limit,
}
