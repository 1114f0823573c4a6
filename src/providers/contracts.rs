//! The contracts that can be called, which grow in number as a sequence creates more.

use std::sync::Arc;

use alloy_primitives::map::{AddressMap, HashSet, U256Map};
use alloy_primitives::{Address, U256};
use anyhow::Result;

use super::proxies::Proxies;
use crate::cancel::CancellationToken;
use crate::chain::{CellKind, Chain, Checkpoint};
use crate::harness::{Callable, Harness, Prober, Proxy};
use crate::sequence::{Call, FunctionId};

/// Immutables give each instance its own hash, so the memory of past ones is bounded.
const MAX_IDENTIFIED: usize = 4096;

/// What a fuzzed call changed about the functions that can be called.
#[derive(Clone, Debug)]
pub enum Addition {
    Contract(Instance),
    /// The call created this proxy, or changed where it forwards to.
    Proxy(Arc<Proxy>),
}

/// A contract that a fuzzed call created.
#[derive(Clone, Copy, Debug)]
pub struct Instance {
    pub address: Address,
    pub artifact: usize,
}

pub(crate) struct Contracts {
    /// The harness's callables, then those of the `additions`.
    pub callables: Vec<Callable>,
    pub additions: Vec<Addition>,
    /// For each addition, the number of callables before it.
    lengths: Vec<usize>,
    pub proxies: Proxies,
    initial: HashSet<(Address, FunctionId)>,
    initial_code: AddressMap<U256>,
    /// By code hash: the artifact, and whether the code may be a proxy's.
    identified: U256Map<(Option<usize>, bool)>,
}

impl Contracts {
    pub fn new(harness: &Harness, chain: &mut Chain, token: &CancellationToken) -> Self {
        Self {
            callables: harness.callables.clone(),
            additions: Vec::new(),
            lengths: Vec::new(),
            proxies: Proxies::new(harness, token),
            initial: harness.callables.iter().map(|it| (it.address, it.function)).collect(),
            initial_code: harness.deployed.iter().map(|it| (it.0, chain.code_hash(it.0))).collect(),
            identified: U256Map::default(),
        }
    }

    /// Whether `call` is to a callable function. A stale or edited sequence may hold others.
    #[inline]
    pub fn admit(&self, harness: &Harness, call: &Call) -> bool {
        self.lists(harness, call.target, call.function) && !self.proxies.divert(harness, call)
    }

    #[inline]
    fn lists(&self, harness: &Harness, address: Address, function: FunctionId) -> bool {
        self.initial.contains(&(address, function))
            || self.callables[harness.callables.len()..]
                .iter()
                .any(|it| it.function == function && it.address == address)
    }

    /// Takes in the contracts that the last call created.
    #[cold]
    pub fn discover(&mut self, chain: &mut Chain, harness: &Harness) -> Result<()> {
        let Harness { settings, build, when_created, forwarding, .. } = harness;
        if when_created.is_empty() && !forwarding.follows_creations {
            return Ok(());
        }
        let mut suspects = Vec::new();
        for index in 0..chain.created().len() {
            let address = chain.created()[index];
            let hash = chain.code_hash(address);
            if !self.identified.contains_key(&hash) {
                if self.identified.len() == MAX_IDENTIFIED {
                    self.identified.clear();
                }
                let code = chain.code(address);
                let artifact = build.identify(&code, address, settings)?;
                self.identified
                    .insert(hash, (artifact, Prober::may_forward(build, artifact, &code)));
            }
            let (artifact, may_forward) = self.identified[&hash];
            if let Some(artifact) = artifact.filter(|_| !when_created.is_empty()) {
                self.add(harness, Addition::Contract(Instance { address, artifact }));
            }
            suspects.extend(
                (may_forward && forwarding.follows_creations).then_some((address, artifact)),
            );
        }
        for proxy in self.proxies.among_created(chain, harness, &suspects)? {
            self.add(harness, Addition::Proxy(proxy.into()));
        }
        Ok(())
    }

    /// Takes in the upgrades of proxies that the writes since `before` have made.
    pub fn discover_upgrades(
        &mut self,
        chain: &Chain,
        harness: &Harness,
        before: Checkpoint,
    ) -> Result<()> {
        for proxy in self.proxies.upgraded(chain, harness, before)? {
            self.add(harness, Addition::Proxy(proxy.into()));
        }
        Ok(())
    }

    /// Takes in the [etched](Harness::etched) contracts that the last call, which succeeded, has
    /// touched or put in place since `before`. Returns whether there were any.
    pub fn discover_etched(
        &mut self,
        chain: &mut Chain,
        harness: &Harness,
        before: Checkpoint,
    ) -> bool {
        let Some(etched) = &harness.etched else { return false };
        let count = self.additions.len();
        for &(address, artifact) in etched {
            let is_read =
                || chain.reads().any(|it| it.address == address && it.kind == CellKind::Code);
            if !self.knows(address) && is_read() {
                self.add(harness, Addition::Contract(Instance { address, artifact }));
            }
        }
        let written = chain.writes_since(before).filter(|(it, ..)| it.kind == CellKind::Code);
        for address in Vec::from_iter(written.map(|(location, ..)| location.address)) {
            if !self.knows(address)
                && let Some(artifact) = harness.build.project.identify(&chain.code(address))
            {
                self.add(harness, Addition::Contract(Instance { address, artifact }));
            }
        }
        self.additions.len() > count
    }

    fn knows(&self, address: Address) -> bool {
        self.initial_code.contains_key(&address)
            || (0..self.additions.len())
                .filter_map(|it| self.created(it))
                .any(|it| it.address == address)
    }

    /// The addition at `index`, if that is a created contract.
    #[inline]
    pub fn created(&self, index: usize) -> Option<Instance> {
        if let Addition::Contract(instance) = self.additions[index] { Some(instance) } else { None }
    }

    pub fn add(&mut self, harness: &Harness, addition: Addition) {
        self.lengths.push(self.callables.len());
        match &addition {
            &Addition::Contract(Instance { address, artifact }) => {
                let functions = harness.when_created[artifact].iter();
                let callable = |&(function, weight)| Callable { address, function, weight };
                self.callables.extend(functions.map(callable));
            }
            Addition::Proxy(proxy) => {
                let is_new = !self.proxies.put(proxy.clone());
                for callable in proxy.callables() {
                    if is_new || !self.lists(harness, callable.address, callable.function) {
                        self.callables.push(callable);
                    }
                }
            }
        }
        self.additions.push(addition);
    }

    /// Undoes all but the first `count` additions.
    #[inline]
    pub fn truncate(&mut self, count: usize) {
        if let Some(&length) = self.lengths.get(count) {
            self.callables.truncate(length);
            self.lengths.truncate(count);
            let undone = self.additions.drain(count..);
            undone.filter(|it| matches!(it, Addition::Proxy(_))).for_each(|_| self.proxies.undo());
        }
    }

    /// Whether `address` had the code of `artifact` during the last transaction.
    pub fn has_code_of(
        &self,
        chain: &mut Chain,
        harness: &Harness,
        address: Address,
        artifact: usize,
    ) -> bool {
        let hash = chain.code_hash(address);
        if hash.is_zero() {
            return chain.destroyed().contains(&address);
        }
        self.initial_code.get(&address) == Some(&hash)
            || harness.build.project.identify(&chain.code(address)) == Some(artifact)
    }
}
