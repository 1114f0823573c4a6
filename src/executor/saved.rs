//! Decides whether `afterInvariant` may judge a saved failure.

use anyhow::Result;

use super::ExecutorFactory;
use crate::cancel::CancellationToken;
use crate::harness::TestId;
use crate::providers::SequenceEnd;

/// Why [`ExecutorFactory::end_of_saved`] refused a failure.
pub const NO_FULL_RUN: &str = "it is no run of today's depth over today's handlers";

impl ExecutorFactory {
    /// How to judge the end of a sequence that was saved as a failure of `test`.
    ///
    /// A failure of `afterInvariant` with today's `stamp` is a full run. One with another stamp, or
    /// with none, is shorter or lacks some handler. It still counts if `afterInvariant` holds before
    /// any call, since then the sequence's calls broke it, and not the calls that the sequence lacks.
    pub fn end_of_saved(
        &self,
        test: TestId,
        stamp: Option<&str>,
        token: &CancellationToken,
    ) -> Result<SequenceEnd> {
        let end = SequenceEnd::judged_by(&self.harness, test);
        if end != SequenceEnd::FullRun || stamp == Some(&self.harness.full_run_stamp()) {
            return Ok(end);
        }
        let mut executor = self.without_lines().start(token)?;
        executor.filter().focus(Some(test));
        executor.finish(SequenceEnd::FullRun)?;
        let expects_calls = executor.findings().any(|it| it.failure().is_some());
        Ok(if expects_calls { SequenceEnd::CutShort } else { end })
    }
}
