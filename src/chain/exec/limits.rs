//! Bounds the memory of one transaction, since a huge gas limit would pay for gigabytes.
//!
//! Every count depends only on what the transaction does, never on what the chain has cached, so a
//! transaction meets a limit at the same instruction on every chain.

use revm::interpreter::{InstructionExecResult, InstructionResult};

use super::machine::Machine;

/// The most effects in one transaction, reverted ones included. A write, an event, a cheatcode that
/// is not pure and a word of new code each count as one.
const MAX_EFFECTS: u32 = 1 << 20;
/// A new account takes about as much memory as this many writes.
pub(crate) const EFFECTS_OF_CREATION: usize = 16;
const MAX_LOG_BYTES: usize = 32 << 20;
/// The most cold accesses to slots and account fields in one transaction, reverted ones included.
const MAX_COLD_ACCESSES: usize = 1 << 20;
/// More cold accesses than one cache hit, or native code between two checks, can make.
const SHORTCUT_ACCESSES: usize = 1 << 10;
/// Past this length, repeats are removed from the list of cells read.
const MAX_LISTED_READS: usize = 4 * MAX_COLD_ACCESSES;
/// A transaction that is undone after this many effects or cold accesses frees its cells and code.
const LARGE: usize = 1 << 17;

const EXCEEDED: InstructionExecResult = Err(InstructionResult::MemoryLimitOOG);

impl Machine {
    #[inline]
    pub fn check_effects(&self) -> InstructionExecResult {
        if self.tx.effects > MAX_EFFECTS { EXCEEDED } else { Ok(()) }
    }

    #[inline]
    pub fn check_log_bytes(&self) -> InstructionExecResult {
        if self.tx.log_bytes > MAX_LOG_BYTES { EXCEEDED } else { Ok(()) }
    }

    #[inline]
    pub fn check_accesses(&self) -> InstructionExecResult {
        if self.store.cold_accesses() > MAX_COLD_ACCESSES { EXCEEDED } else { Ok(()) }
    }

    /// Whether a cache hit or native code could pass the limit of cold accesses. Neither checks
    /// that limit, so from here on the interpreter runs everything and halts at the exact
    /// instruction.
    #[inline]
    pub fn nears_access_limit(&self) -> bool {
        self.store.cold_accesses() > MAX_COLD_ACCESSES - SHORTCUT_ACCESSES
    }

    /// The checks before a call or a creation.
    #[inline]
    pub fn check_frame_limits(&mut self) -> InstructionExecResult {
        if self.store.reads.len() > MAX_LISTED_READS {
            self.drop_repeated_reads();
        }
        self.check_effects()?;
        self.check_accesses()
    }

    #[cold]
    fn drop_repeated_reads(&mut self) {
        self.store.reads.sort_unstable();
        self.store.reads.dedup();
        // The list no longer tells which cells each open call has read.
        self.call_cache.mark_uncacheable();
    }

    /// Frees what a large transaction added, once that transaction has been undone. Otherwise a
    /// sequence of such transactions would take their sum, until the next reset. `codes` is the
    /// number of codes from before the transaction.
    #[inline]
    pub fn free_if_large(&mut self, codes: usize) {
        if self.store.cold_accesses().max(self.tx.effects as usize) > LARGE {
            self.store.drop_cells_of_transaction();
            self.codes.truncate(codes);
            self.call_cache.clear();
            // The dropped cells are missing from the reads, so the read set must not be cached.
            self.tx.volatile = true;
        }
    }
}
