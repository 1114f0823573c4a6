//! Lets solving and climbing run their experiments on a worker's chain.

use std::ops::Range;

use anyhow::Result;

use super::trial::{Cursor, Logging, Trial};
use crate::chain::Comparison;
use crate::generate::{Generator, Lab};
use crate::sequence::Step;

/// Experiments that start where the trial's sequence ends. Their finds are kept like any others.
pub(super) struct Bench<'a> {
    pub trial: &'a mut Trial,
    start: Cursor,
    logging: Logging,
    logging_before: Logging,
    reverted: bool,
}

impl<'a> Bench<'a> {
    pub fn new(trial: &'a mut Trial, logging: Logging) -> Self {
        Self {
            start: trial.cursor(),
            logging,
            logging_before: trial.logging,
            reverted: false,
            trial,
        }
    }

    /// Has the outcomes of these comparison sites count as seen.
    pub fn noting(self, sites: Range<u32>) -> Self {
        self.trial.noted = sites;
        self
    }
}

impl Lab for Bench<'_> {
    fn run(&mut self, steps: &[Step]) -> Result<()> {
        self.trial.return_to(&self.start);
        let Some((last, earlier)) = steps.split_last() else { return Ok(()) };
        self.trial.logging = Logging::Off;
        for step in earlier {
            self.trial.step(step.clone())?;
        }
        self.trial.logging = self.logging;
        self.reverted = self.trial.attempt(last)?.reverted;
        Ok(())
    }

    fn comparisons(&self) -> &[Comparison] {
        &self.trial.logged
    }

    fn limit_comparisons(&mut self, count: usize) {
        self.trial.runner.chain().probes().limit_comparisons(count);
    }

    fn reverted(&self) -> bool {
        self.reverted
    }

    fn generator(&mut self) -> &mut Generator {
        &mut self.trial.generator
    }
}

impl Drop for Bench<'_> {
    fn drop(&mut self) {
        self.trial.return_to(&self.start);
        self.limit_comparisons(usize::MAX);
        (self.trial.logging, self.trial.noted) = (self.logging_before, 0..0);
    }
}
