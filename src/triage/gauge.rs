//! Measures the margin of a failure that is a comparison of two numbers.
//!
//! A failed `vm.assert*` gives its margin itself. Otherwise the comparison is the last one to run
//! among those that the failing statement makes, directly or in a function that it names.

use std::collections::HashMap;

use alloy_primitives::U256;
use anyhow::Result;
use regex::regex;

use crate::chain::{Comparison, Direction, Margin, Relation, Site, magnitude};
use crate::executor::{Executor, Signatures};
use crate::harness::TestId;
use crate::locate::source_maps::{bare_name, covers, function_at, mentions, statement_at};
use crate::locate::{Place, SourceMaps};
use crate::providers::{FailureSignature, Finding};
use crate::sequence::Step;

/// Words that are wider than this are tested for equality as addresses or hashes, not as numbers.
const MAX_NUMBER_BITS: usize = 140;
/// The most bytes from a comparison to its `JUMPI`: an `ISZERO` and the push of a target.
const MAX_BRANCH_DISTANCE: u32 = 6;

/// Runs sequences, and gives the margin of one failure.
pub(super) struct Gauge<'a> {
    executor: Executor,
    test: TestId,
    signature: FailureSignature,
    signatures: &'a Signatures,
    /// By id, the comparisons that can decide the failure.
    directions: HashMap<u32, Direction>,
    /// The gas spent so far.
    pub work: u64,
}

impl<'a> Gauge<'a> {
    /// A gauge for the failure that `steps` show at `place`.
    pub fn new(
        mut executor: Executor,
        (test, signature): (TestId, FailureSignature),
        signatures: &'a Signatures,
        steps: &[Step],
        place: Option<&Place>,
    ) -> Result<Self> {
        executor.filter().focus(Some(test));
        let directions = HashMap::new();
        let mut gauge = Self { executor, test, signature, signatures, directions, work: 0 };
        // Code gets the ids of its comparisons when it first runs.
        gauge.measure(steps)?;
        let source_maps = gauge.executor.factory().source_maps().cloned();
        if let Some((source_maps, place)) = source_maps.zip(place) {
            for (id, site) in gauge.executor.chain().comparison_sites() {
                let by_source = direction_at(&source_maps, site, place);
                if let Some(direction) =
                    by_source.or_else(|| direction_before(signature.site, site, place))
                {
                    gauge.executor.chain().observers().arm(id, true);
                    gauge.directions.insert(id, direction);
                }
            }
        }
        Ok(gauge)
    }

    /// The margin by which `steps` fail. `None` if they end otherwise, or compare no numbers.
    pub fn measure(&mut self, steps: &[Step]) -> Result<Option<Margin>> {
        let executor = &mut self.executor;
        let is_evaluated = executor.harness().tests[self.test.0].is_evaluated();
        executor.reset();
        executor.chain().set_shortcuts(true);
        executor.chain().observers().log_all(false);
        for (index, step) in steps.iter().enumerate() {
            let step = executor.signed(step, self.signatures)?;
            executor.findings();
            executor.chain().observers().clear();
            // A cached call would log no comparison.
            executor.chain().set_shortcuts(is_evaluated || index + 1 < steps.len());
            self.work += executor.execute(&step)?.work();
        }
        if is_evaluated {
            executor.chain().observers().clear();
            executor.chain().set_shortcuts(false);
            self.work += executor.evaluate(self.test)?;
        }
        let sought = (self.test, self.signature, false);
        let is_sought = |it: Finding| {
            it.failure().is_some_and(|it| (it.test, it.signature, it.out_of_gas) == sought)
        };
        if !executor.findings().any(is_sought) {
            return Ok(None);
        }
        let asserted = executor.chain().assertion_margin();
        let last = executor.chain().observers().comparisons().last();
        Ok(asserted.or_else(|| margin_of(last?, self.directions[&last?.site])))
    }
}

fn margin_of(comparison: &Comparison, direction: Direction) -> Option<Margin> {
    let Comparison { relation, left, right, .. } = *comparison;
    let is_number = |word| magnitude(word).bit_len() <= MAX_NUMBER_BITS;
    let gap = match (relation, comparison.holds()) {
        (Relation::Less | Relation::SignedLess, true) => right.wrapping_sub(left),
        (Relation::Less | Relation::SignedLess, false) => {
            left.wrapping_sub(right).saturating_add(U256::ONE)
        }
        (Relation::Equal, false) if is_number(left) && is_number(right) => {
            magnitude(left.wrapping_sub(right))
        }
        _ => return None,
    };
    Margin::new(gap, direction, [left, right])
}

/// Which way the comparison at `site` misses, if it can decide the failure at `place`.
fn direction_at(source_maps: &SourceMaps, site: Site, place: &Place) -> Option<Direction> {
    let location = source_maps.locate_site(site)?;
    let source = &source_maps.project().sources[location.source];
    let operator = operator_of(source.text.get(location.span.clone())?)?;
    let statement = statement_at(source, &location.span);
    let text = &source.text[statement.clone()];
    // The statement of an `if` is its condition.
    let around = source.branches.iter().filter(|it| covers(it, statement) && *it != statement);
    let condition_of = around
        .min_by_key(|it| it.len())
        .filter(|it| regex!(r"^if\s*\(\s*$").is_match(&source.text[it.start..statement.start]));
    let is_own_file = source.report_path == place.path;
    let decides = if is_own_file && statement.start == place.offset {
        true
    } else if is_own_file && condition_of.is_some_and(|it| it.contains(&place.offset)) {
        regex!(r"^(revert|emit|return\s+false|[\w.]+\(\s*false)\b").is_match(&place.statement)
    } else {
        let function = function_at(source, &location.span)?;
        mentions(&place.statement, bare_name(function))
            && (text.starts_with("return") || !source_maps.is_own(site))
    };
    let fails_if_true = condition_of.is_some() != text.starts_with('!');
    decides.then(|| direction_of(operator, fails_if_true))
}

/// Which way the comparison at `site` misses, if it feeds the failing `branch` of an `assert` or a
/// `require`. The optimizer merges equal checks, and keeps the source of only one.
fn direction_before(branch: Site, site: Site, place: &Place) -> Option<Direction> {
    let feeds = site.code == branch.code
        && (1..=MAX_BRANCH_DISTANCE).contains(&branch.pc.wrapping_sub(site.pc));
    let is_check =
        feeds && regex!(r#"^(assert|require)\s*\([^!&|"]*(,|;?$)"#).is_match(&place.statement);
    Some(direction_of(
        operator_of(place.statement.trim_end_matches(';')).filter(|_| is_check)?,
        false,
    ))
}

fn direction_of(operator: &str, fails_if_true: bool) -> Direction {
    match (operator, fails_if_true) {
        (">" | ">=", false) | ("<" | "<=", true) => Direction::Short,
        ("<" | "<=", false) | (">" | ">=", true) => Direction::Over,
        _ => Direction::Off,
    }
}

/// The outermost operator of `expression`, if that is a comparison.
fn operator_of(expression: &str) -> Option<&str> {
    if expression.contains([';', '{']) {
        return None;
    }
    let depth = |at: usize| {
        let before = &expression[..at];
        before.matches(['(', '[']).count().saturating_sub(before.matches([')', ']']).count())
    };
    let operators = regex!(r"<<|>>|[<>]=?|[=!]=").find_iter(expression);
    let comparing = operators.filter(|it| !["<<", ">>"].contains(&it.as_str()));
    comparing.min_by_key(|it| depth(it.start())).map(|it| it.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_outermost_comparison_is_the_operator() {
        assert_eq!(operator_of("f(a < b) >= c << 2"), Some(">="));
        assert_eq!(operator_of("!(a[i] != b)"), Some("!="));
        assert_eq!(operator_of("a >> 1"), None);
        assert_eq!(operator_of("function f() { a < b; }"), None);
    }

    #[test]
    fn the_gap_is_the_least_change_that_flips_the_comparison() {
        let gap = |relation, left: i64, right: i64| {
            let [left, right] =
                [left, right].map(|it| U256::from(it + 9).wrapping_sub(U256::from(9)));
            let comparison = Comparison { site: 0, relation, left, right };
            margin_of(&comparison, Direction::Off).map(|it| it.gap.to::<u8>())
        };
        assert_eq!([gap(Relation::Less, 3, 7), gap(Relation::Less, 7, 7)], [Some(4), Some(1)]);
        assert_eq!(gap(Relation::SignedLess, -2, 3), Some(5));
        assert_eq!([gap(Relation::Equal, -2, 3), gap(Relation::Equal, 3, 3)], [Some(5), None]);
    }
}
