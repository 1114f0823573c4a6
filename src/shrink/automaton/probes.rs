//! Tries words that the automaton has no reason to suspect.

use std::collections::VecDeque;

use alloy_primitives::map::HashSet;

use super::Word;
use super::oracle::{Halt, Oracle};
use crate::shrink::search::Search;

/// The most repeats of one letter. Each count is a candidate of its own.
const MAX_REPEATS: usize = 32;

#[derive(Debug)]
pub(super) struct Probes {
    /// How many letters have been tried repeated.
    repeated: usize,
    /// What the failure reads. States that agree on it count as one.
    keys: Vec<u64>,
    seen: HashSet<u64>,
    queue: VecDeque<Word>,
}

impl Probes {
    pub fn new(keys: Vec<u64>) -> Self {
        Self { repeated: 0, keys, seen: HashSet::default(), queue: [Word::new()].into() }
    }

    /// Probes one letter or state, and tells whether any is left.
    pub fn step(&mut self, oracle: &Oracle, search: &mut Search) -> Result<bool, Halt> {
        if self.repeated < oracle.letter_count() {
            repeat(oracle, search, self.repeated)?;
            self.repeated += 1;
            return Ok(true);
        }
        let Some(word) = self.queue.pop_front() else { return Ok(false) };
        if word.is_empty() {
            search.runner.run(&[])?;
            self.seen.insert(search.runner.subject.digest(&self.keys));
        }
        for letter in 0..oracle.letter_count() {
            let longer = [&word[..], &[letter]].concat();
            let steps = oracle.steps(&longer);
            if search.is_smaller(&steps) {
                oracle.guarded(search, |search| search.visit(&steps))?;
                if self.seen.insert(search.runner.subject.digest(&self.keys)) {
                    self.queue.push_back(longer);
                }
            }
        }
        Ok(true)
    }
}

/// Tries a letter ever more often before the failing step.
fn repeat(oracle: &Oracle, search: &mut Search, letter: usize) -> Result<(), Halt> {
    let Some(last) = search.best().last().cloned() else { return Ok(()) };
    let most = search.best().len() - 1;
    for count in (1..most.min(MAX_REPEATS)).chain([most]) {
        let mut steps = oracle.steps(&vec![letter; count]);
        steps.push(last.clone());
        oracle.guarded(search, |search| search.attempt(&steps))?;
    }
    Ok(())
}
