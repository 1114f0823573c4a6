//! Gives calls the keys that hit: those under which the deployment or the sequence stored something,
//! and the arguments whose hash equals a stored one.
//!
//! A turn replays a testcase with its hashes traced, and then tries calls from there. Where a call's
//! hash misses, [`crate::mutators::KeyPattern`] reads the right arguments out of a stored hash's
//! preimage. Where none fits, an earlier call is rewritten to store the hash. No other stage traces
//! hashes, so all that this costs is within its share.

mod history;
mod offers;
mod session;
mod trace;
mod variations;

use std::collections::VecDeque;

use anyhow::Result;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use self::history::KeyHistory;
use self::session::{KeySession, Repaired};
use self::trace::trace;
use super::{FuzzState, NewTestcase, RunOptions};
use crate::corpus::{Testcase, WeakTestcase};
use crate::feedback::Novelty;
use crate::harness::Callable;
use crate::mutators::Technique;
use crate::sequence::{Call, Step};

/// The calls that a turn tries after its testcase: of those that have missed before, and others.
const MISSING_CALLS: usize = 12;
const OTHER_CALLS: usize = 3;
/// The most new testcases that wait for a turn.
const MAX_FRESH: usize = 256;
const MAX_HITTING: usize = 16;
/// The effort of the other stages for each unit of this one's. It is least after a find, and then
/// grows to the first limit that applies: while new testcases wait, while there are offers to make,
/// and otherwise.
const LEAST_PAUSE: f64 = 3.0;
const FRESH_PAUSE: f64 = 10.0;
const OFFERING_PAUSE: f64 = 30.0;
const IDLE_PAUSE: f64 = 200.0;
const PAUSE_GROWTH: f64 = 1.05;

pub(super) struct KeyStage {
    history: KeyHistory,
    /// New testcases, newest first. Their last call may miss in a new place, or store a new entry.
    fresh: VecDeque<WeakTestcase>,
    /// The latest testcases whose last call hit what an earlier one stored.
    hitting: Vec<WeakTestcase>,
    /// For each function in which a hash has missed, a call that got that far.
    missing: Vec<Repaired>,
    /// The worker's effort at which the next turn is due.
    due: u64,
    pause: f64,
}

impl KeyStage {
    pub fn new(state: &FuzzState) -> Option<Self> {
        state.has(Technique::Keys).then(|| Self {
            history: KeyHistory::new(state.executor.harness()),
            fresh: VecDeque::new(),
            hitting: Vec::new(),
            missing: Vec::new(),
            due: 0,
            pause: LEAST_PAUSE,
        })
    }

    pub fn enqueue(&mut self, new: &NewTestcase) {
        if new.novelty == Novelty::Edge {
            self.fresh.push_front(new.testcase.downgrade());
            self.fresh.truncate(MAX_FRESH);
        }
    }

    /// Takes a turn if one is due. Returns whether it did.
    pub fn perform(&mut self, state: &mut FuzzState) -> Result<bool> {
        if state.effort < self.due {
            return Ok(false);
        }
        let before = state.effort;
        let fresh = self.fresh.pop_front();
        let hitting = self.hitting.choose(state.rng()).cloned();
        let hitting = hitting.filter(|_| fresh.is_none() && state.chance(60));
        let (is_fresh, is_hitting) = (fresh.is_some(), hitting.is_some());
        let testcase = match fresh.or(hitting) {
            Some(known) => Some(known.upgrade()),
            None => state.corpus.sample(state.generator.rng()).cloned(),
        };
        if self.is_worth_a_turn(state, testcase.as_ref())? {
            let weak = testcase.as_ref().map(Testcase::downgrade);
            if self.take_turn(state, testcase, is_hitting)? && is_fresh {
                self.hitting.splice(..0, weak);
                self.hitting.truncate(MAX_HITTING);
            }
        }
        self.due = state.effort + 1 + ((state.effort - before) as f64 * self.pause) as u64;
        Ok(true)
    }

    /// Whether a testcase's last call uses a hash, or may store what another call has missed. With
    /// many testcases waiting, this saves tracing the whole sequence of each.
    fn is_worth_a_turn(&self, state: &mut FuzzState, testcase: Option<&Testcase>) -> Result<bool> {
        let Some(testcase) = testcase.filter(|_| !self.fresh.is_empty()) else { return Ok(true) };
        state.resume(testcase, RunOptions::FUZZ)?;
        let last = trace(state, &testcase.input.last)?;
        Ok(!last.hashes.uses.is_empty() || !last.writes.is_empty() && !self.missing.is_empty())
    }

    /// Repairs the testcase's last call, and other calls after it unless `only_last`. Returns whether
    /// that last call hit what an earlier one stored.
    fn take_turn(
        &mut self,
        state: &mut FuzzState,
        testcase: Option<Testcase>,
        only_last: bool,
    ) -> Result<bool> {
        let input = testcase.map(|testcase| testcase.input);
        let prefix = input.as_ref().map(|input| input.prefix.to_vec()).unwrap_or_default();
        let mut session = KeySession::begin(state, &mut self.history, prefix)?;
        let (mut goes_on, mut hit) = (true, false);
        if let Some(input) = input {
            if let Step::Call(call) = &input.last {
                let repaired = session.repair(call.clone())?;
                hit = repaired.hit;
                remember(&mut self.missing, repaired, session.state);
            }
            // After a revert, the state is that of a shorter sequence.
            goes_on = !only_last && (!input.reverted || self.fresh.is_empty());
            session.push(input.last.clone())?;
        }
        let calls = if goes_on { next_calls(session.state, &self.missing) } else { Vec::new() };
        for call in calls {
            let repaired = session.repair(call)?;
            // Most calls start from one state, since a call that hits may use the entry up.
            if session.state.chance(15) {
                session.push(Step::Call(repaired.call.clone()))?;
            }
            remember(&mut self.missing, repaired, session.state);
        }
        let limit = match () {
            _ if session.found => LEAST_PAUSE,
            _ if !self.fresh.is_empty() => FRESH_PAUSE,
            _ if session.offered => OFFERING_PAUSE,
            _ => IDLE_PAUSE,
        };
        self.pause = (self.pause * PAUSE_GROWTH).min(limit);
        Ok(hit)
    }
}

/// Keeps `new` for its function if it missed, or succeeded where others missed. A call that succeeded
/// seldom gives way to one that did not.
fn remember(missing: &mut Vec<Repaired>, new: Repaired, state: &mut FuzzState) {
    match missing.iter_mut().find(|known| known.call.function == new.call.function) {
        None if !new.missed => {}
        Some(_) if !new.missed && !new.succeeded => {}
        Some(known) if known.succeeded && !new.succeeded && state.chance(90) => {}
        Some(known) => *known = Repaired { reverted: known.reverted || new.reverted, ..new },
        None => missing.push(new),
    }
}

/// The calls for one turn. Those that have missed before are past the guards that precede their
/// lookups, and mostly those come first that a miss has reverted.
fn next_calls(state: &mut FuzzState, missing: &[Repaired]) -> Vec<Call> {
    let mut missing = Vec::from_iter(missing);
    missing.shuffle(state.rng());
    if state.chance(80) {
        missing.sort_by_key(|it| !it.reverted);
    }
    let mut calls = Vec::new();
    for Repaired { call, .. } in missing.into_iter().take(MISSING_CALLS) {
        let callable = Callable { address: call.target, function: call.function, weight: 1.0 };
        calls.push(match state.rng().random_range(0..4u8) {
            0 => state.generator.mutate(call),
            1 => state.generator.call_to(callable, None),
            _ => call.clone(),
        });
    }
    calls.extend((0..OTHER_CALLS).filter_map(|_| state.generator.call(state.executor.callables())));
    calls
}
