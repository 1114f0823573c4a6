//! Failed assertions, `assume` and `skip`: the ways in which a cheatcode ends a test case.

use alloy_primitives::{B256, Bytes, Log, U256, keccak256};
use alloy_sol_types::SolValue;

use super::console::{console_line, leading_text};
use super::{
    CONSOLE_ADDRESS, CheatContext, CheatResult, CheatcodeRevert, CheatcodeTable, Cheats, Pure,
    Stateful, overloads, require,
};
use crate::chain::outcome::{ASSUME_REVERT, Emitted, FailedAssertion, FrameResult, SKIP_REVERT};
use crate::chain::state::{AccountId, CellKind, CellStore};

/// How the message of a failed assertion begins, unless the user gave another.
pub(super) const ASSERTION_FAILED: &str = "assertion failed";

pub(super) fn declare(table: &mut CheatcodeTable) {
    overloads!(table, Stateful, "skip", |cx| {
        (skipped: bool) => skip(cx, skipped, ""),
        (skipped: bool, reason: String) => skip(cx, skipped, &reason),
    });
    table.add(Pure, "assume", |_, (holds,): (bool,)| holds.then_some(()).ok_or_else(discard));
}

pub(super) fn discard() -> CheatcodeRevert {
    CheatcodeRevert(Bytes::from_static(ASSUME_REVERT))
}

fn skip(cx: &CheatContext<'_>, skipped: bool, reason: &str) -> CheatResult {
    if !skipped {
        return Ok(());
    }
    require(cx.frame.depth <= 1, "only the test contract itself can call `skip`")?;
    Err(CheatcodeRevert([SKIP_REVERT, reason.as_bytes()].concat().into()))
}

impl Cheats {
    /// DSTest and forge-std mark a failure in this slot of the cheatcode account.
    pub fn add_failure_slot(&mut self, store: &mut CellStore, account: AccountId) {
        let key = B256::right_padding_from(b"failed").into();
        self.failure_slot = Some(store.slot(account, CellKind::Storage, &key));
    }

    /// A count that rises when this transaction first fails an assertion without reverting.
    pub fn quiet_failures(&self) -> usize {
        self.per_tx.slot_failure.iter().chain(&self.per_tx.logged_failure).count()
    }
}

impl CheatContext<'_> {
    /// Records the calling frame as the one that is about to set the failure slot.
    pub(super) fn record_failure_slot_write(&mut self, message: String) {
        self.cheats.per_tx.slot_failure = Some(FailedAssertion { message, site: self.site });
    }

    /// Reverts, or logs the message and sets the failure slot.
    #[cold]
    pub(super) fn fail_assertion(&mut self, message: String) -> CheatResult {
        self.call_cache.mark_uncacheable();
        let slot = self.cheats.failure_slot.filter(|_| self.config().assertions_continue);
        let Some(slot) = slot else {
            let revert = CheatcodeRevert::from(&message);
            let assertion = FailedAssertion { message, site: self.site };
            self.tx.assertion = Some((assertion, revert.0.clone()));
            return Err(revert);
        };
        let (topics, data) = (vec![keccak256("log(string)")], message.abi_encode().into());
        let log = Log::new_unchecked(CONSOLE_ADDRESS, topics, data);
        self.tx.logs.push(Emitted { log, reverted: false, site: self.site });
        // A later revert clears the slot, so the failure is also kept outside the store.
        let assertion = FailedAssertion { message: message.clone(), site: self.site };
        self.cheats.per_tx.logged_failure.get_or_insert(assertion);
        if self.store.read(slot).is_zero() {
            self.record_failure_slot_write(message);
        }
        self.store.write(slot, U256::ONE);
        Ok(())
    }

    /// forge counts a console line that begins with "assertion failed" as a failed assertion.
    pub fn check_console_line(&mut self, calldata: &[u8]) {
        let alarming = |text: &[u8]| text.starts_with(ASSERTION_FAILED.as_bytes());
        if leading_text(calldata).is_some_and(alarming)
            && !self.config().rules.ignores_console_assertions
            && let Some(message) = console_line(calldata).filter(|it| alarming(it.as_bytes()))
        {
            self.call_cache.mark_uncacheable();
            let site = self.site;
            self.cheats.per_tx.logged_failure.get_or_insert(FailedAssertion { message, site });
        }
    }

    /// The assertion that ended the transaction or left the failure slot set. Clears that slot, so
    /// that later calls are not blamed.
    #[inline]
    pub(crate) fn take_failed_assertion(
        &mut self,
        exit: &FrameResult,
    ) -> Option<Box<FailedAssertion>> {
        let slot = self.cheats.failure_slot?;
        let assertion = if !exit.result.is_ok() {
            let reverted = self.tx.assertion.take();
            reverted.filter(|(_, data)| *data == exit.output).map(|(assertion, _)| assertion)
        } else if self.store.read(slot).is_zero() {
            None
        } else {
            self.store.write(slot, U256::ZERO);
            let unexplained = FailedAssertion { message: String::new(), site: exit.site };
            Some(self.cheats.per_tx.slot_failure.take().unwrap_or(unexplained))
        };
        let logged =
            self.cheats.per_tx.logged_failure.take().filter(|_| *exit.output != ASSUME_REVERT);
        assertion.or(logged).map(Box::new)
    }
}
