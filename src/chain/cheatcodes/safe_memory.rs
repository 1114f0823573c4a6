//! `expectSafeMemory` and its variants, which revert a frame that writes or expands memory outside
//! given ranges.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use alloy_primitives::{Address, B256, Bytes, Selector};
use itertools::Itertools;
use revm::bytecode::opcode as op;
use revm::interpreter::Interpreter;

use super::table::selector_of;
use super::{
    CHEATCODE_ADDRESS, CheatContext, CheatResult, CheatcodeRevert, CheatcodeTable, Cheats, Stateful,
};

/// The safe ranges by depth. As in forge, they hold for every later frame at that depth.
pub(super) type SafeMemory = BTreeMap<usize, Vec<Range<u64>>>;

/// Solidity's scratch space and free memory pointer.
const ALWAYS_SAFE: Range<u64> = 0..0x60;

static STOP: LazyLock<Selector> = LazyLock::new(|| selector_of("stopExpectSafeMemory()"));

pub(super) fn declare(table: &mut CheatcodeTable) {
    for (name, levels_down) in [("expectSafeMemory", 0), ("expectSafeMemoryCall", 1)] {
        table.add(Stateful, name, move |cx, (start, end): (u64, u64)| {
            allow(cx, cx.frame.depth + levels_down, start..end)
        });
    }
    table.add(Stateful, "stopExpectSafeMemory", |cx, ()| {
        let depth = cx.frame.depth;
        cx.cheats.edit_step_rules(|rules| _ = rules.safe_memory.remove(&depth));
        Ok(())
    });
}

fn allow(cx: &mut CheatContext<'_>, depth: usize, range: Range<u64>) -> CheatResult {
    if range.is_empty() {
        let Range { start, end } = range;
        return Err(format!("memory range start ({start}) is greater than end ({end})").into());
    }
    cx.cheats.edit_step_rules(|rules| {
        let ranges = rules.safe_memory.entry(depth).or_insert_with(|| Vec::from([ALWAYS_SAFE]));
        if !ranges.contains(&range) {
            ranges.push(range);
        }
    });
    Ok(())
}

/// The offset and size of the memory that an instruction writes, or reads beyond the end. The
/// instructions are those that forge checks, so `MCOPY` and the input of calls are left out.
fn checked_region(opcode: u8, interpreter: &Interpreter) -> Option<(u64, u64)> {
    let operand = |depth| Some(interpreter.stack.peek(depth).ok()?.saturating_to::<u64>());
    let region = |offset, size| Some((operand(offset)?, operand(size)?));
    let length = interpreter.memory.len() as u64;
    let expands =
        |&(offset, size): &(u64, u64)| offset.saturating_add(size.saturating_sub(1)) >= length;
    match opcode {
        op::MSTORE => Some((operand(0)?, 32)),
        op::MSTORE8 => Some((operand(0)?, 1)),
        op::CALLDATACOPY | op::CODECOPY | op::RETURNDATACOPY => region(0, 2),
        op::EXTCODECOPY => region(1, 3),
        op::CALL | op::CALLCODE => region(5, 6),
        op::DELEGATECALL | op::STATICCALL => region(4, 5),
        op::MLOAD => operand(0).filter(|&offset| offset >= length).map(|offset| (offset, 32)),
        op::KECCAK256 | op::LOG0..=op::LOG4 | op::RETURN | op::REVERT => {
            region(0, 1).filter(expands)
        }
        op::CREATE | op::CREATE2 => region(1, 2).filter(expands),
        _ => None,
    }
}

/// Whether the instruction prepares or makes a call of `stopExpectSafeMemory`. Solidity does that
/// at the free memory pointer, which may lie past the safe range.
fn stops_checking(opcode: u8, interpreter: &Interpreter) -> bool {
    let operand = |depth| interpreter.stack.peek(depth).unwrap_or_default();
    let second = B256::from(operand(1));
    match opcode {
        op::MSTORE => second.starts_with(&STOP[..]),
        op::CALL if Address::from_word(second) == CHEATCODE_ADDRESS => {
            let (memory, start) =
                (interpreter.memory.context_memory(), operand(3).saturating_to::<usize>());
            memory.get(start..).is_some_and(|it| it.starts_with(&STOP[..]))
        }
        _ => false,
    }
}

impl Cheats {
    /// The revert data, if the next instruction of a frame at `depth` would use unsafe memory.
    #[inline]
    pub(crate) fn check_memory(
        &self,
        opcode: u8,
        depth: usize,
        interpreter: &Interpreter,
    ) -> Option<Bytes> {
        let ranges = self.step_rules()?.safe_memory.get(&depth)?;
        let (offset, size) = checked_region(opcode, interpreter)?;
        let last = offset.saturating_add(size.saturating_sub(1));
        if ranges.iter().any(|range| range.start <= offset && last < range.end)
            || stops_checking(opcode, interpreter)
        {
            return None;
        }
        let safe = ranges.iter().map(|it| format!("[0x{:02X}, 0x{:02X})", it.start, it.end));
        let message = format!(
            "memory write at offset 0x{offset:02X} of size 0x{size:02X} not allowed; safe range: {}",
            safe.format(" U ")
        );
        Some(CheatcodeRevert::from(message).0)
    }
}
