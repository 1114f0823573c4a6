//! Flips guards by solving their expressions, in the manner of SAGE and QSYM.
//!
//! The end of a testcase runs once under the expression tracer. Each guard of its last step whose
//! other outcome would be new goes to the solver, together with the path to it, and each solution
//! runs like any fuzzed sequence. A solution that the corpus has no reason to keep, such as one more
//! turn of a loop or a call that now reverts later, is traced in its turn.

mod targets;

use std::collections::VecDeque;

use alloy_primitives::map::HashSet;
use anyhow::Result;
use rand::seq::IndexedRandom;

use self::targets::{Target, Targets, Witness};
use super::probe::{MAX_VARIED_STEPS, Probe};
use super::queue::TestcaseQueue;
use super::{FuzzState, NewTestcase};
use crate::chain::{ExprTrace, GuardKind};
use crate::corpus::{Testcase, WeakTestcase};
use crate::feedback::{CmpLog, Covers, Novelty};
use crate::mutators::{SymbolicInputs, Technique};
use crate::sequence::Step;
use crate::symbolic::{Exprs, solve};

/// How many steps at the end of a testcase are traced, since an earlier one may have stored an input.
const TRACED_STEPS: [usize; 8] = [1, 1, 1, 2, 3, 5, MAX_VARIED_STEPS, 4 * MAX_VARIED_STEPS];
/// The most solutions that wait to be traced.
const MAX_PENDING: usize = 64;

#[derive(Default)]
pub(super) struct ConcolicStage {
    untraced: TestcaseQueue,
    /// Solutions to trace, the next one last.
    pending: VecDeque<Witness>,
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
        let next = if state.has(Technique::Expressions) { self.next(state)? } else { None };
        let Some(witness) = next else { return Ok(false) };
        let effort = state.effort;
        let (mut probe, steps) =
            Probe::before_end(state, &witness.0.upgrade(), witness.1, CmpLog::Off)?;
        let (trace, inputs) = trace(&mut probe, &steps)?;
        self.targets.note_tracing(probe.state.effort - effort);
        let (mut attempted, known) = (HashSet::<_>::default(), self.pending.len());
        for (index, target) in
            self.targets.in_trace(&trace, &steps, &probe.state.feedbacks).into_iter().rev()
        {
            let goal = !trace.guards[index].condition;
            let Some(budget) = self.targets.budget(&target).filter(|_| attempted.insert(goal))
            else {
                continue;
            };
            let effort = probe.state.effort;
            let attempt =
                solve(&trace.exprs, goal, &trace.path_to(index), budget, probe.state.rng());
            probe.state.effort += attempt.effort;
            let solution = probe.generator().with_inputs(&steps, &inputs, &attempt.changes);
            if let Some(mut solution) = solution.filter(|_| !attempt.changes.is_empty())
                && self.run(&mut probe, &mut solution, target, attempt.keeps_path)?
            {
                // The deepest guard's solution is traced first.
                self.pending.insert(known, (witness.0.with_end(solution), steps.len()));
            }
            let effort = probe.state.effort - effort;
            // A search that ends early costs little, and may go better along another path.
            self.targets.charge(
                target,
                effort,
                if attempt.keeps_path { effort } else { effort.max(budget / 4) },
            );
            self.targets.note_witness(target, &witness);
        }
        self.pending.drain(..self.pending.len().saturating_sub(MAX_PENDING));
        Ok(true)
    }

    /// What to trace: a new testcase, a solution, the way to an open target, or a random testcase.
    fn next(&mut self, state: &mut FuzzState) -> Result<Option<Witness>> {
        let new =
            if self.pending.is_empty() || state.chance(50) { self.untraced.pop() } else { None };
        if let Some(witness) =
            new.map(|new| (new.downgrade(), 1)).or_else(|| self.pending.pop_back())
        {
            return Ok(Some(witness));
        }
        let count = *TRACED_STEPS.choose(state.rng()).unwrap_or(&1);
        if state.chance(40)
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

    /// Runs a solution. Returns whether tracing it may lead further.
    fn run(
        &self,
        probe: &mut Probe,
        solution: &mut [Step],
        target: Target,
        keeps_path: bool,
    ) -> Result<bool> {
        probe.cmplog = match target.kind {
            GuardKind::Comparison(site) => CmpLog::All { tests: true, covers: Covers::Only(site) },
            _ => CmpLog::Off,
        };
        // The probe signs only its own copy, and a later trace must get past the signature too.
        probe.rewind();
        probe.state.sign_again(&mut solution[0])?;
        let result = probe.run(solution)?;
        let is_open = self.targets.is_open(&target, &probe.state.feedbacks);
        Ok(match target {
            Target { kind: GuardKind::Assertion, .. } => result.reverted && !keeps_path,
            Target { kind: GuardKind::Branch(_), turn: 1.., function: None } => keeps_path,
            Target { function: Some(_), .. } => result.reverted,
            Target { kind: GuardKind::Comparison(_), .. } if !is_open => true,
            _ => is_open && (result.reverted || !keeps_path),
        })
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

/// Runs `steps` under the expression tracer, and mostly the tests after them.
fn trace(probe: &mut Probe, steps: &[Step]) -> Result<(ExprTrace, SymbolicInputs)> {
    let mut exprs = Exprs::default();
    let (inputs, declared) = probe.generator().symbolic_steps(steps, &mut exprs);
    let with_tests = probe.state.chance(50);
    probe.rewind();
    let state = &mut *probe.state;
    state.executor.chain().trace_exprs(exprs);
    let ran = steps.iter().zip(declared).enumerate().try_for_each(|(number, (step, declared))| {
        state.executor.chain().declare_step(number, declared);
        state.push_unobserved(step, with_tests && number + 1 == steps.len())
    });
    let trace = state.executor.chain().take_expr_trace();
    state.effort += trace.instructions + 10 * trace.exprs.size() as u64;
    ran.map(|()| (trace, inputs))
}
