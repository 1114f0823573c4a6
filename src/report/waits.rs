//! Shows the time that a reverted call moved with `warp` or `roll` as a wait.
//!
//! Only reports do this. The search and the saved files keep the call: as a wait, its time could be
//! repeated or moved to where the handler would refuse it, and would outlast a fix of the handler.

use std::sync::Arc;

use alloy_primitives::U256;
use anyhow::Result;
use itertools::Itertools;

use super::ReplayContext;
use crate::chain::Chain;
use crate::executor::Execution;
use crate::harness::{Harness, Rule, TestId};
use crate::sequence::{Delay, Step};
use crate::triage::Reproducer;

impl ReplayContext {
    /// A failure of `test` as reports show it.
    pub(super) fn shown(
        &self,
        harness: &Arc<Harness>,
        test: TestId,
        of: &Reproducer,
    ) -> Reproducer {
        let mut shown = of.clone();
        for steps in shown.worst.iter_mut().map(|it| &mut it.sequence).chain([&mut shown.sequence])
        {
            *steps = self.with_waits(harness, test, steps);
        }
        shown
    }

    /// `steps`, with a wait for each reverted call that left nothing but a later time. They lead to
    /// the same state. If the replay fails, they are left as they are.
    fn with_waits(&self, harness: &Arc<Harness>, test: TestId, steps: &[Step]) -> Vec<Step> {
        let test = &harness.tests[test.0];
        // An assertion test judges the last call, and a custom test may judge any.
        let judged_calls = usize::from(test.judges_calls());
        let (earlier, judged) = steps.split_at(steps.len().saturating_sub(judged_calls));
        let may_have_any = harness.settings.rules().reverted_calls_keep_clock
            && test.rule != Rule::Custom
            && !earlier.is_empty();
        match may_have_any.then(|| self.replace_reverted(harness, earlier)) {
            Some(Ok(shown)) if shown != earlier => {
                shown.into_iter().coalesce(join_waits).chain(judged.iter().cloned()).collect()
            }
            _ => steps.to_vec(),
        }
    }

    fn replace_reverted(&self, harness: &Arc<Harness>, steps: &[Step]) -> Result<Vec<Step>> {
        let (mut executor, mut shown) = (self.executor(harness)?, steps.to_vec());
        let mut earlier = clock(executor.chain());
        self.limits.run(&mut executor, steps, |executor, index, execution| {
            let chain = executor.chain();
            if let Some(wait) = as_wait(chain, &execution, earlier, steps[index].delay()) {
                shown[index] = Step::NoCall(wait);
            }
            earlier = clock(chain);
            Ok(())
        })?;
        Ok(shown)
    }
}

fn clock(chain: &Chain) -> [U256; 2] {
    [chain.timestamp(), chain.block_number()]
}

/// The wait that does all that a reverted step did, given the clock before the step's `delay`.
/// There is none if the call turned the clock back, or drew a random number.
fn as_wait(
    chain: &Chain,
    execution: &Execution,
    earlier: [U256; 2],
    delay: Delay,
) -> Option<Delay> {
    let now = clock(chain);
    let since = |field: usize| u64::try_from(now[field].checked_sub(earlier[field])?).ok();
    let wait = Delay { seconds: since(0)?, blocks: since(1)? };
    let moved =
        usize::from(wait.seconds != delay.seconds) + usize::from(wait.blocks != delay.blocks);
    let written = chain.writes_since(execution.before).filter(|(_, old, new)| old != new).count();
    (execution.reverted() && moved > 0 && written == moved).then_some(wait)
}

#[expect(clippy::result_large_err, reason = "the signature is that of `coalesce`")]
fn join_waits(first: Step, second: Step) -> Result<Step, (Step, Step)> {
    match (&first, &second) {
        (Step::NoCall(one), Step::NoCall(other)) => one.checked_add(*other).map(Step::NoCall),
        _ => None,
    }
    .ok_or((first, second))
}
