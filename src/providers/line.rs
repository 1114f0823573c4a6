//! Finds the user's line behind a failure that was raised in shared code.
//!
//! A failure's site is the last branch before it. In `assertEq` or in solc's checked arithmetic,
//! that branch is the same for every caller, so the failing transaction is traced to find the
//! line that called.

use std::hash::BuildHasher;
use std::sync::Arc;

use alloy_primitives::Log;
use anyhow::Result;

use super::{Cause, Context, FailureSignature};
use crate::chain::{Chain, Checkpoint, Transaction};
use crate::harness::TestId;
use crate::locate::{Place, SourceMaps, blame};

/// The transaction that showed a failure, to run it again.
#[derive(Clone, Copy)]
pub(super) struct Evidence<'a> {
    pub transaction: Transaction<'a>,
    /// The state before the transaction.
    pub before: Checkpoint,
    /// The `AssertionFailed` event, if that is the failure.
    pub event: Option<&'a Log>,
    /// If a call of the attacker failed: how many of its calls began before that one.
    pub inner: Option<usize>,
}

/// What it takes to trace failing transactions.
pub(super) struct LineFinder {
    pub source_maps: Arc<SourceMaps>,
    /// Started when first needed. The campaign still reads the logs and observers of its own chain.
    pub chain: Option<Box<Chain>>,
}

/// The edges, with their hit counts, of the transactions that failed at one shared site. As in
/// AFL's deduplication of crashes, a transaction that adds none is taken for a known failure.
#[derive(Default)]
pub(super) struct FailingPaths {
    /// By edge: a bit for each hit count modulo 64. The count tells a helper's first call from its
    /// second.
    counts: Vec<u64>,
}

impl FailingPaths {
    /// Returns whether any edge or count is new.
    fn merge(&mut self, edges: impl Iterator<Item = (u32, u32)>) -> bool {
        edges.fold(false, |is_new, (edge, count)| {
            if self.counts.len() <= edge as usize {
                self.counts.resize(edge as usize + 1, 0);
            }
            let (seen, bit) = (&mut self.counts[edge as usize], 1 << (count % 64));
            is_new | (std::mem::replace(seen, *seen | bit) & bit == 0)
        })
    }
}

impl Context {
    /// `signature` with the user's line, where its site does not tell that. Gives `None` for a failure
    /// that repeats a muted one, since tracing each of those would slow the campaign many times.
    pub(super) fn with_line(
        &mut self,
        test: TestId,
        signature: FailureSignature,
        evidence: Evidence,
    ) -> Option<FailureSignature> {
        let Some(LineFinder { source_maps, .. }) = &self.lines else { return Some(signature) };
        let is_placed =
            !matches!(signature.cause, Cause::OutOfGas | Cause::NotTrue | Cause::NoRevert);
        // A failure that came with a lack of gas may never be confirmed, and is slow to trace.
        let can_wait =
            (self.out_of_gas_earlier || self.out_of_gas_now) && self.filter.focus.is_none();
        if !is_placed || can_wait || source_maps.is_own(signature.site) {
            return Some(signature);
        }
        let filter = &mut self.filter;
        let is_sought =
            filter.sought.is_some_and(|it| (it.0, it.1.without_line()) == (test, signature));
        if !is_sought
            && let Some(paths) = filter.failing_paths.get_mut(&(test, signature))
            && !paths.merge(self.chain.observers().edges())
        {
            return None;
        }
        // An interrupt during the trace must not lose the failure. Confirming it adds the line.
        let place = self.trace_to_line(signature.cause, evidence).ok().flatten();
        let hash =
            |it: Place| foldhash::quality::FixedState::default().hash_one((it.path, it.offset));
        Some(FailureSignature { line: place.map_or(0, hash), ..signature })
    }

    #[cold]
    fn trace_to_line(&mut self, cause: Cause, evidence: Evidence) -> Result<Option<Place>> {
        let Some(LineFinder { source_maps, chain }) = &mut self.lines else { return Ok(None) };
        let chain = chain.get_or_insert_with(|| {
            let mut chain = self.harness.image.start(self.token.flag());
            chain.trace_calls(source_maps.clone());
            Box::new(chain)
        });
        chain.restore(&self.chain.snapshot_at(evidence.before));
        let ran = chain.query(&evidence.transaction);
        let trace = chain.take_trace();
        chain.observers().clear();
        let reverted = !ran?.succeeded();
        let entry = match evidence.event {
            Some(event) => blame::events(&trace).find(|(_, log)| *log == event).map(|it| it.0),
            None => blame::assertion(&trace).filter(|_| cause == Cause::Assertion),
        };
        Ok(match entry {
            Some(index) => blame::entry(source_maps, &trace, index),
            None if let Some(order) = evidence.inner => {
                let failed = trace.inner_calls().nth(order);
                failed.and_then(|index| blame::revert(source_maps, &trace, index))
            }
            None if reverted && !trace.entries.is_empty() => blame::revert(source_maps, &trace, 0),
            None => None,
        })
    }
}
