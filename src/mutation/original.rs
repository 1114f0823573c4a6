//! The project without mutants: a corpus for each campaign, and the tests that fail anyway.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use itertools::Itertools;
use parking_lot::Mutex;
use rayon::prelude::*;
use tracing::warn;

use super::Fate;
use super::batches::Batch;
use super::search::Search;
use super::subject::{DeployedCampaign, Subject};
use crate::config::Settings;
use crate::corpus::CorpusDirectory;
use crate::executor::ExecutorFactory;
use crate::harness::{Harness, TestId, TestKind};
use crate::mutators::{Constants, Techniques};
use crate::providers::SequenceEnd;
use crate::sequence::{Step, fit_to_limits};

/// The gas for fuzzing without mutants, as a multiple of one mutant's.
const WORK_FACTOR: u64 = 15;
/// A campaign of sequences gets this many times the gas of a stateless one.
const STATEFUL_WEIGHT: u64 = 16;
/// However many campaigns there are, each gets at least this part of the gas.
const LEAST_SHARE: u64 = 200;

pub(super) struct Original {
    pub subject: Subject,
    /// By plan.
    pub campaigns: Vec<Option<ExploredCampaign>>,
    /// The plan and the name of each test that has failed without a mutant.
    failing: Mutex<BTreeSet<(usize, String)>>,
}

pub(super) struct ExploredCampaign {
    pub constants: Arc<Constants>,
    /// The first entry is the empty sequence.
    pub corpus: Vec<Vec<Step>>,
}

/// The gas of `harness`, if `work` is shared among `all`.
pub(super) fn share<'a>(
    work: u64,
    harness: &Harness,
    all: impl Iterator<Item = &'a Harness>,
) -> u64 {
    let weight = |it: &Harness| if it.is_stateless { 1 } else { STATEFUL_WEIGHT };
    (work / all.map(weight).sum::<u64>() * weight(harness)).max(work / LEAST_SHARE)
}

impl Original {
    /// Replays the saved corpus, which is only read, and fuzzes. `work` is one mutant's gas.
    pub fn explore(
        settings: &Settings,
        batch: &Batch,
        switch_count: usize,
        work: u64,
    ) -> Result<Self> {
        let mut subject = Subject::planned(settings, batch, switch_count)?;
        let mut errors = subject.deploy_all();
        let mut deployed = std::mem::take(&mut subject.campaigns);
        let mut original = Self { subject, campaigns: Vec::new(), failing: Mutex::default() };
        let harnesses = deployed.iter().flatten().map(|it| it.harness.clone()).collect_vec();
        let directory = settings.campaign.corpus_dir.clone().map(CorpusDirectory::new);
        let explored = deployed.par_iter_mut().enumerate().map(|(plan, campaign)| {
            let Some(campaign) = campaign else { return Ok(None) };
            let work = share(
                work.saturating_mul(WORK_FACTOR),
                &campaign.harness,
                harnesses.iter().map(|it| &**it),
            );
            let explored = original.explore_one(plan, campaign, directory.as_ref(), work);
            explored.map(Some).map_err(|it| it.context(campaign.harness.name.clone()))
        });
        let explored: Vec<_> = explored.collect();
        original.campaigns = explored
            .into_iter()
            .map(|it| it.map_err(|it| errors.push(it)).ok().flatten())
            .collect();
        original.subject.campaigns = deployed;
        if original.campaigns.iter().all(Option::is_none) {
            let error =
                errors.into_iter().next().unwrap_or_else(|| anyhow!("every suite was skipped"));
            return Err(error.context("the tests do not run even without a mutant"));
        }
        errors
            .iter()
            .for_each(|it| warn!("left out, as it does not run even without a mutant: {it:#}"));
        original.failing_tests()?;
        Ok(original)
    }

    fn explore_one(
        &self,
        plan: usize,
        campaign: &mut DeployedCampaign,
        directory: Option<&CorpusDirectory>,
        work: u64,
    ) -> Result<ExploredCampaign> {
        let harness = &campaign.harness;
        let saved = directory
            .into_iter()
            .flat_map(|it| it.load(&harness.resolver(), harness.saved_name()).entries);
        let saved = saved.map(|it| fit_to_limits(&harness.settings.calls, it.steps)).collect_vec();
        let constants = Arc::new(Constants::gather(harness));
        let is_failing = |test: TestId| self.is_failing(plan, &harness.tests[test.0].name);
        let mut note = |test: TestId, _: &[Step]| {
            self.failing.lock().insert((plan, harness.tests[test.0].name.clone()));
            Ok(ControlFlow::Continue(()))
        };
        let mut search = Search::new(
            harness.clone(),
            constants.clone(),
            Techniques::default(),
            &is_failing,
            &mut note,
        )?;
        search.corpus = Some(vec![Vec::new()]);
        search.replay(saved.iter(), u64::MAX)?;
        search.fuzz(search.spent().saturating_add(work))?;
        let corpus = search.into_corpus();
        campaign.survey(&corpus)?;
        Ok(ExploredCampaign { constants, corpus })
    }

    pub fn is_failing(&self, plan: usize, test: &str) -> bool {
        self.failing.lock().contains(&(plan, test.to_owned()))
    }

    /// Whether `fate` is a kill by a test that has since failed without a mutant.
    pub fn voids(&self, fate: &Fate) -> bool {
        matches!(fate, Fate::Killed(it) if self.is_failing(it.plan, &it.name))
    }

    /// Whether `steps` fail the test of that `name` without a mutant too, which is then noted.
    pub fn also_fails(&self, plan: usize, name: &str, steps: &[Step]) -> Result<bool> {
        let Some(DeployedCampaign { harness, .. }) = &self.subject.campaigns[plan] else {
            return Ok(false);
        };
        let Some((test, _)) = harness.tests().find(|it| it.1.name == name) else {
            return Ok(false);
        };
        let mut executor =
            ExecutorFactory::new(harness.clone(), &[]).without_lines().start(&Default::default())?;
        executor.filter().focus(Some(test));
        let findings = executor.replay(steps, SequenceEnd::judged_by(harness, test))?;
        let fails = findings.iter().any(|(_, it)| it.failure().is_some_and(|it| it.test == test));
        self.failing.lock().extend(fails.then(|| (plan, name.to_owned())));
        Ok(fails)
    }

    /// The names of the tests that fail without a mutant. It is an error if no other test is left.
    pub fn failing_tests(&self) -> Result<Vec<String>> {
        let names =
            self.failing.lock().iter().map(|it| it.1.clone()).sorted().dedup().collect_vec();
        let campaigns = self.subject.campaigns.iter().enumerate();
        let mut tests = campaigns.flat_map(|(plan, it)| {
            it.iter().flat_map(|it| &it.harness.tests).map(move |it| (plan, it))
        });
        ensure!(
            tests
                .any(|(plan, it)| it.kind != TestKind::Optimization
                    && !self.is_failing(plan, &it.name)),
            "no test could kill a mutant{}{}; `medusa fuzz` shows why",
            if names.is_empty() { "" } else { ", as these already fail without one: " },
            names.join(", ")
        );
        Ok(names)
    }
}
