//! Splits EVM bytecode into instructions, and gives all modules revm's opcode constants.

pub use revm::bytecode::opcode as op;

/// One instruction of a piece of code.
#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    pub pc: usize,
    pub opcode: u8,
    /// The bytes that a `PUSH` pushes, cut short at the end of the code.
    pub immediate: &'a [u8],
}

/// The instructions of `code`, in order. Data is read as instructions too, as the EVM does.
pub fn instructions(code: &[u8]) -> impl Iterator<Item = Instruction<'_>> + Clone {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (pc, opcode) = (next, *code.get(next)?);
        let width = if (op::PUSH1..=op::PUSH32).contains(&opcode) { opcode - op::PUSH0 } else { 0 };
        next = pc + 1 + usize::from(width);
        Some(Instruction { pc, opcode, immediate: &code[pc + 1..next.min(code.len())] })
    })
}
