//! Chooses a suite's handlers from its `target*` and `exclude*` getters.

use std::collections::BTreeMap;

use alloy_primitives::{Address, Selector};
use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use tracing::warn;

use super::proxies::SuiteProxies;
use super::{DeployedSuite, interfaces, is_idle, is_reserved};
use crate::harness::builder::HarnessBuilder;
use crate::harness::{Build, Reverts};
use crate::sequence::{Entry, FunctionId};

/// The results of `targetArtifacts`, `targetArtifactSelectors` and `excludeArtifacts`.
#[derive(Default)]
pub(super) struct ArtifactFilter {
    /// Each targeted artifact with its selectors. No selectors means all functions.
    targeted: Vec<(usize, Vec<Selector>)>,
    excluded: Vec<usize>,
}

/// The results of the getters that name addresses. No entry has an empty list of selectors.
pub(super) struct AddressFilter {
    pub listed: Vec<Address>,
    pub excluded: Vec<Address>,
    pub interfaces: Vec<(Address, Vec<String>)>,
    pub selected: Vec<(Address, Vec<Selector>)>,
    pub deselected: Vec<(Address, Vec<Selector>)>,
}

#[derive(Default)]
struct TargetedContract {
    /// The artifacts whose ABIs the contract is called through.
    artifacts: Vec<usize>,
    /// The functions that the contract forwards to, which a list of selectors may name too.
    forwarded: Vec<FunctionId>,
    /// If not empty, the only selectors to call. A repeated selector has more weight.
    selected: Vec<Selector>,
    excluded: Vec<Selector>,
    /// The code is not the project's, so its calls are no tests.
    is_foreign: bool,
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

    pub fn admits(&self, build: &Build, artifact: usize) -> bool {
        self.target(build, artifact).is_some()
    }

    /// Whether a function of `artifact` may be called through a proxy that is itself a target.
    pub fn admits_behind_proxy(&self, build: &Build, artifact: usize, selector: Selector) -> bool {
        let is_selected =
            |it: TargetedContract| it.selected.is_empty() || it.selected.contains(&selector);
        !self.excluded.iter().any(|&it| build.is_same_contract(it, artifact))
            && self.target(build, artifact).is_none_or(is_selected)
    }

    pub fn lists_selectors(&self) -> bool {
        self.targeted.iter().any(|(_, selectors)| !selectors.is_empty())
    }
}

impl TargetedContract {
    fn new(artifacts: impl IntoIterator<Item = usize>) -> Self {
        Self { artifacts: Vec::from_iter(artifacts), ..Self::default() }
    }

    /// The functions of all the contract's ABIs, one for each selector.
    fn functions(&self, build: &Build) -> Vec<(Selector, FunctionId)> {
        let all = self.artifacts.iter().flat_map(|&artifact| build.catalog.of_artifact(artifact));
        let all = all.chain(self.forwarded.iter().map(|&id| (id, &build.catalog[id])));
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
        let addresses = self.address_filter()?;
        let (listed, catalog) = (&addresses.listed, &self.build.catalog);
        let proxies = self.proxies(&mut builder.harness, &filter, &addresses)?;
        let mut targets = self.contracts(&filter, &addresses);
        self.add_uncompiled(&mut targets, &filter, &addresses);
        self.apply_interfaces(&mut targets, &addresses);
        self.apply_selectors(&mut targets, &addresses, &proxies)?;
        // As in forge, a storage hook's callback is a handler only if a selector names it.
        for (address, selector) in self.chain.hook_functions() {
            targets.entry(address).and_modify(|target| target.excluded.push(selector));
        }
        for (&address, target) in &targets {
            self.list(builder, Some(address), target);
        }
        let harness = &mut builder.harness;
        let called = harness.callables.iter().map(|it| (it.address, catalog[it.function].artifact));
        harness.deployed = harness.deployed.iter().copied().chain(called).unique().collect();
        if listed.is_empty() && self.settings.calls.created_contracts {
            let artifacts = self.build.deployable().filter(|&it| it != self.artifact);
            for target in artifacts.filter_map(|it| filter.target(self.build, it)) {
                self.list(builder, None, &target);
            }
        }
        builder.add_proxies(proxies.whole.into_iter().map(|it| (it, true)).collect());

        let is_unknown = |&&address: &&Address| {
            !targets.contains_key(&address)
                && builder.harness.deployed.iter().all(|it| it.0 != address)
        };
        for address in listed.iter().filter(is_unknown) {
            warn!(
                "targetContracts: {address} is no compiled contract and is not called; give it an ABI with targetInterface"
            );
        }
        ensure!(
            !builder.harness.callables.is_empty(),
            "there are no contracts to fuzz; create one in setUp, and check the target* and exclude* calls"
        );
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
            let is_left_out = is_idle(self.build, function)
                || target.forwarded.contains(&id)
                || target.excluded.contains(&selector)
                || address == Some(self.address) && is_reserved(function);
            let share = match &target.selected[..] {
                [] => usize::from(!is_left_out),
                selected => selected.iter().filter(|it| **it == selector).count(),
            };
            if share > 0 {
                builder.add_call(
                    address,
                    id,
                    share as f64,
                    Some(reverts).filter(|_| !target.is_foreign),
                );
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

    fn address_filter(&mut self) -> Result<AddressFilter> {
        let mut filter = AddressFilter {
            listed: self.getter("targetContracts()")?,
            excluded: self.getter("excludeContracts()")?,
            interfaces: self.getter("targetInterfaces()")?,
            selected: self.getter("targetSelectors()")?,
            deselected: self.getter("excludeSelectors()")?,
        };
        for entries in [&mut filter.selected, &mut filter.deselected] {
            entries.retain(|(_, selectors)| !selectors.is_empty());
        }
        Ok(filter)
    }

    fn contracts(&self, filter: &ArtifactFilter, addresses: &AddressFilter) -> Targets {
        let AddressFilter { listed, excluded, .. } = addresses;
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
        targets
    }

    /// An attacker calls the contracts that the set-up made from other code too, unless the suite
    /// has chosen its targets.
    fn add_uncompiled(
        &mut self,
        targets: &mut Targets,
        filter: &ArtifactFilter,
        addresses: &AddressFilter,
    ) {
        let AddressFilter { listed, excluded, interfaces, selected, .. } = addresses;
        let is_open = listed.is_empty() && interfaces.is_empty() && selected.is_empty();
        if self.settings.calls.attacker && is_open && filter.targeted.is_empty() {
            for &address in self.deployment.unnamed.iter().filter(|it| !excluded.contains(it)) {
                let mut found = interfaces::implemented_by(self.build, &self.chain.code(address));
                found.retain(|&it| filter.admits(self.build, it));
                targets.extend((!found.is_empty()).then(|| {
                    (address, TargetedContract { is_foreign: true, ..TargetedContract::new(found) })
                }));
            }
        }
    }

    fn apply_interfaces(&self, targets: &mut Targets, addresses: &AddressFilter) {
        let mut interfaces = Targets::new();
        for &(address, ref names) in &addresses.interfaces {
            for name in names {
                match self.build.project.find(name) {
                    Ok(artifact) => interfaces.entry(address).or_default().artifacts.push(artifact),
                    Err(error) => warn!("targetInterfaces: {error}"),
                }
            }
        }
        targets.extend(interfaces);
    }

    fn apply_selectors(
        &self,
        targets: &mut Targets,
        addresses: &AddressFilter,
        proxies: &SuiteProxies,
    ) -> Result<()> {
        for (key, entries, selects) in [
            ("targetSelectors", &addresses.selected, true),
            ("excludeSelectors", &addresses.deselected, false),
        ] {
            for &(address, ref selectors) in entries {
                // As in forge, either getter makes the address a target.
                let new = || TargetedContract::new(self.artifact_at(address));
                let target = targets.entry(address).or_insert_with(new);
                target.forwarded = proxies.functions_at(address);
                let behind = target.forwarded.first().map(|&id| self.build.catalog[id].artifact);
                let artifact = target.artifacts.first().copied().or(behind);
                let problem = match (artifact, target.unknown(self.build, selectors)) {
                    (None, _) => Some(format!(
                        "{key}: {address} is no contract that the set-up created; give it an ABI with targetInterface"
                    )),
                    (Some(artifact), selector) => selector.map(|selector| {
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
