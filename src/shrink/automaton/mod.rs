//! Looks for a shorter sequence made of other calls, by treating steps as letters and failing
//! sequences as the words of a regular language.

mod alphabet;
mod learner;
mod oracle;
mod probes;
mod proposals;

use super::runner::Stop;
use super::search::Search;
use oracle::{Halt, Oracle};
use probes::Probes;
use proposals::Proposals;

/// The most candidates that the stage executes for one failure.
const BUDGET: u64 = 2_000;
/// Learning is too slow on longer sequences.
const MAX_LEARNED_LENGTH: usize = 16;

/// Letters, as indices in the alphabet.
type Word = Vec<usize>;

#[derive(Debug, Default)]
pub(super) struct Automaton {
    spent: u64,
    round: Option<Round>,
}

/// The work on one best sequence.
#[derive(Debug)]
struct Round {
    oracle: Oracle,
    proposals: Option<Proposals>,
    /// How much the stage will have spent when learning has to make way for the probes.
    learning_end: u64,
    probes: Probes,
}

impl Automaton {
    /// Does one piece of work, and tells whether the stage goes on. It ends at its first gain.
    pub fn step(&mut self, search: &mut Search) -> Result<bool, Stop> {
        if self.spent >= BUDGET {
            return Ok(false);
        }
        let round = match &mut self.round {
            Some(round) if round.oracle.is_current(search) => round,
            stale => stale.insert(Round::new(search, self.spent)?),
        };
        let before = search.record.executed;
        let result = round.step(search, self.spent);
        self.spent += search.record.executed - before;
        match result {
            Ok(more) => Ok(more),
            Err(Halt::Gain | Halt::Spent) => Ok(false),
            Err(Halt::Stop(stop)) => Err(stop),
        }
    }
}

impl Round {
    fn new(search: &mut Search, spent: u64) -> Result<Self, Stop> {
        let keys = alphabet::keys_read(search)?;
        let letters = alphabet::letters(search, &keys)?;
        let oracle = Oracle::new(search, letters, BUDGET - spent);
        let best = oracle.spell(search.best()).filter(|word| word.len() <= MAX_LEARNED_LENGTH);
        Ok(Self {
            proposals: best.map(Proposals::new),
            learning_end: spent.midpoint(BUDGET),
            probes: Probes::new(keys),
            oracle,
        })
    }

    fn step(&mut self, search: &mut Search, spent: u64) -> Result<bool, Halt> {
        let Some(proposals) = &mut self.proposals else {
            return self.probes.step(&self.oracle, search);
        };
        if spent >= self.learning_end || !proposals.step(&mut self.oracle, search)? {
            self.proposals = None;
        }
        Ok(true)
    }
}
