//! Runs and records the steps of a deployment.

use std::sync::Arc;

use alloy_json_abi::StateMutability;
use alloy_primitives::{Address, Bytes, U256, address};
use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::link;
use super::watchdog::Watchdog;
use super::{Build, Creation, DeployError, Seed, SetupStep, Signer};
use crate::chain::{
    Chain, Emitted, Image, Libraries, Outcome, Preimages, Recording, Status, Switches,
};
use crate::config::Settings;
use crate::sequence::{Delay, Entry};

/// The account that creates libraries in forge. Using it leaves the deployer's nonces, and so the
/// addresses of other contracts, unchanged.
pub(super) const LIBRARY_DEPLOYER: Address = address!("0x1F95D37F27EA0dEA9C252FC09D5A6eaA97647353");

/// A library user's additions to a deployment. A closure serves as [`ChainSetup::after`].
pub trait ChainSetup: Send + Sync {
    /// Runs before the project's first contract is deployed.
    fn before(&self, _deployer: &mut Deployer) -> Result<()> {
        Ok(())
    }

    /// Runs once the project is deployed, before its functions and tests are listed.
    fn after(&self, _deployer: &mut Deployer) -> Result<()> {
        Ok(())
    }
}

impl<F: Fn(&mut Deployer) -> Result<()> + Send + Sync> ChainSetup for F {
    fn after(&self, deployer: &mut Deployer) -> Result<()> {
        self(deployer)
    }
}

/// A chain that is being set up. Every step is recorded, so that traces and reproducers can repeat
/// it.
pub struct Deployer {
    pub(super) chain: Chain,
    pub(super) settings: Settings,
    pub(super) build: Arc<Build>,
    pub(super) libraries: Libraries,
    /// The contracts that were deployed or registered by name, as opposed to created by other code.
    pub(super) direct: Vec<(Address, usize)>,
    pub(super) targets: Vec<(Address, usize)>,
    /// The calls of the steps so far; `None` if they are not wanted.
    pub(super) recording: Option<Recording>,
    created: Vec<Address>,
    steps: Vec<SetupStep>,
    watchdog: Watchdog,
}

#[derive(Debug)]
pub(super) struct Deployment {
    pub image: Image,
    pub steps: Arc<[SetupStep]>,
    pub logs: Vec<Emitted>,
    pub seed: Option<Arc<Seed>>,
    /// The accounts whose keys the set-up gave to a cheatcode.
    pub keys: Vec<Signer>,
    pub preimages: Arc<Preimages>,
    /// Every known contract: `direct`, then the contracts that other code created.
    pub contracts: Vec<(Address, usize)>,
    /// The created contracts whose code is not compiled, such as clones.
    pub unnamed: Vec<Address>,
    pub direct: Vec<(Address, usize)>,
    pub targets: Vec<(Address, usize)>,
}

impl Deployer {
    pub(super) fn new(settings: &Settings, build: &Arc<Build>, watchdog: Watchdog) -> Result<Self> {
        let mut chain = build.new_chain(settings, watchdog.token.flag())?;
        chain.trace_hashes();
        Ok(Self {
            chain,
            settings: settings.clone(),
            build: build.clone(),
            libraries: Libraries::new(),
            direct: Vec::new(),
            targets: Vec::new(),
            recording: Some(Recording::default()),
            created: Vec::new(),
            steps: Vec::new(),
            watchdog,
        })
    }

    pub(crate) fn set_switches(&mut self, switches: Arc<Switches>) {
        self.chain.set_switches(switches);
    }

    /// The settings of the run.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The contracts under test so far, with their artifacts.
    pub fn targets(&self) -> &[(Address, usize)] {
        &self.targets
    }

    /// The address of the most recently deployed contract called `name`.
    pub fn address_of(&self, name: &str) -> Result<Address> {
        let artifact = self.build.project.find(name)?;
        let found = self.direct.iter().rfind(|(_, it)| self.build.is_same_contract(*it, artifact));
        found.map(|it| it.0).with_context(|| format!("{name} is not deployed yet; list it earlier"))
    }

    /// Runs a step and returns its output. A creation or call that fails is an error.
    pub fn run(&mut self, step: SetupStep) -> Result<Bytes> {
        match self.run_unchecked(step)? {
            Some(outcome) if !outcome.succeeded() => Err(self.failure(&outcome)),
            Some(outcome) if outcome.assertion.is_some() => {
                tracing::warn!("{}", self.failure(&outcome));
                Ok(outcome.output)
            }
            outcome => Ok(outcome.map(|outcome| outcome.output).unwrap_or_default()),
        }
    }

    /// Deploys the contract called `name` and its libraries, given its encoded arguments.
    pub fn deploy(&mut self, name: &str, arguments: Bytes) -> Result<Address> {
        self.create(self.build.project.find(name)?, None, arguments, U256::ZERO)
    }

    /// Makes `address` a contract under test, with the ABI of the contract called `name`.
    pub fn add_target(&mut self, address: Address, name: &str) -> Result<()> {
        let artifact = self.build.project.find(name)?;
        self.register(address, artifact)?;
        self.targets.push((address, artifact));
        Ok(())
    }

    /// Records which artifact a contract that is already on the chain has.
    pub(super) fn register(&mut self, address: Address, artifact: usize) -> Result<()> {
        let is_contract = self.chain.is_contract(address);
        self.chain.check_fetches()?;
        ensure!(
            is_contract,
            "there is no code at {address}, which is said to be {}; check the address",
            self.build.project.artifacts[artifact].name
        );
        if !self.direct.contains(&(address, artifact)) {
            self.direct.push((address, artifact));
        }
        Ok(())
    }

    /// Runs and records a step. Unlike in [`Self::run`], a revert is not an error.
    pub(super) fn run_unchecked(&mut self, step: SetupStep) -> Result<Option<Outcome>> {
        let apply = |chain: &mut Chain| step.apply(chain, &self.settings);
        let outcome = if matches!(step, SetupStep::Create(_) | SetupStep::Call { .. }) {
            let subject = || subject(&self.build, &self.direct, &step);
            let run = |chain: &mut Chain| self.watchdog.run(chain, subject, apply);
            match &mut self.recording {
                Some(recording) => self.chain.record(recording, run)?,
                None => run(&mut self.chain)?,
            }
        } else {
            // Other steps may wait for an RPC fetch too, but cannot be undone after an interrupt.
            apply(&mut self.chain)?
        };
        if outcome.is_some() {
            self.created.extend(self.chain.created());
        }
        match step {
            SetupStep::Link { library, address } => drop(self.libraries.insert(library, address)),
            SetupStep::Create(Creation { address, artifact: Some(artifact), .. }) => {
                self.direct.push((address, artifact));
            }
            _ => {}
        }
        self.steps.push(step);
        Ok(outcome)
    }

    /// Deploys an artifact from the deployer, after any libraries that it needs.
    pub(super) fn create(
        &mut self,
        artifact: usize,
        address: Option<Address>,
        arguments: Bytes,
        value: U256,
    ) -> Result<Address> {
        self.create_libraries(&link::needed(&self.build.project, [artifact])?)?;
        let creation = self.creation(artifact, self.settings.deploy.deployer, address)?;
        self.send(Creation { arguments, value, ..creation })
    }

    /// Links the libraries whose addresses the settings give, and returns them. Unknown names are
    /// skipped, since a config may list more libraries than the harness imports.
    pub(super) fn pin_libraries(&mut self) -> Result<Libraries> {
        let pinned = self.settings.deploy.linked_libraries.iter();
        let pinned: Libraries = pinned
            .filter_map(|(name, address)| Some((self.build.project.find(name).ok()?, *address)))
            .collect();
        for (&library, &address) in &pinned {
            self.run(SetupStep::Link { library, address })?;
        }
        Ok(pinned)
    }

    /// Deploys each of `libraries` that has no address yet. All are linked before any is created,
    /// since libraries may call each other.
    pub(super) fn create_libraries(&mut self, libraries: &[usize]) -> Result<()> {
        let from = match self.settings.rules().deployer_creates_libraries {
            true => self.settings.deploy.deployer,
            false => LIBRARY_DEPLOYER,
        };
        let missing = libraries.iter().filter(|it| !self.libraries.contains_key(it)).collect_vec();
        for (&&library, nonce) in missing.iter().zip(self.chain.nonce(from)..) {
            self.run(SetupStep::Link { library, address: from.create(nonce) })?;
        }
        for &library in missing {
            let creation = self.creation(library, from, None)?;
            self.send(creation)?;
        }
        Ok(())
    }

    /// The creation of an artifact without arguments or value.
    pub(super) fn creation(
        &mut self,
        artifact: usize,
        from: Address,
        address: Option<Address>,
    ) -> Result<Creation> {
        let project = &self.build.project;
        let compiled = &project.artifacts[artifact];
        ensure!(
            !compiled.init.bytes.is_empty(),
            "{} is abstract or an interface, so it cannot be deployed; name a concrete contract",
            compiled.name
        );
        Ok(Creation {
            artifact: Some(artifact),
            from,
            address: address.unwrap_or(from.create(self.chain.nonce(from))),
            fixed: address.is_some(),
            code: link::link(project, &compiled.init, &self.libraries)?,
            ..Creation::default()
        })
    }

    pub(super) fn send(&mut self, mut creation: Creation) -> Result<Address> {
        if self.settings.rules().block_per_deployment {
            self.run(SetupStep::Wait(Delay { seconds: 1, blocks: 1 }))?;
        }
        creation.mint =
            self.settings.calls.mint_value || self.chain.balance(creation.from) < creation.value;
        let address = creation.address;
        self.run(SetupStep::Create(creation)).map(|_| address)
    }

    /// The error for the last step, which ended in `outcome`.
    pub(super) fn failure(&self, outcome: &Outcome) -> anyhow::Error {
        let step = self.steps.last().expect("an outcome comes from a step");
        let subject = subject(&self.build, &self.direct, step);
        let cause = self.build.outcome_text(outcome);
        let message = format!("{subject} failed: {cause}{}", self.advice(step, outcome));
        if outcome.out_of_gas && self.watchdog.forbids_repeating(outcome.work) {
            return anyhow::anyhow!(message);
        }
        let (settings, build) = (self.settings.clone(), self.build.clone());
        DeployError { message, settings, build, steps: self.steps.clone() }.into()
    }

    fn advice(&self, step: &SetupStep, outcome: &Outcome) -> String {
        let keys = &self.settings.rules().keys;
        if let SetupStep::Create(Creation { artifact: Some(artifact), value, .. }) = step {
            let constructor = self.build.project.artifacts[*artifact].abi.constructor();
            let payable =
                constructor.is_some_and(|it| it.state_mutability == StateMutability::Payable);
            if !value.is_zero() && !payable {
                let key = keys.target_balance;
                return format!("; it is sent {value} wei by {key}, so make it payable");
            }
        }
        match outcome.status {
            Status::Halt("code over the size limit") => format!("; {}", keys.code_size_advice),
            Status::UnknownOpcode => "; it may be compiled for a newer EVM version".to_owned(),
            _ if outcome.out_of_gas => format!("; {}", keys.deployment_gas_advice),
            _ if self.settings.chain.cheatcodes.is_none() && outcome.output.is_empty() => {
                "; if it uses cheatcodes, set cheatCodesEnabled".to_owned()
            }
            _ => String::new(),
        }
    }

    pub(super) fn finish(mut self) -> Result<Deployment> {
        let (mut contracts, mut unnamed) = (self.direct.clone(), Vec::new());
        let direct: alloy_primitives::map::AddressSet = contracts.iter().map(|it| it.0).collect();
        for &address in self.created.iter().unique().filter(|it| !direct.contains(*it)) {
            let artifact =
                self.build.identify(&self.chain.code(address), address, &self.settings)?;
            match artifact {
                Some(artifact) => contracts.push((address, artifact)),
                None => unnamed.push(address),
            }
        }
        Ok(Deployment {
            image: self.chain.image(),
            steps: self.steps.into(),
            logs: self.chain.logs().to_vec(),
            keys: self.chain.known_keys().filter_map(|(it, key)| Signer::new(it, key)).collect(),
            preimages: self.chain.take_hash_trace().preimages.into(),
            seed: self.recording.map(|it| Seed::new(&self.build, &it, &Default::default()).into()),
            contracts,
            unnamed,
            direct: self.direct,
            targets: self.targets,
        })
    }
}

/// Describes a step for an error message. `direct` has the contracts that earlier steps created.
fn subject(build: &Build, direct: &[(Address, usize)], step: &SetupStep) -> String {
    match step {
        SetupStep::Create(Creation { artifact: Some(artifact), .. }) => {
            format!("the constructor of {}", build.project.artifacts[*artifact].name)
        }
        SetupStep::Create(creation) => format!("the init code for {}", creation.address),
        SetupStep::Call { to, data, .. } => {
            let artifacts = direct.iter().filter(|(address, _)| address == to);
            let mut functions = artifacts.flat_map(|&(_, it)| build.catalog.of_artifact(it));
            let found = functions.find(|(_, function)| {
                matches!(function.entry, Entry::Selector(it) if data.starts_with(&it[..]))
            });
            found.map_or_else(|| format!("the set-up call to {to}"), |(_, it)| it.full_name())
        }
        _ => "the deployment".to_owned(),
    }
}
