//! Gives calls the keys that hit: those under which the deployment or the sequence stored something,
//! and the arguments whose hash equals a stored one.
//!
//! A turn replays a testcase with its hashes traced, and then tries calls from there. Where a call's
//! hash misses, [`crate::mutators::KeyPattern`] reads the right arguments out of a stored hash's
//! preimage. No other stage traces hashes, so all that this costs is within its share.

mod history;
mod offers;
mod session;

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use anyhow::Result;
use rand::RngExt;
use rand::seq::IndexedRandom;

use self::history::KeyHistory;
use self::session::KeySession;
use super::{FuzzState, NewTestcase};
use crate::corpus::Input;
use crate::feedback::Novelty;
use crate::mutators::Technique;
use crate::sequence::{Call, Step};

/// The calls that one turn tries.
const CALLS_PER_TURN: usize = 16;
/// The most new testcases that wait for a turn.
const MAX_FRESH: usize = 64;
/// The effort of other stages for each unit of this one's: after a find, at most while there are
/// offers to make, and at most while there are none.
const LEAST_PAUSE: u64 = 4;
const MOST_PAUSE: u64 = 30;
const IDLE_PAUSE: u64 = 200;

pub(super) struct KeyStage {
    history: KeyHistory,
    /// New testcases, newest first. Their last call may have stored something new.
    fresh: VecDeque<Weak<Input>>,
    /// For each function in which a hash has missed, a call that got that far.
    missing: Vec<Call>,
    /// The worker's effort at which the next turn is due.
    due: u64,
    pause: u64,
}

impl KeyStage {
    pub fn new(state: &FuzzState) -> Option<Self> {
        state.has(Technique::Keys).then(|| Self {
            history: KeyHistory::new(state.executor.harness()),
            fresh: VecDeque::new(),
            missing: Vec::new(),
            due: 0,
            pause: LEAST_PAUSE,
        })
    }

    pub fn enqueue(&mut self, new: &NewTestcase) {
        if new.novelty == Novelty::Edge && !new.testcase.input.reverted {
            self.fresh.push_front(Arc::downgrade(&new.testcase.input));
            self.fresh.truncate(MAX_FRESH);
        }
    }

    /// Takes a turn if one is due. Returns whether it did.
    pub fn perform(&mut self, state: &mut FuzzState) -> Result<bool> {
        if state.effort < self.due {
            return Ok(false);
        }
        let before = state.effort;
        let fresh = std::iter::from_fn(|| self.fresh.pop_front()).find_map(|it| it.upgrade());
        let input = fresh.or_else(|| sample(state));
        let steps = input.map(|input| input.steps()).unwrap_or_default();
        let mut session = KeySession::begin(state, &mut self.history, steps)?;
        for _ in 0..CALLS_PER_TURN {
            let Some(call) = next_call(session.state, &self.missing) else { break };
            let (call, missed) = session.repair(call)?;
            if missed {
                self.missing.retain(|known| known.function != call.function);
                self.missing.push(call.clone());
            }
            // Most calls start from one state, since a call that hits may use the entry up.
            if session.state.chance(20) {
                session.push(Step::Call(call))?;
            }
        }
        let longer = self.pause + self.pause / 4;
        self.pause = match (session.found, session.offered) {
            (true, _) => LEAST_PAUSE,
            (false, true) => longer.min(MOST_PAUSE),
            (false, false) => longer.min(IDLE_PAUSE),
        };
        self.due = state.effort + 1 + (state.effort - before) * self.pause;
        Ok(true)
    }
}

fn sample(state: &mut FuzzState) -> Option<Arc<Input>> {
    state.corpus.sample(state.generator.rng()).map(|testcase| testcase.input.clone())
}

/// A call that has missed before, one of the corpus, or a new one. The first two kinds are past the
/// guards that come before a lookup.
fn next_call(state: &mut FuzzState, missing: &[Call]) -> Option<Call> {
    let known = match state.rng().random_range(0..4u8) {
        0 | 1 => missing.choose(state.rng()).cloned(),
        2 => sample(state).and_then(|input| input.last.call().cloned()),
        _ => None,
    };
    let mut step = Step::Call(match known.filter(|call| !state.generator.is_long(call)) {
        Some(call) if state.chance(50) => state.generator.mutate(&call),
        Some(call) => call,
        None => state.generator.call(state.executor.callables())?,
    });
    state.executor.limit_value(&mut step);
    step.call().cloned()
}
