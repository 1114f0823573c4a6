//! Applies the user's filters to calls through proxies.

use std::sync::Arc;

use alloy_primitives::map::{AddressMap, AddressSet};
use alloy_primitives::{Address, Selector};

use super::Proxy;
use crate::harness::builder::{self, HarnessBuilder};
use crate::harness::{Harness, Reverts, Rule, filters};
use crate::sequence::{Entry, FunctionId};

/// The proxies of a harness, and what may be called through them.
#[derive(Clone, Debug, Default)]
pub struct Forwarding {
    /// The called contracts of the initial state that forward, or might later.
    pub proxies: Vec<Arc<Proxy>>,
    /// Whether proxies that fuzzed calls create are called too.
    pub follows_creations: bool,
    /// The functions that have an assertion test only when they are called through a proxy.
    pub tested_only_forwarded: Vec<FunctionId>,
    /// By function: whether it is of a kind that is called. Empty if none is.
    pub(in crate::harness) functions: Vec<bool>,
    /// The artifacts that a suite's `targetArtifacts` or `excludeArtifacts` leaves out as targets.
    pub(in crate::harness) untargeted: Vec<usize>,
    /// No call goes through or to these accounts.
    pub(in crate::harness) excluded: AddressSet,
    /// The only selectors that may go to an account.
    pub(in crate::harness) selected: AddressMap<Vec<Selector>>,
    /// The selectors that may not go through or to an account.
    pub(in crate::harness) deselected: AddressMap<Vec<Selector>>,
}

impl Forwarding {
    /// Whether `function` may be called through some proxy, at the start or after a change.
    pub fn may_call(&self, function: FunctionId) -> bool {
        (self.follows_creations || !self.proxies.is_empty())
            && self.functions.get(function.index()) == Some(&true)
    }

    fn admits_path(&self, mut path: impl Iterator<Item = Address>, entry: Entry) -> bool {
        let lists = |it: &Vec<_>| matches!(entry, Entry::Selector(own) if it.contains(&own));
        path.all(|address| {
            !self.excluded.contains(&address)
                && self.selected.get(&address).is_none_or(lists)
                && !self.deselected.get(&address).is_some_and(lists)
        })
    }
}

/// The weight of the call of `id` that `proxy` hands along `receivers`; `None` if it is not made.
pub(super) fn weight(
    harness: &Harness,
    proxy: &Proxy,
    receivers: &[(Address, Option<usize>)],
    id: FunctionId,
) -> Option<f64> {
    let Harness { forwarding, build, settings, .. } = harness;
    let function = &build.catalog[id];
    let path = receivers.iter().map(|it| it.0).chain([proxy.address]);
    // A clone has no name but that of its implementation.
    let artifact = proxy.artifact.unwrap_or(function.artifact);
    let is_admitted = forwarding.functions.get(id.index()) == Some(&true)
        && !forwarding.untargeted.contains(&artifact)
        && builder::has_room_for(function)
        && forwarding.admits_path(path, function.entry);
    let name = proxy.artifact.map(|it| &*build.project.artifacts[it].name);
    filters::weight_through(settings, function, name).filter(|_| is_admitted)
}

impl HarnessBuilder<'_> {
    /// Makes the functions behind `proxies` callable. A proxy that comes with `true` is tested, so
    /// its functions get assertion tests. This must follow the listing of all direct calls.
    pub(in crate::harness) fn add_proxies(&mut self, proxies: Vec<(Proxy, bool)>) {
        let (build, has_assertions) =
            (self.harness.build.clone(), self.harness.settings.tests.assertions);
        let (direct_tests, rule) = (self.harness.tests.len(), Rule::Call(Reverts::None));
        let is_any_tested = has_assertions && proxies.iter().any(|it| it.1);
        for (proxy, is_tested) in proxies {
            let callables = Vec::from_iter(proxy.callables());
            for callable in callables.iter().filter(|_| is_tested && has_assertions) {
                self.add_test(Some(proxy.address), callable.function, rule);
            }
            // Saved sequences follow a contract that has moved by its name.
            if let (None, Some(first)) = (proxy.artifact, callables.first()) {
                self.harness.deployed.push((proxy.address, build.catalog[first.function].artifact));
            }
            self.harness.callables.extend(callables);
            self.harness.forwarding.proxies.push(proxy.into());
        }
        // An upgrade can put any function behind a proxy.
        for (id, _) in build.catalog.all().filter(|_| is_any_tested) {
            if self.harness.forwarding.may_call(id) {
                self.add_test(None, id, rule);
            }
        }
        let added = self.harness.tests[direct_tests..].iter().filter_map(|it| it.function);
        self.harness.forwarding.tested_only_forwarded = added.collect();
    }
}
