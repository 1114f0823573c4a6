//! Calls are rewritten to hit hashes of the usual shapes.

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{U256, keccak256};
use proptest::prelude::*;
use rand::SeedableRng;

use super::{CallParts, KeyPattern};
use crate::chain::Preimages;
use crate::mutators::Random;
use crate::secrets;
use crate::sequence::samples::{self, address};
use crate::sequence::{Arguments, Call, Catalog};

/// A contract's way to hash the arguments and the sender, which is the last value.
type Hasher = fn(&[DynSolValue], &mut dyn FnMut(&[&[u8]]) -> [u8; 32]) -> [u8; 32];

const SIGNATURE: &str = "f(uint256,int24,address,string,bytes,(uint64,bytes)[],uint32[])";
const SLOT: &[u8] = &U256::from_limbs([3, 0, 0, 0]).to_be_bytes::<32>();

fn encoded(values: &[DynSolValue], places: &[usize]) -> Vec<u8> {
    DynSolValue::Tuple(places.iter().map(|&at| values[at].clone()).collect()).abi_encode_params()
}

fn packed(value: &DynSolValue) -> Vec<u8> {
    value.abi_encode_packed()
}

const HASHERS: [Hasher; 9] = [
    // Solidity's nested mapping, with the sender as a key.
    |it, hash| {
        let outer = hash(&[&encoded(it, &[7]), SLOT]);
        hash(&[&encoded(it, &[0]), &outer])
    },
    // Solidity's and Vyper's string keys.
    |it, hash| hash(&[&packed(&it[3]), SLOT]),
    |it, hash| {
        let text = hash(&[&packed(&it[3])]);
        hash(&[SLOT, &text])
    },
    // Packed numbers, as in a Uniswap position.
    |it, hash| hash(&[&packed(&it[2]), &packed(&it[1]), &packed(&it[0])]),
    |it, hash| hash(&[b"\x19name:", &packed(&it[3]), &packed(&it[7]), &packed(&it[4])]),
    |it, hash| hash(&[&packed(&it[3]), &packed(&it[4])]),
    |it, hash| hash(&[&encoded(it, &[6])[64..], &packed(&it[2])]),
    // An id of dynamic values in another order, with the hash of one of them, as in a governor.
    |it, hash| {
        let text = hash(&[&packed(&it[3])]);
        let values = [it, &[DynSolValue::FixedBytes(text.into(), 32)]].concat();
        let id = hash(&[&encoded(&values, &[6, 8, 5, 1, 4])]);
        hash(&[&id, SLOT])
    },
    // Calldata as a key.
    |it, hash| hash(&[b"\x12\x34\x56\x78", &encoded(it, &[0, 4, 5]), SLOT]),
];

fn trace(catalog: &Catalog, hasher: Hasher, call: &Call) -> (U256, Preimages) {
    let Arguments::Values(mut values) = call.arguments(catalog) else { panic!("raw calldata") };
    values.push(call.sender.into());
    let mut preimages = Preimages::default();
    let hash = hasher(&values, &mut |pieces| {
        let hash = keccak256(pieces.concat());
        preimages.insert(hash.into(), &pieces.concat());
        hash.0
    });
    (U256::from_be_bytes(hash), preimages)
}

/// `call` as rewritten for the hash that `stored` computes with the hasher `theirs`.
fn rewritten(
    catalog: &Catalog,
    [ours, theirs]: [Hasher; 2],
    call: &Call,
    stored: &Call,
) -> Option<Call> {
    let parts = CallParts::of(catalog, call);
    let colorized = parts.replace(catalog, call, &parts.colorize(&mut Random::seed_from_u64(1)));
    let (parts, (hash, preimages)) =
        (CallParts::of(catalog, &colorized), trace(catalog, ours, &colorized));
    let (wanted, known) = trace(catalog, theirs, stored);
    let new = KeyPattern::of(hash, &parts, &preimages, &mut 0)?.read(wanted, &[&known])?;
    Some(parts.replace(catalog, call, &new))
}

/// Calls whose values are often zero, empty or equal to each other.
fn calls() -> impl Strategy<Value = (String, u8)> {
    let number = || prop_oneof![0..4u32, any::<u32>()];
    let bytes =
        || prop::collection::vec(any::<u8>(), 0..40).prop_map(alloy_primitives::hex::encode);
    let rows = prop::collection::vec((number(), bytes()), 0..3);
    let scalars = (number(), -3..3i32, 0..4u8, "[a-z]{0,40}", bytes());
    (scalars, rows, prop::collection::vec(number(), 1..4), 1..4u8).prop_map(
        |((number, tick, who, text, bytes), rows, list, sender)| {
            let rows = Vec::from_iter(rows.iter().map(|(id, data)| format!("({id}, 0x{data})")));
            let (who, rows) = (address(who), rows.join(", "));
            (
                format!("f({number}, {tick}, {who}, \"{text}\", 0x{bytes}, [{rows}], {list:?})"),
                sender,
            )
        },
    )
}

#[test]
fn a_key_of_another_mapping_is_not_offered() {
    let catalog = samples::catalog(&[("C", &["f(uint256)"])]);
    let [call, stored] = ["f(3)", "f(77)"].map(|text| samples::call(&catalog, text));
    let ours: Hasher = |it, hash| hash(&[&encoded(it, &[0]), SLOT]);
    let theirs: Hasher = |it, hash| hash(&[&encoded(it, &[0]), &[0; 32]]);
    assert_eq!(rewritten(&catalog, [ours, ours], &call, &stored), Some(stored.clone()));
    assert_eq!(rewritten(&catalog, [ours, theirs], &call, &stored), None);
}

#[test]
fn no_part_of_a_secret_is_read() {
    const SECRET: &str = "wQ7nB2xLp9RzT4vKc8MdY3hJ";
    let catalog = samples::catalog(&[("C", &["f(string,string,string,string)"])]);
    let call = samples::call(&catalog, "f(a, b, c, d)");
    let stored = samples::call(&catalog, &format!("f({SECRET}, \"\", \"\", \"\")"));
    // Each of the four strings would get too few characters to be recognised.
    let hasher: Hasher = |it, hash| hash(&[&it[..4].iter().flat_map(packed).collect::<Vec<_>>()]);
    assert!(rewritten(&catalog, [hasher; 2], &call, &stored).is_some());
    secrets::register("PREIMAGE_TOKEN", SECRET);
    assert_eq!(rewritten(&catalog, [hasher; 2], &call, &stored), None);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_rewritten_call_computes_the_stored_hash(call in calls(), stored in calls()) {
        let catalog = samples::catalog(&[("C", &[SIGNATURE])]);
        let [call, stored] = [call, stored]
            .map(|(text, sender)| Call { sender: address(sender), ..samples::call(&catalog, &text) });
        for (index, hasher) in HASHERS.into_iter().enumerate() {
            let new = rewritten(&catalog, [hasher; 2], &call, &stored).unwrap_or(call.clone());
            let [ours, theirs] = [&new, &stored].map(|call| trace(&catalog, hasher, call).0);
            prop_assert_eq!(ours, theirs, "hasher {}", index);
        }
    }
}
