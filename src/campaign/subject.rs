//! Runs the shrinker's candidates on a real chain.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{Address, U256};
use anyhow::{Error, Result};
use itertools::Itertools;

use super::full_run;
use super::shared::{Notice, Shared};
use crate::chain::{Chain, Mark, Relation};
use crate::generate::word_at;
use crate::harness::{TestId, call_hook};
use crate::providers::{End, Failure, Finding, Position, Runner, Way};
use crate::sequence::{Call, Function, Step, within_limits};
use crate::shrink::{Footprint, Outcome, Subject, Verdict};

/// The most words of one piece of output to offer as ids.
const OUTPUT_WORDS: usize = 8;
/// The most corpus calls to offer.
const CORPUS_CALLS: usize = 48;

/// What a candidate must still show.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    pub test: TestId,
    /// `None` for an optimization test's value.
    pub way: Option<Way>,
    /// Frames may run out of gas on the way, since they did when the failure was confirmed.
    pub starved: bool,
    /// The sequence obeys the limits on value, delays and length, so the shrunk one must too, or a
    /// later run could not replay it.
    pub limited: bool,
}

pub(super) struct ChainSubject<'a> {
    shared: &'a Shared,
    runner: &'a mut Runner,
    goal: Goal,
    /// Each executed step, with the position before it.
    path: Vec<(Position, Step)>,
    /// The other failures that were met, with their sequences.
    pub others: Vec<(Failure, Vec<Step>)>,
    pub error: Option<Error>,
}

impl<'a> ChainSubject<'a> {
    pub fn new(shared: &'a Shared, runner: &'a mut Runner, goal: Goal) -> Self {
        runner.focus(Some(goal.test), goal.way);
        Self { shared, runner, goal, path: Vec::new(), others: Vec::new(), error: None }
    }

    /// Checks the test on the present state. Returns the verdict and the work.
    fn judge(&mut self) -> Result<(Verdict, u64)> {
        self.runner.chain().probes().log_none();
        let mut work = self.runner.standing()?;
        let harness = &self.shared.harness;
        work += self.runner.finish(End::judged_by(harness.tests[self.goal.test.0].rule))?;
        self.runner.chain().probes().clear();
        let mut verdict = Verdict::Absent;
        for finding in self.runner.findings().collect_vec() {
            match finding {
                Finding::Value { test, value } if test == self.goal.test => {
                    verdict = Verdict::Value(value)
                }
                Finding::Value { .. } => {}
                Finding::Failure(it)
                    if (it.test, Some(it.way)) == (self.goal.test, self.goal.way) =>
                {
                    if !it.starved || self.goal.starved {
                        verdict = Verdict::Same;
                    }
                }
                // A candidate is no full run, so it cannot show a new failure of `afterInvariant`.
                Finding::Failure(other) if full_run::keeps_whole(harness, other.test) => {}
                Finding::Failure(other) => {
                    let mute = if other.starved { Runner::mute_starved } else { Runner::mute };
                    mute(self.runner, other.test, other.way);
                    self.others
                        .push((other, self.path.iter().map(|(_, step)| step.clone()).collect()));
                }
            }
        }
        let steps = self.path.iter().map(|(_, step)| step);
        if verdict != Verdict::Absent
            && self.goal.limited
            && !within_limits(&harness.settings.calls, steps)
        {
            verdict = Verdict::Absent;
        }
        Ok((verdict, work))
    }

    fn run(&mut self, step: &Step, mut footprint: Option<&mut Footprint>) -> Result<Outcome> {
        let start = self.runner.position();
        self.path.push((start, step.clone()));
        if footprint.is_some() {
            self.runner.chain().probes().log_all(true);
        }
        let executed = self.runner.execute(step)?;
        if let Some(footprint) = &mut footprint {
            note_writes(self.runner.chain(), start.mark(), footprint);
            if let Some(outcome) = &executed.outcome {
                note_call(self.runner.chain(), &outcome.output, footprint);
            }
        }
        let (verdict, work) = self.judge()?;
        // Only the test's own reads can be the last ones if it did any work.
        if let Some(footprint) = footprint.filter(|_| verdict != Verdict::Absent && work > 0) {
            footprint.reads.extend(self.runner.chain().reads().map(|it| it.fingerprint()));
        }
        let gas = work + executed.outcome.map_or(0, |outcome| outcome.work);
        Ok(Outcome { verdict, idle: !executed.changed, gas })
    }
}

fn note_writes(chain: &Chain, since: Mark, footprint: &mut Footprint) {
    footprint.writes.extend(chain.writes_since(since).map(|(location, ..)| location.fingerprint()));
}

fn note_call(chain: &mut Chain, output: &[u8], footprint: &mut Footprint) {
    footprint.reads.extend(chain.reads().map(|location| location.fingerprint()));
    let remainders =
        chain.probes().comparisons().iter().filter(|it| it.relation == Relation::Modulo);
    footprint.remainders.extend(remainders.map(|it| (it.left, it.right)));

    let outputs = &mut footprint.outputs;
    outputs.extend(chain.created().iter().map(|address| U256::from_be_slice(&address[..])));
    outputs.extend(words(output));
    for event in chain.logs().iter().take(OUTPUT_WORDS).map(|emitted| &emitted.log.data) {
        outputs.extend(event.topics().iter().skip(1).map(|topic| U256::from_be_bytes(topic.0)));
        outputs.extend(words(&event.data));
    }
}

fn words(data: &[u8]) -> impl Iterator<Item = U256> {
    (0..OUTPUT_WORDS).map_while(|index| word_at(data, 32 * index))
}

impl Subject for ChainSubject<'_> {
    fn restart(&mut self) -> Verdict {
        self.runner.reset();
        self.path.clear();
        // An interrupt may have left some behind.
        self.runner.findings().for_each(drop);
        let judged = self.judge().map_err(|error| self.error = Some(error));
        judged.map_or(Verdict::Absent, |(verdict, _)| verdict)
    }

    fn rewind(&mut self, depth: usize) {
        if let Some((position, _)) = self.path.drain(depth..).next() {
            self.runner.rewind(position);
        }
    }

    fn execute(&mut self, step: &Step, footprint: Option<&mut Footprint>) -> Outcome {
        self.run(step, footprint).unwrap_or_else(|error| {
            self.error = Some(error);
            Outcome { verdict: Verdict::Absent, idle: false, gas: 0 }
        })
    }

    fn digest(&mut self, keys: &[u64]) -> u64 {
        let chain = self.runner.chain();
        let snapshot = chain.snapshot_at(chain.mark());
        let cells = snapshot.cells().iter().filter(|(it, _)| keys.contains(&it.fingerprint()));
        let hasher = foldhash::quality::FixedState::default();
        cells.fold(0, |digest, cell| digest ^ hasher.hash_one(cell))
    }

    fn senders(&self) -> Vec<Address> {
        self.shared.harness.senders.clone()
    }

    fn known_addresses(&self) -> Vec<Address> {
        self.shared.constants.contracts.clone()
    }

    /// The call that first succeeded in each function, then later ones that added coverage.
    fn corpus_calls(&self) -> Vec<Call> {
        let mut cursor = 0;
        let finds = std::iter::from_fn(|| self.shared.finds.next(&mut cursor));
        let calls = finds
            .filter(|find| !find.seed.reverted)
            .filter_map(|find| find.seed.last.call().cloned());
        let mut counts = vec![0; self.shared.harness.build.catalog.size()];
        let ranked = calls.sorted_by_cached_key(|call| {
            counts[call.function.index()] += 1;
            counts[call.function.index()]
        });
        ranked.take(CORPUS_CALLS).collect()
    }

    fn simpler_values(&self, function: &Function, value: &DynSolValue) -> Vec<DynSolValue> {
        let Shared { hooks, value_hook_failed, .. } = self.shared;
        let hook = hooks.simpler_values.as_ref().filter(|_| !value_hook_failed.load(Relaxed));
        let Some(hook) = hook else { return Vec::new() };
        // The run ends, but what it has found is still shrunk, without the hook.
        call_hook("a value hook", || hook(function, value)).unwrap_or_else(|error| {
            value_hook_failed.store(true, Relaxed);
            self.shared.notify(Notice::Broke(error));
            Vec::new()
        })
    }

    fn interrupted(&self) -> bool {
        self.error.is_some() || self.shared.flags.shrinking.load(Relaxed)
    }
}
