//! Counts the basic blocks that transactions run, which reports turn into line coverage.

use std::sync::Arc;

use alloy_primitives::map::HashMap;
use revm::bytecode::opcode as op;
use revm::interpreter::Interpreter;
use revm::interpreter::interpreter_types::Jumps;

use super::source_maps::{SourceMapCache, SourceMapLookup};
use crate::chain::exec::{Inspector, Machine, Stepped};

/// The instructions from pc `start` to `end`, which ran in a row up to a jump or the end of their
/// frame. A `JUMPDEST` does not end a block, so blocks may overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BasicBlock {
    pub start: u32,
    pub end: u32,
    /// If the last instruction is a jump, whether the jump was taken.
    pub jumped: Option<bool>,
}

/// How often a piece of code ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hits {
    /// The transactions in which the code ran and no enclosing frame reverted.
    pub succeeded: u64,
    /// The reverts that undid the code.
    pub reverted: u64,
}

impl Hits {
    pub fn total(self) -> u64 {
        self.succeeded + self.reverted
    }
}

impl std::ops::AddAssign for Hits {
    fn add_assign(&mut self, other: Self) {
        self.succeeded += other.succeeded;
        self.reverted += other.reverted;
    }
}

/// The hits of each block, by the [id](super::SourceMap::id) of its source map.
pub type BlockHits = HashMap<(usize, BasicBlock), Hits>;

pub(super) struct LineCoverage {
    source_maps: SourceMapCache,
    pub counter: BlockCounter,
    /// For each running frame: the id of its source map, and the first pc of its running block.
    frames: Vec<(Option<usize>, u32)>,
}

impl LineCoverage {
    pub fn new(lookup: Arc<dyn SourceMapLookup>) -> Self {
        let (counter, frames) = Default::default();
        Self { source_maps: SourceMapCache::new(lookup), counter, frames }
    }
}

impl Inspector for LineCoverage {
    fn wants_step(&self, opcode: u8) -> bool {
        matches!(opcode, op::JUMP | op::JUMPI)
    }

    fn initialize_interp(&mut self, interpreter: &Interpreter, machine: &Machine) {
        self.frames.push((self.source_maps.get(interpreter, machine).map(|map| map.id), 0));
        self.counter.open();
    }

    fn step_end(&mut self, interpreter: &Interpreter, Stepped { pc: end, result, .. }: Stepped) {
        let Some((map_id, start)) = self.frames.last_mut() else { return };
        let next = interpreter.bytecode.pc() as u32;
        if let Some(map_id) = *map_id {
            let jumped = result.is_ok().then_some(next != end + 1);
            self.counter.add(map_id, BasicBlock { start: *start, end, jumped });
        }
        *start = next;
        if let Err(result) = result {
            self.frames.pop();
            self.counter.close(result.is_ok());
        }
    }
}

#[derive(Clone, Copy)]
struct PendingBlock {
    key: (usize, BasicBlock),
    /// What `latest` held before, which may be the same block in an enclosing frame.
    shadowed: u32,
}

/// A block is pending until a frame around it reverts or the transaction succeeds. Each open frame
/// holds a block at most once, so memory is bounded by the depth of calls and the size of code.
#[derive(Default)]
pub(super) struct BlockCounter {
    pub counts: BlockHits,
    pending: Vec<PendingBlock>,
    /// Where each open frame's part of `pending` begins.
    frames: Vec<usize>,
    /// By source map, then by first pc and side of the jump: the block's last index in `pending`.
    latest: Vec<Vec<u32>>,
}

impl BlockCounter {
    fn open(&mut self) {
        self.frames.push(self.pending.len());
    }

    #[inline]
    fn latest(&mut self, (map_id, block): (usize, BasicBlock)) -> &mut u32 {
        let slot = 2 * block.start as usize + usize::from(block.jumped == Some(true));
        if map_id >= self.latest.len() {
            self.latest.resize(map_id + 1, Vec::new());
        }
        let slots = &mut self.latest[map_id];
        if slot >= slots.len() {
            slots.resize(slot + 1, 0);
        }
        &mut slots[slot]
    }

    #[inline(always)]
    fn add(&mut self, map_id: usize, block: BasicBlock) {
        let key = (map_id, block);
        let shadowed = *self.latest(key);
        let index = shadowed as usize;
        let is_outer = self.frames.last().is_some_and(|&first| index < first);
        if is_outer || self.pending.get(index).is_none_or(|held| held.key != key) {
            *self.latest(key) = self.pending.len() as u32;
            self.pending.push(PendingBlock { key, shadowed });
        }
    }

    /// Ends a frame: its blocks are counted, or join the caller's.
    fn close(&mut self, succeeded: bool) {
        let own = self.pending.split_off(self.frames.pop().expect("a frame is open"));
        for held in own.iter().rev() {
            *self.latest(held.key) = held.shadowed;
        }
        let hit = Hits { succeeded: succeeded.into(), reverted: (!succeeded).into() };
        for PendingBlock { key, .. } in own {
            if succeeded && !self.frames.is_empty() {
                self.add(key.0, key.1);
            } else {
                *self.counts.entry(key).or_default() += hit;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block(start: u32) -> BasicBlock {
        BasicBlock { start, end: start + 1, jumped: Some(true) }
    }

    #[test]
    fn repeated_calls_hold_a_block_once_and_count_it_once() {
        let mut counter = BlockCounter::default();
        counter.open();
        for _ in 0..1000 {
            counter.open();
            counter.add(0, block(5));
            counter.add(0, block(5));
            counter.close(true);
            assert_eq!(counter.pending.len(), 1);
        }
        counter.close(true);
        assert_eq!(counter.counts[&(0, block(5))], Hits { succeeded: 1, reverted: 0 });
    }

    #[test]
    fn a_revert_takes_its_successful_children_with_it_but_not_its_caller() {
        let mut counter = BlockCounter::default();
        counter.open();
        counter.add(0, block(1));
        counter.open();
        counter.open();
        counter.add(0, block(1));
        counter.add(1, block(1));
        counter.close(true);
        counter.close(false);
        counter.close(true);
        let counts = counter.counts;
        assert_eq!(counts[&(0, block(1))], Hits { succeeded: 1, reverted: 1 });
        assert_eq!(counts[&(1, block(1))], Hits { succeeded: 0, reverted: 1 });
    }
}
