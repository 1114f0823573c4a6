//! `mockCall` and its variants, which fix a call's result, and `mockFunction`, which swaps its
//! code.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_primitives::{Address, Bytes, Selector, U256, keccak256};
use alloy_sol_types::SolValue;
use revm::interpreter::{InstructionResult, SharedMemory};

use super::{AbiValue, CheatContext, CheatResult, CheatcodeTable, Stateful, overloads};
use crate::chain::inputs::CallInputs;
use crate::chain::outcome::FrameResult;
use crate::chain::state::CellKind;

/// The start of the calldata, and the value if that matters.
type MockPattern = (Bytes, Option<U256>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Mock {
    pattern: MockPattern,
    /// In reverse order of use. The first element answers all remaining calls.
    outputs: Vec<Bytes>,
    reverts: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Mocks {
    /// The mocks of `mockCall*`, by callee, with the most specific pattern first.
    calls: BTreeMap<Address, Vec<Mock>>,
    /// The targets of `mockFunction`, by callee and then by whole calldata or selector.
    functions: BTreeMap<Address, BTreeMap<Bytes, Address>>,
    /// A hash of the patterns; zero for none. A cached call that matched no mock stays valid while
    /// the patterns are the same, whatever the mocks return.
    pub fingerprint: u64,
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    for (name, reverts) in [("mockCall", false), ("mockCallRevert", true)] {
        declare_single::<Bytes>(table, name, reverts);
        declare_single::<Selector>(table, name, reverts);
    }
    overloads!(table, Stateful, "mockCall", |cx| {
        (callee: Address, data: Bytes, output: Bytes, injects_code: bool) => {
            let add = if injects_code { add } else { add_without_code };
            add(cx, callee, (data, None), vec![output], false)
        },
    });
    overloads!(table, Stateful, "mockCalls", |cx| {
        (callee: Address, data: Bytes, outputs: Vec<Bytes>) =>
            add(cx, callee, (data, None), outputs, false),
        (callee: Address, value: U256, data: Bytes, outputs: Vec<Bytes>) =>
            add(cx, callee, (data, Some(value)), outputs, false),
    });
    table.add(Stateful, "mockFunction", |cx, (callee, target, data): (Address, Address, Bytes)| {
        edit(cx, |mocks| _ = mocks.functions.entry(callee).or_default().insert(data, target));
        Ok(())
    });
    table.add(Stateful, "clearMockedCalls", |cx, ()| {
        if !cx.cheats.state().mocks.calls.is_empty() {
            edit(cx, |mocks| mocks.calls.clear());
        }
        Ok(())
    });
}

fn declare_single<D: AbiValue + AsRef<[u8]>>(
    table: &mut CheatcodeTable,
    name: &str,
    reverts: bool,
) {
    let bytes = |data: D| Bytes::copy_from_slice(data.as_ref());
    overloads!(table, Stateful, name, |cx| {
        (callee: Address, data: D, output: Bytes) =>
            add(cx, callee, (bytes(data), None), vec![output], reverts),
        (callee: Address, value: U256, data: D, output: Bytes) =>
            add(cx, callee, (bytes(data), Some(value)), vec![output], reverts),
    });
}

fn add(
    cx: &mut CheatContext<'_>,
    callee: Address,
    pattern: MockPattern,
    outputs: Vec<Bytes>,
    reverts: bool,
) -> CheatResult {
    let account = cx.store.account(callee);
    if cx.store.read_field(account, CellKind::Code).is_zero() {
        // Solidity refuses to call an account without code.
        cx.codes.set_code(cx.store, cx.tx, account, &[0]);
    }
    add_without_code(cx, callee, pattern, outputs, reverts)
}

fn add_without_code(
    cx: &mut CheatContext<'_>,
    callee: Address,
    pattern: MockPattern,
    mut outputs: Vec<Bytes>,
    reverts: bool,
) -> CheatResult {
    outputs.reverse();
    let mock = Mock { pattern, outputs, reverts };
    if cx.cheats.state().mocks.calls.get(&callee).is_none_or(|it| !it.contains(&mock)) {
        edit(cx, |mocks| {
            let list = mocks.calls.entry(callee).or_default();
            list.retain(|other| other.pattern != mock.pattern);
            list.push(mock);
            list.sort_by_key(|it| Reverse((it.pattern.0.len(), it.pattern.1.is_some())));
        });
    }
    Ok(())
}

fn edit(cx: &mut CheatContext<'_>, change: impl FnOnce(&mut Mocks)) {
    let mocks = Arc::make_mut(&mut cx.cheats.edit().mocks);
    change(mocks);
    let answered = mocks.calls.iter().flat_map(|(callee, list)| {
        list.iter().map(move |Mock { pattern: (data, value), .. }| {
            (*callee, data.clone(), Vec::from_iter(*value))
        })
    });
    let replaced = mocks
        .functions
        .iter()
        .flat_map(|(callee, by_data)| by_data.keys().map(move |data| (*callee, data.clone())));
    let patterns = (Vec::from_iter(answered), Vec::from_iter(replaced));
    let count = patterns.0.len() + patterns.1.len();
    let hash = U256::from_be_bytes(keccak256(patterns.abi_encode()).0).wrapping_to::<u64>();
    mocks.fingerprint = if count == 0 { 0 } else { hash.max(1) };
    cx.cheats.per_tx.growth += 2 * count;
}

impl CheatContext<'_> {
    /// Counts a call for `expectCall` and applies the mocks. Returns a mock's result, if one matches.
    #[inline]
    pub fn count_and_mock_call(
        &mut self,
        call: &mut CallInputs,
        memory: &SharedMemory,
    ) -> Option<FrameResult> {
        if self.cheats.mock_fingerprint() == 0 && !self.cheats.has_expectations() {
            return None;
        }
        let input = memory.global_slice_range(call.input.clone());
        self.apply_mock_function(call, &input);
        self.count_expected_call(call, &input);
        self.mocked_result(call, &input)
    }

    fn apply_mock_function(&mut self, call: &mut CallInputs, input: &[u8]) {
        let functions = &self.cheats.state().mocks.functions;
        if let Some(by_data) = functions.get(&self.store.address(call.callee))
            && let Some(&target) = by_data.get(input).or_else(|| by_data.get(input.get(..4)?))
        {
            self.call_cache.mark_uncacheable();
            call.callee = self.store.account(target);
        }
    }

    /// How the call ends if it is mocked.
    fn mocked_result(&mut self, call: &CallInputs, input: &[u8]) -> Option<FrameResult> {
        let callee = self.store.address(call.callee);
        let list = self.cheats.state().mocks.calls.get(&callee)?;
        let index = list.iter().position(|Mock { pattern: (data, value), .. }| {
            input.starts_with(data) && (value.is_none() || *value == call.sent())
        })?;
        // This holds too for a mock without outputs, under which the real code runs, since the
        // fingerprint does not cover outputs.
        self.call_cache.mark_uncacheable();
        let Mock { outputs, reverts, .. } = &list[index];
        // A private copy avoids contention between workers on a shared reference count.
        let (output, more) = (Bytes::copy_from_slice(outputs.last()?), outputs.len() > 1);
        let result = if *reverts { InstructionResult::Revert } else { InstructionResult::Return };
        let (checkpoint, mut exit) = (self.store.checkpoint(), FrameResult::bare(result, call.gas));
        match call.transfer_value(self.store) {
            Ok(()) => {
                exit.output = output;
                if more {
                    edit(self, |it| _ = it.calls.entry(callee).or_default()[index].outputs.pop());
                }
            }
            Err(result) => exit = FrameResult::bare(result, call.gas),
        }
        if !exit.result.is_ok() {
            self.store.checkpoint_revert(checkpoint);
            exit.site = self.site;
        }
        Some(exit)
    }
}
