//! A campaign of one worker that ends after a given amount of gas, and saves and shrinks nothing.

use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::{Result, bail};
use itertools::Itertools;

use crate::corpus::Corpus;
use crate::executor::{Confirmation, ExecutorFactory, confirm};
use crate::feedback::Novelty;
use crate::harness::{Harness, TestId};
use crate::mutators::{Constants, Generator, Techniques};
use crate::providers::SequenceEnd;
use crate::sequence::Step;
use crate::stages::{CallBudget, FuzzState, RunOptions, Stages, Totals};

const CORPUS_BYTES: usize = 32 << 20;
/// What a call costs apart from its code, in gas.
const CALL_WORK: u64 = 10_000;

/// Hears of a test that a sequence really fails, and says whether the search ends.
pub(super) type OnFailure<'a> = &'a mut dyn FnMut(TestId, &[Step]) -> Result<ControlFlow<()>>;

pub(super) struct Search<'a> {
    state: FuzzState,
    stages: Stages,
    /// The tests whose failures are not even confirmed.
    is_ignored: &'a dyn Fn(TestId) -> bool,
    on_failure: OnFailure<'a>,
    has_ended: bool,
    /// The replayed steps, and the stages that were performed.
    rounds: u64,
    /// The sequences that added coverage, if they are wanted.
    pub corpus: Option<Vec<Vec<Step>>>,
}

impl<'a> Search<'a> {
    pub fn new(
        harness: Arc<Harness>,
        constants: Arc<Constants>,
        techniques: Techniques,
        is_ignored: &'a dyn Fn(TestId) -> bool,
        on_failure: OnFailure<'a>,
    ) -> Result<Self> {
        let settings = &harness.settings.campaign;
        let state = FuzzState::new(
            ExecutorFactory::new(harness.clone(), &[]).without_lines().start(&Default::default())?,
            Generator::new(harness.clone(), constants, techniques, settings.seed),
            Corpus::new(CORPUS_BYTES, settings.prune),
            CallBudget::new(Arc::new(Totals::new(0, None, None))),
        );
        let stages = Stages::new(&state);
        Ok(Self {
            state,
            stages,
            is_ignored,
            on_failure,
            has_ended: false,
            rounds: 0,
            corpus: None,
        })
    }

    /// The gas that has been spent.
    pub fn spent(&self) -> u64 {
        self.state.work + (self.state.budget.campaign_calls() + self.rounds) * CALL_WORK
    }

    fn has_left(&self, work: u64) -> bool {
        !self.has_ended && self.spent() < work
    }

    /// Checks the initial state, and replays `sequences` until `work` is spent in all.
    pub fn replay<'s>(
        &mut self,
        sequences: impl Iterator<Item = &'s Vec<Step>>,
        work: u64,
    ) -> Result<()> {
        for steps in [Vec::new()].into_iter().chain(sequences.cloned()) {
            self.rounds += steps.len() as u64;
            self.state.run_whole(steps, SequenceEnd::CutShort, RunOptions::REPLAY)?;
            self.take_discoveries()?;
            if !self.has_left(work) {
                break;
            }
        }
        Ok(())
    }

    /// Fuzzes until `work` is spent in all.
    pub fn fuzz(&mut self, work: u64) -> Result<()> {
        while self.has_left(work) && !self.state.executor.harness().callables.is_empty() {
            self.rounds += 1;
            self.stages.perform(&mut self.state)?;
            self.take_discoveries()?;
        }
        Ok(())
    }

    /// The sequences that added coverage, and about as many of the other testcases. Those have larger
    /// amounts and longer histories, without which many mutants change nothing.
    pub fn into_corpus(mut self) -> Vec<Vec<Step>> {
        let FuzzState { corpus, generator, .. } = &mut self.state;
        let covering = self.corpus.unwrap_or_default();
        let samples = (0..covering.len()).filter_map(|_| corpus.sample(generator.rng()));
        let samples = samples.map(|it| it.input.steps()).collect_vec();
        covering.into_iter().chain(samples).unique().collect()
    }

    fn take_discoveries(&mut self) -> Result<()> {
        let discoveries = std::mem::take(&mut self.state.discoveries);
        for new in &discoveries.testcases {
            if let Some(corpus) = self.corpus.as_mut().filter(|_| new.novelty > Novelty::None) {
                corpus.push(new.testcase.input.steps());
            }
            self.stages.on_testcase(&mut self.state, new);
        }
        for found in discoveries.failures {
            let (executor, test, signature) =
                (&mut self.state.executor, found.failure.test, found.failure.signature);
            let is_muted = found.failure.out_of_gas && executor.filter().has_muted(test, signature);
            if (self.is_ignored)(test) {
                executor.filter().mute(test, signature);
                continue;
            } else if self.has_ended || is_muted {
                continue;
            }
            let steps = found.sequence.to_vec();
            match confirm(executor, &found.failure, &steps)? {
                Confirmation::Confirmed(_) => {
                    self.has_ended = (self.on_failure)(test, &steps)?.is_break()
                }
                Confirmation::OutOfGas(_) => executor.filter().mute_if_out_of_gas(test, signature),
                Confirmation::Vanished { volatile: true } => {
                    executor.filter().mute(test, signature)
                }
                Confirmation::Vanished { volatile: false } => bail!(
                    "internal error: a failure of {} does not repeat without shortcuts; please report this",
                    executor.harness().tests[test.0].name
                ),
            }
        }
        Ok(())
    }
}
