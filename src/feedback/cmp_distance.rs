//! Keeps the sequences that bring a comparison closer to the outcome that it has not had yet, as
//! FuzzFactory's `cmp` domain does.

use alloy_primitives::map::HashMap;

use super::Feature;
use crate::chain::{Comparison, Relation};

/// Executions without progress after which a site is no longer worth logging.
const PATIENCE: u32 = 30_000;
/// Above this distance only a shorter bit length counts as progress, or noise would fill the corpus.
const NEAR: u64 = 256;
const BOTH: u8 = 0b11;

#[derive(Clone, Copy)]
struct SiteHistory {
    /// A bit for each outcome that the comparison has had.
    seen: u8,
    distance: u64,
    length: usize,
    idle: u32,
}

const UNSEEN: SiteHistory = SiteHistory { seen: 0, distance: u64::MAX, length: 0, idle: 0 };

/// What is known about each comparison site.
#[derive(Default)]
pub struct CmpDistanceFeedback {
    sites: Vec<SiteHistory>,
    /// By site: the execution that came closest. It seldom changes, and so is kept out of `sites`.
    closest: HashMap<u32, Comparison>,
}

impl CmpDistanceFeedback {
    #[inline]
    fn site(&mut self, site: u32) -> &mut SiteHistory {
        if site as usize >= self.sites.len() {
            self.sites.resize(site as usize + 1, UNSEEN);
        }
        &mut self.sites[site as usize]
    }

    /// Whether a site has gone both ways.
    pub fn is_flipped(&self, site: u32) -> bool {
        self.sites.get(site as usize).is_some_and(|site| site.seen == BOTH)
    }

    /// Notes an outcome. The first call to flip a site keeps its feature for good, since the
    /// result may only be branched on together with others.
    #[inline(always)]
    pub fn cover(&mut self, comparison: &Comparison, features: &mut Vec<Feature>) {
        let site = self.site(comparison.site);
        if site.seen == BOTH {
            return;
        }
        let is_first = site.seen == 0;
        site.seen |= 1 << u8::from(comparison.holds());
        if site.seen == BOTH {
            features.push(Feature::CmpDistance { site: comparison.site });
        } else if is_first {
            self.note_closest(comparison);
        }
    }

    #[cold]
    fn note_closest(&mut self, comparison: &Comparison) {
        let known = self.closest.entry(comparison.site).or_insert(*comparison);
        *known = std::cmp::min_by_key(*known, *comparison, Comparison::gap);
    }

    /// The logged execution of a site whose operands were nearest, until the site was flipped.
    pub fn closest(&self, site: u32) -> Option<Comparison> {
        self.closest.get(&site).copied()
    }

    /// Notes an outcome and its distance. Returns whether to go on logging the site.
    #[inline]
    pub fn approach(
        &mut self,
        comparison: &Comparison,
        length: usize,
        features: &mut Vec<Feature>,
    ) -> bool {
        self.cover(comparison, features);
        let site = self.site(comparison.site);
        if site.seen == BOTH || comparison.relation == Relation::Modulo {
            return false;
        }
        let distance = distance(comparison);
        let first = site.distance == u64::MAX;
        let shorter = distance == site.distance && length < site.length * 3 / 4;
        if distance < site.distance || (shorter && distance < NEAR) {
            (site.distance, site.length, site.idle) = (distance, length, 1);
            if !first {
                features.push(Feature::CmpDistance { site: comparison.site });
            }
            self.note_closest(comparison);
            return true;
        }
        site.idle += 1;
        site.idle < PATIENCE
    }

    /// Gives a site that was given up on another turn. Returns whether it is worth logging.
    pub fn revive(&mut self, site: u32) -> bool {
        let site = self.site(site);
        site.idle = site.idle.min(PATIENCE * 9 / 10);
        site.seen != BOTH
    }
}

/// The gap between the operands: exact when near, else by its bit length.
#[inline]
fn distance(comparison: &Comparison) -> u64 {
    let gap = comparison.gap();
    u64::try_from(gap).ok().filter(|&gap| gap < NEAR).unwrap_or(NEAR + gap.bit_len() as u64 / 2)
}

#[cfg(test)]
mod tests {
    use alloy_primitives::U256;

    use super::*;

    #[test]
    fn only_a_smaller_distance_is_a_feature_and_a_flip_retires_the_site() {
        let mut distances = CmpDistanceFeedback::default();
        let mut approach = |left: u64| {
            let (left, right) = (U256::from(left), U256::from(15));
            let comparison = Comparison { site: 3, relation: Relation::Equal, left, right };
            let mut features = Vec::new();
            (distances.approach(&comparison, 5, &mut features), features.len())
        };
        let answers = [0, 2, 1, 16, 14, 15, 14].map(&mut approach);
        let expected =
            [(true, 0), (true, 1), (true, 0), (true, 1), (true, 0), (false, 1), (false, 0)];
        assert_eq!(answers, expected);
    }
}
