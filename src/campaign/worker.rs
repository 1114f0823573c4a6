//! One thread of a campaign: it replays imports, performs stages, passes on what they discover,
//! and shrinks.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Error, Result};

use super::hooks::Draft;
use super::shared::{Campaign, Message, Shared, Work, WorkerSummary};
use super::{Observations, stall};
use crate::chain::Interrupted;
use crate::cluster::Note;
use crate::corpus::Corpus;
use crate::feedback::Novelty;
use crate::harness::{call_hook, catch_panic, unless_interrupted};
use crate::mutators::Generator;
use crate::providers::SequenceEnd;
use crate::sequence::Step;
use crate::stages::{
    AuditStage, CallBudget, Discoveries, EarlyStage, FuzzState, LimitReached, RunOptions, Stages,
    WayStage,
};
use crate::triage::Triage;

/// The memory for the corpora of all workers together, and the least for one.
const CORPUS_BYTES: usize = 96 << 20;
const MIN_CORPUS_BYTES: usize = 32 << 20;
/// While fuzzing goes on, it does this much work for each unit that shrinking does.
const FUZZING_PER_SHRINKING: u64 = 3;
/// Once every test has failed, fuzzing ends when it has found nothing for as many calls as came
/// before its last find, and for this many more.
const FRUITLESS_CALLS: u64 = 20_000;
/// Up to this limit on calls, code that each call runs once is not worth compiling.
const SHORT_CAMPAIGN: u64 = 1024;

struct Worker<'a> {
    index: usize,
    shared: &'a Shared<'a>,
    state: FuzzState,
    stages: Stages,
    audit: AuditStage,
    ways: WayStage,
    triage: Triage<'a>,
    /// How many of the shared corpus's finds the worker has seen.
    finds_seen: usize,
}

/// Where a sequence came from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Fuzzed,
    /// It was there before the campaign began.
    Saved,
    OtherNode,
    OtherWorker,
}

/// Runs a worker to its end, or the work that is to be done `instead` of fuzzing. An error or a
/// panic ends the campaign, and loses nothing.
pub(super) fn run(index: usize, shared: &Shared, instead: Option<&Work>) {
    let mut summary = WorkerSummary::default();
    let fuzzed = unless_interrupted(|| {
        let Some(work) = instead else { return Worker::new(index, shared)?.fuzz(&mut summary) };
        work(shared, &mut summary)
    });
    if let Err(error) = fuzzed {
        shared.triage.phases.fuzzing.cancel();
        shared.send(Message::Error(error));
    }
    shared.fuzzing_micros.fetch_max(shared.triage.started.elapsed().as_micros() as u64, Relaxed);
    let is_last = shared.fuzzing_workers.fetch_sub(1, Relaxed) == 1;
    // A panic may have left the executors of the worker's own triage in the middle of a call.
    let mut triage = Triage::new(&shared.triage);
    if is_last {
        triage.queue_optima();
    }
    if let Err(error) = unless_interrupted(|| triage.shrink_all(shared.totals.stats().calls)) {
        shared.send(Message::Error(error));
    }
    shared.exchange.iter().for_each(|exchange| drop(exchange.send(Note::WorkerEnded)));
    shared.send(Message::WorkerDestroyed(index, summary));
}

impl<'a> Worker<'a> {
    fn new(index: usize, shared: &'a Shared) -> Result<Self> {
        let Campaign { harness, techniques, .. } = &shared.campaign;
        let settings = &harness.settings.campaign;
        let seed = settings.seed.wrapping_add((index as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15));
        let mut executor = shared.triage.executors.start_worker(&shared.triage.phases.fuzzing)?;
        if (1..=SHORT_CAMPAIGN).contains(&shared.campaign.call_limit) {
            executor.chain().expect_short_life();
        }
        let state = FuzzState::new(
            executor,
            Generator::new(harness.clone(), shared.triage.constants.clone(), *techniques, seed),
            Corpus::new((CORPUS_BYTES / settings.workers).max(MIN_CORPUS_BYTES), settings.prune),
            CallBudget::new(shared.totals.clone()),
        );
        shared.send(Message::WorkerCreated(index));
        let (stages, audit, triage) =
            (Stages::new(&state), AuditStage::new(seed), Triage::new(&shared.triage));
        Ok(Self {
            index,
            shared,
            state,
            stages,
            audit,
            ways: WayStage::default(),
            triage,
            finds_seen: 0,
        })
    }

    fn fuzz(mut self, summary: &mut WorkerSummary) -> Result<()> {
        let ended =
            catch_panic(|| self.fuzz_until_stopped()).or_else(|error| self.check_end(error));
        // The sequence that was cut short may have found something.
        let passed_on = unless_interrupted(|| self.pass_on(Origin::Fuzzed));
        summary.evaluated = self.state.executor.evaluated().to_vec();
        summary.observations = Observations::of(&mut self.state);
        summary.functions = std::mem::take(&mut self.state.functions);
        ended.and(passed_on)
    }

    fn fuzz_until_stopped(&mut self) -> Result<()> {
        let shared = self.shared;
        self.state.restart();
        self.state.finish(SequenceEnd::CutShort, RunOptions::FUZZ)?;
        self.pass_on(Origin::Fuzzed)?;
        self.replay_saved()?;
        if shared.campaign.harness.callables.is_empty() {
            return self.only_wait();
        }
        loop {
            self.catch_up()?;
            if self.is_done() {
                return Ok(());
            }
            match self.search() {
                Err(error)
                    if error.is::<LimitReached>()
                        && self.stages.perform_owed_run(&mut self.state)? => {}
                searched => searched?,
            }
            self.pass_on(Origin::Fuzzed)?;
            self.audit.perform(&mut self.state)?;
            let shrinking_share = self.state.work / FUZZING_PER_SHRINKING;
            while shared.triage.registry.has_jobs()
                && self.triage.work < shrinking_share
                && !self.is_done()
            {
                self.triage.shrink_a_while(shared.totals.stats().calls)?;
            }
        }
    }

    /// Replays the saved failures, and then the saved corpus with fresh calls in between. Guided
    /// fuzzing waits until every worker has done so.
    fn replay_saved(&mut self) -> Result<()> {
        let mut early = EarlyStage::default();
        while let Some(end) = self.replay_import(Origin::Saved)? {
            if end == SequenceEnd::CutShort && !self.is_done() {
                early.perform(&mut self.state).and(self.pass_on(Origin::Fuzzed))?;
            }
        }
        while self.catch_up()? > 0 && !self.is_done() {
            std::thread::sleep(Duration::from_millis(1));
        }
        early.finish(&mut self.state).and(self.pass_on(Origin::Fuzzed))
    }

    /// Replays the next sequence from disk or from another node, if one waits. Returns its end.
    fn replay_import(&mut self, origin: Origin) -> Result<Option<SequenceEnd>> {
        let corpus = &self.shared.triage.corpus;
        let Some((end, steps)) = corpus.next_import() else { return Ok(None) };
        let replayed = self.state.run_whole(steps, end, RunOptions::REPLAY);
        let passed_on = self.pass_on(origin);
        corpus.pending.fetch_sub(1, Relaxed);
        replayed.and(passed_on).map(|()| Some(end))
    }

    /// Runs the sequence hook's next sequence, or else a stage.
    fn search(&mut self) -> Result<()> {
        if self.run_hooked_sequence()?
            || self.ways.perform(&mut self.state, &self.shared.triage.registry)?
        {
            return Ok(());
        }
        self.stages.perform(&mut self.state)
    }

    /// With nothing to call, only time can break a property.
    fn only_wait(&mut self) -> Result<()> {
        if self.index == 0 {
            tracing::warn!(
                "nothing can be called, so tests are only checked at the start and after waits"
            );
        }
        let length = self.shared.campaign.harness.settings.calls.sequence_length;
        let waits = (0..length).map(|_| Step::NoCall(self.state.generator.wait())).collect();
        self.state.run_whole(waits, SequenceEnd::Complete, RunOptions::FUZZ)
    }

    /// An interrupt is an ordinary end, unless it found a transaction stalled.
    fn check_end(&mut self, error: Error) -> Result<()> {
        if !error.is::<Interrupted>() {
            return Err(error);
        }
        let elapsed = self.shared.triage.started.elapsed();
        stall::diagnose(&error, &mut self.state, elapsed).map_or(Ok(()), Err)
    }

    fn is_done(&self) -> bool {
        let Shared { campaign, triage, last_coverage, .. } = self.shared;
        let is_fruitless = || {
            let last_find =
                last_coverage.load(Relaxed).max(triage.registry.last_failure.load(Relaxed));
            self.state.budget.campaign_calls() > 2 * last_find + FRUITLESS_CALLS
        };
        let may_stop = campaign.harness.settings.campaign.stop_when_all_failed;
        triage.phases.fuzzing.is_cancelled()
            || (may_stop && triage.registry.all_failed.load(Relaxed) && is_fruitless())
    }

    /// Replays what came from disk, from other nodes and from other workers. Returns how many
    /// imports other workers are still replaying.
    fn catch_up(&mut self) -> Result<usize> {
        let corpus = &self.shared.triage.corpus;
        while self.replay_import(Origin::OtherNode)?.is_some() {}
        let pending = corpus.pending.load(Relaxed);
        while let Some((worker, testcase)) = corpus.next_find(&mut self.finds_seen) {
            if worker != self.index {
                self.state.adopt(&testcase.upgrade()).and(self.pass_on(Origin::OtherWorker))?;
            }
        }
        Ok(pending)
    }

    /// Runs the sequence hook's next sequence. Returns whether there was one.
    fn run_hooked_sequence(&mut self) -> Result<bool> {
        let Some(hook) = &self.shared.campaign.hooks.sequences else { return Ok(false) };
        let FuzzState { generator, corpus, .. } = &mut self.state;
        let mut draft = Draft { harness: &self.shared.campaign.harness, generator, corpus };
        let steps = call_hook("a sequence hook", || hook(&mut draft))?;
        // A sequence without calls would never use up the limit.
        let steps = steps.filter(|steps| steps.iter().any(|step| step.call().is_some()));
        let Some(steps) = steps else { return Ok(false) };
        self.state.run_whole(steps, SequenceEnd::Complete, RunOptions::FUZZ).map(|()| true)
    }

    /// Hands the last sequence's discoveries to the other workers, the coordinator and the triage.
    fn pass_on(&mut self, origin: Origin) -> Result<()> {
        let (shared, registry) = (self.shared, &self.shared.triage.registry);
        let Discoveries { mut failures, values, testcases } =
            std::mem::take(&mut self.state.discoveries);
        if origin == Origin::Saved {
            failures.iter_mut().for_each(|failure| failure.at_call = 0);
        }
        if !testcases.is_empty() {
            let (edges, chain) =
                (self.state.feedbacks.edges.take_new(), self.state.executor.chain());
            shared.totals.edges.lock().extend(edges.into_iter().map(|edge| chain.edge_name(edge)));
        }
        for new in testcases {
            if new.novelty > Novelty::None && origin != Origin::OtherWorker {
                shared.triage.corpus.publish(self.index, new.testcase.downgrade());
                shared.last_coverage.fetch_max(self.state.budget.campaign_calls(), Relaxed);
                if origin == Origin::Fuzzed {
                    shared.send(Message::Found(new.testcase.input.clone()));
                }
            }
            match origin {
                Origin::OtherWorker => self.stages.on_adopted(&mut self.state, &new),
                _ => self.stages.on_testcase(&mut self.state, &new),
            }
        }
        values
            .into_iter()
            .for_each(|(test, value, sequence)| registry.offer_value(test, value, sequence));

        let seen =
            Vec::from_iter(failures.iter().map(|it| (it.failure.test, it.failure.signature)));
        let examined = self.triage.examine_all(failures);
        for (test, signature) in seen {
            if registry.is_known(test, signature) {
                self.state.executor.filter().mute(test, signature);
            } else if self.triage.has_given_up_on(test, signature) {
                self.state.executor.filter().mute_if_out_of_gas(test, signature);
            }
        }
        examined
    }
}
