//! Answers the calls to accounts with the attacker's code, as the transaction's script says.
//!
//! The attacker has a frame but runs no instructions. Its own calls go through [`Machine::call`],
//! so inspectors and cheatcodes see them like any others.

use std::ops::Range;

use alloy_primitives::{Address, Bytes, Selector, U256};
use revm::interpreter::{InstructionResult, SharedMemory};

use super::machine::Machine;
use crate::chain::inputs::{CallInputs, CallKind};
use crate::chain::outcome::{FrameResult, Outcome};
use crate::chain::script::{ANSWER_GAS, Answers, InnerCall, MAX_ANSWERS, Script, usual_output};
use crate::chain::state::{AccountId, ActiveFrame, CellKind, CodeId};

/// The most bytes of a callback's calldata that are recorded: a selector and six words.
const RECORDED_INPUT: usize = 4 + 6 * 32;
/// A record takes about as much memory as this many writes.
const EFFECTS_OF_CALLBACK: usize = 8;

/// A call to the attacker.
#[derive(Clone, Debug)]
pub struct CallbackRecord {
    /// The [number](InnerCall::number) of the innermost call of the script that was running.
    pub during: usize,
    /// The index of the answer that the callback used up, among that call's.
    pub answer: Option<usize>,
    pub kind: CallKind,
    /// The account whose code was called.
    pub account: Address,
    /// The account that ran the calling instruction, or the sender that a prank put in its place.
    pub caller: Address,
    /// The wei received.
    pub value: U256,
    pub selector: Option<Selector>,
    /// The start of the calldata.
    pub input: Bytes,
    /// The callback had [`ANSWER_GAS`].
    pub had_gas: bool,
    /// The attacker could make calls.
    pub can_call: bool,
    pub output: Bytes,
    pub reverts: bool,
    /// The callback's frame, or an enclosing frame, reverted.
    pub undone: bool,
}

/// How a call of the attacker ended.
#[derive(Clone, Debug)]
pub struct InnerOutcome {
    /// The call's [number](InnerCall::number).
    pub number: usize,
    /// How many of the attacker's calls began before this one.
    pub order: usize,
    /// The index of the [`CallbackRecord`] of the callback that made the call.
    pub callback: usize,
    pub outcome: Outcome,
    /// The call's events, as a range of the transaction's.
    pub logs: Range<usize>,
    /// The call succeeded and wrote to some cell.
    pub wrote: bool,
}

/// The script's progress within one of its calls.
#[derive(Default)]
struct Scope {
    number: usize,
    answers: Option<Answers>,
    /// A bit for each answer.
    used: u64,
}

/// The script of the running transaction, and what has come of it.
#[derive(Default)]
pub(crate) struct Callbacks {
    scope: Scope,
    refuses_stipend: bool,
    /// A transaction without a script leaves the records of the last one with a script in place.
    is_recording: bool,
    begun: usize,
    pub records: Vec<CallbackRecord>,
    pub outcomes: Vec<InnerOutcome>,
}

impl Callbacks {
    #[inline]
    pub fn begin(&mut self, script: Option<&dyn Script>) {
        if script.is_some() || self.is_recording {
            self.load(script);
        }
    }

    fn load(&mut self, script: Option<&dyn Script>) {
        self.is_recording = script.is_some();
        if self.is_recording {
            self.records.clear();
            self.outcomes.clear();
            self.begun = 0;
        }
        self.scope = Scope { answers: script.map(Script::answers), ..Scope::default() };
        let mut answers = self.scope.answers.iter().flat_map(|it| it.iter().take(MAX_ANSWERS));
        self.refuses_stipend =
            answers.find(|it| it.selector.is_none()).is_some_and(|it| it.reverts);
    }
}

impl Scope {
    /// The index of the answer to a callback, and whether the callback is the first to use it.
    fn next(&mut self, selector: Option<Selector>) -> Option<(usize, bool)> {
        let answers = self.answers.as_deref()?.iter().take(MAX_ANSWERS).enumerate();
        let mut last = None;
        for (index, _) in answers.filter(|(_, answer)| answer.selector == selector) {
            if self.used >> index & 1 == 0 {
                self.used |= 1 << index;
                return Some((index, true));
            }
            last = Some((index, false));
        }
        last
    }
}

impl Machine {
    /// Whether the running frame is the attacker's.
    pub fn is_answering(&self) -> bool {
        self.active.code == CodeId::ATTACKER
    }

    /// Whether `account` answers by the script. Asking counts as no read.
    pub fn has_attacker_code(&self, account: AccountId) -> bool {
        self.store.peek(self.store.field(account, CellKind::Code))
            == self.codes[CodeId::ATTACKER].hash
    }

    /// Runs a callback, whose value has been moved. The caller undoes it if it fails.
    #[cold]
    pub(super) fn answer(&mut self, call: &CallInputs, memory: &mut SharedMemory) -> FrameResult {
        // The script is none of the cells that a cached call has read.
        self.call_cache.mark_uncacheable();
        self.tx.add_effects(EFFECTS_OF_CALLBACK);
        let input = memory.global_slice_range(call.input.clone());
        let selector = input.first_chunk().map(Selector::from);
        let recorded_input = Bytes::copy_from_slice(&input[..input.len().min(RECORDED_INPUT)]);
        drop(input);

        let had_gas = call.gas >= ANSWER_GAS;
        let can_call = had_gas && call.kind == CallKind::Call && !call.is_static;
        let answers = self.callbacks.scope.answers.clone();
        let found = if had_gas { self.callbacks.scope.next(selector) } else { None };
        let answer = found.zip(answers.as_deref()).map(|((index, _), answers)| &answers[index]);
        let used_up = found.filter(|&(_, is_first)| is_first).map(|(index, _)| index);
        let refuses = !had_gas && selector.is_none() && self.callbacks.refuses_stipend;
        let (output, reverts) = match answer {
            Some(answer) => (answer.output.clone(), answer.reverts),
            None => (usual_output(selector).into(), refuses),
        };
        let callback = self.callbacks.records.len();
        if self.callbacks.is_recording {
            let is_delegated = call.kind == CallKind::DelegateCall;
            self.callbacks.records.push(CallbackRecord {
                during: self.callbacks.scope.number,
                answer: used_up,
                kind: call.kind,
                account: self.store.address(call.callee),
                caller: if is_delegated { self.store.address(call.target) } else { call.caller },
                value: call.sent().unwrap_or_default(),
                selector,
                input: recorded_input,
                had_gas,
                can_call,
                output: output.clone(),
                reverts,
                undone: false,
            });
        }

        let cost = if had_gas { ANSWER_GAS } else { 0 };
        self.tx.gas_burned += cost;
        let result = if reverts { InstructionResult::Revert } else { InstructionResult::Return };
        let mut exit =
            FrameResult { result, output, gas_left: call.gas - cost, refund: 0, site: self.site() };
        let Some(answer) = answer.filter(|_| can_call && used_up.is_some()) else { return exit };
        let depth = self.active.depth + 1;
        let entered = ActiveFrame { account: call.target, code: CodeId::ATTACKER, depth };
        let caller = std::mem::replace(&mut self.active, entered);
        for inner in &answer.calls {
            let Some(ended) = self.make_inner(inner, callback, &mut exit.gas_left, memory) else {
                break;
            };
            if ended.is_fatal() {
                exit = ended;
                break;
            }
            exit.refund += ended.refund;
        }
        self.active = caller;
        exit
    }

    /// Makes one call of an answer and pays for it from `gas_left`, unless that is too little. The
    /// call gets three quarters of the gas, so that the callback can go on after it has halted.
    fn make_inner(
        &mut self,
        inner: &InnerCall,
        callback: usize,
        gas_left: &mut u64,
        memory: &mut SharedMemory,
    ) -> Option<FrameResult> {
        let callee = self.store.account(inner.to);
        let access_cost = self.access_cost(callee, CallKind::Call, !inner.value.is_zero());
        *gas_left = gas_left.checked_sub(access_cost)?;
        let gas = *gas_left / 4 * 3;
        let scope = Scope { number: inner.number, answers: Some(inner.answers.clone()), used: 0 };
        let outer_scope = std::mem::replace(&mut self.callbacks.scope, scope);
        let (order, first_log, before) =
            (self.callbacks.begun, self.tx.logs.len(), self.store.checkpoint());
        self.callbacks.begun += 1;

        let exit = self.call_with_data(inner.from, inner.to, inner.value, &inner.data, gas, memory);
        self.callbacks.scope = outer_scope;
        *gas_left = *gas_left - gas + exit.gas_left;
        // An assertion that does not revert is left to the enclosing call, which forge blames too.
        let failed = self.tx.assertion.take_if(|it| !exit.result.is_ok() && it.1 == exit.output);
        let spent = gas.saturating_sub(exit.gas_left);
        let outcome = Outcome {
            status: exit.result.into(),
            output: exit.output.clone(),
            gas_used: spent,
            work: spent,
            site: exit.site,
            out_of_gas: self.tx.out_of_gas,
            assertion: failed.map(|(assertion, _)| Box::new(assertion)),
        };
        self.callbacks.outcomes.push(InnerOutcome {
            number: inner.number,
            order,
            callback,
            wrote: outcome.succeeded() && !self.store.journal_since(before).is_empty(),
            outcome,
            logs: first_log..self.tx.logs.len(),
        });
        Some(exit)
    }
}
