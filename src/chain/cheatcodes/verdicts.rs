//! How cheatcodes judge a call: failed, discarded or skipped.

use alloy_primitives::{B256, Bytes, Log, U256, keccak256};
use alloy_sol_types::{SolValue, sol};

use super::CONSOLE_ADDRESS;
use super::console::{console_line, leading_text};
use super::table::{Answer, Purity, Refusal, Table, overloads, require};
use crate::chain::exec::frame::FrameResult;
use crate::chain::exec::machine::{Emitted, Machine};
use crate::chain::outcome::{ASSUME_REVERT, FailedAssertion, SKIP_REVERT};
use crate::chain::state::store::{AccountId, CellKind};

/// How the message of a failed assertion begins, unless the user gave another.
pub(super) const ASSERTION_FAILED: &str = "assertion failed";

sol! {
    function assume(bool condition);
}

pub(super) fn declare(table: &mut Table) {
    overloads!(table, Purity::Stateful, "skip", |cx| {
        (skipped: bool) => skip(cx, skipped, ""),
        (skipped: bool, reason: String) => skip(cx, skipped, &reason),
    });
    table.add(
        Purity::Pure,
        |_, call: assumeCall| if call.condition { Ok(()) } else { Err(discard()) },
    );
}

pub(super) fn discard() -> Refusal {
    Refusal(Bytes::from_static(ASSUME_REVERT))
}

fn skip(machine: &Machine, skipped: bool, reason: &str) -> Answer {
    if !skipped {
        return Ok(());
    }
    require(machine.active.depth <= 1, "only the test contract itself can call `skip`")?;
    Err(Refusal([SKIP_REVERT, reason.as_bytes()].concat().into()))
}

impl Machine {
    /// DSTest and forge-std mark a failure in this slot of the cheatcode account.
    pub(in crate::chain) fn add_failure_slot(&mut self, account: AccountId) {
        let key = B256::right_padding_from(b"failed").into();
        self.cheats.failure_slot = Some(self.store.slot(account, CellKind::Storage, &key));
    }

    /// Names the running frame as the one that is about to set the failure slot.
    pub(super) fn blame_for_failure_slot(&mut self, message: String) {
        self.cheats.passing.flagged = Some(FailedAssertion { message, site: self.site() });
    }

    /// Reverts, or logs the message and sets the failure slot.
    #[cold]
    pub(super) fn fail_assertion(&mut self, message: String) -> Answer {
        self.call_cache.mark_uncacheable();
        let slot = self.cheats.failure_slot.filter(|_| self.cheat_settings().assertions_continue);
        let Some(slot) = slot else {
            let refusal = Refusal::from(&message);
            let assertion = FailedAssertion { message, site: self.site() };
            self.tx.assertion = Some((assertion, refusal.0.clone()));
            return Err(refusal);
        };
        let (topics, data) = (vec![keccak256("log(string)")], message.abi_encode().into());
        let log = Log::new_unchecked(CONSOLE_ADDRESS, topics, data);
        self.tx.logs.push(Emitted { log, reverted: false, site: self.site() });
        // A later revert clears the slot, but not this.
        let assertion = FailedAssertion { message: message.clone(), site: self.site() };
        self.cheats.passing.logged.get_or_insert(assertion);
        if self.store.read(slot).is_zero() {
            self.blame_for_failure_slot(message);
        }
        self.store.write(slot, U256::ONE);
        Ok(())
    }

    /// forge takes a console line that begins like a failed assertion for one.
    pub(super) fn heed_console(&mut self, calldata: &[u8]) {
        let alarming = |text: &[u8]| text.starts_with(ASSERTION_FAILED.as_bytes());
        if leading_text(calldata).is_some_and(alarming)
            && self.follows_forge()
            && let Some(message) = console_line(calldata).filter(|it| alarming(it.as_bytes()))
        {
            self.call_cache.mark_uncacheable();
            let site = self.site();
            self.cheats.passing.logged.get_or_insert(FailedAssertion { message, site });
        }
    }

    /// Rises when this transaction fails an assertion without reverting.
    pub(in crate::chain) fn quiet_failures(&self) -> usize {
        let passing = &self.cheats.passing;
        passing.flagged.iter().chain(&passing.logged).count()
    }

    /// The assertion that ended the transaction or left the failure slot set. Clears that slot, so
    /// that later calls are not blamed.
    #[inline]
    pub(in crate::chain) fn failed_assertion(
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
            Some(self.cheats.passing.flagged.take().unwrap_or(unexplained))
        };
        let logged = self.cheats.passing.logged.take().filter(|_| *exit.output != ASSUME_REVERT);
        assertion.or(logged).map(Box::new)
    }
}
