//! Reads and writes the numbers of a sequence: arguments, values, delays and gas prices.

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{I256, Sign, U256};

use super::tree::{self, TreePath};
use crate::sequence::{Catalog, Step};

/// Where in a step a number is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum NumberField {
    /// An integer or fixed bytes.
    Argument(TreePath),
    Value,
    Seconds,
    Blocks,
    GasPrice,
}

#[derive(Clone, Debug)]
pub(super) struct Number {
    pub step: usize,
    pub field: NumberField,
    pub magnitude: U256,
    pub negative: bool,
    /// The largest magnitude of its type and sign.
    pub max: U256,
}

impl Number {
    /// The numbers of one step, zeros included, in the order in which steps are compared.
    pub fn of_step(catalog: &Catalog, steps: &[Step], step: usize) -> Vec<Self> {
        let unsigned = |field, magnitude, bits: usize| Self {
            step,
            field,
            magnitude,
            negative: false,
            max: U256::MAX >> (256 - bits),
        };
        let argument = |(path, value)| {
            let field = NumberField::Argument(path);
            Some(match value {
                DynSolValue::Uint(number, bits) => unsigned(field, number, bits),
                DynSolValue::Int(number, bits) => {
                    let positive = unsigned(field, number.unsigned_abs(), bits - 1);
                    let negative = number.is_negative();
                    Self { negative, max: positive.max + U256::from(negative), ..positive }
                }
                DynSolValue::FixedBytes(word, size) => {
                    unsigned(field, U256::from_be_slice(&word[..size]), size * 8)
                }
                _ => return None,
            })
        };
        let (call, delay) = (steps[step].call(), steps[step].delay());
        let arguments = tree::nodes(catalog, &steps[step]).into_iter().filter_map(argument);
        arguments
            .chain(call.map(|call| unsigned(NumberField::Value, call.value, 256)))
            .chain([unsigned(NumberField::Seconds, U256::from(delay.seconds), 64)])
            .chain([unsigned(NumberField::Blocks, U256::from(delay.blocks), 64)])
            .chain(call.map(|call| unsigned(NumberField::GasPrice, U256::from(call.gas_price), 64)))
            .collect()
    }

    /// The numbers other than zero from step `start` on.
    pub fn nonzero(catalog: &Catalog, steps: &[Step], start: usize) -> impl Iterator<Item = Self> {
        let all = (start..steps.len()).flat_map(|step| Self::of_step(catalog, steps, step));
        all.filter(|number| !number.magnitude.is_zero())
    }

    pub fn is_delay(&self) -> bool {
        matches!(self.field, NumberField::Seconds | NumberField::Blocks)
    }

    /// This number's magnitude plus `amount`, if its type can hold that.
    pub fn plus(&self, amount: U256) -> Option<U256> {
        self.magnitude.checked_add(amount).filter(|sum| *sum <= self.max)
    }

    /// Writes this number to `steps` with a new `magnitude`, which must be at most `max`.
    pub fn write(&self, catalog: &Catalog, steps: &mut [Step], magnitude: U256) {
        let sign = if self.negative { Sign::Negative } else { Sign::Positive };
        let step = &mut steps[self.step];
        match &self.field {
            NumberField::Argument(path) => tree::edit(catalog, step, path, |value| match value {
                DynSolValue::Uint(number, _) => *number = magnitude,
                DynSolValue::Int(number, _) => {
                    *number = I256::overflowing_from_sign_and_abs(sign, magnitude).0
                }
                DynSolValue::FixedBytes(word, size) => {
                    *word = (magnitude << (256 - *size * 8)).into()
                }
                _ => {}
            }),
            NumberField::Seconds => step.delay_mut().seconds = magnitude.saturating_to(),
            NumberField::Blocks => step.delay_mut().blocks = magnitude.saturating_to(),
            NumberField::Value => step.edit_call(|it| it.value = magnitude),
            NumberField::GasPrice => step.edit_call(|it| it.gas_price = magnitude.saturating_to()),
        }
    }
}
