//! Generates calls and mutates them, by the types of their arguments.
//!
//! In: the harness's functions and constants, and what earlier calls returned and stored. Out: a
//! [`Call`](crate::Call) or a sequence, from one worker's [`Generator`].
//!
//! Nothing here runs a call. Every call is within the settings' limits on value and delay, and every
//! choice follows from the seed.

mod aim;
mod callback_fields;
mod callbacks;
mod calls;
mod choice;
mod constants;
mod dictionary;
mod encode;
mod fields;
mod keys;
mod layout;
mod payloads;
mod seeds;
mod sequences;
mod signatures;
mod symbolic;
mod technique;
mod uniform;
mod values;
mod variable;

use rand::Rng;

pub use self::calls::Generator;
pub use self::constants::Constants;
pub use self::keys::{CallParts, KeyPattern};
pub use self::layout::word_at;
pub use self::seeds::SeedMapping;
pub use self::signatures::{Packing, packings};
pub use self::symbolic::SymbolicInputs;
pub use self::technique::{Technique, Techniques};
pub use self::values::Values;
pub use self::variable::{Variable, signed, truncated, unsigned};

/// The random number generator. Its output does not depend on the platform, so a seed repeats.
pub type Random = rand::rngs::Xoshiro256PlusPlus;

/// True this many times in a hundred.
#[inline]
pub fn percent(rng: &mut Random, chance: u8) -> bool {
    (u64::from(rng.next_u32()) * 100) >> 32 < u64::from(chance)
}
