//! Takes a failure from its first sighting to a confirmed, minimal reproducer.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, anyhow};
use itertools::Itertools;

use super::board::Job;
use super::shared::{News, Notice, Shared};
use super::subject::{ChainSubject, Goal};
use super::trial::Sighting;
use crate::chain::Interrupted;
use crate::corpus::Path;
use crate::harness::TestId;
use crate::providers::{Confirmation, Failure, Reproducer, Runner, Way, confirm, confirm_value};
use crate::sequence::{Step, step_text, within_limits};
use crate::shrink::{Ending, Options, Progress, Shrinker};

/// The gas of one turn at shrinking.
const SLICE: u64 = 20_000_000;
/// Sightings of a failure that vanishes with more gas, after which it is no longer looked at.
const PATIENCE: u32 = 1024;

/// One worker's part in confirming and shrinking. Its chains are made when first needed.
pub(super) struct Triage<'a> {
    shared: &'a Shared,
    confirming: Option<Runner>,
    shrinking: Option<Runner>,
    /// How often each failure was sighted without being confirmed.
    unconfirmed: HashMap<(TestId, Way), u32>,
    /// The gas spent on shrinking.
    pub work: u64,
}

impl<'a> Triage<'a> {
    pub fn new(shared: &'a Shared) -> Self {
        Self { shared, confirming: None, shrinking: None, unconfirmed: HashMap::new(), work: 0 }
    }

    fn tell(&self, test: TestId, news: News) {
        self.shared.notify(Notice::Test(test, news));
    }

    fn doubt(&self, test: TestId, reason: String, sequence: Reproducer) -> Result<()> {
        self.tell(test, News::Doubted(reason, Some(sequence)));
        Ok(())
    }

    fn confirming(&mut self) -> Result<&Runner> {
        let Shared { hooks, harness, flags, .. } = self.shared;
        let runner =
            self.confirming.take().map_or_else(|| hooks.runner(harness, &flags.confirming), Ok)?;
        Ok(self.confirming.insert(runner))
    }

    /// Whether a failure has so often come from a lack of gas that such sightings can be muted.
    pub fn has_given_up_on(&self, test: TestId, way: Way) -> bool {
        self.unconfirmed.get(&(test, way)).is_some_and(|&count| count >= PATIENCE)
    }

    /// Examines each sighting, also after one has gone wrong, and returns the first error.
    pub fn examine_all(&mut self, sightings: impl IntoIterator<Item = Sighting>) -> Result<()> {
        let examined = sightings.into_iter().map(|sighting| self.examine(sighting)).collect_vec();
        examined.into_iter().collect()
    }

    /// Confirms a failure that is not known yet, reports it, and queues it for shrinking.
    pub fn examine(&mut self, Sighting { failure, sequence, at_call }: Sighting) -> Result<()> {
        let (shared, test, mut way) = (self.shared, failure.test, failure.way);
        if shared.board.is_known(test, &way) {
            return Ok(());
        }
        let sightings = self.unconfirmed.entry((test, way)).or_default();
        *sightings += 1;
        if failure.starved && !sightings.is_power_of_two() {
            return Ok(());
        }
        let mut found = Reproducer {
            reason: failure.reason.clone(),
            way,
            sequence: sequence.to_vec(),
            found_at_call: at_call,
            found_at_seconds: shared.started.elapsed().as_secs_f64(),
            file: None,
            minimal: false,
        };
        match confirm(self.confirming()?, &failure, &found.sequence) {
            Ok(Confirmation::Confirmed(seen)) => {
                // Either of the two may lack the line.
                way = way.max(seen.way);
                (found.reason, found.way) = (seen.reason, way);
            }
            Ok(Confirmation::Starved(advice)) => return self.doubt(test, advice, found),
            Ok(Confirmation::Vanished { volatile: true }) => {
                found.reason +=
                    " (it did not repeat, and it depends on the world outside the chain)"
            }
            Ok(Confirmation::Vanished { volatile: false }) => {
                return Err(self.disagreement(test, found));
            }
            Err(error) if error.is::<Interrupted>() && failure.starved => {
                let doubt = format!(
                    "a call ran out of gas ({}), and time ran out before it could be given more",
                    found.reason
                );
                return self.doubt(test, doubt, found);
            }
            Err(error) if error.is::<Interrupted>() => {}
            Err(error) => return Err(error),
        }
        if shared.board.claim(test, &way) {
            shared.last_progress.fetch_max(at_call, Relaxed);
            self.tell(test, News::Failed(found.clone()));
            self.queue(test, failure.starved, found.sequence.clone(), Some(found));
            let campaign = &shared.harness.settings.campaign;
            shared.all_failed.store(
                campaign.stop_when_all_failed && shared.board.all_failed(&shared.harness.tests),
                Relaxed,
            );
            if campaign.stop_on_failure {
                shared.stop_fuzzing();
            }
        }
        Ok(())
    }

    /// The shortcuts saw a failure that plain execution does not.
    fn disagreement(&self, test: TestId, found: Reproducer) -> anyhow::Error {
        let harness = &self.shared.harness;
        let steps =
            found.sequence.iter().map(|step| step_text(&harness.build.catalog, step)).join("\n  ");
        let error = anyhow!(
            "internal error: {} failed ({}), but not when replayed with all shortcuts off. This is a \
             bug in medusa; please report it, with the seed {} and this sequence:\n  {steps}",
            harness.tests[test.0].name,
            found.reason,
            harness.settings.campaign.seed,
        );
        self.tell(
            test,
            News::Doubted("internal error: a failure did not repeat".to_owned(), Some(found)),
        );
        error
    }

    /// Queues a failure that was `found`, or else an optimum.
    fn queue(&self, test: TestId, starved: bool, steps: Vec<Step>, found: Option<Reproducer>) {
        let harness = &self.shared.harness;
        let (settings, campaign) = (&harness.settings, &harness.settings.campaign);
        let (way, limited) =
            (found.as_ref().map(|it| it.way), within_limits(&settings.calls, &steps));
        let goal = Goal { test, way, starved, limited };
        let options = Options {
            limit: campaign.shrink_limit,
            seed: campaign.seed,
            reuse: !settings
                .chain
                .cheatcodes
                .as_ref()
                .is_some_and(|it| it.ffi || it.fs_permissions.iter().any(|rule| rule.write)),
            last_stage: self.shared.hooks.last_stage.unwrap_or(Options::default().last_stage),
        };
        let shrinker = Shrinker::new(harness.build.catalog.clone(), steps, options);
        self.shared.board.queue(Job { goal, shrinker, found });
    }

    /// Gives the job that has had least a turn. Returns whether there was one.
    pub fn shrink_a_while(&mut self) -> Result<bool> {
        let Some(mut job) = self.shared.board.take_job() else { return Ok(false) };
        let Shared { hooks, harness, flags, .. } = self.shared;
        let runner =
            self.shrinking.take().map_or_else(|| hooks.runner(harness, &flags.shrinking), Ok)?;
        let mut subject = ChainSubject::new(self.shared, self.shrinking.insert(runner), job.goal);
        let gas = job.shrinker.gas();
        let progress = job.shrinker.advance(&mut subject, SLICE);
        self.work += job.shrinker.gas() - gas;
        // The totals lag by each worker's present batch.
        let found_at = job.found.as_ref().map_or(0, |found| found.found_at_call);
        let at_call = self.shared.totals.stats().calls.max(found_at);
        let ChainSubject { others, error, .. } = subject;
        let concluded = match progress {
            Progress::Paused => {
                self.tell(job.goal.test, News::Shrinking(job.shrinker.executed()));
                self.shared.board.queue(job);
                Ok(())
            }
            Progress::Interrupted => self.conclude(job, false),
            Progress::Done(ending) => self.conclude(job, ending == Ending::Minimal),
        };
        concluded.and(self.examine_all(others.into_iter().map(|(failure, steps)| Sighting {
            failure,
            sequence: Path::default().extended(steps),
            at_call,
        })))?;
        error.filter(|error| !error.is::<Interrupted>()).map_or(Ok(true), Err)
    }

    /// Reports the best sequence of a job, if plain execution agrees with it.
    fn conclude(
        &mut self,
        Job { goal: Goal { test, .. }, shrinker, found }: Job,
        minimal: bool,
    ) -> Result<()> {
        let sequence = shrinker.best().to_vec();
        let Some(found) = found else { return self.conclude_optimum(test, sequence) };
        let failure =
            Failure { test, way: found.way, reason: found.reason.clone(), starved: false };
        let confirmed =
            (sequence != found.sequence).then(|| confirm(self.confirming()?, &failure, &sequence));
        let shrunk = match confirmed {
            None => Reproducer { minimal, ..found },
            Some(Ok(Confirmation::Confirmed(seen))) => {
                Reproducer { reason: seen.reason, sequence, minimal, ..found }
            }
            Some(Ok(Confirmation::Vanished { volatile: false })) => {
                self.tell(test, News::Shrunk(found.clone()));
                return Err(self.disagreement(test, Reproducer { sequence, ..found }));
            }
            Some(Err(error)) if !error.is::<Interrupted>() => return Err(error),
            Some(_) => found,
        };
        self.tell(test, News::Shrunk(shrunk));
        Ok(())
    }

    fn conclude_optimum(&mut self, test: TestId, sequence: Vec<Step>) -> Result<()> {
        let Some((best, _)) = self.shared.board.best(test) else { return Ok(()) };
        match confirm_value(self.confirming()?, test, &sequence) {
            Ok(Some(value)) if value >= best => self.tell(test, News::Optimum(value, sequence)),
            Ok(value) => {
                let value = value.map_or("nothing".to_owned(), |value| value.to_string());
                self.tell(
                    test,
                    News::Doubted(format!("it returned {best}, but {value} when replayed"), None),
                );
            }
            Err(error) if error.is::<Interrupted>() => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Shrinks until no job is left. The last worker to stop fuzzing adds the optima.
    pub fn wind_up(&mut self, is_last: bool) -> Result<()> {
        for (test, _) in self.shared.harness.tests().filter(|_| is_last) {
            if let Some((value, path)) = self.shared.board.best(test) {
                self.tell(test, News::Optimum(value, path.to_vec()));
                self.queue(test, true, path.to_vec(), None);
            }
        }
        while self.shrink_a_while()? {}
        Ok(())
    }
}
