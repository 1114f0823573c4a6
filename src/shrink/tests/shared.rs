//! Values that several calls must share.

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{B256, U256, keccak256};
use itertools::Itertools;
use proptest::prelude::*;

use super::contracts::{n, order_id, orders, require};
use super::model::{Model, ModelFrame};
use crate::sequence::children;
use crate::sequence::samples::address;
use crate::shrink::{ShrinkEnd, ShrinkStatus};

/// The hash of the arguments at `places`, in that order.
fn id(m: &ModelFrame, places: &[usize]) -> U256 {
    let values = places.iter().map(|&at| m.arguments[at].clone());
    keccak256(DynSolValue::Tuple(values.collect()).abi_encode_params()).into()
}

/// Lets the calls pass in turn while they have the first call's `id`. The last turn fails.
fn repeat(m: &mut ModelFrame, turn: u64, last: u64, id: U256) -> Option<()> {
    require(m.get(0) == turn && (turn == 0 || m.get(1) == id))?;
    m.fail_if(turn == last);
    m.set(1, id);
    m.add(0, n(1))
}

/// What the default limit makes of `text`, which must be reported as minimal.
#[track_caller]
fn minimal(mut model: Model, text: &str) -> String {
    let mut shrinker = model.shrinker(&model.steps(text));
    assert_eq!(shrinker.advance(&mut model, u64::MAX), ShrinkStatus::Done(ShrinkEnd::Minimal));
    model.show(shrinker.best())
}

fn text(length: std::ops::Range<usize>) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::char::range('a', 'z'), length).prop_map(String::from_iter)
}

#[test]
fn fields_that_are_equal_by_chance_part_ways() {
    let signatures = ["a", "b", "c"].map(|name| format!("{name}(uint256,uint256,uint256)"));
    let model = Model::new(&signatures.each_ref().map(String::as_str), |m, name| {
        let turn = name.as_bytes()[0] - b'a';
        let places = [0, 1, 2].map(|at| (at + usize::from(turn)) % 3);
        require(places.iter().zip([900, 50, 7]).all(|(&at, least)| m.word(at) >= least))?;
        repeat(m, turn.into(), 2, id(m, &places))
    });
    let shown = minimal(model, "a(5000, 5000, 5000); b(5000, 5000, 5000); c(5000, 5000, 5000)");
    assert_eq!(shown, "a(900, 50, 7); b(7, 900, 50); c(50, 7, 900)");
}

#[test]
fn signs_flags_and_remainders_are_shared_too() {
    let model = Model::new(&["put(int64,bool,uint256)", "get(bool,uint256,int256)"], |m, name| {
        let places = if name == "put" { [0, 1, 2] } else { [2, 0, 1] };
        require(m.arguments[places[0]].as_int()?.0.unsigned_abs() > 40)?;
        require(m.modulo(m.word(places[2]), 1009) == 500)?;
        repeat(m, (name == "get").into(), 1, id(m, &places))
    });
    let shown = minimal(model, "put(-7777, true, 1009000000500); get(true, 1009000000500, -7777)");
    assert_eq!(shown, "put(41, false, 500); get(false, 500, 41)");
}

#[test]
fn a_sender_follows_the_number_that_names_it() {
    let model = Model::new(&["allow(uint256)", "enter()"], |m, name| {
        let who = if name == "allow" { m.word(0) } else { m.sender.into_word().into() };
        require(who != 1 && (name == "enter" || m.sender == address(1)))?;
        repeat(m, (name == "enter").into(), 1, who)
    });
    assert_eq!(minimal(model, "allow(3); enter()@3"), "allow(2); enter()@2");
}

#[test]
fn a_count_follows_the_array_that_it_announces() {
    let model = Model::new(&["announce(uint8)", "send(uint256[])"], |m, name| {
        let items = m.arguments[0].as_array().map(|items| n(items.len() as u64));
        let count = items.unwrap_or_else(|| m.word(0));
        require(count >= 2)?;
        repeat(m, (name == "send").into(), 1, count)
    });
    assert_eq!(minimal(model, "announce(6); send([1,2,3,4,5,6])"), "announce(2); send([0, 0])");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_struct_in_other_places_and_types_ends_exact(
        x in 1001..u64::MAX, y in 78..u64::MAX, name in text(4..70), who in 3..200u8,
    ) {
        let signatures = ["put((uint64,string,uint64,address))", "get(address,bytes,uint256,uint128)"];
        let model = Model::new(&signatures, |m, name| {
            if name == "get" {
                return repeat(m, 1, 1, id(m, &[3, 1, 2, 0]));
            }
            m.arguments = children(&m.arguments[0]).to_vec();
            require(m.word(0) > 1000 && m.word(2) > 77 && m.word(3) > 1)?;
            require(m.arguments[1].as_str()?.len() >= 4)?;
            repeat(m, 0, 1, id(m, &[0, 1, 2, 3]))
        });
        let (who, two, bytes) = (address(who), address(2), alloy_primitives::hex::encode(&name));
        prop_assert_eq!(
            minimal(model, &format!("put(({x}, {name}, {y}, {who})); get({who}, 0x{bytes}, {y}, {x})")),
            format!(r#"put((1001, "\0\0\0\0", 78, {two})); get({two}, hex"00000000", 78, 1001)"#)
        );
    }

    #[test]
    fn parallel_arrays_of_three_calls_end_exact(
        rows in prop::collection::vec((0..500u64, text(1..40)), 1..7),
        large in 501..u64::MAX,
        at: prop::sample::Index,
        salt: u64,
    ) {
        let signatures = [
            "a(uint64[],string[],uint256)", "b(uint256,uint256[],string[])", "c(string[],uint256,uint64[])",
        ];
        let model = Model::new(&signatures, |m, name| {
            let turn = name.as_bytes()[0] - b'a';
            let places = [0, 1, 2].map(|at| (at + usize::from(turn)) % 3);
            let [amounts, notes] = [0, 1].map(|at| children(&m.arguments[places[at]]));
            let is_large = |it: &DynSolValue| it.as_uint().is_some_and(|it| it.0 > 500);
            require(amounts.len() == notes.len() && amounts.iter().any(is_large))?;
            repeat(m, turn.into(), 2, id(m, &places))
        });
        let (mut amounts, notes): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        *at.get_mut(&mut amounts) = large;
        let calls = |amounts: &str, notes: &str, salt| format!(
            "a([{amounts}], [{notes}], {salt}); b({salt}, [{amounts}], [{notes}]); \
             c([{notes}], {salt}, [{amounts}])"
        );
        let found = calls(&amounts.iter().join(", "), &notes.join(", "), salt);
        prop_assert_eq!(minimal(model, &found), calls("501", "\"\"", 0));
    }

    #[test]
    fn a_commitment_follows_what_is_revealed(bid in 301..u64::MAX, salt in text(1..40)) {
        let model = Model::new(&["commit(bytes32)", "reveal(uint256,string)"], |m, name| {
            if name == "commit" {
                return repeat(m, 0, 1, m.word(0));
            }
            let hash = id(m, &[0, 1]);
            m.hashed(hash);
            require(m.word(0) > 300)?;
            repeat(m, 1, 1, hash)
        });
        let calls = |bid: u64, salt: &str| {
            let values = DynSolValue::Tuple(vec![n(bid).into(), salt.to_owned().into()]);
            let hash: B256 = keccak256(values.abi_encode_params());
            format!("commit({hash}); reveal({bid}, \"{salt}\")")
        };
        prop_assert_eq!(minimal(model, &calls(bid, &salt)), calls(301, ""));
    }
}

#[test]
fn an_id_follows_the_deletion_of_an_equal_call_before_its_own() {
    let text = format!("open(77); open(77); pay({})", order_id(1, n(77)));
    assert_eq!(minimal(orders(), &text), format!("open(77); pay({})", order_id(0, n(77))));
}
