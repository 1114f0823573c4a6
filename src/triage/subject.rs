//! Runs the shrinker's candidates on a real chain.

use std::hash::BuildHasher;

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{Address, U256};
use anyhow::{Error, Result};
use itertools::Itertools;

use super::{FunctionSet, TriageContext};
use crate::chain::{Chain, Relation};
use crate::executor::{Executor, Position, Signatures};
use crate::harness::TestId;
use crate::mutators::word_at;
use crate::providers::{Failure, FailureSignature, Finding, SequenceEnd};
use crate::sequence::{Call, Function, Step, within_limits};
use crate::shrink::{Score, ScoredStep, StepFootprint, Subject};

/// The most words of one piece of output to offer as ids.
const OUTPUT_WORDS: usize = 8;
/// The most hashes of one call to offer as ids.
const HASHES: usize = 256;
/// The most corpus calls to offer.
const CORPUS_CALLS: usize = 48;

/// What a candidate must still show.
pub(super) struct Goal {
    pub test: TestId,
    /// `None` for an optimization test's value.
    pub signature: Option<FailureSignature>,
    /// Frames may run out of gas in a candidate, since they did when the failure was confirmed.
    pub out_of_gas: bool,
    /// The sequence obeys the limits on value, delays and length, so the shrunk one must too, or a
    /// later run could not replay it.
    pub limited: bool,
    /// The known ways to the failure. A candidate must lack a function of each.
    pub avoided: Vec<FunctionSet>,
}

pub(super) struct ChainSubject<'a> {
    context: &'a TriageContext<'a>,
    executor: &'a mut Executor,
    goal: &'a Goal,
    /// Each executed step, with the position before it.
    path: Vec<(Position, Step)>,
    pub signatures: Signatures,
    /// The other failures that were met, with their sequences.
    pub others: Vec<(Failure, Vec<Step>)>,
    pub error: Option<Error>,
}

impl<'a> ChainSubject<'a> {
    pub fn new(context: &'a TriageContext, executor: &'a mut Executor, goal: &'a Goal) -> Self {
        executor.filter().focus(Some(goal.test));
        executor.filter().seek(goal.signature.map(|it| (goal.test, it)));
        Self {
            context,
            executor,
            goal,
            path: Vec::new(),
            signatures: Signatures::default(),
            others: Vec::new(),
            error: None,
        }
    }

    /// Checks the test on the present state. Returns the score and the work.
    fn judge(&mut self) -> Result<(Score, u64)> {
        self.executor.chain().observers().log_none();
        let mut work = self.executor.check_all()?;
        let harness = self.context.harness();
        work += self.executor.finish(SequenceEnd::judged_by(harness, self.goal.test))?;
        self.executor.chain().observers().clear();
        let mut score = Score::Absent;
        for finding in self.executor.findings().collect_vec() {
            match finding {
                Finding::Value { test, value }
                    if (test, None) == (self.goal.test, self.goal.signature) =>
                {
                    score = Score::Value(value)
                }
                Finding::Value { .. } => {}
                Finding::Failure(it)
                    if (it.test, Some(it.signature)) == (self.goal.test, self.goal.signature) =>
                {
                    if !it.out_of_gas || self.goal.out_of_gas {
                        score = Score::Reproduced;
                    }
                }
                // A candidate is no full run, so it cannot show a new failure of `afterInvariant`.
                Finding::Failure(other) if harness.needs_full_run(other.test) => {}
                Finding::Failure(other) => {
                    let filter = self.executor.filter();
                    if other.out_of_gas {
                        filter.mute_if_out_of_gas(other.test, other.signature);
                    } else {
                        filter.mute(other.test, other.signature);
                    }
                    self.others
                        .push((other, self.path.iter().map(|(_, step)| step.clone()).collect()));
                }
            }
        }
        let steps = self.path.iter().map(|(_, step)| step);
        let limits = &harness.settings.calls;
        let is_known = |way| FunctionSet::of(steps.clone()).contains(way);
        if score != Score::Absent
            && (self.goal.limited && !within_limits(limits, steps.clone())
                || self.goal.avoided.iter().any(is_known))
        {
            score = Score::Absent;
        }
        Ok((score, work))
    }

    fn run(
        &mut self,
        step: &Step,
        mut footprint: Option<&mut StepFootprint>,
    ) -> Result<ScoredStep> {
        let start = self.executor.position();
        let step = &self.executor.signed(step, &self.signatures)?;
        self.path.push((start, Step::clone(step)));
        if footprint.is_some() {
            self.executor.chain().observers().log_all(true);
            self.executor.chain().trace_hashes();
        }
        let executed = self.executor.execute(step);
        if let Some(footprint) = &mut footprint {
            let trace = self.executor.chain().take_hash_trace();
            footprint.hashes.extend(trace.preimages.iter().map(|(hash, _)| hash).take(HASHES));
        }
        let executed = executed?;
        if let Some(footprint) = &mut footprint {
            let chain = self.executor.chain();
            footprint
                .writes
                .extend(chain.writes_since(start.checkpoint).map(|it| it.0.fingerprint()));
            if let Some(outcome) = &executed.outcome {
                note_call(chain, &outcome.output, footprint);
            }
        }
        let (score, work) = self.judge()?;
        // Only the test's own reads can be the last ones if it did any work.
        if let Some(footprint) = footprint.filter(|_| score != Score::Absent && work > 0) {
            footprint.reads.extend(self.executor.chain().reads().map(|it| it.fingerprint()));
        }
        let gas = work + executed.work();
        Ok(ScoredStep { score, no_effect: !executed.changed, gas })
    }
}

fn note_call(chain: &mut Chain, output: &[u8], footprint: &mut StepFootprint) {
    footprint.reads.extend(chain.reads().map(|location| location.fingerprint()));
    let remainders =
        chain.observers().comparisons().iter().filter(|it| it.relation == Relation::Modulo);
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
    fn restart(&mut self) -> Score {
        self.executor.reset();
        self.path.clear();
        // An interrupt may have left some behind.
        self.executor.findings().for_each(drop);
        let judged = self.judge().map_err(|error| self.error = Some(error));
        judged.map_or(Score::Absent, |(score, _)| score)
    }

    fn rewind(&mut self, depth: usize) {
        if let Some((position, _)) = self.path.drain(depth..).next() {
            self.executor.revert_to(position);
        }
    }

    fn execute(&mut self, step: &Step, footprint: Option<&mut StepFootprint>) -> ScoredStep {
        self.run(step, footprint).unwrap_or_else(|error| {
            self.error = Some(error);
            ScoredStep { score: Score::Absent, no_effect: false, gas: 0 }
        })
    }

    fn digest(&mut self, keys: &[u64]) -> u64 {
        let chain = self.executor.chain();
        let snapshot = chain.snapshot_at(chain.checkpoint());
        let cells = snapshot.cells().iter().filter(|(it, _)| keys.contains(&it.fingerprint()));
        let hasher = foldhash::quality::FixedState::default();
        cells.fold(0, |digest, cell| digest ^ hasher.hash_one(cell))
    }

    fn senders(&self) -> Vec<Address> {
        self.context.harness().senders.clone()
    }

    fn known_addresses(&self) -> Vec<Address> {
        self.context.constants.contracts.clone()
    }

    /// The call that first succeeded in each function, then later ones that added coverage.
    fn corpus_calls(&self) -> Vec<Call> {
        let inputs = self.context.corpus.inputs();
        let calls = inputs.iter().filter(|it| !it.reverted).filter_map(|it| it.last.call());
        let mut counts = vec![0; self.context.harness().build.catalog.size()];
        let ranked = calls.sorted_by_cached_key(|call| {
            counts[call.function.index()] += 1;
            counts[call.function.index()]
        });
        ranked.take(CORPUS_CALLS).cloned().collect()
    }

    fn simpler_values(&self, function: &Function, value: &DynSolValue) -> Vec<DynSolValue> {
        self.context.simpler_values.as_ref().map_or_else(Vec::new, |hook| hook(function, value))
    }

    fn interrupted(&self) -> bool {
        self.error.is_some() || self.context.phases.shrinking.is_cancelled()
    }
}
