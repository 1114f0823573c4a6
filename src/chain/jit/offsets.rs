//! Finds the words that a path turns into memory offsets or lengths. Such words are all but sure to
//! be small, and one early guard for that saves arithmetic on three limbs.

use revm::bytecode::opcode::{self as op, OpCode};

use super::memory::FREE_POINTER;

/// The number of words that an opcode pops, and the number that it pushes.
pub(super) fn arity(opcode: u8) -> (u8, u8) {
    OpCode::new(opcode).map_or((0, 0), |it| it.input_output())
}

/// By instruction of the path: whether each of its two top operands is an offset or a length.
pub(super) fn find_offsets(code: &[u8], path: &[u32]) -> Vec<[bool; 2]> {
    let opcode_at = |index: usize| code.get(path[index] as usize).copied().unwrap_or(op::STOP);
    // A word is named by the instruction that made it. Words that were on the stack
    // at the start get the numbers after the path's.
    let mut is_offset = vec![false; path.len()];
    let (mut stack, mut operands) = (Vec::new(), Vec::new());
    for index in 0..path.len() {
        let opcode = opcode_at(index);
        let (inputs, outputs) = arity(opcode);
        while stack.len() < inputs.into() {
            stack.insert(0, is_offset.len());
            is_offset.push(false);
        }
        let deepest = stack.len() - usize::from(inputs);
        let mut taken = Vec::new();
        match opcode {
            op::DUP1..=op::DUP16 => stack.push(stack[deepest]),
            op::SWAP1..=op::SWAP16 => stack.swap(deepest, deepest + usize::from(inputs) - 1),
            _ => {
                taken.extend(stack.drain(deepest..).rev());
                stack.extend((outputs > 0).then_some(index));
            }
        }
        operands.push(taken);
    }

    let pushes_free_pointer = |word: usize| {
        let rest = path.get(word).and_then(|&pc| code.get(pc as usize..));
        rest.is_some_and(|rest| rest.starts_with(&[op::PUSH1, FREE_POINTER as u8]))
    };
    for (index, taken) in operands.iter().enumerate().rev() {
        let positions = match opcode_at(index) {
            op::MSTORE if pushes_free_pointer(taken[0]) => 0..2,
            op::MLOAD | op::MSTORE | op::MSTORE8 | op::CALLDATALOAD => 0..1,
            op::KECCAK256 | op::RETURN | op::REVERT | op::LOG0..=op::LOG4 => 0..2,
            op::CALLDATACOPY | op::CODECOPY | op::RETURNDATACOPY | op::MCOPY => 0..3,
            op::STATICCALL | op::DELEGATECALL => 2..6,
            op::CALL => 3..7,
            op::ADD | op::SUB | op::MUL | op::SHL if is_offset[index] => 0..2,
            _ => continue,
        };
        taken[positions].iter().for_each(|&word| is_offset[word] = true);
    }
    let marks =
        |taken: &Vec<usize>| [0, 1].map(|at| taken.get(at).is_some_and(|&it| is_offset[it]));
    operands.iter().map(marks).collect()
}
