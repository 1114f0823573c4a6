//! Gives states the values of the functions to maximize.

use alloy_primitives::{Address, I256};
use anyhow::Result;

use super::test_functions::{TestFunction, TestFunctions};
use super::{Context, Provider};
use crate::chain::Outcome;
use crate::harness::Rule;

pub(super) struct Optimizations(TestFunctions);

impl Optimizations {
    pub fn new(context: &mut Context) -> Self {
        Self(TestFunctions::new(context, &[Rule::Maximize]))
    }
}

impl Provider for Optimizations {
    fn check(&mut self, context: &mut Context) -> Result<()> {
        self.0.evaluate(context, judge)
    }
}

/// A state in which the function reverts has no value.
fn judge(context: &mut Context, function: TestFunction, _: Address, outcome: &Outcome) -> bool {
    let word = outcome.output.first_chunk::<32>().filter(|_| outcome.succeeded());
    word.map(|&word| context.value(function.test, I256::from_be_bytes(word))).is_some()
}
