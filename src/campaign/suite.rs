//! Runs one harness's campaign: a pool of workers, and this thread to keep the books.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow};

use super::archive::Archive;
use super::cluster::{self, Server};
use super::hooks::Hooks;
use super::ledger::Ledger;
use super::replay::Given;
use super::shared::{News, Notice, Shared};
use super::stop::{Countdown, Stopper};
use super::tally::Tally;
use super::{Event, Progress, Results, Stats, SuiteResults, worker};
use crate::corpus::Store;
use crate::generate::{Constants, Technique, Techniques};
use crate::harness::{Harness, NOTHING_TO_CALL, Rule};
use crate::providers::{TestState, Verdict};

const TICK: Duration = Duration::from_millis(100);
/// With fewer calls than this, it may be chance that `vm.assume` discarded them all.
const MANY_DISCARDS: u64 = 100;

/// Passes an event to the subscribers.
pub(super) type Emit<'a> = &'a mut dyn FnMut(Event<'_>) -> Result<()>;

/// A campaign that is ready to run.
pub(super) struct Suite {
    pub harness: Arc<Harness>,
    pub hooks: Hooks,
    pub techniques: Techniques,
    pub stopper: Stopper,
    pub cluster: Option<Server>,
    pub store: Option<Store>,
    /// The limit on calls; 0 is none.
    pub test_limit: u64,
    pub timeout: Option<Duration>,
}

impl Suite {
    /// Runs to the end. What went wrong on the way goes to the errors and warnings of `run`.
    pub fn run(self, emit: Emit<'_>, run: &mut Results) -> Result<SuiteResults> {
        self.run_on(None, emit, run)
    }

    /// The same, but what is `given` takes the place of fuzzing.
    pub fn run_on(
        self,
        given: Option<&Given>,
        emit: Emit<'_>,
        run: &mut Results,
    ) -> Result<SuiteResults> {
        let harness = self.harness.clone();
        let workers = harness.settings.campaign.workers;
        let pool = rayon::ThreadPoolBuilder::new().num_threads(workers);
        let pool = pool.thread_name(|index| format!("worker-{index}")).build()?;
        let mut constants = Constants::gather(&harness);
        if !self.techniques.has(Technique::Dictionary) {
            constants = Constants { contracts: constants.contracts, ..Constants::default() };
        }
        let mut archive = Archive::new(&harness, self.store);
        let (notices, inbox) = mpsc::channel();
        let mut shared = Shared::new(
            self.harness,
            self.hooks,
            self.techniques,
            constants,
            self.test_limit,
            notices,
        );
        archive.load(&shared);
        // Reading a large corpus takes none of the timeout.
        shared.started = Instant::now();
        let exchange = self.cluster.map(|server| {
            let (sender, notes) = mpsc::channel();
            shared.exchange = Some(sender);
            shared.unreplayed.fetch_add(1, Relaxed);
            (server, notes)
        });
        let (shared, threads) = (&shared, workers + usize::from(exchange.is_some()));

        let mut books = Books {
            shared,
            ledger: Ledger::new(&harness, archive),
            tally: Tally::new(&harness),
            countdown: Countdown::new(self.stopper.clone(), shared.started, self.timeout),
            timeout: self.timeout,
            growth: Vec::new(),
            errors: Vec::new(),
            emit,
        };
        books.emit(Event::SuiteStarted(&harness));
        std::thread::scope(|scope| {
            if let Some((server, notes)) = exchange {
                scope.spawn(move || cluster::run(&server, shared, notes));
            }
            pool.in_place_scope(|scope| {
                scope.spawn_broadcast(|_, context| match given {
                    Some(given) => given.work(shared),
                    None => worker::run(context.index(), shared),
                });
                books.keep(&inbox, threads);
            });
        });
        Ok(books.close(self.stopper.is_stopped(), given.is_none(), run))
    }
}

/// What the campaign's own thread keeps track of.
struct Books<'a> {
    shared: &'a Shared,
    ledger: Ledger<'a>,
    tally: Tally,
    countdown: Countdown,
    timeout: Option<Duration>,
    growth: Vec<(f64, u64)>,
    errors: Vec<Error>,
    emit: Emit<'a>,
}

impl Books<'_> {
    fn emit(&mut self, event: Event<'_>) {
        let emitted = (self.emit)(event);
        self.note(emitted);
    }

    fn note(&mut self, result: Result<()>) {
        let Err(error) = result else { return };
        self.shared.stop_fuzzing();
        // Every worker may meet the same fault.
        if self.errors.iter().all(|known| format!("{known:#}") != format!("{error:#}")) {
            self.errors.push(error);
        }
    }

    /// Takes notices until the last of the other threads has gone.
    fn keep(&mut self, inbox: &Receiver<Notice>, mut threads: usize) {
        let mut next_tick = Instant::now() + TICK;
        while threads > 0 {
            let Shared { totals, flags, started, .. } = self.shared;
            totals.millis.store(started.elapsed().as_millis() as u64, Relaxed);
            self.countdown.update(flags, totals.stats().calls);
            let wake = self.countdown.next_update(flags).map_or(next_tick, |it| it.min(next_tick));
            if let Ok(notice) = inbox.recv_timeout(wake.saturating_duration_since(Instant::now())) {
                threads -= usize::from(matches!(
                    notice,
                    Notice::WorkerDestroyed(..) | Notice::ExchangeEnded
                ));
                self.take(notice);
            }
            self.note_growth();
            if next_tick <= Instant::now() {
                next_tick = Instant::now() + TICK;
                let progress = self.progress();
                self.emit(Event::Progress(&progress));
            }
        }
    }

    fn take(&mut self, notice: Notice) {
        let noted = match notice {
            Notice::WorkerCreated(index) => (self.emit)(Event::WorkerCreated(index)),
            Notice::WorkerDestroyed(index, tally) => {
                self.tally.merge(tally.unwrap_or_default());
                (self.emit)(Event::WorkerDestroyed(index))
            }
            Notice::Found(seed) => {
                let steps = seed.steps();
                self.shared.add_to_corpus(&steps);
                self.ledger.archive.save_sequence(&steps);
                Ok(())
            }
            Notice::ExchangeEnded => Ok(()),
            Notice::Broke(error) => Err(error),
            Notice::Test(test, news) => {
                // What came from another node may have run on no worker.
                self.tally.ran[test.0] = true;
                self.ledger.enter(test, news, self.emit)
            }
        };
        self.note(noted);
    }

    fn note_growth(&mut self) {
        let branches = self.shared.totals.stats().branches;
        if branches > self.growth.last().map_or(0, |&(_, known)| known) {
            self.growth.push((self.shared.started.elapsed().as_secs_f64(), branches));
            self.emit(Event::NewCoverage { branches });
        }
    }

    fn stats(&self) -> Stats {
        let shared = self.shared;
        let elapsed = match shared.fuzzing.load(Relaxed) {
            0 => Duration::from_micros(shared.fuzzing_micros.load(Relaxed)),
            _ => shared.started.elapsed(),
        };
        Stats {
            seconds: elapsed.as_secs_f64(),
            corpus: shared.corpus_size(),
            ..shared.totals.stats()
        }
    }

    fn progress(&self) -> Progress {
        let elapsed = self.shared.started.elapsed();
        let last_branch = Duration::from_secs_f64(self.growth.last().map_or(0.0, |&(at, _)| at));
        Progress {
            suite: self.shared.harness.name.clone(),
            elapsed,
            stats: self.stats(),
            sequences: self.shared.totals.sequences.load(Relaxed),
            since_new_branch: elapsed.saturating_sub(last_branch),
            test_limit: self.shared.test_limit,
            timeout: self.timeout,
            states: self.ledger.states(),
        }
    }

    /// Why the campaign's calls tested nothing, if that is so.
    fn idleness(&self, calls: u64, interrupted: bool) -> Option<Error> {
        let harness = &self.shared.harness;
        let name = &harness.name;
        Some(match calls {
            0 if harness.needs_no_calls() => return None,
            0 if harness.callables.is_empty() => anyhow!(NOTHING_TO_CALL),
            0 if interrupted => {
                anyhow!("no call to {name} was completed before it was interrupted")
            }
            0 => anyhow!("no call to {name} was completed before its time ran out"),
            MANY_DISCARDS.. if calls == self.tally.discards => anyhow!(
                "vm.assume discarded all {calls} calls to {name}; clamp the arguments instead, or \
                 allow more calls"
            ),
            _ => return None,
        })
    }

    /// `afterInvariant` may go unjudged only if the call limit is less than one run.
    fn require_full_run(&mut self) {
        let Shared { harness, test_limit, .. } = self.shared;
        let depth = harness.settings.calls.sequence_length as u64;
        for (test, _) in harness.tests().filter(|(_, test)| test.rule == Rule::HoldsAtEnd) {
            if !self.tally.ran[test.0] && !(1..depth).contains(test_limit) {
                let reason = format!(
                    "no run of {depth} calls was completed; allow more time or calls, or discard fewer with vm.assume"
                );
                self.take(Notice::Test(test, News::Doubted(reason, None)));
            }
        }
    }

    fn close(mut self, interrupted: bool, fuzzed: bool, run: &mut Results) -> SuiteResults {
        let (shared, stats) = (self.shared, self.stats());
        let harness = &shared.harness;
        if fuzzed && self.errors.is_empty() && !self.ledger.any_failed() {
            self.errors.extend(self.idleness(stats.calls, interrupted));
            self.require_full_run();
        }
        let tests = self.ledger.close(&self.tally.ran, self.errors.first());
        let functions = std::mem::take(&mut self.tally).into_stats(&harness.build.catalog);
        for result in &tests {
            let state = match (result.status, &result.error) {
                (Verdict::Passed, _) => TestState::Passed,
                (Verdict::Error, Some(error)) => TestState::Failed(error.clone()),
                _ => continue,
            };
            self.emit(Event::TestChanged {
                harness,
                test: result.test,
                state: &state,
                reproducer: None,
            });
        }
        let mut cursor = 0;
        let corpus =
            std::iter::from_fn(|| shared.finds.next(&mut cursor)).map(|find| find.seed.steps());
        let results = SuiteResults {
            harness: harness.clone(),
            tests,
            stats,
            functions,
            corpus: corpus.collect(),
            growth: std::mem::take(&mut self.growth),
        };
        self.emit(Event::SuiteStopped(&results));
        run.edges.extend(shared.totals.edges.lock().iter());
        run.errors.append(&mut self.errors);
        self.ledger.archive.warnings(&results.tests).for_each(|warning| run.warn(warning));
        results
    }
}
