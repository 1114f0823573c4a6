//! Records what a replay does: its calls, the code that ran, and the way to each failure.
//!
//! A traced frame runs in a loop of its own, so a chain that is not traced pays one check for
//! each call and none for an opcode.

mod calls;
mod runs;

use std::sync::Arc;

use alloy_primitives::map::U256Map;
use alloy_primitives::{Bytes, U256};
use revm::bytecode::opcode as op;
use revm::interpreter::interpreter_types::Jumps;
use revm::interpreter::{CreateInputs, InstructionResult, Interpreter, SharedMemory};

pub use self::calls::{CallTrace, TracedCall, TracedEvent, Trail};
use self::calls::{Recorder, Walk};
use self::runs::RunCounter;
pub use self::runs::{Hits, Run, RunCounts};
use super::Chain;
use super::exec::call::CallInputs;
use super::exec::create::CreateOutcome;
use super::exec::frame::FrameResult;
use super::exec::instructions::INSTRUCTIONS;
use super::exec::machine::Machine;
use super::state::code::CodeId;

/// Past this many, the charts of runtime codes are looked up anew.
const MAX_CHARTED: usize = 4096;

/// What the source map says about the instruction at one pc.
#[derive(Clone, Copy, Debug, Default)]
pub struct Landmark {
    /// It jumps into an internal function.
    pub enters: bool,
    /// It returns from one.
    pub leaves: bool,
    /// It comes from a line that a failure may be blamed on.
    pub own: bool,
}

/// What is known about a piece of code.
#[derive(Clone, Debug)]
pub struct Chart {
    /// A small number that stands for the code in traces and counts.
    pub id: usize,
    /// By pc.
    pub landmarks: Arc<[Landmark]>,
}

/// Recognises the code that a tracer meets.
pub trait Atlas {
    /// The chart of runtime code, or of init code followed by its arguments.
    fn chart(&self, code: &[u8], is_init: bool) -> Option<Chart>;
}

/// What a tracer records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recording {
    /// Calls and events, for [`Chain::take_trace`].
    Calls,
    /// The code that runs, for [`Chain::take_runs`].
    Runs,
}

pub(super) struct Tracer {
    atlas: Arc<dyn Atlas>,
    charts: U256Map<Option<Chart>>,
    calls: Option<Recorder>,
    runs: Option<RunCounter>,
}

impl Chain {
    /// Records all later calls, and runs each of them without shortcuts. While
    /// [`Recording::Runs`], a watched call is still skipped if its reads are unchanged, since it
    /// would run the same code again.
    pub fn start_tracing(&mut self, atlas: Arc<dyn Atlas>, recording: Recording) {
        self.set_shortcuts(recording == Recording::Runs);
        self.machine.tracer = Some(Box::new(Tracer {
            atlas,
            charts: U256Map::default(),
            calls: (recording == Recording::Calls).then(Recorder::default),
            runs: (recording == Recording::Runs).then(RunCounter::default),
        }));
    }

    /// Sets the tracer aside with its records and turns shortcuts on, or takes it up again.
    pub fn pause_tracing(&mut self, paused: bool) {
        let tracer = self.machine.tracer.take().or(self.paused_tracer.take());
        self.set_shortcuts(paused || tracer.as_ref().is_some_and(|it| it.runs.is_some()));
        *if paused { &mut self.paused_tracer } else { &mut self.machine.tracer } = tracer;
    }

    /// The calls and events since the last take.
    pub fn take_trace(&mut self) -> CallTrace {
        self.machine.recorder().map(Recorder::take).unwrap_or_default()
    }

    /// The code that ran since the last take.
    pub fn take_runs(&mut self) -> RunCounts {
        self.machine.run_counter().map(RunCounter::take).unwrap_or_default()
    }
}

impl Machine {
    fn recorder(&mut self) -> Option<&mut Recorder> {
        self.tracer.as_mut()?.calls.as_mut()
    }

    fn run_counter(&mut self) -> Option<&mut RunCounter> {
        self.tracer.as_mut()?.runs.as_mut()
    }

    /// A memo or native code would hide from the tracer what `run` executes.
    fn without_shortcuts<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let shortcuts = std::mem::replace(&mut self.shortcuts, false);
        let result = run(self);
        self.shortcuts = shortcuts;
        result
    }

    #[cold]
    pub(super) fn call_traced(
        &mut self,
        message: CallInputs,
        memory: &mut SharedMemory,
    ) -> FrameResult {
        if self.recorder().is_none() {
            return self.without_shortcuts(|machine| machine.route_call(message, memory));
        }
        let call = TracedCall {
            kind: Some(message.kind),
            caller: message.caller,
            address: self.store.address(message.callee),
            value: message.value,
            input: Bytes::copy_from_slice(&memory.global_slice_range(message.input.clone())),
            ..TracedCall::default()
        };
        let is_builtin = self.builtin(message.callee).is_some();
        let earlier = self.quiet_failures();
        if let Some(recorder) = self.recorder() {
            recorder.open(call);
        }
        let exit = self.route_call(message, memory);
        let asserted = is_builtin && self.quiet_failures() > earlier;
        if let Some(recorder) = self.recorder() {
            recorder.close(&exit, asserted);
        }
        exit
    }

    #[cold]
    pub(super) fn create_traced(
        &mut self,
        inputs: CreateInputs,
        memory: &mut SharedMemory,
    ) -> CreateOutcome {
        if let Some(recorder) = self.recorder() {
            recorder.open(TracedCall {
                caller: inputs.caller(),
                value: inputs.value(),
                input: inputs.init_code().clone(),
                ..TracedCall::default()
            });
        }
        let creation = self.without_shortcuts(|machine| machine.route_creation(inputs, memory));
        if let Some(recorder) = self.recorder() {
            recorder.close(&creation.0, false);
        }
        creation
    }

    fn chart(&mut self, interpreter: &Interpreter) -> Option<Chart> {
        let Tracer { atlas, charts, .. } = &mut **self.tracer.as_mut()?;
        let code = interpreter.bytecode.original_byte_slice();
        if self.active.code == CodeId::default() {
            return atlas.chart(code, true);
        }
        if charts.len() == MAX_CHARTED {
            charts.clear();
        }
        let hash: U256 = self.codes[self.active.code].hash;
        charts.entry(hash).or_insert_with(|| atlas.chart(code, false)).clone()
    }

    /// Runs the active frame on the interpreter, recording as it goes.
    #[cold]
    pub(super) fn interpret_traced(&mut self, interpreter: &mut Interpreter) -> InstructionResult {
        let chart = self.chart(interpreter);
        if self.recorder().is_some() {
            self.interpret_recording(interpreter, chart)
        } else {
            self.interpret_counting(interpreter, chart.map(|chart| chart.id))
        }
    }

    /// Steps until an opcode for which `stops` holds has run. Returns its pc and the opcode.
    #[inline]
    fn step_until(
        &mut self,
        interpreter: &mut Interpreter,
        stops: impl Fn(u8) -> bool,
    ) -> (u32, Result<u8, InstructionResult>) {
        let gas_table = self.gas_table;
        loop {
            let (pc, opcode) = (interpreter.bytecode.pc() as u32, interpreter.bytecode.opcode());
            match interpreter.step(&INSTRUCTIONS, gas_table, self) {
                Ok(()) if !stops(opcode) => {}
                stepped => return (pc, stepped.map(|()| opcode)),
            }
        }
    }

    fn interpret_counting(
        &mut self,
        interpreter: &mut Interpreter,
        chart: Option<usize>,
    ) -> InstructionResult {
        let outer = self.run_counter().map(RunCounter::open).unwrap_or_default();
        loop {
            let start = interpreter.bytecode.pc() as u32;
            let (end, stepped) = self.step_until(interpreter, is_jump);
            let jumped = stepped.ok().map(|_| interpreter.bytecode.pc() as u32 != end + 1);
            let is_outermost = self.active.depth == 1;
            let counter = self.run_counter().expect("the tracer outlives its frames");
            if let Some(chart) = chart {
                counter.add(chart, Run { start, end, jumped });
            }
            if let Err(result) = stepped {
                counter.close(outer, result.is_ok(), is_outermost);
                return result;
            }
        }
    }

    fn interpret_recording(
        &mut self,
        interpreter: &mut Interpreter,
        chart: Option<Chart>,
    ) -> InstructionResult {
        let input = &interpreter.input;
        let created = (self.active.code == CodeId::default()).then_some(input.target_address);
        let id = chart.as_ref().map(|chart| chart.id);
        let mut walk = Walk::new(chart);
        if let Some(recorder) = self.recorder() {
            recorder.begin_code(id, input.caller_address, created);
        }
        let mut start = 0;
        loop {
            let (pc, opcode) = (interpreter.bytecode.pc() as u32, interpreter.bytecode.opcode());
            let emits = (op::LOG0..=op::LOG4).contains(&opcode);
            let calls = crate::chain::exec::instructions::is_call(opcode)
                || matches!(opcode, op::CREATE | op::CREATE2);
            if (emits || calls)
                && let Some(recorder) = self.recorder()
            {
                recorder.here = walk.trail_with(start, pc);
            }
            let (_, stepped) = self.step_until(interpreter, |_| true);
            match stepped {
                Ok(_) if is_jump(opcode) => {
                    walk.advance(start, pc);
                    start = interpreter.bytecode.pc() as u32;
                }
                Ok(_) if emits => {
                    let log = self.tx.logs.last().map(|emitted| emitted.log.clone());
                    if let (Some(log), Some(recorder)) = (log, self.recorder()) {
                        recorder.emit(log);
                    }
                }
                Ok(_) => {}
                Err(result) => {
                    walk.advance(start, pc);
                    if let Some(recorder) = self.recorder() {
                        recorder.end_code(result, &walk);
                    }
                    return result;
                }
            }
        }
    }
}

fn is_jump(opcode: u8) -> bool {
    matches!(opcode, op::JUMP | op::JUMPI)
}
