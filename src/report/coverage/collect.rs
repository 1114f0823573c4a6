//! Replays deployments and corpora with the tracer, so that fuzzing pays nothing for reports.

use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;

use crate::campaign::SuiteResults;
use crate::chain::{BlockHits, Chain};
use crate::executor::{Executor, Position};
use crate::providers::SequenceEnd;
use crate::report::ReplayContext;
use crate::sequence::{Step, compare_steps};

/// The fewest sequences per parallel task, and the most tasks per suite. Each task starts a chain
/// and evaluates every test, so hit counts would vary if these followed the number of threads.
const MIN_SEQUENCES_PER_TASK: usize = 64;
const MAX_TASKS: usize = 8;
/// After tracing this much gas of a suite, its tasks trace only the steps that can add coverage.
const THOROUGH_GAS: u64 = 200_000_000;

fn merge(mut all: BlockHits, more: BlockHits) -> BlockHits {
    more.into_iter().for_each(|(block, hits)| *all.entry(block).or_default() += hits);
    all
}

pub(super) fn blocks(cx: &ReplayContext, suites: &[SuiteResults]) -> Result<BlockHits> {
    if let Some(limit) = cx.limits.coverage {
        cx.limits.token.cancel_after(limit);
    }
    let deployments =
        suites.iter().unique_by(|suite| Arc::as_ptr(&suite.harness.setup)).collect_vec();
    let deployed = deployments.par_iter().map(|suite| {
        let mut all = BlockHits::default();
        cx.redeploy(&suite.harness, Chain::count_blocks, |chain| {
            all = merge(std::mem::take(&mut all), chain.take_block_hits());
        })?;
        Ok(all)
    });
    let sequences = suites.iter().map(sequences).collect_vec();
    let fuzzed = suites.par_iter().zip(&sequences).flat_map(|(suite, sequences)| {
        let parts =
            sequences.par_chunks(sequences.len().div_ceil(MAX_TASKS).max(MIN_SEQUENCES_PER_TASK));
        let thorough_gas = THOROUGH_GAS / parts.len() as u64;
        parts.map(move |part| replay(cx, suite, part, thorough_gas))
    });
    deployed.chain(fuzzed).try_reduce(BlockHits::default, |all, more| Ok(merge(all, more)))
}

/// Every sequence that a campaign kept, sorted so that neighbours share the longest prefixes.
fn sequences(suite: &SuiteResults) -> Vec<&[Step]> {
    let failures = suite.tests.iter().flat_map(|test| &test.failures).map(|it| &it.sequence);
    let optima = suite.tests.iter().flat_map(|test| &test.best).map(|(_, sequence)| sequence);
    let reverts = suite.functions.iter().flat_map(|it| &it.reasons).map(|it| &it.example);
    let all = suite.corpus.iter().chain(failures).chain(optima).chain(reverts);
    let mut all = all.map(Vec::as_slice).chain([&[][..]]).collect_vec();
    let catalog = &suite.harness.build.catalog;
    all.sort_by(|a, b| match a.iter().zip(*b).find(|(a, b)| a != b) {
        Some((a, b)) => compare_steps(catalog, a, b),
        None => a.len().cmp(&b.len()),
    });
    all.dedup();
    all
}

fn replay(
    cx: &ReplayContext,
    suite: &SuiteResults,
    sequences: &[&[Step]],
    thorough_gas: u64,
) -> Result<BlockHits> {
    let mut executor = cx.executor(&suite.harness)?;
    let mut traced_gas = 0;
    executor.chain().count_blocks(cx.source_maps.clone());
    let (mut previous, mut positions) = (&[][..], vec![Position::default()]);
    for &sequence in sequences {
        let shared = previous.iter().zip(sequence).take_while(|(a, b)| a == b).count();
        positions.truncate(shared + 1);
        executor.revert_to(positions[shared]);
        // Each branch that a campaign took is in the last step of some corpus entry, so earlier
        // steps may run untraced, which is many times faster.
        let pause_before = |executor: &mut Executor, at: usize, traced_gas| {
            let is_known = at + 1 < sequence.len() && !suite.corpus.is_empty();
            (is_known && traced_gas > thorough_gas).then(|| executor.chain().pause_inspector(true))
        };
        let mut paused = pause_before(&mut executor, shared, traced_gas).is_some();
        cx.limits.run(&mut executor, &sequence[shared..], |executor, index, execution| {
            let at = shared + index;
            if paused {
                executor.chain().pause_inspector(false);
                // No campaign counts a constructor's branches, so a creation must be traced.
                if execution.outcome.is_some() && !executor.chain().created().is_empty() {
                    executor.revert_to(positions[at]);
                    traced_gas += cx.limits.timed(|| executor.execute(&sequence[at]))?.work();
                }
            } else {
                traced_gas += execution.work();
            }
            positions.push(executor.position());
            paused = pause_before(executor, at + 1, traced_gas).is_some();
            Ok(())
        })?;
        // Only the tests that read something which has changed are evaluated again.
        cx.limits.timed(|| executor.check())?;
        cx.limits.timed(|| executor.finish(SequenceEnd::FullRun))?;
        executor.findings();
        previous = sequence;
    }
    Ok(executor.chain().take_block_hits())
}
