//! The teacher of L*, which answers membership queries: whether a word shows the failure.

use alloy_primitives::map::HashMap;

use super::Letters;
use crate::sequence::Step;
use crate::shrink::{Abort, ShrinkContext};

/// Why the work on the current best sequence ends.
#[derive(Debug)]
pub(super) enum RoundEnd {
    /// A query improved the best sequence.
    Improved,
    /// The stage's budget is spent.
    BudgetSpent,
    Abort(Abort),
}

impl From<Abort> for RoundEnd {
    fn from(abort: Abort) -> Self {
        Self::Abort(abort)
    }
}

#[derive(Debug)]
pub(super) struct Teacher {
    letters: Vec<Step>,
    /// Keeps the learner consistent even if the subject is not, or the result cache is off.
    answers: HashMap<Letters, bool>,
    /// The number of improvements when the alphabet was chosen.
    improvements: u64,
    /// The count of executed candidates at which to stop.
    end: u64,
}

impl Teacher {
    pub fn new(cx: &ShrinkContext, letters: Vec<Step>, budget: u64) -> Self {
        let (improvements, end) = (cx.state.improvements, cx.state.executed + budget);
        Self { letters, answers: HashMap::default(), improvements, end }
    }

    /// Whether the best sequence is still the one that the alphabet was chosen for.
    pub fn is_current(&self, cx: &ShrinkContext) -> bool {
        self.improvements == cx.state.improvements
    }

    pub fn letter_count(&self) -> usize {
        self.letters.len()
    }

    /// `steps` as a word, if each of them is in the alphabet.
    pub fn spell(&self, steps: &[Step]) -> Option<Letters> {
        steps.iter().map(|step| self.letters.iter().position(|letter| letter == step)).collect()
    }

    pub fn steps(&self, word: &[usize]) -> Vec<Step> {
        word.iter().map(|&letter| self.letters[letter].clone()).collect()
    }

    pub fn knows(&self, word: &[usize]) -> bool {
        self.answers.contains_key(word)
    }

    /// Whether a prefix of `word` shows the failure.
    pub fn accepts(&mut self, cx: &mut ShrinkContext, word: &[usize]) -> Result<bool, RoundEnd> {
        if let Some(&answer) = self.answers.get(word) {
            return Ok(answer);
        }
        let answer = self.guarded(cx, |cx| cx.query(&self.steps(word)))?;
        self.answers.insert(word.to_vec(), answer);
        Ok(answer)
    }

    /// Runs `query` if the budget allows, and ends the round if the best sequence improves.
    pub fn guarded(
        &self,
        cx: &mut ShrinkContext,
        query: impl FnOnce(&mut ShrinkContext) -> Result<bool, Abort>,
    ) -> Result<bool, RoundEnd> {
        if cx.state.executed >= self.end {
            return Err(RoundEnd::BudgetSpent);
        }
        let answer = query(cx)?;
        if self.is_current(cx) { Ok(answer) } else { Err(RoundEnd::Improved) }
    }
}
