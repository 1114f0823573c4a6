//! Runs the instructions of a stepped frame, around which cheatcodes act.
//!
//! A frame may become stepped during any call or creation that it makes. That instruction then ends
//! with `Suspend`, on which the fast loops and native code hand the frame to the stepping loop.

use alloy_primitives::{Bytes, U256};
use revm::interpreter::interpreter_types::{Jumps, LoopControl};
use revm::interpreter::{InstructionExecResult, InstructionResult, Interpreter, InterpreterAction};

use super::factory::with_calldata;
use super::instructions::INSTRUCTIONS;
use super::machine::Machine;
use crate::chain::cheatcodes::{CHEATCODE_ADDRESS, Callback, Step};
use crate::chain::inputs::{CallInputs, CallKind};

/// Ends the running frame as `REVERT` would.
#[cold]
pub(super) fn revert_with(interpreter: &mut Interpreter, output: Bytes) -> InstructionExecResult {
    let action = InterpreterAction::new_return(InstructionResult::Revert, output, interpreter.gas);
    interpreter.bytecode.set_action(action);
    Err(InstructionResult::Revert)
}

impl Machine {
    /// Whether cheatcodes act around the instructions of the active frame.
    #[inline]
    pub fn is_stepped(&self) -> bool {
        self.cheats.stepping
            && self.cheats.steps_frame(self.store.address(self.active.account), self.active.depth)
    }

    #[inline]
    pub fn suspend_if_stepped(&self) -> InstructionExecResult {
        if self.is_stepped() { Err(InstructionResult::Suspend) } else { Ok(()) }
    }

    /// Runs one instruction under the cheatcodes in force.
    #[inline(always)]
    pub(super) fn step(&mut self, interpreter: &mut Interpreter) -> InstructionExecResult {
        let opcode = interpreter.bytecode.opcode();
        if self.cheats.stepping {
            if let Some(output) = self.cheats.check_memory(opcode, self.active.depth, interpreter) {
                return revert_with(interpreter, output);
            }
            if Step::is_wanted(opcode) && self.is_stepped() {
                return self.step_with_hooks(opcode, interpreter);
            }
        }
        match interpreter.step(&INSTRUCTIONS, self.gas_table, self) {
            Err(InstructionResult::Suspend) => Ok(()),
            result => result,
        }
    }

    fn step_with_hooks(
        &mut self,
        opcode: u8,
        interpreter: &mut Interpreter,
    ) -> InstructionExecResult {
        let step = self.cheat_context().before_step(opcode, interpreter);
        let result = interpreter.step(&INSTRUCTIONS, self.gas_table, self);
        if let Ok(()) | Err(InstructionResult::SelfDestruct) = result
            && let Some(callback) = self.cheat_context().after_step(step, interpreter)
        {
            self.call_back(&callback, interpreter)?;
        }
        result.and_then(|()| self.check_effects())
    }

    /// Calls a storage hook. It costs the frame no gas and leaves nothing warm, and its failure
    /// reverts the frame.
    fn call_back(
        &mut self,
        callback: &Callback,
        caller: &mut Interpreter,
    ) -> InstructionExecResult {
        self.check_frame_limits()?;
        let (callee, gas) = (self.store.account(callback.to), caller.gas.remaining());
        let (warmed, child_failure) = (self.store.warmed.len(), self.child_failure);
        let exit = with_calldata(&mut caller.memory, &callback.calldata, |input, memory| {
            let mut call = CallInputs {
                kind: CallKind::Call,
                caller: CHEATCODE_ADDRESS,
                target: callee,
                callee,
                value: U256::ZERO,
                input,
                gas,
                is_static: false,
            };
            let hidden = self.cheat_context().begin_callback();
            let exit = self.inspect_call(&mut call, memory, |machine, call, memory| {
                machine.run_call(call, memory)
            });
            self.cheat_context().end_callback(hidden);
            self.store.revert_warmed(warmed);
            self.tx.gas_unmetered += call.gas - exit.gas_left;
            exit
        });

        if exit.is_fatal() {
            return Err(exit.result);
        }
        if exit.result.is_ok() {
            self.child_failure = child_failure;
            return Ok(());
        }
        // This makes the failure's site the callback's, as for any revert that bubbles up.
        (self.child_failure, caller.return_data.0) = (Some(exit.site), exit.output.clone());
        revert_with(caller, exit.output)
    }
}
