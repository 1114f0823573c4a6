//! Rewards new callbacks, and inner calls that take effect where they never had.
//!
//! Edges cannot tell a `deposit` inside a `withdraw` from one beside it, yet only the first leaves
//! a state that no sequence of plain calls reaches.

use std::hash::{BuildHasher, Hash};

use alloy_primitives::map::HashSet;

use super::Feature;
use crate::chain::{Chain, InnerOutcome, Outcome};
use crate::sequence::Call;

/// The most features of either kind.
const MAX_FEATURES: usize = 2048;
/// The most callbacks of one step that are looked at.
const MAX_CALLBACKS: usize = 64;

#[derive(Default)]
pub struct ReentryFeedback {
    seen: HashSet<u64>,
    /// A feature for each function and selector that the function has called the attacker with, and
    /// for each check at which the function then reverted.
    pub callbacks: Vec<Feature>,
    /// A feature for each function that has written inside such a callback.
    pub inner_calls: Vec<Feature>,
    /// The new callbacks, and new calls back into the calling contract, that no stage has taken yet.
    pub fresh: Vec<Feature>,
}

impl ReentryFeedback {
    /// Judges the callbacks of `step`, which was the chain's last call and had this `outcome`.
    /// With `again`, the step also
    /// takes over the known features, so that their owners do not stay in the earliest states.
    pub fn observe(
        &mut self,
        step: &Call,
        outcome: &Outcome,
        chain: &Chain,
        again: bool,
        earned: &mut Vec<Feature>,
    ) {
        let (calls, records) = (Vec::from_iter(step.walk()), chain.callbacks());
        let place = |callback: usize| {
            let it = &records[callback];
            (calls[it.during].function, it.selector, it.can_call, it.value.is_zero())
        };
        let mut note = |list: &mut Vec<Feature>, key: u64, is_urgent: bool| {
            let is_new = list.len() < MAX_FEATURES && self.seen.insert(key);
            let feature = Feature::Reentry { key };
            list.extend(is_new.then_some(feature));
            self.fresh.extend((is_new && is_urgent).then_some(feature));
            if is_new || again && self.seen.contains(&key) && !earned.contains(&feature) {
                earned.push(feature);
            }
        };
        for (callback, record) in records.iter().enumerate().take(MAX_CALLBACKS) {
            let check = (record.during == 0 && !outcome.succeeded()).then_some(outcome.site);
            note(&mut self.callbacks, hash((place(callback), check)), true);
        }
        let outcomes = chain.inner_outcomes();
        for inner in outcomes.iter().filter(|it| it.wrote && !records[it.callback].undone) {
            // The calls within a call have the numbers that follow its own.
            let is_outer = |it: &&InnerOutcome| {
                it.number < inner.number
                    && it.number + calls[it.number].walk().count() > inner.number
            };
            let (call, depth) = (calls[inner.number], outcomes.iter().filter(is_outer).count());
            // Depth counts only within one contract, or every pair of functions would have four features.
            let is_reentrant = call.target == calls[records[inner.callback].during].target;
            let depth = is_reentrant.then_some(depth.min(3));
            let key = (place(inner.callback), call.function, call.value.is_zero(), depth);
            note(&mut self.inner_calls, hash(key), is_reentrant);
        }
    }
}

fn hash(key: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(key)
}
