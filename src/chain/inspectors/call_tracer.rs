//! Records calls and events in order, each with its source backtrace.

use std::sync::Arc;

use alloy_primitives::{Address, Bytes, Log, U256};
use revm::bytecode::opcode as op;
use revm::interpreter::interpreter_types::Jumps;
use revm::interpreter::{CreateInputs, InstructionResult, Interpreter};

use super::source_maps::{Backtracer, SourceBacktrace, SourceMapCache, SourceMapLookup};
use crate::chain::exec::{Inspector, Machine, Stepped, is_call};
use crate::chain::inputs::{CallInputs, CallKind};
use crate::chain::outcome::{FrameResult, Status};

/// Past this many bytes, a trace keeps only the calls that lead to its end.
const MAX_BYTES: usize = 16 << 20;

/// A frame that wants an account's code finds out within this many branches.
const BRANCHES_TO_WANT_CODE: u8 = 6;

/// A call or a creation.
#[derive(Clone, Debug, Default)]
pub struct TracedCall {
    /// `None` for a creation.
    pub kind: Option<CallKind>,
    /// The sender, after any prank.
    pub caller: Address,
    /// The account whose code was called, or the new contract. The address is zero if a creation
    /// failed before its code ran, unless a prank changed the creator.
    pub address: Address,
    pub value: U256,
    /// The calldata or init code.
    pub input: Bytes,
    /// `None` if the call succeeded.
    pub failure: Option<Status>,
    /// The returned or revert data.
    pub output: Bytes,
    /// The callee has the attacker's code.
    pub is_callback: bool,
    /// The attacker made the call, in a callback.
    pub is_inner: bool,
    /// The code reverted, and `expectRevert` made that a success.
    pub reverted_as_expected: bool,
    /// The frame ran `SSTORE`.
    pub stores: bool,
    /// An account without code that the frame called, or took the code size of, just before it ended.
    pub wanted_code: Option<Address>,
    /// The code ended in `SELFDESTRUCT`.
    pub destroyed: bool,
    /// The callee is a cheatcode or the console, and failed an assertion without reverting.
    pub asserted: bool,
    /// The [id](super::SourceMap::id) of the source map of the code that ran.
    pub map_id: Option<usize>,
    /// The backtrace at the code's last instruction.
    pub exit: SourceBacktrace,
    /// The last [own](super::PcInfo::own) pc that ran, inside internal calls too.
    pub last_own: Option<u32>,
}

#[derive(Clone, Debug)]
pub enum TracedEvent {
    Call(Box<TracedCall>),
    Log(Log),
}

#[derive(Clone, Debug)]
pub struct TraceEntry {
    /// The enclosing call, as an index in [`CallTrace::entries`].
    pub parent: Option<usize>,
    /// The number of enclosing calls.
    pub depth: usize,
    /// The backtrace of the instruction in the parent's code that made this entry.
    pub backtrace: SourceBacktrace,
    pub event: TracedEvent,
}

impl TraceEntry {
    pub fn call(&self) -> Option<&TracedCall> {
        match &self.event {
            TracedEvent::Call(call) => Some(call),
            TracedEvent::Log(_) => None,
        }
    }
}

/// What transactions did, reverted frames included.
#[derive(Clone, Debug, Default)]
pub struct CallTrace {
    /// Each call comes before the entries inside it.
    pub entries: Vec<TraceEntry>,
    /// The number of entries that were dropped to bound memory.
    pub omitted: usize,
}

impl CallTrace {
    /// The indices of the attacker's calls, in the order in which those began.
    pub fn inner_calls(&self) -> impl Iterator<Item = usize> {
        (0..self.entries.len()).filter(|&at| self.entries[at].call().is_some_and(|it| it.is_inner))
    }
}

/// Builds a [`CallTrace`] within `MAX_BYTES`.
#[derive(Default)]
pub(super) struct TraceBuilder {
    pub trace: CallTrace,
    /// The indices of the calls that have not ended, outermost first.
    open: Vec<usize>,
    bytes: usize,
    /// The number of entries at the start that are never dropped.
    kept: usize,
    has_assertion: bool,
    /// The backtrace of the instruction that is about to make an entry.
    next_backtrace: SourceBacktrace,
}

impl TraceBuilder {
    fn push(&mut self, event: TracedEvent, size: usize) {
        let (parent, entries) = (self.open.last().copied(), &mut self.trace.entries);
        self.bytes = self.bytes.saturating_add(size + size_of::<(TraceEntry, TracedCall)>());
        if self.bytes <= MAX_BYTES {
            self.kept = entries.len() + 1;
        } else {
            let stay = self.kept.max(parent.map_or(0, |parent| parent + 1));
            self.trace.omitted += entries.len() - stay;
            entries.truncate(stay);
        }
        let backtrace = std::mem::take(&mut self.next_backtrace);
        entries.push(TraceEntry { parent, depth: self.open.len(), backtrace, event });
    }

    fn open(&mut self, call: TracedCall) {
        let size = call.input.len();
        self.push(TracedEvent::Call(Box::new(call)), size);
        self.open.push(self.trace.entries.len() - 1);
    }

    /// The innermost open call.
    fn running(&mut self) -> &mut TracedCall {
        match self.open.last().map(|&index| &mut self.trace.entries[index].event) {
            Some(TracedEvent::Call(call)) => call,
            _ => unreachable!("code runs only inside a call or a creation"),
        }
    }

    fn close(&mut self, result: &FrameResult, asserted: bool) {
        let call = self.running();
        call.failure = (!result.result.is_ok()).then(|| result.result.into());
        call.reverted_as_expected &= result.result.is_ok();
        (call.output, call.asserted) = (result.output.clone(), asserted);
        self.bytes = self.bytes.saturating_add(result.output.len());
        if asserted && !std::mem::replace(&mut self.has_assertion, true) {
            self.kept = self.trace.entries.len();
        }
        self.open.pop();
    }
}

pub(super) struct CallTracer {
    source_maps: SourceMapCache,
    pub builder: TraceBuilder,
    /// One for each frame whose code is running.
    frames: Vec<Backtracer>,
    /// For each open call to a builtin: the assertions that had failed without reverting before it.
    earlier_failures: Vec<Option<usize>>,
    /// The operand of the running `EXTCODESIZE`.
    sized: Address,
    /// The last account that turned out to have no code, and the branches since.
    codeless: Option<(Address, u8)>,
}

impl CallTracer {
    pub fn new(lookup: Arc<dyn SourceMapLookup>) -> Self {
        let (builder, frames, earlier_failures, sized, codeless) = Default::default();
        let source_maps = SourceMapCache::new(lookup);
        Self { source_maps, builder, frames, earlier_failures, sized, codeless }
    }
}

fn makes_entry(opcode: u8) -> bool {
    is_call(opcode) || matches!(opcode, op::LOG0..=op::LOG4 | op::CREATE | op::CREATE2)
}

impl Inspector for CallTracer {
    fn wants_step(&self, opcode: u8) -> bool {
        makes_entry(opcode) || matches!(opcode, op::JUMP | op::JUMPI | op::SSTORE | op::EXTCODESIZE)
    }

    fn initialize_interp(&mut self, interpreter: &Interpreter, machine: &Machine) {
        let (map, call) = (self.source_maps.get(interpreter, machine), self.builder.running());
        call.map_id = map.as_ref().map(|map| map.id);
        if call.kind.is_none() {
            call.address = interpreter.input.target_address;
        }
        self.frames.push(Backtracer::new(map));
        self.codeless = None;
    }

    fn step(&mut self, interpreter: &Interpreter) {
        if interpreter.bytecode.opcode() == op::EXTCODESIZE {
            self.sized = Address::from_word(interpreter.stack.peek(0).unwrap_or_default().into());
        }
        if makes_entry(interpreter.bytecode.opcode())
            && let Some(frame) = self.frames.last()
        {
            self.builder.next_backtrace = frame.backtrace_at(interpreter.bytecode.pc() as u32);
        }
    }

    fn step_end(&mut self, interpreter: &Interpreter, Stepped { pc, opcode, result }: Stepped) {
        let Some(frame) = self.frames.last_mut() else { return };
        match opcode {
            op::SSTORE => self.builder.running().stores = true,
            op::EXTCODESIZE if interpreter.stack.peek(0).is_ok_and(|size| size.is_zero()) => {
                self.codeless = Some((self.sized, 0));
            }
            op::JUMPI => {
                let is_recent = |it: &(_, u8)| it.1 < BRANCHES_TO_WANT_CODE;
                self.codeless = self.codeless.filter(is_recent).map(|(at, count)| (at, count + 1));
            }
            _ => {}
        }
        if result.is_err() || matches!(opcode, op::JUMP | op::JUMPI) {
            frame.end_block(pc, interpreter.bytecode.pc() as u32);
        }
        if let Err(result) = result {
            let call = self.builder.running();
            (call.exit, call.last_own) = (frame.backtrace, frame.last_own);
            // `close` clears this flag unless the call succeeds all the same.
            call.reverted_as_expected = !result.is_ok();
            call.wanted_code = self.codeless.take().map(|(address, _)| address);
            call.destroyed = result == InstructionResult::SelfDestruct;
            self.frames.pop();
        }
    }

    fn log(&mut self, log: &Log) {
        self.builder.push(TracedEvent::Log(log.clone()), log.data.data.len());
    }

    fn call(&mut self, machine: &Machine, inputs: &CallInputs, calldata: &[u8]) {
        self.earlier_failures
            .push(machine.store.builtin(inputs.callee).map(|_| machine.cheats.quiet_failures()));
        // A frame that begins for the callee's code takes this back.
        let is_plain = machine.store.builtin(inputs.callee).is_none()
            && !machine.has_attacker_code(inputs.callee);
        self.codeless = is_plain.then(|| (machine.store.address(inputs.callee), 0));
        self.builder.open(TracedCall {
            kind: Some(inputs.kind),
            address: machine.store.address(inputs.callee),
            value: inputs.value,
            input: Bytes::copy_from_slice(calldata),
            is_callback: machine.has_attacker_code(inputs.callee),
            is_inner: machine.is_answering(),
            ..TracedCall::default()
        });
    }

    fn call_end(&mut self, machine: &Machine, inputs: &CallInputs, result: &FrameResult) {
        let earlier = self.earlier_failures.pop().flatten();
        self.builder.running().caller = inputs.caller;
        self.builder.close(result, earlier.is_some_and(|it| machine.cheats.quiet_failures() > it));
    }

    fn create(&mut self, inputs: &CreateInputs) {
        self.builder.open(TracedCall {
            caller: inputs.caller(),
            value: inputs.value(),
            input: inputs.init_code().clone(),
            ..TracedCall::default()
        });
    }

    fn create_end(&mut self, inputs: &CreateInputs, address: Address, result: &FrameResult) {
        let call = self.builder.running();
        if call.caller != inputs.caller() {
            (call.caller, call.address) = (inputs.caller(), address);
        }
        self.builder.close(result, false);
    }
}
