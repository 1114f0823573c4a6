//! Follows the inputs of some steps through execution, and records each condition on them as an
//! expression.
//!
//! The tracer keeps a *shadow* of each stack, memory and storage word that depends on an input.
//! A shadow is checked against the real word when it is loaded, so an effect that the tracer does
//! not model, such as a revert or a cheatcode, only makes that word a constant.

mod bytes;
mod cheatcodes;
mod guards;
mod instructions;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use alloy_primitives::map::HashMap;
use alloy_primitives::{Address, U256};
use revm::interpreter::{CreateInputs, Interpreter};

use self::bytes::ShadowBytes;
pub use self::guards::{ExprTrace, GuardKind};
use crate::chain::cheatcodes::CHEATCODE_ADDRESS;
use crate::chain::exec::{Inspector, Machine, Stepped};
use crate::chain::handle::Chain;
use crate::chain::inputs::CallInputs;
use crate::chain::outcome::FrameResult;
use crate::chain::state::Shape;
use crate::symbolic::{ExprId, Exprs, Op};

/// Once a trace has this many expressions, all further results count as constant.
const MAX_EXPRS: usize = 1 << 16;
/// The precompile that returns its input, with which older compilers and Vyper copy memory.
const IDENTITY: Address = Address::with_last_byte(4);

/// Calldata or return data, with the words that are expressions, by their offsets.
#[derive(Clone, Debug, Default)]
pub struct SymbolicData {
    pub bytes: Vec<u8>,
    pub words: Vec<(usize, ExprId)>,
}

/// A call that no contract makes: a step's own, or one of the attacker's.
#[derive(Clone, Debug, Default)]
pub struct SymbolicCall {
    pub data: SymbolicData,
    pub value: Option<ExprId>,
}

/// The inputs of a step. The tracer recognises its calls and answers by their bytes.
#[derive(Clone, Debug, Default)]
pub struct SymbolicStep {
    pub seconds: Option<ExprId>,
    pub blocks: Option<ExprId>,
    pub sender: Option<ExprId>,
    pub calls: Vec<SymbolicCall>,
    /// What the attacker returns.
    pub answers: Vec<SymbolicData>,
}

impl Chain {
    /// Attaches the expression tracer. `exprs` has the inputs of the steps that will be declared.
    pub fn trace_exprs(&mut self, exprs: Exprs) {
        self.set_inspector(ExprTracer { trace: ExprTrace::new(exprs), ..ExprTracer::default() });
    }

    /// Tells the expression tracer the inputs of the step that runs next.
    pub fn declare_step(&mut self, number: usize, step: SymbolicStep) {
        let Some(tracer) = self.inspector::<ExprTracer>() else { return };
        tracer.timestamp = tracer.sum(Op::Add, tracer.timestamp, step.seconds);
        tracer.number = tracer.sum(Op::Add, tracer.number, step.blocks);
        (tracer.trace.step, tracer.trace.blocker, tracer.step) = (number, None, step);
    }

    /// Detaches the expression tracer.
    pub fn take_expr_trace(&mut self) -> ExprTrace {
        let trace = self.inspector::<ExprTracer>().map(|it| std::mem::take(&mut it.trace));
        self.machine.inspector = None;
        trace.unwrap_or_default()
    }
}

impl From<Vec<u8>> for SymbolicData {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, words: Vec::new() }
    }
}

impl SymbolicData {
    fn shadow(&self) -> ShadowBytes {
        let mut shadow = ShadowBytes::default();
        self.words.iter().for_each(|&(offset, word)| shadow.store(offset, 32, Some(word)));
        shadow
    }
}

/// The shadow of a call or creation that has begun.
#[derive(Default)]
struct Message {
    data: ShadowBytes,
    value: Option<ExprId>,
    /// The payer and the receiver of `value`.
    transfer: Option<[Address; 2]>,
    /// `None` until the message's code returns, and for good if it has no code.
    output: Option<ShadowBytes>,
}

/// The shadow of a running frame.
#[derive(Default)]
struct ShadowFrame {
    /// As high as the real stack only while an instruction begins. Missing words are constant.
    stack: Vec<Option<ExprId>>,
    memory: ShadowBytes,
    return_data: ShadowBytes,
    shape: Rc<Shape>,
    /// The last guard that the frame branched on, with the branches that it has taken since.
    last_guard: Option<(usize, u32)>,
    /// No guard came since a call failed, so a revert would only pass that failure on.
    follows_failure: bool,
}

#[derive(Default)]
struct ExprTracer {
    trace: ExprTrace,
    step: SymbolicStep,
    frames: Vec<ShadowFrame>,
    messages: Vec<Message>,
    /// The message that the running instruction is about to send.
    outgoing: Option<Message>,
    /// The operands of the running instruction, topmost first.
    operands: [(U256, Option<ExprId>); 7],
    transactions: usize,
    /// By account, slot and value, so that a write which is undone leaves the earlier one in place.
    /// Transient storage is here too.
    storage: HashMap<(Address, U256, U256), ExprId>,
    /// The parts of the clock and of each balance that depend on inputs.
    timestamp: Option<ExprId>,
    number: Option<ExprId>,
    balances: HashMap<Address, Option<ExprId>>,
}

impl ExprTracer {
    /// The sum or difference of two words, of which one that is constant counts as zero.
    fn sum(&mut self, op: Op, a: Option<ExprId>, b: Option<ExprId>) -> Option<ExprId> {
        b.map(|b| self.trace.exprs.binary(op, a.unwrap_or(ExprId::ZERO), b)).or(a)
    }

    fn transfer(&mut self, [from, to]: [Address; 2], value: Option<ExprId>) {
        for (account, op) in [(from, Op::Sub), (to, Op::Add)] {
            let balance = self.sum(op, self.balances.get(&account).copied().flatten(), value);
            self.balances.insert(account, balance);
        }
    }

    /// The message for a call that no instruction made.
    fn declared(&mut self, calldata: &[u8]) -> Message {
        let index = self.step.calls.iter().position(|call| call.data.bytes == calldata);
        if self.messages.is_empty() {
            self.transactions += 1;
            self.trace.test = index.is_none().then_some(self.transactions);
        }
        let call = index.map(|index| self.step.calls.remove(index)).unwrap_or_default();
        Message { data: call.data.shadow(), value: call.value, ..Message::default() }
    }

    fn end_message(
        &mut self,
        output: impl FnOnce(&mut Self, ShadowBytes) -> ShadowBytes,
        is_ok: bool,
    ) {
        let Some(message) = self.messages.pop() else { return };
        if let Some([from, to]) = message.transfer.filter(|_| !is_ok) {
            self.transfer([to, from], message.value);
        }
        let output = message.output.unwrap_or_else(|| output(self, message.data));
        if let Some(caller) = self.frames.last_mut() {
            (caller.return_data, caller.follows_failure) = (output, !is_ok);
        }
    }
}

impl Inspector for ExprTracer {
    fn wants_step(&self, _: u8) -> bool {
        true
    }

    fn initialize_interp(&mut self, _: &Interpreter, machine: &Machine) {
        let shape = machine.codes[machine.active.code].shape.clone();
        self.frames.push(ShadowFrame { shape, ..ShadowFrame::default() });
    }

    fn step(&mut self, interpreter: &Interpreter) {
        self.trace.instructions += 1;
        self.begin_instruction(interpreter);
    }

    fn step_end(&mut self, interpreter: &Interpreter, stepped: Stepped) {
        match stepped.result {
            Ok(()) => self.end_instruction(interpreter, stepped.pc as usize, stepped.opcode),
            Err(result) => self.end_frame(stepped.opcode, result.is_ok()),
        }
    }

    fn call(&mut self, machine: &Machine, inputs: &CallInputs, calldata: &[u8]) {
        let mut message = self.outgoing.take().unwrap_or_else(|| self.declared(calldata));
        if message.value.is_some() && inputs.sent().is_some() {
            let transfer = [inputs.caller, machine.store.address(inputs.target)];
            self.transfer(*message.transfer.insert(transfer), message.value);
        }
        if machine.store.address(inputs.callee) == CHEATCODE_ADDRESS {
            self.apply_cheatcode(calldata, &message.data);
        }
        self.messages.push(message);
    }

    fn call_end(&mut self, machine: &Machine, inputs: &CallInputs, result: &FrameResult) {
        let without_code = |tracer: &mut Self, input| match machine.store.address(inputs.callee) {
            IDENTITY => input,
            _ => {
                let answer = tracer.step.answers.iter().find(|it| it.bytes == *result.output);
                answer.map(SymbolicData::shadow).unwrap_or_default()
            }
        };
        self.end_message(without_code, result.result.is_ok());
    }

    fn create(&mut self, _: &CreateInputs) {
        self.messages.push(self.outgoing.take().unwrap_or_default());
    }

    fn create_end(&mut self, _: &CreateInputs, _: Address, result: &FrameResult) {
        self.end_message(|_, _| ShadowBytes::default(), result.result.is_ok());
    }
}
