//! One sequence of the key stage: traces its calls, and runs what is offered for them.

use anyhow::Result;

use super::history::KeyHistory;
use super::offers::Offers;
use super::trace::trace;
use super::variations::{Variations, variations};
use crate::chain::HashTrace;
use crate::mutators::CallParts;
use crate::sequence::{Call, Step};
use crate::stages::state::Cursor;
use crate::stages::{FuzzState, RunOptions};

/// The most offers that are taken for one call. Each may bring the call to its next lookup.
const MAX_ROUNDS: usize = 4;
/// The most changes to earlier calls, each of which runs the later ones again.
const MAX_REWRITES: usize = 8;
/// Searching this many bytes takes about as long as a branch.
const BYTES_PER_BRANCH: usize = 6;

/// A call as the offers have left it.
pub(super) struct Repaired {
    pub call: Call,
    /// Whether a hash of its parts missed at some point.
    pub missed: bool,
    /// Whether it hit what an earlier call stored, in the end.
    pub hit: bool,
    /// Whether it reverted at some point.
    pub reverted: bool,
    /// Whether it succeeded in the end.
    pub succeeded: bool,
}

pub(super) struct KeySession<'a> {
    pub state: &'a mut FuzzState,
    history: &'a mut KeyHistory,
    /// The steps that led to the present state.
    steps: Vec<Step>,
    /// The point before each of them.
    starts: Vec<Cursor>,
    rewrites: usize,
    /// Whether any offer was made.
    pub offered: bool,
    /// Whether an offer added coverage.
    pub found: bool,
}

impl<'a> KeySession<'a> {
    /// Begins a sequence with `steps`.
    pub fn begin(
        state: &'a mut FuzzState,
        history: &'a mut KeyHistory,
        steps: Vec<Step>,
    ) -> Result<Self> {
        state.restart();
        history.restart();
        let (offered, found) = (false, false);
        let mut session = Self {
            state,
            history,
            steps: Vec::new(),
            starts: Vec::new(),
            rewrites: 0,
            offered,
            found,
        };
        steps.into_iter().try_for_each(|step| session.push(step))?;
        Ok(session)
    }

    fn is_full(&self) -> bool {
        self.steps.len() + 1 >= self.state.max_len()
    }

    /// Appends a step to the sequence, if there is room for one more after it.
    pub fn push(&mut self, step: Step) -> Result<()> {
        if self.is_full() {
            return Ok(());
        }
        let traced = trace(self.state, &step)?;
        self.history.add(self.steps.len(), &traced.hashes.preimages, &traced.writes);
        self.steps.push(step.clone());
        self.starts.push(self.state.cursor());
        self.state.push(step, RunOptions::FUZZ)
    }

    /// Runs `call` with one offer after another, each from the present state. If it then hits what
    /// an earlier call stored, runs variations of both.
    pub fn repair(&mut self, call: Call) -> Result<Repaired> {
        let mut repaired =
            Repaired { call, missed: false, hit: false, reverted: false, succeeded: false };
        for round in 0..=MAX_ROUNDS {
            let Repaired { call, missed, hit, reverted, succeeded } = &mut repaired;
            let traced = trace(self.state, &Step::Call(call.clone()))?;
            (*reverted, *succeeded) = (*reverted || traced.reverted, !traced.reverted);
            let is_enough = round == MAX_ROUNDS || round > 0 && *succeeded && self.state.chance(60);
            // A call that hits and reverts is mostly stopped by a guard, and not by another miss.
            let is_hit = self.history.is_hit_by(&traced.hashes);
            if !(is_enough || is_hit && self.state.chance(50)) {
                let new = self.offer_for(call, &traced.hashes, missed)?;
                if new.is_some() || self.rewrite(&traced.hashes)? {
                    *call = self.run(new.unwrap_or_else(|| call.clone()))?;
                    continue;
                }
            }
            if is_hit {
                *hit = true;
                if traced.reverted || self.state.chance(50) {
                    call.delay = call.delay.max(self.state.generator.wait());
                }
                self.vary(call)?;
            }
            break;
        }
        Ok(repaired)
    }

    /// Runs variations of `call`, each with an earlier call changed to match. Leaves `call` as the
    /// last of them.
    fn vary(&mut self, call: &mut Call) -> Result<()> {
        if self.rewrites >= MAX_REWRITES {
            return Ok(());
        }
        let Variations { earlier, calls } =
            variations(self.state, self.history, &self.steps, call)?;
        if let Some((index, earlier)) = earlier {
            self.replace_step(index, earlier)?;
            *call = self.run(call.clone())?;
        }
        for varied in calls {
            let hashes = trace(self.state, &Step::Call(varied.clone()))?.hashes;
            if self.rewrite(&hashes)? {
                *call = self.run(varied)?;
            }
        }
        Ok(())
    }

    /// `call`, which made `hashes`, with keys that hit.
    fn offer_for(
        &mut self,
        call: &Call,
        hashes: &HashTrace,
        missed: &mut bool,
    ) -> Result<Option<Call>> {
        if hashes.uses.is_empty() {
            return Ok(None);
        }
        let build = self.state.executor.harness().build.clone();
        let parts = CallParts::of(&build.catalog, call);
        let colors = parts.colorize(self.state.rng());
        let mut new = None;
        if !colors.is_empty() && self.state.chance(60) {
            let colorized = parts.replace(&build.catalog, call, &colors);
            let hashes = trace(self.state, &Step::Call(colorized.clone()))?.hashes;
            new = self.offer(&hashes, missed, |it, _| it.for_call(call, &colorized));
        }
        Ok(new.or_else(|| self.offer(hashes, missed, |it, _| it.for_call(call, call))))
    }

    /// Changes an earlier call so that one of `hashes` hits. Returns whether it did.
    fn rewrite(&mut self, hashes: &HashTrace) -> Result<bool> {
        if self.rewrites >= MAX_REWRITES {
            return Ok(false);
        }
        let rewrite = self.offer(hashes, &mut false, |it, steps| it.for_earlier_call(steps));
        let Some((index, earlier)) = rewrite else { return Ok(false) };
        self.replace_step(index, earlier).map(|()| true)
    }

    /// Runs the sequence again from the step of this index, with `earlier` in its place.
    fn replace_step(&mut self, index: usize, earlier: Call) -> Result<()> {
        self.rewrites += 1;
        let later = self.steps.split_off(index + 1);
        self.state.return_to(&self.starts[index]);
        self.steps.truncate(index);
        self.starts.truncate(index);
        self.history.forget(index);
        self.push(Step::Call(earlier))?;
        later.into_iter().try_for_each(|step| self.push_again(step))
    }

    /// Appends a step that the history knows. A call that now reverts may name an entry that was
    /// rewritten, as a vote names a proposal, and so gets an offer.
    fn push_again(&mut self, step: Step) -> Result<()> {
        let start = self.state.cursor();
        let result = self.state.evaluate(&step, RunOptions::FUZZ)?;
        let call = step.call().filter(|_| result.reverted);
        let Some(call) = call else {
            self.state.append(step.clone(), &result);
            self.steps.push(step);
            self.starts.push(start);
            return Ok(());
        };
        self.state.return_to(&start);
        self.history.forget(self.steps.len());
        let hashes = trace(self.state, &step)?.hashes;
        let new = self.offer_for(call, &hashes, &mut false)?;
        self.push(new.map_or(step, Step::Call))
    }

    /// Evaluates an offer. If it reverts, evaluates it after a wait too, since what was stored for
    /// later, as in a timelock, works only then. Returns the call that did better.
    fn run(&mut self, call: Call) -> Result<Call> {
        self.offered = true;
        let mut step = Step::Call(call.clone());
        self.state.sign_again(&mut step)?;
        let call = step.call().cloned().unwrap_or(call);
        if self.succeeds(&call)? {
            return Ok(call);
        }
        let waiting = Call { delay: self.state.generator.wait(), ..call.clone() };
        let is_longer = waiting.delay > call.delay && self.state.chance(50);
        Ok(if self.succeeds(&waiting)? || is_longer { waiting } else { call })
    }

    fn offer<T>(
        &mut self,
        trace: &HashTrace,
        missed: &mut bool,
        make: impl FnOnce(&mut Offers, &[Step]) -> Option<T>,
    ) -> Option<T> {
        let FuzzState { generator, executor, effort, .. } = &mut *self.state;
        let catalog = &executor.harness().build.catalog;
        let mut offers = Offers::new(generator, catalog, self.history, trace);
        let offer = make(&mut offers, &self.steps);
        *missed |= offers.missed;
        *effort += (offers.searched / BYTES_PER_BRANCH) as u64;
        offer
    }

    /// Evaluates an offer, and returns to the present state.
    fn succeeds(&mut self, call: &Call) -> Result<bool> {
        let (cursor, finds) = (self.state.cursor(), self.state.finds);
        let result = self.state.evaluate(&Step::Call(call.clone()), RunOptions::FUZZ)?;
        self.state.return_to(&cursor);
        self.found |= self.state.finds > finds;
        Ok(!result.reverted && !result.discarded)
    }
}
