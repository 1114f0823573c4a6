//! Decides what a worker tries next.

use std::collections::VecDeque;

use anyhow::Result;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::bench::Bench;
use super::full_run::FullRuns;
use super::share::Share;
use super::targets::Targets;
use super::trial::{Logging, Trial};
use crate::corpus::{Feature, Novelty, Start, WeakStart};
use crate::generate::solve::Outset;
use crate::generate::{Generator, Lab, Technique, percent, solve};
use crate::providers::End;
use crate::sequence::{Call, Step};

/// The most new entries that wait to have their comparisons listed.
const BACKLOG: usize = 256;
/// The most calls tried in turn as the last one of a full sequence.
const FAN: usize = 8;
/// The most steps that one experiment runs.
const EXPERIMENT: usize = 12;

/// One worker's search.
pub(super) struct Search {
    pub trial: Trial,
    targets: Targets,
    unsurveyed: VecDeque<WeakStart>,
    full_runs: Option<FullRuns>,
    max_length: usize,
    share: Share,
}

impl Search {
    pub fn new(trial: Trial) -> Self {
        Self {
            max_length: trial.runner.harness().settings.calls.sequence_length,
            full_runs: FullRuns::new(trial.runner.harness()),
            trial,
            targets: Targets::default(),
            unsurveyed: VecDeque::new(),
            share: Share::default(),
        }
    }

    fn has(&self, technique: Technique) -> bool {
        self.trial.techniques.has(technique)
    }

    fn chance(&mut self, chance: u8) -> bool {
        percent(self.trial.generator.rng(), chance)
    }

    /// Queues a new entry to have its comparisons listed.
    pub fn welcome(&mut self, start: Start) {
        if !self.trial.pool.is_empty()
            && (self.has(Technique::Solving) || self.has(Technique::Waypoints))
        {
            self.unsurveyed.push_front(start.downgrade());
            self.unsurveyed.truncate(BACKLOG);
        }
    }

    /// Runs one sequence, or one series of experiments.
    pub fn advance(&mut self) -> Result<()> {
        if let Some(full_runs) = &mut self.full_runs
            && full_runs.perform(&mut self.trial)?
        {
            return Ok(());
        }
        let (effort, finds) = (self.trial.effort, self.trial.finds);
        let solved = self.share.is_due() && self.solve()?;
        if !solved {
            self.explore()?;
        }
        self.share.book(solved, self.trial.effort - effort, self.trial.finds - finds);
        Ok(())
    }

    fn explore(&mut self) -> Result<()> {
        if self.has(Technique::Climbing) && self.chance(20) && self.climb()? {
            return Ok(());
        }
        match self.trial.generator.rng().random_range(0..100u8) {
            _ if self.trial.pool.is_empty() => self.start_afresh(),
            0..8 => self.start_afresh(),
            8..20 => self.recombine(),
            _ => self.extend(),
        }
    }

    fn start_afresh(&mut self) -> Result<()> {
        self.trial.restart();
        self.choose_logging();
        self.burst(self.max_length, None)
    }

    fn choose_logging(&mut self) {
        let waypoints = self.has(Technique::Waypoints) && self.chance(20);
        self.trial.logging = if waypoints { Logging::Waypoints } else { Logging::Off };
    }

    fn burst_length(&mut self) -> usize {
        *[3, 8, 8, 24, 24, 64, self.max_length].choose(self.trial.generator.rng()).unwrap_or(&1)
    }

    /// Goes on from an entry, whose last call may be changed first.
    fn extend(&mut self) -> Result<()> {
        let trial = &mut self.trial;
        let picked = if trial.techniques.has(Technique::Schedule) {
            trial
                .pool
                .pick(&trial.edges, trial.generator.rng())
                .map(|(id, start)| (Some(id), start))
        } else {
            trial.pool.sample(trial.generator.rng()).map(|start| (None, start.clone()))
        };
        let Some((id, start)) = picked else { return Ok(()) };
        let entries = self.trial.harvest.entries.len();
        self.trial.resume(&start)?;
        self.choose_logging();
        let mut last = start.seed.last.clone();
        if let Step::Call(call) = &mut last {
            let full = self.trial.len() + 1 >= self.max_length;
            if self.chance(if start.seed.reverted || full { 90 } else { 30 }) {
                *call = self.trial.generator.mutate(call);
            }
        }
        let length = self.burst_length();
        self.burst(length, Some(last))?;
        if let Some(id) = id.filter(|_| self.trial.harvest.entries.len() > entries) {
            self.trial.pool.reward(id, &start.seed);
        }
        Ok(())
    }

    /// Runs a sequence made from two entries, and goes on from there.
    fn recombine(&mut self) -> Result<()> {
        let trial = &mut self.trial;
        trial.restart();
        let [first, second] = [(); 2].map(|()| {
            trial
                .pool
                .sample(trial.generator.rng())
                .map(|start| start.seed.steps())
                .unwrap_or_default()
        });
        let steps = trial.generator.recombine(first, second, trial.runner.callables());
        self.choose_logging();
        let count = steps.len();
        for step in steps {
            if self.trial.len() >= self.max_length {
                return self.trial.check(End::Sequence);
            }
            self.trial.step(step)?;
        }
        let length = self.burst_length().min(self.max_length.saturating_sub(count));
        self.burst(length, None)
    }

    /// Makes `calls` calls, beginning with `first`. Those that change nothing take up no room.
    fn burst(&mut self, calls: usize, mut first: Option<Step>) -> Result<()> {
        let complete = self.trial.len() + calls >= self.max_length;
        let repeats = if self.has(Technique::Repetition) && self.chance(15) { 75 } else { 0 };
        let sharpens = if self.has(Technique::Sharpening) && self.chance(15) { 25 } else { 0 };
        let (mut previous, mut fanned): (Option<Call>, _) = (None, 0);
        for _ in 0..calls {
            let Some(mut step) = first.take().or_else(|| self.next_call(&previous, repeats)) else {
                break;
            };
            if self.chance(sharpens) {
                step = solve::sharpen(&mut Bench::new(&mut self.trial, Logging::Call), step, 12)?;
            }
            if repeats > 0 {
                previous = step.call().cloned();
            }
            if self.trial.len() + 1 < self.max_length {
                self.trial.step(step)?;
                continue;
            }
            let cursor = self.trial.cursor();
            self.trial.step(step)?;
            self.trial.check(End::Sequence)?;
            self.trial.return_to(&cursor);
            fanned += 1;
            if fanned == FAN {
                return Ok(());
            }
        }
        if complete && fanned == 0 { self.trial.check(End::Sequence) } else { Ok(()) }
    }

    fn next_call(&mut self, previous: &Option<Call>, repeats: u8) -> Option<Step> {
        let call = match previous {
            Some(call) if self.chance(repeats) => {
                if self.chance(50) {
                    call.clone()
                } else {
                    self.trial.generator.mutate(call)
                }
            }
            _ => self.trial.generator.call(self.trial.runner.callables())?,
        };
        Some(Step::Call(call))
    }

    /// Goes to where the last `count` steps of an entry begin, and returns them.
    fn approach(&mut self, start: &Start, count: usize) -> Result<Vec<Step>> {
        if count <= 1 {
            self.trial.resume(start)?;
            return Ok(vec![start.seed.last.clone()]);
        }
        let mut steps = start.seed.steps();
        let last = steps.split_off(steps.len().saturating_sub(count));
        self.trial.restart();
        steps.into_iter().try_for_each(|step| self.trial.step(step).map(drop))?;
        Ok(last)
    }

    /// Lists a new entry's comparisons, or works on one of them. Returns whether there was any.
    fn solve(&mut self) -> Result<bool> {
        if let Some(start) =
            std::iter::from_fn(|| self.unsurveyed.pop_front()).find_map(|it| it.upgrade())
        {
            return self.survey(&start).map(|()| true);
        }
        let waypoints = &self.trial.waypoints;
        let Some(target) = self.targets.next(|site| waypoints.is_flipped(site)) else {
            return Ok(false);
        };
        let (site, stuck, attempts) = (target.site, target.stuck, target.stuck + target.inert);
        let logging = if target.in_test { Logging::CallAndTests } else { Logging::Call };
        let mut start = target.start();
        if let Some(closest) = self.trial.pool.owner(Feature::Waypoint { site }).cloned()
            && self.chance(40)
        {
            start = closest;
        }
        // What the last call cannot move, an earlier one may have stored.
        let looks_back = attempts > 0 && self.chance(if stuck == 0 { 70 } else { 15 });
        let count = if looks_back {
            *[2, 3, 5, EXPERIMENT].choose(self.trial.generator.rng()).unwrap_or(&2)
        } else {
            1
        };
        let outset = match self.trial.generator.rng().random_range(0..100u8) {
            _ if stuck == 0 => Outset::Given,
            0..30 => Outset::Small,
            30..80 => Outset::Shaken,
            _ => Outset::Given,
        };
        let effort = self.trial.effort;
        let steps = self.approach(&start, count)?;
        let runs = (120 << stuck.min(3)) / steps.len().div_ceil(3);
        let attempt = solve::flip(
            &mut Bench::new(&mut self.trial, logging).noting(site..site + 1),
            steps,
            site,
            runs,
            outset,
        )?;
        self.targets.settle(site, attempt, self.trial.effort - effort);
        Ok(true)
    }

    fn survey(&mut self, start: &Start) -> Result<()> {
        let steps = self.approach(start, 1)?;
        let entries = self.trial.harvest.entries.len();
        Bench::new(&mut self.trial, Logging::CallAndTests).noting(0..u32::MAX).run(&steps)?;
        let trial = &mut self.trial;
        // What this run added is the same sequence, which needs no second survey.
        let added = trial.harvest.entries.split_off(entries);
        trial.harvest.entries.extend(added.into_iter().filter(|entry| entry.1 > Novelty::None));
        let mut sites: Vec<_> = trial.logged.iter().map(|it| it.site).zip(0..).collect();
        sites.sort_unstable();
        sites.dedup_by_key(|(site, _)| *site);
        for (site, position) in sites {
            if !trial.waypoints.revive(site) {
                continue;
            }
            trial.runner.chain().probes().arm(site, true);
            if trial.techniques.has(Technique::Solving) {
                let in_test = position >= trial.logged_by_call;
                self.targets.sight(site, start, in_test, trial.generator.rng());
            }
        }
        Ok(())
    }

    /// Works on the best sequence of an optimization test. Returns whether there was one.
    fn climb(&mut self) -> Result<bool> {
        let trial = &mut self.trial;
        let scored: Vec<_> =
            (0..trial.values.len()).filter(|&test| trial.values[test].1.is_some()).collect();
        let Some(&test) = scored.choose(trial.generator.rng()) else { return Ok(false) };
        let Some(start) = trial.pool.owner(Feature::Best { test }).cloned() else {
            return Ok(false);
        };
        if self.chance(50) {
            self.trial.resume(&start)?;
            let length = self.burst_length().min(8);
            return self.burst(length, Some(start.seed.last.clone())).map(|()| true);
        }
        let length = start.seed.prefix.len() + 1;
        let count =
            *[1, 1, 2, 4, EXPERIMENT, length].choose(self.trial.generator.rng()).unwrap_or(&1);
        let steps = self.approach(&start, count)?;
        let mut bench = Bench::new(&mut self.trial, Logging::Off);
        Generator::climb(&mut bench, steps, |bench| bench.trial.values[test].0).map(|()| true)
    }
}
