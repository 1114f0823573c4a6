//! Judges states by the functions that must hold in them.

use alloy_primitives::{Address, B256};

use super::line::Evidence;
use super::test_functions::TestFunction;
use super::{Cause, Context, classify};
use crate::chain::Outcome;
use crate::harness::Rule;

const TRUE: B256 = B256::with_last_byte(1);

pub(super) fn judge(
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
        (classify::signature(context, outcome, 0..context.chain.logs().len()), None)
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
    let evidence =
        Evidence { transaction, before: context.chain.checkpoint(), event: None, inner: None };
    context.report_function(function.test, signature, evidence, |context| {
        reason.map_or_else(
            || classify::reason(context, outcome, 0..context.chain.logs().len()),
            str::to_owned,
        )
    });
    true
}
