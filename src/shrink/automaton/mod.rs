//! Looks for a shorter sequence made of other calls, which deleting and lowering cannot find.
//!
//! Steps are treated as letters, and failing sequences as the words of a regular language. The
//! stage learns an automaton of that language and tries the smaller words that it accepts, then
//! searches real states breadth first. Every query is an ordinary candidate, so a wrong automaton
//! only wastes candidates.

mod alphabet;
mod exploration;
mod learner;
mod proposals;
mod teacher;

use super::{Abort, ShrinkContext};
use exploration::Exploration;
use proposals::Proposals;
use teacher::{RoundEnd, Teacher};

/// The most candidates that the stage executes for one failure.
const BUDGET: u64 = 2_000;
/// Learning is too slow on longer sequences.
const MAX_LEARNED_LENGTH: usize = 16;

/// A word of the language: a sequence of steps, as indices into the alphabet.
type Letters = Vec<usize>;

#[derive(Debug, Default)]
pub(super) struct Automaton {
    spent: u64,
    round: Option<Round>,
}

/// The work on one best sequence.
#[derive(Debug)]
struct Round {
    teacher: Teacher,
    proposals: Option<Proposals>,
    /// Learning ends when the stage has executed this many candidates. The rest go to `exploration`.
    learning_end: u64,
    exploration: Exploration,
}

impl Automaton {
    /// Does one piece of work. Returns whether the stage goes on: it ends at its first improvement.
    pub fn step(&mut self, cx: &mut ShrinkContext) -> Result<bool, Abort> {
        if self.spent >= BUDGET {
            return Ok(false);
        }
        let round = match &mut self.round {
            Some(round) if round.teacher.is_current(cx) => round,
            stale => stale.insert(Round::new(cx, self.spent)?),
        };
        let before = cx.state.executed;
        let result = round.step(cx, self.spent);
        self.spent += cx.state.executed - before;
        match result {
            Ok(more) => Ok(more),
            Err(RoundEnd::Finished) => Ok(false),
            Err(RoundEnd::Abort(abort)) => Err(abort),
        }
    }
}

impl Round {
    fn new(cx: &mut ShrinkContext, spent: u64) -> Result<Self, Abort> {
        let keys = alphabet::keys_read(cx)?;
        let letters = alphabet::letters(cx, &keys)?;
        let teacher = Teacher::new(cx, letters, BUDGET - spent);
        let best = teacher.spell(cx.best()).filter(|word| word.len() <= MAX_LEARNED_LENGTH);
        Ok(Self {
            proposals: best.map(|best| Proposals::new(teacher.clone(), best)),
            learning_end: spent.midpoint(BUDGET),
            exploration: Exploration::new(keys),
            teacher,
        })
    }

    fn step(&mut self, cx: &mut ShrinkContext, spent: u64) -> Result<bool, RoundEnd> {
        let Some(proposals) = &mut self.proposals else {
            return self.exploration.step(&self.teacher, cx);
        };
        if spent >= self.learning_end || !proposals.step(cx)? {
            self.proposals = None;
        }
        Ok(true)
    }
}
