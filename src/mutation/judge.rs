//! Looks for a sequence that fails with one mutant, and passes without it.

use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use rand::SeedableRng;
use rand::seq::SliceRandom;

use super::mutant::{Fate, Killer};
use super::original::{ExploredCampaign, Original, share};
use super::search::Search;
use super::subject::{DeployedCampaign, Subject, deploy};
use crate::chain::{SwitchPosition, Switches};
use crate::harness::{Harness, Plan, TestId, catch_panic};
use crate::mutators::{Random, Technique, Techniques};
use crate::sequence::Step;

/// With a mutant, a call may take this many times the most gas that any took without, and at least
/// `LEAST_GAS_LIMIT`. That bounds an endless loop whatever the project's own limit is.
const GAS_MARGIN: u64 = 8;
const LEAST_GAS_LIMIT: u64 = 5_000_000;
/// With a mutant, a set-up may take this many times as long.
const SET_UP_MARGIN: u32 = 20;

#[derive(Clone, Copy)]
pub(super) struct Judge<'a> {
    original: &'a Original,
    subject: &'a Subject,
    work: u64,
}

/// One campaign that reaches a mutant.
struct Trial<'a> {
    plan: usize,
    explored: &'a ExploredCampaign,
    original: &'a DeployedCampaign,
    /// The corpus entries to replay, and for each whether its last step reaches the mutant.
    entries: Vec<(usize, bool)>,
}

impl<'a> Judge<'a> {
    /// Judges the mutants of `subject`, or else those of the first build, with `work` gas for each.
    pub fn new(original: &'a Original, subject: Option<&'a Subject>, work: u64) -> Self {
        Self { original, subject: subject.unwrap_or(&original.subject), work }
    }

    /// The fate of the mutant at `position`, or of the build's only one.
    pub fn fate(&self, position: Option<SwitchPosition>) -> Fate {
        catch_panic(|| self.try_all(position))
            .unwrap_or_else(|it| Fate::Invalid(format!("it cannot be run: {it:#}")))
    }

    fn try_all(&self, position: Option<SwitchPosition>) -> Result<Fate> {
        // A mutant that the set-up runs may have changed the state that every entry starts from.
        let switch =
            position.map(|it| it.switch).filter(|it| !self.subject.read_in_set_up.contains(it));
        let trials =
            (0..self.subject.plans.len()).filter_map(|plan| self.trial(plan, switch)).collect_vec();
        let switches = position.map(|it| Arc::new(Switches::Set(it)));
        let plans = switch.is_none().then(|| Plan::undeployed(&self.subject.plans));
        for trial in &trials {
            let killed = |name| Ok(Fate::Killed(Killer { plan: trial.plan, name }));
            let harness = match (&plans, self.subject.campaigns.get(trial.plan)) {
                (Some(plans), _) => {
                    let timeout = self.original.subject.set_up_time * SET_UP_MARGIN;
                    match deploy(&plans[trial.plan], switches.as_ref(), Some(timeout)) {
                        Ok(harness) => harness,
                        Err(_) => {
                            return killed(format!(
                                "the set-up of {}",
                                Plan::suite_of(plans[trial.plan].name())
                            ));
                        }
                    }
                }
                (None, campaign) => {
                    campaign.and_then(Option::as_ref).map(|it| Harness::clone(&it.harness))
                }
            };
            let Some(mut harness) = harness else { continue };
            harness.image.set_switches(switches.clone());
            let work = share(self.work, &harness, trials.iter().map(|it| &*it.original.harness));
            if let Some(name) = self.killer(trial, harness, work)? {
                return killed(name);
            }
        }
        Ok(if trials.is_empty() { Fate::Unreached } else { Fate::Survived })
    }

    /// `None` unless the campaign reads `switch`. Without a switch, all its entries count.
    fn trial(&self, plan: usize, switch: Option<usize>) -> Option<Trial<'a>> {
        let explored = self.original.campaigns.get(plan)?.as_ref()?;
        let entries = match switch {
            Some(switch) => self.subject.campaigns[plan].as_ref()?.readers[switch].clone(),
            None => (0..explored.corpus.len()).map(|it| (it, true)).collect(),
        };
        let original = self.original.subject.campaigns[plan].as_ref()?;
        (!entries.is_empty()).then_some(Trial { plan, explored, original, entries })
    }

    /// The first test that fails with the mutant alone.
    fn killer(&self, trial: &Trial, mut harness: Harness, work: u64) -> Result<Option<String>> {
        let settings = &mut harness.settings;
        let gas = trial.original.most_work.saturating_mul(GAS_MARGIN).max(LEAST_GAS_LIMIT);
        for limit in [&mut settings.calls.gas_limit, &mut settings.tests.gas_limit] {
            *limit = gas.min(*limit);
        }
        let mut entries = trial.entries.clone();
        entries.shuffle(&mut Random::seed_from_u64(settings.campaign.seed));
        entries.sort_by_key(|&(_, is_last)| !is_last);

        let (harness, mut killer) = (Arc::new(harness), None);
        let is_failing =
            |test: TestId| self.original.is_failing(trial.plan, &harness.tests[test.0].name);
        let mut check = |test: TestId, steps: &[Step]| {
            let name = &harness.tests[test.0].name;
            if self.original.also_fails(trial.plan, name, steps)? {
                return Ok(ControlFlow::Continue(()));
            }
            killer = Some(name.clone());
            Ok(ControlFlow::Break(()))
        };
        // What these techniques find is in the corpus already, and they are slow to start.
        let techniques = [Technique::Seeds, Technique::Keys]
            .into_iter()
            .fold(Techniques::default(), Techniques::without);
        let mut search = Search::new(
            harness.clone(),
            trial.explored.constants.clone(),
            techniques,
            &is_failing,
            &mut check,
        )?;
        search.replay(entries.iter().map(|it| &trial.explored.corpus[it.0]), work / 2)?;
        search.fuzz(work)?;
        drop(search);
        Ok(killer)
    }
}
