//! What a trace knows about a stack word while it is being compiled.

use std::sync::Arc;

use alloy_primitives::U256;
use cranelift_codegen::ir::Value;

/// Where 64 bits of a word are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Limb {
    Known(u64),
    /// In a register. No limb stays there past a way out or a call.
    Live(Value),
    /// On the real stack, at this byte offset from its top when the trace began.
    Stack(i32),
    /// In the frame's [`Native`](super::native::Native), at this byte offset.
    Frame(i32),
}

pub(super) const ZERO: Limb = Limb::Known(0);

#[derive(Debug)]
pub(super) struct Facts {
    /// The least significant comes first.
    pub limbs: [Limb; 4],
    /// The word is below two to this power.
    pub bits: usize,
    /// As a memory offset, it has passed the checks for this many bytes.
    pub reach: u64,
}

/// The copies of a word share their facts, so what is learnt of one holds for all.
pub(super) type Word = Arc<Facts>;

impl Facts {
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

/// The top of the stack. The words beneath it are in their places on the real stack.
#[derive(Clone, Debug, Default)]
pub(super) struct Top {
    /// The number of real words that it stands in for.
    pub covered: usize,
    pub words: Vec<Word>,
}

impl Top {
    /// How much higher it makes the stack.
    pub fn growth(&self) -> isize {
        self.words.len() as isize - self.covered as isize
    }

    /// Makes it hold at least `count` words.
    pub fn deepen(&mut self, count: usize) {
        while self.words.len() < count {
            self.covered += 1;
            self.words.insert(0, Facts::stored(Limb::Stack, -32 * self.covered as i32, 256));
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
