//! Executes sequences on a subject, reusing the prefix that it has already run.

use super::{Footprint, Outcome, Subject, Verdict};
use crate::sequence::Step;

/// Why the search cannot go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    Limit,
    Interrupted,
}

/// Drives a subject for one slice.
pub(super) struct Runner<'a> {
    pub subject: &'a mut dyn Subject,
    /// The work done so far.
    pub gas: u64,
    /// The verdict before any step.
    pub initial: Verdict,
    reuse_prefixes: bool,
    path: Vec<Step>,
    outcomes: Vec<Outcome>,
}

impl<'a> Runner<'a> {
    pub fn new(subject: &'a mut dyn Subject, reuse_prefixes: bool) -> Result<Self, Stop> {
        let (path, outcomes) = Default::default();
        let initial = Verdict::Absent;
        let mut runner = Self { subject, gas: 0, initial, reuse_prefixes, path, outcomes };
        runner.restart()?;
        Ok(runner)
    }

    /// Forgets the path, so that the next run starts from a clean state.
    pub fn restart(&mut self) -> Result<(), Stop> {
        self.path.clear();
        self.outcomes.clear();
        self.initial = self.subject.restart();
        self.check_interrupt()
    }

    /// Executes `steps` up to the first that shows the failure, and stays in that state.
    pub fn run(&mut self, steps: &[Step]) -> Result<Vec<Outcome>, Stop> {
        let shared = self.path.iter().zip(steps).take_while(|(old, new)| old == new).count();
        self.rewind(if self.reuse_prefixes { shared } else { 0 });
        for step in &steps[self.path.len()..] {
            if self.initial == Verdict::Same || shows_failure(&self.outcomes) {
                break;
            }
            self.push(step, None)?;
        }
        Ok(self.outcomes.clone())
    }

    /// Executes `steps` from the state after set-up, and tells what each touched.
    pub fn trace(&mut self, steps: &[Step]) -> Result<Vec<Footprint>, Stop> {
        self.rewind(0);
        steps.iter().map(|step| self.trace_next(step)).collect()
    }

    /// Executes one more step, and tells what it touched.
    pub fn trace_next(&mut self, step: &Step) -> Result<Footprint, Stop> {
        let mut footprint = Footprint::default();
        self.push(step, Some(&mut footprint))?;
        Ok(footprint)
    }

    pub fn check_interrupt(&self) -> Result<(), Stop> {
        if self.subject.interrupted() { Err(Stop::Interrupted) } else { Ok(()) }
    }

    fn rewind(&mut self, depth: usize) {
        // A trace may have gone on past the failure.
        let failure = self.outcomes.iter().position(|outcome| outcome.verdict == Verdict::Same);
        let depth = failure.map_or(depth, |index| depth.min(index + 1));
        if depth < self.path.len() {
            self.subject.rewind(depth);
            self.path.truncate(depth);
            self.outcomes.truncate(depth);
        }
    }

    fn push(&mut self, step: &Step, footprint: Option<&mut Footprint>) -> Result<(), Stop> {
        let outcome = self.subject.execute(step, footprint);
        self.gas = self.gas.saturating_add(outcome.gas);
        self.path.push(step.clone());
        self.outcomes.push(outcome);
        self.check_interrupt()
    }
}

/// Whether the last of `outcomes` is the failure.
pub(super) fn shows_failure(outcomes: &[Outcome]) -> bool {
    outcomes.last().is_some_and(|outcome| outcome.verdict == Verdict::Same)
}
