//! Finds the instructions of a piece of code that get a probe: its branches and comparisons.

use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;

use alloy_primitives::U256;
use revm::bytecode::opcode::{self as op, OpCode};

use crate::bytecode::{Instruction, instructions};

/// `code` without the data at its end that no execution can reach, such as an SSTORE2 payload or a
/// clone's arguments. A jump whose target is not pushed just before it could reach all of the code.
pub(crate) fn executable(code: &[u8]) -> &[u8] {
    let (mut furthest_target, mut pushed) = (0, None);
    for Instruction { pc, opcode, immediate } in instructions(code) {
        if matches!(opcode, op::JUMP | op::JUMPI) {
            let Some(target) = pushed else { return code };
            furthest_target = furthest_target.max(U256::from_be_slice(target).saturating_to());
        }
        let halts = OpCode::new(opcode).is_none_or(|it| it.info().is_terminating());
        if (halts || opcode == op::JUMP) && pc >= furthest_target {
            return &code[..=pc];
        }
        pushed = (op::PUSH0..=op::PUSH32).contains(&opcode).then_some(immediate);
    }
    code
}

/// The *shape* of `code`: a hash of its executable part without immutables and linked addresses.
/// All instances of a contract have one shape, and so share their coverage.
pub fn shape_of(code: &[u8]) -> u64 {
    let mut hasher = foldhash::quality::FixedState::default().build_hasher();
    for instruction in instructions(executable(code)) {
        hasher.write_u8(instruction.opcode);
        if instruction.immediate.len() < 20 {
            hasher.write(instruction.immediate);
        }
    }
    hasher.finish()
}

/// Numbers the branches of one shape of code from zero, and likewise its comparisons.
#[derive(Clone, Debug, Default)]
pub(crate) struct ProbeMap {
    /// By pc: the instruction's number plus one, or zero if the instruction has no probe.
    numbers: Arc<[u32]>,
    pub branches: u32,
    pub comparisons: u32,
}

impl ProbeMap {
    pub fn find(code: &[u8]) -> Self {
        let code = executable(code);
        let (mut probes, mut numbers) = (Self::default(), vec![0; code.len()]);
        let mut rest = instructions(code);
        while let Some(Instruction { pc, opcode, .. }) = rest.next() {
            let count = match opcode {
                op::JUMPI => &mut probes.branches,
                op::LT | op::GT | op::SLT | op::SGT | op::EQ | op::MOD => &mut probes.comparisons,
                op::SUB | op::XOR | op::ADD if is_tested(rest.clone()) => &mut probes.comparisons,
                _ => continue,
            };
            *count += 1;
            numbers[pc] = *count;
        }
        Self { numbers: numbers.into(), ..probes }
    }

    /// False for the default map, which code without coverage has.
    pub fn is_probed(&self) -> bool {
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

#[cfg(test)]
mod tests {
    use alloy_primitives::hex;

    use super::*;

    #[test]
    fn only_bytes_that_no_jump_can_reach_are_data() {
        for (code, data) in [
            ("00", "5b56"),
            ("6004 56 00 5b 00", "5b00"),
            ("5b 6100fe 5f 56", "5b00"),
            ("36 6005 57 fe 5b 36 600b 57 00 5b fd", "00"),
            ("5f35 56 00 5b 00", ""),
            ("6004 5b 56 5b 00 00", ""),
            ("60ff 56 00 5b", ""),
            ("6001 61", ""),
        ] {
            let [code, data] = [code, data].map(|it| hex::decode(it.replace(' ', "")).unwrap());
            assert_eq!(executable(&[code.clone(), data].concat()), code);
        }
    }
}
