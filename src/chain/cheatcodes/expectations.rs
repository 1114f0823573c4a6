//! `expectCall` and its variants, and the check of all expectations at the end of each call.

use alloy_primitives::{Address, Bytes, U256};
use revm::context_interface::cfg::gas::CALL_STIPEND;

use super::creations::ExpectedCreations;
use super::emits::ExpectedEmits;
use super::reverts::{AssumeNoRevert, ExpectedRevert};
use super::{CheatContext, CheatResult, CheatcodeTable, Stateful, overloads, require};
use crate::chain::inputs::{CallInputs, CallKind};
use crate::chain::outcome::FrameResult;

/// What must still happen.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Expectations {
    pub revert: Option<ExpectedRevert>,
    pub assumed: Option<AssumeNoRevert>,
    pub emits: ExpectedEmits,
    pub creations: ExpectedCreations,
    /// As in forge, these are checked at the end of every transaction, and never dropped.
    calls: Vec<ExpectedCall>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct ExpectedCall {
    callee: Address,
    data: Bytes,
    value: Option<U256>,
    gas: Option<u64>,
    /// More gas than `gas` matches too.
    is_least_gas: bool,
    only_delegate: bool,
    /// The exact number of calls. Without one, `least` or more calls pass.
    exactly: Option<u64>,
    least: u64,
    seen: u64,
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    let call = |callee, value, data, exactly| ExpectedCall {
        callee,
        data,
        value,
        exactly,
        least: 1,
        ..ExpectedCall::default()
    };
    overloads!(table, Stateful, "expectCall", |cx| {
        (callee: Address, data: Bytes) => expect(cx, call(callee, None, data, None)),
        (callee: Address, data: Bytes, count: u64) =>
            expect(cx, call(callee, None, data, Some(count))),
        (callee: Address, value: U256, data: Bytes) =>
            expect(cx, call(callee, Some(value), data, None)),
        (callee: Address, value: U256, data: Bytes, count: u64) =>
            expect(cx, call(callee, Some(value), data, Some(count))),
    });
    for (name, is_least_gas) in [("expectCall", false), ("expectCallMinGas", true)] {
        let with_gas = move |callee, value: U256, gas: u64, data, exactly| {
            let gas = Some(gas.saturating_add(if value.is_zero() { 0 } else { CALL_STIPEND }));
            ExpectedCall { gas, is_least_gas, ..call(callee, Some(value), data, exactly) }
        };
        overloads!(table, Stateful, name, |cx| {
            (callee: Address, value: U256, gas: u64, data: Bytes) =>
                expect(cx, with_gas(callee, value, gas, data, None)),
            (callee: Address, value: U256, gas: u64, data: Bytes, count: u64) =>
                expect(cx, with_gas(callee, value, gas, data, Some(count))),
        });
    }
    table.add(Stateful, "expectDelegateCall", move |cx, (callee, data): (Address, Bytes)| {
        expect(cx, ExpectedCall { only_delegate: true, ..call(callee, None, data, None) })
    });
    super::emits::declare(table);
    super::creations::declare(table);
}

/// Expects at least one call that begins with `data`.
pub(super) fn expect_call(cx: &mut CheatContext<'_>, callee: Address, data: Bytes) -> CheatResult {
    expect(cx, ExpectedCall { callee, data, least: 1, ..ExpectedCall::default() })
}

fn expect(cx: &mut CheatContext<'_>, new: ExpectedCall) -> CheatResult {
    let calls = &mut cx.expectations().calls;
    let is_same = |it: &&mut ExpectedCall| {
        (it.callee, &it.data, it.only_delegate) == (new.callee, &new.data, new.only_delegate)
    };
    let Some(earlier) = calls.iter_mut().find(is_same) else {
        calls.push(new);
        return Ok(());
    };
    // Tests may match forge's text, typing error included.
    require(new.exactly.is_none(), "counted expected calls can only bet set once")?;
    let refusal = "cannot overwrite a counted expectCall with a non-counted expectCall";
    require(earlier.exactly.is_none(), refusal)?;
    earlier.least += 1;
    Ok(())
}

impl ExpectedCall {
    fn check(&self) -> CheatResult {
        let Self { callee, data, exactly, least, seen, .. } = self;
        if exactly.map_or(seen >= least, |exactly| *seen == exactly) {
            return Ok(());
        }
        let least_gas = if self.is_least_gas { "minimum " } else { "" };
        let conditions = [
            self.value.map(|value| format!(", value {value}")),
            self.gas.map(|gas| format!(", {least_gas}gas {gas}")),
            self.only_delegate.then(|| ", call type DelegateCall".into()),
        ];
        let conditions = String::from_iter(conditions.into_iter().flatten());
        let [wanted, seen] = [exactly.unwrap_or(*least), *seen]
            .map(|count| format!("{count} time{}", if count == 1 { "" } else { "s" }));
        Err(format!(
            "expected call to {callee} with data {data}{conditions} to be called {wanted}, \
             but was called {seen}"
        )
        .into())
    }
}

impl Expectations {
    /// Checks a call from `depth` that succeeded.
    fn check_success(&mut self, call: &CallInputs, depth: usize) -> CheatResult {
        if !call.is_static {
            self.emits.check_call(depth)?;
        }
        if depth == 0 {
            self.calls.iter().try_for_each(ExpectedCall::check)?;
            self.emits.check_transaction()?;
            self.creations.check_transaction()?;
        }
        Ok(())
    }

    /// Roughly the memory of a copy, in cells.
    pub fn size(&self) -> usize {
        2 * self.calls.len()
    }
}

impl CheatContext<'_> {
    pub(super) fn expectations(&mut self) -> &mut Expectations {
        self.cheats.per_tx.expectations.get_or_insert_default()
    }

    pub(super) fn count_expected_call(&mut self, call: &CallInputs, input: &[u8]) {
        let Some(expectations) = &mut self.cheats.per_tx.expectations else { return };
        let callee = self.store.address(call.callee);
        for expected in &mut expectations.calls {
            let has_gas = |gas| call.gas == gas || expected.is_least_gas && call.gas > gas;
            let matches = expected.callee == callee
                && input.starts_with(&expected.data)
                && (expected.value.is_none() || expected.value == call.sent())
                && expected.gas.is_none_or(has_gas)
                && (!expected.only_delegate || call.kind == CallKind::DelegateCall);
            expected.seen += u64::from(matches);
        }
    }

    /// Checks the expectations after a call, which may turn its success into a revert or back.
    #[cold]
    pub(crate) fn check_call(&mut self, call: &CallInputs, exit: &mut FrameResult) {
        let (target, depth) = (self.store.address(call.target), self.frame.depth);
        if !self.check_reverted_call(target, exit)
            && exit.result.is_ok()
            && let Err(revert) = self.expectations().check_success(call, depth)
        {
            self.set_result(exit, Err(revert));
        }
        self.drop_met_expectations();
    }

    /// Lets calls take the fast path again if nothing is expected any more.
    pub(super) fn drop_met_expectations(&mut self) {
        self.cheats.per_tx.expectations.take_if(|it| {
            it.revert.is_none()
                && it.assumed.is_none()
                && it.calls.is_empty()
                && it.emits.is_empty()
                && it.creations.is_empty()
        });
    }
}
