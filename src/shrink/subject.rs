//! What the shrinker needs from the code under test.

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{Address, I256, U256};

use crate::sequence::{Call, Function, Step};

/// A chain, and the one failure to look for on it.
///
/// The subject keeps the steps executed since the last restart, with a checkpoint after each. Every
/// slice of shrinking begins with a restart, so the chain is free for other work between slices.
pub trait Subject {
    /// Returns to the state after set-up, forgets the executed steps, and checks the test.
    fn restart(&mut self) -> Score;

    /// Returns to the state after the first `depth` executed steps.
    fn rewind(&mut self, depth: usize);

    /// Executes `step` and checks the test. Fills in `footprint` if one is given.
    fn execute(&mut self, step: &Step, footprint: Option<&mut StepFootprint>) -> ScoredStep;

    /// A hash of the current values at `keys`, which come from footprints. A collision or an
    /// unknown key can make the shrinker miss a shorter reproducer, but never accept a wrong one.
    fn digest(&mut self, keys: &[u64]) -> u64;

    /// The configured senders.
    fn senders(&self) -> Vec<Address>;

    /// Addresses worth trying as arguments, besides zero and the senders.
    fn known_addresses(&self) -> Vec<Address>;

    /// Corpus calls that might reach the failure by another route, the most promising first.
    fn corpus_calls(&self) -> Vec<Call>;

    /// Replacements to try for `value`, which is an argument of `function` or a part of one.
    /// The shrinker ignores replacements that have another type or are not smaller.
    fn simpler_values(&self, function: &Function, value: &DynSolValue) -> Vec<DynSolValue>;

    /// Whether to stop at once. If true after a restart or a step, the shrinker discards that
    /// result, so an interrupt or an error may cut a step short.
    fn interrupted(&self) -> bool;
}

/// How a state relates to the failure being shrunk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Score {
    /// The failure does not show. Reporting any other failure is the subject's job.
    #[default]
    Absent,
    Reproduced,
    /// The value of the optimization test being shrunk.
    Value(I256),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScoredStep {
    /// The score of the state after the step.
    pub score: Score,
    /// Whether the call reverted or changed nothing, apart from its delay. Only a hint.
    pub no_effect: bool,
    /// The gas spent on the step and on checking the test.
    pub gas: u64,
}

/// What a step read and produced. Footprints only guide the passes, so they may be incomplete.
#[derive(Clone, Debug, Default)]
pub struct StepFootprint {
    /// Keys of the slots, balances, code and clock that the call read. Unless the score is
    /// [`Score::Absent`], the test's own reads are included.
    pub reads: Vec<u64>,
    /// Keys for what the call changed.
    pub writes: Vec<u64>,
    /// The dividend and modulus of each `MOD` and `SMOD`, as magnitudes.
    pub remainders: Vec<(U256, U256)>,
    /// Words that a later call may take as an id, in an order that does not depend on their
    /// values: created addresses, returned words and logged words.
    pub outputs: Vec<U256>,
    /// The hashes that the call computed, in order, also if it reverted. Any call may take one as
    /// an id, and an earlier call as a commitment.
    pub hashes: Vec<U256>,
}
