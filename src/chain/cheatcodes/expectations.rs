//! `expectEmit` and `expectCall`, and the check of all expectations at the end of each call.

use alloy_primitives::{Address, Bytes, Log, U256};
use revm::context_interface::cfg::gas::CALL_STIPEND;

use super::reverts::{AssumeNoRevert, ExpectedRevert};
use super::{CheatContext, CheatResult, CheatcodeTable, Stateful, overloads, require};
use crate::chain::inputs::CallInputs;
use crate::chain::outcome::{Emitted, FrameResult};

/// What must still happen in this transaction.
#[derive(Default)]
pub(super) struct Expectations {
    pub revert: Option<ExpectedRevert>,
    pub assumed: Option<AssumeNoRevert>,
    events: Vec<ExpectedEvent>,
    calls: Vec<ExpectedCall>,
}

struct ExpectedEvent {
    depth: usize,
    /// The index in the transaction's logs of the event that the test emitted as the template.
    template: usize,
    /// Whether to compare topics 1 to 3, and the data.
    checks: [bool; 4],
    emitter: Option<Address>,
    count: u64,
}

struct ExpectedCall {
    callee: Address,
    data: Bytes,
    value: Option<U256>,
    /// The least and the most gas.
    gas: Option<(u64, u64)>,
    /// The exact number of calls. Without one, `least` or more calls pass.
    exactly: Option<u64>,
    least: u64,
    seen: u64,
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    overloads!(table, Stateful, "expectEmit", |cx| {
        () => expect_event(cx, [true; 4], None, 1),
        (emitter: Address) => expect_event(cx, [true; 4], Some(emitter), 1),
        (count: u64) => expect_event(cx, [true; 4], None, count),
        (emitter: Address, count: u64) => expect_event(cx, [true; 4], Some(emitter), count),
        (a: bool, b: bool, c: bool, data: bool) => expect_event(cx, [a, b, c, data], None, 1),
        (a: bool, b: bool, c: bool, data: bool, emitter: Address) =>
            expect_event(cx, [a, b, c, data], Some(emitter), 1),
        (a: bool, b: bool, c: bool, data: bool, count: u64) =>
            expect_event(cx, [a, b, c, data], None, count),
        (a: bool, b: bool, c: bool, data: bool, emitter: Address, count: u64) =>
            expect_event(cx, [a, b, c, data], Some(emitter), count),
    });
    overloads!(table, Stateful, "expectCall", |cx| {
        (callee: Address, data: Bytes) => expect_call(cx, callee, data, None, None, None),
        (callee: Address, data: Bytes, count: u64) =>
            expect_call(cx, callee, data, None, None, Some(count)),
        (callee: Address, value: U256, data: Bytes) =>
            expect_call(cx, callee, data, Some(value), None, None),
        (callee: Address, value: U256, data: Bytes, count: u64) =>
            expect_call(cx, callee, data, Some(value), None, Some(count)),
    });
    for (name, leeway) in [("expectCall", 0), ("expectCallMinGas", u64::MAX)] {
        overloads!(table, Stateful, name, |cx| {
            (callee: Address, value: U256, gas: u64, data: Bytes) =>
                expect_call(cx, callee, data, Some(value), Some((gas, leeway)), None),
            (callee: Address, value: U256, gas: u64, data: Bytes, count: u64) =>
                expect_call(cx, callee, data, Some(value), Some((gas, leeway)), Some(count)),
        });
    }
}

fn expect_event(
    cx: &mut CheatContext<'_>,
    checks: [bool; 4],
    emitter: Option<Address>,
    count: u64,
) -> CheatResult {
    let (depth, next) = (cx.frame.depth, cx.tx.logs.len());
    let events = &mut cx.expectations().events;
    let template = events.last().map_or(next, |last| next.max(last.template + 1));
    events.push(ExpectedEvent { depth, template, checks, emitter, count });
    Ok(())
}

/// `gas` is the least gas, and how much more there may be.
fn expect_call(
    cx: &mut CheatContext<'_>,
    callee: Address,
    data: Bytes,
    value: Option<U256>,
    gas: Option<(u64, u64)>,
    exactly: Option<u64>,
) -> CheatResult {
    let sends = value.is_some_and(|value| !value.is_zero());
    let stipend = if sends { CALL_STIPEND } else { 0 };
    let gas = gas.map(|(least, leeway)| {
        let least = least.saturating_add(stipend);
        (least, least.saturating_add(leeway))
    });
    let calls = &mut cx.expectations().calls;
    match calls.iter_mut().find(|call| call.callee == callee && call.data == data) {
        Some(call) => {
            let uncounted = call.exactly.is_none() && exactly.is_none();
            require(uncounted, "a call with a count can be expected only once")?;
            call.least += 1;
        }
        None => calls.push(ExpectedCall { callee, data, value, gas, exactly, least: 1, seen: 0 }),
    }
    Ok(())
}

impl ExpectedEvent {
    fn matches(&self, template: &Log, log: &Log) -> bool {
        let mut topics = template.topics().iter().zip(log.topics()).enumerate();
        self.emitter.is_none_or(|emitter| emitter == log.address)
            && template.topics().len() == log.topics().len()
            && topics.all(|(index, (a, b))| a == b || index > 0 && !self.checks[index - 1])
            && (!self.checks[3] || template.data.data == log.data.data)
    }
}

/// The events must come in order, with any others between them.
fn check_events(events: &[ExpectedEvent], logs: &[Emitted]) -> CheatResult {
    let mut next = 0;
    for event in events {
        let template = &logs.get(event.template).ok_or("no event followed `expectEmit`")?.log;
        let from = if event.count == 0 { 0 } else { next };
        let mut found = (from.max(event.template)..logs.len()).filter(|&index| {
            event.matches(template, &logs[index].log)
                && events.binary_search_by_key(&index, |it| it.template).is_err()
        });
        match event.count.checked_sub(1) {
            Some(skipped) => next = 1 + found.nth(skipped as usize).ok_or("log != expected log")?,
            None => require(found.next().is_none(), "an event that was ruled out was emitted")?,
        }
    }
    Ok(())
}

fn check_calls(calls: &[ExpectedCall]) -> CheatResult {
    for ExpectedCall { callee, data, exactly, least, seen, .. } in calls {
        if exactly.map_or(seen < least, |exactly| *seen != exactly) {
            let wanted = exactly.unwrap_or(*least);
            let message = format!("expected {wanted} calls to {callee} with {data}, not {seen}");
            return Err(message.into());
        }
    }
    Ok(())
}

impl CheatContext<'_> {
    pub(super) fn expectations(&mut self) -> &mut Expectations {
        self.cheats.per_tx.expectations.get_or_insert_default()
    }

    pub(super) fn count_expected_call(&mut self, call: &CallInputs, input: &[u8]) {
        let Some(expectations) = &mut self.cheats.per_tx.expectations else { return };
        let callee = self.store.address(call.callee);
        for expected in &mut expectations.calls {
            let matches = expected.callee == callee
                && input.starts_with(&expected.data)
                && (expected.value.is_none() || expected.value == call.sent())
                && expected.gas.is_none_or(|(least, most)| (least..=most).contains(&call.gas));
            expected.seen += u64::from(matches);
        }
    }

    /// Checks the expectations after a call, which may turn its success into a revert or back.
    #[cold]
    pub(crate) fn check_call(&mut self, call: &CallInputs, exit: &mut FrameResult) {
        let target = self.store.address(call.target);
        if !self.check_revert(Some(target), exit) && exit.result.is_ok() {
            let (depth, logs) = (self.frame.depth, &self.tx.logs);
            let Some(expected) = &mut self.cheats.per_tx.expectations else { return };
            let mut verdict = if depth == 0 { check_calls(&expected.calls) } else { Ok(()) };
            if depth == 0 || !call.is_static && expected.events.iter().any(|it| it.depth == depth) {
                verdict = verdict.and(check_events(&std::mem::take(&mut expected.events), logs));
            }
            if let Err(revert) = verdict {
                self.set_result(exit, Err(revert));
            }
        }
        self.cheats.per_tx.expectations.take_if(|it| {
            it.revert.is_none()
                && it.assumed.is_none()
                && it.events.is_empty()
                && it.calls.is_empty()
        });
    }
}
