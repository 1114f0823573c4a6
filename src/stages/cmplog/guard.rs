//! Comparisons as conditions to meet, and how one run's relate to another's.

use alloy_primitives::U256;
use alloy_primitives::aliases::I512;

use crate::chain::{Comparison, Relation};
use crate::mutators::{signed, unsigned};

/// A remainder is taken as a test for zero, which solc compiles without a comparison.
pub(super) fn as_guard(comparison: &Comparison) -> Comparison {
    if comparison.relation != Relation::Modulo {
        return *comparison;
    }
    let left = comparison.left.checked_rem(comparison.right).unwrap_or_default();
    Comparison { relation: Relation::Equal, left, right: U256::ZERO, ..*comparison }
}

/// The left operand less the right.
pub(super) fn gap(guard: &Comparison) -> I512 {
    match guard.relation {
        Relation::Less => unsigned(guard.left) - unsigned(guard.right),
        Relation::SignedLess => signed(guard.left) - signed(guard.right),
        _ => signed(guard.left.wrapping_sub(guard.right)),
    }
}

/// What is wanted of a guard's gap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Goal {
    Exactly(I512),
    NonZero,
    Negative,
    NonNegative,
}

impl Goal {
    /// The goal of making `guard` come out as `holds`.
    pub fn outcome(guard: &Comparison, holds: bool) -> Self {
        match (guard.relation, holds) {
            (Relation::Less | Relation::SignedLess, true) => Self::Negative,
            (Relation::Less | Relation::SignedLess, false) => Self::NonNegative,
            (_, true) => Self::Exactly(I512::ZERO),
            (_, false) => Self::NonZero,
        }
    }

    pub fn is_met(self, gap: I512) -> bool {
        match self {
            Self::Exactly(wanted) => gap == wanted,
            Self::NonZero => !gap.is_zero(),
            Self::Negative => gap.is_negative(),
            Self::NonNegative => !gap.is_negative(),
        }
    }

    /// The gap that just meets it.
    pub fn boundary(self) -> I512 {
        match self {
            Self::Exactly(wanted) => wanted,
            Self::NonZero => I512::ONE,
            Self::Negative => I512::MINUS_ONE,
            Self::NonNegative => I512::ZERO,
        }
    }
}

/// Where a run stands with one comparison of the route.
pub(super) enum Progress {
    /// It got there, with these operands.
    Reached(Comparison),
    /// It turned off at this earlier comparison.
    Blocked(usize, Comparison),
    Lost,
}

/// The comparisons of the run that a problem starts from.
pub(super) struct Route {
    pub comparisons: Vec<Comparison>,
    /// Whether each holds.
    outcomes: Vec<bool>,
    /// Sites and positions, sorted.
    by_site: Vec<(u32, u32)>,
}

impl Route {
    pub fn new(comparisons: &[Comparison]) -> Self {
        let mut by_site: Vec<_> = comparisons.iter().map(|it| it.site).zip(0..).collect();
        by_site.sort_unstable();
        let outcomes = comparisons.iter().map(Comparison::holds).collect();
        Self { comparisons: comparisons.to_vec(), outcomes, by_site }
    }

    /// Pairs each comparison of `run` with the next of the same site on the route, up to `last`.
    pub fn align<'a>(
        &'a self,
        run: &'a [Comparison],
        last: usize,
    ) -> impl Iterator<Item = (usize, &'a Comparison)> {
        let mut next = 0;
        run.iter().filter_map(move |comparison| {
            if self.comparisons.get(next)?.site != comparison.site {
                let after = self.by_site.partition_point(|&it| it < (comparison.site, next as u32));
                let &(site, position) = self.by_site.get(after)?;
                if site != comparison.site || position as usize > last {
                    return None;
                }
                next = position as usize;
            }
            next += 1;
            Some((next - 1, comparison))
        })
    }

    /// A turn that the run came back from, as `bound()` makes, does not block it.
    pub fn progress(&self, run: &[Comparison], position: usize) -> Progress {
        let mut sighting = Progress::Lost;
        for (at, comparison) in self.align(run, position) {
            if at == position {
                return Progress::Reached(as_guard(comparison));
            }
            let branches = comparison.relation != Relation::Modulo;
            if branches && comparison.holds() != self.outcomes[at] {
                sighting = Progress::Blocked(at, *comparison);
            }
        }
        sighting
    }
}
