//! The order that shrinking descends. It is total and well-founded, so shrinking terminates.

use std::cmp::Ordering;

use alloy_dyn_abi::DynSolValue;
use itertools::Itertools;

use super::{Arguments, Call, Callback, Catalog, Step, children};

/// Orders sequences by their numbers of calls (inner ones included), inner calls, steps, callbacks
/// and distinct senders, then step by step.
pub fn compare(catalog: &Catalog, left: &[Step], right: &[Step]) -> Ordering {
    let size = |steps: &[Step]| {
        let outer = steps.iter().filter_map(Step::call);
        let (calls, callbacks) = (outer.clone().flat_map(Call::walk))
            .fold((0, 0), |(calls, callbacks), it| (calls + 1, callbacks + it.callbacks.len()));
        (calls, calls - outer.count(), steps.len(), callbacks)
    };
    let senders = |steps: &[Step]| {
        let calls = steps.iter().filter_map(Step::call).flat_map(Call::walk);
        calls.map(|call| call.sender).dedup().unique().count()
    };
    size(left)
        .cmp(&size(right))
        .then_with(|| senders(left).cmp(&senders(right)))
        .then_with(|| shortlex(left, right, |a, b| compare_steps(catalog, a, b)))
}

/// Orders steps: waits first, then by target, selector, sender, arguments, value, seconds, blocks,
/// gas price and callbacks.
pub fn compare_steps(catalog: &Catalog, left: &Step, right: &Step) -> Ordering {
    match (left, right) {
        (Step::NoCall(left), Step::NoCall(right)) => left.cmp(right),
        (Step::NoCall(_), Step::Call(_)) => Ordering::Less,
        (Step::Call(_), Step::NoCall(_)) => Ordering::Greater,
        (Step::Call(left), Step::Call(right)) => compare_calls(catalog, left, right),
    }
}

fn compare_calls(catalog: &Catalog, left: &Call, right: &Call) -> Ordering {
    let head = |c: &Call| (c.target, catalog[c.function].entry, c.function, c.sender);
    let tail = |c: &Call| (c.value, c.delay, c.gas_price);
    let callbacks = |a: &Callback, b: &Callback| {
        let ending = |it: &Callback| (it.selector, !it.ends_as_usual(), it.reverts);
        shortlex(&a.calls, &b.calls, |a, b| compare_calls(catalog, a, b))
            .then_with(|| ending(a).cmp(&ending(b)))
            .then_with(|| shortlex(&a.output, &b.output, u8::cmp))
    };
    head(left)
        .cmp(&head(right))
        .then_with(|| compare_arguments(catalog, left, right))
        .then_with(|| tail(left).cmp(&tail(right)))
        .then_with(|| shortlex(&left.callbacks, &right.callbacks, callbacks))
}

fn compare_arguments(catalog: &Catalog, left: &Call, right: &Call) -> Ordering {
    if left.data == right.data {
        return Ordering::Equal;
    }
    match (left.arguments(catalog), right.arguments(catalog)) {
        (Arguments::Values(a), Arguments::Values(b)) => shortlex(&a, &b, compare_values),
        (Arguments::Values(_), Arguments::Raw(_)) => Ordering::Less,
        (Arguments::Raw(_), Arguments::Values(_)) => Ordering::Greater,
        (Arguments::Raw(_), Arguments::Raw(_)) => shortlex(&left.data, &right.data, u8::cmp),
    }
}

/// Orders two values of one type.
fn compare_values(left: &DynSolValue, right: &DynSolValue) -> Ordering {
    if let (Some((a, _)), Some((b, _))) = (left.as_int(), right.as_int()) {
        (a.unsigned_abs(), a.is_negative()).cmp(&(b.unsigned_abs(), b.is_negative()))
    } else if let (Some(a), Some(b)) = (left.as_word(), right.as_word()) {
        a.cmp(&b)
    } else if let (Some(a), Some(b)) = (left.as_packed_seq(), right.as_packed_seq()) {
        shortlex(a, b, u8::cmp)
    } else {
        shortlex(children(left), children(right), compare_values)
    }
}

fn shortlex<T>(left: &[T], right: &[T], compare: impl Fn(&T, &T) -> Ordering) -> Ordering {
    left.len().cmp(&right.len()).then_with(|| {
        let mut orders = left.iter().zip(right).map(|(a, b)| compare(a, b));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    })
}
