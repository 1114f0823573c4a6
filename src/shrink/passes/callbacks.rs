//! Simplifies what the attacker does: fewer callbacks, fewer and shallower inner calls, and usual
//! outputs. Inner arguments, values and output words are in each step's `tree`, for the other passes.

use itertools::Itertools;

use super::PassCursor;
use crate::sequence::{Call, Callback, Delay, Step};
use crate::shrink::{Abort, ShrinkContext};

/// Replaces one step by the first of its simpler forms that still fails, until none does.
pub fn simplify(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    let Some(step) = cx.best().get(cursor.outer) else { return Ok(false) };
    let at = cursor.outer;
    if let Some(call) = step.call().filter(|call| !call.callbacks.is_empty()).cloned() {
        let senders = cx.best().iter().filter_map(Step::call).flat_map(Call::walk);
        let senders = senders.map(|it| it.sender).sorted().dedup().collect_vec();
        let mut forms = vec![vec![call.without_implied_callbacks()]];
        forms.extend(simpler_forms(&call));
        for (number, sender) in (1..call.walk().count()).cartesian_product(senders) {
            let mut changed = call.clone();
            changed.numbered_mut(number).into_iter().for_each(|it| it.sender = sender);
            forms.push(vec![changed]);
        }
        for form in forms {
            if cx.attempt_edit(|steps| drop(steps.splice(at..=at, as_steps(&call, form))))? {
                return Ok(true);
            }
        }
    }
    cursor.outer += 1;
    Ok(true)
}

/// The sequences that differ from `steps` in one simpler form of what the attacker does.
pub fn with_simpler_callbacks(steps: &[Step]) -> impl Iterator<Item = Vec<Step>> {
    let calls = steps.iter().enumerate().filter_map(|(at, step)| Some((at, step.call()?)));
    calls.filter(|(_, call)| !call.callbacks.is_empty()).flat_map(move |(at, call)| {
        let forms = simpler_forms(call).into_iter();
        forms.map(move |it| {
            [&steps[..at], &as_steps(call, it).collect_vec(), &steps[at + 1..]].concat()
        })
    })
}

/// Steps that make `calls` in the place of `old`. The first gets its delay.
fn as_steps(old: &Call, calls: Vec<Call>) -> impl Iterator<Item = Step> {
    let delays = std::iter::once(old.delay).chain(std::iter::repeat(Delay::default()));
    let step = |(call, delay)| Step::Call(Call { delay, gas_price: old.gas_price, ..call });
    calls.into_iter().zip(delays).map(step)
}

/// Lists of calls to make in the place of `call`, those that remove most first.
fn simpler_forms(call: &Call) -> Vec<Vec<Call>> {
    let with = |edit: &dyn Fn(&mut Vec<Callback>)| {
        let mut changed = call.clone();
        edit(&mut changed.callbacks);
        changed
    };
    let mut forms = vec![vec![with(&Vec::clear)], call.inner_calls().cloned().collect()];
    for (at, callback) in call.callbacks.iter().enumerate().rev() {
        forms.push(vec![with(&|all| drop(all.remove(at)))]);
        forms.push(vec![with(&|all| all[at].calls.clear())]);
        for (place, inner) in callback.calls.iter().enumerate() {
            let without = with(&|all| drop(all[at].calls.remove(place)));
            forms.push(vec![without.clone()]);
            forms.push(vec![inner.clone(), without.clone()]);
            forms.push(vec![without, inner.clone()]);
            // An inner call without callbacks has no form but itself and nothing.
            for form in simpler_forms(inner).into_iter().filter(|_| !inner.callbacks.is_empty()) {
                let replace = |all: &mut Vec<Callback>| {
                    drop(all[at].calls.splice(place..=place, form.clone()))
                };
                forms.push(vec![with(&replace)]);
            }
        }
        let usual =
            Callback { calls: callback.calls.clone(), ..Callback::usual(callback.selector) };
        forms.push(vec![with(&|all| all[at].clone_from(&usual))]);
        let length = callback.output.len();
        for kept in [0, 32, length.saturating_sub(32), length.saturating_sub(1)] {
            forms.push(vec![with(&|all| all[at].output.truncate(kept))]);
        }
    }
    forms
}
