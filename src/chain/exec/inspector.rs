//! The seam through which execution is watched. The hooks have the names of revm's `Inspector`,
//! but cannot change what happens.
//!
//! Call, create and log events are the same with and without shortcuts. Native code reaches those
//! hooks through the same instructions as the interpreter, and the `STATICCALL` cache, whose answer
//! would hide a call's inner calls, is not used while an inspector is attached. Only an inspector
//! that wants steps turns native code off.

use std::any::Any;

use alloy_primitives::{Address, Log};
use revm::interpreter::interpreter_types::Jumps;
use revm::interpreter::{
    CreateInputs, InstructionExecResult, InstructionResult, Interpreter, SharedMemory,
};

use super::machine::Machine;
use crate::chain::inputs::CallInputs;
use crate::chain::outcome::{CreateOutcome, FrameResult};
use crate::chain::state::CellKind;

/// An instruction that has just run.
pub(in crate::chain) struct Stepped {
    pub pc: u32,
    pub opcode: u8,
    /// An error says how the frame ended, which may be a success.
    pub result: InstructionExecResult,
}

#[allow(unused_variables)]
pub(in crate::chain) trait Inspector: Any {
    /// Whether `opcode` gets the step hooks, which is asked once. An inspector that wants no opcode
    /// gets none of the next three hooks.
    fn wants_step(&self, opcode: u8) -> bool {
        false
    }

    /// Runs before a frame's first instruction.
    fn initialize_interp(&mut self, interpreter: &Interpreter, machine: &Machine) {}

    /// Runs before each wanted instruction.
    fn step(&mut self, interpreter: &Interpreter) {}

    /// Runs after each wanted instruction, and after any instruction that ends its frame.
    fn step_end(&mut self, interpreter: &Interpreter, stepped: Stepped) {}

    /// Runs for each event, also if a revert later undoes the event.
    fn log(&mut self, log: &Log) {}

    /// Runs before each call, including the transaction's own and those to cheatcodes.
    fn call(&mut self, machine: &Machine, inputs: &CallInputs, calldata: &[u8]) {}

    /// Runs after each call. `inputs` are as pranks and mocks have left them.
    fn call_end(&mut self, machine: &Machine, inputs: &CallInputs, result: &FrameResult) {}

    fn create(&mut self, inputs: &CreateInputs) {}

    /// Runs after each creation. `inputs` are as pranks have left them, and `address` is where the
    /// contract is or would have been.
    fn create_end(&mut self, inputs: &CreateInputs, address: Address, result: &FrameResult) {}
}

/// A chain's inspector, with its answers to [`Inspector::wants_step`].
pub(in crate::chain) struct AttachedInspector {
    pub hooks: Box<dyn Inspector>,
    /// By opcode; `None` if no opcode is wanted.
    steps: Option<[bool; 256]>,
}

impl AttachedInspector {
    pub fn new(hooks: impl Inspector) -> Box<Self> {
        Self::boxed(Box::new(hooks))
    }

    pub fn boxed(hooks: Box<dyn Inspector>) -> Box<Self> {
        let steps = std::array::from_fn(|opcode| hooks.wants_step(opcode as u8));
        Box::new(Self { hooks, steps: steps.contains(&true).then_some(steps) })
    }
}

impl Machine {
    /// The opcodes that the inspector wants to see, if there are any.
    #[inline]
    pub fn inspected_opcodes(&self) -> Option<&[bool; 256]> {
        self.inspector.as_ref()?.steps.as_ref()
    }

    /// Runs a hook that reads the machine.
    fn inspect(&mut self, hook: impl FnOnce(&mut dyn Inspector, &Self)) {
        if let Some(mut inspector) = self.inspector.take() {
            hook(&mut *inspector.hooks, self);
            self.inspector = Some(inspector);
        }
    }

    #[cold]
    pub(super) fn inspect_call(
        &mut self,
        inputs: &mut CallInputs,
        memory: &mut SharedMemory,
        run: impl FnOnce(&mut Self, &mut CallInputs, &mut SharedMemory) -> FrameResult,
    ) -> FrameResult {
        self.inspect(|hooks, machine| {
            hooks.call(machine, inputs, &memory.global_slice_range(inputs.input.clone()));
        });
        let result = run(self, inputs, memory);
        self.inspect(|hooks, machine| hooks.call_end(machine, inputs, &result));
        result
    }

    #[cold]
    pub(super) fn inspect_create(
        &mut self,
        inputs: &mut CreateInputs,
        memory: &mut SharedMemory,
    ) -> CreateOutcome {
        self.inspect(|hooks, _| hooks.create(inputs));
        let outcome = self.route_creation(inputs, memory);
        // A creation that raised the nonce has cached its address in `inputs`.
        let nonce = self.store.field_at(inputs.caller(), CellKind::Nonce);
        let address = inputs.created_address(self.store.peek(nonce).saturating_to());
        self.inspect(|hooks, _| hooks.create_end(inputs, address, &outcome.0));
        outcome
    }

    /// Interprets the active frame, with the inspector's step hooks and the cheatcodes around its
    /// instructions. Without such hooks, the frame may have begun in another loop.
    #[inline(never)]
    pub(super) fn step_through(&mut self, interpreter: &mut Interpreter) -> InstructionResult {
        let Some(&wanted) = self.inspected_opcodes() else {
            loop {
                if let Err(result) = self.step(interpreter) {
                    return result;
                }
            }
        };
        self.inspect(|hooks, machine| hooks.initialize_interp(interpreter, machine));
        loop {
            let (pc, opcode) = (interpreter.bytecode.pc() as u32, interpreter.bytecode.opcode());
            let is_wanted = wanted[usize::from(opcode)];
            if is_wanted && let Some(inspector) = &mut self.inspector {
                inspector.hooks.step(interpreter);
            }
            let result = self.step(interpreter);
            if (is_wanted || result.is_err())
                && let Some(inspector) = &mut self.inspector
            {
                inspector.hooks.step_end(interpreter, Stepped { pc, opcode, result });
            }
            if let Err(result) = result {
                return result;
            }
        }
    }
}
