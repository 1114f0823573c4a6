//! One worker's counts of calls and reverts.

use std::cmp::Reverse;

use alloy_primitives::Bytes;

use super::{FunctionStats, RevertStats};
use crate::chain::{Outcome, Site, Status};
use crate::corpus::Path;
use crate::harness::{Harness, error_message};
use crate::sequence::{Catalog, FunctionId};

/// The most distinct reasons counted for one function.
const MAX_REASONS: usize = 32;
/// The most revert data kept for one reason.
const MAX_OUTPUT: usize = 1024;

/// An error's selector and the start of its message, which seldom holds a value.
type Gist = [u8; 12];

fn gist(output: &[u8]) -> Gist {
    let mut gist = Gist::default();
    let bytes = output.iter().take(4).chain(error_message(output).unwrap_or_default());
    gist.iter_mut().zip(bytes).for_each(|(place, byte)| *place = *byte);
    gist
}

#[derive(Clone)]
struct Reason {
    site: Site,
    status: Status,
    gist: Gist,
    output: Bytes,
    example: Path,
    count: u64,
}

#[derive(Clone, Default)]
struct Row {
    calls: u64,
    reverts: u64,
    reasons: Vec<Reason>,
}

#[derive(Clone, Default)]
pub(super) struct Tally {
    /// By function.
    rows: Vec<Row>,
    /// By test: whether it was ever evaluated.
    pub ran: Vec<bool>,
    /// The calls that `vm.assume` discarded.
    pub discards: u64,
}

impl Row {
    /// Two reverts may follow one branch, so their errors count too, without their arguments.
    fn reason(&mut self, site: Site, status: Status, gist: Gist) -> Option<&mut Reason> {
        self.reasons.iter_mut().find(|it| (it.site, it.status, it.gist) == (site, status, gist))
    }
}

impl Tally {
    pub fn new(harness: &Harness) -> Self {
        Self {
            rows: vec![Row::default(); harness.build.catalog.size()],
            ran: vec![false; harness.tests.len()],
            discards: 0,
        }
    }

    /// Counts a call. Returns whether it reverted for a new reason, which wants [`Self::add_reason`].
    #[inline]
    pub fn count(&mut self, function: FunctionId, outcome: &Outcome) -> bool {
        let row = &mut self.rows[function.index()];
        row.calls += 1;
        if outcome.succeeded() {
            return false;
        }
        row.reverts += 1;
        self.discards += u64::from(outcome.discarded());
        let known = row
            .reason(outcome.site, outcome.status, gist(&outcome.output))
            .map(|reason| reason.count += 1);
        known.is_none() && row.reasons.len() < MAX_REASONS
    }

    pub fn add_reason(&mut self, function: FunctionId, outcome: &Outcome, example: Path) {
        let output =
            Bytes::copy_from_slice(&outcome.output[..outcome.output.len().min(MAX_OUTPUT)]);
        let (site, status, gist) = (outcome.site, outcome.status, gist(&outcome.output));
        let reason = Reason { site, status, gist, output, example, count: 1 };
        self.rows[function.index()].reasons.push(reason);
    }

    pub fn merge(&mut self, other: Self) {
        self.discards += other.discards;
        self.ran.iter_mut().zip(other.ran).for_each(|(ran, other)| *ran |= other);
        for (row, other) in self.rows.iter_mut().zip(other.rows) {
            row.calls += other.calls;
            row.reverts += other.reverts;
            for reason in other.reasons {
                match row.reason(reason.site, reason.status, reason.gist) {
                    Some(known) => known.count += reason.count,
                    None => row.reasons.push(reason),
                }
            }
        }
    }

    /// The functions that were called.
    pub fn into_stats(self, catalog: &Catalog) -> Vec<FunctionStats> {
        let rows = catalog.all().zip(self.rows).filter(|(_, row)| row.calls > 0);
        Vec::from_iter(rows.map(|((function, _), mut row)| {
            row.reasons.sort_by_key(|reason| Reverse(reason.count));
            let reasons = row.reasons.into_iter().map(|reason| RevertStats {
                count: reason.count,
                status: reason.status,
                output: reason.output,
                example: reason.example.to_vec(),
            });
            FunctionStats {
                function,
                calls: row.calls,
                reverts: row.reverts,
                reasons: reasons.collect(),
            }
        }))
    }
}

#[cfg(test)]
mod tests {
    use alloy_sol_types::{Revert, SolError};

    use super::*;
    use crate::sequence::samples::catalog;

    #[test]
    fn long_messages_are_one_reason_and_short_ones_differ() {
        let catalog = catalog(&[("Vault", &[])]);
        let function = catalog.all().next().unwrap().0;
        let mut tally = Tally { rows: vec![Row::default()], ..Tally::default() };
        let long = "x".repeat(2 * MAX_OUTPUT);
        for message in [&long, &long, &long, "26", "26", "27"] {
            let outcome = Outcome {
                status: Status::Revert,
                output: Revert::from(message).abi_encode().into(),
                gas_used: 0,
                work: 0,
                site: Site::default(),
                starved: false,
                assertion: None,
            };
            if tally.count(function, &outcome) {
                tally.add_reason(function, &outcome, Path::default());
            }
        }
        let reasons = &tally.into_stats(&catalog)[0].reasons;
        assert_eq!(Vec::from_iter(reasons.iter().map(|it| it.count)), [3, 2, 1]);
    }
}
