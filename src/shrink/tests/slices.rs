//! Pausing, interrupting and ending.

use std::sync::atomic::{AtomicBool, Ordering};

use super::contracts::*;
use super::model::Model;
use crate::shrink::{ShrinkEnd, ShrinkOptions, ShrinkStatus, Shrinker, Subject};

#[test]
fn slices_on_other_threads_give_the_same_result() {
    for build in [counter, vault] {
        let steps = build().fuzz(3);
        let mut sliced = build().shrinker(&steps);
        let whole = build().shrink(steps, ShrinkOptions::default());
        let mut slices = 0;
        while std::thread::scope(|it| it.spawn(|| sliced.advance(&mut build(), 1)).join().unwrap())
            == ShrinkStatus::Paused
        {
            slices += 1;
        }
        assert!(slices > 50);
        assert_eq!((sliced.best(), sliced.executed()), (whole.best(), whole.executed()));
    }
}

#[test]
fn reuse_saves_calls_and_changes_no_result() {
    let run = |reuse| {
        let mut model = vault();
        let steps = vault().fuzz(5);
        let shrinker = model.shrink(steps, ShrinkOptions { reuse, ..ShrinkOptions::default() });
        (shrinker.best().to_vec(), model.calls)
    };
    let (with, without) = (run(true), run(false));
    assert_eq!(with.0, without.0);
    assert!(with.1 < without.1);
}

#[test]
fn an_interrupt_stops_at_once_and_loses_nothing() {
    let steps = vault().fuzz(2);
    for calls in (1..600).step_by(23) {
        let mut model = vault();
        let mut shrinker = model.shrinker(&steps);
        model.interrupt_at = calls;
        assert_eq!(shrinker.advance(&mut model, u64::MAX), ShrinkStatus::Interrupted);
        assert_eq!(model.calls, calls);
        assert!(model.fails(shrinker.best()));
        assert_eq!(ending(&mut vault(), &mut shrinker), ShrinkEnd::Minimal);
        assert_eq!(shrinker.best().len(), 3);
    }
}

fn ending(model: &mut dyn Subject, shrinker: &mut Shrinker) -> ShrinkEnd {
    let ShrinkStatus::Done(ending) = shrinker.advance(model, u64::MAX) else { panic!("not done") };
    ending
}

#[test]
fn a_limit_of_zero_reports_the_input() {
    let steps = vault().fuzz(1);
    let options = ShrinkOptions { limit: 0, ..ShrinkOptions::default() };
    let mut shrinker = Shrinker::new(vault().catalog, steps.clone(), options);
    assert_eq!(ending(&mut vault(), &mut shrinker), ShrinkEnd::Limit);
    assert_eq!(shrinker.best(), steps);
}

#[test]
fn a_minimal_call_costs_no_candidate() {
    let mut model = failing!("f(uint256)", |m| true);
    let steps = model.steps("f(0); f(9)");
    let shrinker = model.shrink(steps, ShrinkOptions::default());
    assert_eq!((model.show(shrinker.best()).as_str(), shrinker.executed()), ("f(0)", 0));
}

#[test]
fn a_failure_that_vanishes_is_reported_as_found() {
    static FLAKY: AtomicBool = AtomicBool::new(true);
    let mut model = failing!("f(uint256)", |m| m.word(0) > 5 && FLAKY.load(Ordering::Relaxed));
    for text in ["f(1); f(2)", "f(1); f(9)"] {
        let steps = model.steps(text);
        let mut shrinker = model.shrinker(&steps);
        while shrinker.best().len() > 1 && shrinker.advance(&mut model, 1) == ShrinkStatus::Paused {
        }
        FLAKY.store(false, Ordering::Relaxed);
        assert_eq!(ending(&mut model, &mut shrinker), ShrinkEnd::NotReproducible);
        assert_eq!(shrinker.best(), steps);
        FLAKY.store(true, Ordering::Relaxed);
    }
}
