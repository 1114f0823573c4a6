//! The calls and events of a replay, in order, and the way through the source to each.

use alloy_primitives::{Address, Bytes, Log, U256};
use revm::interpreter::{CreateInputs, InstructionResult};

use super::Chart;
use crate::chain::exec::frame::FrameResult;
use crate::chain::exec::machine::Machine;
use crate::chain::{CallKind, CellKind, Status};

/// Past this many bytes, a trace keeps only the calls that lead to its end.
const MAX_BYTES: usize = 16 << 20;
/// Internal calls cannot nest deeper than the EVM's stack; a source map that says so is wrong.
const MAX_INTERNAL_DEPTH: usize = 1024;

/// The last straight runs with [own](super::Landmark::own) code before some point, latest first,
/// leaving out internal calls that have returned. Each is its first pc and its last own pc.
pub type Trail = [Option<(u32, u32)>; 8];

/// A call or a creation.
#[derive(Clone, Debug, Default)]
pub struct TracedCall {
    /// `None` for a creation.
    pub kind: Option<CallKind>,
    /// The sender, after any prank.
    pub caller: Address,
    /// The account whose code was called, or the new contract. It is zero for a creation without a
    /// prank that failed before its code ran.
    pub address: Address,
    /// The wei sent.
    pub value: U256,
    /// The calldata or init code.
    pub input: Bytes,
    /// How it failed, if it did.
    pub failure: Option<Status>,
    /// The returned or revert data.
    pub output: Bytes,
    /// Its code reverted, and `expectRevert` made that a success.
    pub reverted_as_expected: bool,
    /// It ended in `SELFDESTRUCT`.
    pub destroyed: bool,
    /// It is a cheatcode or console call that failed an assertion without reverting.
    pub asserted: bool,
    /// The [`Chart::id`] of the code that ran.
    pub chart: Option<usize>,
    /// The way to the end of that code.
    pub exit: Trail,
    /// The last own pc that it ran, inside internal calls too.
    pub last_own: Option<u32>,
}

/// A call, or an event.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum TracedEvent {
    Call(Box<TracedCall>),
    Log(Log),
}

/// One entry of a trace.
#[derive(Clone, Debug)]
pub struct Traced {
    /// The call that it happened in, as an index in [`CallTrace::entries`].
    pub parent: Option<usize>,
    /// The number of calls around it.
    pub depth: usize,
    /// The way to it through the parent's code.
    pub trail: Trail,
    /// What happened.
    pub event: TracedEvent,
}

impl Traced {
    /// The call, if it is one.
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
    /// Each call comes before what happened inside it.
    pub entries: Vec<Traced>,
    /// The entries that were dropped to bound memory.
    pub omitted: usize,
}

#[derive(Default)]
pub(super) struct Recorder {
    trace: CallTrace,
    open: Vec<usize>,
    bytes: usize,
    /// The entries that stay, whatever follows.
    kept: usize,
    has_assertion: bool,
    /// The way to the instruction that is about to call or emit.
    pub here: Trail,
}

impl Recorder {
    pub fn take(&mut self) -> CallTrace {
        std::mem::take(self).trace
    }

    fn push(&mut self, event: TracedEvent, size: usize) {
        let (parent, entries) = (self.open.last().copied(), &mut self.trace.entries);
        self.bytes = self.bytes.saturating_add(size + size_of::<(Traced, TracedCall)>());
        if self.bytes <= MAX_BYTES {
            self.kept = entries.len() + 1;
        } else {
            let stay = self.kept.max(parent.map_or(0, |parent| parent + 1));
            self.trace.omitted += entries.len() - stay;
            entries.truncate(stay);
        }
        let trail = std::mem::take(&mut self.here);
        entries.push(Traced { parent, depth: self.open.len(), trail, event });
    }

    pub fn open(&mut self, call: TracedCall) {
        let size = call.input.len();
        self.push(TracedEvent::Call(Box::new(call)), size);
        self.open.push(self.trace.entries.len() - 1);
    }

    pub fn emit(&mut self, log: Log) {
        let size = log.data.data.len();
        self.push(TracedEvent::Log(log), size);
    }

    fn running(&mut self) -> Option<&mut TracedCall> {
        match &mut self.trace.entries[*self.open.last()?].event {
            TracedEvent::Call(call) => Some(call),
            TracedEvent::Log(_) => None,
        }
    }

    pub fn begin_code(&mut self, chart: Option<usize>, caller: Address, created: Option<Address>) {
        if let Some(call) = self.running() {
            (call.chart, call.caller) = (chart, caller);
            call.address = created.unwrap_or(call.address);
        }
    }

    pub fn end_code(&mut self, result: InstructionResult, walk: &Walk) {
        if let Some(call) = self.running() {
            (call.exit, call.last_own) = (walk.trail, walk.last_own);
            call.reverted_as_expected = !result.is_ok();
            call.destroyed = result == InstructionResult::SelfDestruct;
        }
    }

    pub fn close(&mut self, exit: &FrameResult, asserted: bool) {
        if let Some(call) = self.running() {
            call.failure = (!exit.result.is_ok()).then(|| exit.result.into());
            call.reverted_as_expected &= exit.result.is_ok();
            (call.output, call.asserted) = (exit.output.clone(), asserted);
        }
        self.bytes = self.bytes.saturating_add(exit.output.len());
        if asserted && !std::mem::replace(&mut self.has_assertion, true) {
            self.kept = self.trace.entries.len();
        }
        self.open.pop();
    }
}

/// A call may be mocked, and a call or a creation may fail, before its code runs. So a prank is
/// recorded when it is applied.
impl Machine {
    #[inline]
    pub(in crate::chain) fn trace_pranked_call(&mut self, sender: Address) {
        if let Some(call) = self.recorder().and_then(Recorder::running) {
            call.caller = sender;
        }
    }

    pub(in crate::chain) fn trace_pranked_creation(&mut self, inputs: &CreateInputs) {
        if self.recorder().is_none() {
            return;
        }
        let creator = self.store.account(inputs.caller());
        let nonce = self.read_field(creator, CellKind::Nonce).saturating_to();
        if let Some(call) = self.recorder().and_then(Recorder::running) {
            (call.caller, call.address) = (inputs.caller(), inputs.created_address(nonce));
        }
    }
}

/// Follows one frame through its internal calls.
pub(super) struct Walk {
    chart: Option<Chart>,
    trail: Trail,
    /// The trail at each internal call that has not returned.
    callers: Vec<Trail>,
    last_own: Option<u32>,
}

impl Walk {
    pub fn new(chart: Option<Chart>) -> Self {
        Self { chart, trail: Trail::default(), callers: Vec::new(), last_own: None }
    }

    fn landmark(&self, pc: u32) -> super::Landmark {
        let landmark = self.chart.as_ref().and_then(|chart| chart.landmarks.get(pc as usize));
        landmark.copied().unwrap_or_default()
    }

    fn last_own_in(&self, start: u32, end: u32) -> Option<u32> {
        (start..=end).rev().find(|&pc| self.landmark(pc).own)
    }

    /// The trail once the instructions from `start` to `end` have run.
    pub fn trail_with(&self, start: u32, end: u32) -> Trail {
        let mut trail = self.trail;
        if let Some(own) = self.last_own_in(start, end) {
            trail.rotate_right(1);
            trail[0] = Some((start, own));
        }
        trail
    }

    pub fn advance(&mut self, start: u32, end: u32) {
        self.trail = self.trail_with(start, end);
        self.last_own = self.last_own_in(start, end).or(self.last_own);
        let landmark = self.landmark(end);
        if landmark.enters && self.callers.len() < MAX_INTERNAL_DEPTH {
            self.callers.push(self.trail);
        } else if landmark.leaves {
            self.trail = self.callers.pop().unwrap_or(self.trail);
        }
    }
}
