//! Judges states by the functions that must hold in them.

use alloy_primitives::{Address, B256};
use anyhow::Result;

use super::watched::{TestFunction, Watched};
use super::{Cause, Context, Provider, symptom};
use crate::chain::Outcome;
use crate::harness::Rule;

const TRUE: B256 = B256::with_last_byte(1);

pub(super) struct Properties {
    always: Watched,
    at_end: Watched,
}

impl Properties {
    pub fn new(context: &mut Context) -> Self {
        Self {
            always: Watched::new(context, &[Rule::Holds, Rule::MustRevert]),
            at_end: Watched::new(context, &[Rule::HoldsAtEnd]),
        }
    }
}

impl Provider for Properties {
    fn check(&mut self, context: &mut Context) -> Result<()> {
        self.always.evaluate(context, judge)
    }

    fn finish(&mut self, context: &mut Context) -> Result<()> {
        self.at_end.evaluate(context, judge)
    }
}

fn judge(
    context: &mut Context,
    function: TestFunction,
    address: Address,
    outcome: &Outcome,
) -> bool {
    let (way, reason) = if function.rule == Rule::MustRevert {
        if !outcome.succeeded() {
            return false;
        }
        (Cause::NoRevert.into(), Some("did not revert"))
    } else if !outcome.succeeded() || outcome.assertion.is_some() {
        if outcome.skipped().is_some() {
            return false;
        }
        (symptom::way(context, outcome), None)
    } else if function.returns_bool && !outcome.output.starts_with(&TRUE[..]) {
        let is_false = outcome.output.starts_with(&B256::ZERO[..]);
        (Cause::NotTrue.into(), Some(if is_false { "returned false" } else { "returned no bool" }))
    } else {
        return false;
    };
    context.report(function.test, way, |context| {
        let is_to_blame = context.has_code_of(address, function.artifact);
        is_to_blame.then(|| reason.map_or_else(|| symptom::reason(context, outcome), str::to_owned))
    });
    true
}
