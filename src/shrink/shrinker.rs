//! The shrinking of one failure, in slices.

use std::sync::Arc;

use super::runner::Stop;
use super::schedule::Schedule;
use super::search::{Record, Search};
use super::{Stage, Subject, Verdict};
use crate::sequence::{Catalog, Step};

/// How to shrink.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The most candidates to execute. With 0 the sequence stays as found.
    pub limit: u64,
    /// Seeds the random stage.
    pub seed: u64,
    /// Whether equal steps give equal outcomes, so that prefixes and results can be reused.
    /// Turn it off where calls can run commands or write files.
    pub reuse: bool,
    /// The last stage to run.
    pub last_stage: Stage,
}

impl Default for Options {
    fn default() -> Self {
        Self { limit: 5_000, seed: 0, reuse: true, last_stage: Stage::Automaton }
    }
}

/// Where a slice left off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The gas is spent, and there is more to try.
    Paused,
    /// The subject asked to stop. Another slice may follow.
    Interrupted,
    /// Shrinking is over.
    Done(Ending),
}

/// Why shrinking is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// No move of the selected stages improves the result.
    Minimal,
    /// The limit on candidates was reached.
    Limit,
    /// The input or the result did not fail from a clean state. The best sequence is the input.
    NotReproducible,
}

/// Shrinks one failing sequence. It holds no chain state, so slices may run on any thread and
/// against any equivalent subject. The result does not depend on the size of the slices.
#[derive(Debug)]
pub struct Shrinker {
    record: Record,
    schedule: Schedule,
    ending: Option<Ending>,
    gas: u64,
}

impl Shrinker {
    /// Starts from `steps`, a prefix of which shows the failure or reaches the value to keep.
    pub fn new(catalog: Arc<Catalog>, steps: Vec<Step>, options: Options) -> Self {
        Self {
            record: Record::new(catalog, steps, options),
            schedule: Schedule::default(),
            ending: (options.limit == 0).then_some(Ending::Limit),
            gas: 0,
        }
    }

    /// Works until about `gas_budget` is spent. The piece of work under way is finished first, so
    /// every slice makes progress; [`Self::gas`] tells what it really took.
    pub fn advance(&mut self, subject: &mut dyn Subject, gas_budget: u64) -> Progress {
        if self.ending.is_none() {
            let catalog = self.record.catalog.clone();
            let slice = Search::new(&mut self.record, &catalog, subject).and_then(|mut search| {
                let ending = work(&mut self.schedule, &mut search, gas_budget);
                self.gas = self.gas.saturating_add(search.runner.gas);
                ending
            });
            let Ok(ending) = slice else { return Progress::Interrupted };
            if let Some(ending) = ending {
                self.end(ending);
            }
        }
        self.ending.map_or(Progress::Paused, Progress::Done)
    }

    /// The smallest sequence so far that was seen to fail; at first, the input.
    pub fn best(&self) -> &[Step] {
        &self.record.best
    }

    /// How many candidates were executed.
    pub fn executed(&self) -> u64 {
        self.record.executed
    }

    /// The gas spent by all slices.
    pub fn gas(&self) -> u64 {
        self.gas
    }

    fn end(&mut self, ending: Ending) {
        self.ending = Some(ending);
        self.schedule = Schedule::default();
        self.record.release();
        if ending == Ending::NotReproducible {
            self.record.best = std::mem::take(&mut self.record.original);
            self.record.bar = Verdict::Absent;
        }
    }
}

fn work(schedule: &mut Schedule, search: &mut Search, gas: u64) -> Result<Option<Ending>, Stop> {
    if search.record.bar == Verdict::Absent && !search.replay()? {
        return Ok(Some(Ending::NotReproducible));
    }
    let ending = loop {
        match schedule.step(search) {
            Ok(true) if search.runner.gas >= gas => return Ok(None),
            Ok(true) => search.runner.check_interrupt()?,
            Ok(false) => break Ending::Minimal,
            Err(Stop::Limit) => break Ending::Limit,
            Err(Stop::Interrupted) => return Err(Stop::Interrupted),
        }
    };
    Ok(Some(if search.replay()? { ending } else { Ending::NotReproducible }))
}
