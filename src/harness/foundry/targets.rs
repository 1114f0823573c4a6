//! Chooses a suite's handlers from its `target*` and `exclude*` getters.

use std::collections::BTreeMap;

use alloy_primitives::{Address, Selector};
use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use tracing::warn;

use super::{DeployedSuite, is_reserved};
use crate::harness::builder::HarnessBuilder;
use crate::harness::{Build, Reverts};
use crate::sequence::{Entry, FunctionId};

/// The results of `targetArtifacts`, `targetArtifactSelectors` and `excludeArtifacts`.
#[derive(Default)]
struct ArtifactFilter {
    /// Each targeted artifact with its selectors. No selectors means all functions.
    targeted: Vec<(usize, Vec<Selector>)>,
    excluded: Vec<usize>,
}

#[derive(Default)]
struct TargetedContract {
    /// The artifacts whose ABIs the contract is called through.
    artifacts: Vec<usize>,
    /// If not empty, the only selectors to call. A repeated selector has more weight.
    selected: Vec<Selector>,
    excluded: Vec<Selector>,
}

type Targets = BTreeMap<Address, TargetedContract>;

impl ArtifactFilter {
    /// How to call an instance of `artifact`; `None` if the filter leaves it out.
    fn target(&self, build: &Build, artifact: usize) -> Option<TargetedContract> {
        let is_it = |other: &usize| build.is_same_contract(*other, artifact);
        let entries = self.targeted.iter().filter(|(other, _)| is_it(other)).collect_vec();
        let admitted =
            !entries.is_empty() || self.targeted.is_empty() && !self.excluded.iter().any(is_it);
        let selected = entries.iter().flat_map(|(_, selectors)| selectors.clone()).collect();
        admitted.then(|| TargetedContract { selected, ..TargetedContract::new([artifact]) })
    }
}

impl TargetedContract {
    fn new(artifacts: impl IntoIterator<Item = usize>) -> Self {
        Self { artifacts: Vec::from_iter(artifacts), ..Self::default() }
    }

    /// The functions of all the contract's ABIs, one for each selector.
    fn functions(&self, build: &Build) -> Vec<(Selector, FunctionId)> {
        let all = self.artifacts.iter().flat_map(|&artifact| build.catalog.of_artifact(artifact));
        let all = all.filter_map(|(id, function)| match function.entry {
            Entry::Selector(selector) => Some((selector, id)),
            _ => None,
        });
        all.unique_by(|(selector, _)| *selector).collect()
    }

    fn unknown(&self, build: &Build, selectors: &[Selector]) -> Option<Selector> {
        let functions = self.functions(build);
        selectors.iter().find(|&selector| functions.iter().all(|it| it.0 != *selector)).copied()
    }
}

impl DeployedSuite<'_> {
    pub(super) fn list_targets(&mut self, builder: &mut HarnessBuilder) -> Result<()> {
        let filter = self.artifact_filter()?;
        let listed: Vec<Address> = self.getter("targetContracts()")?;
        let mut targets = self.contracts(&filter, &listed)?;
        self.apply_interfaces(&mut targets)?;
        self.apply_selectors(&mut targets)?;
        // As in forge, a storage hook's callback is a handler only if a selector names it.
        for (address, selector) in self.chain.hook_functions() {
            targets.entry(address).and_modify(|target| target.excluded.push(selector));
        }
        for (&address, target) in &targets {
            self.list(builder, Some(address), target);
        }
        let is_unknown =
            |it: &&Address| self.artifact_at(**it).is_none() && !targets.contains_key(*it);
        for address in listed.iter().filter(is_unknown) {
            warn!(
                "targetContracts: {address} is no compiled contract and is not called; give it an ABI with targetInterface"
            );
        }
        ensure!(
            !builder.harness.callables.is_empty(),
            "there are no contracts to fuzz; create one in setUp, and check the target* and exclude* calls"
        );
        if listed.is_empty() && self.settings.calls.created_contracts {
            let artifacts = self.build.deployable().filter(|&it| it != self.artifact);
            for target in artifacts.filter_map(|it| filter.target(self.build, it)) {
                self.list(builder, None, &target);
            }
        }
        Ok(())
    }

    fn list(
        &self,
        builder: &mut HarnessBuilder,
        address: Option<Address>,
        target: &TargetedContract,
    ) {
        let reverts = if self.settings.tests.fail_on_revert { Reverts::All } else { Reverts::None };
        for (selector, id) in target.functions(self.build) {
            let function = &self.build.catalog[id];
            // DSTest's `failed()` is not marked `view`, but changes nothing.
            let is_idle = function.is_view()
                || function.signature == "failed()"
                    && self.build.function(function.artifact, "IS_TEST()").is_some();
            let is_left_out = is_idle
                || target.excluded.contains(&selector)
                || address == Some(self.address) && is_reserved(function);
            let share = match &target.selected[..] {
                [] => usize::from(!is_left_out),
                selected => selected.iter().filter(|it| **it == selector).count(),
            };
            if share > 0 {
                builder.add_call(address, id, share as f64, Some(reverts));
            }
        }
    }

    fn artifact_at(&self, address: Address) -> Option<usize> {
        self.deployment.contracts.iter().find(|it| it.0 == address).map(|it| it.1)
    }

    fn artifact_filter(&mut self) -> Result<ArtifactFilter> {
        let (build, mut filter) = (self.build, ArtifactFilter::default());
        let key = "targetArtifactSelectors";
        for (name, selectors) in self.getter::<(String, Vec<Selector>)>(&format!("{key}()"))? {
            let artifact = build.project.find(&name).context(key)?;
            if let Some(selector) = TargetedContract::new([artifact]).unknown(build, &selectors) {
                bail!("{key}: {name} has no function with the selector {selector}");
            }
            filter.targeted.push((artifact, selectors));
        }
        for name in self.getter::<String>("excludeArtifacts()")? {
            match build.project.find(&name) {
                Ok(artifact) => filter.excluded.push(artifact),
                Err(error) => warn!("excludeArtifacts: {error}"),
            }
        }
        for name in self.getter::<String>("targetArtifacts()")? {
            let artifact = build.project.find(&name).context("targetArtifacts")?;
            if !filter.excluded.contains(&artifact) {
                filter.targeted.push((artifact, Vec::new()));
            }
        }
        Ok(filter)
    }

    fn contracts(&mut self, filter: &ArtifactFilter, listed: &[Address]) -> Result<Targets> {
        let excluded: Vec<Address> = self.getter("excludeContracts()")?;
        let mut targets = BTreeMap::new();
        for contract @ &(address, artifact) in &self.deployment.contracts {
            let whole = || TargetedContract::new([artifact]);
            let is_listed = listed.contains(&address);
            let is_default =
                listed.is_empty() && !self.build.project.artifacts[artifact].is_library;
            let target = if address == self.address {
                is_listed.then(|| filter.target(self.build, artifact).unwrap_or_else(whole))
            } else if self.deployment.targets.contains(contract) {
                Some(whole())
            } else if (is_listed || is_default) && !excluded.contains(&address) {
                filter.target(self.build, artifact)
            } else {
                None
            };
            targets.extend(target.map(|target| (address, target)));
        }
        Ok(targets)
    }

    fn apply_interfaces(&mut self, targets: &mut Targets) -> Result<()> {
        let mut interfaces = Targets::new();
        for (address, names) in self.getter::<(Address, Vec<String>)>("targetInterfaces()")? {
            for name in names {
                match self.build.project.find(&name) {
                    Ok(artifact) => interfaces.entry(address).or_default().artifacts.push(artifact),
                    Err(error) => warn!("targetInterfaces: {error}"),
                }
            }
        }
        targets.extend(interfaces);
        Ok(())
    }

    fn apply_selectors(&mut self, targets: &mut Targets) -> Result<()> {
        for (key, selects) in [("targetSelectors", true), ("excludeSelectors", false)] {
            let entries: Vec<(Address, Vec<Selector>)> = self.getter(&format!("{key}()"))?;
            for (address, selectors) in entries.into_iter().filter(|it| !it.1.is_empty()) {
                // As in forge, either getter makes the address a target.
                let new = || TargetedContract::new(self.artifact_at(address));
                let target = targets.entry(address).or_insert_with(new);
                let problem = match (target.artifacts.first(), target.unknown(self.build, &selectors)) {
                    (None, _) => Some(format!(
                        "{key}: {address} is no contract that the set-up created; give it an ABI with targetInterface"
                    )),
                    (Some(&artifact), selector) => selector.map(|selector| {
                        let name = &self.build.project.artifacts[artifact].name;
                        format!("{key}: {name} at {address} has no function with the selector {selector}")
                    }),
                };
                if let Some(problem) = problem {
                    ensure!(!selects, problem);
                    warn!("{problem}");
                }
                if selects { &mut target.selected } else { &mut target.excluded }.extend(selectors);
            }
        }
        Ok(())
    }
}
