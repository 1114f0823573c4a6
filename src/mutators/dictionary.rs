//! The dynamic dictionary: words seen while fuzzing. *Recent* words come from the current sequence,
//! such as an id that a call just returned. *Persistent* words are a sample from all sequences.

use alloy_primitives::U256;
use alloy_primitives::map::U256Set;
use rand::RngExt;

use super::layout::word_at;
use super::{Random, Values, percent};
use crate::chain::{Chain, Checkpoint};
use crate::secrets;

const MAX_RECENT: usize = 24;
const MAX_PERSISTENT: usize = 2048;

/// One worker's learned words.
#[derive(Default)]
pub struct Dictionary {
    /// The recent words. A testcase stores them, to restore them when it is continued.
    pub recent: Vec<U256>,
    /// The index in `recent` to overwrite next.
    oldest: usize,
    pub(super) persistent: Vec<U256>,
    /// The words of `persistent`, as a set.
    known: U256Set,
}

impl Dictionary {
    /// Adds a recent word, in place of the oldest if there is no room.
    #[inline]
    pub fn note(&mut self, word: U256) {
        // Random values reach the smallest numbers often enough.
        if word < U256::from(4) || self.recent.contains(&word) {
            return;
        }
        if self.recent.len() < MAX_RECENT {
            self.recent.push(word);
        } else {
            self.recent[self.oldest] = word;
            self.oldest = (self.oldest + 1) % MAX_RECENT;
        }
    }

    /// Adds a persistent word, in place of a random one if there is no room.
    pub fn keep(&mut self, word: U256, rng: &mut Random) {
        if !self.known.insert(word) {
            return;
        }
        if self.persistent.len() < MAX_PERSISTENT {
            self.persistent.push(word);
        } else {
            let evicted =
                std::mem::replace(&mut self.persistent[rng.random_range(..MAX_PERSISTENT)], word);
            self.known.remove(&evicted);
        }
    }
}

impl Values {
    /// Samples the words that a successful call took, returned, logged and stored since `before`.
    /// The words also become persistent if the call `found` new coverage. Secrets are left out.
    #[inline]
    pub fn learn(
        &mut self,
        chain: &Chain,
        input: &[u8],
        output: &[u8],
        before: Checkpoint,
        found: bool,
    ) {
        let (rng, dictionary) = (&mut self.rng, &mut self.dictionary);
        let persistent = found || percent(rng, 2);
        let pick: usize = rng.random::<u16>().into();
        let mut note = |word: Option<U256>| {
            if let Some(word) = word.filter(|word| !secrets::taints(word)) {
                dictionary.note(word);
                if persistent {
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
