//! One thread of a campaign: it replays, searches, passes on what it finds, and shrinks.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Error, Result};

use super::audit::Audit;
use super::hooks::Draft;
use super::meter::Meter;
use super::search::Search;
use super::shared::{Find, Notice, Shared};
use super::stall;
use super::tally::Tally;
use super::triage::Triage;
use super::trial::Trial;
use crate::chain::Interrupted;
use crate::corpus::{Novelty, Pool, Start};
use crate::generate::Generator;
use crate::harness::{call_hook, catch_panic};
use crate::providers::End;
use crate::sequence::Step;

/// The memory for sequences and states in all pools together, and the least for one.
const POOL_BYTES: usize = 96 << 20;
const MIN_POOL_BYTES: usize = 32 << 20;
/// While tests are open, fuzzing does this much work for each unit that shrinking does.
const FUZZING_PER_SHRINKING: u64 = 3;
/// With every test failed, the search for other ways to fail ends when it has been fruitless for
/// as long as it was fruitful, and for this many calls more.
const LAST_LOOK: u64 = 20_000;

struct Worker<'a> {
    index: usize,
    shared: &'a Shared,
    search: Search,
    audit: Audit,
    triage: Triage<'a>,
    /// How many of the shared finds it has seen.
    finds_seen: usize,
}

/// Runs a worker to its end. An error or a panic ends the campaign, and loses nothing.
pub(super) fn run(index: usize, shared: &Shared) {
    let mut tally = None;
    let fuzzed = guarded(|| Worker::new(index, shared)?.fuzz(&mut tally));
    if let Err(error) = fuzzed {
        shared.stop_fuzzing();
        shared.notify(Notice::Broke(error));
    }
    let is_last = shared.fuzzing.fetch_sub(1, Relaxed) == 1;
    shared.fuzzing_micros.fetch_max(shared.started.elapsed().as_micros() as u64, Relaxed);
    // A panic may have left the worker's own chains in the middle of a call.
    if let Err(error) = guarded(|| Triage::new(shared).wind_up(is_last)) {
        shared.notify(Notice::Broke(error));
    }
    shared.notify(Notice::WorkerDestroyed(index, tally));
}

/// Turns a panic into an error, and an interrupt into an ordinary end.
pub(super) fn guarded(work: impl FnOnce() -> Result<()>) -> Result<()> {
    catch_panic(work).or_else(|error| if error.is::<Interrupted>() { Ok(()) } else { Err(error) })
}

impl<'a> Worker<'a> {
    fn new(index: usize, shared: &'a Shared) -> Result<Self> {
        let campaign = &shared.harness.settings.campaign;
        let seed = campaign.seed.wrapping_add((index as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15));
        let trial = Trial::new(
            shared.hooks.runner(&shared.harness, &shared.flags.fuzzing)?,
            Generator::new(
                shared.harness.clone(),
                shared.constants.clone(),
                shared.techniques,
                seed,
            ),
            Pool::new((POOL_BYTES / campaign.workers).max(MIN_POOL_BYTES), campaign.prune),
            Meter::new(
                shared.totals.clone(),
                shared.test_limit,
                shared.harness.limit_counts_runs(),
            ),
            shared.techniques,
        );
        shared.notify(Notice::WorkerCreated(index));
        Ok(Self {
            index,
            shared,
            search: Search::new(trial),
            audit: Audit::new(seed),
            triage: Triage::new(shared),
            finds_seen: 0,
        })
    }

    fn fuzz(mut self, tally: &mut Option<Tally>) -> Result<()> {
        let ended =
            catch_panic(|| self.fuzz_until_stopped()).or_else(|error| self.check_end(error));
        // The sequence that was cut short may have found something.
        let gathered = guarded(|| self.gather(Origin::Fuzzed));
        let trial = &mut self.search.trial;
        trial.tally.ran =
            self.shared.harness.tests().map(|(id, _)| trial.runner.has_run(id)).collect();
        *tally = Some(std::mem::take(&mut trial.tally));
        ended.and(gathered)
    }

    fn fuzz_until_stopped(&mut self) -> Result<()> {
        let shared = self.shared;
        self.search.trial.restart();
        self.search.trial.check(End::CutShort)?;
        self.gather(Origin::Fuzzed)?;
        // Fuzzing before the whole corpus is in would find, and save, its coverage once more.
        while self.catch_up()? > 0 && !self.is_done() {
            std::thread::sleep(Duration::from_millis(1));
        }
        if shared.harness.callables.is_empty() {
            return self.only_wait();
        }
        let reset_limit = shared.harness.settings.campaign.worker_reset_limit.max(1);
        for sequences in 1u64.. {
            self.catch_up()?;
            if self.is_done() {
                break;
            }
            if !self.run_hooked_sequence()? {
                self.search.advance()?;
            }
            self.gather(Origin::Fuzzed)?;
            self.audit.perform(&mut self.search.trial)?;
            let fuzzing_work = self.search.trial.work / FUZZING_PER_SHRINKING;
            while shared.board.has_jobs() && self.triage.work < fuzzing_work && !self.is_done() {
                self.triage.shrink_a_while()?;
            }
            if sequences % reset_limit == 0 {
                self.search.trial.runner.chain().reset_and_trim();
            }
        }
        Ok(())
    }

    /// With nothing to call, only time can break a property.
    fn only_wait(&mut self) -> Result<()> {
        if self.index == 0 {
            tracing::warn!(
                "nothing can be called, so tests are only checked at the start and after waits"
            );
        }
        let (trial, calls) = (&mut self.search.trial, &self.shared.harness.settings.calls);
        let waits = (0..calls.sequence_length).map(|_| Step::NoCall(trial.generator.wait()));
        let waits = waits.collect();
        run_whole(trial, waits, End::Sequence)?;
        self.gather(Origin::Fuzzed)
    }

    /// An interrupt is an ordinary end, unless it found a transaction stalled.
    fn check_end(&mut self, error: Error) -> Result<()> {
        if !error.is::<Interrupted>() {
            return Err(error);
        }
        let (trial, elapsed) = (&mut self.search.trial, self.shared.started.elapsed());
        let running = elapsed.saturating_sub(trial.meter.step_began());
        let settings = &self.shared.harness.settings;
        stall::diagnose(&error, trial.runner.chain(), settings, running, elapsed)
            .map_or(Ok(()), Err)
    }

    fn is_done(&self) -> bool {
        let shared = self.shared;
        let fruitless =
            || self.search.trial.meter.calls() > 2 * shared.last_progress.load(Relaxed) + LAST_LOOK;
        shared.flags.fuzzing.load(Relaxed) || (shared.all_failed.load(Relaxed) && fruitless())
    }

    /// Replays what came from disk, from other nodes and from other workers. Returns how many
    /// arrivals others are still replaying.
    fn catch_up(&mut self) -> Result<usize> {
        while let Some((end, steps)) = self.shared.take_arrival() {
            let replayed = self.replay(Origin::Arrived, |trial| run_whole(trial, steps, end));
            self.shared.unreplayed.fetch_sub(1, Relaxed);
            replayed?;
        }
        let unreplayed = self.shared.unreplayed.load(Relaxed);
        while let Some(find) = self.shared.finds.next(&mut self.finds_seen) {
            if find.worker != self.index {
                let start = Start { seed: find.seed, state: find.state.upgrade() };
                self.replay(Origin::Sibling, |trial| {
                    trial.resume(&start)?;
                    trial.attempt(&start.seed.last).map(drop)
                })?;
            }
        }
        Ok(unreplayed)
    }

    fn replay(&mut self, origin: Origin, run: impl FnOnce(&mut Trial) -> Result<()>) -> Result<()> {
        let trial = &mut self.search.trial;
        trial.counted = false;
        let ran = run(trial);
        trial.counted = true;
        ran.and(self.gather(origin))
    }

    fn run_hooked_sequence(&mut self) -> Result<bool> {
        let Some(hook) = &self.shared.hooks.sequences else { return Ok(false) };
        let trial = &mut self.search.trial;
        let mut draft = Draft::new(&self.shared.harness, &mut trial.generator, &trial.pool);
        let steps = call_hook("a sequence hook", || hook(&mut draft))?;
        // A sequence without calls would never use up the limit.
        let Some(steps) = steps.filter(|steps| steps.iter().any(|step| step.call().is_some()))
        else {
            return Ok(false);
        };
        run_whole(trial, steps, End::Sequence).map(|()| true)
    }

    /// Acts on what the last sequence turned up.
    fn gather(&mut self, origin: Origin) -> Result<()> {
        let shared = self.shared;
        let harvest = std::mem::take(&mut self.search.trial.harvest);
        if !harvest.entries.is_empty() {
            let trial = &mut self.search.trial;
            let (edges, chain) = (trial.edges.take_new(), trial.runner.chain());
            shared.totals.edges.lock().extend(edges.into_iter().map(|edge| chain.edge_name(edge)));
        }
        for (start, novelty) in harvest.entries {
            if novelty > Novelty::None && origin != Origin::Sibling {
                let state = start.weak_state();
                shared.finds.push(Find { worker: self.index, seed: start.seed.clone(), state });
                shared.last_progress.fetch_max(self.search.trial.meter.calls(), Relaxed);
                if origin == Origin::Fuzzed {
                    shared.notify(Notice::Found(start.seed.clone()));
                }
            }
            self.search.welcome(start);
        }
        for (test, value, sequence) in harvest.records {
            shared.board.offer(test, value, sequence);
        }
        let sighted =
            Vec::from_iter(harvest.failures.iter().map(|it| (it.failure.test, it.failure.way)));
        let examined = self.triage.examine_all(harvest.failures);
        for (test, way) in sighted {
            if shared.board.is_known(test, &way) {
                self.search.trial.runner.mute(test, way);
            } else if self.triage.has_given_up_on(test, way) {
                self.search.trial.runner.mute_starved(test, way);
            }
        }
        examined
    }
}

/// Where a sequence came from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Fuzzed,
    /// From disk or another node.
    Arrived,
    /// From another worker.
    Sibling,
}

fn run_whole(trial: &mut Trial, steps: Vec<Step>, end: End) -> Result<()> {
    trial.restart();
    steps.iter().try_for_each(|step| trial.step(step.clone()).map(drop))?;
    trial.finish_as(steps, end)
}
