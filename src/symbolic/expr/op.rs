//! The EVM's operations on two words.

use alloy_primitives::{I256, U256};

/// The opcode of the same name. A shift has the shifted word first, unlike its opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Add,
    Sub,
    Mul,
    Div,
    SDiv,
    Mod,
    SMod,
    Exp,
    Lt,
    Slt,
    Eq,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Sar,
}

impl Op {
    pub fn apply(self, a: U256, b: U256) -> U256 {
        let (signed_a, signed_b) = (I256::from_raw(a), I256::from_raw(b));
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::Div | Self::SDiv | Self::Mod | Self::SMod if b.is_zero() => U256::ZERO,
            Self::Div => a / b,
            Self::SDiv => signed_a.wrapping_div(signed_b).into_raw(),
            Self::Mod => a % b,
            Self::SMod => signed_a.wrapping_rem(signed_b).into_raw(),
            Self::Exp => a.wrapping_pow(b),
            Self::Lt => U256::from(a < b),
            Self::Slt => U256::from(signed_a < signed_b),
            Self::Eq => U256::from(a == b),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a << shift_amount(b),
            Self::Shr => a >> shift_amount(b),
            Self::Sar => a.arithmetic_shr(shift_amount(b).min(255)),
        }
    }

    pub(super) fn commutes(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::Eq | Self::And | Self::Or | Self::Xor)
    }
}

pub(super) fn shift_amount(word: U256) -> usize {
    word.saturating_to::<usize>().min(256)
}

/// The word whose lowest `count` bits are set.
pub fn low_bits(count: usize) -> U256 {
    !(U256::MAX << count)
}

/// The lowest `bits` of `word`, read as a signed number.
pub fn sign_extend(word: U256, bits: usize) -> U256 {
    (word << (256 - bits)).arithmetic_shr(256 - bits)
}
