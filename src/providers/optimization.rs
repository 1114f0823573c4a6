//! Gives states the values of the functions to maximize.

use alloy_primitives::I256;

use super::Context;
use super::test_functions::TestFunction;
use crate::chain::Outcome;

/// A state in which the function reverts has no value.
pub(super) fn judge(context: &mut Context, function: TestFunction, outcome: &Outcome) -> bool {
    let word = outcome.output.first_chunk::<32>().filter(|_| outcome.succeeded());
    word.map(|&word| context.value(function.test, I256::from_be_bytes(word))).is_some()
}
