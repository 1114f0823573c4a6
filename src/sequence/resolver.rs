//! Converts between steps and their saved form, for one deployment.

use std::collections::BTreeSet;
use std::fmt;

use alloy_primitives::Address;
use alloy_primitives::map::{AddressMap, HashMap};

use super::parameters::adapt_call;
use super::redaction::redact_calldata;
use super::saved::{FLAT_VERSION, SavedCall, SavedCallback, SavedContract, SavedStep};
use super::{
    Arguments, Call, Callback, Catalog, Delay, Entry, FORMAT_VERSION, Function, FunctionId,
    MAX_DEPTH, MAX_INNER_CALLS, SavedSequence, Step, replace_addresses,
};
use crate::chain::{MAX_ANSWERS, usual_output};

/// Why a saved sequence does not fit the current contracts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unresolved {
    /// No compiled contract has this name.
    Contract(String),
    /// The set-up no longer deploys this instance, counted from 0, of this contract.
    Instance(String, usize),
    /// The set-up deploys no known contract at this address.
    Address(Address),
    /// This contract lacks this function.
    Function(String, String),
    /// The calldata is not a call of this function.
    Calldata(String),
    /// An argument of a saved failure was redacted because it holds this secret, and cannot be
    /// restored.
    Secret(String),
    /// A step's callbacks exceed the limits on their depth or number.
    Nesting,
}

/// What a hand-written call may name, and what it has where it says nothing.
#[derive(Debug, Default)]
pub struct CallDefaults {
    /// The functions that are fuzzed in the initial state, each with its account.
    pub callables: Vec<(Address, FunctionId)>,
    pub sender: Address,
    pub gas_price: u64,
}

/// Indexes the current contracts and the addresses at which the set-up deployed them.
#[derive(Debug)]
pub struct Resolver<'a> {
    /// Empty at first.
    pub calls: CallDefaults,
    catalog: &'a Catalog,
    /// The artifact at each address, and the address's index in `instances`.
    deployed: AddressMap<(usize, usize)>,
    instances: HashMap<&'a str, Vec<Address>>,
    namesakes: HashMap<&'a str, Vec<usize>>,
    signatures: HashMap<(usize, &'a str), FunctionId>,
}

impl<'a> Resolver<'a> {
    /// `deployed` has the address and artifact of each contract of the set-up, in an order that is
    /// the same on every run, such as that of creation.
    pub fn new(catalog: &'a Catalog, deployed: &[(Address, usize)]) -> Self {
        let mut namesakes = HashMap::<&str, Vec<_>>::default();
        for (artifact, name) in catalog.contracts().iter().enumerate() {
            namesakes.entry(name).or_default().push(artifact);
        }
        let (mut by_address, mut instances) =
            (AddressMap::default(), HashMap::<&str, Vec<_>>::default());
        for &(address, artifact) in deployed {
            let instances = instances.entry(&catalog.contracts()[artifact]).or_default();
            by_address.insert(address, (artifact, instances.len()));
            instances.push(address);
        }
        let signatures = catalog.all().map(|(id, it)| ((it.artifact, it.signature.as_str()), id));
        Self {
            calls: CallDefaults::default(),
            catalog,
            deployed: by_address,
            instances,
            namesakes,
            signatures: signatures.collect(),
        }
    }

    pub fn catalog(&self) -> &'a Catalog {
        self.catalog
    }

    /// The artifact that the set-up deployed at `address`.
    pub fn artifact_at(&self, address: Address) -> Result<usize, Unresolved> {
        self.deployed.get(&address).map(|found| found.0).ok_or(Unresolved::Address(address))
    }

    /// The addresses of the set-up's contracts that are called `name`.
    pub fn instances(&self, name: &str) -> &[Address] {
        self.instances.get(name).map_or(&[], |it| it)
    }

    /// The address and artifact of each contract of the set-up, in no particular order.
    pub fn deployed(&self) -> impl Iterator<Item = (Address, usize)> {
        self.deployed.iter().map(|(&address, &(artifact, _))| (address, artifact))
    }

    /// The function that `calldata` reaches in the contract that the set-up deployed at `target`.
    pub fn dispatch(&self, target: Address, calldata: &[u8]) -> Result<FunctionId, Unresolved> {
        self.dispatch_in(self.artifact_at(target)?, calldata)
    }

    /// The function of `artifact` that `calldata` reaches.
    pub fn dispatch_in(&self, artifact: usize, calldata: &[u8]) -> Result<FunctionId, Unresolved> {
        let reached = self.catalog.of_artifact(artifact).filter(|it| reaches(calldata, it.1));
        reached.min_by_key(|(_, function)| function.entry).map(|(id, _)| id).ok_or_else(|| {
            Unresolved::Function(self.catalog.contracts()[artifact].clone(), "fallback()".into())
        })
    }

    /// The saved form of `steps`, naming no test or harness, and holding no secret.
    pub fn save(&self, steps: &[Step]) -> SavedSequence {
        let mut mentioned = BTreeSet::new();
        for call in steps.iter().filter_map(Step::call).flat_map(Call::walk) {
            let outputs = call.callbacks.iter().flat_map(|it| it.output.chunks_exact(32));
            let words = call
                .data
                .rchunks_exact(32)
                .chain(outputs)
                .map(|word| Address::from_slice(&word[12..]));
            let addresses = words.chain([call.target, call.sender]);
            mentioned.extend(addresses.filter(|address| self.deployed.contains_key(address)));
        }
        let deployed = mentioned.into_iter().map(|address| {
            let (artifact, instance) = self.deployed[&address];
            let contract = self.catalog.contracts()[artifact].clone();
            SavedContract { address, contract, instance }
        });
        let steps = Vec::from_iter(steps.iter().map(|step| SavedStep {
            time_delay: step.delay().seconds,
            block_delay: step.delay().blocks,
            call: step.call().map(|call| self.save_call(&call.without_implied_callbacks())),
        }));
        let is_flat = steps.iter().flat_map(|it| &it.call).all(|it| it.callbacks.is_empty());
        SavedSequence {
            version: if is_flat { FLAT_VERSION } else { FORMAT_VERSION },
            harness: None,
            test: None,
            full_run: None,
            deployed: deployed.collect(),
            steps,
        }
    }

    /// Converts `saved` into steps for the current deployment.
    ///
    /// A saved address is kept if the same contract is still there. Otherwise it is replaced, as a
    /// target, sender or argument, with the address of that contract's instance of the same number.
    pub fn resolve(&self, saved: &SavedSequence) -> Result<Vec<Step>, Unresolved> {
        let saved = saved.with_secrets()?;
        let mut moved = AddressMap::default();
        let mut gone = AddressMap::default();
        for old in &saved.deployed {
            let instances = self.instances(&old.contract);
            if instances.contains(&old.address) {
                continue;
            }
            if let Some(&address) = instances.get(old.instance) {
                moved.insert(old.address, address);
            } else {
                gone.insert(old.address, old);
            }
        }
        let resolve = |step: &SavedStep| {
            let delay = Delay { seconds: step.time_delay, blocks: step.block_delay };
            let Some(call) = &step.call else { return Ok(Step::NoCall(delay)) };
            let resolved = self.resolve_call(call, delay, &moved)?;
            if !resolved.nests_within_limits() {
                return Err(Unresolved::Nesting);
            }
            let inner_targets = resolved.walk().skip(1).map(|it| it.target);
            let inner_targets = inner_targets.filter(|it| !self.deployed.contains_key(it));
            let missing = inner_targets.chain([call.target]).find_map(|it| gone.get(&it));
            match missing {
                Some(old) => Err(Unresolved::Instance(old.contract.clone(), old.instance)),
                None => Ok(Step::Call(resolved)),
            }
        };
        saved.steps.iter().map(resolve).collect()
    }

    fn save_call(&self, call: &Call) -> SavedCall {
        let function = &self.catalog[call.function];
        let namesakes = &self.namesakes[function.contract.as_str()];
        let (calldata, secrets) = redact_calldata(&call.data);
        let callbacks = call.callbacks.iter().map(|it| SavedCallback {
            selector: it.selector,
            calls: it.calls.iter().map(|inner| self.save_call(inner)).collect(),
            output: (it.output != usual_output(it.selector)).then(|| it.output.clone().into()),
            reverts: it.reverts,
        });
        SavedCall {
            contract: function.contract.clone(),
            namesake: namesakes.partition_point(|&artifact| artifact < function.artifact),
            function: function.signature.clone(),
            target: call.target,
            sender: call.sender,
            calldata,
            secrets,
            value: call.value,
            gas_price: call.gas_price,
            callbacks: callbacks.collect(),
        }
    }

    fn resolve_call(
        &self,
        saved: &SavedCall,
        delay: Delay,
        moved: &AddressMap<Address>,
    ) -> Result<Call, Unresolved> {
        let current = moved.get(&saved.target).unwrap_or(&saved.target);
        let (function, data) = self.function_of(saved, *current)?;
        let declared = &self.catalog[function];
        if !reaches(&data, declared) {
            return Err(Unresolved::Calldata(declared.full_name()));
        }
        let SavedCall { target, sender, value, gas_price, .. } = *saved;
        let callbacks = saved.callbacks.iter().map(|it| self.resolve_callback(it, moved));
        let callbacks = callbacks.collect::<Result<_, _>>()?;
        Ok(self.follow(
            Call { target, function, sender, data, value, gas_price, delay, callbacks },
            moved,
        ))
    }

    fn resolve_callback(
        &self,
        saved: &SavedCallback,
        moved: &AddressMap<Address>,
    ) -> Result<Callback, Unresolved> {
        let SavedCallback { selector, reverts, .. } = *saved;
        let calls = saved.calls.iter().map(|it| self.resolve_call(it, Delay::default(), moved));
        let mut output = saved.output.clone().map_or_else(|| usual_output(selector), Vec::from);
        // An output has no type, so any word that equals a moved address is taken for one.
        for word in output.chunks_exact_mut(32).filter(|word| word[..12] == [0; 12]) {
            if let Some(address) = moved.get(&Address::from_slice(&word[12..])) {
                word[12..].copy_from_slice(&address[..]);
            }
        }
        Ok(Callback { selector, calls: calls.collect::<Result<_, _>>()?, output, reverts })
    }

    /// Replaces each address that has `moved`, as the target, as the sender and in the arguments.
    pub fn follow(&self, mut call: Call, moved: &AddressMap<Address>) -> Call {
        let follow = |address| moved.get(&address).copied().unwrap_or(address);
        (call.target, call.sender) = (follow(call.target), follow(call.sender));
        if !moved.is_empty()
            && let Arguments::Values(mut values) = call.arguments(self.catalog)
        {
            values.iter_mut().for_each(|value| replace_addresses(value, &follow));
            call.data = self.catalog[call.function].calldata(Arguments::Values(values));
        }
        call
    }

    /// The current function for a saved call, and the calldata that calls it.
    fn function_of(
        &self,
        saved: &SavedCall,
        target: Address,
    ) -> Result<(FunctionId, Vec<u8>), Unresolved> {
        let namesakes = self.namesakes.get(saved.contract.as_str());
        let namesakes = namesakes.ok_or_else(|| Unresolved::Contract(saved.contract.clone()))?;
        let deployed = self.artifact_at(target).ok().filter(|it| namesakes.contains(it));
        let artifact = deployed.or(namesakes.get(saved.namesake).copied()).unwrap_or(namesakes[0]);
        let found = self.signatures.get(&(artifact, saved.function.as_str())).copied();
        found
            .map(|function| (function, saved.calldata.to_vec()))
            .or_else(|| adapt_call(self.catalog, artifact, &saved.function, &saved.calldata))
            .ok_or_else(|| Unresolved::Function(saved.contract.clone(), saved.function.clone()))
    }
}

fn reaches(calldata: &[u8], function: &Function) -> bool {
    match function.entry {
        Entry::Selector(selector) => calldata.starts_with(selector.as_slice()),
        Entry::Receive => calldata.is_empty(),
        Entry::Fallback => true,
    }
}

impl fmt::Display for Unresolved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The names come from untrusted files.
        f.write_str(&super::escape_controls(&match self {
            Self::Contract(name) => format!("no compiled contract is named {name}"),
            Self::Instance(name, 0) => format!("the set-up does not deploy {name}"),
            Self::Instance(name, last) => format!("the set-up deploys no more than {last} {name}"),
            Self::Address(address) => format!("the set-up deploys no contract at {address}"),
            Self::Function(contract, function) => format!("{contract} has no function {function}"),
            Self::Secret(name) => format!(
                "an argument comes from the secret {name}, and either the set-up did not read that or the argument is only a part of it"
            ),
            Self::Nesting => format!(
                "a step nests more than {MAX_DEPTH} inner calls, has more than {MAX_INNER_CALLS} in all, or has a call with more than {MAX_ANSWERS} callbacks"
            ),
            Self::Calldata(function) => format!("the calldata is not a call of {function}"),
        }))
    }
}

impl std::error::Error for Unresolved {}
