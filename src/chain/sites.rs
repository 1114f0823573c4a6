//! Finds the branches and comparisons in a piece of code.

use std::hash::{BuildHasher, Hasher};

use revm::bytecode::opcode as op;

/// One instruction of a piece of code.
#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    /// Its offset.
    pub pc: usize,
    /// Its opcode.
    pub opcode: u8,
    /// What it pushes, cut short at the end of the code.
    pub immediate: &'a [u8],
}

/// The instructions of `code`, in order.
pub fn instructions(code: &[u8]) -> impl Iterator<Item = Instruction<'_>> + Clone {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (pc, opcode) = (next, *code.get(next)?);
        let width = if (op::PUSH1..=op::PUSH32).contains(&opcode) { opcode - op::PUSH0 } else { 0 };
        next = pc + 1 + usize::from(width);
        Some(Instruction { pc, opcode, immediate: &code[pc + 1..next.min(code.len())] })
    })
}

/// A hash of the code without its immutables and linked addresses, so that all instances of a
/// contract share their coverage.
pub fn shape_of(code: &[u8]) -> u64 {
    let mut hasher = foldhash::quality::FixedState::default().build_hasher();
    for instruction in instructions(code) {
        hasher.write_u8(instruction.opcode);
        if instruction.immediate.len() < 20 {
            hasher.write(instruction.immediate);
        }
    }
    hasher.finish()
}

/// The numbers that probes give to the sites of one shape of code.
#[derive(Clone, Debug, Default)]
pub(super) struct Sites {
    /// By pc: one more than the site's number among the branches, or among the comparisons.
    numbers: Vec<u32>,
    pub branches: u32,
    pub comparisons: u32,
}

impl Sites {
    pub fn find(code: &[u8]) -> Self {
        let mut sites = Self { numbers: vec![0; code.len()], ..Self::default() };
        let mut rest = instructions(code);
        while let Some(Instruction { pc, opcode, .. }) = rest.next() {
            let count = match opcode {
                op::JUMPI => &mut sites.branches,
                op::LT | op::GT | op::SLT | op::SGT | op::EQ | op::MOD => &mut sites.comparisons,
                op::SUB | op::XOR | op::ADD if is_tested(rest.clone()) => &mut sites.comparisons,
                _ => continue,
            };
            *count += 1;
            sites.numbers[pc] = *count;
        }
        sites
    }

    /// Whether these belong to some code, and are not the default.
    pub fn are_probed(&self) -> bool {
        !self.numbers.is_empty()
    }

    /// The number of the branch or comparison at `pc`.
    #[inline]
    pub fn at(&self, pc: usize) -> Option<u32> {
        self.numbers.get(pc)?.checked_sub(1)
    }
}

/// Whether the next instructions only test the top of the stack for zero: the optimizer turns
/// `a != b` into `SUB` or `XOR`, or into adding a negated constant.
fn is_tested<'a>(mut rest: impl Iterator<Item = Instruction<'a>>) -> bool {
    match rest.next().map(|next| next.opcode) {
        Some(op::ISZERO) => true,
        Some(op::PUSH1..=op::PUSH4) => rest.next().is_some_and(|next| next.opcode == op::JUMPI),
        _ => false,
    }
}
