//! Asks the learned automaton for smaller words that it believes fail.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use alloy_primitives::map::HashMap;
use itertools::Itertools;

use super::Word;
use super::learner::Learner;
use super::oracle::{Halt, Oracle};
use crate::shrink::search::Search;

#[derive(Debug)]
pub(super) struct Proposals {
    best: Word,
    learner: Learner,
    /// The cheapest-first search, once the best word's own path has nothing to offer.
    frontier: Option<Frontier>,
}

#[derive(Debug, Default)]
struct Frontier {
    /// Words by their cost in new queries, then in order.
    queue: BinaryHeap<Reverse<(usize, usize, Word)>>,
    /// The length of the shortest word expanded from each state.
    reached: HashMap<usize, usize>,
}

impl Proposals {
    pub fn new(best: Word) -> Self {
        Self { best, learner: Learner::new(), frontier: None }
    }

    /// Makes one move, and tells whether the automaton may still propose something.
    pub fn step(&mut self, oracle: &mut Oracle, search: &mut Search) -> Result<bool, Halt> {
        let suspect = match &self.frontier {
            None => self.along_best(oracle, search)?,
            Some(frontier) if frontier.queue.is_empty() => return Ok(false),
            Some(_) => self.expand(oracle, search)?,
        };
        if let Some(word) = suspect {
            // A smaller word that does fail halts the round, so this one was misjudged.
            let end = self.learner.walk(oracle, search, &word)?[word.len()];
            if oracle.accepts(search, &word)? == self.learner.is_accepting(end) {
                return Ok(false);
            }
            self.frontier = None;
            self.learner.refine(oracle, search, &word)?;
        }
        Ok(true)
    }

    /// The best word if the automaton refuses it; else that word without its longest loop, or cut
    /// at an early accepting state.
    fn along_best(
        &mut self,
        oracle: &mut Oracle,
        search: &mut Search,
    ) -> Result<Option<Word>, Halt> {
        let best = &self.best;
        let path = self.learner.walk(oracle, search, best)?;
        if !self.learner.is_accepting(path[best.len()]) {
            return Ok(Some(best.clone()));
        }
        let loops = (0..path.len()).array_combinations().filter(|&[a, b]| path[a] == path[b]);
        if let Some([from, to]) = loops.max_by_key(|[from, to]| to - from) {
            return Ok(Some([&best[..from], &best[to..]].concat()));
        }
        if let Some(end) = (0..best.len()).find(|&at| self.learner.is_accepting(path[at])) {
            return Ok(Some(best[..end].to_vec()));
        }
        self.frontier.get_or_insert_default().queue.push(Reverse((0, 0, Word::new())));
        Ok(None)
    }

    /// Takes the cheapest word. Returns it if it is accepted, and else queues its extensions.
    fn expand(&mut self, oracle: &mut Oracle, search: &mut Search) -> Result<Option<Word>, Halt> {
        let frontier = self.frontier.get_or_insert_default();
        let Some(Reverse((cost, length, word))) = frontier.queue.pop() else { return Ok(None) };
        let state = self.learner.walk(oracle, search, &word)?[length];
        if self.learner.is_accepting(state) {
            return Ok(Some(word));
        }
        if frontier.reached.get(&state).is_none_or(|&shortest| length < shortest) {
            frontier.reached.insert(state, length);
            for letter in 0..oracle.letter_count() {
                let longer = [&word[..], &[letter]].concat();
                if search.is_smaller(&oracle.steps(&longer)) {
                    let cost = cost + self.learner.cost(oracle, state, letter);
                    frontier.queue.push(Reverse((cost, length + 1, longer)));
                }
            }
        }
        Ok(None)
    }
}
