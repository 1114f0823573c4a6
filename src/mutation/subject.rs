//! The campaigns of one build, deployed, and which corpus entries reach each of its switches.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rayon::prelude::*;

use super::batches::Batch;
use super::original::Original;
use crate::chain::{MAX_GAS, Switches};
use crate::config::Settings;
use crate::executor::ExecutorFactory;
use crate::harness::{self, ChainSetup, Deployer, Extensions, Harness, Plan};
use crate::providers::SequenceEnd;
use crate::sequence::Step;

/// How many times their gas limits the calls get, since switches make code larger and slower.
const GAS_FACTOR: u64 = 4;

pub(super) struct Subject {
    pub plans: Vec<Plan>,
    /// By plan; `None` where that gives no campaign, or the build has no switches.
    pub campaigns: Vec<Option<DeployedCampaign>>,
    /// The switches that some set-up reads.
    pub read_in_set_up: BTreeSet<usize>,
    pub switch_count: usize,
    /// How long the slowest deployment took.
    pub set_up_time: Duration,
}

pub(super) struct DeployedCampaign {
    /// With every switch off.
    pub harness: Arc<Harness>,
    /// By switch: the entries that read it, and for each whether its last step does.
    pub readers: Vec<Vec<(usize, bool)>>,
    /// The most gas that one step or one round of tests took.
    pub most_work: u64,
}

struct SetSwitches(Arc<Switches>);

impl ChainSetup for SetSwitches {
    fn before(&self, deployer: &mut Deployer) -> Result<()> {
        deployer.set_switches(self.0.clone());
        Ok(())
    }
}

/// Deploys a plan. A transaction that takes longer than `timeout` is an error.
pub(super) fn deploy(
    plan: &Plan,
    switches: Option<&Arc<Switches>>,
    timeout: Option<Duration>,
) -> Result<Option<Harness>> {
    let setup = switches.map(|it| Arc::new(SetSwitches(it.clone())) as Arc<dyn ChainSetup>);
    let extensions = Extensions { setup: Vec::from_iter(setup), ..Extensions::default() };
    plan.deploy(&Default::default(), timeout, &extensions)
}

impl Subject {
    /// The plans of a batch, with none deployed.
    pub fn planned(settings: &Settings, batch: &Batch, switch_count: usize) -> Result<Self> {
        let mut plans = harness::plan(settings, &batch.build)?;
        for Settings { chain, calls, tests, .. } in plans.iter_mut().map(Plan::settings_mut) {
            (chain.code_size_limit, chain.limit_deployments) = (None, false);
            for limit in [&mut chain.block.gas_limit, &mut calls.gas_limit, &mut tests.gas_limit] {
                *limit = limit.saturating_mul(GAS_FACTOR).min(MAX_GAS).max(*limit);
            }
        }
        let (campaigns, read_in_set_up, set_up_time) = Default::default();
        Ok(Self { plans, campaigns, read_in_set_up, switch_count, set_up_time })
    }

    /// A further batch, surveyed with the corpora of the first.
    pub fn new(settings: &Settings, batch: &Batch, original: &Original) -> Result<Self> {
        let mut subject = Self::planned(settings, batch, original.subject.switch_count)?;
        if batch.mutants.iter().all(|it| it.1.is_some()) {
            subject.deploy_all();
            let campaigns = subject.campaigns.par_iter_mut().zip(&original.campaigns);
            campaigns.try_for_each(|pair| match pair {
                (Some(own), Some(first)) => own.survey(&first.corpus),
                _ => Ok(()),
            })?;
        }
        Ok(subject)
    }

    /// Deploys each plan with every switch off. Returns the errors of those that give no campaign.
    pub fn deploy_all(&mut self) -> Vec<anyhow::Error> {
        let (recording, mut errors) =
            (Arc::new(Switches::recording(self.switch_count)), Vec::new());
        for plan in &self.plans {
            let began = Instant::now();
            let harness = deploy(plan, Some(&recording), None).map_err(|it| errors.push(it));
            self.set_up_time = self.set_up_time.max(began.elapsed());
            self.campaigns.push(harness.ok().flatten().map(|mut harness| {
                harness.image.set_switches(None);
                let readers = vec![Vec::new(); self.switch_count];
                DeployedCampaign { harness: Arc::new(harness), readers, most_work: 0 }
            }));
        }
        self.read_in_set_up.extend(recording.take_read());
        errors
    }
}

impl DeployedCampaign {
    /// Replays `corpus`, whose first entry is the empty sequence, to see what each entry reads.
    pub fn survey(&mut self, corpus: &[Vec<Step>]) -> Result<()> {
        let (recording, mut harness) =
            (Arc::new(Switches::recording(self.readers.len())), Harness::clone(&self.harness));
        harness.image.set_switches(Some(recording.clone()));
        let factory = ExecutorFactory::new(Arc::new(harness), &[]).without_lines();
        let mut executor = factory.start(&Default::default())?;
        for (entry, steps) in corpus.iter().enumerate() {
            executor.reset();
            let mut earlier = Vec::new();
            executor.run(steps, |executor, index, execution| {
                self.most_work = self.most_work.max(execution.work()).max(executor.check()?);
                if index + 2 == steps.len() {
                    earlier = recording.take_read();
                }
                Ok(())
            })?;
            self.most_work =
                self.most_work.max(executor.check()? + executor.finish(SequenceEnd::FullRun)?);
            executor.findings();
            let last = recording.take_read();
            earlier.retain(|it| !last.contains(it));
            last.into_iter().for_each(|it| self.readers[it].push((entry, true)));
            earlier.into_iter().for_each(|it| self.readers[it].push((entry, false)));
        }
        Ok(())
    }
}
