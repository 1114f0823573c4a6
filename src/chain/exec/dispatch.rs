//! Runs one instruction. Most instructions only move stack words, and cost less than a call through
//! the table, so those are inlined.

use revm::bytecode::opcode as op;
use revm::interpreter::interpreter_types::Jumps;
use revm::interpreter::{GasTable, InstructionExecResult, InstructionResult, Interpreter};

use super::instructions::{INSTRUCTIONS, OpcodeContext, PATCHED};
use super::machine::Machine;

/// revm's `Interpreter::step` on [`INSTRUCTIONS`].
#[inline(always)]
pub(crate) fn step(
    interpreter: &mut Interpreter,
    gas_table: &GasTable,
    machine: &mut Machine,
) -> InstructionExecResult {
    let opcode = interpreter.bytecode.opcode();
    interpreter.bytecode.relative_jump(1);
    if interpreter.gas.record_cost_unsafe(gas_table[usize::from(opcode)].into()) {
        return Err(InstructionResult::OutOfGas);
    }
    let context = OpcodeContext { interpreter, host: machine };
    macro_rules! dispatch {
        ($($name:ident)*) => {
            match opcode {
                $(op::$name => const { PATCHED[op::$name as usize] }.execute(context),)*
                _ => INSTRUCTIONS[usize::from(opcode)].execute(context),
            }
        };
    }
    dispatch!(
        JUMP JUMPI JUMPDEST POP ISZERO AND OR NOT ADD SUB LT GT EQ PUSH0 PUSH1 PUSH2 PUSH4
        DUP1 DUP2 DUP3 DUP4 DUP5 DUP6 DUP7 DUP8 SWAP1 SWAP2 SWAP3 SWAP4 SWAP5
    )
}
