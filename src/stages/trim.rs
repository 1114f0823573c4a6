//! Deletes the steps of a testcase that its last call does not need, as AFL trims an input.
//!
//! A testcase inherits every step of the one that it grew from. Untrimmed, deep testcases would have
//! no room left for more calls, and one harmful call, such as a pause, would spoil all descendants.

use alloy_primitives::map::HashSet;
use anyhow::Result;
use itertools::Itertools;

use super::dry_run::{DryRun, changed_cells};
use super::{FuzzState, RunOptions};
use crate::chain::{CellKind, Location};
use crate::feedback::{Feature, WantedCellFeedback, bucket};
use crate::mutators::Technique;
use crate::sequence::Step;

/// Trimming takes at most one part in this many of a worker's effort.
const SHARE: u64 = 6;
/// A testcase gets this many calls for each of its steps.
const CALLS_PER_STEP: usize = 16;

#[derive(Default)]
pub(super) struct TrimStage {
    spent: u64,
}

/// What a call did, which trimming preserves.
struct Path {
    reverted: bool,
    /// Each edge with the bucket of its count, in the order of first hits.
    edges: Vec<(u32, u8)>,
    /// The features of the cells that the call changed. Most are of no interest.
    writes: Vec<Feature>,
}

impl Path {
    /// Whether `other` has the same edges, and at least the same writes.
    fn is_kept_by(&self, other: &Self) -> bool {
        (self.reverted, &self.edges) == (other.reverted, &other.edges)
            && self.writes.iter().all(|write| other.writes.contains(write))
    }
}

impl TrimStage {
    /// Trims a testcase, if the stage's share allows. Returns whether it did.
    pub fn perform(&mut self, state: &mut FuzzState) -> Result<bool> {
        if !state.has(Technique::Trimming) || self.spent * SHARE > state.effort {
            return Ok(false);
        }
        let Some((index, testcase)) = state.corpus.next_untrimmed() else { return Ok(false) };
        let (effort, input) = (state.effort, &testcase.input);
        state.resume(&testcase, RunOptions::FUZZ)?;
        let mut path = path_after(state, &[], &input.last)?;
        path.writes.retain(|&write| state.corpus.features_of(index, input).contains(&write));
        // Edges that only the tests took stay with the whole sequence.
        let taken = HashSet::<u32>::from_iter(path.edges.iter().map(|it| it.0));
        let is_preserved = |feature: &Feature| match feature {
            Feature::Edge { edge, .. } | Feature::Count { edge, .. } => taken.contains(edge),
            Feature::Write { .. } => path.writes.contains(feature),
            other => other.survives_trimming(),
        };
        if state.corpus.features_of(index, input).any(|it| is_preserved(&it)) {
            let steps = shorten(state, input.prefix.to_vec(), &input.last, &path)?;
            if steps.len() < input.prefix.len() {
                state.run(&steps, RunOptions::FUZZ)?;
                let features =
                    Vec::from_iter(state.corpus.features_of(index, input).filter(is_preserved));
                state.feedbacks.grant(&features, state.len() + 1);
                state.evaluate(&input.last, RunOptions::REPLAY)?;
                features.first().inspect(|it| state.corpus.mark_trimmed(**it));
            }
        }
        self.spent += state.effort - effort;
        Ok(true)
    }
}

/// The path of `last` if `steps` and `last` were to follow the present sequence.
fn path_after(state: &mut FuzzState, steps: &[Step], last: &Step) -> Result<Path> {
    let mut run = DryRun::new(state);
    steps.iter().try_for_each(|step| run.step(step, true, |_, _| ()))?;
    let path = run.step(last, false, |chain, execution| Path {
        reverted: execution.reverted(),
        edges: chain.observers().edges().map(|(edge, count)| (edge, bucket(count))).collect(),
        writes: changed_cells(chain, execution.before)
            .map(|(it, _)| WantedCellFeedback::feature(&it))
            .collect(),
    })?;
    run.end().map(|()| path)
}

/// `steps` without some that `last` does not need in order to take `path`.
fn shorten(state: &mut FuzzState, steps: Vec<Step>, last: &Step, path: &Path) -> Result<Vec<Step>> {
    state.restart();
    if path.is_kept_by(&path_after(state, &[], last)?) {
        return Ok(Vec::new());
    }
    let needed = dependencies(state, &steps, last)?;
    let calls = steps.iter().zip(&needed).filter(|it| *it.1).map(|it| it.0.clone()).collect_vec();
    if path.is_kept_by(&path_after(state, &calls, last)?) {
        return delete_runs(state, calls, last, path);
    }
    // The path depends on the time, so the other steps leave their waits.
    let with_waits = steps.iter().zip(needed).filter_map(|(step, is_needed)| match is_needed {
        true => Some(step.clone()),
        false => (!step.delay().is_zero()).then(|| Step::NoCall(step.delay())),
    });
    let with_waits = with_waits.collect_vec();
    let is_enough = path.is_kept_by(&path_after(state, &with_waits, last)?);
    delete_runs(state, if is_enough { with_waits } else { steps }, last, path)
}

/// For each step, whether it wrote a cell that `last` reads, directly or through later steps. One
/// run so rules out most steps, each of which [`delete_runs`] would need several runs for.
fn dependencies(state: &mut FuzzState, steps: &[Step], last: &Step) -> Result<Vec<bool>> {
    let mut run = DryRun::new(state);
    let accesses = steps.iter().chain([last]).map(|step| {
        run.step(step, true, |chain, execution| {
            let lasts = |cell: &Location| !matches!(cell.kind, CellKind::Env | CellKind::Transient);
            let reads = chain.reads().filter(|cell| execution.outcome.is_some() && lasts(cell));
            let writes = changed_cells(chain, execution.before).map(|(cell, _)| cell).filter(lasts);
            (reads.collect_vec(), writes.collect_vec())
        })
    });
    let mut accesses: Vec<_> = accesses.try_collect()?;
    run.end()?;
    let mut read = HashSet::<Location>::from_iter(accesses.pop().unwrap_or_default().0);
    let mut needed = vec![false; steps.len()];
    for (is_needed, (reads, writes)) in needed.iter_mut().zip(accesses).rev() {
        *is_needed = writes.iter().any(|cell| read.contains(cell));
        if *is_needed {
            read.extend(reads);
        }
    }
    Ok(needed)
}

/// Deletes ever shorter runs of `steps`, where `last` then still takes `path`.
fn delete_runs(
    state: &mut FuzzState,
    mut steps: Vec<Step>,
    last: &Step,
    path: &Path,
) -> Result<Vec<Step>> {
    let (mut size, mut calls_left) = (steps.len(), CALLS_PER_STEP * steps.len());
    while size > 1 {
        size = size.min(steps.len()).div_ceil(2);
        state.restart();
        let mut at = 0;
        while at < steps.len() {
            let end = steps.len().min(at + size);
            let Some(left) = calls_left.checked_sub(steps.len() - at) else { return Ok(steps) };
            calls_left = left;
            if path.is_kept_by(&path_after(state, &steps[end..], last)?) {
                steps.drain(at..end);
                continue;
            }
            steps[at..end].iter().try_for_each(|it| state.push(it.clone(), RunOptions::FUZZ))?;
            at = end;
        }
    }
    Ok(steps)
}
