//! Makes fresh calls between the replays of a saved corpus, so that an edit shows its effect at once.
//!
//! No feedback learns from these calls at first: they would find, and save, the coverage of the
//! entries that have yet to be replayed. What is still new after the replay joins the corpus then.

use anyhow::Result;

use super::{FuzzState, RunOptions};
use crate::corpus::SharedPrefix;
use crate::sequence::Step;

/// The fewest fresh calls after one replayed sequence.
const MIN_CALLS: usize = 4;

#[derive(Default)]
pub struct EarlyStage {
    /// Sequences whose last call took edges that were unseen at the time, with those edges.
    postponed: Vec<(SharedPrefix, Vec<u32>)>,
}

impl EarlyStage {
    /// Goes on from the sequence that was just replayed, for about half of its length. At least
    /// half of a limit on calls is left to the guided search.
    pub fn perform(&mut self, state: &mut FuzzState) -> Result<()> {
        for _ in 0..(state.len() / 2).max(MIN_CALLS) {
            if !state.budget.has_over_half_left() {
                break;
            }
            if state.len() >= state.max_len() {
                state.restart();
            }
            let Some(call) = state.generator.call(state.executor.callables()) else { break };
            let mut step = Step::Call(call);
            state.executor.limit_value(&mut step);
            let unseen = state.push_unguided(step)?;
            if !unseen.is_empty() {
                self.postponed.push((state.steps(), unseen));
            }
        }
        Ok(())
    }

    /// Shows the feedbacks the sequences whose edges no replayed one has taken.
    pub fn finish(self, state: &mut FuzzState) -> Result<()> {
        for (steps, edges) in self.postponed {
            if !edges.iter().all(|&edge| state.feedbacks.edges.is_covered(edge)) {
                state.run(&steps.to_vec(), RunOptions::REPLAY)?;
            }
        }
        Ok(())
    }
}
