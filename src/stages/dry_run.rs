//! Runs steps only to see what their calls do. No test follows them, and no feedback learns from them.

use alloy_primitives::U256;
use anyhow::Result;
use itertools::Itertools;

use super::state::{Cursor, STEP_EFFORT};
use super::{FuzzState, RunOptions};
use crate::chain::{Chain, Checkpoint, Location};
use crate::executor::Execution;
use crate::sequence::Step;

/// How many times longer a call takes without shortcuts.
const INTERPRETER_COST: u64 = 3;

/// A dry run, which is undone when it [ends](Self::end).
pub(super) struct DryRun<'a> {
    state: &'a mut FuzzState,
    start: Cursor,
    steps: Vec<&'a Step>,
    has_findings: bool,
}

impl<'a> DryRun<'a> {
    /// Begins where the state's sequence ends.
    pub fn new(state: &'a mut FuzzState) -> Self {
        state.executor.chain().observers().log_none();
        Self { start: state.cursor(), state, steps: Vec::new(), has_findings: false }
    }

    /// Runs `step`, and hands the chain to `inspect`. The edges of calls that a cache answers are
    /// seen only without `shortcuts`.
    pub fn step<T>(
        &mut self,
        step: &'a Step,
        shortcuts: bool,
        inspect: impl FnOnce(&mut Chain, &Execution) -> T,
    ) -> Result<T> {
        let FuzzState { executor, budget, effort, work, .. } = &mut *self.state;
        budget.begin_step();
        executor.chain().set_shortcuts(shortcuts);
        let execution = executor.execute(step);
        self.has_findings |= executor.findings().len() > 0;
        self.steps.push(step);
        let chain = executor.chain();
        chain.set_shortcuts(true);
        let execution = execution?;
        let seen = inspect(chain, &execution);
        let branches: u64 = chain.observers().edges().map(|(_, count)| u64::from(count)).sum();
        chain.observers().clear();
        *effort += STEP_EFFORT + branches * if shortcuts { 1 } else { INTERPRETER_COST };
        *work += execution.work();
        Ok(seen)
    }

    /// Undoes the steps. If a call failed, they are evaluated too, which reports the failure.
    pub fn end(self) -> Result<()> {
        self.state.return_to(&self.start);
        if self.has_findings {
            for step in self.steps {
                self.state.push(step.clone(), RunOptions::FUZZ)?;
            }
            self.state.return_to(&self.start);
        }
        Ok(())
    }
}

/// The cells that hold other values than at `before`, with the values that they held. A lock that
/// was set and cleared is not among them.
pub(super) fn changed_cells(
    chain: &Chain,
    before: Checkpoint,
) -> impl Iterator<Item = (Location, U256)> {
    let first_writes = chain.writes_since(before).unique_by(|(cell, ..)| *cell);
    first_writes.filter(|(_, old, new)| old != new).map(|(cell, old, _)| (cell, old))
}

/// A dry run of one step.
pub(super) fn dry_run<T>(
    state: &mut FuzzState,
    step: &Step,
    inspect: impl FnOnce(&mut Chain, &Execution) -> T,
) -> Result<T> {
    let mut run = DryRun::new(state);
    let seen = run.step(step, true, inspect)?;
    run.end().map(|()| seen)
}
