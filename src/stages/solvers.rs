//! Divides solving's share of the effort between the two stages that flip guards.

use anyhow::Result;

use super::cmplog::CmpLogStage;
use super::concolic::ConcolicStage;
use super::{FuzzState, NewTestcase};

/// The concolic stage gets this many times the CmpLog stage's effort. Probing adds only the guards
/// that depend on an input through branches, which one path's expression cannot show.
const CONCOLIC_WEIGHT: i64 = 4;

#[derive(Default)]
pub(super) struct Solvers {
    cmplog: CmpLogStage,
    concolic: ConcolicStage,
    /// The effort that the concolic stage may do before the CmpLog stage has its turn.
    concolic_credit: i64,
}

impl Solvers {
    pub fn enqueue(&mut self, state: &FuzzState, new: &NewTestcase) {
        self.cmplog.enqueue(state, new);
        self.concolic.enqueue(state, new);
    }

    /// Performs the stage that is due, or else the other. Returns whether either had work.
    pub fn perform(&mut self, state: &mut FuzzState) -> Result<bool> {
        let start = state.effort;
        if self.concolic_credit <= 0 && self.cmplog.perform(state)? {
            self.concolic_credit += CONCOLIC_WEIGHT * (state.effort - start) as i64;
            return Ok(true);
        }
        if !self.concolic.perform(state)? {
            return self.cmplog.perform(state);
        }
        self.concolic_credit = self.concolic_credit.max(0) - (state.effort - start) as i64;
        Ok(true)
    }
}
