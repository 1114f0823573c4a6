//! The comparisons that one worker still wants to flip, and whose turn it is.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::{Arc, Weak};

use alloy_primitives::map::HashMap;
use rand::RngExt;

use crate::corpus::{Seed, Start};
use crate::generate::Random;
use crate::generate::solve::Attempt;
use crate::providers::State;

/// A comparison site that has only gone one way.
pub(super) struct Target {
    pub site: u32,
    /// A sequence whose last step reaches it.
    seed: Arc<Seed>,
    state: Weak<State>,
    /// Only a test reaches it, after that step.
    pub in_test: bool,
    /// The attempts that found a handle on it, and those that did not.
    pub stuck: u32,
    pub inert: u32,
    sightings: u32,
}

impl Target {
    pub fn start(&self) -> Start {
        Start { seed: self.seed.clone(), state: self.state.upgrade() }
    }
}

/// The target that has cost least goes first, so new ones are tried at once.
#[derive(Default)]
pub(super) struct Targets {
    by_site: HashMap<u32, Target>,
    turns: BinaryHeap<Reverse<(u64, u32)>>,
    /// The cost of the target whose turn it last was.
    level: u64,
}

impl Targets {
    /// Notes that `start` reaches `site`. Later sightings replace the example ever more rarely.
    pub fn sight(&mut self, site: u32, start: &Start, in_test: bool, rng: &mut Random) {
        let state = start.weak_state();
        let seed = start.seed.clone();
        let Some(target) = self.by_site.get_mut(&site) else {
            let target = Target { site, seed, state, in_test, stuck: 0, inert: 0, sightings: 1 };
            self.by_site.insert(site, target);
            return self.turns.push(Reverse((self.level / 2, site)));
        };
        target.sightings = (target.sightings + 1).min(4);
        if rng.random_range(..target.sightings) == 0 {
            (target.seed, target.state, target.in_test) = (seed, state, in_test);
        }
    }

    /// The next target that has not been flipped. [`Self::settle`] puts it back in line.
    pub fn next(&mut self, is_flipped: impl Fn(u32) -> bool) -> Option<&Target> {
        loop {
            let Reverse((cost, site)) = self.turns.pop()?;
            if !is_flipped(site) {
                self.level = cost;
                return self.by_site.get(&site);
            }
            self.by_site.remove(&site);
        }
    }

    /// Charges a target for an attempt, and much more if nothing has ever moved it.
    pub fn settle(&mut self, site: u32, attempt: Attempt, effort: u64) {
        let Some(target) = self.by_site.get_mut(&site) else { return };
        match attempt {
            // The entry stays, so that it is not sighted anew.
            Attempt::Flipped => return,
            Attempt::Stuck => target.stuck += 1,
            Attempt::Inert => target.inert += 1,
        }
        let factor = if target.stuck == 0 { 8 * u64::from(target.inert) } else { 1 };
        self.turns.push(Reverse((self.level.saturating_add(effort.saturating_mul(factor)), site)));
    }
}
