//! Runs a step to see what it hashes and writes.

use alloy_primitives::U256;
use anyhow::Result;

use crate::chain::{HashTrace, Location};
use crate::sequence::Step;
use crate::stages::FuzzState;

/// A traced branch is interpreted, and takes about as long as this many others.
const TRACED_BRANCH_EFFORT: u64 = 4;
/// What a trace costs apart from its branches.
const TRACE_EFFORT: u64 = 100;

#[derive(Default)]
pub(super) struct TracedStep {
    pub hashes: HashTrace,
    /// The cells that the call wrote, with their new values.
    pub writes: Vec<(Location, U256)>,
    pub reverted: bool,
}

/// Traces `step` from the present state. The step is undone, and neither judged nor counted.
pub(super) fn trace(state: &mut FuzzState, step: &Step) -> Result<TracedStep> {
    if step.call().is_none() {
        return Ok(TracedStep::default());
    }
    let FuzzState { executor, budget, effort, work, .. } = state;
    let start = executor.position();
    budget.begin_step();
    executor.chain().observers().log_none();
    executor.chain().trace_hashes();
    let execution = executor.execute(step);
    let hashes = executor.chain().take_hash_trace();
    executor.findings();
    let execution = execution?;
    *work += execution.work();

    let chain = executor.chain();
    let writes = chain.writes_since(execution.before).map(|(at, _, new)| (at, new)).collect();
    let branches: u64 = chain.observers().edges().map(|(_, count)| u64::from(count)).sum();
    *effort += TRACE_EFFORT + TRACED_BRANCH_EFFORT * branches;
    chain.observers().clear();
    executor.revert_to(start);
    Ok(TracedStep { hashes, writes, reverted: execution.reverted() })
}
