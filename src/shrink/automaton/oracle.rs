//! Answers whether a word fails.

use alloy_primitives::map::HashMap;

use super::Word;
use crate::sequence::Step;
use crate::shrink::runner::Stop;
use crate::shrink::search::Search;

/// Why the work on the current best sequence ends.
#[derive(Debug)]
pub(super) enum Halt {
    /// A query improved on it.
    Gain,
    /// The stage's budget is spent.
    Spent,
    Stop(Stop),
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

#[derive(Debug)]
pub(super) struct Oracle {
    letters: Vec<Step>,
    /// Keeps the learner consistent even if the subject is not, or the result cache is off.
    answers: HashMap<Word, bool>,
    gains: u64,
    /// The count of executed candidates at which to stop.
    end: u64,
}

impl Oracle {
    pub fn new(search: &Search, letters: Vec<Step>, budget: u64) -> Self {
        let (gains, end) = (search.record.gains, search.record.executed + budget);
        Self { letters, answers: HashMap::default(), gains, end }
    }

    /// Whether the best sequence is still the one that the alphabet was chosen for.
    pub fn is_current(&self, search: &Search) -> bool {
        self.gains == search.record.gains
    }

    pub fn letter_count(&self) -> usize {
        self.letters.len()
    }

    pub fn spell(&self, steps: &[Step]) -> Option<Word> {
        steps.iter().map(|step| self.letters.iter().position(|letter| letter == step)).collect()
    }

    pub fn steps(&self, word: &[usize]) -> Vec<Step> {
        word.iter().map(|&letter| self.letters[letter].clone()).collect()
    }

    pub fn knows(&self, word: &[usize]) -> bool {
        self.answers.contains_key(word)
    }

    /// Whether a prefix of `word` shows the failure.
    pub fn accepts(&mut self, search: &mut Search, word: &[usize]) -> Result<bool, Halt> {
        if let Some(&answer) = self.answers.get(word) {
            return Ok(answer);
        }
        let answer = self.guarded(search, |search| search.query(&self.steps(word)))?;
        self.answers.insert(word.to_vec(), answer);
        Ok(answer)
    }

    /// Runs a query within the budget, and halts if it gains.
    pub fn guarded(
        &self,
        search: &mut Search,
        query: impl FnOnce(&mut Search) -> Result<bool, Stop>,
    ) -> Result<bool, Halt> {
        if search.record.executed >= self.end {
            return Err(Halt::Spent);
        }
        let answer = query(search)?;
        if self.is_current(search) { Ok(answer) } else { Err(Halt::Gain) }
    }
}
