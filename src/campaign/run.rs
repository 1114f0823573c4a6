//! One run: which of its campaigns run at once, and the results so far.
//!
//! Campaigns that run at once each have a thread as their coordinator. The calling thread passes on
//! their events one campaign after the other, so subscribers see the same order either way.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Instant;

use anyhow::{Result, anyhow};
use parking_lot::Mutex;

use super::archive::stale_failure;
use super::events::OwnedEvent;
use super::launcher::{INTERRUPTED, Launcher, LeftOut};
use super::limits::RunLimits;
use super::reuse::Reusable;
use super::{Event, Fuzzer, Results, Stopper};
use crate::cluster::Server;
use crate::compile::Declarations;
use crate::config::Settings;
use crate::corpus::CorpusDirectory;
use crate::harness::{Build, Harness, Plan, catch_panic};
use crate::triage::{Baseline, Verdict};

/// Campaigns of sequences differ much in length, so they run at once only if each worker gets this
/// many. Otherwise each has all workers in turn.
const STATEFUL_PER_WORKER: usize = 3;

pub(super) type Subscriber<'a> = Box<dyn FnMut(Event<'_>) -> Result<()> + 'a>;

pub(super) struct CampaignRun<'a> {
    settings: Settings,
    launcher: Launcher,
    subscribers: Vec<Subscriber<'a>>,
    reusable: Reusable,
    results: Results,
    /// The campaigns whose results are still to come.
    campaigns_left: usize,
}

/// What a campaign on another thread tells the calling one.
enum Note {
    Event(OwnedEvent),
    Ended(Result<(), LeftOut>, Results),
}

impl<'a> CampaignRun<'a> {
    pub fn start(
        fuzzer: Fuzzer<'a>,
        server: Option<Server>,
        baseline: Option<Baseline>,
        campaigns: usize,
    ) -> Self {
        let Fuzzer { settings, hooks, techniques, stopper, mut subscribers } = fuzzer;
        let mut results = Results { seed: settings.campaign.seed, ..Results::default() };
        let starting = emit(&mut subscribers, &stopper, Event::Starting { seed: results.seed });
        results.errors.extend(starting.err());
        let launcher = Launcher {
            hooks,
            techniques,
            stopper,
            server,
            baseline,
            directory: settings.campaign.corpus_dir.clone().map(CorpusDirectory::new),
            limits: RunLimits::new(campaigns).into(),
            set_up_timeout: settings.campaign.timeout.into(),
            reason_to_stop: Default::default(),
        };
        let reusable = Reusable::default();
        Self { settings, launcher, subscribers, reusable, results, campaigns_left: campaigns }
    }

    /// Warns about the saved failures of Foundry suites and tests that the project no longer has.
    pub fn name_orphaned_failures(&mut self, plans: &[Plan], build: &Build) {
        let settings = &self.settings;
        let has_all_plans = settings.rules().has_suites && settings.tests.filter.admits_all();
        let Some(directory) = self.launcher.directory.as_ref().filter(|_| has_all_plans) else {
            return;
        };
        let declarations = Declarations::new(settings);
        for (file, saved) in directory.unclaimed_failures(plans) {
            let name = saved.harness.unwrap_or_default();
            if !declarations.has_uncompiled(Plan::suite_of(&name), &build.project) {
                let cause = format!("{name} is gone");
                self.results.warn(stale_failure(&file, saved.test.as_deref(), &cause));
            }
        }
    }

    /// Runs the campaigns of `plans`.
    pub fn launch_all(&mut self, plans: &[Plan]) {
        let workers = self.settings.campaign.workers;
        let stateful = plans.iter().filter(|it| !it.is_stateless()).count();
        let are_all_short = stateful >= STATEFUL_PER_WORKER * workers;
        // The nodes of a cluster meet in a campaign only if they take the campaigns in one order.
        let may_overlap = self.launcher.server.is_none() && workers > 1;
        let is_short = |plan: &Plan| may_overlap && (are_all_short || plan.is_stateless());
        for group in plans.chunk_by(|a, b| is_short(a) && is_short(b)) {
            match group {
                [plan] => self.launch(plan),
                _ => self.launch_at_once(group, group.len().min(workers)),
            }
        }
    }

    fn launch(&mut self, plan: &Plan) {
        let (mut part, Self { launcher, subscribers, reusable, .. }) =
            (self.results.part(), &mut *self);
        let mut emit = |event: Event<'_>| emit(subscribers, &launcher.stopper, event);
        let launched = launcher.launch(plan, 1, reusable, &mut emit, &mut part);
        self.add(plan, launched, part);
    }

    fn launch_at_once(&mut self, plans: &[Plan], threads: usize) {
        let channel = |plan| {
            let (sender, notes) = mpsc::channel();
            ((plan, self.results.part(), sender), notes)
        };
        let (queue, notes): (Vec<_>, Vec<_>) = plans.iter().map(channel).unzip();
        let (Self { launcher, subscribers, results, .. }, began) = (&mut *self, Instant::now());
        let queue = Mutex::new(queue.into_iter());
        let ended: Vec<_> = std::thread::scope(|scope| {
            for _ in 0..threads {
                scope.spawn(|| serve(launcher, threads as u32, || queue.lock().next()));
            }
            let mut pass_on = |event: Event<'_>| {
                results.errors.extend(emit(subscribers, &launcher.stopper, event).err());
            };
            notes.iter().map_while(|notes| follow(notes, &mut pass_on)).collect()
        });
        let seconds: f64 = ended.iter().map(|(_, part)| part.stats().seconds).sum();
        self.results.overlap += (seconds - began.elapsed().as_secs_f64()).max(0.0);
        for (plan, (launched, part)) in plans.iter().zip(ended) {
            self.add(plan, launched, part);
        }
    }

    /// Takes in what came of a plan. The tests of a campaign that did not begin get the reason.
    fn add(&mut self, plan: &Plan, launched: Result<(), LeftOut>, part: Results) {
        self.campaigns_left -= 1;
        let (status, reason) = match launched {
            Ok(()) => return self.results.append(part),
            Err(LeftOut::NotRun(reason)) => (Verdict::NotRun, reason.to_owned()),
            Err(LeftOut::Failed(error)) => {
                (Verdict::Error, format!("{:#}", self.results.errors.push_mut(error)))
            }
        };
        // A run whose campaigns did not all begin must not seem to have passed.
        if reason == INTERRUPTED && self.results.errors.is_empty() {
            let (name, left) = (plan.name(), self.campaigns_left);
            let others = if left > 0 { format!(" or {left} more") } else { String::new() };
            self.results.errors.push(anyhow!("no call was made to {name}{others}: {INTERRUPTED}"));
        }
        for (name, kind) in plan.tests() {
            self.results.list_unstarted(plan.name(), &name, kind, status, &reason);
        }
    }

    /// Runs the campaign of a harness that is deployed.
    pub fn fuzz(&mut self, harness: Harness) {
        let (mut part, Self { launcher, subscribers, reusable, .. }) =
            (self.results.part(), &mut *self);
        let mut emit = |event: Event<'_>| emit(subscribers, &launcher.stopper, event);
        launcher.fuzz(harness, 1, reusable, &mut emit, &mut part);
        self.results.append(part);
    }

    pub fn finish(self) -> Results {
        let Self { launcher: Launcher { stopper, .. }, mut subscribers, mut results, .. } = self;
        results.interrupted = stopper.is_stopped();
        if results.suites.is_empty() && results.errors.is_empty() {
            results.errors.push(anyhow!("no call was made: every suite was skipped"));
        }
        let stopping = emit(&mut subscribers, &stopper, Event::Stopping(&results));
        results.errors.extend(stopping.err());
        results
    }
}

/// Runs the campaigns that `next` hands out, as one of `threads`.
fn serve<'a>(
    launcher: &Launcher,
    threads: u32,
    next: impl Fn() -> Option<(&'a Plan, Results, Sender<Note>)>,
) {
    let mut reusable = Reusable::default();
    while let Some((plan, mut part, notes)) = next() {
        // The receivers outlive these threads.
        let mut emit = |event: Event<'_>| {
            OwnedEvent::of(event).into_iter().for_each(|it| drop(notes.send(Note::Event(it))));
            Ok(())
        };
        let launched = launcher.launch(plan, threads, &mut reusable, &mut emit, &mut part);
        drop(notes.send(Note::Ended(launched, part)));
    }
}

/// Passes on a campaign's events until it has ended. `None` if its thread panicked.
fn follow(
    notes: &Receiver<Note>,
    pass_on: &mut impl FnMut(Event<'_>),
) -> Option<(Result<(), LeftOut>, Results)> {
    loop {
        match notes.recv().ok()? {
            Note::Event(event) => pass_on(event.borrowed()),
            Note::Ended(launched, part) => return Some((launched, part)),
        }
    }
}

/// Passes an event to the subscribers. One that fails stops the run and hears no more, so that it
/// does not fail again at each event.
fn emit(subscribers: &mut Vec<Subscriber>, stopper: &Stopper, event: Event<'_>) -> Result<()> {
    let mut outcome = Ok(());
    subscribers.retain_mut(|subscriber| {
        let Err(error) = catch_panic(|| subscriber(event)) else { return true };
        stopper.stop();
        outcome = Err(error.context("an event subscriber failed"));
        false
    });
    outcome
}
