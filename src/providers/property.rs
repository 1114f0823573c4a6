//! Judges states by the functions that must hold in them.

use alloy_primitives::{Address, B256};
use anyhow::Result;

use super::line::Evidence;
use super::test_functions::{TestFunction, TestFunctions};
use super::{Cause, Context, Provider, classify};
use crate::chain::Outcome;
use crate::harness::Rule;

const TRUE: B256 = B256::with_last_byte(1);

/// The properties with certain rules.
pub(super) struct Properties(TestFunctions);

impl Properties {
    pub fn new(context: &mut Context, rules: &[Rule]) -> Self {
        Self(TestFunctions::new(context, rules))
    }
}

impl Provider for Properties {
    fn check(&mut self, context: &mut Context) -> Result<()> {
        self.0.evaluate(context, judge)
    }
}

fn judge(
    context: &mut Context,
    function: TestFunction,
    address: Address,
    outcome: &Outcome,
) -> bool {
    let (signature, reason) = if function.rule == Rule::MustRevert {
        if !outcome.succeeded() {
            return false;
        }
        (Cause::NoRevert.into(), Some("did not revert"))
    } else if !outcome.succeeded() || outcome.assertion.is_some() {
        if outcome.skipped().is_some() {
            return false;
        }
        (classify::signature(context, outcome), None)
    } else if function.returns_bool && !outcome.output.starts_with(&TRUE[..]) {
        let is_false = outcome.output.starts_with(&B256::ZERO[..]);
        (Cause::NotTrue.into(), Some(if is_false { "returned false" } else { "returned no bool" }))
    } else {
        return false;
    };
    // A contract that has destroyed itself has no property left to evaluate.
    if outcome.succeeded() && context.chain.code_hash(address).is_zero() {
        return false;
    }
    let transaction = context.test_call(address, &function.selector[..]);
    let evidence = Evidence { transaction, before: context.chain.mark(), event: None };
    context.report_function((function.test, function.artifact), signature, evidence, |context| {
        reason.map_or_else(|| classify::reason(context, outcome), str::to_owned)
    });
    true
}
