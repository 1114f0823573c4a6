//! Replays deployments and corpora with the tracer, so that fuzzing pays nothing for reports.

use std::collections::{HashMap, HashSet};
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
const THOROUGH_GAS: u64 = 10_000_000;

/// What replaying the sequences of one campaign showed.
#[derive(Default)]
pub(in crate::report) struct CorpusReplay<'a> {
    pub blocks: BlockHits,
    /// For each example of a revert: the blocks of its last step.
    pub examples: HashMap<&'a [Step], BlockHits>,
    /// Some step moved the block's time.
    pub moved_time: bool,
    /// Some step moved the block's number.
    pub moved_number: bool,
}

pub(in crate::report) fn add_blocks(all: &mut BlockHits, more: &BlockHits) {
    more.iter().for_each(|(block, hits)| *all.entry(*block).or_default() += *hits);
}

/// The blocks that the suites' deployments run.
pub(super) fn deployments(cx: &ReplayContext, suites: &[SuiteResults]) -> Result<Vec<BlockHits>> {
    let deployments =
        suites.iter().unique_by(|suite| Arc::as_ptr(&suite.harness.setup)).collect_vec();
    let deployed = deployments.par_iter().map(|suite| {
        let mut all = BlockHits::default();
        cx.redeploy(&suite.harness, Chain::count_blocks, |chain| {
            add_blocks(&mut all, &chain.take_block_hits());
        })?;
        Ok(all)
    });
    deployed.collect()
}

impl<'a> CorpusReplay<'a> {
    pub fn new(cx: &ReplayContext, suite: &'a SuiteResults) -> Result<Self> {
        let (sequences, examples) = (sequences(suite), examples(suite).collect());
        let parts =
            sequences.par_chunks(sequences.len().div_ceil(MAX_TASKS).max(MIN_SEQUENCES_PER_TASK));
        let thorough_gas = THOROUGH_GAS / parts.len() as u64;
        let replays = parts.map(|part| replay(cx, suite, part, &examples, thorough_gas));
        replays.try_reduce(Self::default, |mut all, more| {
            add_blocks(&mut all.blocks, &more.blocks);
            all.examples.extend(more.examples);
            all.moved_time |= more.moved_time;
            all.moved_number |= more.moved_number;
            Ok(all)
        })
    }
}

fn examples(suite: &SuiteResults) -> impl Iterator<Item = &[Step]> {
    let reasons = suite.functions.iter().flat_map(|it| [&it.reasons, &it.swallowed_reasons]);
    reasons.flatten().map(|it| &it.example[..])
}

/// Every sequence that a campaign kept, sorted so that neighbours share the longest prefixes.
fn sequences(suite: &SuiteResults) -> Vec<&[Step]> {
    let failures = suite.tests.iter().flat_map(|test| &test.failures).map(|it| &it.sequence);
    let optima = suite.tests.iter().flat_map(|test| &test.best).map(|(_, sequence)| sequence);
    let all = suite.corpus.iter().chain(failures).chain(optima).map(Vec::as_slice);
    let mut all = all.chain(examples(suite)).chain([&[][..]]).collect_vec();
    let catalog = &suite.harness.build.catalog;
    all.sort_by(|a, b| match a.iter().zip(*b).find(|(a, b)| a != b) {
        Some((a, b)) => compare_steps(catalog, a, b),
        None => a.len().cmp(&b.len()),
    });
    all.dedup();
    all
}

fn replay<'a>(
    cx: &ReplayContext,
    suite: &SuiteResults,
    sequences: &[&'a [Step]],
    examples: &HashSet<&[Step]>,
    thorough_gas: u64,
) -> Result<CorpusReplay<'a>> {
    let mut executor = cx.executor(&suite.harness)?;
    let (mut traced_gas, mut seen) = (0, CorpusReplay::default());
    let (time, number) = (executor.chain().timestamp(), executor.chain().block_number());
    executor.chain().count_blocks(cx.source_maps.clone());
    let (mut previous, mut positions) = (&[][..], vec![Position::default()]);
    for &sequence in sequences {
        let shared = previous.iter().zip(sequence).take_while(|(a, b)| a == b).count();
        positions.truncate(shared + 1);
        executor.revert_to(positions[shared]);
        // Each branch that a campaign took is in the last step of some corpus entry, so earlier
        // steps may run untraced, which is many times faster.
        let is_example = examples.contains(sequence);
        let mut pause_before = |executor: &mut Executor, at: usize, traced_gas| {
            if is_example && at + 1 == sequence.len() {
                add_blocks(&mut seen.blocks, &executor.chain().take_block_hits());
            }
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
            seen.moved_time |= executor.chain().timestamp() != time;
            seen.moved_number |= executor.chain().block_number() != number;
            paused = pause_before(executor, at + 1, traced_gas).is_some();
            Ok(())
        })?;
        if is_example {
            let blocks = executor.chain().take_block_hits();
            add_blocks(&mut seen.blocks, &blocks);
            seen.examples.insert(sequence, blocks);
        }
        // Only the tests that read something which has changed are evaluated again.
        cx.limits.timed(|| executor.check())?;
        cx.limits.timed(|| executor.finish(SequenceEnd::FullRun))?;
        executor.findings();
        previous = sequence;
    }
    add_blocks(&mut seen.blocks, &executor.chain().take_block_hits());
    Ok(seen)
}
