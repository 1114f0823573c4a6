//! Tries words without the learned automaton: each letter repeated, and then a breadth-first search
//! of the subject's real states.

use std::collections::VecDeque;

use alloy_primitives::map::HashSet;

use super::Letters;
use super::teacher::{RoundEnd, Teacher};
use crate::shrink::ShrinkContext;

/// The most repeats of one letter. Each count is a candidate of its own.
const MAX_REPEATS: usize = 32;

#[derive(Debug)]
pub(super) struct Exploration {
    /// How many letters [`repeat`] has been run for.
    repeated: usize,
    /// The keys that the failure reads. States with equal values at these keys count as one.
    keys: Vec<u64>,
    seen: HashSet<u64>,
    queue: VecDeque<Letters>,
}

impl Exploration {
    pub fn new(keys: Vec<u64>) -> Self {
        Self { repeated: 0, keys, seen: HashSet::default(), queue: [Letters::new()].into() }
    }

    /// Repeats one letter or expands one state. Returns whether any work is left.
    pub fn step(&mut self, teacher: &Teacher, cx: &mut ShrinkContext) -> Result<bool, RoundEnd> {
        if self.repeated < teacher.letters.len() {
            repeat(teacher, cx, self.repeated)?;
            self.repeated += 1;
            return Ok(true);
        }
        let Some(word) = self.queue.pop_front() else { return Ok(false) };
        if word.is_empty() {
            cx.runner.run(&[])?;
            self.seen.insert(cx.runner.subject.digest(&self.keys));
        }
        for letter in 0..teacher.letters.len() {
            let longer = [&word[..], &[letter]].concat();
            let steps = teacher.steps(&longer);
            if cx.is_smaller(&steps) {
                teacher.guarded(cx, |cx| cx.visit(&steps))?;
                if self.seen.insert(cx.runner.subject.digest(&self.keys)) {
                    self.queue.push_back(longer);
                }
            }
        }
        Ok(true)
    }
}

/// Tries 1, 2, 3 and more repetitions of `letter`, followed by the failing step.
fn repeat(teacher: &Teacher, cx: &mut ShrinkContext, letter: usize) -> Result<(), RoundEnd> {
    let Some(last) = cx.best().last().cloned() else { return Ok(()) };
    let most = cx.best().len() - 1;
    for count in (1..most.min(MAX_REPEATS)).chain([most]) {
        let mut steps = teacher.steps(&vec![letter; count]);
        steps.push(last.clone());
        teacher.guarded(cx, |cx| cx.attempt(&steps))?;
    }
    Ok(())
}
