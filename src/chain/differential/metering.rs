//! Endless loops under paused or reset gas metering.

use alloy_primitives::hex;

use super::*;

/// Code that passes its calldata to the cheatcode address.
fn cheat_code() -> Vec<u8> {
    [&hex!("36 5f5f 37 5f5f 36 5f5f 73")[..], &CHEATCODE_ADDRESS[..], &hex!("5a f1 50")].concat()
}

#[test]
fn an_endless_loop_ends_after_sixteen_times_the_gas_limit() {
    let start = cheat_code().len() as u8;
    let spin = [cheat_code(), vec![op::JUMPDEST, op::PUSH1, start, op::JUMP]].concat();
    let repeat = [vec![op::JUMPDEST], cheat_code(), vec![op::PUSH0, op::JUMP]].concat();
    for (code, signature) in [
        (spin, "pauseGasMetering()"),
        (repeat.clone(), "pauseGasMetering()"),
        (repeat, "resetGasMetering()"),
    ] {
        let (mut world, data) =
            (Lockstep::of(&cheating_chain(&[&code]), None), encode(signature, vec![]));
        let call = Transaction { gas_limit: 100_000, ..call_to(0, &data) };
        let outcome = world.run(&call, TxMode::Call).unwrap();
        assert_eq!((outcome.status, outcome.out_of_gas), (Status::OutOfGas, true), "{signature}");
        assert!((1_600_000..=1_700_000).contains(&outcome.work), "{signature}: {}", outcome.work);
    }
}
