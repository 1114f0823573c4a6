//! What the translator knows about the words of a superblock's stack.

use std::sync::Arc;

use alloy_primitives::U256;
use cranelift_codegen::ir::Value;

/// Where 64 bits of a word are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Limb {
    Known(u64),
    /// In a register, from which the limb is spilled before a side exit or a call.
    Live(Value),
    /// On revm's stack, at this byte offset from the top that the superblock found.
    Stack(i32),
    /// In the [`JitFrame`](super::runtime::frame::JitFrame), at this byte offset.
    Frame(i32),
}

pub(super) const ZERO: Limb = Limb::Known(0);

#[derive(Debug)]
pub(super) struct WordInfo {
    /// The least significant limb comes first.
    pub limbs: [Limb; 4],
    /// The word is below two to this power.
    pub bits: usize,
    /// The word has passed the bounds checks as the offset of this many bytes of memory.
    pub reach: u64,
}

/// The copies of a word share one `WordInfo`, so what a guard proves of one copy holds for all.
pub(super) type Word = Arc<WordInfo>;

impl WordInfo {
    pub fn new(mut limbs: [Limb; 4], bits: usize) -> Word {
        limbs[bits.min(256).div_ceil(64)..].fill(ZERO);
        let widest =
            limbs.iter().rposition(|limb| *limb != ZERO).map_or(0, |top| match limbs[top] {
                Limb::Known(limb) => 64 * top + 64 - limb.leading_zeros() as usize,
                _ => 64 * top + 64,
            });
        Arc::new(Self { limbs, bits: bits.min(widest), reach: 0 })
    }

    pub fn known(value: U256) -> Word {
        Self::new(value.as_limbs().map(Limb::Known), 256)
    }

    pub fn small(limb: Limb, bits: usize) -> Word {
        Self::new([limb, ZERO, ZERO, ZERO], bits)
    }

    /// A word whose limbs lie side by side from `offset`.
    pub fn stored(place: fn(i32) -> Limb, offset: i32, bits: usize) -> Word {
        Self::new([0, 8, 16, 24].map(|limb| place(offset + limb)), bits)
    }

    pub fn constant(&self) -> Option<U256> {
        let [Limb::Known(a), Limb::Known(b), Limb::Known(c), Limb::Known(d)] = self.limbs else {
            return None;
        };
        Some(U256::from_limbs([a, b, c, d]))
    }

    pub fn small_constant(&self) -> Option<usize> {
        self.constant()?.try_into().ok()
    }

    /// The number of limbs that may not be zero.
    pub fn width(&self) -> usize {
        self.bits.div_ceil(64)
    }

    pub fn is_live(&self) -> bool {
        self.limbs.iter().any(|limb| matches!(limb, Limb::Live(_)))
    }
}

/// The top of the stack, which exists only at compile time. All lower words are on revm's stack.
#[derive(Clone, Debug, Default)]
pub(super) struct VirtualStack {
    /// The number of words at the top of revm's stack that `words` replaces.
    pub covered: usize,
    pub words: Vec<Word>,
}

impl VirtualStack {
    /// By how many words the stack is higher than revm's.
    pub fn growth(&self) -> isize {
        self.words.len() as isize - self.covered as isize
    }

    /// Takes in words of revm's stack until there are `count`.
    pub fn deepen(&mut self, count: usize) {
        while self.words.len() < count {
            self.covered += 1;
            self.words.insert(0, WordInfo::stored(Limb::Stack, -32 * self.covered as i32, 256));
        }
    }

    pub fn peek(&self, depth: usize) -> Word {
        self.words[self.words.len() - 1 - depth].clone()
    }

    pub fn pop(&mut self, count: usize) {
        self.words.truncate(self.words.len() - count);
    }

    /// Puts `new` in the place of each copy of `old`.
    pub fn refine(&mut self, old: &Word, new: &Word) {
        for word in self.words.iter_mut().filter(|word| Arc::ptr_eq(word, old)) {
            *word = new.clone();
        }
    }
}
