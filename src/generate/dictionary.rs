//! Words learned while fuzzing: those of the present sequence, and a lasting sample of all.

use alloy_primitives::U256;
use alloy_primitives::map::U256Set;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::Random;

const LIVE: usize = 24;
const LASTING: usize = 2048;

/// One worker's learned words.
#[derive(Default)]
pub struct Dictionary {
    live: Vec<U256>,
    oldest: usize,
    lasting: Vec<U256>,
    known: U256Set,
}

impl Dictionary {
    /// The words that the present sequence has in use.
    pub fn live(&self) -> &[U256] {
        &self.live
    }

    /// Begins a sequence that has `live` in use.
    pub fn resume(&mut self, live: &[U256]) {
        live.clone_into(&mut self.live);
    }

    /// Notes a word of the present sequence.
    #[inline]
    pub fn note(&mut self, word: U256) {
        // Random values reach the smallest numbers often enough.
        if word < U256::from(4) || self.live.contains(&word) {
            return;
        }
        if self.live.len() < LIVE {
            self.live.push(word);
        } else {
            self.live[self.oldest] = word;
            self.oldest = (self.oldest + 1) % LIVE;
        }
    }

    /// Keeps a word beyond this sequence, in place of a random one if there is no room.
    pub fn keep(&mut self, word: U256, rng: &mut Random) {
        if !self.known.insert(word) {
            return;
        }
        if self.lasting.len() < LASTING {
            self.lasting.push(word);
        } else {
            let evicted = std::mem::replace(&mut self.lasting[rng.random_range(..LASTING)], word);
            self.known.remove(&evicted);
        }
    }

    /// A word of the present sequence.
    pub fn pick_live(&self, rng: &mut Random) -> Option<U256> {
        self.live.choose(rng).copied()
    }

    /// A word of any sequence.
    pub fn pick_lasting(&self, rng: &mut Random) -> Option<U256> {
        self.lasting.choose(rng).copied()
    }
}
