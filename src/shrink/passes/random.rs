//! Echidna's random edits: delete a step, or simplify one step or all steps.

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{Address, I256, U256};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use super::cleanup;
use crate::sequence::{Catalog, Delay, Step, children_mut};
use crate::shrink::{Abort, ShrinkContext, ShrinkStage, tree};

/// A run of the stage ends after this many rejected candidates in a row, if other stages follow.
const MAX_MISSES: u64 = 50;
/// One run of the stage takes at most this fraction of the limit, if other stages follow.
const BUDGET_DIVISOR: u64 = 10;
const WAIT_ODDS: f64 = 0.1;

/// One run of the random stage.
#[derive(Debug)]
pub struct RandomStage {
    edits: RandomEdits,
    misses_left: u64,
    max_misses: u64,
    /// The count of executed candidates at which to stop.
    end: u64,
}

impl RandomStage {
    pub fn new(cx: &ShrinkContext) -> Self {
        let options = cx.state.options;
        let (max_misses, end) = match options.last_stage {
            ShrinkStage::Random => (options.limit, u64::MAX),
            _ => (MAX_MISSES, cx.state.executed + options.limit / BUDGET_DIVISOR),
        };
        Self { edits: RandomEdits::new(options.seed), misses_left: max_misses, max_misses, end }
    }

    /// Tries one candidate. Returns whether the stage goes on.
    pub fn step(&mut self, cx: &mut ShrinkContext) -> Result<bool, Abort> {
        if self.misses_left == 0 || cx.state.executed >= self.end {
            return Ok(false);
        }
        let candidate = self.edits.candidate(cx);
        let accepted = cx.attempt(&candidate)?;
        self.misses_left = if accepted { self.max_misses } else { self.misses_left - 1 };
        Ok(true)
    }
}

#[derive(Debug)]
pub struct RandomEdits {
    rng: Xoshiro256PlusPlus,
}

impl RandomEdits {
    pub fn new(seed: u64) -> Self {
        Self { rng: Xoshiro256PlusPlus::seed_from_u64(seed) }
    }

    /// A random edit of the best sequence, which must not be empty.
    fn candidate(&mut self, cx: &ShrinkContext) -> Vec<Step> {
        let mut steps = cx.best().to_vec();
        let at = self.rng.random_range(0..steps.len());
        if self.rng.random() {
            steps.remove(at);
        } else {
            // Changing every step seldom keeps a long sequence failing, so half the time change
            // one.
            let chosen = if self.rng.random() { &mut steps[at..=at] } else { &mut steps[..] };
            chosen.iter_mut().for_each(|step| self.simplify(cx.catalog, &cx.senders, step));
        }
        cleanup::into_waits(&steps, |_| false)
    }

    /// `senders` must be sorted.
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
                // A random lower address or hash would be no easier to read, so only zero is tried.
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
