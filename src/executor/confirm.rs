//! Replays a finding on a fresh chain before it is reported.

use alloy_primitives::I256;
use anyhow::Result;

use super::Executor;
use crate::chain::MAX_GAS;
use crate::harness::TestId;
use crate::providers::{Cause, Failure, Finding, SequenceEnd};
use crate::sequence::Step;

/// How many times its gas limit a call gets after it ran out. An endless loop uses all of that.
const RAISED_GAS: u64 = 32;

/// What a replay says about a failure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Confirmation {
    /// The failure is real. This is the failure as the replay shows it.
    Confirmed(Failure),
    /// The failure vanishes with more gas. The text says so, and names the setting to raise.
    OutOfGas(String),
    /// The replay does not fail. That is a bug in the fuzzer, unless the calls are volatile.
    Vanished {
        /// Some call asked the world outside the chain, as `ffi` does.
        volatile: bool,
    },
}

/// What one replay of a sequence showed of one test.
#[derive(Default)]
struct Replay {
    /// The findings of the last call and of the final state.
    findings: Vec<Finding>,
    /// By step: a frame ran out of gas, and that can have mattered.
    out_of_gas: Vec<bool>,
    volatile: bool,
}

impl Replay {
    /// Runs `steps` on a fresh `executor`. With `raised`, the test and the steps marked in it get
    /// far more gas.
    fn new(
        mut executor: Executor,
        test: TestId,
        steps: &[Step],
        raised: Option<&[bool]>,
    ) -> Result<Self> {
        let harness = executor.harness().clone();
        let gas = |limit: u64, raise| {
            if raise { limit.saturating_mul(RAISED_GAS).min(MAX_GAS) } else { limit }
        };
        let is_raised = |step: usize| raised.is_some_and(|it| it.get(step) == Some(&true));
        let call_gas = |step| gas(harness.settings.calls.gas_limit, is_raised(step));
        executor.filter().focus(Some(test));
        executor.context.test_gas_limit = gas(harness.settings.tests.gas_limit, raised.is_some());
        executor.context.call_gas_limit = call_gas(0);
        let mut replay = Self::default();
        executor.run(steps, |executor, index, execution| {
            replay.findings = executor.findings().filter(|it| it.test() == test).collect();
            // A call that left nothing behind would, with more gas, only make it another sequence.
            let matters = execution.changed || !replay.findings.is_empty();
            replay.out_of_gas.push(matters && execution.outcome.is_some_and(|it| it.out_of_gas));
            executor.context.call_gas_limit = call_gas(index + 1);
            Ok(())
        })?;
        executor.check_all()?;
        executor.finish(SequenceEnd::judged_by(&harness, test))?;
        replay.findings.extend(executor.findings().filter(|it| it.test() == test));
        replay.volatile = executor.chain().volatile_transactions() > 0;
        Ok(replay)
    }

    fn without_shortcuts(template: &Executor, test: TestId, steps: &[Step]) -> Result<Self> {
        let mut executor = template.fresh()?;
        executor.chain().set_shortcuts(false);
        Self::new(executor, test, steps, None)
    }

    fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.findings.iter().filter_map(Finding::failure)
    }

    /// Whether this replay's `failure` vanishes when the calls that ran out of gas get far more.
    fn needs_out_of_gas(
        &self,
        template: &Executor,
        failure: &Failure,
        steps: &[Step],
    ) -> Result<bool> {
        if !failure.out_of_gas {
            return Ok(false);
        }
        let raised = Self::new(template.fresh()?, failure.test, steps, Some(&self.out_of_gas))?;
        // A test that runs out of gas here, and fails in any manner there, is broken with any limit.
        let ran_out = failure.signature.cause == Cause::OutOfGas;
        Ok(!raised.failures().any(|it| ran_out || it.signature == failure.signature))
    }
}

/// Runs `steps` on a fresh executor like `template`, with all shortcuts off, and looks for
/// `failure` at their end.
pub fn confirm(template: &Executor, failure: &Failure, steps: &[Step]) -> Result<Confirmation> {
    let replay = Replay::without_shortcuts(template, failure.test, steps)?;
    let sought = failure.signature;
    let is_sought = |it: &&Failure| it.signature.matches(sought) || sought.matches(it.signature);
    let Some(seen) = replay.failures().find(is_sought) else {
        return Ok(Confirmation::Vanished { volatile: replay.volatile });
    };
    if !replay.needs_out_of_gas(template, seen, steps)? {
        return Ok(Confirmation::Confirmed(seen.clone()));
    }
    let settings = &template.harness().settings;
    let keys = &settings.rules().keys;
    let (limit, key) = match replay.out_of_gas.contains(&true) {
        true => (settings.calls.gas_limit, keys.call_gas),
        false => (settings.tests.gas_limit, keys.test_gas),
    };
    let advice =
        format!("it fails only for lack of gas ({}); raise {key}, which is {limit}", seen.reason);
    Ok(Confirmation::OutOfGas(advice))
}

/// The value of an optimization test at the end of `steps`, with all shortcuts off.
pub fn confirm_value(template: &Executor, test: TestId, steps: &[Step]) -> Result<Option<I256>> {
    let findings = Replay::without_shortcuts(template, test, steps)?.findings;
    Ok(findings.iter().filter_map(Finding::value).max())
}

/// Whether `failure`, which `steps` show, vanishes with far more gas.
pub fn needs_out_of_gas(template: &Executor, failure: &Failure, steps: &[Step]) -> Result<bool> {
    let replay = Replay::new(template.fresh()?, failure.test, steps, None)?;
    replay.needs_out_of_gas(template, failure, steps)
}
