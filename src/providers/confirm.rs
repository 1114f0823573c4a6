//! Makes sure of a finding before it is reported.

use alloy_primitives::I256;
use anyhow::Result;

use super::{Cause, End, Failure, Finding, Runner};
use crate::chain::MAX_GAS;
use crate::harness::TestId;
use crate::sequence::Step;

/// How many times its limit a starved call is given. An endless loop uses all of it.
const MORE_GAS: u64 = 32;

/// What a second run says about a failure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Confirmation {
    /// It is real. This is the failure as the sequence shows it.
    Confirmed(Failure),
    /// It shows only for lack of gas. This says so, and names the setting to raise.
    Starved(String),
    /// It does not show. That is a bug in the fuzzer, unless the calls are volatile.
    Vanished {
        /// Some call asked the world outside the chain, as `ffi` does.
        volatile: bool,
    },
}

/// What a sequence gave.
#[derive(Default)]
struct Run {
    /// The findings of its last call and its final state.
    findings: Vec<Finding>,
    /// By step: a frame ran out of gas, and that can have mattered.
    starved: Vec<bool>,
    volatile: bool,
}

impl Run {
    /// Runs `sequence` for one test on a fresh runner, with far more gas for the steps marked in `fed`, if given.
    fn new(
        runner: &mut Runner,
        test: TestId,
        sequence: &[Step],
        fed: Option<&[bool]>,
    ) -> Result<Self> {
        let settings = &runner.harness().settings;
        let (call_gas, test_gas) = (settings.calls.gas_limit, settings.tests.gas_limit);
        let gas = |limit: u64, more| {
            if more { limit.saturating_mul(MORE_GAS).min(MAX_GAS) } else { limit }
        };
        let mut run = Self::default();
        runner.focus(Some(test), None);
        runner.context.gas_limit = gas(test_gas, fed.is_some());
        for (index, step) in sequence.iter().enumerate() {
            runner.context.ledger.findings.clear();
            runner.context.call_gas_limit = gas(call_gas, fed.is_some_and(|fed| fed[index]));
            let executed = runner.execute(step)?;
            // With more gas, a call that left nothing behind would only make it another sequence.
            let matters =
                executed.changed || runner.context.ledger.findings.iter().any(|it| is_of(it, test));
            run.starved.push(matters && executed.outcome.is_some_and(|outcome| outcome.starved));
        }
        runner.standing()?;
        runner.finish(End::judged_by(runner.harness().tests[test.0].rule))?;
        run.volatile = runner.chain().volatile_transactions() > 0;
        run.findings = runner.findings().filter(|finding| is_of(finding, test)).collect();
        Ok(run)
    }

    fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.findings.iter().filter_map(|finding| match finding {
            Finding::Failure(failure) => Some(failure),
            Finding::Value { .. } => None,
        })
    }

    /// Whether this run's `failure` vanishes when the starved calls get far more gas.
    fn needs_starvation(
        &self,
        runner: &Runner,
        failure: &Failure,
        sequence: &[Step],
    ) -> Result<bool> {
        if !failure.starved {
            return Ok(false);
        }
        let fed = Self::new(&mut runner.fresh()?, failure.test, sequence, Some(&self.starved))?;
        // A test that runs out of gas here and fails in some way there is broken with any limit.
        Ok(!fed.failures().any(|it| it.way == failure.way || failure.way.cause == Cause::OutOfGas))
    }
}

fn is_of(finding: &Finding, wanted: TestId) -> bool {
    let (Finding::Failure(Failure { test, .. }) | Finding::Value { test, .. }) = finding;
    *test == wanted
}

fn plain_run(runner: &Runner, test: TestId, sequence: &[Step]) -> Result<Run> {
    let mut plain = runner.fresh()?;
    plain.chain().set_shortcuts(false);
    Run::new(&mut plain, test, sequence, None)
}

/// Runs `sequence` on a fresh chain with all shortcuts off, and looks for `failure` at its end.
/// `runner` only lends its harness and custom tests.
pub fn confirm(runner: &Runner, failure: &Failure, sequence: &[Step]) -> Result<Confirmation> {
    let run = plain_run(runner, failure.test, sequence)?;
    let Some(seen) =
        run.failures().find(|seen| seen.way.matches(failure.way) || failure.way.matches(seen.way))
    else {
        return Ok(Confirmation::Vanished { volatile: run.volatile });
    };
    if !run.needs_starvation(runner, seen, sequence)? {
        return Ok(Confirmation::Confirmed(seen.clone()));
    }
    let settings = &runner.harness().settings;
    let (limit, echidna_key) = match run.starved.contains(&true) {
        true => (settings.calls.gas_limit, "testMaxGas"),
        false => (settings.tests.gas_limit, "propMaxGas"),
    };
    let key = settings.dialect.choose("transactionGasLimit", echidna_key, "gas_limit");
    Ok(Confirmation::Starved(format!(
        "it fails only for lack of gas ({}); raise {key}, which is {limit}",
        seen.reason
    )))
}

/// The value of an optimization test at the end of `sequence`, with all shortcuts off.
pub fn confirm_value(runner: &Runner, test: TestId, sequence: &[Step]) -> Result<Option<I256>> {
    let values =
        plain_run(runner, test, sequence)?.findings.into_iter().filter_map(|it| match it {
            Finding::Value { value, .. } => Some(value),
            Finding::Failure(_) => None,
        });
    Ok(values.max())
}

/// Whether `failure`, which `sequence` shows, vanishes with far more gas.
pub fn needs_starvation(runner: &Runner, failure: &Failure, sequence: &[Step]) -> Result<bool> {
    let run = Run::new(&mut runner.fresh()?, failure.test, sequence, None)?;
    run.needs_starvation(runner, failure, sequence)
}
