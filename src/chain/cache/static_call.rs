//! Caches the results of `STATICCALL`s by callee, caller and calldata.
//!
//! An entry is used only while every cell that the call read still has its value. A hit charges the
//! accesses that are cold in the present transaction (EIP-2929), so the gas is exact too.

use std::hash::{BuildHasher, Hasher};

use alloy_primitives::{Address, U256};
use revm::context_interface::cfg::GasParams;
use revm::interpreter::SharedMemory;
use revm::interpreter::interpreter_types::MemoryTr;
use revm::primitives::constants::CALL_STACK_LIMIT;
use smallvec::SmallVec;

use crate::chain::inputs::CallInputs;
use crate::chain::outcome::FrameResult;
use crate::chain::state::{AccountId, CellId, CellKind, CellStore};

const LINES: usize = 1 << 16;
const MAX_INPUT: usize = 516;
const MAX_OUTPUT: usize = 2048;
const MAX_READS: usize = 256;
/// Each nested call withholds 1/64 of the gas (EIP-150). Up to this depth, a call that is given
/// twice the gas that it used cannot run out.
const MAX_NESTING: usize = 40;

#[derive(Default)]
struct CachedCall {
    callee: AccountId,
    caller: Address,
    /// The fingerprint of the mocks under which the call ran, without matching any of them.
    mocks: u64,
    /// Most getters fit inline, which saves a hit two misses of the CPU's cache.
    input: SmallVec<[u8; 68]>,
    reads: SmallVec<[(CellId, U256); 2]>,
    /// The gas used if every cell is warm, and if every cell is cold.
    warm_gas: u64,
    cold_gas: u64,
    /// The most frames that the call had open at once.
    nesting: usize,
    exit: FrameResult,
}

/// A call that must be executed, and then be handed to [`StaticCallCache::insert`].
pub(crate) struct CacheMiss {
    /// `None` if the call cannot be cached.
    line: Option<usize>,
    mocks: u64,
    depth: usize,
    /// The lengths of the store's `reads` and `warmed`, and the cache's counters, before the call.
    reads: usize,
    warmed: usize,
    uncacheable_events: u64,
    max_depth: usize,
}

#[derive(Default)]
pub(crate) struct StaticCallCache {
    /// Direct-mapped. Empty until the first insertion, since many chains only replay one sequence.
    lines: Vec<Option<Box<CachedCall>>>,
    /// A call is not cached if this count rose while the call ran.
    uncacheable_events: u64,
    /// The greatest call depth reached since the innermost miss.
    pub max_depth: usize,
    /// A buffer for removing repeats from a call's reads.
    distinct: Vec<CellId>,
    /// By [`CellKind`]: the extra gas of a cold access.
    cold_costs: [u64; CellKind::Env as usize + 1],
    memory_limit: u64,
}

impl StaticCallCache {
    pub fn new(gas: &GasParams, memory_limit: u64) -> Self {
        let mut cache = Self { memory_limit, ..Self::default() };
        cache.cold_costs[CellKind::Storage as usize] = gas.cold_storage_additional_cost();
        cache.cold_costs[CellKind::Code as usize] = gas.cold_account_additional_cost();
        cache
    }

    /// Records that every open call depends on more than its inputs and the cells that it reads.
    #[inline]
    pub fn mark_uncacheable(&mut self) {
        self.uncacheable_events += 1;
    }

    pub fn clear(&mut self) {
        self.lines.fill_with(|| None);
    }

    /// The result of a call from a frame at `depth`, under the mocks with the fingerprint `mocks`.
    #[inline]
    pub fn lookup(
        &mut self,
        store: &mut CellStore,
        call: &CallInputs,
        memory: &SharedMemory,
        mocks: u64,
        depth: usize,
    ) -> Result<FrameResult, CacheMiss> {
        let input = memory.global_slice_range(call.input.clone());
        // `mockFunction` runs one account's code on another account's storage.
        let is_cacheable = input.len() <= MAX_INPUT && call.target == call.callee;
        let line = is_cacheable.then(|| line_of(call, &input));
        let memory_in_use = (memory.len() + memory.local_memory_offset()) as u64;
        let warmed = store.warmed.len();
        if let Some(entry) = line.and_then(|line| self.lines.get(line)?.as_deref())
            && (entry.callee, entry.caller, entry.mocks) == (call.callee, call.caller, mocks)
            && entry.input[..] == *input
            && entry.cold_gas <= call.gas / 2
            && depth + entry.nesting < CALL_STACK_LIMIT as usize
            // A word of memory costs at least 3 gas, so a unit of gas buys under 11 bytes.
            && memory_in_use + 11 * entry.warm_gas <= self.memory_limit
            && entry.reads.iter().all(|(cell, value)| store.cell(*cell).value == *value)
        {
            let mut gas_left = call.gas - entry.warm_gas;
            for &(cell, _) in &entry.reads {
                if store.touch(cell) {
                    gas_left -= self.cold_cost(store, &[cell]);
                }
            }
            if !entry.exit.result.is_ok() {
                store.revert_warmed(warmed);
            }
            self.max_depth = self.max_depth.max(depth + entry.nesting);
            return Ok(FrameResult { gas_left, ..entry.exit.clone() });
        }
        store.begin_scope();
        let (reads, uncacheable_events) = (store.reads.len(), self.uncacheable_events);
        let max_depth = std::mem::replace(&mut self.max_depth, depth);
        Err(CacheMiss { line, mocks, depth, reads, warmed, uncacheable_events, max_depth })
    }

    /// Caches the result of a missed call if that is exact. A failed call must not be reverted yet.
    pub fn insert(
        &mut self,
        miss: CacheMiss,
        store: &CellStore,
        call: &CallInputs,
        memory: &SharedMemory,
        exit: &FrameResult,
    ) {
        let nesting = self.max_depth - miss.depth;
        self.max_depth = self.max_depth.max(miss.max_depth);
        let is_cacheable = self.uncacheable_events == miss.uncacheable_events
            && nesting <= MAX_NESTING
            && exit.result.is_ok_or_revert()
            && exit.output.len() <= MAX_OUTPUT
            && store.reads.len() - miss.reads <= 4 * MAX_READS;
        let Some(line) = miss.line.filter(|_| is_cacheable) else { return };
        store.reads[miss.reads..].clone_into(&mut self.distinct);
        self.distinct.sort_unstable();
        self.distinct.dedup();
        let gas_used = call.gas - exit.gas_left;
        let warm_gas = gas_used - self.cold_cost(store, &store.warmed[miss.warmed..]);
        let cold_gas = warm_gas + self.cold_cost(store, &self.distinct);
        if self.distinct.len() <= MAX_READS && cold_gas <= call.gas / 2 {
            self.lines.resize_with(LINES, || None);
            let entry = self.lines[line].get_or_insert_default();
            (entry.callee, entry.caller, entry.mocks) = (call.callee, call.caller, miss.mocks);
            (entry.warm_gas, entry.cold_gas, entry.nesting) = (warm_gas, cold_gas, nesting);
            entry.exit = exit.clone();
            entry.input.clear();
            entry.input.extend_from_slice(&memory.global_slice_range(call.input.clone()));
            entry.reads.clear();
            entry.reads.extend(self.distinct.iter().map(|&cell| (cell, store.peek(cell))));
        }
    }

    #[inline]
    fn cold_cost(&self, store: &CellStore, cells: &[CellId]) -> u64 {
        cells.iter().map(|&cell| self.cold_costs[store.cell(cell).kind as usize]).sum()
    }
}

#[inline]
fn line_of(call: &CallInputs, input: &[u8]) -> usize {
    let mut hasher = foldhash::fast::FixedState::default().build_hasher();
    hasher.write(input);
    hasher.write(&call.caller[12..]);
    hasher.write_u32(call.callee.0);
    hasher.finish() as usize % LINES
}
