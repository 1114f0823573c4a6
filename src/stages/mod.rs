//! One worker's search. Each stage makes sequences in its own manner and runs them on a
//! [`FuzzState`], which keeps what the feedbacks find interesting.
//!
//! In: the state, with its corpus and its share of the call limit. Out: new testcases, unconfirmed
//! failures and higher values, which gather in the state's [`Discoveries`].
//!
//! Stages draw only from the state's random numbers, and share out effort by gas and branches and
//! never by time. So one worker with one seed repeats its campaign.

mod audit;
mod budget;
mod cmplog;
mod concolic;
mod dry_run;
mod early;
pub mod full_run;
mod function_stats;
mod havoc;
mod hill_climb;
mod keys;
mod long_arrays;
mod payloads;
mod prerequisites;
mod probe;
mod queue;
mod reentry;
mod scheduler;
mod seeds;
mod signing;
mod solvers;
mod splice;
mod state;
mod trim;
mod ways;

use anyhow::Result;
use rand::RngExt;

pub use self::audit::AuditStage;
pub use self::budget::{CallBudget, LimitReached, Stats, Totals};
pub use self::early::EarlyStage;
use self::full_run::FullRunStage;
pub use self::function_stats::{FunctionCounters, FunctionStats, RevertStats};
use self::keys::KeyStage;
use self::prerequisites::PrerequisiteStage;
use self::reentry::ReentryStage;
use self::scheduler::StageScheduler;
use self::seeds::SeedStage;
use self::solvers::Solvers;
pub use self::state::{Discoveries, FuzzState, NewTestcase, RunOptions};
use self::trim::TrimStage;
pub use self::ways::WayStage;
use crate::mutators::Technique;

/// One worker's stages, and the choice of which goes next.
#[derive(Default)]
pub struct Stages {
    full_runs: Option<FullRunStage>,
    seeds: Option<SeedStage>,
    solvers: Solvers,
    keys: Option<KeyStage>,
    trim: TrimStage,
    prerequisites: PrerequisiteStage,
    reentry: ReentryStage,
    scheduler: StageScheduler,
}

impl Stages {
    pub fn new(state: &FuzzState) -> Self {
        Self {
            full_runs: FullRunStage::new(state),
            seeds: SeedStage::new(state),
            keys: KeyStage::new(state),
            ..Self::default()
        }
    }

    /// Tells the stages of a testcase that the corpus has gained.
    pub fn on_testcase(&mut self, state: &mut FuzzState, new: &NewTestcase) {
        self.on_adopted(state, new);
        self.solvers.enqueue(state, new);
        self.keys.iter_mut().for_each(|keys| keys.enqueue(new));
    }

    /// The same for another worker's testcase, whose guards and keys that worker sees to.
    pub fn on_adopted(&mut self, state: &mut FuzzState, new: &NewTestcase) {
        state.signing.enqueue(new);
        self.prerequisites.enqueue(new);
    }

    /// Makes one of forge's `runs`, which the limit on guided calls does not cover. Returns whether
    /// any was left.
    pub fn perform_owed_run(&mut self, state: &mut FuzzState) -> Result<bool> {
        self.full_runs.as_mut().map_or(Ok(false), |full_runs| full_runs.perform_owed(state))
    }

    /// Performs one stage: one sequence, or one series of probes.
    pub fn perform(&mut self, state: &mut FuzzState) -> Result<()> {
        if let Some(full_runs) = &mut self.full_runs
            && full_runs.perform(state)?
        {
            return Ok(());
        }
        if let Some(keys) = &mut self.keys
            && keys.perform(state)?
        {
            return Ok(());
        }
        if let Some(seeds) = &mut self.seeds
            && seeds.perform(state)?
        {
            return Ok(());
        }
        if signing::perform(state)? {
            return Ok(());
        }
        let (effort, finds) = (state.effort, state.finds);
        let solved = self.scheduler.is_solver_due() && self.solvers.perform(state)?;
        if !solved
            && !self.trim.perform(state)?
            && !self.prerequisites.perform(state)?
            && !self.reentry.perform(state)?
        {
            explore(state)?;
        }
        self.scheduler.record(solved, state.effort - effort, state.finds - finds);
        Ok(())
    }
}

/// Performs one of the stages that mutate at random.
fn explore(state: &mut FuzzState) -> Result<()> {
    if state.uses(Technique::Climbing, 20) && hill_climb::perform(state)? {
        return Ok(());
    }
    if payloads::is_due(state) && payloads::perform(state)? {
        return Ok(());
    }
    match state.rng().random_range(0..100u8) {
        _ if state.corpus.is_empty() => havoc::from_initial_state(state),
        0..8 => havoc::from_initial_state(state),
        8..20 => splice::perform(state),
        _ => havoc::from_testcase(state),
    }
}
