//! The contracts that can be called, which grow in number as a sequence creates more.

use alloy_primitives::map::{AddressMap, HashSet, U256Map};
use alloy_primitives::{Address, U256};
use anyhow::Result;

use crate::chain::{CellKind, Chain, Checkpoint};
use crate::harness::{Callable, Harness};
use crate::sequence::{Call, FunctionId};

/// Immutables give each instance its own hash, so the memory of past ones is bounded.
const MAX_IDENTIFIED: usize = 4096;

/// A contract that a fuzzed call created.
#[derive(Clone, Copy, Debug)]
pub struct Instance {
    pub address: Address,
    pub artifact: usize,
}

pub(crate) struct Contracts {
    /// The harness's callables, then those of the `created` contracts.
    pub callables: Vec<Callable>,
    pub created: Vec<Instance>,
    initial: HashSet<(Address, FunctionId)>,
    initial_code: AddressMap<U256>,
    /// Artifacts by code hash.
    identified: U256Map<Option<usize>>,
}

impl Contracts {
    pub fn new(harness: &Harness, chain: &mut Chain) -> Self {
        Self {
            callables: harness.callables.clone(),
            created: Vec::new(),
            initial: harness.callables.iter().map(|it| (it.address, it.function)).collect(),
            initial_code: harness.deployed.iter().map(|it| (it.0, chain.code_hash(it.0))).collect(),
            identified: U256Map::default(),
        }
    }

    /// Whether `call` is to a callable function. A stale or edited sequence may hold others.
    #[inline]
    pub fn admit(&self, harness: &Harness, call: &Call) -> bool {
        self.initial.contains(&(call.target, call.function))
            || self.callables[harness.callables.len()..]
                .iter()
                .any(|it| it.function == call.function && it.address == call.target)
    }

    /// Takes in the contracts that the last call created.
    #[cold]
    pub fn discover(&mut self, chain: &mut Chain, harness: &Harness) -> Result<()> {
        let settings = &harness.settings;
        if harness.when_created.is_empty() {
            return Ok(());
        }
        for index in 0..chain.created().len() {
            let address = chain.created()[index];
            let hash = chain.code_hash(address);
            if !self.identified.contains_key(&hash) {
                if self.identified.len() == MAX_IDENTIFIED {
                    self.identified.clear();
                }
                let artifact = harness.build.identify(&chain.code(address), address, settings)?;
                self.identified.insert(hash, artifact);
            }
            if let Some(artifact) = self.identified[&hash] {
                self.add(harness, Instance { address, artifact });
            }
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
        let count = self.created.len();
        for &(address, artifact) in etched {
            let is_read =
                || chain.reads().any(|it| it.address == address && it.kind == CellKind::Code);
            if !self.knows(address) && is_read() {
                self.add(harness, Instance { address, artifact });
            }
        }
        let written = chain.writes_since(before).filter(|(it, ..)| it.kind == CellKind::Code);
        for address in Vec::from_iter(written.map(|(location, ..)| location.address)) {
            if !self.knows(address)
                && let Some(artifact) = harness.build.project.identify(&chain.code(address))
            {
                self.add(harness, Instance { address, artifact });
            }
        }
        self.created.len() > count
    }

    fn knows(&self, address: Address) -> bool {
        self.initial_code.contains_key(&address)
            || self.created.iter().any(|it| it.address == address)
    }

    pub fn add(&mut self, harness: &Harness, instance @ Instance { address, artifact }: Instance) {
        self.created.push(instance);
        let functions = harness.when_created[artifact].iter();
        let callables = functions.map(|&(function, weight)| Callable { address, function, weight });
        self.callables.extend(callables);
    }

    /// Forgets all but the first `count` created contracts.
    #[inline]
    pub fn truncate(&mut self, harness: &Harness, count: usize) {
        while self.created.len() > count
            && let Some(instance) = self.created.pop()
        {
            self.callables
                .truncate(self.callables.len() - harness.when_created[instance.artifact].len());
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
