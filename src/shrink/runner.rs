//! Executes candidates on a subject, reusing the prefix shared with the previous candidate.

use super::{Score, ScoredStep, StepFootprint, Subject};
use crate::sequence::Step;

/// Why shrinking cannot go on: the limit on candidates is reached, or the subject interrupts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Abort {
    Limit,
    Interrupted,
}

/// Drives a subject for one slice.
pub(super) struct CandidateRunner<'a> {
    pub subject: &'a mut dyn Subject,
    /// The gas spent in this slice.
    pub gas: u64,
    /// The score of the state after set-up.
    pub initial: Score,
    reuse_prefixes: bool,
    /// The steps that the subject has executed since its last restart.
    executed: Vec<Step>,
    results: Vec<ScoredStep>,
}

impl<'a> CandidateRunner<'a> {
    pub fn new(subject: &'a mut dyn Subject, reuse_prefixes: bool) -> Result<Self, Abort> {
        let (executed, results) = Default::default();
        let initial = Score::Absent;
        let mut runner = Self { subject, gas: 0, initial, reuse_prefixes, executed, results };
        runner.restart()?;
        Ok(runner)
    }

    /// Restarts the subject, so that the next run reuses nothing.
    pub fn restart(&mut self) -> Result<(), Abort> {
        self.executed.clear();
        self.results.clear();
        self.initial = self.subject.restart();
        self.check_interrupt()
    }

    /// Executes `steps` up to the first that shows the failure, and leaves the subject there.
    pub fn run(&mut self, steps: &[Step]) -> Result<Vec<ScoredStep>, Abort> {
        let shared = self.executed.iter().zip(steps).take_while(|(old, new)| old == new).count();
        self.rewind(if self.reuse_prefixes { shared } else { 0 });
        for step in &steps[self.executed.len()..] {
            if self.initial == Score::Reproduced || shows_failure(&self.results) {
                break;
            }
            self.push(step, None)?;
        }
        Ok(self.results.clone())
    }

    /// Executes all of `steps` from the state after set-up, and returns their footprints.
    pub fn footprints(&mut self, steps: &[Step]) -> Result<Vec<StepFootprint>, Abort> {
        self.rewind(0);
        steps.iter().map(|step| self.next_footprint(step)).collect()
    }

    /// Executes one more step, and returns its footprint.
    pub fn next_footprint(&mut self, step: &Step) -> Result<StepFootprint, Abort> {
        let mut footprint = StepFootprint::default();
        self.push(step, Some(&mut footprint))?;
        Ok(footprint)
    }

    pub fn check_interrupt(&self) -> Result<(), Abort> {
        if self.subject.interrupted() { Err(Abort::Interrupted) } else { Ok(()) }
    }

    fn rewind(&mut self, depth: usize) {
        // A run for footprints may have continued past the failure, where `run` must stop.
        let failure = self.results.iter().position(|result| result.score == Score::Reproduced);
        let depth = failure.map_or(depth, |index| depth.min(index + 1));
        if depth < self.executed.len() {
            self.subject.rewind(depth);
            self.executed.truncate(depth);
            self.results.truncate(depth);
        }
    }

    fn push(&mut self, step: &Step, footprint: Option<&mut StepFootprint>) -> Result<(), Abort> {
        let result = self.subject.execute(step, footprint);
        self.gas = self.gas.saturating_add(result.gas);
        self.executed.push(step.clone());
        self.results.push(result);
        self.check_interrupt()
    }
}

/// Whether the last step showed the failure.
pub(super) fn shows_failure(results: &[ScoredStep]) -> bool {
    results.last().is_some_and(|result| result.score == Score::Reproduced)
}
