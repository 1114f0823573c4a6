//! How far a comparison of two numbers was from its other outcome.

use alloy_primitives::U256;

use crate::secrets;

/// Numbers from this size on are taken for amounts of a token, and not for counts.
const LEAST_AMOUNT: u64 = 1_000_000;

/// By how much a failed comparison missed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Margin {
    /// The least change to one operand that would have passed.
    pub gap: U256,
    /// Which way the left operand missed.
    pub direction: Direction,
    /// The operands are large enough to be amounts in wei.
    pub is_amount: bool,
}

/// Which way the left operand of a comparison missed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
pub enum Direction {
    /// It is too low.
    #[display("short")]
    Short,
    /// It is too high.
    #[display("over")]
    Over,
    /// It should equal the other operand.
    #[display("off")]
    Off,
}

/// The size of a word that may be a negative number.
pub fn magnitude(word: U256) -> U256 {
    word.min(word.wrapping_neg())
}

impl Margin {
    /// `None` if an operand is a secret, which the gap would give away.
    pub(crate) fn new(gap: U256, direction: Direction, operands: [U256; 2]) -> Option<Self> {
        let is_amount = operands.into_iter().any(|it| magnitude(it) >= U256::from(LEAST_AMOUNT));
        (!operands.iter().any(secrets::taints)).then_some(Self { gap, direction, is_amount })
    }
}
