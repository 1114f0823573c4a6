//! Flips guards by solving their expressions, in the manner of SAGE and QSYM.
//!
//! The end of a testcase runs once under the expression tracer. Each guard of its last step whose
//! other outcome would be new goes to the solver, together with the path to it, and each solution
//! runs like any fuzzed sequence. A solution that the corpus has no reason to keep, such as one more
//! turn of a loop or a call that now reverts later, is traced in its turn.

mod targets;
mod traced;

use std::collections::VecDeque;

use alloy_primitives::map::HashSet;
use anyhow::Result;
use rand::seq::IndexedRandom;

use self::targets::{Target, Targets, Witness};
use self::traced::Traced;
use super::probe::{MAX_VARIED_STEPS, Probe};
use super::queue::TestcaseQueue;
use super::{FuzzState, NewTestcase};
use crate::corpus::{Testcase, WeakTestcase};
use crate::feedback::{CmpLog, Novelty};
use crate::mutators::Technique;
use crate::sequence::Step;

/// How many steps at the end of a testcase are traced, since an earlier one may have stored an input.
const TRACED_STEPS: [usize; 8] = [1, 1, 1, 2, 3, 5, MAX_VARIED_STEPS, 4 * MAX_VARIED_STEPS];
/// The most solutions that wait to be traced.
const MAX_PENDING: usize = 64;
/// The most reverting guards that are solved in a row for one target.
const MAX_REPAIRS: u32 = 160;

/// A solution that is still on its way to a target, which pays for the reverting guards on that way.
#[derive(Clone, Copy)]
struct Pursuit {
    target: Target,
    repairs: u32,
}

#[derive(Default)]
pub(super) struct ConcolicStage {
    untraced: TestcaseQueue,
    /// Solutions to trace, the next one last.
    pending: VecDeque<(Witness, Pursuit)>,
    targets: Targets,
    /// The effort that may go into tracing random testcases, to look for new targets.
    credit: i64,
}

impl ConcolicStage {
    pub fn enqueue(&mut self, state: &FuzzState, new: &NewTestcase) {
        if state.has(Technique::Expressions) && new.novelty > Novelty::None {
            self.untraced.push(&new.testcase);
        }
    }

    /// Makes one trace and attempts its targets. Returns whether there was anything to trace.
    pub fn perform(&mut self, state: &mut FuzzState) -> Result<bool> {
        if !state.has(Technique::Expressions) {
            return Ok(false);
        }
        let start = state.effort;
        let Some((witness, pursuit)) = self.next(state)? else { return Ok(false) };
        let mut traced = Traced::new(state, &witness)?;
        let tracing = traced.probe.state.effort - start;
        self.attempt_all(&mut traced, &witness, pursuit)?;
        drop(traced);
        if let Some(pursuit) = pursuit {
            self.targets.charge(pursuit.target, tracing);
            self.credit = self.credit.min(0) + (state.effort - start) as i64 / 2;
        } else {
            self.credit = (self.credit - tracing as i64).max(-(tracing as i64));
        }

        Ok(true)
    }

    /// Attempts the targets of a trace that are due, the deepest first.
    fn attempt_all(
        &mut self,
        traced: &mut Traced,
        witness: &Witness,
        pursuit: Option<Pursuit>,
    ) -> Result<()> {
        let (mut attempted, known) = (HashSet::<_>::default(), self.pending.len());
        let targets =
            self.targets.in_trace(&traced.trace, &traced.steps, &traced.probe.state.feedbacks);
        for (index, target) in targets.into_iter().rev() {
            self.targets.note_witness(target, witness, index, traced.probe.state.rng());
            // An open guard is no mere obstacle, but a target of its own.
            let is_obstacle = target.function.is_some() && traced.trace.blocker == Some(index);
            let pursuit = match pursuit.filter(|it| is_obstacle && it.target != target) {
                Some(it) if it.repairs < MAX_REPAIRS => Pursuit { repairs: it.repairs + 1, ..it },
                _ if self.targets.is_due(&target) => Pursuit { target, repairs: 0 },
                _ => continue,
            };
            if !attempted.insert(traced.trace.guards[index].condition) {
                continue;
            }
            let effort = traced.probe.state.effort;
            let budget = self.targets.budget(&pursuit.target, traced.probe.state.rng());
            if let Some(solution) = traced.attempt(index, target, budget, &self.targets)? {
                // The deepest guard's solution is traced first.
                let next = (witness.0.with_end(solution), traced.steps.len());
                self.pending.insert(known, (next, pursuit));
            }
            self.targets.charge_attempt(pursuit.target, traced.probe.state.effort - effort);
        }
        self.pending.drain(..self.pending.len().saturating_sub(MAX_PENDING));
        Ok(())
    }

    /// What to trace: a solution, a new testcase, the way to an open target or a random testcase.
    fn next(&mut self, state: &mut FuzzState) -> Result<Option<(Witness, Option<Pursuit>)>> {
        let is_other_due = state.chance(if self.untraced.is_empty() { 10 } else { 50 });
        if let Some((witness, pursuit)) = self.pending.pop_back_if(|_| !is_other_due) {
            return Ok(Some((witness, Some(pursuit))));
        }
        if let Some(new) = self.untraced.pop() {
            return Ok(Some(((new.downgrade(), 1), None)));
        }
        let count = *TRACED_STEPS.choose(state.rng()).unwrap_or(&1);
        if self.credit <= 0
            && let Some((target, (testcase, least))) =
                self.targets.choose(&state.feedbacks, state.generator.rng())
        {
            let count = if state.chance(50) { least } else { count.max(least) };
            return Ok(Some(((testcase, count), Some(Pursuit { target, repairs: 0 }))));
        }
        let Some(testcase) = state.corpus.sample(state.generator.rng()).cloned() else {
            return Ok(None);
        };
        let testcase = if state.chance(25) {
            with_generated_call(state, &testcase)?
        } else {
            testcase.downgrade()
        };
        Ok(Some(((testcase, count), None)))
    }
}

/// `testcase` with a generated call in place of its last step. Such a call mostly meets guards that
/// other states or functions have passed.
fn with_generated_call(state: &mut FuzzState, testcase: &Testcase) -> Result<WeakTestcase> {
    let (mut probe, mut steps) = Probe::before_end(state, testcase, 1, CmpLog::Off)?;
    let FuzzState { generator, executor, .. } = &mut *probe.state;
    if let Some(call) = generator.call(executor.callables()) {
        steps = vec![Step::Call(call)];
        probe.run(&steps)?;
    }
    Ok(testcase.downgrade().with_end(steps))
}
