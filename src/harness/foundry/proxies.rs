//! Decides through which of a suite's proxies calls go. forge calls through none.

use alloy_primitives::Address;
use anyhow::Result;
use itertools::Itertools;

use super::targets::{AddressFilter, ArtifactFilter};
use super::{DeployedSuite, is_idle, is_reserved, is_test};
use crate::harness::Harness;
use crate::harness::proxies::{Prober, Proxy};
use crate::sequence::{Entry, FunctionId};

/// The proxies of a suite's initial state.
#[derive(Default)]
pub(super) struct SuiteProxies {
    /// Those whose functions are called as far as the filters allow.
    pub whole: Vec<Proxy>,
    /// Those that a list of selectors names, which alone says what is called.
    selected: Vec<Proxy>,
}

impl SuiteProxies {
    /// The functions that the contract at `address` forwards to.
    pub fn functions_at(&self, address: Address) -> Vec<FunctionId> {
        let found = self.whole.iter().chain(&self.selected).filter(|it| it.address == address);
        found.flat_map(Proxy::functions).collect()
    }
}

impl DeployedSuite<'_> {
    /// Sets the harness's filters for calls through proxies, and probes the proxies that they admit.
    pub(super) fn proxies(
        &self,
        harness: &mut Harness,
        filter: &ArtifactFilter,
        AddressFilter { listed, excluded, interfaces, selected, deselected }: &AddressFilter,
    ) -> Result<SuiteProxies> {
        let (build, forwarding) = (self.build, &mut harness.forwarding);
        for (entries, lists) in
            [(selected, &mut forwarding.selected), (deselected, &mut forwarding.deselected)]
        {
            for (address, selectors) in entries {
                lists.entry(*address).or_default().extend(selectors);
            }
        }
        forwarding.excluded.extend(excluded);
        forwarding.untargeted =
            build.deployable().filter(|&it| !filter.admits(build, it)).collect();
        forwarding.functions = Vec::from_iter(build.catalog.all().map(|(_, function)| {
            let Entry::Selector(selector) = function.entry else { return false };
            let is_harness = || build.function(function.artifact, "IS_TEST()").is_some();
            let is_suites = is_test(function) || is_reserved(function) && is_harness();
            build.is_deployable(function.artifact)
                && function.artifact != self.artifact
                && !is_suites
                && !is_idle(build, function)
                && filter.admits_behind_proxy(build, function.artifact, selector)
        }));

        // A suite that lists selectors or interfaces has chosen its handlers. Calls that go around
        // them would break its ghost variables, so only the proxies that it names are called.
        let is_open = listed.is_empty()
            && interfaces.is_empty()
            && selected.is_empty()
            && !filter.lists_selectors();
        forwarding.follows_creations = is_open && self.settings.calls.created_contracts;
        let compiled = self.deployment.contracts.iter().map(|it| it.0);
        let created = compiled.chain(self.deployment.unnamed.iter().copied());
        let created = created.filter(|&it| is_open && it != self.address);
        let added = self.deployment.targets[1..].iter().map(|it| it.0);
        let whole = created.chain(listed.iter().copied()).chain(added).collect_vec();
        let named = selected.iter().chain(deselected).map(|it| &it.0);

        let (mut prober, mut proxies) =
            (Prober::new(harness, &self.watchdog.token), SuiteProxies::default());
        for &address in whole.iter().chain(named).unique() {
            if interfaces.iter().any(|it| it.0 == address) {
                continue;
            }
            let is_whole = whole.contains(&address) && selected.iter().all(|it| it.0 != address);
            let list = if is_whole { &mut proxies.whole } else { &mut proxies.selected };
            list.extend(prober.initial(harness, address)?);
        }
        Ok(proxies)
    }
}
