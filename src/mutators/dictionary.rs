//! Words learned while fuzzing: those of the present sequence, and a lasting sample of all.

use alloy_primitives::U256;
use alloy_primitives::map::U256Set;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::Values;
use super::layout::word_at;
use super::{Random, percent};
use crate::chain::{Chain, Mark};
use crate::secrets;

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

impl Values {
    /// Notes a few of the words that a successful call took, gave, logged and stored since
    /// `before`. They last if the call `found` something. Secrets are left out.
    #[inline]
    pub fn learn(&mut self, chain: &Chain, input: &[u8], output: &[u8], before: Mark, found: bool) {
        let (rng, dictionary) = (&mut self.rng, &mut self.dictionary);
        let lasting = found || percent(rng, 2);
        let pick: usize = rng.random::<u16>().into();
        let mut note = |word: Option<U256>| {
            if let Some(word) = word.filter(|word| !secrets::taints(word)) {
                dictionary.note(word);
                if lasting {
                    dictionary.keep(word, rng);
                }
            }
        };
        let any_word = |data: &[u8]| word_at(data, pick.checked_rem(data.len() / 32)? * 32);
        note(word_at(output, 0));
        note(any_word(output));
        let mut writes = chain.writes_since(before);
        if let Some(index) = pick.checked_rem(writes.len()) {
            note(input.get(4..).and_then(any_word));
            note(writes.nth(index).map(|(_, _, value)| value));
        }
        if let Some(index) = pick.checked_rem(chain.logs().len()) {
            let event = &chain.logs()[index].log.data;
            note(any_word(&event.data));
            note(event.topics().get(1 + pick / 7 % 3).map(|&topic| topic.into()));
        }
        for address in chain.created() {
            note(Some(address.into_word().into()));
        }
    }
}
