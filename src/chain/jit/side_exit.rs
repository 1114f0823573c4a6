//! What the translator records about each place where a superblock returns to Rust or calls Rust.

use std::sync::Arc;

use super::runtime::cache::EntryPoint;
use super::word::VirtualStack;
use crate::chain::observers::Relation;

/// A comparison whose operands stay in place until the next flush.
#[derive(Debug)]
pub(super) struct DeferredComparison {
    pub relation: Relation,
    /// For each limb of the left and right operand: a byte offset, whose two low bits hold one of
    /// the bases below, so that reading a limb takes no branch.
    pub places: [i16; 8],
}

impl DeferredComparison {
    pub const ON_STACK: i16 = 0;
    pub const IN_FRAME: i16 = 1;
    pub const CONSTANT: i16 = 2;
}

/// What a superblock has deferred since its entry or last flush, and the instruction it has reached.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Deferred {
    pub gas: u16,
    /// The end of the memory that was used at constant offsets.
    pub high: u16,
    /// How many edges and comparisons are listed in the `JitFrame`.
    pub edges: u8,
    pub comparisons: u8,
    /// For a step: the instruction, and its number of operands.
    pub opcode: u8,
    pub inputs: u8,
    pub pc: u32,
    /// The pc of the last `JUMPI`, if there are edges.
    pub last_branch: u32,
}

/// Helpers get a `Deferred` in two registers, since loading one would miss the processor's cache.
impl Deferred {
    pub fn pack(self) -> [u64; 2] {
        let ([a, b], [c, d]) = (self.gas.to_le_bytes(), self.high.to_le_bytes());
        let low = [a, b, c, d, self.edges, self.comparisons, self.opcode, self.inputs];
        [u64::from_le_bytes(low), u64::from(self.last_branch) << 32 | u64::from(self.pc)]
    }

    #[inline(always)]
    pub fn unpack(low: u64, high: u64) -> Self {
        let [_, _, _, _, edges, comparisons, opcode, inputs] = low.to_le_bytes();
        let (pc, last_branch) = (high as u32, (high >> 32) as u32);
        let (gas, high) = (low as u16, (low >> 16) as u16);
        Self { gas, high, edges, comparisons, opcode, inputs, pc, last_branch }
    }
}

/// Where execution goes on after a side exit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Resume {
    /// At `pc`, with the exit's virtual stack.
    Side,
    /// Like `Side`, after a guard has failed, so revm must run the instruction at `pc`.
    Slow,
    /// At the root for `pc`. revm's stack holds every word, and has grown by this many.
    Root(i16),
    /// Like `Root`, at the `JitFrame`'s `target`.
    Jump(i16),
}

/// The fields that each visit reads share a cache line.
#[derive(Debug)]
#[repr(C, align(64))]
pub(super) struct SideExit {
    pub entry: EntryPoint,
    pub deferred: Deferred,
    pub resume: Resume,
    /// The index in `comparisons` of this exit's first deferred comparison.
    pub first_comparison: u32,
    /// The comparisons of the whole superblock, and their constant limbs.
    pub comparisons: Arc<[DeferredComparison]>,
    pub constants: Arc<[u64]>,
    pub top: VirtualStack,
}
