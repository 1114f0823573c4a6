use std::sync::Arc;

use alloy_primitives::hex;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use revm::bytecode::opcode as op;

use super::*;
use crate::chain::inputs::Transaction;
use crate::config::Settings;
use crate::symbolic::{Domain, solve};

const CONTRACT: Address = Address::repeat_byte(0xc0);
/// Returns its first word plus one.
const HELPER: (Address, &str) = (Address::with_last_byte(0xee), "5f35 6001 01 5f52 6020 5ff3");

/// Runs `code` twice with `words` as calldata, the first of which is also the value and the wait. The
/// code leaves a word, on which the contract branches. Returns the trace and the last run's word.
fn run(code: &[u8], words: [U256; 3]) -> (ExprTrace, U256) {
    let bytes = |text: &str| hex::decode(text.replace(' ', "")).unwrap();
    let mut chain = Chain::new(&Settings::defaults(".".as_ref()).chain, Arc::default()).unwrap();
    let branch = [op::DUP1, op::PUSH1, code.len() as u8 + 4, op::JUMPI, op::JUMPDEST];
    chain.set_code(CONTRACT, &[code, &branch, &bytes("5f52 6020 5ff3")].concat());
    chain.set_code(HELPER.0, &bytes(HELPER.1));
    let (mut exprs, data) = (Exprs::default(), words.map(|it| it.to_be_bytes::<32>()).concat());
    let maxima = [U256::from(u32::MAX), U256::MAX, U256::MAX];
    let inputs =
        [0, 1, 2].map(|it| exprs.input(Domain { max: maxima[it], ..Domain::default() }, words[it]));
    let symbolic =
        SymbolicData { bytes: data.clone(), words: (0..).step_by(32).zip(inputs).collect() };
    let calls = vec![SymbolicCall { data: symbolic, value: Some(inputs[0]) }];
    let step = SymbolicStep { seconds: Some(inputs[0]), calls, ..SymbolicStep::default() };
    let (value, gas_limit) = (words[0], 1 << 20);
    let call = Transaction {
        to: CONTRACT,
        data: &data,
        value,
        mint: true,
        gas_limit,
        ..Transaction::default()
    };
    chain.trace_exprs(exprs);
    let outputs = [0, 1].map(|number| {
        chain.declare_step(number, step.clone());
        chain.advance(value.to(), 0);
        chain.call(&call).unwrap().output
    });
    (chain.take_expr_trace(), U256::from_be_slice(&outputs[1]))
}

/// The tracer drops a result whose expression has another value than the real word.
#[test]
fn each_operation_gives_an_expression_with_revms_value() {
    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(1);
    for opcode in (op::ADD..=op::SIGNEXTEND).chain(op::LT..=op::SAR) {
        for round in 0..20 {
            let [b, c] = [(); 2]
                .map(|()| U256::from_limbs(rng.random()).arithmetic_shr(rng.random_range(0..250)));
            let words = [U256::from(rng.random_range(1..31)), b, c];
            // `BYTE` and `SIGNEXTEND` need a small word on top, and `NOT` of one cannot be zero.
            let is_small = round % 2 == 0 || [op::BYTE, op::SIGNEXTEND].contains(&opcode);
            let top = if is_small && opcode != op::NOT { 0 } else { 64 };
            let loads = [64, 32, top].map(|offset| [op::PUSH1, offset, op::CALLDATALOAD]).concat();
            let (trace, word) = run(&[&loads[..], &[opcode]].concat(), words);
            let is_branch =
                |it: &&guards::Guard| !matches!(it.kind, GuardKind::Key | GuardKind::Comparison(_));
            assert!(
                trace.guards.iter().any(|it| is_branch(&it)),
                "{opcode:#x} on {words:?} gave {word}"
            );
        }
    }
}

#[test]
fn an_input_is_followed_through_memory_storage_calls_value_and_time() {
    for (way, code) in [
        ("unaligned calldata", "6023 35 60e0 1c"),
        ("copies in memory", "6040 6020 6083 37 6020 6085 60c1 5e 60c0 51 60d0 1c"),
        ("a single byte", "6020 35 6080 53 6020 35 6008 1c 607f 53 6061 51"),
        ("a packed slot of the call before", "5f54 6040 1c 6020 35 6040 1b 6007 17 5f55"),
        ("transient storage", "6020 35 5f5d 5f5c"),
        ("a call's output", "6020 35 5f52 6020 6080 6020 5f 60ee 5a fa 50 6080 51"),
        ("return data", "6020 35 5f52 5f5f 6020 5f 60ee 5a f4 50 6020 5f 6080 3e 6080 51"),
        ("the identity precompile", "6020 35 5f52 6020 6080 6020 5f 6004 5a fa 50 6080 51"),
        ("the value", "34"),
        ("the balance", "47"),
        ("the time", "42 6001 17"),
    ] {
        // The word that is left is zero only for the wanted value.
        let wanted = if way == "the time" { "4d31" } else { "4d30" };
        let code = hex::decode(format!("{code} 61{wanted} 18").replace(' ', "")).unwrap();
        let mut words = [5, 6, 7].map(U256::from);
        let (trace, word) = run(&code, words);
        assert!(!word.is_zero(), "{way}");
        let goal = !trace.guards.last().expect(way).condition;
        let attempt =
            solve(&trace.exprs, goal, &[], 100_000, &mut Xoshiro256PlusPlus::seed_from_u64(1));
        attempt.changes.iter().for_each(|&(input, value)| words[input] = value);
        assert_eq!(run(&code, words).1, U256::ZERO, "{way}");
    }
}
