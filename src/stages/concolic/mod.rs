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
        let is_new_due = !self.untraced.is_empty() && state.chance(50);
        let (witness, pursuit) = match self.pending.pop_back_if(|_| !is_new_due) {
            Some((witness, pursuit)) => (Some(witness), Some(pursuit)),
            None => (self.draw(state)?, None),
        };
        let Some(witness) = witness else { return Ok(false) };
        let effort = state.effort;
        let mut traced = Traced::new(state, &witness)?;
        let tracing = traced.probe.state.effort - effort;
        self.targets.note_tracing(tracing, pursuit.map(|it| it.target));

        let (mut attempted, known) = (HashSet::<_>::default(), self.pending.len());
        for (index, target) in self
            .targets
            .in_trace(&traced.trace, &traced.steps, &traced.probe.state.feedbacks)
            .into_iter()
            .rev()
        {
            let repair = pursuit
                .filter(|it| traced.trace.blocker == Some(index) && it.repairs < MAX_REPAIRS);
            let pursuit = repair.map_or(Pursuit { target, repairs: 0 }, |it| Pursuit {
                repairs: it.repairs + 1,
                ..it
            });
            if (repair.is_none() && !self.targets.is_due(&target))
                || !attempted.insert(traced.trace.guards[index].condition)
            {
                continue;
            }
            let effort = traced.probe.state.effort;
            let budget = self.targets.budget(&pursuit.target);
            if let Some(solution) = traced.attempt(index, target, budget, &self.targets)? {
                // The deepest guard's solution is traced first.
                self.pending
                    .insert(known, ((witness.0.with_end(solution), traced.steps.len()), pursuit));
            }
            self.targets.charge(pursuit.target, traced.probe.state.effort - effort);
            self.targets.note_witness(target, &witness);
        }
        self.pending.drain(..self.pending.len().saturating_sub(MAX_PENDING));
        Ok(true)
    }

    /// A new testcase, or else the way to an open target or a random testcase.
    fn draw(&mut self, state: &mut FuzzState) -> Result<Option<Witness>> {
        if let Some(new) = self.untraced.pop() {
            return Ok(Some((new.downgrade(), 1)));
        }
        let count = *TRACED_STEPS.choose(state.rng()).unwrap_or(&1);
        if state.chance(50)
            && let Some((testcase, least)) =
                self.targets.witness(&state.feedbacks, state.generator.rng())
        {
            return Ok(Some((testcase, if state.chance(50) { least } else { count })));
        }
        let Some(testcase) = state.corpus.sample(state.generator.rng()).cloned() else {
            return Ok(None);
        };
        let testcase = if state.chance(25) {
            with_generated_call(state, &testcase)?
        } else {
            testcase.downgrade()
        };
        Ok(Some((testcase, count)))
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
