//! Changes to a call that hits, for the guards behind its lookup.
//!
//! Such a guard may test a value that is part of the key, as a timelock tests an operation's
//! predecessor. Other stages cannot pass it: they change one call, whose lookup then misses.

use alloy_primitives::U256;
use anyhow::Result;
use itertools::Itertools;
use rand::RngExt;
use rand::seq::SliceRandom;

use super::history::KeyHistory;
use crate::chain::{Comparison, Relation};
use crate::feedback::{CmpLog, Covers};
use crate::mutators::CallParts;
use crate::sequence::{Call, Step};
use crate::stages::{FuzzState, RunOptions};

/// The most variations of one call that come from its comparisons.
const MAX_SUBSTITUTIONS: usize = 3;
/// The most of its comparisons that are examined, from the last.
const MAX_COMPARISONS: usize = 64;

pub(super) struct Variations {
    /// The index of an earlier step, and a call in its place that stores a word on the other side
    /// of a comparison that stops the call, such as a deadline that has passed.
    pub earlier: Option<(usize, Call)>,
    /// The call with an operand of a comparison that has only gone one way replaced by the other
    /// operand, and at times with a random change.
    pub calls: Vec<Call>,
}

/// The variations of `call`, which follows `steps`.
pub(super) fn variations(
    state: &mut FuzzState,
    history: &KeyHistory,
    steps: &[Step],
    call: &Call,
) -> Result<Variations> {
    let cmplog = CmpLog::All { tests: false, covers: Covers::Nothing };
    let cursor = state.cursor();
    let result =
        state.evaluate(&Step::Call(call.clone()), RunOptions { cmplog, ..RunOptions::FUZZ })?;
    state.return_to(&cursor);

    let FuzzState { executor, generator, feedbacks, .. } = &mut *state;
    let catalog = &executor.harness().build.catalog;
    let last = feedbacks.comparisons.iter().rev().take(MAX_COMPARISONS);
    let is_open = |it: &Comparison| result.reverted || !feedbacks.cmp_distance.is_flipped(it.site);
    let last = last.filter(|it| it.relation == Relation::Less && is_open(it));
    // Small words are stored everywhere, and so say nothing of where an operand came from.
    let mut stored = last.flat_map(substitutions).filter(|(old, _)| old.bit_len() > 8);
    let earlier = stored.find_map(|(old, new)| {
        let step = history.stored(old).step?;
        let writer = steps[step].call()?;
        let parts = CallParts::of(catalog, writer);
        Some((step, generator.with_parts(writer, &parts, &parts.shift(old, new)?)?))
    });

    let parts = CallParts::of(catalog, call);
    let open = feedbacks.comparisons.iter().rev().unique_by(|it| it.site);
    let open = open.filter(|it| !feedbacks.cmp_distance.is_flipped(it.site)).take(MAX_COMPARISONS);
    let mut substitutions = open.flat_map(substitutions).collect_vec();
    // The comparison that reverted a call is among its last.
    if !result.reverted || generator.rng().random() {
        substitutions.shuffle(generator.rng());
    }
    let changes = substitutions
        .into_iter()
        .filter_map(|(old, new)| parts.substitute(old, new, generator.rng()));
    let mut changes = changes.take(MAX_SUBSTITUTIONS).collect_vec();
    // A test for zero needs no comparison.
    changes.extend(parts.clear_one(generator.rng()).filter(|_| result.reverted));
    let calls = changes.iter().filter_map(|new| generator.with_parts(call, &parts, new));
    let mut calls = calls.collect_vec();
    if state.chance(30) {
        calls.push(state.generator.mutate(call));
    }
    Ok(Variations { earlier, calls })
}

/// Each operand, with the nearest value that gives the comparison its other outcome.
fn substitutions(comparison: &Comparison) -> Vec<(U256, U256)> {
    let Comparison { relation, left, right, .. } = *comparison;
    let step = match relation {
        Relation::Equal => U256::from(comparison.holds()),
        Relation::Less | Relation::SignedLess => U256::from(!comparison.holds()),
        Relation::Opposite | Relation::Modulo => return Vec::new(),
    };
    vec![(left, right.wrapping_sub(step)), (right, left.wrapping_add(step))]
}
