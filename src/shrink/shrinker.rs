//! The shrinking of one failure, in slices.

use std::sync::Arc;

use super::context::{ShrinkContext, ShrinkState};
use super::schedule::PassSchedule;
use super::{Abort, Score, ShrinkStage, Subject};
use crate::sequence::{Catalog, Step};

#[derive(Clone, Copy, Debug)]
pub struct ShrinkOptions {
    /// The most candidates to execute. With 0 the sequence stays as found.
    pub limit: u64,
    /// Seeds the random stage.
    pub seed: u64,
    /// Whether execution is deterministic, so that executed prefixes and results can be reused.
    /// Must be off where calls can run commands or write files.
    pub reuse: bool,
    pub last_stage: ShrinkStage,
}

impl Default for ShrinkOptions {
    fn default() -> Self {
        Self { limit: 5_000, seed: 0, reuse: true, last_stage: ShrinkStage::Automaton }
    }
}

/// Where a slice left off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShrinkStatus {
    /// The gas is spent, and there is more to try.
    Paused,
    /// The subject asked to stop. Another slice may follow.
    Interrupted,
    Done(ShrinkEnd),
}

/// Why shrinking is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShrinkEnd {
    /// No pass of the selected stages improves the result.
    Minimal,
    /// The limit on candidates was reached.
    Limit,
    /// The input or the result did not fail from a clean state. The best sequence is the input.
    NotReproducible,
}

/// Shrinks one failing sequence. A shrinker holds no chain state, so each slice may run on another
/// thread, against any equivalent subject.
#[derive(Debug)]
pub struct Shrinker {
    catalog: Arc<Catalog>,
    state: ShrinkState,
    schedule: PassSchedule,
    ending: Option<ShrinkEnd>,
    gas: u64,
}

impl Shrinker {
    /// Starts from `steps`, a prefix of which shows the failure or reaches the value to keep.
    pub fn new(catalog: Arc<Catalog>, steps: Vec<Step>, options: ShrinkOptions) -> Self {
        Self {
            catalog,
            state: ShrinkState::new(steps, options),
            schedule: PassSchedule::default(),
            ending: (options.limit == 0).then_some(ShrinkEnd::Limit),
            gas: 0,
        }
    }

    /// Runs one slice, until about `gas_budget` is spent. The current step of a pass always
    /// finishes, so every slice makes progress and may overspend; [`Self::gas`] has the total.
    pub fn advance(&mut self, subject: &mut dyn Subject, gas_budget: u64) -> ShrinkStatus {
        if let Some(ending) = self.ending {
            return ShrinkStatus::Done(ending);
        }
        let Ok(mut cx) = ShrinkContext::new(&mut self.state, &self.catalog, subject) else {
            return ShrinkStatus::Interrupted;
        };
        let status =
            work(&mut self.schedule, &mut cx, gas_budget).unwrap_or(ShrinkStatus::Interrupted);
        self.gas = self.gas.saturating_add(cx.runner.gas);
        if let ShrinkStatus::Done(ending) = status {
            self.end(ending);
        }
        status
    }

    /// The smallest sequence so far that was seen to fail; at first, the input.
    pub fn best(&self) -> &[Step] {
        &self.state.best
    }

    pub fn executed(&self) -> u64 {
        self.state.executed
    }

    /// The gas spent by all slices.
    pub fn gas(&self) -> u64 {
        self.gas
    }

    fn end(&mut self, ending: ShrinkEnd) {
        self.ending = Some(ending);
        self.schedule = PassSchedule::default();
        self.state.release();
        if ending == ShrinkEnd::NotReproducible {
            self.state.best = std::mem::take(&mut self.state.original);
        }
    }
}

/// Runs passes until `gas` is spent or shrinking ends. Replays the input and the result.
fn work(
    schedule: &mut PassSchedule,
    cx: &mut ShrinkContext,
    gas: u64,
) -> Result<ShrinkStatus, Abort> {
    if cx.state.best_score == Score::Absent && !cx.replay()? {
        return Ok(ShrinkStatus::Done(ShrinkEnd::NotReproducible));
    }
    let ending = loop {
        match schedule.step(cx) {
            Ok(true) if cx.runner.gas >= gas => return Ok(ShrinkStatus::Paused),
            Ok(true) => cx.runner.check_interrupt()?,
            Ok(false) => break ShrinkEnd::Minimal,
            Err(Abort::Limit) => break ShrinkEnd::Limit,
            Err(Abort::Interrupted) => return Err(Abort::Interrupted),
        }
    };
    Ok(ShrinkStatus::Done(if cx.replay()? { ending } else { ShrinkEnd::NotReproducible }))
}
