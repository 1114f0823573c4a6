use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{Address, U256};
use itertools::Itertools;
use proptest::prelude::*;
use serde_json::json;

use super::samples::{address, call, catalog, steps};
use super::*;

const VAULT: (&str, &[&str]) = (
    "Vault",
    &["mix(uint8,int16,bytes2,(bool,address)[],bytes)", "say(string,uint8)", "pay(address[])"],
);
const TOKEN: (&str, &[&str]) = ("Token", &["mint(int8)"]);

#[test]
fn reports_show_each_kind_of_value() {
    let catalog = catalog(&[VAULT]);
    let text = format!("mix(7, -3, 0xa1b2, [(true, {})], 0xff)", address(9));
    let delay = Delay { seconds: 60, blocks: 1 };
    let step = Step::Call(Call { value: U256::from(5), delay, ..call(&catalog, &text) });
    let entry = step_json(&catalog, &step);
    assert_eq!(entry["args"], json!(["7", "-3", "0xa1b2", [[true, address(9)]], "0xff"]));
    assert_eq!((&entry["value"], &entry["timeDelay"]), (&json!("5"), &json!(60)));
    let wait = Step::NoCall(delay);
    assert_eq!(step_json(&catalog, &wait), json!({"timeDelay": 60, "blockDelay": 1}));
    assert_eq!(step_text(&catalog, &wait), "wait 60 seconds and 1 block");
    let expected = format!(
        "Vault.mix(7, -3, 0xa1b2, [(true, {})], hex\"ff\") from {}, value 5, after 60 seconds and 1 block",
        address(9),
        address(1)
    );
    assert_eq!(step_text(&catalog, &step), expected);
}

#[test]
fn terminal_text_has_no_control_characters() {
    let text = "a\x1b[2J\n\u{202e}\"é";
    assert_eq!(value_text(&DynSolValue::String(text.into())), r#""a\u{1b}[2J\n\u{202e}\"é""#);
    assert_eq!(escape_controls(text), r#"a\u{1b}[2J\n\u{202e}"é"#);
    assert_eq!(escape_controls("cafe\u{301}"), "cafe\u{301}");
}

#[test]
fn invalid_text_keeps_its_bytes_and_dirty_words_are_raw() {
    let catalog = catalog(&[VAULT]);
    let mut say = call(&catalog, "say(a, 1)");
    say.data[4 + 96] = 0xff;
    let values = vec![DynSolValue::Bytes(vec![0xff]), DynSolValue::Uint(U256::ONE, 8)];
    assert_eq!(say.arguments(&catalog), Arguments::Values(values));
    say.data[4 + 62] = 1;
    assert_eq!(say.arguments(&catalog), Arguments::Raw(say.data[4..].to_vec()));
}

#[test]
fn plainer_sequences_come_first() {
    let catalog = catalog(&[VAULT, TOKEN]);
    let wait = Step::NoCall(Delay { seconds: 1, blocks: 0 });
    let plain = |text| steps(&catalog, text);
    let from = |sender| Step::Call(Call { sender: address(sender), ..call(&catalog, "mint(0)") });
    let ascending = [
        vec![],
        vec![wait.clone(), wait.clone()],
        plain("say(z, 9)"),
        plain("say(aa, 0)"),
        plain("mint(1)"),
        plain("mint(-1)"),
        plain("mint(2)"),
        plain("mint(-128)"),
        vec![wait, from(1)],
        vec![from(3), from(3)],
        vec![from(1), from(2)],
    ];
    for (smaller, larger) in ascending.iter().tuple_windows() {
        assert!(compare(&catalog, smaller, larger).is_lt(), "{smaller:?} {larger:?}");
    }
}

#[test]
fn addresses_follow_their_contracts() {
    let before = catalog(&[VAULT, TOKEN]);
    let pay = |catalog, tokens: [u8; 3], target| {
        let text = format!("pay([{}])", tokens.map(address).iter().join(","));
        Step::Call(Call { target: address(target), ..call(catalog, &text) })
    };
    let deployed = [(address(10), 0), (address(11), 1), (address(12), 1)];
    // The vault at 50 was created during the run.
    let saved = Resolver::new(&before, &deployed)
        .save(&[pay(&before, [11, 12, 77], 10), pay(&before, [10, 10, 10], 50)]);

    let after = catalog(&[TOKEN, VAULT]);
    let deployed = [(address(11), 0), (address(10), 0), (address(20), 1)];
    let expected = vec![pay(&after, [11, 10, 77], 20), pay(&after, [20, 20, 20], 50)];
    assert_eq!(Resolver::new(&after, &deployed).resolve(&saved), Ok(expected));
}

#[test]
fn what_is_missing_is_named() {
    let before = catalog(&[TOKEN]);
    let deployed = [(address(100), 0)];
    let saved = Resolver::new(&before, &deployed).save(&steps(&before, "mint(1)"));
    let error = |catalog: &Catalog, deployed: &[(Address, usize)]| {
        Resolver::new(catalog, deployed).resolve(&saved).unwrap_err().to_string()
    };
    assert_eq!(error(&catalog(&[VAULT]), &deployed), "no compiled contract is named Token");
    assert_eq!(error(&before, &[]), "the set-up does not deploy Token");
    assert_eq!(error(&catalog(&[("Token", &[])]), &deployed), "Token has no function mint(int8)");
}

/// Calls to two contracts of one name, with some calldata bytes overwritten.
fn any_step() -> impl Strategy<Value = Step> {
    let texts = ["mix(7, -3, 0xa1b2, [], 0xff)", "say(hello, 1)", "fallback()", "receive()"];
    let damage = prop::collection::vec((4..260usize, any::<u8>()), 0..3);
    (0..5usize, damage, any::<[bool; 3]>(), any::<[u64; 2]>()).prop_map(
        move |(kind, damage, [twin, created, plain], numbers)| {
            let [seconds, blocks] = if plain { [0, 0] } else { numbers };
            let delay = Delay { seconds, blocks };
            let Some(text) = texts.get(kind) else { return Step::NoCall(delay) };
            let catalog = catalog(&[VAULT, VAULT]);
            let mut call = Call { delay, gas_price: blocks, ..call(&catalog, text) };
            call.value = U256::from(seconds) << 190;
            let namesake = catalog.of_artifact(twin.into()).nth(call.function.index());
            call.function = namesake.unwrap().0;
            call.target = address(100 + u8::from(twin) + 2 * u8::from(created));
            for (index, byte) in damage {
                match call.data.get_mut(index) {
                    Some(place) => *place = byte,
                    None if *text != "receive()" => call.data.push(byte),
                    None => {}
                }
            }
            Step::Call(call)
        },
    )
}

proptest! {
    #[test]
    fn arguments_and_the_saved_form_round_trip(steps in prop::collection::vec(any_step(), 0..5)) {
        let catalog = catalog(&[VAULT, VAULT]);
        for call in steps.iter().filter_map(Step::call) {
            prop_assert_eq!(&catalog[call.function].calldata(call.arguments(&catalog)), &call.data);
        }
        let resolver = Resolver::new(&catalog, &[(address(100), 0), (address(101), 1)]);
        let text = serde_json::to_string(&resolver.save(&steps)).unwrap();
        prop_assert_eq!(resolver.resolve(&serde_json::from_str(&text).unwrap()), Ok(steps));
    }

    #[test]
    fn the_order_is_total(mut steps in prop::collection::vec(any_step(), 12)) {
        let catalog = catalog(&[VAULT, VAULT]);
        steps.sort_by(|a, b| compare_steps(&catalog, a, b));
        for [a, b] in steps.iter().array_combinations() {
            let order = compare_steps(&catalog, a, b);
            prop_assert!(order.is_le());
            prop_assert_eq!(order.is_eq(), a == b);
            prop_assert_eq!(order.reverse(), compare_steps(&catalog, b, a));
        }
    }
}
