//! Learns which functions recover a signer and how they take signatures, and signs their calls.
//!
//! The stage tries packings on each new testcase, since the guards before a signature's may be hard
//! to pass. Other stages hand their calls in just before they run them. So a sequence only ever holds plain
//! calldata, and a call that was mutated or solved is signed again for the state that it meets.

use std::borrow::Cow;

use anyhow::Result;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::queue::TestcaseQueue;
use super::{FuzzState, NewTestcase, RunOptions};
use crate::executor::Signatures;
use crate::feedback::Novelty;
use crate::harness::Harness;
use crate::mutators::{Packing, Random, Technique, Techniques, packings, percent};
use crate::sequence::{Call, Function, FunctionId, Step};

/// The percentage of a verifying function's calls that are signed. The others try its checks with
/// stale and malformed signatures.
const SIGNED_PERCENT: u8 = 85;
/// Half the calls of any other function are tried at first. The share halves after as many trials as
/// its packings' likelihoods add up to, times this, and falls no lower than one call in `RAREST`.
const PATIENCE: u32 = 4;
const RAREST: u32 = 64;
/// How many packings are tried on a new testcase, for a function that is not known to verify.
const PACKINGS_PER_TESTCASE: usize = 12;
/// The least likelihood of a packing for which a testcase is tried.
const LIKELY: u32 = 16;
/// The gas of a trial that takes as long as one branch.
const GAS_PER_EFFORT: u64 = 25;

#[derive(Default)]
struct FunctionRecord {
    /// The function's [`packings`], once they were needed.
    possible: Option<Vec<(Packing, u32)>>,
    /// The packings that led to a valid signature.
    proven: Vec<Packing>,
    /// Some call of the function was signed.
    verifies: bool,
    trials: u32,
}

impl FunctionRecord {
    fn possible(&mut self, function: &Function) -> &[(Packing, u32)] {
        self.possible.get_or_insert_with(|| packings(function))
    }

    /// Whether a generated call should get signatures.
    fn is_due(&mut self, function: &Function, rng: &mut Random) -> bool {
        if self.verifies {
            return percent(rng, SIGNED_PERCENT);
        }
        let patience = PATIENCE * self.possible(function).iter().map(|it| it.1).sum::<u32>();
        patience > 0 && rng.random_ratio(1, (2 + self.trials / patience * 2).min(RAREST))
    }
}

/// What one worker knows about signatures.
pub(super) struct SigningStage {
    signatures: Signatures,
    /// By function; empty if nothing is signed.
    functions: Vec<FunctionRecord>,
    /// The testcases that ended in a revert, perhaps for want of a signature.
    queue: TestcaseQueue,
}

impl SigningStage {
    pub fn new(harness: &Harness, techniques: Techniques) -> Self {
        let is_on = !harness.signers.is_empty() && techniques.has(Technique::Signing);
        let count = if is_on { harness.build.catalog.size() } else { 0 };
        let functions = (0..count).map(|_| FunctionRecord::default()).collect();
        Self { signatures: Signatures::open(), functions, queue: TestcaseQueue::default() }
    }

    pub fn enqueue(&mut self, NewTestcase { testcase, novelty, .. }: &NewTestcase) {
        if !self.functions.is_empty() && testcase.input.reverted && *novelty == Novelty::Edge {
            self.queue.push(testcase);
        }
    }

    #[inline]
    fn verifies(&self, step: &Step) -> bool {
        let verifies = |call: &Call| self.functions[call.function.index()].verifies;
        !self.functions.is_empty() && step.call().is_some_and(|call| call.walk().any(verifies))
    }
}

/// Tries signatures on the last call of a new testcase. Returns whether there was one.
pub(super) fn perform(state: &mut FuzzState) -> Result<bool> {
    let Some(testcase) = state.signing.queue.pop() else { return Ok(false) };
    let Some(function) = testcase.input.last.call().map(|it| it.function) else { return Ok(false) };
    if packings(&state.executor.harness().build.catalog[function]).iter().all(|it| it.1 < LIKELY) {
        return Ok(false);
    }
    state.resume(&testcase, RunOptions::FUZZ)?;
    let start = state.cursor();
    for _ in 0..PACKINGS_PER_TESTCASE {
        let mut step = testcase.input.last.clone();
        let is_signed = state.add_signatures(function, &mut step)?;
        state.evaluate(&step, RunOptions::FUZZ)?;
        state.return_to(&start);
        if is_signed {
            break;
        }
    }
    Ok(true)
}

impl FuzzState {
    /// Signs a step again, if one of its calls is to a function that is known to verify signatures.
    #[inline]
    pub(super) fn sign_again(&mut self, step: &mut Step) -> Result<()> {
        if self.signing.verifies(step) {
            self.sign(step)?;
        }
        Ok(())
    }

    /// Like [`Self::sign_again`], for a step that must stay as it is.
    #[inline]
    pub(super) fn signed<'a>(&mut self, step: &'a Step) -> Result<Cow<'a, Step>> {
        let mut step = Cow::Borrowed(step);
        if self.signing.verifies(&step) {
            self.sign(step.to_mut())?;
        }
        Ok(step)
    }

    /// At times gives a generated step signatures, in the place of some of its arguments.
    #[inline]
    pub(super) fn try_signing(&mut self, step: &mut Step) -> Result<()> {
        let Some(call) = step.call().filter(|_| !self.signing.functions.is_empty()) else {
            return Ok(());
        };
        let record = &mut self.signing.functions[call.function.index()];
        let declared = &self.executor.harness().build.catalog[call.function];
        if record.is_due(declared, self.generator.rng()) {
            self.add_signatures(call.function, step)?;
        } else if call.inner_calls().next().is_some() {
            self.sign_again(step)?;
        }
        Ok(())
    }

    /// Returns whether the step now holds a valid signature.
    fn add_signatures(&mut self, function: FunctionId, step: &mut Step) -> Result<bool> {
        let record = &mut self.signing.functions[function.index()];
        let (declared, rng) =
            (&self.executor.harness().build.catalog[function], self.generator.rng());
        record.trials = record.trials.saturating_add(1);
        let proven = record.proven.choose(rng).copied().filter(|_| rng.random_ratio(3, 4));
        let packing = proven
            .or_else(|| Some(record.possible(declared).choose_weighted(rng, |it| it.1).ok()?.0));
        // A call that was made from a signed one has its signature in the right place already.
        let keeps_arguments = rng.random_ratio(if record.verifies { 3 } else { 1 }, 4);
        let mut written = None;
        if !(keeps_arguments && self.sign(step)?) {
            let Some(packing) = packing else { return Ok(false) };
            step.edit_call(|call| self.generator.write_placeholders(call, packing));
            if !self.sign(step)? {
                return Ok(false);
            }
            written = Some(packing);
        }
        let record = &mut self.signing.functions[function.index()];
        record.verifies = true;
        record.proven.extend(written.filter(|it| !record.proven.contains(it)));
        Ok(true)
    }

    /// Returns whether the step now holds a valid signature.
    fn sign(&mut self, step: &mut Step) -> Result<bool> {
        let signing = self.executor.sign(step, &mut self.signing.signatures)?;
        self.work += signing.work;
        self.effort += signing.work / GAS_PER_EFFORT;
        Ok(signing.is_signed)
    }
}
