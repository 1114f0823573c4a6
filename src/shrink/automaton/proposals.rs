//! Finds smaller words that the learned automaton accepts, and refines it when they do not fail.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use alloy_primitives::map::HashMap;
use itertools::Itertools;

use super::Letters;
use super::learner::Learner;
use super::teacher::{RoundEnd, Teacher};
use crate::shrink::ShrinkContext;

#[derive(Debug)]
pub(super) struct Proposals {
    best: Letters,
    learner: Learner,
    /// The cheapest-first search, which starts when `along_best` finds no word to try.
    frontier: Option<Frontier>,
}

#[derive(Debug, Default)]
struct Frontier {
    /// Words by their cost in new queries, then in order.
    queue: BinaryHeap<Reverse<(usize, usize, Letters)>>,
    /// The length of the shortest word expanded from each state.
    reached: HashMap<usize, usize>,
}

impl Proposals {
    pub fn new(teacher: Teacher, best: Letters) -> Self {
        Self { best, learner: Learner::new(teacher), frontier: None }
    }

    /// Looks for one word to try. Returns whether the automaton may still propose another.
    pub fn step(&mut self, cx: &mut ShrinkContext) -> Result<bool, RoundEnd> {
        let suspect = match &self.frontier {
            None => self.along_best(cx)?,
            Some(frontier) if frontier.queue.is_empty() => return Ok(false),
            Some(_) => self.expand(cx)?,
        };
        if let Some(word) = suspect {
            // A smaller word that fails ends the round. Any other disagreement is a counterexample.
            let end = self.learner.walk(cx, &word)?[word.len()];
            if self.learner.ask(cx, &word)? == self.learner.is_accepting(end) {
                return Ok(false);
            }
            self.frontier = None;
            self.learner.refine(cx, &word)?;
        }
        Ok(true)
    }

    /// The best word itself if the automaton rejects it. Otherwise the best word without its
    /// longest loop, or cut at an earlier accepting state.
    fn along_best(&mut self, cx: &mut ShrinkContext) -> Result<Option<Letters>, RoundEnd> {
        let best = &self.best;
        let path = self.learner.walk(cx, best)?;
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
        self.frontier.get_or_insert_default().queue.push(Reverse((0, 0, Letters::new())));
        Ok(None)
    }

    /// Pops the cheapest word, and returns it if accepted. Otherwise queues the word's extensions.
    fn expand(&mut self, cx: &mut ShrinkContext) -> Result<Option<Letters>, RoundEnd> {
        let frontier = self.frontier.get_or_insert_default();
        let Some(Reverse((cost, length, word))) = frontier.queue.pop() else { return Ok(None) };
        let state = self.learner.walk(cx, &word)?[length];
        if self.learner.is_accepting(state) {
            return Ok(Some(word));
        }
        if frontier.reached.get(&state).is_none_or(|&shortest| length < shortest) {
            frontier.reached.insert(state, length);
            for letter in 0..self.learner.teacher.letters.len() {
                let longer = [&word[..], &[letter]].concat();
                if cx.is_smaller(&self.learner.teacher.steps(&longer)) {
                    let cost = cost + self.learner.cost(state, letter);
                    frontier.queue.push(Reverse((cost, length + 1, longer)));
                }
            }
        }
        Ok(None)
    }
}
