//! Runs variations of the same few steps, each from the same state, for the solver and for climbing.

use anyhow::Result;

use super::state::{Cursor, StepResult};
use super::{FuzzState, RunOptions};
use crate::chain::Comparison;
use crate::corpus::Testcase;
use crate::feedback::CmpLog;
use crate::mutators::Generator;
use crate::sequence::Step;

/// The most steps at the end of a testcase that are varied together.
pub(super) const MAX_VARIED_STEPS: usize = 12;

/// Runs steps from where the state's sequence ends, and returns there when dropped. What the steps
/// find is kept like any other find.
pub(super) struct Probe<'a> {
    pub state: &'a mut FuzzState,
    start: Cursor,
    pub cmplog: CmpLog,
}

impl<'a> Probe<'a> {
    /// A probe whose runs log the comparisons of their last step as `cmplog` says.
    pub fn new(state: &'a mut FuzzState, cmplog: CmpLog) -> Self {
        Self { start: state.cursor(), state, cmplog }
    }

    /// A probe that starts before the last `count` steps of `testcase`, with those steps.
    pub fn before_end(
        state: &'a mut FuzzState,
        testcase: &Testcase,
        count: usize,
        cmplog: CmpLog,
    ) -> Result<(Self, Vec<Step>)> {
        if count <= 1 {
            state.resume(testcase, RunOptions::FUZZ)?;
            return Ok((Self::new(state, cmplog), vec![testcase.input.last.clone()]));
        }
        let mut steps = testcase.input.steps();
        let varied = steps.split_off(steps.len().saturating_sub(count));
        state.run(&steps, RunOptions::FUZZ)?;
        Ok((Self::new(state, cmplog), varied))
    }

    /// Runs `steps`, of which there must be at least one. Returns the result of the last.
    pub fn run(&mut self, steps: &[Step]) -> Result<StepResult> {
        self.rewind();
        let (last, earlier) = steps.split_last().expect("a probe varies some step");
        for step in earlier {
            let step = self.state.signed(step)?.into_owned();
            self.state.push(step, RunOptions::FUZZ)?;
        }
        let last = self.state.signed(last)?;
        self.state.evaluate(&last, RunOptions { cmplog: self.cmplog, ..RunOptions::FUZZ })
    }

    /// Undoes the last run.
    pub fn rewind(&mut self) {
        self.state.return_to(&self.start);
    }

    /// The comparisons of the last run's last step.
    pub fn comparisons(&self) -> &[Comparison] {
        &self.state.feedbacks.comparisons
    }

    /// From now on, logs only the first `count` comparisons of a step.
    pub fn limit_comparisons(&mut self, count: usize) {
        self.state.executor.chain().observers().limit_comparisons(count);
    }

    pub fn generator(&mut self) -> &mut Generator {
        &mut self.state.generator
    }
}

impl Drop for Probe<'_> {
    fn drop(&mut self) {
        self.rewind();
        self.limit_comparisons(usize::MAX);
    }
}
