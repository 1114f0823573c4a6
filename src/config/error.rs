//! The error of loading settings.

/// The error of loading settings, to downcast from [`anyhow::Error`].
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
pub enum ConfigError {
    /// A flag is bad, or the config is missing or cannot be parsed. The command line exits with 1.
    Unreadable(String),
    /// A setting was understood but cannot be used. The command line exits with 6.
    Invalid(String),
}

impl ConfigError {
    /// Flattens `error` and its causes into one message. The result is `Unreadable` if any cause
    /// is, and `Invalid` otherwise.
    pub(super) fn classify(error: anyhow::Error) -> anyhow::Error {
        let message = format!("{error:#}");
        match error.downcast_ref() {
            Some(Self::Unreadable(_)) => Self::Unreadable(message).into(),
            _ => Self::Invalid(message).into(),
        }
    }
}

impl std::error::Error for ConfigError {}

/// A [`ConfigError::Unreadable`] with the message of `cause` and its causes.
pub(super) fn unreadable(cause: impl std::fmt::Display) -> anyhow::Error {
    ConfigError::Unreadable(format!("{cause:#}")).into()
}
