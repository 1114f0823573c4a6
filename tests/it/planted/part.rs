//! What the parts of a generated suite have in common.

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;

/// The ways to fill the `$` in a part's Solidity.
pub struct Variants {
    /// These let the fuzzer through to the failure.
    pub open: &'static [&'static str],
    /// With one of these, no call sequence fails.
    pub shut: &'static [&'static str],
}

impl Variants {
    pub fn choose(&self, is_open: bool, rng: &mut ChaCha8Rng) -> &'static str {
        if is_open { self.open } else { self.shut }.choose(rng).unwrap()
    }
}
