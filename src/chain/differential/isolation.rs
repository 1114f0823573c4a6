//! Isolated calls against real transactions of revm, and with and without shortcuts.

use std::cell::RefCell;
use std::rc::Rc;

use alloy_primitives::hex;

use super::reference::{Expected, Receipt};
use super::*;
use crate::chain::exec::{AttachedInspector, Inspector, Machine};
use crate::chain::inputs::CallInputs;
use crate::chain::outcome::FrameResult;
use crate::config::ExecutionSettings;

/// The contract whose calls are isolated. It sends the outer transaction too, and so is the origin.
const DRIVER: Address = SENDERS[0];
const FORWARDED: u32 = 900_000;
const CALLS: usize = 40;

fn isolating(version: EvmVersion, isolated_calls_share_creations: bool) -> ChainSettings {
    let execution =
        ExecutionSettings { isolate: true, isolated_calls_share_creations, ..Default::default() };
    ChainSettings { execution, ..settings(version) }
}

/// Keeps a receipt, without logs, of each call that the top frame makes.
struct Receipts(Rc<RefCell<Vec<Receipt>>>);

impl Inspector for Receipts {
    fn call_end(&mut self, machine: &Machine, call: &CallInputs, exit: &FrameResult) {
        if machine.active.depth == 1 {
            // A halt takes all of the transaction's gas, which is more than was forwarded.
            let added = if exit.result.is_ok_or_revert() { 0 } else { 21_000 };
            let (used, output) = (call.gas - exit.gas_left + added, exit.output.clone());
            self.0.borrow_mut().push(Receipt::new(exit.result.into(), output, used, Vec::new()));
        }
    }
}

/// Code that makes `calls`, if its calldata is as long as all of theirs.
fn driver(calls: &[(u8, u8, Vec<u8>)]) -> Vec<u8> {
    let push = |number: usize| [&[op::PUSH4][..], &(number as u32).to_be_bytes()].concat();
    let mut code = push(calls.iter().map(|it| it.2.len()).sum());
    code.extend([op::CALLDATASIZE, op::EQ, op::PUSH1, 11, op::JUMPI, op::STOP, op::JUMPDEST]);
    let mut offset = 0;
    for (index, value, data) in calls {
        code.extend([data.len(), offset, 0].map(push).concat());
        code.push(op::CALLDATACOPY);
        code.extend([0, 0, data.len(), 0, usize::from(*value)].map(push).concat());
        // A call with value gets a stipend on top.
        let gas = push(FORWARDED as usize - 2300 * usize::from(*value));
        code.extend(
            [&[op::PUSH20][..], &contract(*index)[..], &gas, &[op::CALL, op::POP]].concat(),
        );
        offset += data.len();
    }
    code
}

#[test]
fn isolated_calls_are_the_transactions_of_revm() {
    let mut succeeded = 0;
    for seed in seeds(30) {
        println!("world {seed}");
        let rng = &mut SmallRng::seed_from_u64(seed);
        let version = random_version(rng);
        let calls =
            Vec::from_iter((0..CALLS).map(|_| {
                (rng.random_range(0..CONTRACTS), rng.random_range(0..3) / 2, calldata(rng))
            }));
        let mut accounts = contracts(random_codes(rng, version, &[]));
        accounts.push(Account { code: driver(&calls).into(), ..funded(DRIVER) });
        let settings = isolating(version, false);

        let (mut chain, receipts) = (chain_with(&settings, &accounts), Rc::default());
        chain.machine.inspector = Some(AttachedInspector::new(Receipts(Rc::clone(&receipts))));
        let data = &Vec::from_iter(calls.iter().flat_map(|it| it.2.clone()));
        let outer = Transaction { to: DRIVER, data, ..unlimited_call() };
        assert!(chain.call(&outer).unwrap().succeeded());

        let mut reference = Reference::new(&settings, &accounts, &[]);
        assert_eq!(receipts.borrow().len(), CALLS);
        for ((index, value, data), found) in calls.iter().zip(receipts.take()) {
            let (value, gas_limit) = (U256::from(*value), u64::from(FORWARDED) + 21_000);
            let call = Transaction { value, gas_limit, ..call_to(*index, data) };
            let Expected::Receipt(mut expected) = reference.run(&call, TxMode::Call) else {
                panic!("revm refuses {call:?}");
            };
            succeeded += usize::from(expected.status == Status::Success);
            // forge charges nothing for a call that costs more than was forwarded.
            if matches!(expected.status, Status::Success | Status::Revert) {
                expected.gas_used *= u64::from(expected.gas_used <= FORWARDED.into());
            }
            assert_eq!(found, Receipt { logs: Vec::new(), ..expected });
        }
        for Account { address, balance, nonce, code, storage } in reference.accounts() {
            // The reference leaves the sender's nonce alone.
            let nonce = nonce + if address == DRIVER { CALLS as u64 } else { 0 };
            let found = (chain.balance(address), chain.nonce(address), chain.code(address));
            assert_eq!(found, (balance, nonce, code), "{address}");
            storage.iter().for_each(|&(key, it)| assert_eq!(chain.storage(address, key), it));
        }
    }
    assert!(succeeded > 5 * CALLS);
}

#[test]
fn isolated_sequences_agree() {
    Counts::assert_varied(seeds(12).map(|seed| {
        println!("world {seed}");
        let rng = &mut SmallRng::seed_from_u64(seed);
        let version = random_version(rng);
        let accounts = [contracts(random_codes(rng, version, &[])), SENDERS.map(funded).into()];
        let chain = chain_with(&isolating(version, rng.random()), &accounts.concat());
        let mut world = Lockstep::of(&chain, None);
        run_sequence(&mut world, &[], rng);
        world.counts
    }));
}

#[test]
fn a_later_call_deletes_a_new_contract_only_as_in_forge_1_8() {
    // Creates a contract whose code is `CALLER SELFDESTRUCT`, and calls it.
    let code = hex!("69 6133ff5f526002601ef3 5f52 5f5f5f5f5f 600a 6016 5f f0 5a f1").to_vec();
    for shares in [false, true] {
        let accounts = contracts([code.clone()]);
        let mut chain = chain_with(&isolating(EvmVersion::Cancun, shares), &accounts);
        assert!(chain.call(&call_to(0, &[])).unwrap().succeeded());
        assert_eq!(chain.destroyed(), [contract(0).create(1)]);
        assert_eq!(chain.code(contract(0).create(1)).is_empty(), shares);
    }
}
