//! The places where native code hands over to Rust.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering};

use super::word::{Top, Word};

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
    pub number: u32,
    pub opcode: u8,
    pub operands: [Word; 2],
}

/// What a trace passed since it began or since it last reported.
#[derive(Clone, Debug, Default)]
pub(super) struct Progress {
    pub gas: u32,
    /// The end of the memory that it used at constant offsets.
    pub high: u32,
    pub last_branch: Option<u32>,
    /// Ranges of the trace's lists.
    pub edges: Range<u16>,
    pub comparisons: Range<u16>,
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
    /// The trace goes on after the interpreter has run the instruction at `pc`.
    Step { inputs: u8 },
}

#[derive(Debug)]
pub(super) struct Point {
    pub link: Link,
    pub next: Next,
    pub pc: u32,
    pub progress: Progress,
    /// The whole trace's, numbered within the code.
    pub edges: Arc<[u32]>,
    pub comparisons: Arc<[Compared]>,
    pub top: Top,
}
