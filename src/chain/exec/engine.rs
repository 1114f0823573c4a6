//! The seam between frames and what runs their code: the interpreter alone, or the JIT.

use std::cell::RefCell;
use std::rc::Rc;

use revm::interpreter::{InstructionResult, Interpreter, SharedMemory};

use super::machine::Machine;

/// Runs the code of a chain's frames, and owns the buffer behind their memory.
pub(in crate::chain) trait Engine {
    /// The memory of a new transaction, which holds only `calldata`. Frames nest above that.
    fn memory(&self, calldata: &[u8]) -> SharedMemory;

    /// Runs the active frame to its end. The frame's memory is void afterwards.
    fn run(&self, machine: &mut Machine, interpreter: &mut Interpreter) -> InstructionResult;
}

/// The engine of a chain without native code.
#[derive(Default)]
pub(in crate::chain) struct InterpreterEngine(Rc<RefCell<Vec<u8>>>);

impl Engine for InterpreterEngine {
    fn memory(&self, calldata: &[u8]) -> SharedMemory {
        calldata.clone_into(&mut self.0.borrow_mut());
        SharedMemory::new_with_buffer(self.0.clone())
    }

    fn run(&self, machine: &mut Machine, interpreter: &mut Interpreter) -> InstructionResult {
        machine.interpret(interpreter)
    }
}
