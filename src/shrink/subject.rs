//! What the shrinker needs from the code under test.

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{Address, I256, U256};

use crate::sequence::{Call, Function, Step};

/// A chain and one failure to look for on it.
///
/// The subject keeps a *path*: the steps executed since the last restart, less those rewound, with
/// a checkpoint after each. Every slice of shrinking begins with a restart, so the chain is free
/// for other work between slices.
pub trait Subject {
    /// Returns to the state after set-up, with an empty path, and checks the test there.
    fn restart(&mut self) -> Verdict;

    /// Returns to the state after the first `depth` steps of the path.
    fn rewind(&mut self, depth: usize);

    /// Appends `step` to the path and checks the test. Fills in `footprint` if there is one.
    fn execute(&mut self, step: &Step, footprint: Option<&mut Footprint>) -> Outcome;

    /// A hash of what `keys`, taken from this slice's or earlier footprints, hold now. A collision
    /// or an unknown key can cost a shorter reproducer, never a wrong one.
    fn digest(&mut self, keys: &[u64]) -> u64;

    /// The configured senders.
    fn senders(&self) -> Vec<Address>;

    /// Addresses worth trying as arguments, besides zero and the senders.
    fn known_addresses(&self) -> Vec<Address>;

    /// Calls from the corpus that might reach the failure another way, the most promising first.
    /// The shrinker executes a few dozen, and keeps those that write what the failure reads.
    fn corpus_calls(&self) -> Vec<Call> {
        Vec::new()
    }

    /// Replacements to try for `value`, which is an argument of `function` or a part of one.
    /// Those of another type, or not smaller, are ignored.
    fn simpler_values(&self, _function: &Function, _value: &DynSolValue) -> Vec<DynSolValue> {
        Vec::new()
    }

    /// Whether to stop at once. It is asked after every restart and step, whose result is then
    /// thrown away, so a step may be cut short by an interrupt or an error.
    fn interrupted(&self) -> bool {
        false
    }
}

/// What the test says about a state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The failure being shrunk does not show. Any other failure is the subject's to report.
    Absent,
    /// The failure being shrunk shows.
    Same,
    /// The value of the optimization test being shrunk.
    Value(I256),
}

/// What executing a step gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// The test's verdict after the step.
    pub verdict: Verdict,
    /// Whether the call reverted or changed nothing, its delay aside. This is only a hint.
    pub idle: bool,
    /// The work done, the test's included.
    pub gas: u64,
}

/// What a step touched. It only guides the search, so it may be incomplete.
#[derive(Clone, Debug, Default)]
pub struct Footprint {
    /// Keys for the slots, balances, code and clock that the call read, and for those that the
    /// test read unless the verdict is [`Verdict::Absent`].
    pub reads: Vec<u64>,
    /// Keys for what the call changed.
    pub writes: Vec<u64>,
    /// The dividend and modulus of each `MOD` and `SMOD`, as magnitudes.
    pub remainders: Vec<(U256, U256)>,
    /// Words that a later call may take as an id, in an order that does not depend on their
    /// values: created addresses, returned words, and logged or hashed words.
    pub outputs: Vec<U256>,
}
