//! Time limits for the replays that a report needs, which a contract can make arbitrarily slow.

use std::time::Duration;

use anyhow::Result;

use crate::cancel::{CancellationToken, Deadline};
use crate::executor::{Execution, Executor};
use crate::sequence::Step;

/// How long one replayed call may take when the user is waiting.
pub const SLOW_CALL: Duration = Duration::from_secs(1);

/// When a report's replays are cancelled. The report then lacks traces or coverage, but no verdict.
#[derive(Clone, Debug, Default)]
pub struct ReplayLimits {
    /// Interrupts all replays. Exceeding a limit cancels it.
    pub token: CancellationToken,
    /// How long one call may take.
    pub per_call: Option<Duration>,
    /// How long measuring coverage may take. The replays of failures come before that.
    pub coverage: Option<Duration>,
}

impl ReplayLimits {
    /// Runs one call within its limit.
    pub(super) fn timed<T>(&self, call: impl FnOnce() -> T) -> T {
        let _deadline = self.call_deadline();
        call()
    }

    /// [`Executor::run`], with each step within the limit of one call. The time in `after` is not
    /// limited.
    pub(super) fn run(
        &self,
        executor: &mut Executor,
        steps: &[Step],
        mut after: impl FnMut(&mut Executor, usize, Execution) -> Result<()>,
    ) -> Result<()> {
        let mut deadline = self.call_deadline();
        executor.run(steps, |executor, index, execution| {
            drop(deadline.take());
            after(executor, index, execution)?;
            deadline = self.call_deadline();
            Ok(())
        })
    }

    fn call_deadline(&self) -> Option<Deadline> {
        self.per_call.map(|limit| self.token.deadline(limit))
    }
}
