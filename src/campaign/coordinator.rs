//! Runs one harness's campaign. The calling thread starts the workers, saves what they find,
//! emits events, and gathers the results.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow};

use super::archive::Archive;
use super::reuse::Reusable;
use super::shared::{Campaign, Message, Shared, Work};
use super::{Event, Observations, Progress, Results, SuiteResults, worker};
use crate::cluster::{self, Server};
use crate::corpus::{CorpusDirectory, SequenceKind};
use crate::executor::ExecutorFactory;
use crate::harness::{NOTHING_TO_CALL, TestId, Warning, WarningKind, unless_interrupted};
use crate::providers::SequenceEnd;
use crate::sequence::fit_to_limits;
use crate::stages::{FunctionCounters, Stats, full_run};
use crate::triage::{Baseline, TestState, Update, Verdict};

const TICK: Duration = Duration::from_millis(100);
/// With fewer calls than this, it may be chance that `vm.assume` discarded them all.
const MANY_DISCARDS: u64 = 100;

/// Passes an event to the subscribers.
pub(super) type Emit<'a> = &'a mut dyn FnMut(Event<'_>) -> Result<()>;

struct Coordinator<'a> {
    shared: &'a Shared<'a>,
    archive: Archive<'a>,
    functions: FunctionCounters,
    /// By test: whether any worker evaluated it.
    evaluated: Vec<bool>,
    observations: Observations,
    growth: Vec<(f64, u64)>,
    /// When the last new branch, failure or optimum was found.
    last_find: Instant,
    errors: Vec<Error>,
    /// The workers, and the cluster's thread, that have not ended.
    threads: usize,
    emit: Emit<'a>,
}

impl<'a> Campaign<'a> {
    /// Fuzzes to the end, or has the only worker do other work `instead`. Adds the campaign's
    /// results, errors and warnings to `results`.
    pub fn run(
        self,
        directory: Option<CorpusDirectory>,
        server: Option<&Server>,
        instead: Option<&Work>,
        reusable: &mut Reusable,
        emit: Emit<'_>,
        results: &mut Results,
    ) -> Result<()> {
        let harness = self.harness.clone();
        let workers = harness.settings.campaign.workers;
        let (constants, pool) = (reusable.constants(&harness), reusable.pool(workers)?);
        // Reading a large corpus takes none of the timeout.
        let mut archive = Archive::new(&harness, directory);
        let executors = ExecutorFactory::new(harness.clone(), &self.hooks.tests);
        let saved = archive.load(&executors, &self.stopper.first);
        let replay = |it: &'a Baseline| it.replay(&mut executors.start(&self.stopper.first)?);
        let accepted = self.baseline.map(replay).transpose()?;
        archive.unusable_seeds.drain(..).for_each(|warning| results.warn(warning));
        let (messages, inbox) = mpsc::channel();
        let (exchange, notes) = server.map(|_| mpsc::channel()).unzip();
        let shared = &Shared::new(self, constants, accepted, messages, exchange);
        let corpus = &shared.triage.corpus;
        let coverage = saved.iter().filter(|(it, _)| it.kind == SequenceKind::Sequence);
        coverage.for_each(|(it, _)| corpus.count(&it.steps));
        let known = Vec::from_iter(shared.triage.accepted.iter().flat_map(|it| it.sequences()));
        let failures = saved
            .iter()
            .filter_map(|(it, _)| Some((harness.saved_test(it.test.as_ref()?)?, &it.steps)));
        for (test, steps) in known.iter().copied().chain(failures) {
            let fitted = fit_to_limits(&harness.settings.calls, steps.clone());
            shared.triage.registry.keep_waiting(test, fitted);
        }
        let known = known
            .into_iter()
            .map(|(test, it)| (SequenceEnd::judged_by(&harness, test), it.clone()));
        let imports = known.chain(saved.into_iter().map(|(it, end)| (end, it.steps)));
        corpus.import(&harness.settings.calls, imports.collect());
        let mut coordinator = Coordinator {
            shared,
            archive,
            functions: FunctionCounters::new(&harness.build.catalog),
            evaluated: vec![false; harness.tests.len()],
            observations: Observations::default(),
            growth: Vec::new(),
            last_find: Instant::now(),
            errors: Vec::new(),
            threads: workers + usize::from(server.is_some()),
            emit,
        };
        coordinator.emit(Event::SuiteStarted(&harness));
        std::thread::scope(|scope| {
            if let Some((server, notes)) = server.zip(notes) {
                let Shared { triage, totals, fuzzing_workers, .. } = shared;
                let node = cluster::LocalNode::joining(triage, totals, fuzzing_workers);
                scope.spawn(move || {
                    if let Err(error) = unless_interrupted(|| cluster::run(server, node, notes)) {
                        shared.send(Message::Error(error));
                    }
                    shared.send(Message::ExchangeEnded);
                });
            }
            pool.in_place_scope(|scope| {
                scope.spawn_broadcast(|_, thread| worker::run(thread.index(), shared, instead));
                coordinator.serve(&inbox);
            });
        });
        coordinator.close(instead.is_none(), results);
        Ok(())
    }
}

impl Coordinator<'_> {
    fn emit(&mut self, event: Event<'_>) {
        if let Err(error) = (self.emit)(event) {
            self.fail(error);
        }
    }

    fn fail(&mut self, error: Error) {
        self.shared.triage.phases.fuzzing.cancel();
        // Every worker may meet the same fault.
        if self.errors.iter().all(|known| format!("{known:#}") != format!("{error:#}")) {
            self.errors.push(error);
        }
    }

    /// Handles messages until the last of the other threads has ended.
    fn serve(&mut self, inbox: &Receiver<Message>) {
        let (shared, mut next_tick) = (self.shared, Instant::now() + TICK);
        while self.threads > 0 {
            shared.totals.millis.store(shared.triage.started.elapsed().as_millis() as u64, Relaxed);
            let wait = next_tick.saturating_duration_since(Instant::now());
            if let Ok(message) = inbox.recv_timeout(wait) {
                self.handle(message);
            }
            let branches = shared.totals.stats().branches;
            if branches > self.growth.last().map_or(0, |&(_, known)| known) {
                self.growth.push((shared.triage.started.elapsed().as_secs_f64(), branches));
                self.last_find = Instant::now();
                self.emit(Event::NewCoverage { branches });
            }
            if next_tick <= Instant::now() {
                next_tick = Instant::now() + TICK;
                self.emit(Event::Progress(&self.progress()));
                self.stop_on_plateau();
            }
        }
    }

    /// Ends a campaign that has found nothing for too long. Replaying a corpus does not count.
    fn stop_on_plateau(&mut self) {
        let Shared { campaign, triage, totals, .. } = self.shared;
        let Some(plateau) = campaign.harness.settings.campaign.plateau else { return };
        if triage.corpus.pending.load(Relaxed) > 0 || totals.stats().calls == 0 {
            self.last_find = Instant::now();
        } else if self.last_find.elapsed() >= plateau && !triage.phases.fuzzing.is_cancelled() {
            tracing::info!("Stopping: no new branch or failure for {} s", plateau.as_secs());
            triage.phases.fuzzing.cancel();
        }
    }

    fn handle(&mut self, message: Message) {
        match message {
            Message::WorkerCreated(index) => self.emit(Event::WorkerCreated(index)),
            Message::WorkerDestroyed(index, summary) => {
                self.threads -= 1;
                self.functions.merge(summary.functions);
                self.evaluated.iter_mut().zip(summary.evaluated).for_each(|(any, own)| *any |= own);
                self.observations.merge(summary.observations);
                self.emit(Event::WorkerDestroyed(index));
            }
            Message::Found(input) => {
                let steps = input.steps();
                self.shared.triage.corpus.count(&steps);
                self.archive.save(SequenceKind::Sequence, None, &steps);
            }
            Message::Test(test, update) => self.save_and_announce(test, *update),
            Message::Error(error) => self.fail(error),
            Message::ExchangeEnded => self.threads -= 1,
        }
    }

    fn save_and_announce(&mut self, test: TestId, update: Update) {
        if !matches!(update, Update::Shrunk(_) | Update::Shortened(_)) {
            self.last_find = Instant::now();
        }
        let (state, mut found) = match update {
            Update::Found(found) => (TestState::Large(0), found),
            Update::Shrunk(it) | Update::Shortened(it) | Update::OtherWay(it) => {
                (TestState::Solved { minimal: it.minimal }, it)
            }
            Update::Optimum(_, steps) => {
                return drop(self.archive.save_failure(test, None, &steps));
            }
        };
        found.file = self.archive.save_failure(test, Some(found.id()), &found.sequence);
        let harness = &self.shared.campaign.harness;
        self.emit(Event::TestChanged { harness, test, state: &state, reproducer: Some(&found) });
    }

    fn stats(&self) -> Stats {
        let shared = self.shared;
        let elapsed = match shared.fuzzing_workers.load(Relaxed) {
            0 => Duration::from_micros(shared.fuzzing_micros.load(Relaxed)),
            _ => shared.triage.started.elapsed(),
        };
        let corpus = shared.triage.corpus.size();
        Stats { seconds: elapsed.as_secs_f64(), corpus, ..shared.totals.stats() }
    }

    fn progress(&self) -> Progress {
        let Shared { campaign, triage, totals, .. } = self.shared;
        let elapsed = triage.started.elapsed();
        let last_branch = Duration::from_secs_f64(self.growth.last().map_or(0.0, |&(at, _)| at));
        Progress {
            suite: campaign.harness.name.clone(),
            elapsed,
            stats: self.stats(),
            sequences: totals.sequences(),
            since_new_branch: elapsed.saturating_sub(last_branch),
            test_limit: totals.expected_calls(),
            timeout: campaign.timeout,
            states: triage.registry.states(),
        }
    }

    fn why_nothing_was_tested(&self, calls: u64) -> Option<Error> {
        let Campaign { harness, stopper, .. } = &self.shared.campaign;
        let name = &harness.name;
        Some(match calls {
            0 if harness.needs_no_calls() => return None,
            0 if harness.callables.is_empty() => anyhow!(NOTHING_TO_CALL),
            0 if stopper.is_stopped() => {
                anyhow!("no call to {name} was completed before it was interrupted")
            }
            0 => anyhow!("no call to {name} was completed before its time ran out"),
            MANY_DISCARDS.. if calls == self.functions.discards => anyhow!(
                "vm.assume discarded all {calls} calls to {name}; clamp the arguments instead, or \
                 allow more calls"
            ),
            _ => return None,
        })
    }

    fn close(mut self, fuzzed: bool, results: &mut Results) {
        let (Shared { campaign, triage, .. }, stats) = (self.shared, self.stats());
        let harness = &campaign.harness;
        if fuzzed && self.errors.is_empty() && !triage.registry.any_failed() {
            self.errors.extend(self.why_nothing_was_tested(stats.calls));
            for (test, reason) in full_run::unjudged(harness, &self.evaluated, campaign.call_limit)
            {
                triage.registry.doubt(test, reason, None);
            }
        }
        let mut tests = triage.registry.results(&self.evaluated, self.errors.first());
        for result in &mut tests {
            self.archive.name_files(result);
            let state = match (result.status, &result.error) {
                (Verdict::Passed, _) => TestState::Passed,
                (Verdict::Error, Some(error)) => TestState::Failed(error.clone()),
                _ => continue,
            };
            let test = result.test;
            self.emit(Event::TestChanged { harness, test, state: &state, reproducer: None });
        }
        let was_judged = |test| {
            tests
                .iter()
                .any(|it| it.test == test && matches!(it.status, Verdict::Passed | Verdict::Failed))
        };
        let suite = SuiteResults {
            fixed: triage.accepted.iter().flat_map(|it| it.fixed(harness, was_judged)).collect(),
            harness: harness.clone(),
            tests,
            stats,
            functions: std::mem::take(&mut self.functions).into_stats(&harness.build.catalog),
            corpus: triage.corpus.inputs().iter().map(|input| input.steps()).collect(),
            growth: std::mem::take(&mut self.growth),
            observations: fuzzed.then(|| std::mem::take(&mut self.observations)),
        };
        self.emit(Event::SuiteStopped(&suite));
        self.archive.warnings(&suite.tests).for_each(|warning| results.warn(warning));
        if let Some(message) = harness.image.unknown_selectors() {
            let message = format!("{}: {message}", harness.name);
            results.warn(Warning::new(WarningKind::Limit, message));
        }
        results.edges.extend(self.shared.totals.edges.lock().iter());
        results.errors.append(&mut self.errors);
        results.suites.push(suite);
    }
}
