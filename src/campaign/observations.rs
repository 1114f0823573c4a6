//! What workers saw that no replay of the corpus could show, for the diagnosis of a weak harness.

use std::collections::{BTreeMap, BTreeSet};

use crate::chain::{Comparison, Site};
use crate::harness::TestId;
use crate::stages::FuzzState;

#[derive(Clone, Default)]
pub struct Observations {
    /// The tests that have read some cell with two different values.
    pub varied_tests: BTreeSet<TestId>,
    /// How near each comparison came to its other outcome; `None` if it has had both.
    pub closest: BTreeMap<Site, Option<Comparison>>,
}

impl Observations {
    pub(super) fn of(state: &mut FuzzState) -> Self {
        if state.executor.harness().is_stateless {
            return Self::default();
        }
        let distances = &state.feedbacks.cmp_distance;
        let sites = state.executor.chain().comparison_sites().into_iter();
        let closest = sites.filter_map(|(id, site)| {
            Some((site, Some(distances.closest(id)?).filter(|_| !distances.is_flipped(id))))
        });
        Self { closest: closest.collect(), varied_tests: state.executor.varied_tests().collect() }
    }

    pub fn merge(&mut self, other: Self) {
        self.varied_tests.extend(other.varied_tests);
        for (site, theirs) in other.closest {
            let ours = self.closest.entry(site).or_insert(theirs);
            let one_sided = ours.zip(theirs).filter(|(a, b)| a.holds() == b.holds());
            *ours = one_sided.map(|(a, b)| std::cmp::min_by_key(a, b, Comparison::gap));
        }
    }
}
