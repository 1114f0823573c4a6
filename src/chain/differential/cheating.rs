//! Random worlds with cheatcodes on, half of them on forks.

use alloy_primitives::hex;
use alloy_sol_types::SolValue;
use tempfile::TempDir;

use super::cheat_calls::{ENDPOINTS, FILE};
use super::node::{MockChain, MockNode};
use super::*;
use crate::config::{
    CheatcodeRules, CheatcodeSettings, ExecutionSettings, ForkSettings, FsPermission, RpcEndpoints,
    Settings,
};

/// The number of contracts that are local in a world on a fork. The others are remote.
const LOCAL: usize = 2;

/// What a world with cheatcodes is made of.
pub struct WorldPlan {
    pub version: EvmVersion,
    /// The code of the contracts on each of the node's two chains.
    pub codes: [Vec<Vec<u8>>; 2],
    /// The world starts on the first of those chains. Otherwise, only cheatcodes lead to them.
    pub forked: bool,
    /// Compare with revm too, and drop each transaction that its inspector cannot follow.
    pub with_revm: bool,
    /// Cheatcodes behave as in a Foundry project, and not as in Medusa's.
    pub foundry: bool,
    /// A contract that `allowCheatcodes` is not given at the start, as all the others are.
    pub barred: Option<Address>,
    /// Cheatcodes to call before the image is made. revm does not see these.
    pub set_up: Vec<CheatCall>,
}

/// What a world has outside its chains: the node, the fork cache and a file.
pub struct Externals {
    folder: TempDir,
    _node: MockNode,
}

impl Externals {
    /// Changes or removes the file that cheatcodes can read.
    pub fn change(&self, rng: &mut SmallRng) {
        let path = self.folder.path().join(FILE);
        std::fs::write(&path, rng.random::<u8>().to_string()).unwrap();
        if rng.random_ratio(1, 4) {
            std::fs::remove_file(path).unwrap();
        }
    }
}

fn mock_chain(number: u8, codes: &[Vec<u8>]) -> MockChain {
    let mut block = settings(EvmVersion::Cancun).block;
    block.number = U256::from(20 + number);
    block.timestamp += U256::from(number);
    block.chain_id += 1 + u64::from(number);
    block.coinbase.0[0] = number;
    let mut accounts = contracts(codes.to_vec()).split_off(LOCAL);
    // An account that has storage but no code, as one has after an EIP-7702 delegation.
    accounts.push(funded(contract(CONTRACTS)));
    for account in &mut accounts {
        account.balance += U256::from(number);
        account.storage.extend([0, 2].map(|key| (U256::from(key), U256::from(1 + key + number))));
    }
    MockChain { block, accounts }
}

impl WorldPlan {
    pub fn build(&self, rng: &mut SmallRng) -> (Lockstep, Externals) {
        let chains = [0, 1].map(|number| mock_chain(number, &self.codes[usize::from(number)]));
        let (node, folder) = (MockNode::start(chains.to_vec()), tempfile::tempdir().unwrap());
        let medusa = Settings::defaults(folder.path());
        let cheatcodes = CheatcodeSettings {
            root: folder.path().into(),
            // Each chain runs a transaction in turn, so none may change what the others find.
            fs_permissions: vec![FsPermission { path: FILE.into(), read: true, write: false }],
            ffi: false,
            assertions_continue: self.foundry,
            allow_internal_expect_revert: rng.random(),
            rules: if self.foundry { CheatcodeRules::default() } else { medusa.rules().cheatcodes },
            rpc_endpoints: RpcEndpoints(
                [0, 1].map(|it| (ENDPOINTS[it].to_owned(), node.url(it).into())).into(),
            ),
            ..CheatcodeSettings::default()
        };
        let url = node.url(0).parse().unwrap();
        let settings = ChainSettings {
            cheatcodes: Some(cheatcodes),
            execution: ExecutionSettings {
                isolate: self.foundry && !self.with_revm,
                ..Default::default()
            },
            fork: self.forked.then_some(ForkSettings::new(url, None)),
            fork_cache: folder.path().join("cache"),
            ..settings(self.version)
        };
        let mut local = contracts(self.codes[0].clone());
        local.truncate(if self.forked { LOCAL } else { local.len() });
        local.extend(SENDERS.map(funded));

        let mut chain = chain_with(&settings, &local);
        let mut call = |signature: &str, arguments: Vec<u8>| {
            assert!(chain.call(&cheat(&encode(signature, arguments))).unwrap().succeeded());
        };
        if self.forked || !self.with_revm {
            call("createFork(string)", ENDPOINTS[1].abi_encode());
        }
        for address in (0..=CONTRACTS).map(contract).filter(|&it| Some(it) != self.barred) {
            call("allowCheatcodes(address)", address.abi_encode());
        }
        self.set_up.iter().for_each(|cheat_call| drop(chain.call(&cheat(&cheat_call.calldata))));
        let forks = if self.forked { &chains[..] } else { &[] };
        let reference = self.with_revm.then(|| Reference::new(&settings, &local, forks));
        (Lockstep::of(&chain, reference), Externals { folder, _node: node })
    }
}

/// Runs a world whose contracts call the cheatcodes that `draw` picks.
fn run_world(
    seed: u64,
    with_revm: bool,
    draw: impl Fn(&mut SmallRng) -> Vec<&'static str>,
) -> Counts {
    let mut rng = SmallRng::seed_from_u64(seed);
    let rng = &mut rng;
    let forked = seed.is_multiple_of(2);
    // Before Cancun a remote contract can destroy itself, which wipes only the slots fetched so far.
    let oldest = if forked || !with_revm { EvmVersion::Cancun } else { EvmVersion::Byzantium };
    let version = random_version(rng).max(oldest);
    let (signatures, data) = (draw(rng), calldata(rng));
    println!("world {seed}: {signatures:?}");
    let subject = contract(rng.random_range(0..=CONTRACTS));
    let generator = CheatCallGenerator::new(rng, subject, &data);
    let cheat_calls =
        Vec::from_iter(signatures.repeat(2).iter().map(|it| generator.generate(it, rng)));
    // revm follows these only as transactions of their own.
    let inner = cheat_calls
        .iter()
        .filter(|cheat_call| !with_revm || !reference_cheats::is_deferred(&cheat_call.calldata));
    let inner = Vec::from_iter(inner.cloned());
    let codes = [(); 2].map(|()| random_codes(rng, version, &inner));
    let set_up = cheat_calls.sample(rng, if with_revm { 0 } else { 3 }).cloned().collect();
    let barred = (!with_revm).then(|| contract(rng.random_range(0..=CONTRACTS)));
    let plan =
        WorldPlan { version, codes, forked, with_revm, foundry: rng.random(), barred, set_up };
    let (mut world, _externals) = plan.build(rng);
    run_sequence(&mut world, &cheat_calls, rng);
    world.counts
}

#[test]
fn worlds_with_cheatcodes_agree_with_revm() {
    let followed = reference_cheats::followed();
    let draw = |rng: &mut SmallRng| followed.sample(rng, 12).copied().collect();
    let counts = Counts::assert_varied(seeds(16).map(|seed| run_world(seed, true, draw)));
    assert!(counts.with_revm > counts.transactions / 2);
}

/// The values are those that forge 1.7.1 gives.
#[test]
fn a_creation_clears_the_slots_that_its_transaction_has_not_accessed() {
    let (target, slot) = (contract(0).create(1), U256::ZERO);
    let store = |value: u64| {
        encode("store(address,bytes32,bytes32)", (target, slot, value).abi_encode_params())
    };
    let load = encode("load(address,bytes32)", (target, slot).abi_encode_params());
    // Passes its calldata to the cheatcode address, and then creates an empty contract.
    let (before, after) = (hex!("36 5f5f 37 5f5f 36 5f5f 73"), hex!("5a f1 5f5f5f f0"));
    let code = [&before[..], &CHEATCODE_ADDRESS[..], &after].concat();
    for (data, expected) in [(Vec::new(), 0), (load, 7), (store(8), 8)] {
        let mut chain = cheating_chain(&[&code]);
        chain.call(&cheat(&store(7))).unwrap();
        let mut chain = chain.image().start(Default::default());
        // More empty cells than the journal has entries.
        (1..100).for_each(|key| assert_eq!(chain.storage(target, U256::from(key)), 0));
        chain.call(&call_to(0, &data)).unwrap();
        assert_eq!((chain.nonce(target), chain.storage(target, slot)), (1, U256::from(expected)));
    }
}

/// A world has a few families of cheatcodes, so that their members meet each other often.
#[test]
fn worlds_with_any_cheatcodes_agree() {
    let families = families();
    Counts::assert_varied(seeds(families.len() as u64).map(|seed| {
        run_world(seed, false, |rng| {
            let mut chosen = Vec::from_iter(families.sample(rng, 2));
            chosen.push(&families[(seed + seed / families.len() as u64) as usize % families.len()]);
            let mut signatures = vec!["selectFork(uint256)"];
            signatures.extend(chosen.repeat(4).into_iter().map(|family| member(family, rng)));
            signatures
        })
    }));
}
