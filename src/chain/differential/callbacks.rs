//! The attacker's answers give the same results with and without shortcuts. revm has no attacker, so
//! the tests of reproducers compare the answers with a contract under forge.

use alloy_primitives::{Bytes, Selector, hex};

use super::*;
use crate::chain::{ANSWER_GAS, ATTACKER_CODE, Answer, Answers, InnerCall, Script};

/// The account after the last random contract, which each of them calls.
const ATTACKER: u8 = CONTRACTS;

#[derive(Debug)]
struct Fixed(Answers);

impl Script for Fixed {
    fn answers(&self) -> Answers {
        self.0.clone()
    }
}

/// A world of `codes`, which are followed by the attacker.
fn attacked_world(version: EvmVersion, mut codes: Vec<Vec<u8>>) -> Lockstep {
    codes.push(ATTACKER_CODE.to_vec());
    let accounts = [contracts(codes), SENDERS.map(funded).into()].concat();
    Lockstep::of(&chain_with(&settings(version), &accounts), None)
}

fn random_answers(rng: &mut SmallRng, depth: usize, last_number: &mut usize) -> Answers {
    let mut answers = Vec::new();
    for _ in 0..rng.random_range(0..=4 * depth) {
        let mut calls = Vec::new();
        for _ in 0..rng.random_range(0..3) {
            *last_number += 1;
            calls.push(InnerCall {
                number: *last_number,
                from: contract(ATTACKER),
                to: contract(rng.random_range(0..CONTRACTS)),
                value: U256::from(rng.random_range(0..3) / 2),
                data: calldata(rng).into(),
                answers: random_answers(rng, depth - 1, last_number),
            });
        }
        answers.push(Answer {
            // A random contract's calldata is one byte that picks a function, then a small word.
            selector: Some(Selector::right_padding_from(&[rng.random_range(0..FUNCTIONS)])),
            calls,
            output: calldata(rng).into(),
            reverts: rng.random_ratio(1, 6),
        });
    }
    answers.into()
}

#[test]
fn random_scripts_agree() {
    let (mut scripted_static_calls, mut inner_writes) = (0, 0);
    Counts::assert_varied(seeds(20).map(|seed| {
        let mut rng = SmallRng::seed_from_u64(seed);
        let version = random_version(&mut rng);
        let mut world = attacked_world(version, random_codes(&mut rng, version, &[]));
        let (watched_data, mut watched) = (calldata(&mut rng), world.watch());
        let mut positions = Vec::new();
        for _ in 0..60 {
            act_between_calls(&mut world, &mut positions, &mut rng);
            let (data, index) = (calldata(&mut rng), rng.random_range(0..CONTRACTS));
            // The second run meets whatever the first left in the caches, under another script.
            for mode in [TxMode::Query, TxMode::Call] {
                let script = Fixed(random_answers(&mut rng, 2, &mut 0));
                world.run(&Transaction { script: Some(&script), ..call_to(index, &data) }, mode);
                let records = |it: &Chain| format!("{:?}", (it.callbacks(), it.inner_outcomes()));
                let chain = &world.chains[0];
                assert!(world.chains.iter().all(|it| records(it) == records(chain)));
                let scripted = chain.callbacks().iter().filter(|it| it.answer.is_some());
                scripted_static_calls += scripted.filter(|it| !it.can_call).count();
                inner_writes += chain.inner_outcomes().iter().filter(|it| it.wrote).count();
            }
            world.check(&mut watched, &call_to(0, &watched_data));
        }
        world.counts
    }));
    assert!(
        scripted_static_calls > 50 && inner_writes > 10,
        "{scripted_static_calls} {inner_writes}"
    );
}

/// Code that makes a static call to contract `index` with `gas`, and returns what that returned.
fn asking(index: u8, gas: &[u8]) -> Vec<u8> {
    let (call, finish) = (hex!("5f5f5f5f 73"), hex!("fa 3d5f5f3e 3d5ff3"));
    [&call[..], &contract(index)[..], gas, &finish].concat()
}

fn output_under(world: &mut Lockstep, output: &'static [u8]) -> Bytes {
    let answer =
        Answer { selector: None, calls: Vec::new(), output: output.into(), reverts: false };
    let script = Fixed([answer].into());
    let call = Transaction { script: Some(&script), ..call_to(0, &[]) };
    world.run(&call, TxMode::Call).unwrap().output
}

#[test]
fn no_static_call_that_reaches_the_attacker_is_cached() {
    let codes = vec![asking(1, &[op::GAS]), asking(2, &[op::GAS])];
    let mut world = attacked_world(EvmVersion::Cancun, codes);
    for output in [b"one", b"two"] {
        assert_eq!(output_under(&mut world, output), output[..]);
    }
    assert!(world.run(&call_to(0, &[]), TxMode::Query).unwrap().output.is_empty());
}

#[test]
fn a_callback_needs_the_gas_for_an_answer() {
    for (gas, expected) in [(2300, &b""[..]), (ANSWER_GAS - 1, b""), (ANSWER_GAS, b"own")] {
        let push = [&[op::PUSH8][..], &gas.to_be_bytes()].concat();
        let mut world = attacked_world(EvmVersion::Cancun, vec![asking(1, &push)]);
        assert_eq!(output_under(&mut world, b"own"), *expected, "{gas}");
    }
}
