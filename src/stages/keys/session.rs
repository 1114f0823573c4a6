//! One sequence of the key stage: traces its calls, and runs what is offered for them.

use alloy_primitives::U256;
use anyhow::Result;

use super::history::KeyHistory;
use super::offers::Offers;
use crate::chain::{HashTrace, Location};
use crate::mutators::CallParts;
use crate::sequence::{Call, Step};
use crate::stages::{FuzzState, RunOptions};

/// The most offers that are taken for one call. Each may bring the call to its next lookup.
const MAX_ROUNDS: usize = 4;
/// The most changes to earlier calls, each of which runs the sequence again.
const MAX_REWRITES: usize = 3;
/// A traced branch is interpreted, and takes about as long as this many others.
const TRACED_BRANCH_EFFORT: u64 = 4;
/// What a trace costs apart from its branches.
const TRACE_EFFORT: u64 = 200;
/// Searching this many bytes takes about as long as a branch.
const BYTES_PER_BRANCH: usize = 4;

pub(super) struct KeySession<'a> {
    pub state: &'a mut FuzzState,
    history: &'a mut KeyHistory,
    /// The steps that led to the present state.
    steps: Vec<Step>,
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
        let mut session =
            Self { state, history, steps: Vec::new(), rewrites: 0, offered: false, found: false };
        session.replay(steps)?;
        Ok(session)
    }

    fn replay(&mut self, steps: Vec<Step>) -> Result<()> {
        self.state.restart();
        self.history.restart();
        self.steps.clear();
        steps.into_iter().try_for_each(|step| self.push(step))
    }

    /// Appends a step to the sequence, if there is room for one more after it.
    pub fn push(&mut self, step: Step) -> Result<()> {
        if self.state.len() + 1 >= self.state.max_len() {
            return Ok(());
        }
        let (trace, writes) = self.trace(&step)?;
        self.history.add(self.steps.len(), &trace.preimages, &writes);
        self.steps.push(step.clone());
        self.state.push(step, RunOptions::FUZZ)
    }

    /// Runs `call` with one offer after another, each from the present state. Returns the call as
    /// the offers left it, and whether a hash of its parts missed.
    pub fn repair(&mut self, mut call: Call) -> Result<(Call, bool)> {
        let mut missed = false;
        for _ in 0..MAX_ROUNDS {
            if !self.take_offer(&mut call, &mut missed)? {
                break;
            }
            self.offered = true;
            // What was stored for later, as in a timelock, works only after a wait.
            let waiting = Call { delay: self.state.generator.wait(), ..call.clone() };
            if self.succeeds(&call)? {
                if self.state.chance(50) {
                    break;
                }
            } else if self.succeeds(&waiting)? {
                return Ok((waiting, missed));
            }
        }
        Ok((call, missed))
    }

    /// Changes `call` or an earlier one, so that a hash hits. Returns whether it did.
    fn take_offer(&mut self, call: &mut Call, missed: &mut bool) -> Result<bool> {
        let build = self.state.executor.harness().build.clone();
        let (trace, _) = self.trace(&Step::Call(call.clone()))?;
        if trace.uses.is_empty() {
            return Ok(false);
        }
        let parts = CallParts::of(&build.catalog, call);
        let colors = parts.colorize(self.state.rng());
        if !colors.is_empty() && self.state.chance(60) {
            let colorized = parts.replace(&build.catalog, call, &colors);
            let (trace, _) = self.trace(&Step::Call(colorized.clone()))?;
            if let Some(new) = self.offer(&trace, missed, |it, _| it.for_call(call, &colorized)) {
                *call = new;
                return Ok(true);
            }
        }
        if let Some(new) = self.offer(&trace, missed, |it, _| it.for_call(call, call)) {
            *call = new;
            return Ok(true);
        }
        if self.rewrites == MAX_REWRITES {
            return Ok(false);
        }
        let rewrite = self.offer(&trace, missed, |it, steps| it.for_earlier_call(steps));
        let Some((index, earlier)) = rewrite else { return Ok(false) };
        self.rewrites += 1;
        let mut steps = std::mem::take(&mut self.steps);
        steps[index] = Step::Call(earlier);
        self.replay(steps).map(|()| true)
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

    /// What a step hashes and writes. The step is undone, and neither judged nor counted.
    fn trace(&mut self, step: &Step) -> Result<(HashTrace, Vec<(Location, U256)>)> {
        let FuzzState { executor, budget, effort, work, .. } = &mut *self.state;
        let start = executor.position();
        budget.begin_step();
        executor.chain().observers().log_none();
        executor.chain().trace_hashes();
        let execution = executor.execute(step);
        let trace = executor.chain().take_hash_trace();
        executor.findings();
        *work += execution?.work();

        let chain = executor.chain();
        let writes = chain.writes_since(start.checkpoint).map(|(at, _, new)| (at, new)).collect();
        let branches: u64 = chain.observers().edges().map(|(_, count)| u64::from(count)).sum();
        *effort += TRACE_EFFORT + TRACED_BRANCH_EFFORT * branches;
        chain.observers().clear();
        executor.revert_to(start);
        Ok((trace, writes))
    }
}
