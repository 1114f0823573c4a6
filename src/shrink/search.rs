//! Judges candidates and keeps the best sequence.

use std::rc::Rc;
use std::sync::Arc;

use alloy_primitives::{Address, I256};
use itertools::{Itertools, chain};

use super::cache::Cache;
use super::links::{self, Link};
use super::runner::{Runner, Stop, shows_failure};
use super::{Footprint, Options, Outcome, Subject, Verdict};
use crate::sequence::{Catalog, Step, compare};

/// The gas charged per step for building a candidate, so that a slice of cache hits ends too.
const GAS_PER_STEP: u64 = 100;

/// What outlives a slice.
#[derive(Debug)]
pub(super) struct Record {
    pub catalog: Arc<Catalog>,
    pub options: Options,
    pub original: Vec<Step>,
    pub best: Vec<Step>,
    /// The outcome of each step of `best`.
    pub outcomes: Vec<Outcome>,
    /// What `best` scores: [`Verdict::Same`] or the value to match, once it has been replayed.
    pub bar: Verdict,
    /// How many times `best` has changed.
    pub gains: u64,
    pub executed: u64,
    /// The ids that `best` passed between calls when it was last traced.
    links: Vec<Link>,
    /// The footprints of `best` after that many gains.
    traced: Option<(u64, Arc<[Footprint]>)>,
    cache: Cache,
}

/// A record and a subject, joined for one slice.
pub(super) struct Search<'a> {
    pub record: &'a mut Record,
    pub runner: Runner<'a>,
    pub catalog: &'a Catalog,
    /// The configured senders and those of the original sequence, lowest first.
    pub senders: Rc<[Address]>,
}

impl Record {
    pub fn new(catalog: Arc<Catalog>, steps: Vec<Step>, options: Options) -> Self {
        Self {
            catalog,
            options,
            original: steps.clone(),
            best: steps,
            outcomes: Vec::new(),
            bar: Verdict::Absent,
            gains: 0,
            executed: 0,
            links: Vec::new(),
            traced: None,
            cache: Cache::default(),
        }
    }

    /// Frees the memory that only a running search needs.
    pub fn release(&mut self) {
        self.cache = Cache::default();
        self.traced = None;
    }
}

impl<'a> Search<'a> {
    pub fn new(
        record: &'a mut Record,
        catalog: &'a Catalog,
        subject: &'a mut dyn Subject,
    ) -> Result<Self, Stop> {
        let used = record.original.iter().filter_map(Step::call).map(|call| call.sender);
        let senders = chain(subject.senders(), used).sorted().dedup().collect();
        let runner = Runner::new(subject, record.options.reuse)?;
        Ok(Self { record, runner, catalog, senders })
    }

    pub fn best(&self) -> &[Step] {
        &self.record.best
    }

    /// Runs the best sequence from a clean state, and tells whether it still reaches the bar.
    pub fn replay(&mut self) -> Result<bool, Stop> {
        self.runner.restart()?;
        let steps = self.best().to_vec();
        let outcomes = self.runner.run(&steps)?;
        self.remember(&steps, &outcomes);
        Ok(self.judge(&steps, outcomes))
    }

    /// Tries a candidate if it is smaller than the best, and tells whether it took its place.
    pub fn attempt(&mut self, candidate: &[Step]) -> Result<bool, Stop> {
        if !self.is_smaller(candidate) {
            return Ok(false);
        }
        let gains = self.record.gains;
        if let Some(relinked) = self.relink(candidate)?.filter(|it| self.is_smaller(it)) {
            self.query(&relinked)?;
        }
        if self.record.gains == gains {
            self.query(candidate)?;
        }
        Ok(self.record.gains != gains)
    }

    /// Tries the best sequence as changed by `edit`.
    pub fn attempt_edit(&mut self, edit: impl FnOnce(&mut Vec<Step>)) -> Result<bool, Stop> {
        let mut candidate = self.best().to_vec();
        edit(&mut candidate);
        self.attempt(&candidate)
    }

    /// Whether a prefix of `steps` reaches the bar. If it also beats the best, it takes its place.
    pub fn query(&mut self, steps: &[Step]) -> Result<bool, Stop> {
        self.runner.check_interrupt()?;
        self.charge(steps.len());
        let known = self.record.cache.known(steps);
        if known.len() == steps.len() || shows_failure(&known) {
            return Ok(self.judge(steps, known));
        }
        self.visit(steps)
    }

    /// Like [`Self::query`], but always executes, and so leaves the subject in the final state.
    pub fn visit(&mut self, steps: &[Step]) -> Result<bool, Stop> {
        if self.record.executed >= self.record.options.limit {
            return Err(Stop::Limit);
        }
        let outcomes = self.runner.run(steps)?;
        self.record.executed += 1;
        self.remember(steps, &outcomes);
        Ok(self.judge(steps, outcomes))
    }

    /// Meters the work of going over that many steps without executing them.
    pub fn charge(&mut self, steps: usize) {
        self.runner.gas = self.runner.gas.saturating_add(GAS_PER_STEP * steps as u64);
    }

    pub fn is_smaller(&self, candidate: &[Step]) -> bool {
        compare(self.catalog, candidate, self.best()).is_lt()
    }

    /// What each step of the best sequence touches.
    pub fn footprints(&mut self) -> Result<Arc<[Footprint]>, Stop> {
        let record = &mut *self.record;
        if let Some((_, footprints)) = record.traced.as_ref().filter(|it| it.0 == record.gains) {
            return Ok(footprints.clone());
        }
        let footprints: Arc<[_]> = self.runner.trace(&record.best)?.into();
        record.links = links::find(self.catalog, &record.best, &footprints);
        record.traced = Some((record.gains, footprints.clone()));
        Ok(footprints)
    }

    fn relink(&mut self, candidate: &[Step]) -> Result<Option<Vec<Step>>, Stop> {
        // Edits seldom create links, so a sequence without any is not traced again for them.
        if self.record.links.is_empty() {
            return Ok(None);
        }
        self.footprints()?;
        links::repair(&mut self.runner, &self.record.links, &self.record.best, candidate)
    }

    fn remember(&mut self, steps: &[Step], outcomes: &[Outcome]) {
        if self.record.options.reuse {
            self.record.cache.insert(steps, outcomes);
        }
    }

    /// Cuts `steps` where they first score highest, and compares that with the best.
    fn judge(&mut self, steps: &[Step], mut outcomes: Vec<Outcome>) -> bool {
        let verdicts = chain([self.runner.initial], outcomes.iter().map(|it| it.verdict));
        let peak = verdicts.enumerate().min_by_key(|&(_, it)| std::cmp::Reverse(score(it)));
        let Some((length, verdict)) = peak.filter(|peak| peak.1 != Verdict::Absent) else {
            return false;
        };
        let order = score(verdict).cmp(&score(self.record.bar));
        if order.is_gt() || order.is_eq() && self.is_smaller(&steps[..length]) {
            outcomes.truncate(length);
            self.record.best = steps[..length].to_vec();
            self.record.outcomes = outcomes;
            self.record.bar = verdict;
            self.record.gains += 1;
        }
        order.is_ge()
    }
}

fn score(verdict: Verdict) -> Option<I256> {
    match verdict {
        Verdict::Absent => None,
        Verdict::Same => Some(I256::MAX),
        Verdict::Value(value) => Some(value),
    }
}
