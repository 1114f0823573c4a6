//! One worker's counts of calls and reverts.

use std::cmp::Reverse;

use alloy_primitives::Bytes;

use crate::chain::{FrameFailure, Outcome, Site, Status};
use crate::corpus::SharedPrefix;
use crate::harness::error_message;
use crate::sequence::{Catalog, FunctionId, Step};

/// The most distinct reasons counted for one function.
const MAX_REASONS: usize = 32;
/// The most revert data kept for one reason.
const MAX_OUTPUT: usize = 1024;

/// How the calls to one function went.
#[derive(Clone, Debug)]
pub struct FunctionStats {
    /// The function.
    pub function: FunctionId,
    /// The fuzzed calls to the function.
    pub calls: u64,
    /// The calls that reverted.
    pub reverts: u64,
    /// Why calls reverted, most frequent first.
    pub reasons: Vec<RevertStats>,
    /// The calls that succeeded although a call inside them failed, as under `try`.
    pub swallowed: u64,
    /// Why those inner calls failed, most frequent first.
    pub swallowed_reasons: Vec<RevertStats>,
    /// Some call changed the state: a fuzzed or replayed one, or one in a callback.
    pub changed_state: bool,
}

impl FunctionStats {
    /// Whether no call succeeded, not even in a callback.
    pub fn never_succeeded(&self) -> bool {
        self.reverts == self.calls && !self.changed_state
    }
}

/// One reason for which a function reverted.
#[derive(Clone, Debug)]
pub struct RevertStats {
    /// How many calls reverted for this reason.
    pub count: u64,
    /// How the call ended.
    pub status: Status,
    /// The revert data of the first such call.
    pub output: Bytes,
    /// A sequence whose last step reverts so.
    pub example: Vec<Step>,
}

/// What tells one reason from another. Two reverts may follow one branch, so their errors count too.
#[derive(Clone, Copy, PartialEq)]
struct ReasonKey {
    site: Site,
    status: Status,
    /// The error's selector and the start of its message, which seldom holds a value.
    error: [u8; 12],
}

impl ReasonKey {
    fn new(site: Site, status: Status, output: &[u8]) -> Self {
        let mut error = [0; 12];
        let bytes = output.iter().take(4).chain(error_message(output).unwrap_or_default());
        error.iter_mut().zip(bytes).for_each(|(place, byte)| *place = *byte);
        Self { site, status, error }
    }
}

#[derive(Clone)]
struct Reason {
    key: ReasonKey,
    output: Bytes,
    example: SharedPrefix,
    count: u64,
}

/// Failed calls, by their reasons.
#[derive(Clone, Default)]
struct Tally {
    count: u64,
    reasons: Vec<Reason>,
}

impl Tally {
    #[inline]
    fn add(&mut self, key: ReasonKey, output: &[u8], example: impl FnOnce() -> SharedPrefix) {
        self.count += 1;
        if let Some(known) = self.reasons.iter_mut().find(|it| it.key == key) {
            known.count += 1;
        } else if self.reasons.len() < MAX_REASONS {
            let output = Bytes::copy_from_slice(&output[..output.len().min(MAX_OUTPUT)]);
            self.reasons.push(Reason { key, output, example: example(), count: 1 });
        }
    }

    fn merge(&mut self, other: Self) {
        self.count += other.count;
        for reason in other.reasons {
            match self.reasons.iter_mut().find(|it| it.key == reason.key) {
                Some(known) => known.count += reason.count,
                None => self.reasons.push(reason),
            }
        }
    }

    fn into_stats(mut self) -> Vec<RevertStats> {
        self.reasons.sort_by_key(|reason| Reverse(reason.count));
        Vec::from_iter(self.reasons.into_iter().map(|reason| RevertStats {
            count: reason.count,
            status: reason.key.status,
            output: reason.output,
            example: reason.example.to_vec(),
        }))
    }
}

#[derive(Clone, Default)]
struct FunctionRow {
    calls: u64,
    changed_state: bool,
    reverts: Tally,
    swallowed: Tally,
}

#[derive(Clone, Default)]
pub struct FunctionCounters {
    /// By function.
    rows: Vec<FunctionRow>,
    /// The calls that `vm.assume` discarded.
    pub discards: u64,
}

impl FunctionCounters {
    pub fn new(catalog: &Catalog) -> Self {
        Self { rows: vec![FunctionRow::default(); catalog.size()], discards: 0 }
    }

    /// Counts a call, in which an `inner` one may have failed. `example` gives the sequence that
    /// ends with the call, and is asked only for a new reason.
    #[inline]
    pub fn count(
        &mut self,
        function: FunctionId,
        outcome: &Outcome,
        inner: Option<&FrameFailure>,
        example: impl FnOnce() -> SharedPrefix,
    ) {
        let row = &mut self.rows[function.index()];
        row.calls += 1;
        if !outcome.succeeded() {
            self.discards += u64::from(outcome.discarded());
            let Outcome { site, status, output, .. } = outcome;
            row.reverts.add(ReasonKey::new(*site, *status, output), output, example);
        } else if let Some(FrameFailure { site, status, output }) = inner {
            row.swallowed.add(ReasonKey::new(*site, *status, output), output, example);
        }
    }

    #[inline]
    pub fn note_change(&mut self, function: FunctionId) {
        self.rows[function.index()].changed_state = true;
    }

    pub fn merge(&mut self, other: Self) {
        self.discards += other.discards;
        for (row, other) in self.rows.iter_mut().zip(other.rows) {
            row.calls += other.calls;
            row.changed_state |= other.changed_state;
            row.reverts.merge(other.reverts);
            row.swallowed.merge(other.swallowed);
        }
    }

    /// The functions that were called.
    pub fn into_stats(self, catalog: &Catalog) -> Vec<FunctionStats> {
        let rows = catalog.all().zip(self.rows).filter(|(_, row)| row.calls > 0);
        Vec::from_iter(rows.map(|((function, _), row)| FunctionStats {
            function,
            calls: row.calls,
            reverts: row.reverts.count,
            reasons: row.reverts.into_stats(),
            swallowed: row.swallowed.count,
            swallowed_reasons: row.swallowed.into_stats(),
            changed_state: row.changed_state,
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
        let mut counters = FunctionCounters::new(&catalog);
        let long = "x".repeat(2 * MAX_OUTPUT);
        for message in [&long, &long, &long, "26", "26", "27"] {
            let outcome = Outcome {
                status: Status::Revert,
                output: Revert::from(message).abi_encode().into(),
                gas_used: 0,
                work: 0,
                site: Site::default(),
                out_of_gas: false,
                assertion: None,
            };
            counters.count(function, &outcome, None, SharedPrefix::default);
        }
        let reasons = &counters.into_stats(&catalog)[0].reasons;
        assert_eq!(Vec::from_iter(reasons.iter().map(|it| it.count)), [3, 2, 1]);
    }
}
