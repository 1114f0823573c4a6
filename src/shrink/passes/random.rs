//! Echidna's random moves: delete a step, or simplify one or all of them.

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{Address, I256, U256};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use super::cleanup;
use crate::sequence::{Catalog, Delay, Step, children_mut};
use crate::shrink::runner::Stop;
use crate::shrink::search::Search;
use crate::shrink::{Stage, tree};

const MAX_MISSES: u64 = 50;
/// One run of the stage takes at most this fraction of the limit, if other stages follow.
const BUDGET_DIVISOR: u64 = 10;
const WAIT_ODDS: f64 = 0.1;

/// One run of the random stage.
#[derive(Debug)]
pub(in crate::shrink) struct Random {
    moves: Moves,
    misses_left: u64,
    patience: u64,
    /// The count of executed candidates at which to stop.
    end: u64,
}

impl Random {
    pub fn new(search: &Search) -> Self {
        let options = search.record.options;
        let (patience, end) = match options.last_stage {
            Stage::Random => (options.limit, u64::MAX),
            _ => (MAX_MISSES, search.record.executed + options.limit / BUDGET_DIVISOR),
        };
        Self { moves: Moves::new(options.seed), misses_left: patience, patience, end }
    }

    /// Tries one candidate, and tells whether the stage goes on.
    pub fn step(&mut self, search: &mut Search) -> Result<bool, Stop> {
        if self.misses_left == 0 || search.record.executed >= self.end {
            return Ok(false);
        }
        let candidate = self.moves.candidate(search.catalog, &search.senders, search.best());
        let accepted = search.attempt(&candidate)?;
        self.misses_left = if accepted { self.patience } else { self.misses_left - 1 };
        Ok(true)
    }
}

#[derive(Debug)]
pub(in crate::shrink) struct Moves {
    rng: Xoshiro256PlusPlus,
}

impl Moves {
    pub fn new(seed: u64) -> Self {
        Self { rng: Xoshiro256PlusPlus::seed_from_u64(seed) }
    }

    /// A random edit of `steps`, which must not be empty. `senders` are sorted.
    pub fn candidate(
        &mut self,
        catalog: &Catalog,
        senders: &[Address],
        steps: &[Step],
    ) -> Vec<Step> {
        let mut steps = steps.to_vec();
        let at = self.rng.random_range(0..steps.len());
        if self.rng.random() {
            steps.remove(at);
        } else {
            // Many needed calls seldom all survive a change, so half the time only one changes.
            let chosen = if self.rng.random() { &mut steps[at..=at] } else { &mut steps[..] };
            chosen.iter_mut().for_each(|step| self.simplify(catalog, senders, step));
        }
        cleanup::into_waits(&steps, |_| false)
    }

    pub fn simplify(&mut self, catalog: &Catalog, senders: &[Address], step: &mut Step) {
        if self.rng.random_bool(WAIT_ODDS) {
            *step = Step::NoCall(step.delay());
            return;
        }
        match (self.rng.random_range(0..4), &mut *step) {
            (0, Step::Call(_)) => tree::edit(catalog, step, &[], |root| self.lower_value(root)),
            (1, Step::Call(call)) => call.value = self.lower(call.value),
            (2, Step::Call(call)) => call.gas_price = self.lower_u64(call.gas_price),
            _ => *step.delay_mut() = self.lower_delay(step.delay()),
        }
        if let Step::Call(call) = step {
            let not_above = &senders[..senders.partition_point(|&it| it <= call.sender)];
            call.sender = not_above.choose(&mut self.rng).copied().unwrap_or(call.sender);
        }
    }

    fn lower_delay(&mut self, old: Delay) -> Delay {
        let which = self.rng.random_range(0..3);
        let seconds = if which == 0 { old.seconds } else { self.lower_u64(old.seconds) };
        let blocks = if which == 1 { old.blocks } else { self.lower_u64(old.blocks) };
        let reached_zero = seconds == 0 && old.seconds != 0 || blocks == 0 && old.blocks != 0;
        if reached_zero { Delay::default() } else { Delay { seconds, blocks } }
    }

    fn lower_value(&mut self, value: &mut DynSolValue) {
        match value {
            DynSolValue::Uint(number, _) => *number = self.lower(*number),
            DynSolValue::Int(number, _) => {
                let magnitude = self.lower(number.unsigned_abs());
                *number = I256::overflowing_from_sign_and_abs(number.sign(), magnitude).0;
            }
            DynSolValue::Tuple(items) | DynSolValue::FixedArray(items) => self.lower_some(items),
            _ => match tree::length(value) {
                Some(length) => {
                    let kept = self.lower_u64(length as u64) as usize;
                    tree::remove(value, |at| at >= kept);
                    if kept == length {
                        self.lower_some(children_mut(value));
                    }
                }
                // A random lower address or hash would be no plainer.
                None => tree::zero(value),
            },
        }
    }

    /// Lowers one, two, half or all of the values that are not zero.
    fn lower_some(&mut self, values: &mut [DynSolValue]) {
        let mut shrinkable: Vec<_> = values.iter_mut().filter(|it| !tree::is_zero(it)).collect();
        let all = shrinkable.len();
        let count = [1, 2, all.div_ceil(2), all][self.rng.random_range(0..4)];
        shrinkable.shuffle(&mut self.rng);
        shrinkable.into_iter().take(count).for_each(|value| self.lower_value(value));
    }

    /// Zero half the time, else any number up to `number`.
    fn lower(&mut self, number: U256) -> U256 {
        if number.is_zero() || self.rng.random() {
            return U256::ZERO;
        }
        loop {
            let draw = U256::from_limbs(self.rng.random()) >> number.leading_zeros();
            if draw <= number {
                return draw;
            }
        }
    }

    fn lower_u64(&mut self, number: u64) -> u64 {
        self.lower(U256::from(number)).to()
    }
}
