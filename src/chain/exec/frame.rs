//! Runs one frame's code. A call or creation inside it recurses from its opcode.

use revm::bytecode::Bytecode;
use revm::interpreter::interpreter::ExtBytecode;
use revm::interpreter::interpreter_types::LoopControl;
use revm::interpreter::{
    InputsImpl, InstructionExecResult, InstructionResult, Interpreter, InterpreterAction,
    SharedMemory,
};

use super::dispatch::step;
use super::machine::Machine;
use crate::chain::outcome::{FrameFailure, FrameResult, Status};
use crate::chain::state::{AccountId, ActiveFrame, CodeId};

/// The native stack that one frame may need, and the size of a new segment if less is left.
const STACK_PER_FRAME: usize = 512 << 10;
const STACK_SEGMENT: usize = 8 << 20;

/// What a frame starts with.
pub(crate) struct Frame {
    /// The account whose storage the frame uses.
    pub account: AccountId,
    /// The default id stands for init code, which has no coverage.
    pub code: CodeId,
    pub bytecode: Bytecode,
    pub inputs: InputsImpl,
    pub is_static: bool,
    pub gas: u64,
}

impl Machine {
    /// Runs a frame in a new context of `memory`. The caller reverts the frame's writes on failure.
    pub fn run_frame(&mut self, frame: Frame, memory: &mut SharedMemory) -> FrameResult {
        let mut interpreter = self.idle_interpreters.pop().unwrap_or_default();
        interpreter.clear(
            memory.new_child_context(),
            ExtBytecode::new(frame.bytecode),
            frame.inputs,
            frame.is_static,
            self.spec,
            frame.gas,
            0,
        );
        let entered =
            ActiveFrame { account: frame.account, code: frame.code, depth: self.active.depth + 1 };
        let caller = std::mem::replace(&mut self.active, entered);
        let callers_branch = std::mem::take(&mut self.observers.last_branch);
        self.observers.fit(self.codes.id_bound);
        self.child_failure = None;
        self.call_cache.max_depth = self.call_cache.max_depth.max(entered.depth);
        let callers_gas = self.tx.meter.paused.take();
        if self.tx.meter.is_altered {
            self.set_gas_aside(&mut interpreter);
        }

        let result = stacker::maybe_grow(STACK_PER_FRAME, STACK_SEGMENT, || {
            self.engine.clone().run(self, &mut interpreter)
        });
        if self.tx.meter.is_altered {
            self.restore_paused_gas(&mut interpreter);
        }
        let exit = self.leave(&mut interpreter, result);

        // A storage hook's frame can resume metering while its caller's gas is still set aside.
        self.tx.meter.is_altered |= callers_gas.is_some();
        self.tx.meter.paused = callers_gas;
        self.active = caller;
        self.observers.last_branch = callers_branch;
        memory.free_child_context();
        self.idle_interpreters.push(interpreter);
        exit
    }

    /// Runs the active frame on revm's interpreter.
    pub fn interpret(&mut self, interpreter: &mut Interpreter) -> InstructionResult {
        if self.inspected_opcodes().is_some() || self.is_stepped() {
            return self.step_through(interpreter);
        }
        let gas_table = self.gas_table;
        loop {
            match step(interpreter, gas_table, self) {
                Ok(()) => {}
                Err(InstructionResult::Suspend) => return self.step_through(interpreter),
                Err(result) => return result,
            }
        }
    }

    fn leave(&mut self, interpreter: &mut Interpreter, result: InstructionResult) -> FrameResult {
        let mut exit = FrameResult::bare(result, interpreter.gas.remaining());
        if let Some(InterpreterAction::Return(returned)) = interpreter.bytecode.action().take() {
            exit.output = returned.output;
        }
        if result.is_ok() {
            exit.refund = interpreter.gas.refunded();
            return exit;
        }
        let bubbled_up = result.is_revert() && exit.output == interpreter.return_data.0;
        exit.site = self.child_failure.filter(|_| bubbled_up).unwrap_or_else(|| self.site());
        if self.active.depth > 1 && !interpreter.runtime_flag.is_static {
            let (status, output, site) = (result.into(), exit.output.clone(), exit.site);
            self.tx.inner_failure = Some(FrameFailure { status, output, site });
        }
        if !result.is_revert() {
            self.tx.out_of_gas |= Status::from(result) == Status::OutOfGas;
            // revm's counter wraps when an opcode's static cost is more than what is left.
            let remaining = interpreter.gas.remaining();
            if remaining <= interpreter.gas.limit() {
                self.tx.gas_burned += remaining;
            }
        }
        exit
    }

    /// Gives a finished frame's gas and refund to its caller.
    pub fn resume(
        &mut self,
        caller: &mut Interpreter,
        exit: &FrameResult,
    ) -> InstructionExecResult {
        if exit.is_fatal() {
            return Err(exit.result);
        }
        if let Some(sender) = self.cheats.new_sender.take() {
            caller.input.caller_address = sender;
        }
        caller.gas.erase_cost(exit.gas_left);
        caller.gas.record_refund(exit.refund);
        self.child_failure = (!exit.result.is_ok()).then_some(exit.site);
        if self.child_failure.is_some() {
            // A failed call reverts its EIP-2929 access-list entries and may consume all forwarded
            // gas, so an enclosing `STATICCALL` cannot be cached.
            self.call_cache.mark_uncacheable();
        }
        Ok(())
    }
}
