//! The places where native code hands over to Rust.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering};

use super::word::Top;
use crate::chain::observers::Relation;

/// A place where a trace may begin.
#[derive(Debug, Default)]
pub(super) struct Link {
    pub code: AtomicPtr<u8>,
    /// How often the interpreter went on from here.
    pub heat: AtomicU32,
    /// Its trace is compiled, though perhaps not yet executable.
    pub claimed: AtomicBool,
    /// It is a `JUMPDEST`.
    pub is_destination: bool,
}

impl Link {
    #[inline]
    pub fn code(&self) -> *const u8 {
        self.code.load(Ordering::Acquire)
    }

    pub fn is_claimed(&self) -> bool {
        self.claimed.load(Ordering::Relaxed)
    }
}

/// A comparison whose operands stay where they are until it has been reported.
#[derive(Debug)]
pub(super) struct Compared {
    pub relation: Relation,
    /// For each limb of the left and right side: a byte offset, plus the number of what it counts
    /// from. Reading them takes no branch.
    pub places: [i16; 8],
}

impl Compared {
    pub const ON_STACK: i16 = 0;
    pub const IN_FRAME: i16 = 1;
    pub const CONSTANT: i16 = 2;
}

/// What a trace passed since it began or last reported, and the instruction that it has reached.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Progress {
    pub gas: u16,
    /// The end of the memory that it used at constant offsets.
    pub high: u16,
    /// The numbers of sites that it listed in the frame.
    pub edges: u8,
    pub comparisons: u8,
    /// Only for a step.
    pub opcode: u8,
    pub inputs: u8,
    pub pc: u32,
    /// It counts only if there are edges.
    pub last_branch: u32,
}

/// Native code passes it in registers, since fetching it would miss the cache.
impl Progress {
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Next {
    /// The instruction at `pc` is next, on the point's own `top`.
    Side,
    /// The same, and that instruction's fast form does not apply.
    Slow,
    /// The instruction at `pc` is next. The real stack is up to date, and grew by so many words.
    Root(i16),
    /// The same, after a jump to the frame's `target`.
    Jump(i16),
}

/// The fields that each visit reads share a cache line.
#[derive(Debug)]
#[repr(C, align(64))]
pub(super) struct Point {
    pub link: Link,
    pub progress: Progress,
    pub next: Next,
    /// Where its own begin among the whole trace's comparisons.
    pub first_compared: u32,
    pub comparisons: Arc<[Compared]>,
    pub constants: Arc<[u64]>,
    pub top: Top,
}
