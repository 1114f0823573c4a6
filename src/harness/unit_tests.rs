//! Runs the project's `test*` functions one by one, for the calls that they make.
//!
//! The user did not ask for these runs. So they happen in a [sandbox](Chain::enter_sandbox), their
//! verdicts are ignored, and the caller says how much gas each may take.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use alloy_primitives::Address;
use alloy_primitives::map::AddressMap;
use anyhow::Result;
use itertools::Itertools;

use super::watchdog::Watchdog;
use super::{DEPENDENCY_FOLDERS, Deployer, Harness, Seed, foundry};
use crate::cancel::CancellationToken;
use crate::chain::{Chain, Interrupted, Recording, Transaction};
use crate::sequence::FunctionId;

/// The gas that a first attempt at a test, or at a set-up, is worth.
const TEST_GAS: u64 = 2_000_000;
const SET_UP_GAS: u64 = 20_000_000;
/// What ran out of gas is tried again with this many times as much.
const RETRY_FACTOR: u64 = 3;
/// The gas that takes about as long as starting a chain, or a transaction on cold code.
const CHAIN_GAS: u64 = 3_000_000;
const TRANSACTION_GAS: u64 = 200_000;

/// The unit tests of the compiled contracts that have yet to run.
pub struct UnitTests {
    harness: Arc<Harness>,
    token: CancellationToken,
    /// The contracts that wait for their turn.
    waiting: VecDeque<Waiting>,
    running: Option<Running>,
    /// The gas of all runs so far.
    pub spent: u64,
}

struct Waiting {
    artifact: usize,
    /// The contract's address, if it is part of the harness.
    address: Option<Address>,
    /// The least gas that is worth an attempt.
    needs: u64,
}

/// A test contract that is set up.
struct Running {
    chain: Chain,
    address: Address,
    /// The tests that are left, each with the least gas that is worth an attempt.
    tests: VecDeque<(FunctionId, u64)>,
    /// For a contract that is not part of the harness: its set-up.
    set_up: Option<OtherSetUp>,
}

struct OtherSetUp {
    seed: Arc<Seed>,
    /// The address and artifact of each contract that it created.
    contracts: Vec<(Address, usize)>,
}

/// The calls of one test.
pub struct UnitTestSeed {
    /// The calls of the test's set-up, unless that is the harness's own.
    pub set_up: Option<Arc<Seed>>,
    pub seed: Seed,
}

fn tests_of(harness: &Harness, artifact: usize) -> impl Iterator<Item = FunctionId> {
    let functions = harness.build.catalog.of_artifact(artifact);
    functions.filter(|(_, it)| it.name.starts_with("test")).map(|(id, _)| id)
}

fn contracts_of(harness: &Harness, recording: &Recording) -> Vec<(Address, usize)> {
    let identify = |(address, code): &(_, alloy_primitives::Bytes)| {
        Some((*address, harness.build.project.identify_init(code)?))
    };
    recording.creations.iter().filter_map(identify).collect()
}

/// Maps the n-th of `contracts` that has some artifact to the harness's n-th, or else to its last.
fn counterparts(harness: &Harness, contracts: &[(Address, usize)]) -> AddressMap<Address> {
    let by_artifact = contracts.iter().map(|&(address, it)| (it, address)).into_group_map();
    let pairs = by_artifact.into_iter().sorted().flat_map(|(artifact, theirs)| {
        let ours =
            harness.deployed.iter().filter(|it| harness.build.is_same_contract(it.1, artifact));
        let ours = ours.map(|it| it.0).collect_vec();
        let pair = move |(index, address)| Some((address, *ours.get(index).or(ours.last())?));
        theirs.into_iter().enumerate().filter_map(pair)
    });
    pairs.collect()
}

/// `None` for an error, which only the unit test is to blame for, unless it is an interrupt.
fn unless_failed<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is::<Interrupted>() => Err(error),
        result => Ok(result.ok()),
    }
}

impl UnitTests {
    /// The tests of the harness's own contracts come first, and then those of the other test
    /// contracts in the order that `shuffle` leaves. On a fork there are none, since they would
    /// send the node requests that the campaign does not need. Nor are there any under `--profit`,
    /// where a signature that a test makes for a victim would be a gift to the attacker.
    pub fn new(
        harness: Arc<Harness>,
        token: CancellationToken,
        is_forked: bool,
        shuffle: impl FnOnce(&mut [usize]),
    ) -> Self {
        let (build, has_tests) = (&harness.build, |it| tests_of(&harness, it).next().is_some());
        let own = harness.targets.iter().filter(|it| has_tests(it.1));
        let own = own.map(|&(at, artifact)| Waiting { artifact, address: Some(at), needs: 0 });
        let mut others = build.contracts();
        others.retain(|&index| {
            let artifact = &build.project.artifacts[index];
            let path = Path::new(&build.project.sources[artifact.source].path);
            has_tests(index)
                && artifact.abi.constructor().is_none_or(|it| it.inputs.is_empty())
                && !DEPENDENCY_FOLDERS.iter().any(|folder| path.starts_with(folder))
                && !harness.targets.iter().any(|it| build.is_same_contract(it.1, index))
        });
        shuffle(&mut others);
        let others = others.into_iter().map(|artifact| Waiting {
            artifact,
            address: None,
            needs: SET_UP_GAS,
        });
        let may_run = !is_forked && harness.settings.tests.profit.is_empty();
        let waiting = own.chain(others).filter(|_| may_run).collect();
        Self { harness, token, waiting, running: None, spent: 0 }
    }

    /// The least gas with which [`Self::run_next`] does anything; `None` once all tests have run.
    pub fn needs(&self) -> Option<u64> {
        let test = self.running.as_ref().and_then(|it| it.tests.front());
        test.map(|it| it.1).or(self.waiting.front().map(|it| it.needs))
    }

    /// Runs one test or one set-up, within `gas`. `calldata` makes the call of a test.
    pub fn run_next(
        &mut self,
        gas: u64,
        calldata: impl FnOnce(FunctionId) -> Vec<u8>,
    ) -> Result<Option<UnitTestSeed>> {
        let harness = self.harness.clone();
        let limit = harness.settings.tests.gas_limit;
        let test = self.running.as_mut().and_then(|it| Some((it.tests.pop_front()?.0, it)));
        let Some((test, Running { chain, address, tests, set_up })) = test else {
            self.running = None;
            return self.set_up_next(gas).map(|()| None);
        };
        let transaction = Transaction {
            from: harness.settings.tests.sender,
            to: *address,
            data: &calldata(test),
            gas_limit: gas.min(limit),
            ..Transaction::default()
        };
        let mut recording = Recording::default();
        let outcome = unless_failed(chain.record(&mut recording, |it| it.query(&transaction)))?;
        chain.reset();
        self.spent += TRANSACTION_GAS + outcome.as_ref().map_or(TEST_GAS, |it| it.work);
        if recording.out_of_gas && gas < limit && outcome.is_some_and(|it| !it.succeeded()) {
            // A test that loops must not keep the other contracts waiting for its gas.
            let is_affordable = gas <= SET_UP_GAS || self.waiting.is_empty();
            if is_affordable {
                tests.push_back((test, gas.saturating_mul(RETRY_FACTOR).min(limit)));
                return Ok(None);
            }
        }
        let moved = set_up.as_ref().map_or_else(AddressMap::default, |set_up| {
            let created = contracts_of(&harness, &recording);
            counterparts(&harness, &[&set_up.contracts[..], &created].concat())
        });
        let seed = Seed::new(&harness.build, &recording, &moved);
        Ok(Some(UnitTestSeed { set_up: set_up.as_ref().map(|it| it.seed.clone()), seed }))
    }

    fn set_up_next(&mut self, gas: u64) -> Result<()> {
        let Some(Waiting { artifact, address, .. }) = self.waiting.pop_front() else {
            return Ok(());
        };
        let harness = &*self.harness;
        let tests = tests_of(harness, artifact).map(|test| (test, TEST_GAS)).collect();
        self.spent += CHAIN_GAS;
        if let Some(address) = address {
            let mut chain = harness.image.start(self.token.flag());
            chain.enter_sandbox();
            self.running = Some(Running { chain, address, tests, set_up: None });
            return Ok(());
        }

        let mut settings = harness.settings.clone();
        let limit = settings.chain.block.gas_limit;
        settings.chain.block.gas_limit = gas.min(limit);
        // Few of these contracts' calls are made twice, so native code would not pay.
        settings.chain.jit = false;
        let mut deployer =
            Deployer::new(&settings, &harness.build, Watchdog::new(&self.token, None))?;
        deployer.chain.enter_sandbox();
        // Tracing hashes would slow the set-up down, and only the harness's own are used.
        deployer.chain.take_hash_trace();
        let runs = unless_failed(foundry::deploy(&mut deployer, artifact))?;
        self.spent += deployer.chain.gas_executed();
        let recording = deployer.recording.take().unwrap_or_default();
        if runs == Some(true) {
            let contracts = contracts_of(harness, &recording);
            let seed = Seed::new(&harness.build, &recording, &counterparts(harness, &contracts));
            let mut chain = deployer.chain.image().start(self.token.flag());
            chain.enter_sandbox();
            let set_up = Some(OtherSetUp { seed: seed.into(), contracts });
            self.running = Some(Running { chain, address: deployer.targets[0].0, tests, set_up });
        } else if recording.out_of_gas && gas < limit {
            let needs = gas.saturating_mul(RETRY_FACTOR).min(limit);
            self.waiting.push_back(Waiting { artifact, address, needs });
        }
        Ok(())
    }
}
