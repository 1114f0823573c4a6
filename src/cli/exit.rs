//! Exit statuses, which are the same in every dialect.

use std::process::ExitCode;

use crate::campaign::Results;
use crate::config::ConfigError;

pub(super) const HELP: &str = "Exit status:
  0  No test failed
  1  A bad flag, or a config that cannot be read
  6  The campaign could not run or finish
  7  A test failed";

/// The exit status. Where several apply, the greatest is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Exit {
    Passed = 0,
    Usage = 1,
    Incomplete = 6,
    Failed = 7,
}

impl Exit {
    /// Prints an error, and returns its status.
    pub fn of_error(error: &anyhow::Error) -> Self {
        tracing::error!("{error:#}");
        match error.downcast_ref() {
            Some(ConfigError::Unreadable(_)) => Self::Usage,
            _ => Self::Incomplete,
        }
    }

    pub fn of_results(results: &Results) -> Self {
        match results {
            _ if results.failed() => Self::Failed,
            _ if results.incomplete() => Self::Incomplete,
            _ => Self::Passed,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
