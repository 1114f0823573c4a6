//! Records the calls and creations that contracts make, cheaply enough to watch every set-up.

use std::any::Any;

use alloy_primitives::{Address, Bytes, Log, U256};
use revm::interpreter::{CreateInputs, Interpreter};

use crate::chain::exec::{AttachedInspector, Inspector, Machine, Stepped};
use crate::chain::handle::Chain;
use crate::chain::inputs::{CallInputs, CallKind};
use crate::chain::outcome::{FrameResult, Status};
use crate::chain::state::Env;

/// The most calls, and the most creations, of one recording. Later ones are dropped.
const MAX_RECORDS: usize = 2048;
/// A call with more calldata is dropped.
const MAX_CALLDATA: usize = 8 << 10;

/// A `CALL`, or a `STATICCALL` from the transaction's own frame.
#[derive(Clone, Debug)]
pub struct RecordedCall {
    /// The sender, after any prank.
    pub caller: Address,
    pub target: Address,
    pub value: U256,
    pub data: Bytes,
    /// The number of enclosing calls and creations.
    pub depth: usize,
    pub timestamp: u64,
    pub block_number: u64,
}

/// What transactions did, in reverted frames too. Cheatcodes and precompiles are left out.
#[derive(Clone, Debug, Default)]
pub struct Recording {
    /// Each call comes before the calls inside it.
    pub calls: Vec<RecordedCall>,
    /// The address and init code of each new contract, innermost first.
    pub creations: Vec<(Address, Bytes)>,
    /// Some frame ran out of gas.
    pub out_of_gas: bool,
}

struct CallRecorder {
    recording: Recording,
    /// For each open frame, the index of its call if that is recorded.
    open: Vec<Option<usize>>,
    /// The inspector that was attached before, which still gets every hook.
    other: Box<dyn Inspector>,
}

struct NoInspector;

impl Inspector for NoInspector {}

impl CallRecorder {
    fn close(&mut self, result: &FrameResult) -> Option<usize> {
        self.recording.out_of_gas |= Status::from(result.result) == Status::OutOfGas;
        self.open.pop().flatten()
    }
}

impl Inspector for CallRecorder {
    fn wants_step(&self, opcode: u8) -> bool {
        self.other.wants_step(opcode)
    }

    fn initialize_interp(&mut self, interpreter: &Interpreter, machine: &Machine) {
        self.other.initialize_interp(interpreter, machine);
    }

    fn step(&mut self, interpreter: &Interpreter) {
        self.other.step(interpreter);
    }

    fn step_end(&mut self, interpreter: &Interpreter, stepped: Stepped) {
        self.other.step_end(interpreter, stepped);
    }

    fn log(&mut self, log: &Log) {
        self.other.log(log);
    }

    fn call(&mut self, machine: &Machine, inputs: &CallInputs, calldata: &[u8]) {
        self.other.call(machine, inputs, calldata);
        let (store, calls, depth) = (&machine.store, &mut self.recording.calls, self.open.len());
        let is_wanted = (inputs.kind == CallKind::Call || inputs.is_static && depth == 1)
            && store.builtin(inputs.callee).is_none()
            && calls.len() < MAX_RECORDS
            && calldata.len() <= MAX_CALLDATA;
        self.open.push(is_wanted.then_some(calls.len()));
        calls.extend(is_wanted.then(|| RecordedCall {
            caller: inputs.caller,
            target: store.address(inputs.target),
            value: inputs.value,
            data: Bytes::copy_from_slice(calldata),
            depth,
            timestamp: store.peek(Env::Timestamp.cell()).saturating_to(),
            block_number: store.peek(Env::Number.cell()).saturating_to(),
        }));
    }

    fn call_end(&mut self, machine: &Machine, inputs: &CallInputs, result: &FrameResult) {
        self.other.call_end(machine, inputs, result);
        if let Some(index) = self.close(result) {
            self.recording.calls[index].caller = inputs.caller;
        }
    }

    fn create(&mut self, inputs: &CreateInputs) {
        self.other.create(inputs);
        self.open.push(None);
    }

    fn create_end(&mut self, inputs: &CreateInputs, address: Address, result: &FrameResult) {
        self.other.create_end(inputs, address, result);
        self.close(result);
        if result.result.is_ok() && self.recording.creations.len() < MAX_RECORDS {
            self.recording.creations.push((address, inputs.init_code().clone()));
        }
    }
}

impl Chain {
    /// Adds to `recording` what the transactions of `run` do. An attached inspector stays so.
    pub fn record<T>(&mut self, recording: &mut Recording, run: impl FnOnce(&mut Self) -> T) -> T {
        let other = self.machine.inspector.take().map(|it| it.hooks);
        let (has_other, other) = (other.is_some(), other.unwrap_or(Box::new(NoInspector)));
        let earlier = std::mem::take(recording);
        self.set_inspector(CallRecorder { recording: earlier, open: Vec::new(), other });
        let result = run(self);
        let hooks = self.machine.inspector.take().map(|it| it.hooks as Box<dyn Any>);
        if let Some(recorder) = hooks.and_then(|it| it.downcast::<CallRecorder>().ok()) {
            let CallRecorder { recording: made, other, .. } = *recorder;
            *recording = made;
            self.machine.inspector = has_other.then(|| AttachedInspector::boxed(other));
        }
        result
    }
}
