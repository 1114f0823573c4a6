//! Flips the comparisons that have only gone one way, in the manner of RedQueen and CmpLog.
//!
//! Each new testcase is traced once, to list the comparisons that its last step reaches. Those
//! become targets. The solver then moves one variable at a time and reads the operands again:
//! input-to-state replacement, secants, wrapping linear equations and bisection. Since it measures
//! real runs, it also follows a number through branches and tables, where the concolic stage cannot.

mod flip;
mod guard;
mod line;
mod roots;
mod solver;
mod targets;

use anyhow::Result;
use rand::RngExt;
use rand::seq::IndexedRandom;

pub(super) use self::flip::sharpen;
use self::flip::{StartingPoint, flip};
use self::targets::Targets;
use super::probe::{MAX_VARIED_STEPS, Probe};
use super::queue::TestcaseQueue;
use super::{FuzzState, NewTestcase};
use crate::corpus::Testcase;
use crate::feedback::{CmpLog, Covers, Feature, Novelty};
use crate::mutators::Technique;

/// The runs of a first attempt on one step. Later attempts get up to eight times as many.
const FIRST_ATTEMPT_RUNS: usize = 120;

#[derive(Default)]
pub(super) struct CmpLogStage {
    untraced: TestcaseQueue,
    targets: Targets,
}

impl CmpLogStage {
    pub fn enqueue(&mut self, state: &FuzzState, new: &NewTestcase) {
        // Tracing a testcase may give it one more feature, which needs no second trace.
        let is_repeat = new.traced && new.novelty == Novelty::None;
        let is_used = state.has(Technique::Solving) || state.has(Technique::Waypoints);
        if is_used && !is_repeat && !state.corpus.is_empty() {
            self.untraced.push(&new.testcase);
        }
    }

    /// Traces a new testcase, or else attempts one target. Returns whether there was either.
    pub fn perform(&mut self, state: &mut FuzzState) -> Result<bool> {
        if let Some(testcase) = self.untraced.pop() {
            return self.trace(state, &testcase).map(|()| true);
        }
        self.attempt_target(state)
    }

    /// Makes targets of the comparisons that the last step of `testcase`, and the tests after it, reach.
    fn trace(&mut self, state: &mut FuzzState, testcase: &Testcase) -> Result<()> {
        let cmplog = CmpLog::All { tests: true, covers: Covers::Everything };
        let (mut probe, steps) = Probe::before_end(state, testcase, 1, cmplog)?;
        let call_comparisons = probe.run(&steps)?.call_comparisons;
        let mut sites = Vec::from_iter(probe.comparisons().iter().map(|it| it.site).zip(0..));
        drop(probe);
        sites.sort_unstable();
        sites.dedup_by_key(|(site, _)| *site);
        for (site, position) in sites {
            if !state.feedbacks.cmp_distance.revive(site) {
                continue;
            }
            state.executor.chain().observers().arm(site, true);
            if state.has(Technique::Solving) {
                self.targets.add(site, testcase, position >= call_comparisons, state.rng());
            }
        }
        Ok(())
    }

    fn attempt_target(&mut self, state: &mut FuzzState) -> Result<bool> {
        let distances = &state.feedbacks.cmp_distance;
        let Some(target) = self.targets.next(|site| distances.is_flipped(site)) else {
            return Ok(false);
        };
        let (site, stuck, is_retry) = (target.site, target.stuck, target.stuck + target.inert > 0);
        let cmplog = CmpLog::All { tests: target.in_test, covers: Covers::Only(site) };
        let closest = state.corpus.owner(Feature::CmpDistance { site }).cloned();
        let testcase =
            closest.filter(|_| state.chance(40)).unwrap_or_else(|| target.testcase.upgrade());
        // An operand that the last call cannot move may have been stored by an earlier call.
        let varied = match is_retry && state.chance(if stuck == 0 { 70 } else { 15 }) {
            true => *[2, 3, 5, MAX_VARIED_STEPS].choose(state.rng()).unwrap_or(&2),
            false => 1,
        };
        let start = match state.rng().random_range(0..100u8) {
            _ if stuck == 0 => StartingPoint::Given,
            0..30 => StartingPoint::Small,
            30..80 => StartingPoint::Perturbed,
            _ => StartingPoint::Given,
        };
        let effort = state.effort;
        let (mut probe, steps) = Probe::before_end(state, &testcase, varied, cmplog)?;
        let runs = (FIRST_ATTEMPT_RUNS << stuck.min(3)) / steps.len().div_ceil(3);
        let attempt = flip(&mut probe, steps, site, runs, start)?;
        self.targets.charge(site, attempt, probe.state.effort - effort);
        Ok(true)
    }
}
