//! Where calls come from: a dictionary, values, mutations and solving.

mod calls;
mod choice;
mod climb;
mod constants;
mod dataflow;
mod dictionary;
mod encode;
mod layout;
mod sequences;
pub mod solve;
mod technique;
mod values;
mod variable;

use anyhow::Result;
use rand::Rng;

pub use self::calls::Generator;
pub use self::constants::Constants;
pub use self::layout::word_at;
pub use self::technique::{Technique, Techniques};
use crate::chain::Comparison;
use crate::sequence::Step;

/// The same on every platform, so that a seed repeats.
pub type Random = rand::rngs::Xoshiro256PlusPlus;

/// True this many times in a hundred.
#[inline]
pub fn percent(rng: &mut Random, chance: u8) -> bool {
    (u64::from(rng.next_u32()) * 100) >> 32 < u64::from(chance)
}

/// Runs variations of the same few steps, each from the same state.
pub trait Lab {
    /// Runs `steps`, with every comparison of the last one logged.
    fn run(&mut self, steps: &[Step]) -> Result<()>;

    /// The comparisons of the last run.
    fn comparisons(&self) -> &[Comparison];

    /// From now on, logs only so many of a call's first comparisons.
    fn limit_comparisons(&mut self, count: usize);

    /// Whether the last run's last step reverted.
    fn reverted(&self) -> bool;

    /// The source of values.
    fn generator(&mut self) -> &mut Generator;
}
