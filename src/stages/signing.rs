//! Learns which functions recover a signer and how they take signatures, and signs their calls.
//!
//! Other stages hand their calls in just before they run them. So a sequence only ever holds plain
//! calldata, and a call that was mutated or solved is signed again for the state that it meets.

use std::borrow::Cow;

use anyhow::Result;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::FuzzState;
use crate::executor::Signatures;
use crate::harness::Harness;
use crate::mutators::{Packing, Technique, Techniques, packings};
use crate::sequence::{Call, FunctionId, Step};

/// The percentage of a verifying function's calls that are signed. The others try its checks with
/// stale and malformed signatures.
const SIGNED_PERCENT: u8 = 85;
/// Half the calls of any other function are tried at first. The share halves after as many trials as
/// its packings' likelihoods add up to, times this, and falls no lower than one call in `RAREST`.
const PATIENCE: u32 = 4;
const RAREST: u32 = 64;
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

/// What one worker knows about signatures.
pub(super) struct SigningStage {
    signatures: Signatures,
    /// By function; empty if nothing is signed.
    functions: Vec<FunctionRecord>,
}

impl SigningStage {
    pub fn new(harness: &Harness, techniques: Techniques) -> Self {
        let is_on = !harness.signers.is_empty() && techniques.has(Technique::Signing);
        let count = if is_on { harness.build.catalog.size() } else { 0 };
        let functions = (0..count).map(|_| FunctionRecord::default()).collect();
        Self { signatures: Signatures::open(), functions }
    }

    #[inline]
    fn verifies(&self, step: &Step) -> bool {
        let verifies = |call: &Call| self.functions[call.function.index()].verifies;
        !self.functions.is_empty() && step.call().is_some_and(|call| call.walk().any(verifies))
    }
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
        match step.call() {
            Some(call) if !self.signing.functions.is_empty() => {
                self.add_signatures(call.function, step)
            }
            _ => Ok(()),
        }
    }

    fn add_signatures(&mut self, function: FunctionId, step: &mut Step) -> Result<()> {
        let record = &mut self.signing.functions[function.index()];
        let declared = &self.executor.harness().build.catalog[function];
        let (possible, rng) =
            (record.possible.get_or_insert_with(|| packings(declared)), self.generator.rng());
        let patience = PATIENCE * possible.iter().map(|it| it.1).sum::<u32>();
        let is_due = match record.verifies {
            true => rng.random_ratio(SIGNED_PERCENT.into(), 100),
            false => {
                !possible.is_empty()
                    && rng.random_ratio(1, (2 + record.trials / patience * 2).min(RAREST))
            }
        };
        if !is_due {
            // The attacker's inner calls may be to functions that verify.
            let has_inner = step.call().is_some_and(|call| call.walk().nth(1).is_some());
            return if has_inner { self.sign_again(step) } else { Ok(()) };
        }
        record.trials = record.trials.saturating_add(1);
        let proven = record.proven.choose(rng).copied().filter(|_| rng.random_ratio(3, 4));
        let packing = proven.or_else(|| Some(possible.choose_weighted(rng, |it| it.1).ok()?.0));
        // A call that was made from a signed one has its signature in the right place already.
        let keeps_arguments = rng.random_ratio(if record.verifies { 3 } else { 1 }, 4);
        if keeps_arguments && self.sign(step)? {
            self.signing.functions[function.index()].verifies = true;
        } else if let Some(packing) = packing {
            step.edit_call(|call| self.generator.write_placeholders(call, packing));
            if self.sign(step)? {
                let record = &mut self.signing.functions[function.index()];
                record.verifies = true;
                record.proven.extend((!record.proven.contains(&packing)).then_some(packing));
            }
        }
        Ok(())
    }

    /// Returns whether the step now holds a valid signature.
    fn sign(&mut self, step: &mut Step) -> Result<bool> {
        let signing = self.executor.sign(step, &mut self.signing.signatures)?;
        self.work += signing.work;
        self.effort += signing.work / GAS_PER_EFFORT;
        Ok(signing.is_signed)
    }
}
