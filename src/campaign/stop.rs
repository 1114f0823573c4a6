//! Stops a run from outside, and winds a campaign down: first fuzzing, then shrinking, then the
//! replays that confirm results.

use std::time::Duration;

use crate::cancel::CancellationToken;
use crate::triage::Phases;

/// How long shrinking may go on after an interrupt, and at least after a timeout.
const SHRINKING_GRACE: Duration = Duration::from_millis(1200);
/// How long confirming may go on after shrinking has been cancelled.
const CONFIRMING_GRACE: Duration = Duration::from_millis(400);
/// How long a campaign may take for its first call, however little of a shared timeout it has.
const FIRST_CALL: Duration = Duration::from_millis(500);

/// Stops a run from any thread.
#[derive(Clone, Debug, Default)]
pub struct Stopper {
    /// Cancelled by the first request, and by the second.
    pub(super) first: CancellationToken,
    second: CancellationToken,
}

impl Stopper {
    /// The first call ends fuzzing and leaves shrinking about a second. The second ends that too.
    /// Either way the run returns what it has found.
    pub fn stop(&self) {
        self.next_request().cancel();
    }

    /// The token that the next call of [`Self::stop`] cancels.
    pub(crate) fn next_request(&self) -> &CancellationToken {
        if self.is_stopped() { &self.second } else { &self.first }
    }

    /// Whether [`Self::stop`] has been called.
    pub fn is_stopped(&self) -> bool {
        self.first.is_cancelled()
    }

    /// The tokens of a campaign that begins now. With a `timeout`, shrinking gets a tenth of that
    /// time more. The workers move fuzzing's deadline up to the timeout once they have made a call.
    pub(super) fn phases(&self, timeout: Option<Duration>) -> Phases {
        let (fuzzing, shrinking) =
            (self.first.child(), self.second.child().following(&self.first, SHRINKING_GRACE));
        if let Some(timeout) = timeout {
            fuzzing.cancel_after(timeout.max(FIRST_CALL));
            shrinking.cancel_after(timeout.saturating_add(SHRINKING_GRACE.max(timeout / 10)));
        }
        let confirming = CancellationToken::default().following(&shrinking, CONFIRMING_GRACE);
        Phases { fuzzing, shrinking, confirming }
    }
}
