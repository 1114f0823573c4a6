//! Lists the proxies among the contracts that a Medusa or Echidna config has called.

use alloy_primitives::Address;
use anyhow::Result;
use itertools::Itertools;

use super::Prober;
use crate::harness::builder::{HarnessBuilder, is_fuzzed};
use crate::harness::deployer::Deployment;
use crate::harness::roles::{self, Role};
use crate::harness::watchdog::Watchdog;
use crate::harness::{Harness, Reverts};

impl HarnessBuilder<'_> {
    /// `called` has each called contract of the initial state, and whether it is tested.
    pub(in crate::harness) fn add_configured_proxies(
        &mut self,
        called: impl Iterator<Item = (Address, bool)>,
        deployment: &Deployment,
        watchdog: &Watchdog,
    ) -> Result<()> {
        let Harness { forwarding, settings, build, .. } = &mut self.harness;
        forwarding.follows_creations = settings.calls.created_contracts;
        forwarding.functions = Vec::from_iter(build.catalog.all().map(|(_, function)| {
            // An implementation's tests are neither fuzzed nor evaluated through a proxy.
            let role = roles::of(function, settings);
            matches!(role, Role::Call(Reverts::None) | Role::WrongSignature(_))
                && is_fuzzed(function, settings)
                && build.is_deployable(function.artifact)
        }));
        let unnamed = deployment.unnamed.iter().filter(|_| settings.calls.deployed_contracts);
        let unnamed = Vec::from_iter(unnamed.map(|&it| (it, settings.tests.all_contracts)));

        let (mut prober, mut proxies) = (Prober::new(&self.harness, &watchdog.token), Vec::new());
        for (address, is_tested) in called.chain(unnamed).unique_by(|it| it.0) {
            proxies.extend(prober.initial(&self.harness, address)?.map(|it| (it, is_tested)));
        }
        self.add_proxies(proxies);
        Ok(())
    }

    /// The names by which the config's lists may know the functions behind the proxies. Any
    /// compiled function may come to be there by an upgrade.
    pub(in crate::harness) fn forwarded_names(&self) -> Vec<String> {
        let Harness { forwarding, build, .. } = &self.harness;
        let forwarders = forwarding.proxies.iter().filter(|it| it.functions().next().is_some());
        let proxies = forwarders.clone().filter_map(|it| it.artifact).unique().collect_vec();
        let functions = build.catalog.all().filter(|(id, _)| forwarding.may_call(*id));
        let functions = functions.filter(|_| forwarders.clone().next().is_some());
        Vec::from_iter(functions.flat_map(|(_, function)| {
            let contracts = proxies.iter().chain([&function.artifact]);
            contracts
                .map(|&it| format!("{}.{}", build.project.artifacts[it].name, function.signature))
        }))
    }
}
