//! Each pass on its own.

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::U256;
use itertools::Itertools;

use super::contracts::*;
use super::model::{CLOCK, Model};
use crate::sequence::samples::{address, call};
use crate::sequence::{Call, Delay, Step, compare_steps};
use crate::shrink::ShrinkOptions;
use crate::shrink::automaton::Automaton;
use crate::shrink::context::{ShrinkContext, ShrinkState};
use crate::shrink::passes::random::RandomEdits;
use crate::shrink::passes::*;

/// The best sequence after `work`.
fn after(mut model: Model, steps: Vec<Step>, work: impl FnOnce(&mut ShrinkContext)) -> String {
    let catalog = model.catalog.clone();
    let mut state = ShrinkState::new(steps, ShrinkOptions::default());
    let mut cx = ShrinkContext::new(&mut state, &catalog, &mut model).unwrap();
    assert_eq!(cx.replay(), Ok(true));
    cx.footprints().unwrap();
    work(&mut cx);
    model.show(&state.best)
}

fn sweep_steps(model: Model, pass: Pass, steps: Vec<Step>) -> String {
    let mut cursor = PassCursor::default();
    after(model, steps, |cx| while pass(cx, &mut cursor).unwrap() {})
}

fn sweep(model: Model, pass: Pass, text: &str) -> String {
    let steps = model.steps(text);
    sweep_steps(model, pass, steps)
}

const CLEANUP: Pass = |cx, _| cleanup::run(cx).map(|()| false);

#[test]
fn cleanup_keeps_the_delays_of_reverted_calls_as_one_wait() {
    let text = "knock(); start(); knock()+20000s0b; knock()+30000s0b; claim()+1s0b";
    assert_eq!(sweep(timelock(), CLEANUP, text), "start(); wait+50000s0b; claim()+1s0b");
}

#[test]
fn waits_that_would_overflow_stay_apart() {
    let text = |step| format!("start(); {step}+{}s0b; {step}+1s0b; claim()", u64::MAX);
    assert_eq!(sweep(timelock(), CLEANUP, &text("knock()")), text("wait"));
}

#[test]
fn random_moves_only_lower_and_have_the_stated_odds() {
    let catalog = thresholds().catalog;
    let delay = Delay { seconds: 1 << 40, blocks: 1 << 40 };
    let plain = call(&catalog, "a(999999999, -999999999, 999999999, true, 0)");
    let old = Call { sender: address(2), value: U256::MAX, gas_price: 1 << 40, delay, ..plain };
    let mut edits = RandomEdits::new(1);
    let simplify = |_| {
        let mut step = Step::Call(old.clone());
        edits.simplify(&catalog, &[1, 2, 3].map(address), &mut step);
        assert!(compare_steps(&catalog, &step, &Step::Call(old.clone())).is_le());
        step
    };
    let steps: Vec<_> = (0..10_000).map(simplify).collect();
    let calls = || steps.iter().filter_map(Step::call);
    let near = |count: usize, expected: usize| assert!(count.abs_diff(expected) < 150, "{count}");
    near(steps.iter().filter(|&step| *step == Step::NoCall(delay)).count(), 1000);
    near(calls().filter(|call| call.value != old.value).count(), 2250);
    near(calls().filter(|call| call.value.is_zero()).count(), 1125);
    near(calls().filter(|call| call.gas_price == 0).count(), 1125);
    near(calls().filter(|call| call.delay != delay).count(), 2250);
    near(calls().filter(|call| call.sender == address(1)).count(), 4500);
    assert!(calls().all(|call| (call.delay.seconds == 0) == (call.delay.blocks == 0)));
    let changed = |call: &Call| {
        call.data[4..].chunks(32).zip(old.data[4..].chunks(32)).filter(|(a, b)| a != b).count()
    };
    assert_eq!(calls().map(changed).unique().sorted().collect_vec(), [0, 1, 2, 4]);
}

#[test]
fn the_writers_of_what_the_failure_reads_are_kept() {
    let text = "note(1); deposit(600); note(2); deposit(600); withdraw(600000)";
    let expected = "deposit(600); deposit(600); withdraw(600000)";
    assert_eq!(sweep(vault(), deletion::keep_dependencies, text), expected);
}

#[test]
fn runs_and_single_steps_go() {
    let text = format!("deposit(600); deposit(600); {}withdraw(600000)", "note(1); ".repeat(6));
    for pass in [deletion::delete_runs, deletion::delete_each] {
        assert_eq!(sweep(vault(), pass, &text), "deposit(600); deposit(600); withdraw(600000)");
    }
}

#[test]
fn a_deleted_call_may_leave_its_delay() {
    let shown = sweep(timelock(), deletion::delete_each, "start(); knock()+50000s0b; claim()");
    assert_eq!(shown, "start(); wait+50000s0b; claim()");
}

#[test]
fn fields_that_play_no_part_are_cleared_at_once() {
    let shown = sweep_steps(counter(), fields::clear_everywhere, counter().fuzz(1));
    assert!(!shown.contains(['@', '+']), "{shown}");
}

#[test]
fn steps_that_cancel_out_go_in_pairs() {
    let model = || {
        Model::new(&["flip()", "step()"], |m, name| {
            let (flips, steps) = (m.get(0), m.get(1));
            m.fail_if(name == "step" && steps == 19 && !flips.bit(0));
            m.add((name == "step").into(), n(1))
        })
    };
    let expected = ["step()"; 20].join("; ");
    let text = |gap: usize| {
        format!("flip(); {}flip(); {}", "step(); ".repeat(gap), "step(); ".repeat(20 - gap))
    };
    assert_eq!(sweep(model(), pairs::delete_near, text(2).trim()), expected);
    assert_eq!(sweep(model(), pairs::delete_far, text(18).trim()), expected);
}

#[test]
fn later_indices_follow_a_deletion() {
    let model = Model::new(&["push(bool)", "arm(uint8)", "fire(uint8)"], |m, name| {
        let (length, slot) = (m.get(0).to::<u64>(), m.word(0).to::<u64>() + 1);
        let state = m.get(slot);
        match name {
            "push" => m.set(length + 1, m.word(0)),
            "arm" => m.set(slot, state * n(2)),
            _ => m.fail_if(state == 2),
        }
        m.add(0, U256::from(name == "push"))
    });
    let text = "push(false); push(true); arm(1); fire(1)";
    assert_eq!(sweep(model, pairs::delete_and_renumber, text), "push(true); arm(0); fire(0)");
}

#[test]
fn amounts_merge_unless_they_overflow() {
    let model = || {
        Model::new(&["add(bool,uint8)"], |m, _| {
            let total = m.get(0) + m.word(1);
            m.fail_if(total == 300);
            m.add(0, m.word(1))
        })
    };
    let text = "add(true, 200); add(true, 60); add(true, 40)";
    assert_eq!(sweep(model(), amounts::merge_near, text), "add(true, 200); add(true, 100)");
    let text = "add(true, 200); add(true, 100)";
    assert_eq!(sweep(model(), amounts::move_later, text), "add(true, 45); add(true, 255)");
}

#[test]
fn waits_fold_into_the_next_call() {
    let text = "start(); wait+50000s2b; claim()+1s0b";
    assert_eq!(sweep(timelock(), amounts::fold_waits, text), "start(); claim()+50001s2b");
}

#[test]
fn senders_change_everywhere_and_call_by_call() {
    let own = failing!("f(address)", |m| m.arguments[0].as_address() == Some(m.sender));
    let shown = sweep(own, senders::replace_everywhere, &format!("f({})@3", address(3)));
    assert_eq!(shown, format!("f({})", address(1)));

    let shown = sweep(motion(), senders::replace_each, "propose(); second()@2; enact()@2");
    assert_eq!(shown, "propose(); second()@2; enact()");
}

#[test]
fn structure_shrinks_to_the_part_that_matters() {
    let model = failing!("f(bytes,(bool,address)[],string,bytes3)", |m| {
        let flagged = |item: &DynSolValue| item.as_tuple().unwrap()[1] != address(0).into();
        m.arguments[0].as_bytes()?.iter().any(|&byte| byte > 0x20)
            && m.arguments[1].as_array()?.iter().any(flagged)
            && m.arguments[2].as_str()?.contains('€')
            && m.word(3).byte(30) != 0
    });
    let [zero, one, far] = [0, 1, 200].map(address);
    let text = format!("f(0x0102ff03, [(true, {zero}), (true, {far})], \"a€b\", 0x010203)");
    let expected = format!("f(hex\"21\", [(false, {one})], \"€\", 0x000200)");
    assert_eq!(sweep(model, structure::simplify, &text), expected);
}

#[test]
fn raw_calldata_shrinks_as_bytes() {
    let model = failing!("f()", |m| m.arguments.first()?.as_bytes()?.contains(&7));
    let raw = Call { data: vec![1, 2, 7, 3, 4], ..call(&model.catalog, "fallback()") };
    let shown = sweep_steps(model, structure::simplify, vec![Step::Call(raw)]);
    assert_eq!(shown, "fallback(raw 0x07)");
}

#[test]
fn parallel_arrays_shorten_together() {
    let shown = sweep(lists(), structure::shorten_together, "batch([1, 200, 3], [1, -9, 3], ab)");
    assert_eq!(shown, "batch([200], [-9], \"ab\")");
}

#[test]
fn the_hook_proposes_values() {
    let mut model = failing!("f(uint256)", |m| m.word(0) == 4242 || m.word(0) == 777);
    model.hints = vec![true.into(), n(9999).into(), n(777).into()];
    assert_eq!(sweep(model, structure::simplify, "f(4242)"), "f(777)");
}

#[test]
fn numbers_reach_their_boundary() {
    let model = failing!("f(uint256)", |m| m.word(0) / n(7) > 1234);
    assert_eq!(sweep(model, numbers::exact, &format!("f({})", U256::MAX)), "f(8645)");
    let model = failing!("f(int8)", |m| m.arguments[0].as_int()?.0.unsigned_abs() >= 127);
    assert_eq!(sweep(model, numbers::coarse, "f(-128)"), "f(127)");
    let model = failing!("f(uint256)", |m| m.word(0).byte(0) == 0xa7);
    assert_eq!(sweep(model, numbers::coarse, "f(0x123456789a7)"), "f(167)");
}

#[test]
fn numbers_shrink_through_a_modulus() {
    let model = failing!("f(uint256)", |m| m.modulo(m.word(0), 1009) == 500);
    assert_eq!(sweep(model, numbers::coarse, "f(1009000000500)"), "f(500)");
    let model = failing!("f(uint256)", |m| m.modulo(m.word(0), 1009) == 500 && m.word(0) > 100_000);
    assert_eq!(sweep(model, numbers::exact, "f(1009000000500)"), "f(100391)");
}

#[test]
fn related_numbers_are_lowered_together() {
    let model = failing!("f(uint256,uint64)", |m| m.word(0) == m.word(1) && m.word(0) > 40);
    assert_eq!(sweep(model, together::equal, "f(987654, 987654)"), "f(41, 41)");
    let model = failing!("f(uint256,uint64)", |m| m.word(0) == m.word(1) + n(5) && m.word(1) > 9);
    assert_eq!(sweep(model, together::offset, "f(987659, 987654)"), "f(15, 10)");
    let model = failing!("f(uint256,uint64)", |m| m.word(0) == m.word(1) * n(3) && m.word(1) > 0);
    assert_eq!(sweep(model, together::scale, "f(0x300000, 0x100000)"), "f(3, 1)");
}

#[test]
fn a_field_is_capped_in_all_calls_at_once() {
    let shown = sweep(ticks(), together::cap, &"tick(1010); tick(987654321);".repeat(30));
    assert_eq!(shown, ["tick(1010); tick(1023)"; 30].join("; "));
}

#[test]
fn a_delay_moves_to_the_later_step() {
    let model = Model::new(&["f()"], |m, _| {
        let due = m.get(0) == 1 && m.get(CLOCK) >= 30;
        m.fail_if(due);
        m.add(0, n(1))
    });
    assert_eq!(sweep(model, amounts::move_later, "f()+10s0b; f()+20s0b"), "f(); f()+30s0b");
}

#[test]
fn independent_steps_are_sorted() {
    let text = "deposit(600); deposit(20); deposit(500); withdraw(560000)";
    let expected = "deposit(20); deposit(500); deposit(600); withdraw(560000)";
    assert_eq!(sweep(vault(), order::sort, text), expected);
}

#[test]
fn ids_follow_the_call_that_made_them() {
    let text = format!("open(5); open(9000); pay({})", order_id(1, n(9000)));
    let expected = format!("open(9000); pay({})", order_id(0, n(9000)));
    assert_eq!(sweep(orders(), deletion::delete_each, &text), expected);
    let lowered = format!("open(77); pay({})", order_id(0, n(77)));
    assert_eq!(sweep(orders(), numbers::exact, &expected), lowered);
}

#[test]
fn redrawn_amounts_make_a_call_unnecessary() {
    // No amount below 4 fails without `bump`, so deleting and lowering cannot remove it.
    let mut model = Model::new(&["bump()", "set(uint256)", "check()"], |m, name| {
        let total = m.get(0);
        m.fail_if(name == "check" && total % n(5) == 3);
        if name == "set" {
            m.add(0, m.word(0) * n(2))
        } else {
            m.add(0, U256::from(name == "bump"))
        }
    });
    assert_eq!(model.shrunk("bump(); set(1); check()").matches(';').count(), 1);
}

/// The best sequence after the automaton stage has run `rounds` times.
fn explore(model: Model, rounds: usize, text: &str) -> String {
    let (steps, mut automaton) = (model.steps(text), Automaton::default());
    after(model, steps, |cx| (0..rounds).for_each(|_| while automaton.step(cx).unwrap() {}))
}

#[test]
fn the_automaton_cuts_a_loop_of_three() {
    let model = Model::new(&["open()", "turn()", "check()"], |m, name| {
        let turns = m.get(0);
        m.fail_if(name == "check" && turns % n(3) == 1);
        m.add(0, U256::from(name == "turn"))
    });
    let text = "turn(); turn(); turn(); turn(); check()";
    assert_eq!(explore(model, 1, text), "turn(); check()");
}

#[test]
fn exploration_reaches_fifteen_with_three_fives() {
    let text = format!("{}addFive(); check()", "addTwo(); ".repeat(5));
    assert_eq!(explore(counter(), 1, &text), "addFive(); addFive(); addFive(); check()");
}

#[test]
fn corpus_calls_join_the_alphabet() {
    let mut model = Model::new(&["add(uint8)", "memo()", "check()"], |m, name| {
        let total = m.get(0);
        m.fail_if(name == "check" && total == 20);
        if name == "add" { m.add(0, m.word(0)) } else { m.add(1, n(1)) }
    });
    model.corpus = ["memo()", "add(13)", "add(7)"].map(|it| call(&model.catalog, it)).into();
    let text = format!("{}check()", "add(1); ".repeat(20));
    assert_eq!(explore(model, 4, &text), "add(7); add(13); check()");
}
