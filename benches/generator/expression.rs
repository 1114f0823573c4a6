//! Integer expressions, which print as Solidity and evaluate as Solidity does.

use std::fmt;

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::aliases::{I512, U512};
use alloy_primitives::{I256, U256};
use itertools::Itertools;

/// Holds every value of every Solidity integer type, with its sign.
pub type Number = I512;

pub fn number(value: u128) -> Number {
    Number::from_raw(U512::from(value))
}

pub fn power_of_two(exponent: usize) -> Number {
    Number::ONE << exponent
}

/// The bits of a number's magnitude.
pub fn bit_length(value: Number) -> usize {
    value.unsigned_abs().bit_len()
}

/// The number's low 256 bits.
pub fn word(value: Number) -> U256 {
    U256::wrapping_from(value.into_raw())
}

/// A Solidity integer type.
#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    pub bits: usize,
    pub signed: bool,
}

pub const fn uint(bits: usize) -> Type {
    Type { bits, signed: false }
}

impl Type {
    /// What a conversion to this type leaves of `value`.
    pub fn wrap(self, value: Number) -> Number {
        let low = value & (power_of_two(self.bits) - Number::ONE);
        if self.signed && low.bit(self.bits - 1) { low - power_of_two(self.bits) } else { low }
    }

    pub fn abi_value(self, value: Number) -> DynSolValue {
        match self.signed {
            true => DynSolValue::Int(I256::from_raw(word(value)), self.bits),
            false => DynSolValue::Uint(word(value), self.bits),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}int{}", if self.signed { "" } else { "u" }, self.bits)
    }
}

/// How an expression computes. All of its operands have one type.
#[derive(Clone, Copy)]
pub struct Arithmetic {
    pub ty: Type,
    pub unchecked: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Not,
    Min,
    Max,
    Abs,
    AddMod,
    MulMod,
    MulDiv,
    MulDivUp,
    /// To the first type, and back to the second.
    Truncate(Type, Type),
}

#[derive(Clone)]
pub enum Expression {
    /// An input, by its place in an assignment, and the text that reads it.
    Unknown(usize, String),
    Decimal(Number),
    Hex(Number),
    /// A variable, and what was assigned to it.
    Named(String, Box<Expression>),
    Apply(Operator, Vec<Expression>),
}

impl Expression {
    pub fn with(self, operator: Operator, right: Self) -> Self {
        Self::Apply(operator, vec![self, right])
    }

    /// The value under an assignment of the unknowns, or `None` where Solidity reverts.
    pub fn evaluate(&self, arithmetic: Arithmetic, unknowns: &[Number]) -> Option<Number> {
        match self {
            Self::Unknown(index, _) => Some(unknowns[*index]),
            Self::Decimal(value) | Self::Hex(value) => {
                (arithmetic.ty.wrap(*value) == *value).then_some(*value)
            }
            Self::Named(_, value) => value.evaluate(arithmetic, unknowns),
            Self::Apply(operator, operands) => {
                let values = operands.iter().map(|it| it.evaluate(arithmetic, unknowns));
                operator.apply(arithmetic, &values.collect::<Option<Vec<_>>>()?)
            }
        }
    }

    pub fn literals(&self) -> Vec<Number> {
        match self {
            Self::Unknown(..) => Vec::new(),
            Self::Decimal(value) | Self::Hex(value) => vec![*value],
            Self::Named(_, value) => value.literals(),
            Self::Apply(_, operands) => operands.iter().flat_map(Self::literals).collect(),
        }
    }

    /// The text, in parentheses if an operator next to it could bind more tightly.
    pub fn operand(&self) -> String {
        match self {
            Self::Apply(operator, _) if operator.infix().is_some() => format!("({self})"),
            Self::Decimal(value) if value.is_negative() => format!("({self})"),
            _ => self.to_string(),
        }
    }
}

impl Operator {
    fn apply(self, Arithmetic { ty, unchecked }: Arithmetic, values: &[Number]) -> Option<Number> {
        let fitting = |value: Number| (ty.wrap(value) == value).then_some(value);
        let result = |(value, overflowed): (Number, bool)| match unchecked {
            true => Some(ty.wrap(value)),
            false => fitting(value).filter(|_| !overflowed),
        };
        let operand = |index: usize| values.get(index).copied().unwrap_or_default();
        let (a, b, c) = (operand(0), operand(1), operand(2));
        let raw = Number::into_raw;
        match self {
            Self::Add => result(a.overflowing_add(b)),
            Self::Sub => result(a.overflowing_sub(b)),
            Self::Mul => result((a.wrapping_mul(b), bit_length(a) + bit_length(b) > 500)),
            Self::Div => result((a.checked_div(b)?, false)),
            Self::Rem => a.checked_rem(b),
            Self::And => Some(a & b),
            Self::Or => Some(a | b),
            Self::Xor => Some(a ^ b),
            Self::Shl => Some(ty.wrap(a << b.low_usize())),
            Self::Shr => Some(a.asr(b.low_usize())),
            Self::Not => Some(ty.wrap(!a)),
            Self::Min => Some(a.min(b)),
            Self::Max => Some(a.max(b)),
            Self::Abs => fitting(a.abs()),
            Self::AddMod => (a + b).checked_rem(c),
            Self::MulMod => (raw(a) * raw(b)).checked_rem(raw(c)).map(Number::from_raw),
            Self::MulDiv => fitting(a.checked_mul(b)?)?.checked_div(c),
            Self::MulDivUp => (fitting(a.checked_mul(b)?)? + c - Number::ONE).checked_div(c),
            Self::Truncate(narrow, _) => Some(narrow.wrap(a)),
        }
    }

    fn infix(self) -> Option<&'static str> {
        Some(match self {
            Self::Add => "+",
            Self::Sub => "-",
            Self::Mul => "*",
            Self::Div => "/",
            Self::Rem => "%",
            Self::And => "&",
            Self::Or => "|",
            Self::Xor => "^",
            Self::Shl => "<<",
            Self::Shr => ">>",
            _ => return None,
        })
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (operator, operands) = match self {
            Self::Unknown(_, text) | Self::Named(text, _) => return out.write_str(text),
            Self::Decimal(value) => return write!(out, "{value}"),
            Self::Hex(value) => {
                let digits = format!("{:x}", word(*value));
                // solc takes a literal of about 40 digits for an address.
                let padding = if (39..=41).contains(&digits.len()) { "000" } else { "" };
                return write!(out, "0x{padding}{digits}");
            }
            Self::Apply(operator, operands) => (*operator, operands),
        };
        let list = operands.iter().join(", ");
        match operator {
            Operator::Not => write!(out, "~{}", operands[0].operand()),
            Operator::Truncate(narrow, wide) => write!(out, "{wide}({narrow}({list}))"),
            Operator::Min => write!(out, "min({list})"),
            Operator::Max => write!(out, "max({list})"),
            Operator::Abs => write!(out, "abs({list})"),
            Operator::AddMod => write!(out, "addmod({list})"),
            Operator::MulMod => write!(out, "mulmod({list})"),
            Operator::MulDiv => write!(out, "mulDiv({list})"),
            Operator::MulDivUp => write!(out, "mulDivUp({list})"),
            _ => {
                let symbol = operator.infix().expect("the other operators are infix");
                write!(out, "{} {symbol} {}", operands[0].operand(), operands[1].operand())
            }
        }
    }
}
