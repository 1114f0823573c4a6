//! Lazy L*: an automaton whose transitions are worked out only when they are walked.

use alloy_primitives::map::HashMap;

use super::Word;
use super::oracle::{Halt, Oracle};
use crate::shrink::search::Search;

/// The state of the empty word.
pub(super) const START: usize = 0;

#[derive(Debug)]
pub(super) struct Learner {
    /// The suffixes that tell states apart. The first is empty.
    suffixes: Vec<Word>,
    states: Vec<State>,
    transitions: HashMap<(usize, usize), usize>,
}

#[derive(Debug)]
struct State {
    /// The first word that led here.
    representative: Word,
    /// Whether that word is accepted, under each suffix.
    answers: Vec<bool>,
}

impl Learner {
    pub fn new() -> Self {
        Self { suffixes: vec![Word::new()], states: Vec::new(), transitions: HashMap::default() }
    }

    pub fn is_accepting(&self, state: usize) -> bool {
        self.states[state].answers[0]
    }

    /// The states that `word` passes through, from the start.
    pub fn walk(
        &mut self,
        oracle: &mut Oracle,
        search: &mut Search,
        word: &[usize],
    ) -> Result<Vec<usize>, Halt> {
        if self.states.is_empty() {
            self.classify(oracle, search, Word::new())?;
        }
        let mut path = vec![START];
        for &letter in word {
            let from = path[path.len() - 1];
            let to = match self.transitions.get(&(from, letter)) {
                Some(&to) => to,
                None => self.classify(oracle, search, self.extended(from, &[letter]))?,
            };
            self.transitions.insert((from, letter), to);
            path.push(to);
        }
        Ok(path)
    }

    /// How many new queries it takes to follow `letter` from `state`.
    pub fn cost(&self, oracle: &Oracle, state: usize, letter: usize) -> usize {
        let word = self.extended(state, &[letter]);
        self.suffixes.iter().filter(|it| !oracle.knows(&[&word[..], it].concat())).count()
    }

    /// Learns from a word that the automaton misjudges, as Rivest and Schapire do: swapping ever
    /// longer prefixes for their representatives flips the answer somewhere, and the rest of the
    /// word from there tells two states apart.
    pub fn refine(
        &mut self,
        oracle: &mut Oracle,
        search: &mut Search,
        word: &[usize],
    ) -> Result<(), Halt> {
        let path = self.walk(oracle, search, word)?;
        let truth = oracle.accepts(search, word)?;
        let (mut agrees, mut differs) = (0, word.len());
        while agrees + 1 < differs {
            // Doubles from the front until it overshoots, since flips tend to come early.
            let at = (2 * agrees).clamp(1, agrees.midpoint(differs));
            if oracle.accepts(search, &self.extended(path[at], &word[at..]))? == truth {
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

    fn extended(&self, state: usize, suffix: &[usize]) -> Word {
        [&self.states[state].representative, suffix].concat()
    }

    fn classify(
        &mut self,
        oracle: &mut Oracle,
        search: &mut Search,
        word: Word,
    ) -> Result<usize, Halt> {
        let ask = |suffix: &Word| oracle.accepts(search, &[&word[..], suffix].concat());
        let answers: Vec<_> = self.suffixes.iter().map(ask).collect::<Result<_, _>>()?;
        Ok(self.states.iter().position(|state| state.answers == answers).unwrap_or_else(|| {
            self.states.push(State { representative: word, answers });
            self.states.len() - 1
        }))
    }
}
