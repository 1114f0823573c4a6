//! One run under the expression tracer, and the attempts on its guards.

use anyhow::Result;
use rand::seq::IteratorRandom;

use super::targets::{Target, Targets, Witness};
use crate::chain::{ExprTrace, GuardKind};
use crate::feedback::{CmpLog, Covers};
use crate::mutators::SymbolicInputs;
use crate::sequence::Step;
use crate::stages::FuzzState;
use crate::stages::probe::Probe;
use crate::symbolic::{Exprs, solve};

pub struct Traced<'a> {
    /// Starts before `steps`.
    pub probe: Probe<'a>,
    pub steps: Vec<Step>,
    pub trace: ExprTrace,
    inputs: SymbolicInputs,
}

impl<'a> Traced<'a> {
    /// Traces the last steps of a testcase, and half the time the tests after them.
    pub fn new(state: &'a mut FuzzState, (testcase, count): &Witness) -> Result<Self> {
        let (probe, steps) = Probe::before_end(state, &testcase.upgrade(), *count, CmpLog::Off)?;
        let (state, mut exprs) = (&mut *probe.state, Exprs::default());
        let (inputs, declared) = state.generator.symbolic_steps(&steps, &mut exprs);
        let with_tests = state.chance(50);
        state.executor.chain().trace_exprs(exprs);
        let ran =
            steps.iter().zip(declared).enumerate().try_for_each(|(number, (step, declared))| {
                state.executor.chain().declare_step(number, declared);
                state.push_unobserved(step, with_tests && number + 1 == steps.len())
            });
        let trace = state.executor.chain().take_expr_trace();
        state.effort += 2 * trace.instructions + 10 * trace.exprs.size() as u64;
        ran.map(|()| Self { probe, steps, trace, inputs })
    }

    /// Tries to give the guard at `index` its other outcome, which is `target`. Returns steps that
    /// have run, if tracing them may lead further.
    pub fn attempt(
        &mut self,
        index: usize,
        target: Target,
        budget: u64,
        targets: &Targets,
    ) -> Result<Option<Vec<Step>>> {
        let (mut solution, keeps_path) = self.flip(index, budget);
        if !keeps_path
            && self.probe.state.chance(50)
            && let Some(earlier) = self.other_way_to(index)
            && let (Some(other), true) = self.flip(earlier, budget / 4)
        {
            solution = Some(other);
        }
        let Some(mut solution) = solution else { return Ok(None) };
        self.probe.cmplog = match target.kind {
            GuardKind::Comparison(site) => CmpLog::All { tests: true, covers: Covers::Only(site) },
            _ => CmpLog::Off,
        };
        // The probe signs only its own copy, and a later trace must get past the signature too.
        self.probe.rewind();
        self.probe.state.sign_again(&mut solution[0])?;
        let reverted = self.probe.run(&solution)?.reverted;
        let is_open = targets.is_open(&target, &self.probe.state.feedbacks);
        let leads_further = match target {
            Target { kind: GuardKind::Assertion, .. } => !keeps_path,
            Target { function: Some(_), .. } => {
                reverted && (keeps_path || self.probe.state.chance(70))
            }
            Target { kind: GuardKind::Branch(_), turn: 1.., .. } => keeps_path,
            // A flipped comparison adds no edge, so the corpus may not pass it on.
            Target { kind: GuardKind::Comparison(_), .. } if !is_open => true,
            _ => is_open && (reverted || !keeps_path),
        };
        Ok(leads_further.then_some(solution))
    }

    /// Steps in which the guard at `index` should have its other outcome, and whether they keep the
    /// path to it.
    fn flip(&mut self, index: usize, budget: u64) -> (Option<Vec<Step>>, bool) {
        let (goal, state) = (!self.trace.guards[index].condition, &mut *self.probe.state);
        let attempt =
            solve(&self.trace.exprs, goal, &self.trace.path_to(index), budget, state.rng());
        state.effort += attempt.effort;
        let solution = state.generator.with_inputs(&self.steps, &self.inputs, &attempt.changes);
        (solution.filter(|_| !attempt.changes.is_empty()), attempt.keeps_path)
    }

    /// An earlier branch on the inputs of the guard at `index`, whose other side is known to exist.
    /// Along another path the guard has another expression, as behind a clamp or a tier of fees.
    fn other_way_to(&mut self, index: usize) -> Option<usize> {
        let (ExprTrace { guards, exprs, .. }, state) = (&self.trace, &mut *self.probe.state);
        let branches = (0..index).filter(|&earlier| {
            matches!(guards[earlier].kind, GuardKind::Branch(edge) if state.feedbacks.edges.is_covered(edge ^ 1))
                && exprs.share_inputs(guards[earlier].condition.expr, guards[index].condition.expr)
        });
        branches.choose(state.generator.rng())
    }
}
