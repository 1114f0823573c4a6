//! The teacher of L*: turns words into steps, and runs them within the stage's budget.

use super::Letters;
use crate::sequence::Step;
use crate::shrink::{Abort, ShrinkContext};

/// Why the work on the current best sequence ends.
#[derive(Debug)]
pub(super) enum RoundEnd {
    /// A query improved the best sequence, or the stage's budget is spent.
    Finished,
    Abort(Abort),
}

impl From<Abort> for RoundEnd {
    fn from(abort: Abort) -> Self {
        Self::Abort(abort)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Teacher {
    pub letters: Vec<Step>,
    /// The number of improvements when the alphabet was chosen.
    improvements: u64,
    /// The count of executed candidates at which to stop.
    end: u64,
}

impl Teacher {
    pub fn new(cx: &ShrinkContext, letters: Vec<Step>, budget: u64) -> Self {
        let (improvements, end) = (cx.state.improvements, cx.state.executed + budget);
        Self { letters, improvements, end }
    }

    /// Whether the best sequence is still the one that the alphabet was chosen for.
    pub fn is_current(&self, cx: &ShrinkContext) -> bool {
        self.improvements == cx.state.improvements
    }

    /// `steps` as a word, if each of them is in the alphabet.
    pub fn spell(&self, steps: &[Step]) -> Option<Letters> {
        steps.iter().map(|step| self.letters.iter().position(|letter| letter == step)).collect()
    }

    pub fn steps(&self, word: &[usize]) -> Vec<Step> {
        word.iter().map(|&letter| self.letters[letter].clone()).collect()
    }

    /// Runs `query` if the budget allows, and ends the round if the best sequence improves.
    pub fn guarded(
        &self,
        cx: &mut ShrinkContext,
        query: impl FnOnce(&mut ShrinkContext) -> Result<bool, Abort>,
    ) -> Result<bool, RoundEnd> {
        if cx.state.executed >= self.end {
            return Err(RoundEnd::Finished);
        }
        let answer = query(cx)?;
        if self.is_current(cx) { Ok(answer) } else { Err(RoundEnd::Finished) }
    }
}
