//! Angluin's L* algorithm, made lazy: a transition is computed only when a word first takes it.

use alloy_primitives::map::HashMap;

use super::Letters;
use super::teacher::{RoundEnd, Teacher};
use crate::shrink::ShrinkContext;

#[derive(Debug)]
pub(super) struct Learner {
    pub teacher: Teacher,
    /// The teacher's answers. They keep the learner consistent even if the subject is not, or the
    /// result cache is off.
    answers: HashMap<Letters, bool>,
    /// The suffixes that tell states apart. The first is empty.
    suffixes: Vec<Letters>,
    /// The first is the state of the empty word.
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
    pub fn new(teacher: Teacher) -> Self {
        let (answers, states, transitions) = Default::default();
        Self { teacher, answers, suffixes: vec![Letters::new()], states, transitions }
    }

    /// Whether a prefix of `word` shows the failure.
    pub fn ask(&mut self, cx: &mut ShrinkContext, word: &[usize]) -> Result<bool, RoundEnd> {
        if let Some(&answer) = self.answers.get(word) {
            return Ok(answer);
        }
        let answer = self.teacher.guarded(cx, |cx| cx.query(&self.teacher.steps(word)))?;
        self.answers.insert(word.to_vec(), answer);
        Ok(answer)
    }

    pub fn is_accepting(&self, state: usize) -> bool {
        self.states[state].answers[0]
    }

    /// The states that `word` passes through, from the start.
    pub fn walk(&mut self, cx: &mut ShrinkContext, word: &[usize]) -> Result<Vec<usize>, RoundEnd> {
        if self.states.is_empty() {
            self.classify(cx, Letters::new())?;
        }
        let mut path = vec![0];
        for &letter in word {
            let from = path[path.len() - 1];
            let to = match self.transitions.get(&(from, letter)) {
                Some(&to) => to,
                None => self.classify(cx, self.extended(from, &[letter]))?,
            };
            self.transitions.insert((from, letter), to);
            path.push(to);
        }
        Ok(path)
    }

    /// How many new queries it takes to follow `letter` from `state`.
    pub fn cost(&self, state: usize, letter: usize) -> usize {
        let word = self.extended(state, &[letter]);
        let queries = self.suffixes.iter().map(|suffix| [&word[..], suffix].concat());
        queries.filter(|query| !self.answers.contains_key(query)).count()
    }

    /// Learns from a counterexample, by Rivest and Schapire's method. Replacing ever longer
    /// prefixes of `word` by their states' representatives flips the teacher's answer at some
    /// position. The rest of `word` from there is a suffix that distinguishes two states.
    pub fn refine(&mut self, cx: &mut ShrinkContext, word: &[usize]) -> Result<(), RoundEnd> {
        let path = self.walk(cx, word)?;
        let truth = self.ask(cx, word)?;
        let (mut agrees, mut differs) = (0, word.len());
        while agrees + 1 < differs {
            // Exponential search from the front, since the answer tends to flip early.
            let at = (2 * agrees).clamp(1, agrees.midpoint(differs));
            if self.ask(cx, &self.extended(path[at], &word[at..]))? == truth {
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
    fn classify(&mut self, cx: &mut ShrinkContext, word: Letters) -> Result<usize, RoundEnd> {
        let words: Vec<_> = self.suffixes.iter().map(|it| [&word[..], it].concat()).collect();
        let answers: Vec<_> = words.iter().map(|it| self.ask(cx, it)).collect::<Result<_, _>>()?;
        Ok(self.states.iter().position(|state| state.answers == answers).unwrap_or_else(|| {
            self.states.push(DfaState { representative: word, answers });
            self.states.len() - 1
        }))
    }
}
