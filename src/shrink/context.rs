//! Evaluates candidates and keeps the best sequence.

use std::rc::Rc;
use std::sync::Arc;

use alloy_primitives::{Address, I256};
use itertools::{Itertools, chain};

use super::cache::ResultCache;
use super::links::{self, IdLink};
use super::runner::{Abort, CandidateRunner, shows_failure};
use super::{Score, ScoredStep, ShrinkOptions, StepFootprint, Subject};
use crate::sequence::{Catalog, Step, compare};

/// The gas charged per step for building a candidate, so that a slice of cache hits ends too.
const GAS_PER_STEP: u64 = 100;

/// The state of shrinking that is kept from one slice to the next.
#[derive(Debug, Default)]
pub(super) struct ShrinkState {
    pub options: ShrinkOptions,
    pub original: Vec<Step>,
    pub best: Vec<Step>,
    /// The result of each step of `best`.
    pub results: Vec<ScoredStep>,
    /// The score of `best`, which a candidate must reach. `Absent` until the input is replayed.
    pub best_score: Score,
    /// How many times `best` has changed.
    pub improvements: u64,
    /// How many candidates were executed.
    pub executed: u64,
    /// The ids passed between the calls of `best`, as of the last run for footprints.
    links: Vec<IdLink>,
    /// The footprints of `best`, once a pass has asked for them.
    footprints: Option<Arc<[StepFootprint]>>,
    cache: ResultCache,
}

/// What a pass works with during one slice: the best sequence, and the means to try candidates.
pub(super) struct ShrinkContext<'a> {
    pub state: &'a mut ShrinkState,
    pub runner: CandidateRunner<'a>,
    pub catalog: &'a Catalog,
    /// The configured senders and those of the original sequence, lowest first.
    pub senders: Rc<[Address]>,
}

impl ShrinkState {
    pub fn new(steps: Vec<Step>, options: ShrinkOptions) -> Self {
        Self { options, original: steps.clone(), best: steps, ..Self::default() }
    }

    /// Frees the caches, which a finished shrinker no longer needs.
    pub fn release(&mut self) {
        self.cache = ResultCache::default();
        self.footprints = None;
    }
}

impl<'a> ShrinkContext<'a> {
    pub fn new(
        state: &'a mut ShrinkState,
        catalog: &'a Catalog,
        subject: &'a mut dyn Subject,
    ) -> Result<Self, Abort> {
        let used = state.original.iter().filter_map(Step::call).map(|call| call.sender);
        let senders = chain(subject.senders(), used).sorted().dedup().collect();
        let runner = CandidateRunner::new(subject, state.options.reuse)?;
        Ok(Self { state, runner, catalog, senders })
    }

    pub fn best(&self) -> &[Step] {
        &self.state.best
    }

    /// Runs the best sequence from a clean state. Returns whether it still reaches the best score.
    pub fn replay(&mut self) -> Result<bool, Abort> {
        self.runner.restart()?;
        let steps = self.best().to_vec();
        let results = self.run(&steps)?;
        Ok(self.judge(&steps, &steps, results))
    }

    /// Evaluates `candidate` if it is smaller than the best sequence, first with its ids repaired
    /// (see [`links`]). Returns whether the best sequence improved.
    pub fn attempt(&mut self, candidate: &[Step]) -> Result<bool, Abort> {
        let improvements = self.state.improvements;
        if let Some([relinked, ranked]) = self.relink(candidate)? {
            self.query_as(&relinked, &ranked)?;
        }
        if self.state.improvements == improvements && self.is_smaller(candidate) {
            self.query(candidate)?;
        }
        Ok(self.state.improvements != improvements)
    }

    /// Tries the best sequence as changed by `edit`.
    pub fn attempt_edit(&mut self, edit: impl FnOnce(&mut Vec<Step>)) -> Result<bool, Abort> {
        let mut candidate = self.best().to_vec();
        edit(&mut candidate);
        self.attempt(&candidate)
    }

    /// Whether a prefix of `steps` reaches the best score, answered from the cache if possible. A
    /// prefix that improves on the best sequence replaces it.
    pub fn query(&mut self, steps: &[Step]) -> Result<bool, Abort> {
        self.query_as(steps, steps)
    }

    /// Like [`Self::query`], but `ranked` stands for `steps` in comparisons with the best sequence.
    fn query_as(&mut self, steps: &[Step], ranked: &[Step]) -> Result<bool, Abort> {
        self.runner.check_interrupt()?;
        self.charge(steps.len());
        let mut results = self.state.cache.known(steps);
        if results.len() < steps.len() && !shows_failure(&results) {
            results = self.execute(steps)?;
        }
        Ok(self.judge(steps, ranked, results))
    }

    /// Like [`Self::query`], but always executes, and so leaves the subject in the final state.
    pub fn visit(&mut self, steps: &[Step]) -> Result<bool, Abort> {
        let results = self.execute(steps)?;
        Ok(self.judge(steps, steps, results))
    }

    fn execute(&mut self, steps: &[Step]) -> Result<Vec<ScoredStep>, Abort> {
        if self.state.executed >= self.state.options.limit {
            return Err(Abort::Limit);
        }
        let results = self.run(steps)?;
        self.state.executed += 1;
        Ok(results)
    }

    /// Charges the slice for handling `steps` steps without executing them.
    pub fn charge(&mut self, steps: usize) {
        self.runner.gas = self.runner.gas.saturating_add(GAS_PER_STEP * steps as u64);
    }

    pub fn is_smaller(&self, candidate: &[Step]) -> bool {
        compare(self.catalog, candidate, self.best()).is_lt()
    }

    /// What each step of the best sequence touches.
    pub fn footprints(&mut self) -> Result<Arc<[StepFootprint]>, Abort> {
        let state = &mut *self.state;
        if let Some(footprints) = &state.footprints {
            return Ok(footprints.clone());
        }
        let footprints: Arc<[_]> = self.runner.footprints(&state.best)?.into();
        state.links = links::find(self.catalog, &state.best, &footprints);
        state.footprints = Some(footprints.clone());
        Ok(footprints)
    }

    /// `candidate` with its ids repaired and with the old ids, if the first is worth a try.
    fn relink(&mut self, candidate: &[Step]) -> Result<Option<[Vec<Step>; 2]>, Abort> {
        // Edits seldom create links, so if there were none, skip the run that would find new ones.
        if self.state.links.is_empty() {
            return Ok(None);
        }
        self.footprints()?;
        let links = links::affected(&self.state.links, self.best(), candidate);
        let ranked = links::with_old_ids(&links, candidate);
        if links.is_empty() || !self.is_smaller(&ranked) {
            return Ok(None);
        }
        Ok(Some([links::repair(&mut self.runner, &links, &ranked)?, ranked]))
    }

    fn run(&mut self, steps: &[Step]) -> Result<Vec<ScoredStep>, Abort> {
        let results = self.runner.run(steps)?;
        if self.state.options.reuse {
            self.state.cache.insert(steps, &results);
        }
        Ok(results)
    }

    /// Cuts `steps` after the first step with the highest score, and keeps that prefix if it
    /// improves on the best sequence. Returns whether the prefix reaches the best score.
    fn judge(&mut self, steps: &[Step], ranked: &[Step], mut results: Vec<ScoredStep>) -> bool {
        let scores = chain([self.runner.initial], results.iter().map(|it| it.score));
        let peak = scores.enumerate().min_by_key(|&(_, it)| std::cmp::Reverse(rank(it)));
        let Some((length, score)) = peak.filter(|peak| peak.1 != Score::Absent) else {
            return false;
        };
        let order = rank(score).cmp(&rank(self.state.best_score));
        if order.is_gt()
            || order.is_eq()
                && self.is_smaller(&ranked[..length])
                && steps[..length] != *self.best()
        {
            results.truncate(length);
            self.state.best = steps[..length].to_vec();
            self.state.results = results;
            self.state.best_score = score;
            self.state.footprints = None;
            self.state.improvements += 1;
        }
        order.is_ge()
    }
}

fn rank(score: Score) -> Option<I256> {
    match score {
        Score::Absent => None,
        Score::Reproduced => Some(I256::MAX),
        Score::Value(value) => Some(value),
    }
}
