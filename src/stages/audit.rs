//! Replays a sample of the corpus without shortcuts.
//!
//! Confirming a failure catches a cache, a skipped test or native code that makes a failure up. This
//! stage catches one that hides a failure. It runs a corpus entry on the worker's own chain, from
//! the entry's snapshot, and on a chain without shortcuts, from the start, and compares the two.

use std::hash::BuildHasher;

use anyhow::Result;
use rand::SeedableRng;

use super::FuzzState;
use crate::chain::Status;
use crate::corpus::{SharedPrefix, Testcase};
use crate::executor::Executor;
use crate::mutators::Random;
use crate::providers::Finding;
use crate::triage::{UnconfirmedFailure, internal_error};

/// The campaign executes this much gas for each unit that the audit does. Gas takes about four times
/// as long without shortcuts, so the audit costs 1% of the time.
const GAS_PER_AUDITED_GAS: u64 = 400;
/// The time of starting a chain, and of one call apart from its opcodes, in gas.
const CHAIN_GAS: u64 = 500_000;
const CALL_GAS: u64 = 1_000;

pub struct AuditStage {
    plain: Option<Executor>,
    /// The audit's own, so that it draws nothing from the campaign's random numbers.
    rng: Random,
    spent: u64,
}

/// What a chain shows after the last step of an entry.
#[derive(PartialEq)]
struct Observation {
    /// A hash of the cells that differ from the initial state.
    state: u64,
    call: Option<(Status, alloy_primitives::Bytes, u64)>,
    findings: Vec<Finding>,
}

impl AuditStage {
    pub fn new(seed: u64) -> Self {
        Self { plain: None, rng: Random::seed_from_u64(seed), spent: CHAIN_GAS }
    }

    /// Audits one entry if the stage's share allows. A disagreement is an error, and the failures
    /// that only plain execution shows are added to the state's.
    pub fn perform(&mut self, state: &mut FuzzState) -> Result<()> {
        if state.executor.chain().gas_executed() / GAS_PER_AUDITED_GAS < self.spent {
            return Ok(());
        }
        let Some(testcase) = state.corpus.sample(&mut self.rng).cloned() else { return Ok(()) };
        let plain = match &mut self.plain {
            Some(plain) => plain,
            empty => empty
                .insert(state.executor.factory().without_lines().start(state.executor.token())?),
        };
        plain.chain().set_shortcuts(false);
        let (gas, volatile) = (plain.chain().gas_executed(), plain.chain().volatile_transactions());
        let mut expected = observe(plain, &Testcase { snapshot: None, ..testcase.clone() })?;
        let mut seen = observe(&mut state.executor, &testcase)?;
        // The worker's chain says nothing of muted failures, and the plain one knows no lines.
        for findings in [&mut expected.findings, &mut seen.findings] {
            findings.retain_mut(|finding| match finding {
                Finding::Failure(it) => {
                    it.signature = it.signature.without_line();
                    !state.executor.filter().has_muted(it.test, it.signature)
                }
                Finding::Value { .. } => true,
            });
        }
        let calls = (testcase.input.prefix.len() + 1 + plain.harness().tests.len()) as u64;
        self.spent += plain.chain().gas_executed().wrapping_sub(gas) + CALL_GAS * calls;
        // The world outside the chain need not answer twice alike.
        if seen == expected || plain.chain().volatile_transactions() != volatile {
            return Ok(());
        }

        let (steps, at_call) = (testcase.input.steps(), state.budget.campaign_calls());
        let error = internal_error(plain.harness(), "a sequence ends differently", &steps);
        let sequence = SharedPrefix::from(steps);
        let failures = expected.findings.iter().filter_map(Finding::failure).cloned();
        let unconfirmed =
            |failure| UnconfirmedFailure { failure, sequence: sequence.clone(), at_call };
        state.discoveries.failures.extend(failures.map(unconfirmed));
        Err(error)
    }
}

fn observe(executor: &mut Executor, testcase: &Testcase) -> Result<Observation> {
    let Testcase { input, snapshot } = testcase;
    if let Some(snapshot) = snapshot {
        executor.restore(snapshot);
    } else {
        executor.reset();
        // The calls before the last were judged when the testcase was found.
        executor.run(&input.prefix.to_vec(), |executor, _, _| {
            executor.findings();
            executor.chain().observers().clear();
            Ok(())
        })?;
    }
    let call = executor.execute(&input.last)?.outcome.map(|it| (it.status, it.output, it.gas_used));
    // The worker's chain keeps skipping the tests whose inputs are unchanged, which is audited too.
    executor.check_all()?;
    let chain = executor.chain();
    chain.observers().clear();
    let (snapshot, hasher) =
        (chain.snapshot_at(chain.checkpoint()), foldhash::quality::FixedState::default());
    let state =
        snapshot.cells().iter().fold(0u64, |sum, cell| sum.wrapping_add(hasher.hash_one(cell)));
    Ok(Observation { state, call, findings: executor.findings().collect() })
}
