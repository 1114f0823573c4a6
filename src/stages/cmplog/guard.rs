//! A *guard* is a logged comparison seen as a condition to satisfy, and its *gap* is the left
//! operand minus the right. This module also matches the comparisons of one run with another run's.

use alloy_primitives::U256;
use alloy_primitives::aliases::I512;

use crate::chain::{Comparison, Relation};
use crate::mutators::{signed, unsigned};

/// Treats `a % b` as the guard `a % b == 0`, which solc compiles without a comparison opcode.
pub(super) fn as_guard(comparison: &Comparison) -> Comparison {
    if comparison.relation != Relation::Modulo {
        return *comparison;
    }
    let left = comparison.left.checked_rem(comparison.right).unwrap_or_default();
    Comparison { relation: Relation::Equal, left, right: U256::ZERO, ..*comparison }
}

/// The left operand minus the right.
pub(super) fn gap(guard: &Comparison) -> I512 {
    match guard.relation {
        Relation::Less => unsigned(guard.left) - unsigned(guard.right),
        Relation::SignedLess => signed(guard.left) - signed(guard.right),
        _ => signed(guard.left.wrapping_sub(guard.right)),
    }
}

/// What is wanted of a guard's gap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum GapGoal {
    Exactly(I512),
    NonZero,
    Negative,
    NonNegative,
}

impl GapGoal {
    pub fn is_met(self, gap: I512) -> bool {
        match self {
            Self::Exactly(wanted) => gap == wanted,
            Self::NonZero => !gap.is_zero(),
            Self::Negative => gap.is_negative(),
            Self::NonNegative => !gap.is_negative(),
        }
    }

    /// The gap nearest to zero that meets the goal.
    pub fn boundary(self) -> I512 {
        match self {
            Self::Exactly(wanted) => wanted,
            Self::NonZero => I512::ONE,
            Self::Negative => I512::MINUS_ONE,
            Self::NonNegative => I512::ZERO,
        }
    }
}

/// How far a run got toward one comparison of the reference path.
pub(super) enum PathProgress {
    /// The run reached the comparison, with these operands.
    Reached(Comparison),
    /// The run took the other outcome of the earlier comparison at this position.
    Blocked(usize, Comparison),
    /// The run did not reach the comparison, and no logged comparison explains why.
    Lost,
}

/// The comparisons of the solver's first run, in order. A *position* is an index into them.
pub(super) struct ReferencePath {
    pub comparisons: Vec<Comparison>,
    outcomes: Vec<bool>,
    /// Sites and positions, sorted.
    by_site: Vec<(u32, u32)>,
}

impl ReferencePath {
    pub fn new(comparisons: &[Comparison]) -> Self {
        let mut by_site: Vec<_> = comparisons.iter().map(|it| it.site).zip(0..).collect();
        by_site.sort_unstable();
        let outcomes = comparisons.iter().map(Comparison::holds).collect();
        Self { comparisons: comparisons.to_vec(), outcomes, by_site }
    }

    /// Pairs each comparison of `run` with the next position that has its site. Skips ahead no
    /// further than position `last`.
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

    /// How far `run` got toward `position`. A different outcome does not block the run if the run
    /// rejoins the path later, as it does after `bound()`.
    pub fn progress(&self, run: &[Comparison], position: usize) -> PathProgress {
        let mut progress = PathProgress::Lost;
        for (at, comparison) in self.align(run, position) {
            if at == position {
                return PathProgress::Reached(as_guard(comparison));
            }
            let branches = comparison.relation != Relation::Modulo;
            if branches && comparison.holds() != self.outcomes[at] {
                progress = PathProgress::Blocked(at, *comparison);
            }
        }
        progress
    }
}
