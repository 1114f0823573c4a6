//! The limits of a transaction, which revm does not have, and a panic in the middle of one.

use std::panic::{AssertUnwindSafe, catch_unwind};

use alloy_primitives::hex;
use alloy_sol_types::SolValue;

use super::*;

fn cheating_world(codes: &[&[u8]]) -> Lockstep {
    Lockstep::of(&cheating_chain(codes), None)
}

/// Code that runs `body` without end, with a count of the rounds on the stack.
fn endless(body: &[u8]) -> Vec<u8> {
    let count = [op::PUSH1, 1, op::ADD, op::PUSH1, 1, op::JUMP];
    [&[op::PUSH0, op::JUMPDEST], body, &count].concat()
}

/// Runs the first contract until a limit stops it, at the same instruction on each chain. Returns
/// the gas that it used, and checks that the chains keep none of the memory.
fn work_until_stopped(codes: &[&[u8]]) -> u64 {
    let mut world = cheating_world(codes);
    let outcome = world.run(&unlimited_call(), TxMode::Call).unwrap();
    assert_eq!((outcome.status, outcome.out_of_gas), (Status::OutOfGas, true));
    assert!(world.jit.live_roots() > 0);
    for chain in &world.chains {
        assert!(chain.machine.store.growth() < 100 && chain.machine.codes.growth() == 0);
    }
    outcome.work
}

#[test]
fn endless_sloads_stop_at_the_limit_of_accesses() {
    let work = work_until_stopped(&[&endless(&[op::DUP1, op::SLOAD, op::POP])]);
    // A round costs 2,100 for the slot and 23 for the rest. A few accesses are not slots.
    assert!(((1 << 20) - 10..1 << 20).contains(&((work - 21_000) / 2123)), "{work}");
}

#[test]
fn accesses_count_in_frames_that_revert() {
    // Passes the count to the second contract, which reads 256 slots that it has not read before.
    let call = [&hex!("80 5f52 5f5f 6020 5f 73")[..], &contract(1)[..], &hex!("5a fa 50")].concat();
    let reader =
        [&hex!("5f35 6008 1b")[..], &hex!("80 54 50 6001 01").repeat(256), &hex!("5f5f fd")];
    let work = work_until_stopped(&[&endless(&call), &reader.concat()]);
    assert!((2100 << 20..2200 << 20).contains(&work), "{work}");
}

#[test]
fn endless_creations_stop_at_the_limit_of_effects() {
    let work = work_until_stopped(&[&endless(&hex!("5f5f5f f0 50"))]);
    assert_eq!(work / 32_026, (1 << 16) + 1);

    // The init code returns 16 KiB that begin with its own address, so no two codes are alike.
    let init = hex!("67 305f526140005ff3 5f52");
    let work = work_until_stopped(&[&endless(&[&init[..], &hex!("6008 6018 5f f0 50")].concat())]);
    let code_bytes = work / 200;
    assert!((30 << 20..33 << 20).contains(&code_bytes), "{code_bytes}");
}

#[test]
fn events_past_the_limit_end_the_frame_and_none_loses_its_data() {
    let mut world = cheating_world(&[&endless(&hex!("62080000 5f a0"))]);
    assert_eq!(world.run(&unlimited_call(), TxMode::Call).unwrap().status, Status::OutOfGas);
    let sizes = world.chains[2].logs().iter().map(|it| it.log.data.data.len());
    assert_eq!(Vec::from_iter(sizes), [512 << 10; 65]);
}

#[test]
fn a_panic_unwinds_through_native_code() {
    let forward =
        |to: Address| [&hex!("36 5f5f 37 5f5f 36 5f 73")[..], &to[..], &hex!("5a fa 00")].concat();
    let mut world = cheating_world(&[&forward(contract(1)), &forward(CHEATCODE_ADDRESS)]);
    let [data, fatal] = ["C", "!"].map(|name| encode("getCode(string)", name.abi_encode()));
    for _ in 0..5 {
        assert!(world.run(&call_to(0, &data), TxMode::Call).unwrap().succeeded());
    }
    assert_eq!(world.jit.live_roots(), 2);
    let chain = &mut world.chains[2];
    let payload = catch_unwind(AssertUnwindSafe(|| chain.call(&call_to(0, &fatal)))).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&"below native code"));
}
