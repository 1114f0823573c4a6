//! Whole runs, from failures as a fuzzer finds them.

use alloy_primitives::I256;
use proptest::prelude::*;

use super::contracts::*;
use super::model::Model;
use crate::sequence::compare;
use crate::shrink::{Score, ShrinkOptions, ShrinkStage};

const MODELS: [fn() -> Model; 6] = [counter, timelock, motion, thresholds, vault, lists];

/// Checks that the default limit takes failures found with several seeds to `expected`.
#[track_caller]
fn always_reaches(mut model: Model, seeds: u64, expected: &str) {
    for seed in 0..seeds {
        let steps = model.fuzz(seed);
        let shrinker = model.shrink(steps, ShrinkOptions { seed, ..ShrinkOptions::default() });
        assert_eq!(model.show(shrinker.best()), expected, "seed {seed}");
    }
}

#[test]
fn calls_waits_senders_amounts_and_lists_end_exact() {
    always_reaches(counter(), 20, "addFive(); addFive(); addFive(); check()");
    always_reaches(timelock(), 20, "start(); claim()+50000s0b");
    always_reaches(motion(), 20, "propose(); second()@2; enact()");
    always_reaches(vault(), 20, "deposit(302); deposit(699); withdraw(500500)");
    always_reaches(lists(), 20, r#"batch([101], [-6], "\0\0")"#);
}

#[test]
fn nine_wide_numbers_end_exact() {
    let [a, b, c] = [0, 2, 4].map(|extra| n(10).pow(n(70)) + n(extra));
    let calls = ["a", "b", "c"].map(|name| format!("{name}({a}, 0, {b}, false, {c})"));
    always_reaches(thresholds(), 5, &calls.join("; "));
}

#[test]
fn sixty_needed_calls_end_exact() {
    always_reaches(ticks(), 3, &["tick(1000)"; 60].join("; "));
    let rungs: Vec<_> = (0..60).map(|rung| format!("climb({})", 1000 + 37 * rung)).collect();
    always_reaches(ladder(), 3, &rungs.join("; "));
}

#[test]
fn ten_times_the_input_takes_less_than_twenty_times_the_calls() {
    let cost = |length| {
        let mut model = vault();
        let noise = model
            .random_steps(1)
            .filter(|it| !model.show(std::slice::from_ref(it)).starts_with('w'));
        let mut steps: Vec<_> = noise.take(length).collect();
        steps.extend(model.steps("withdraw(999999)"));
        assert_eq!(model.shrink(steps, ShrinkOptions::default()).best().len(), 3);
        model.calls
    };
    assert!(cost(1000) < 20 * cost(100));
}

#[test]
fn a_long_hash_leaves_budget_for_the_numbers() {
    let mut model = failing!("f(bytes,uint256)", |m| m.arguments[0].as_bytes()? == blob()
        && m.word(1) >= 12_345);
    fn blob() -> Vec<u8> {
        (0..4000).map(|at| (at % 251) as u8).collect()
    }
    let call = |number| format!("f({}, {number})", alloy_primitives::hex::encode_prefixed(blob()));
    let shrinker = model.shrink(model.steps(&call(999_999_999)), ShrinkOptions::default());
    assert_eq!(shrinker.best(), model.steps(&call(12_345)));
}

#[test]
fn a_chain_of_ids_ends_exact() {
    let huge = n(1) << 200;
    let text = format!("open(1); open(2); open({huge}); open(3); pay({})", order_id(2, huge));
    assert_eq!(orders().shrunk(&text), format!("open(77); pay({})", order_id(0, n(77))));
}

#[test]
fn an_optimum_is_kept_or_raised() {
    let mut model = Model::new(&["set(uint256)", "memo(uint256)"], |m, name| {
        m.set((name == "memo").into(), m.word(0));
        let level = m.get(0);
        m.score = Score::Value(I256::from_raw(if level > 5000 { n(7) } else { level.min(n(90)) }));
        Some(())
    });
    assert_eq!(model.shrunk("memo(3); set(70000); memo(4); set(1)"), "set(90)");
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(60))]

    #[test]
    fn the_result_fails_and_is_no_larger(
        model in 0..MODELS.len(),
        seed: u64,
        limit in 0..400u64,
        last_stage in prop::sample::select(&[ShrinkStage::Random, ShrinkStage::Deterministic, ShrinkStage::Automaton]),
    ) {
        let mut model = MODELS[model]();
        let steps = model.fuzz(seed);
        let shrinker = model.shrink(steps.clone(), ShrinkOptions { seed, limit, last_stage, reuse: true });
        prop_assert!(model.fails(shrinker.best()));
        prop_assert!(compare(&model.catalog, shrinker.best(), &steps).is_le());
        prop_assert!(shrinker.executed() <= limit);
    }

    #[test]
    fn shrinking_again_changes_nothing(model in 0..MODELS.len(), seed: u64) {
        let mut model = MODELS[model]();
        let (steps, options) = (model.fuzz(seed), ShrinkOptions { seed, ..ShrinkOptions::default() });
        let once = model.shrink(steps, options);
        let twice = model.shrink(once.best().to_vec(), options);
        prop_assert_eq!(once.best(), twice.best());
    }
}
