//! Replays a sample of the corpus without shortcuts.
//!
//! Confirming a failure catches a memo, a skipped test or native code that makes a failure up. This
//! stage catches one that hides a failure. It runs a corpus entry on the worker's own chain, from
//! the entry's snapshot, and on a chain without shortcuts, from the start, and compares the two.

use std::hash::BuildHasher;

use anyhow::{Result, anyhow};
use itertools::Itertools;
use rand::SeedableRng;

use super::trial::{Sighting, Trial};
use crate::chain::Status;
use crate::corpus::{Path, Start};
use crate::generate::Random;
use crate::providers::{Finding, Runner};
use crate::sequence::{Step, step_text};

/// The campaign executes this much gas for each unit that the audit does. Gas takes about four times
/// as long without shortcuts, so the audit costs 1% of the time.
const GAS_PER_AUDITED_GAS: u64 = 400;
/// The time of starting a chain, and of one call apart from its opcodes, in gas.
const CHAIN_GAS: u64 = 500_000;
const CALL_GAS: u64 = 1_000;

/// One worker's audit.
pub(super) struct Audit {
    plain: Option<Runner>,
    /// Not the generator's, so that the audit draws nothing from the campaign's random numbers.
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

impl Audit {
    pub fn new(seed: u64) -> Self {
        Self { plain: None, rng: Random::seed_from_u64(seed), spent: CHAIN_GAS }
    }

    /// Audits one entry if the stage's share allows. A disagreement is an error, and the failures
    /// that only plain execution shows are added to the trial's.
    pub fn perform(&mut self, trial: &mut Trial) -> Result<()> {
        if trial.runner.chain().gas_executed() / GAS_PER_AUDITED_GAS < self.spent {
            return Ok(());
        }
        let Some(start) = trial.pool.sample(&mut self.rng).cloned() else { return Ok(()) };
        let plain = match &mut self.plain {
            Some(plain) => plain,
            empty => empty.insert(trial.runner.fresh()?.without_lines()),
        };
        plain.chain().set_shortcuts(false);
        let (gas, volatile) = (plain.chain().gas_executed(), plain.chain().volatile_transactions());
        let mut expected = observe(plain, &Start { state: None, ..start.clone() })?;
        let mut seen = observe(&mut trial.runner, &start)?;
        // The worker's chain says nothing of muted failures, and the plain one knows no lines.
        for findings in [&mut expected.findings, &mut seen.findings] {
            findings.retain_mut(|finding| match finding {
                Finding::Failure(it) => {
                    it.way = it.way.without_line();
                    !trial.runner.has_muted(it.test, it.way)
                }
                Finding::Value { .. } => true,
            });
        }
        let calls = (start.seed.prefix.len() + 1 + plain.harness().tests.len()) as u64;
        self.spent += plain.chain().gas_executed().wrapping_sub(gas) + CALL_GAS * calls;
        // The world outside the chain need not answer twice alike.
        if seen == expected || plain.chain().volatile_transactions() != volatile {
            return Ok(());
        }

        let (steps, at_call) = (start.seed.steps(), trial.meter.calls());
        let harness = plain.harness();
        let shown = steps.iter().map(|step| step_text(&harness.build.catalog, step)).join("\n  ");
        let sequence = Path::default().extended(steps);
        for finding in expected.findings {
            if let Finding::Failure(failure) = finding {
                trial.harvest.failures.push(Sighting {
                    failure,
                    sequence: sequence.clone(),
                    at_call,
                });
            }
        }
        Err(anyhow!(
            "internal error: a sequence ends differently with all shortcuts off. This is a bug in \
             medusa; please report it, with the seed {} and this sequence:\n  {shown}",
            harness.settings.campaign.seed
        ))
    }
}

fn observe(runner: &mut Runner, Start { seed, state }: &Start) -> Result<Observation> {
    match state {
        Some(state) => runner.restore(state),
        None => {
            runner.reset();
            seed.prefix.to_vec().iter().try_for_each(|step| execute_unjudged(runner, step))?;
        }
    }
    let call = runner.execute(&seed.last)?.outcome.map(|it| (it.status, it.output, it.gas_used));
    // The worker's chain keeps skipping the tests whose inputs are unchanged, which is audited too.
    runner.standing()?;
    let chain = runner.chain();
    chain.probes().clear();
    let (snapshot, hasher) =
        (chain.snapshot_at(chain.mark()), foldhash::quality::FixedState::default());
    let state =
        snapshot.cells().iter().fold(0u64, |sum, cell| sum.wrapping_add(hasher.hash_one(cell)));
    Ok(Observation { state, call, findings: runner.findings().collect() })
}

/// The calls before an entry's last were judged when it was found.
fn execute_unjudged(runner: &mut Runner, step: &Step) -> Result<()> {
    runner.execute(step)?;
    runner.findings();
    runner.chain().probes().clear();
    Ok(())
}
