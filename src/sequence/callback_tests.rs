use std::sync::Arc;

use alloy_primitives::{Address, Log, Selector, U256, hex, keccak256};
use itertools::Itertools;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::samples::{address, call, catalog};
use super::*;
use crate::chain::{ATTACKER_CODE, Chain, Transaction, usual_output};
use crate::config::Settings;

const CONTRACTS: [(&str, &[&str]); 3] =
    [("Pool", &["lend(uint8)"]), ("Vault", &["join()"]), ("Client", &["onLoan(uint256)"])];
const ATTACKER: Address = Address::with_last_byte(77);
const SELECTORS: [Option<Selector>; 3] =
    [None, Some(Selector::repeat_byte(1)), Some(Selector::repeat_byte(2))];

fn random_call(catalog: &Catalog, rng: &mut SmallRng, depth: usize) -> Call {
    let text = ["lend(1)", "lend(2)", "join()"].choose(rng).unwrap();
    let mut call = Call { sender: ATTACKER, ..call(catalog, text) };
    for _ in 0..rng.random_range(0..=depth + 1) {
        let mut callback = Callback::usual(*SELECTORS.choose(rng).unwrap());
        callback.reverts = rng.random_ratio(1, 6);
        callback.output.extend(rng.random_ratio(1, 3).then(|| rng.random_range(0..2u8)));
        for _ in 0..rng.random_range(0..=depth) {
            callback.calls.push(random_call(catalog, rng, depth - 1));
        }
        call.callbacks.push(callback);
    }
    call
}

fn random_calls(catalog: &Catalog) -> Vec<Call> {
    let mut rng = SmallRng::seed_from_u64(1);
    (0..300).map(|_| random_call(catalog, &mut rng, 2)).collect()
}

fn resolver(catalog: &Catalog, first: u8) -> Resolver<'_> {
    Resolver::new(catalog, &[(address(first), 0), (address(first + 1), 1)])
}

/// Code that calls the attacker at random, at times with only the stipend, and logs each answer.
fn caller_code(rng: &mut SmallRng) -> Vec<u8> {
    let mut code = Vec::new();
    for _ in 0..rng.random_range(0..6) {
        let selector = *SELECTORS.choose(rng).unwrap();
        code.extend(
            [&hex!("63")[..], &selector.unwrap_or_default()[..], &hex!("60e01b 5f52")].concat(),
        );
        code.extend([0x5f, 0x5f, 0x60, if selector.is_some() { 4 } else { 0 }, 0x5f, 0x5f]);
        code.extend([0x60, ATTACKER[19]]);
        code.extend(if rng.random_ratio(1, 5) { &hex!("6108fc")[..] } else { &hex!("5a") });
        code.extend(hex!("f1 3d5f5f3e 3d5fa1"));
    }
    code
}

fn run(chain: &mut Chain, call: &Call) -> Vec<(Log, bool)> {
    let (to, script) = (call.target, Some(call as _));
    let transaction = Transaction { to, script, gas_limit: 1 << 30, ..Transaction::default() };
    assert!(chain.call(&transaction).unwrap().succeeded());
    chain.logs().iter().map(|it| (it.log.clone(), it.reverted)).collect()
}

#[test]
fn settling_and_dropping_implied_callbacks_change_no_run() {
    let (catalog, mut rng) = (catalog(&CONTRACTS), SmallRng::seed_from_u64(2));
    let mut chain = Chain::new(&Settings::defaults(".".as_ref()).chain, Arc::default()).unwrap();
    chain.set_code(ATTACKER, ATTACKER_CODE);
    let (mut nested, mut shortened) = (0, 0);
    for call in random_calls(&catalog) {
        [100, 101].into_iter().for_each(|it| chain.set_code(address(it), &caller_code(&mut rng)));
        let expected = run(&mut chain, &call);
        let settled = call.settled(chain.callbacks());
        assert_eq!(settled.walk().count(), 1 + chain.inner_outcomes().len());
        assert_eq!(run(&mut chain, &settled), expected, "{call:?}");
        assert_eq!(settled.settled(chain.callbacks()), settled);
        for spelled_out in [&call, &settled] {
            let short = spelled_out.without_implied_callbacks();
            assert_eq!(run(&mut chain, &short), expected, "{spelled_out:?}");
            shortened += usize::from(short != *spelled_out);
        }
        nested += usize::from(settled.depth() == 2);
    }
    assert!(nested > 10 && shortened > 100, "{nested} {shortened}");
}

#[test]
fn calls_are_numbered_as_they_are_walked() {
    for mut call in random_calls(&catalog(&CONTRACTS)) {
        let (walked, mut visited) = (call.walk().cloned().collect_vec(), Vec::new());
        call.walk_mut(&mut |it| visited.push(it.clone()));
        let numbered = (0..).map_while(|number| call.numbered_mut(number).cloned()).collect_vec();
        assert!(walked == visited && walked == numbered);
    }
}

#[test]
fn only_equal_calls_are_equal_in_the_order() {
    let catalog = catalog(&CONTRACTS);
    let steps = random_calls(&catalog).into_iter().map(|call| [Step::Call(call)]);
    let sorted = steps.sorted_by(|a, b| compare(&catalog, a, b)).collect_vec();
    for [a, b] in sorted.iter().array_combinations() {
        assert_eq!(compare(&catalog, a, b).is_lt(), a != b);
        assert_eq!(compare(&catalog, b, a).is_gt(), a != b);
    }
}

#[test]
fn only_a_sequence_with_choices_is_saved_as_version_2() {
    let catalog = catalog(&CONTRACTS);
    let (resolver, mut versions) = (resolver(&catalog, 100), Vec::new());
    for call in random_calls(&catalog) {
        let short = call.without_implied_callbacks();
        let text = serde_json::to_string(&resolver.save(&[Step::Call(call)])).unwrap();
        let saved: SavedSequence = serde_json::from_str(&text).unwrap();
        assert_eq!(saved.version, if short.callbacks.is_empty() { 1 } else { 2 });
        assert_eq!(text.contains("callbacks"), saved.version == 2);
        assert_eq!(resolver.resolve(&saved).unwrap(), [Step::Call(short)]);
        versions.push(saved.version);
    }
    assert_eq!(versions.iter().unique().count(), 2);
}

/// `lend(7)`, in whose `onLoan` the attacker calls `join` and returns the address of `Vault`.
fn loan(catalog: &Catalog, first: u8) -> Step {
    let join = Call {
        target: address(first + 1),
        sender: ATTACKER,
        value: U256::ONE,
        ..call(catalog, "join()")
    };
    let refusal = Callback { reverts: true, ..Callback::usual(None) };
    let callback = Callback {
        selector: Some(Selector::from_slice(&keccak256("onLoan(uint256)")[..4])),
        calls: vec![Call { callbacks: vec![refusal], ..join }],
        output: address(first + 1).into_word().to_vec(),
        reverts: false,
    };
    Step::Call(Call {
        target: address(first),
        callbacks: vec![callback],
        ..call(catalog, "lend(7)")
    })
}

#[test]
fn inner_calls_and_outputs_follow_a_moved_contract() {
    let catalog = catalog(&CONTRACTS);
    let saved = resolver(&catalog, 100).save(&[loan(&catalog, 100)]);
    assert_eq!(resolver(&catalog, 200).resolve(&saved).unwrap(), [loan(&catalog, 200)]);
}

#[test]
fn reports_nest_inner_calls() {
    let catalog = catalog(&CONTRACTS);
    let (step, output) = (loan(&catalog, 100), address(101).into_word());
    let expected = [
        "   on onLoan(uint256):",
        "     3.1) Vault.join()",
        "        on receive():",
        "          revert",
        &format!("     return {output}"),
    ];
    assert_eq!(callback_lines(&catalog, &step, 3, &|call| call_text(&catalog, call)), expected);
    let entry = step_json(&catalog, &step);
    assert_eq!(
        (&entry["inner"][0]["function"], &entry["inner"][0]["value"]),
        (&json!("join()"), &json!("1"))
    );
    let callback =
        json!({"function": "onLoan(uint256)", "calls": 1, "output": output, "reverts": false});
    assert_eq!(entry["callbacks"], json!([callback]));
}

#[test]
fn nesting_past_the_limit_is_refused() {
    let catalog = catalog(&CONTRACTS);
    let (resolver, mut nested) = (resolver(&catalog, 100), call(&catalog, "join()"));
    for depth in 1..=MAX_DEPTH + 1 {
        let callbacks = vec![Callback { calls: vec![nested], ..Callback::usual(None) }];
        nested = Call { callbacks, ..call(&catalog, "join()") };
        let resolved = resolver.resolve(&resolver.save(&[Step::Call(nested.clone())]));
        assert_eq!(resolved.err(), (depth > MAX_DEPTH).then_some(Unresolved::Nesting));
    }
}

#[test]
fn standard_hooks_get_the_answers_that_their_standards_ask_for() {
    let selector = |signature| Selector::from_slice(&keccak256(signature)[..4]);
    for signature in [
        "onERC721Received(address,address,uint256,bytes)",
        "onERC1155Received(address,address,uint256,uint256,bytes)",
        "onERC1155BatchReceived(address,address,uint256[],uint256[],bytes)",
        "onTransferReceived(address,address,uint256,bytes)",
        "onApprovalReceived(address,uint256,bytes)",
        "isValidSignature(bytes32,bytes)",
        "isValidSignature(bytes,bytes)",
    ] {
        let own = selector(signature);
        assert_eq!(usual_output(Some(own)), [&own[..], &[0; 28]].concat(), "{signature}");
    }
    let loan = selector("onFlashLoan(address,address,uint256,uint256,bytes)");
    assert_eq!(usual_output(Some(loan)), keccak256("ERC3156FlashBorrower.onFlashLoan").to_vec());
}
