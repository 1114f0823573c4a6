//! Remembers `STATICCALL`s by callee, caller and calldata.
//!
//! An entry answers only while every cell that the call read still has its value, and it charges
//! the cold accesses of the present transaction, so the result and the gas are exact.

use std::hash::{BuildHasher, Hasher};

use alloy_primitives::{Address, U256};
use revm::interpreter::SharedMemory;
use revm::interpreter::interpreter_types::MemoryTr;
use revm::primitives::constants::CALL_STACK_LIMIT;
use smallvec::SmallVec;

use crate::chain::exec::call::CallInputs;
use crate::chain::exec::frame::FrameResult;
use crate::chain::exec::machine::Machine;
use crate::chain::state::store::{AccountId, CellId, CellKind};

const LINES: usize = 1 << 16;
const MAX_INPUT: usize = 516;
const MAX_OUTPUT: usize = 2048;
const MAX_READS: usize = 256;
/// Each nested call keeps back 1/64 of the gas. Within this many, twice the gas used is enough.
const MAX_NESTING: usize = 40;

#[derive(Default)]
struct Entry {
    callee: AccountId,
    caller: Address,
    /// Which calls were mocked when it ran. It made none of them.
    mocked: u64,
    /// Most getters fit in place, which spares a hit two cache misses.
    input: SmallVec<[u8; 68]>,
    reads: SmallVec<[(CellId, U256); 2]>,
    /// The gas used if every cell is warm, and if every cell is cold.
    warm_gas: u64,
    cold_gas: u64,
    /// The most frames that it had open at once.
    nesting: usize,
    exit: FrameResult,
}

pub(crate) struct StaticCallCache {
    /// Empty until a call is remembered, since many chains only replay one sequence.
    lines: Vec<Option<Box<Entry>>>,
    /// Counts the events that make the open calls unfit to remember.
    pub spoilers: u64,
    /// The greatest depth reached since the innermost call to remember began.
    pub deepest: usize,
    distinct: Vec<CellId>,
}

impl StaticCallCache {
    pub fn new() -> Self {
        Self { lines: Vec::new(), spoilers: 0, deepest: 0, distinct: Vec::new() }
    }

    /// Says that the open calls depend on more than their input and the cells that they read.
    #[inline]
    pub fn mark_uncacheable(&mut self) {
        self.spoilers += 1;
    }

    pub fn clear(&mut self) {
        self.lines.fill_with(|| None);
    }
}

impl Machine {
    #[inline]
    pub fn may_remember_calls(&self) -> bool {
        self.shortcuts
            && self.inspector.is_none()
            && !self.observers.logs_all()
            && !self.nears_access_limit()
            && !self.cheats.watch_inner_frames(self.active.depth)
    }

    pub fn call_remembering(
        &mut self,
        message: &CallInputs,
        memory: &mut SharedMemory,
    ) -> FrameResult {
        let mut line = None;
        // A mocked function runs one account's code on another's storage.
        if message.input.len() <= MAX_INPUT && message.target == message.callee {
            let input = memory.global_slice_range(message.input.clone());
            let index = line_of(message, &input);
            let memory_in_use = memory.len() + memory.local_memory_offset();
            if let Some(exit) = self.recall(index, message, &input, memory_in_use) {
                return exit;
            }
            line = Some(index);
        }

        let (checkpoint, first_read) = (self.checkpoint(), self.store.reads.len());
        let spoilers = self.call_cache.spoilers;
        let deepest = std::mem::replace(&mut self.call_cache.deepest, self.active.depth);
        self.store.begin_scope();
        let exit = self.enter(message, memory);
        if let Some(line) = line
            && self.call_cache.spoilers == spoilers
            && self.call_cache.deepest - self.active.depth <= MAX_NESTING
            && exit.result.is_ok_or_revert()
            && exit.output.len() <= MAX_OUTPUT
        {
            let cold = self.store.warmed[checkpoint.warmed..].iter().map(|&it| self.cold_cost(it));
            let warm_gas = message.gas - exit.gas_left - cold.sum::<u64>();
            let input = memory.global_slice_range(message.input.clone());
            self.remember(line, message, &input, first_read, warm_gas, &exit);
        }
        self.call_cache.deepest = self.call_cache.deepest.max(deepest);
        if !exit.result.is_ok() {
            self.revert_to(checkpoint);
        }
        exit
    }

    #[inline]
    fn cold_cost(&self, cell: CellId) -> u64 {
        match self.store.cell(cell).kind {
            CellKind::Storage => self.gas_params.cold_storage_additional_cost(),
            CellKind::Code => self.gas_params.cold_account_additional_cost(),
            _ => 0,
        }
    }

    #[inline]
    fn recall(
        &mut self,
        line: usize,
        message: &CallInputs,
        input: &[u8],
        memory_in_use: usize,
    ) -> Option<FrameResult> {
        let entry = self.call_cache.lines.get(line)?.as_deref()?;
        // A word of memory costs at least 3 gas.
        let most_memory = (memory_in_use as u64).saturating_add(entry.warm_gas.saturating_mul(11));
        let fits = entry.callee == message.callee
            && entry.caller == message.caller
            && entry.mocked == self.cheats.mocked()
            && entry.input[..] == *input
            && entry.cold_gas <= message.gas / 2
            && self.active.depth + entry.nesting < CALL_STACK_LIMIT as usize
            && most_memory <= self.settings.memory_limit
            && entry.reads.iter().all(|(cell, value)| self.store.cell(*cell).value == *value);
        if !fits {
            return None;
        }
        let (mut gas, warmed) = (entry.warm_gas, self.store.warmed.len());
        for &(cell, _) in &entry.reads {
            if self.store.touch(cell) {
                gas += self.cold_cost(cell);
            }
        }
        self.tx.recalled += gas;
        let exit = FrameResult { gas_left: message.gas - gas, ..entry.exit.clone() };
        if !exit.result.is_ok() {
            self.store.cool(warmed);
        }
        self.call_cache.deepest = self.call_cache.deepest.max(self.active.depth + entry.nesting);
        Some(exit)
    }

    fn remember(
        &mut self,
        line: usize,
        message: &CallInputs,
        input: &[u8],
        first_read: usize,
        warm_gas: u64,
        exit: &FrameResult,
    ) {
        let reads = &self.store.reads[first_read..];
        if reads.len() > 4 * MAX_READS {
            return;
        }
        let mut distinct = std::mem::take(&mut self.call_cache.distinct);
        distinct.clear();
        distinct.extend_from_slice(reads);
        distinct.sort_unstable();
        distinct.dedup();
        let cold_gas = warm_gas + distinct.iter().map(|&it| self.cold_cost(it)).sum::<u64>();
        if distinct.len() <= MAX_READS && cold_gas <= message.gas / 2 {
            let nesting = self.call_cache.deepest - self.active.depth;
            self.call_cache.lines.resize_with(LINES, || None);
            let entry = self.call_cache.lines[line].get_or_insert_default();
            (entry.callee, entry.caller, entry.nesting) = (message.callee, message.caller, nesting);
            (entry.warm_gas, entry.cold_gas, entry.exit) = (warm_gas, cold_gas, exit.clone());
            entry.mocked = self.cheats.mocked();
            entry.input.clear();
            entry.input.extend_from_slice(input);
            entry.reads.clear();
            entry.reads.extend(distinct.iter().map(|&cell| (cell, self.store.peek(cell))));
        }
        self.call_cache.distinct = distinct;
    }
}

#[inline]
fn line_of(message: &CallInputs, input: &[u8]) -> usize {
    let mut hasher = foldhash::fast::FixedState::default().build_hasher();
    hasher.write(input);
    hasher.write(&message.caller[12..]);
    hasher.write_u32(message.callee.0);
    hasher.finish() as usize % LINES
}
