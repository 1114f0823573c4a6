//! The comparisons that one worker still wants to flip, and which of them goes next.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use alloy_primitives::map::HashMap;
use rand::RngExt;

use super::flip::FlipResult;
use crate::corpus::{Testcase, WeakTestcase};
use crate::mutators::Random;

/// A comparison that has only gone one way.
pub(super) struct CmpTarget {
    pub site: u32,
    /// A testcase whose last step reaches the comparison.
    pub testcase: WeakTestcase,
    /// Only a test reaches the comparison, after that step.
    pub in_test: bool,
    /// The attempts in which a variable changed the comparison's operands without flipping it.
    pub stuck: u32,
    /// The attempts in which no variable changed the operands.
    pub inert: u32,
    /// How many testcases have reached the comparison, up to 4.
    testcases: u32,
}

/// The target that has cost least effort goes first, so a new one is tried at once.
#[derive(Default)]
pub(super) struct Targets {
    by_site: HashMap<u32, CmpTarget>,
    /// Each waiting target's cost, with its site.
    queue: BinaryHeap<Reverse<(u64, u32)>>,
    /// The cost of the target that was last taken from the queue.
    level: u64,
}

impl Targets {
    /// Notes that `testcase` reaches `site`. It replaces a known target's testcase only by chance.
    pub fn add(&mut self, site: u32, testcase: &Testcase, in_test: bool, rng: &mut Random) {
        let testcase = testcase.downgrade();
        let Some(target) = self.by_site.get_mut(&site) else {
            let target = CmpTarget { site, testcase, in_test, stuck: 0, inert: 0, testcases: 1 };
            self.by_site.insert(site, target);
            return self.queue.push(Reverse((self.level / 2, site)));
        };
        target.testcases = (target.testcases + 1).min(4);
        if rng.random_range(..target.testcases) == 0 {
            (target.testcase, target.in_test) = (testcase, in_test);
        }
    }

    /// Takes the next target that has not been flipped. [`Self::charge`] puts it back in the queue.
    pub fn next(&mut self, is_flipped: impl Fn(u32) -> bool) -> Option<&CmpTarget> {
        loop {
            let Reverse((cost, site)) = self.queue.pop()?;
            if !is_flipped(site) {
                self.level = cost;
                return self.by_site.get(&site);
            }
            self.by_site.remove(&site);
        }
    }

    /// Adds an attempt's effort to a target's cost, many times over if no variable has ever moved it.
    pub fn charge(&mut self, site: u32, attempt: FlipResult, effort: u64) {
        let Some(target) = self.by_site.get_mut(&site) else { return };
        match attempt {
            // The target stays in `by_site`, so that it is not added again.
            FlipResult::Flipped => return,
            FlipResult::Stuck => target.stuck += 1,
            FlipResult::Inert => target.inert += 1,
        }
        let factor = if target.stuck == 0 { 8 * u64::from(target.inert) } else { 1 };
        self.queue.push(Reverse((self.level.saturating_add(effort.saturating_mul(factor)), site)));
    }
}
