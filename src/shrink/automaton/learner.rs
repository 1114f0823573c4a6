//! Angluin's L* algorithm, made lazy: a transition is computed only when a word first takes it.

use alloy_primitives::map::HashMap;

use super::Letters;
use super::teacher::{RoundEnd, Teacher};
use crate::shrink::ShrinkContext;

/// The state of the empty word.
pub(super) const START: usize = 0;

#[derive(Debug)]
pub(super) struct Learner {
    /// The suffixes that tell states apart. The first is empty.
    suffixes: Vec<Letters>,
    states: Vec<DfaState>,
    transitions: HashMap<(usize, usize), usize>,
}

#[derive(Debug)]
struct DfaState {
    /// The first word that led here.
    representative: Letters,
    /// For each suffix, whether `representative` followed by the suffix is accepted.
    answers: Vec<bool>,
}

impl Learner {
    pub fn new() -> Self {
        Self { suffixes: vec![Letters::new()], states: Vec::new(), transitions: HashMap::default() }
    }

    pub fn is_accepting(&self, state: usize) -> bool {
        self.states[state].answers[0]
    }

    /// The states that `word` passes through, from the start.
    pub fn walk(
        &mut self,
        teacher: &mut Teacher,
        cx: &mut ShrinkContext,
        word: &[usize],
    ) -> Result<Vec<usize>, RoundEnd> {
        if self.states.is_empty() {
            self.classify(teacher, cx, Letters::new())?;
        }
        let mut path = vec![START];
        for &letter in word {
            let from = path[path.len() - 1];
            let to = match self.transitions.get(&(from, letter)) {
                Some(&to) => to,
                None => self.classify(teacher, cx, self.extended(from, &[letter]))?,
            };
            self.transitions.insert((from, letter), to);
            path.push(to);
        }
        Ok(path)
    }

    /// How many new queries it takes to follow `letter` from `state`.
    pub fn cost(&self, teacher: &Teacher, state: usize, letter: usize) -> usize {
        let word = self.extended(state, &[letter]);
        self.suffixes.iter().filter(|it| !teacher.knows(&[&word[..], it].concat())).count()
    }

    /// Learns from a counterexample, by Rivest and Schapire's method. Replacing ever longer
    /// prefixes of `word` by their states' representatives flips the teacher's answer at some
    /// position. The rest of `word` from there is a suffix that distinguishes two states.
    pub fn refine(
        &mut self,
        teacher: &mut Teacher,
        cx: &mut ShrinkContext,
        word: &[usize],
    ) -> Result<(), RoundEnd> {
        let path = self.walk(teacher, cx, word)?;
        let truth = teacher.accepts(cx, word)?;
        let (mut agrees, mut differs) = (0, word.len());
        while agrees + 1 < differs {
            // Exponential search from the front, since the answer tends to flip early.
            let at = (2 * agrees).clamp(1, agrees.midpoint(differs));
            if teacher.accepts(cx, &self.extended(path[at], &word[at..]))? == truth {
                agrees = at;
            } else {
                differs = at;
            }
        }
        self.suffixes.push(word[differs..].to_vec());
        self.states.clear();
        self.transitions.clear();
        Ok(())
    }

    fn extended(&self, state: usize, suffix: &[usize]) -> Letters {
        [&self.states[state].representative, suffix].concat()
    }

    /// The state that agrees with `word` on every suffix. Adds a state if none does.
    fn classify(
        &mut self,
        teacher: &mut Teacher,
        cx: &mut ShrinkContext,
        word: Letters,
    ) -> Result<usize, RoundEnd> {
        let ask = |suffix: &Letters| teacher.accepts(cx, &[&word[..], suffix].concat());
        let answers: Vec<_> = self.suffixes.iter().map(ask).collect::<Result<_, _>>()?;
        Ok(self.states.iter().position(|state| state.answers == answers).unwrap_or_else(|| {
            self.states.push(DfaState { representative: word, answers });
            self.states.len() - 1
        }))
    }
}
