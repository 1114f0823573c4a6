//! Differential tests of the chain, with and without caches and native code, against unmodified
//! revm. A world is a set of random contracts. `MEDUSA_WORLDS` raises the number of worlds, and
//! `MEDUSA_FIRST_WORLD` picks the first seed.

mod callbacks;
mod cheat_calls;
mod cheating;
mod history;
mod isolation;
mod limits;
mod lockstep;
mod metering;
mod node;
mod observed;
mod programs;
mod reference;
mod reference_cheats;
mod scripts;
mod solidity;

use std::ops::Range;

use alloy_primitives::{Address, B256, U256};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use revm::bytecode::opcode::{self as op, OpCode};

use self::cheat_calls::{CheatCall, CheatCallGenerator, encode, families, member};
use self::lockstep::{Counts, Lockstep, SavedState, chain_with};
use self::programs::{CONTRACTS, FUNCTIONS, ProgramWriter, contract, edge_word};
use self::reference::{Account, Reference};
use super::exec::TxMode;
use super::{CHEATCODE_ADDRESS, Chain, MAX_GAS, Status, Transaction};
use crate::config::{Block, ChainSettings, EvmVersion};

const SENDERS: [Address; 2] = [Address::repeat_byte(0x51), Address::repeat_byte(0x52)];

fn seeds(count: u64) -> Range<u64> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let first = number("MEDUSA_FIRST_WORLD").unwrap_or(0);
    first..first + number("MEDUSA_WORLDS").unwrap_or(count)
}

fn settings(evm_version: EvmVersion) -> ChainSettings {
    let block = Block {
        number: U256::from(200),
        timestamp: U256::from(1000),
        chain_id: 7,
        coinbase: Address::repeat_byte(0xcb),
        base_fee: U256::from(9),
        difficulty: U256::from(11),
        prevrandao: B256::repeat_byte(13),
        gas_limit: 30_000_000,
    };
    ChainSettings {
        evm_version,
        execution: Default::default(),
        block,
        code_size_limit: Some(0x6000),
        limit_deployments: true,
        memory_limit: 1 << 20,
        cheatcodes: None,
        fork: None,
        fork_chain_id: None,
        fork_cache: Default::default(),
        jit: true,
    }
}

fn funded(address: Address) -> Account {
    Account { address, balance: U256::from(1000), nonce: 1, ..Account::default() }
}

fn contracts(codes: impl IntoIterator<Item = Vec<u8>>) -> Vec<Account> {
    let account = |(code, index): (Vec<u8>, u8)| Account {
        code: code.into(),
        storage: vec![(U256::ONE, U256::from(index))],
        ..funded(contract(index))
    };
    codes.into_iter().zip(0..).map(account).collect()
}

fn world(version: EvmVersion, codes: impl IntoIterator<Item = Vec<u8>>) -> Lockstep {
    let (settings, accounts) =
        (settings(version), [contracts(codes), SENDERS.map(funded).into()].concat());
    Lockstep::of(&chain_with(&settings, &accounts), Some(Reference::new(&settings, &accounts, &[])))
}

fn cheating_chain(codes: &[&[u8]]) -> Chain {
    let settings =
        ChainSettings { cheatcodes: Some(Default::default()), ..settings(EvmVersion::Cancun) };
    chain_with(&settings, &contracts(codes.iter().map(|it| it.to_vec())))
}

fn random_version(rng: &mut SmallRng) -> EvmVersion {
    use EvmVersion::*;
    let old = [SpuriousDragon, Byzantium, Petersburg, Istanbul, Berlin, London, Paris, Shanghai];
    let versions = if rng.random_ratio(1, 3) { &old[..] } else { &[Cancun, Prague, Osaka] };
    *versions.choose(rng).unwrap()
}

fn random_codes(rng: &mut SmallRng, version: EvmVersion, cheats: &[CheatCall]) -> Vec<Vec<u8>> {
    let old = version < EvmVersion::Cancun;
    (0..CONTRACTS).map(|index| ProgramWriter::new(rng, index, old, cheats).contract()).collect()
}

fn random_world(seed: u64) -> (Lockstep, SmallRng) {
    println!("world {seed}");
    let mut rng = SmallRng::seed_from_u64(seed);
    let version = random_version(&mut rng);
    (world(version, random_codes(&mut rng, version, &[])), rng)
}

fn calldata(rng: &mut SmallRng) -> Vec<u8> {
    let mut data = vec![rng.random_range(0..FUNCTIONS)];
    for _ in 0..rng.random_range(1..4) {
        data.extend(edge_word(rng).to_be_bytes::<32>());
    }
    data
}

fn call_to(index: u8, data: &[u8]) -> Transaction<'_> {
    let (from, to) = (SENDERS[0], contract(index));
    Transaction { from, to, data, gas_limit: 1_000_000, ..Transaction::default() }
}

fn unlimited_call() -> Transaction<'static> {
    Transaction { gas_limit: MAX_GAS, ..call_to(0, &[]) }
}

fn cheat(data: &[u8]) -> Transaction<'_> {
    Transaction { to: CHEATCODE_ADDRESS, ..call_to(0, data) }
}

/// Now and then, does one of the things that a campaign does between calls.
fn act_between_calls(world: &mut Lockstep, positions: &mut Vec<SavedState>, rng: &mut SmallRng) {
    match rng.random_range(0..50) {
        0..3 => positions.push(world.position()),
        3 | 4 if !positions.is_empty() => world.revert_to(positions.pop().unwrap()),
        5 if !positions.is_empty() => {
            world.restore(positions.pop().unwrap());
            positions.clear();
        }
        6..9 => world.advance(rng.random_range(0..3), rng.random_range(0..2)),
        9 | 10 => {
            let (all, step) = (rng.random_ratio(1, 3), rng.random_range(1..4));
            for observers in world.chains.iter_mut().map(|chain| chain.observers()) {
                observers.log_all(all);
                (0..500).for_each(|site| observers.arm(site, site % step == 1));
            }
        }
        _ => {}
    }
}

/// Sends random calls and creations, and `cheat_calls` as transactions of their own.
fn run_sequence(world: &mut Lockstep, cheat_calls: &[CheatCall], rng: &mut SmallRng) {
    let mut watches = [0, 1].map(|index| (index, calldata(rng), world.watch()));
    let mut positions = Vec::new();
    for _ in 0..130 {
        act_between_calls(world, &mut positions, rng);
        let data = calldata(rng);
        let call = Transaction {
            from: *SENDERS.choose(rng).unwrap(),
            value: U256::from(rng.random_range(0..3) / 2),
            ..call_to(rng.random_range(0..CONTRACTS), &data)
        };
        match (rng.random_range(0..40), cheat_calls.choose(rng)) {
            (0, _) => {
                let code = ProgramWriter::new(rng, 0, true, cheat_calls).init_code();
                world.run(&Transaction { data: &code, ..call }, TxMode::Deploy(None))
            }
            (1..10, Some(cheat_call)) => world.run(&cheat(&cheat_call.calldata), TxMode::Call),
            _ => world.run(&call, TxMode::Call),
        };
        let (index, data, watched) = &mut watches[rng.random_range(0..2)];
        world.check(watched, &call_to(*index, data));
    }
    // A state diff that the set-up began keeps every frame on the interpreter.
    assert!(world.jit.live_roots() > 0 || world.chains[0].machine.cheats.stepping);
}

#[test]
fn random_sequences_agree() {
    Counts::assert_varied(seeds(30).map(|seed| {
        let (mut world, mut rng) = random_world(seed);
        run_sequence(&mut world, &[], &mut rng);
        world.counts
    }));
}

/// Runs a call with each gas limit near its start and its end, and a sample of the others, up to
/// where native code runs all of it. Returns how often it ran out.
fn sweep_gas_limits(world: &mut Lockstep, call: Transaction<'_>, rng: &mut SmallRng) -> u64 {
    let needed = (0..20).map(|_| world.run(&call, TxMode::Query).unwrap().work).max().unwrap();
    let (mut gas_limit, mut out_of_gas) = (21_000, 0);
    while gas_limit < needed * 65 / 64 + 50_000 {
        let outcome = world.run(&Transaction { gas_limit, ..call }, TxMode::Query);
        out_of_gas += u64::from(outcome.is_some_and(|it| it.status == Status::OutOfGas));
        let dense = gas_limit < 22_500 || (needed < 100_000 && needed.abs_diff(gas_limit) < 500);
        gas_limit += if dense { 1 } else { rng.random_range(1..needed / 100) };
    }
    out_of_gas
}

#[test]
fn running_out_of_gas_agrees() {
    let mut out_of_gas = 0;
    for seed in seeds(10) {
        let (mut world, mut rng) = random_world(seed);
        let data = calldata(&mut rng);
        out_of_gas +=
            sweep_gas_limits(&mut world, call_to(rng.random_range(0..CONTRACTS), &data), &mut rng);
    }
    println!("{out_of_gas} transactions ran out of gas");
    assert!(out_of_gas > 100);
}

/// Each loop uses as much as it can of the gas, stack or memory that native code reserves.
#[test]
fn greedy_loops_agree() {
    let count = [op::PUSH1, 1, op::ADD, op::DUP1];
    let bodies = [
        [&count[..], &[op::SLOAD, op::POP]].concat().repeat(40),
        [op::PUSH0, op::NOT, op::DUP1, op::EXP, op::POP].repeat(60),
        vec![op::PUSH2, 0x3f, 0xff, op::ADD, op::DUP1, op::DUP1, op::MSTORE],
        [&count[..], &[op::CALLDATALOAD, op::DUP2, op::ADD, op::SWAP1]].concat().repeat(150),
        [&count[..], &[op::CALLDATASIZE, op::LT, op::POP]].concat().repeat(150),
    ];
    for body in bodies {
        let code = [&[op::PUSH0, op::JUMPDEST][..], &body, &[op::PUSH1, 1, op::JUMP]].concat();
        let mut world = world(EvmVersion::Cancun, [code]);
        world.chains.iter_mut().for_each(|chain| chain.observers().log_all(true));
        let call = Transaction { gas_limit: 150_000, ..call_to(0, &[7; 100]) };
        assert!(sweep_gas_limits(&mut world, call, &mut SmallRng::seed_from_u64(0)) > 100);
        world.run(&Transaction { gas_limit: 5_000_000, ..call }, TxMode::Query);
    }
}

/// Each operand is a constant, a word of calldata, or one of those cut to a known width.
#[test]
fn edge_operands_agree_for_every_opcode() {
    for opcode in 0..=u8::MAX {
        let mut rng = SmallRng::seed_from_u64(seeds(1).start << 8 | u64::from(opcode));
        let inputs = OpCode::new(opcode).map_or(0, |it| it.inputs());
        let pure = programs::pure_opcodes().any(|it| it == opcode);
        let push = |word: U256| [&[op::PUSH32][..], &word.to_be_bytes::<32>()].concat();
        let mut code = Vec::new();
        for round in 0..if pure { 100 } else { 1 } {
            for operand in 0..inputs {
                let load = [op::PUSH1, operand % 8 * 32, op::CALLDATALOAD];
                let mask =
                    push(U256::MAX >> *[255, 248, 193, 192, 128, 96].choose(&mut rng).unwrap());
                code.extend(match rng.random_range(0..4) {
                    0 | 1 if pure && rng.random_ratio(2, 3) => push(edge_word(&mut rng)),
                    2 if pure => [&load[..], &mask, &[op::AND]].concat(),
                    _ => load.into(),
                });
            }
            code.extend([vec![opcode], push(U256::from(32 * round)), vec![op::MSTORE]].concat());
        }
        code.extend([op::MSIZE, op::PUSH1, 0, op::RETURN]);
        for version in [EvmVersion::SpuriousDragon, EvmVersion::Osaka] {
            let mut world = world(version, [code.clone()]);
            for _ in 0..if inputs == 0 { 2 } else { 100 } {
                let words = [(); 8].map(|()| edge_word(&mut rng).to_be_bytes::<32>());
                world.run(&call_to(0, words.as_flattened()), TxMode::Query).unwrap();
            }
        }
    }
}

#[test]
fn recursion_agrees_at_the_depth_limit() {
    for call in [op::DELEGATECALL, op::STATICCALL] {
        // Calls itself, and returns one more than the inner call returned.
        let mut code = vec![op::PUSH1, 32, op::PUSH0, op::PUSH0, op::PUSH0, op::ADDRESS, op::GAS];
        code.extend([call, op::PUSH0, op::MLOAD, op::ADD, op::PUSH0, op::MSTORE]);
        code.extend([op::PUSH1, 32, op::PUSH0, op::RETURN]);
        let mut world = world(EvmVersion::Cancun, [code]);
        let outcome = world.run(&unlimited_call(), TxMode::Call);
        assert!(U256::from_be_slice(&outcome.unwrap().output) > U256::from(900));
    }
}

#[test]
fn an_interrupt_ends_a_compiled_loop() {
    let mut world = world(EvmVersion::Cancun, [vec![op::JUMPDEST, op::PUSH0, op::JUMP]]);
    world.run(&call_to(0, &[]), TxMode::Query);
    let chain = &mut world.chains[2];
    let interrupt = chain.machine.interrupt.clone();
    std::thread::spawn(move || interrupt.store(true, std::sync::atomic::Ordering::Relaxed));
    let ended = chain.call(&unlimited_call());
    assert!(ended.unwrap_err().is::<super::Interrupted>());
}
