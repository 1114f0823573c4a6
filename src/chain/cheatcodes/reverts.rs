//! `expectRevert` and `_expectCheatcodeRevert`, which demand a revert, and `assumeNoRevert`, which
//! discards a reverted call.

use std::borrow::Cow;

use alloy_primitives::{Address, Bytes, Selector, hex};
use alloy_sol_types::{Panic, Revert, SolError};
use revm::interpreter::InstructionResult;

use super::table::selector_of;
use super::verdicts::discard;
use super::{
    AbiValue, CHEATCODE_ADDRESS, CheatContext, CheatResult, CheatcodeError, CheatcodeTable,
    Encoded, Stateful, overloads, require,
};
use crate::chain::outcome::FrameResult;

/// What a call that reverted as expected returns: enough zeros to decode as nearly anything.
static ZEROS: [u8; 8192] = [0; 8192];

/// forge-std's `PotentialRevert`: the reverter or zero, whether a selector is enough, and the data.
type PotentialRevert = (Address, bool, Bytes);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct RevertPattern {
    data: Option<Bytes>,
    /// Only the selector counts.
    partial: bool,
    reverter: Option<Address>,
    /// A cheatcode must revert, with an error that contains `data`.
    of_cheatcode: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct ExpectedRevert {
    depth: usize,
    pattern: RevertPattern,
    /// How many calls must revert; zero if the next must not.
    count: u64,
    seen: u64,
    reverter: Option<Address>,
    /// The frame that set the expectation has made a call since.
    called: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct AssumeNoRevert {
    depth: usize,
    /// The reverts that discard the call; any if it is empty.
    patterns: Vec<RevertPattern>,
    reverter: Option<Address>,
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    let from = |reverter| RevertPattern { reverter, ..RevertPattern::default() };
    overloads!(table, Stateful, "expectRevert", |cx| {
        () => expect(cx, from(None), 1),
        (count: u64) => expect(cx, from(None), count),
        (reverter: Address) => expect(cx, from(Some(reverter)), 1),
        (reverter: Address, count: u64) => expect(cx, from(Some(reverter)), count),
    });
    declare_with_data::<Bytes>(table);
    declare_with_data::<Selector>(table);
    let partial =
        |data: Selector, reverter| RevertPattern { partial: true, ..whole(data, reverter) };
    overloads!(table, Stateful, "expectPartialRevert", |cx| {
        (data: Selector) => expect(cx, partial(data, None), 1),
        (data: Selector, reverter: Address) => expect(cx, partial(data, Some(reverter)), 1),
    });
    let of_cheatcode = |pattern| RevertPattern { of_cheatcode: true, ..pattern };
    overloads!(table, Stateful, "_expectCheatcodeRevert", |cx| {
        () => expect(cx, of_cheatcode(from(None)), 1),
        (data: Selector) => expect(cx, of_cheatcode(whole(data, None)), 1),
        (data: Bytes) => expect(cx, of_cheatcode(whole(data, None)), 1),
    });
    overloads!(table, Stateful, "assumeNoRevert", |cx| {
        () => assume(cx, Vec::new()),
        (revert: PotentialRevert) => assume(cx, vec![revert]),
        (reverts: Vec<PotentialRevert>) => assume(cx, reverts),
    });
}

fn declare_with_data<D: AbiValue + AsRef<[u8]>>(table: &mut CheatcodeTable) {
    overloads!(table, Stateful, "expectRevert", |cx| {
        (data: D) => expect(cx, whole(data, None), 1),
        (data: D, count: u64) => expect(cx, whole(data, None), count),
        (data: D, reverter: Address) => expect(cx, whole(data, Some(reverter)), 1),
        (data: D, reverter: Address, count: u64) => expect(cx, whole(data, Some(reverter)), count),
    });
}

fn whole(data: impl AsRef<[u8]>, reverter: Option<Address>) -> RevertPattern {
    let data = Some(Bytes::copy_from_slice(data.as_ref()));
    RevertPattern { data, reverter, ..RevertPattern::default() }
}

fn expect(cx: &mut CheatContext<'_>, pattern: RevertPattern, count: u64) -> CheatResult {
    let depth = cx.frame.depth;
    let slot = &mut cx.expectations().revert;
    require(slot.is_none(), "you must call another function prior to expecting a second revert")?;
    *slot = Some(ExpectedRevert { depth, pattern, count, ..ExpectedRevert::default() });
    Ok(())
}

fn assume(cx: &mut CheatContext<'_>, reverts: Vec<PotentialRevert>) -> CheatResult {
    let depth = cx.frame.depth;
    let slot = &mut cx.expectations().assumed;
    let refusal = "you must make another external call prior to calling assumeNoRevert again";
    require(slot.is_none(), refusal)?;
    let patterns = reverts.into_iter().map(|(reverter, partial, data)| RevertPattern {
        partial,
        ..whole(data, Some(reverter).filter(|it| !it.is_zero()))
    });
    let (patterns, reverter) = (patterns.collect(), None);
    *slot = Some(AssumeNoRevert { depth, patterns, reverter });
    Ok(())
}

/// The text of an `Error(string)` or a `CheatcodeError`, or else the data itself.
fn unwrapped(data: &[u8]) -> &[u8] {
    let arguments = [Revert::SELECTOR, CheatcodeError::SELECTOR].map(|it| data.strip_prefix(&it));
    arguments.into_iter().flatten().find_map(|it| Encoded(it).bytes(0)).unwrap_or(data)
}

/// Revert data as forge prints it. forge takes two reverts that print alike as equal.
fn shown(data: &[u8]) -> String {
    if let Ok(panic) = Panic::abi_decode(data) {
        return panic.to_string();
    }
    let encoded_text = Encoded(data).bytes(0).filter(|it| {
        !it.is_empty() && data.len() == 64 + it.len().next_multiple_of(32) && data[31] == 32
    });
    match str::from_utf8(encoded_text.unwrap_or(unwrapped(data))) {
        Ok(text) if !text.contains(char::is_control) => text.into(),
        _ => hex::encode_prefixed(data),
    }
}

impl RevertPattern {
    fn check(&self, exit: &FrameResult, reverter: Option<Address>) -> CheatResult {
        if let (Some(expected), Some(actual)) = (self.reverter, reverter)
            && expected != actual
        {
            return Err(format!("Reverter != expected reverter: {actual} != {expected}").into());
        }
        let Some(expected) = &self.data else { return Ok(()) };
        let mut data = Cow::from(&exit.output[..]);
        if data.is_empty() && !expected.is_empty() {
            let is_halt = exit.result != InstructionResult::Revert;
            require(is_halt, "call reverted as expected, but without data")?;
            data = format!("EvmError: {:?}", exit.result).into_bytes().into();
        }
        let (text, wanted) = (unwrapped(&data), unwrapped(expected));
        if text == wanted
            || self.partial && data.get(..4) == expected.get(..4)
            || self.of_cheatcode && (0..=text.len()).any(|at| text[at..].starts_with(wanted))
        {
            return Ok(());
        }
        let (actual, expected) = (shown(&data), shown(expected));
        // A custom error without arguments prints as its signature.
        if actual == expected || expected.ends_with("()") && selector_of(&expected)[..] == *data {
            return Ok(());
        }
        Err(format!("Error != expected error: {actual} != {expected}").into())
    }

    /// Why a revert fails an expectation whose count is zero.
    fn explain_ruled_out(&self, exit: &FrameResult, reverter: Option<Address>) -> String {
        let (actual, by) = (shown(&exit.output), reverter.unwrap_or_default());
        match (self.data.as_deref().map(|it| shown(it)), self.reverter) {
            (None, None) => "call reverted when it was expected not to revert".into(),
            (reason, from) if self.check(exit, reverter).is_ok() => {
                let reason = reason.map(|reason| format!("with reason: {reason}, "));
                let from = from.map(|from| format!("from address: {from}, "));
                let conditions = String::from_iter(reason.into_iter().chain(from));
                format!("expected 0 reverts {conditions}but got one")
            }
            (_, None) => {
                format!("call reverted with '{actual}' when it was expected not to revert")
            }
            (reason, Some(from)) => {
                let reason = reason.map(|it| format!("with reason '{it}' ")).unwrap_or_default();
                format!(
                    "call reverted with '{actual}' from {by}, \
                     but expected 0 reverts {reason}from {from}"
                )
            }
        }
    }
}

impl ExpectedRevert {
    fn note_failed_call(&mut self, target: Address) {
        // With a count above one, forge takes the outermost call for the reverter.
        if self.count > 1 {
            self.reverter = Some(target);
        }
        self.reverter.get_or_insert(target);
    }

    fn verdict(&self, exit: &FrameResult, own_reverts_count: bool) -> CheatResult {
        require(
            self.called || own_reverts_count || self.pattern.of_cheatcode,
            "call didn't revert at a lower depth than cheatcode call depth",
        )?;
        match (self.count, exit.result.is_ok()) {
            (0, true) => Ok(()),
            (0, false) => Err(self.pattern.explain_ruled_out(exit, self.reverter).into()),
            (_, true) => Err("next call did not revert as expected".into()),
            (_, false) => self.pattern.check(exit, self.reverter),
        }
    }
}

impl CheatContext<'_> {
    fn expected_revert(&mut self) -> Option<&mut ExpectedRevert> {
        self.cheats.per_tx.expectations.as_mut()?.revert.as_mut()
    }

    /// Uses up one count of the expected revert, and makes `exit` a success if that was met.
    fn settle_revert(&mut self, exit: &mut FrameResult) {
        let own_reverts_count = self.config().allow_internal_expect_revert;
        let slot = &mut self.expectations().revert;
        let Some(expected) = slot.take() else { return };
        let (verdict, seen) = (expected.verdict(exit, own_reverts_count), expected.seen + 1);
        if verdict.is_ok() && seen < expected.count {
            *slot = Some(ExpectedRevert { seen, reverter: None, ..expected });
        }
        self.set_result(exit, verdict.map(|()| Bytes::from_static(&ZEROS)));
    }

    /// Checks a finished call against `assumeNoRevert` and `expectRevert`. Returns whether that
    /// decided its result, so that no other expectation applies.
    pub(super) fn check_reverted_call(&mut self, target: Address, exit: &mut FrameResult) -> bool {
        if exit.is_fatal() || self.check_assumption(target, exit) {
            return true;
        }
        let (depth, failed) = (self.frame.depth, !exit.result.is_ok());
        let own_reverts_count = self.config().allow_internal_expect_revert;
        let Some(expected) = self.expected_revert() else { return false };
        if failed {
            expected.note_failed_call(target);
        }
        expected.called |= depth >= expected.depth;
        // Solidity calls an account without code, and only then reverts in the caller's frame.
        let may_revert_later = own_reverts_count && !failed && depth > 0 && expected.count > 0;
        let is_due = depth <= expected.depth && !expected.pattern.of_cheatcode && !may_revert_later;
        if is_due {
            self.settle_revert(exit);
        }
        is_due
    }

    fn check_assumption(&mut self, target: Address, exit: &mut FrameResult) -> bool {
        let (depth, reverted) = (self.frame.depth, exit.result.is_revert());
        let slot = &mut self.expectations().assumed;
        if let Some(assumed) = slot.as_mut().filter(|_| reverted) {
            assumed.reverter.get_or_insert(target);
        }
        let Some(assumed) = slot.take_if(|it| depth <= it.depth).filter(|_| reverted) else {
            return false;
        };
        let fits = |pattern: &RevertPattern| pattern.check(exit, assumed.reverter).is_ok();
        if assumed.patterns.is_empty() || assumed.patterns.iter().any(fits) {
            exit.output = discard().0;
        }
        true
    }

    /// Checks a finished creation against `expectRevert`. Returns whether that decided its result.
    pub(super) fn check_reverted_creation(
        &mut self,
        address: Option<Address>,
        exit: &mut FrameResult,
    ) -> bool {
        let (depth, is_older_forge) = (self.frame.depth, self.settings.execution.is_older_forge);
        let Some(expected) = self.expected_revert().filter(|_| !exit.is_fatal()) else {
            return false;
        };
        let is_due = depth <= expected.depth && !expected.pattern.of_cheatcode;
        // If a constructor reverts inside a call, forge 1.7 names the called account as the
        // reverter, and forge 1.8 the new contract.
        if !exit.result.is_ok() && (is_due || !is_older_forge) {
            expected.reverter = expected.reverter.or(address);
        }
        expected.called |= depth >= expected.depth;
        if is_due {
            self.settle_revert(exit);
        }
        is_due
    }

    /// Whether `_expectCheatcodeRevert` applies to the cheatcode that is about to run.
    #[cold]
    pub(crate) fn expects_cheatcode_revert(&mut self) -> bool {
        let depth = self.frame.depth;
        self.expected_revert().is_some_and(|it| it.pattern.of_cheatcode && depth <= it.depth)
    }

    /// Checks a finished cheatcode. `expectRevert` lets its failure bubble up.
    #[cold]
    pub(crate) fn check_cheatcode(&mut self, must_revert: bool, exit: &mut FrameResult) {
        if must_revert && !exit.is_fatal() {
            self.settle_revert(exit);
            self.drop_met_expectations();
        } else if !exit.result.is_ok()
            && let Some(expected) = self.expected_revert()
        {
            expected.note_failed_call(CHEATCODE_ADDRESS);
        }
    }
}
