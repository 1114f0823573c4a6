//! The thread that talks to the server, from joining a campaign to leaving it.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::{info, warn};

use super::identity::identity;
use super::outcomes::{Outcomes, Proof};
use super::seeds::Seeds;
use super::server::Outage;
use super::{Beat, Channel, Server, poll_interval};
use crate::harness::{Harness, TestId};
use crate::providers::SequenceEnd;
use crate::sequence::{Resolver, Step};
use crate::stages::Totals;
use crate::triage::{TriageContext, Update};

const BEAT: Duration = Duration::from_secs(1);
/// After this long without a new sequence, a node polls at most once in `IDLE_POLL`.
const LULL: Duration = Duration::from_millis(250);
const IDLE_POLL: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_secs(1);
/// How long a node that has finished may go on posting, and wait for others' shorter reproducers.
const LINGER: Duration = Duration::from_secs(10);

/// What the campaign tells the exchange.
pub enum Note {
    /// A test's result has changed.
    Test(TestId, Update),
    /// A worker has stopped fuzzing and shrinking.
    WorkerEnded,
}

/// This machine's campaign, as the exchange sees it.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub(super) triage: &'a TriageContext,
    pub(super) totals: &'a Totals,
    fuzzing_workers: &'a AtomicUsize,
}

impl<'a> Node<'a> {
    /// Keeps the workers from fuzzing until [`run`] has fetched what the cluster has so far.
    pub fn joining(
        triage: &'a TriageContext,
        totals: &'a Totals,
        fuzzing_workers: &'a AtomicUsize,
    ) -> Self {
        triage.corpus.pending.fetch_add(1, Relaxed);
        Self { triage, totals, fuzzing_workers }
    }

    pub(super) fn harness(self) -> &'a Harness {
        self.triage.harness()
    }

    pub(super) fn is_fuzzing(self) -> bool {
        self.fuzzing_workers.load(Relaxed) > 0
    }

    /// Has the workers replay `sequences`, if any of them still fuzzes.
    pub(super) fn import(self, sequences: &[Vec<Step>]) {
        if self.is_fuzzing() {
            let imports = sequences.iter().map(|steps| (SequenceEnd::CutShort, steps.clone()));
            self.triage.corpus.import(&self.harness().settings.calls, imports.collect());
        }
    }
}

/// Takes part in the cluster's campaign until this node's workers have ended.
pub fn run(server: &Server, node: Node, notes: Receiver<Note>) -> Result<()> {
    let harness = node.harness();
    let resolver = Resolver::new(&harness.build.catalog, &harness.deployed);
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "node".to_owned());
    let mut exchange = Exchange {
        server,
        node,
        notes,
        campaign: identity(harness),
        name: format!("{host}-{:08x}", rand::random::<u32>()),
        channel: None,
        paused: false,
        seeds: Seeds::new(node, &resolver)?,
        outcomes: Outcomes::new(node, &resolver)?,
        workers: harness.settings.campaign.workers,
        shrinking: 0,
        last_beat: (Instant::now(), 0),
        nodes: 0,
        busy_nodes: 0,
    };
    let ran = exchange.join().and_then(|()| exchange.take_part());
    exchange.leave().and(ran)
}

struct Exchange<'a> {
    server: &'a Server,
    node: Node<'a>,
    notes: Receiver<Note>,
    campaign: String,
    name: String,
    channel: Option<Channel<'a>>,
    paused: bool,
    seeds: Seeds<'a>,
    outcomes: Outcomes<'a>,
    /// The workers that have not ended, and the failures that are being shrunk.
    workers: usize,
    shrinking: isize,
    /// When the last beat was, and the calls until then.
    last_beat: (Instant, u64),
    /// As of that beat.
    nodes: u64,
    busy_nodes: u64,
}

impl<'a> Exchange<'a> {
    fn join(&mut self) -> Result<()> {
        while self.online(Self::round)? == Some(false)
            && !self.node.triage.phases.fuzzing.is_cancelled()
        {
            std::thread::sleep(Duration::from_millis(1));
        }
        if self.online(|it, channel| it.beat(channel, false))?.is_some() {
            let (taken, others) = (self.seeds.taken, self.nodes.saturating_sub(1));
            info!(
                "Joined campaign {} on {}, with {taken} sequence(s) and {others} other node(s)",
                self.campaign, self.server
            );
        }
        self.node.triage.corpus.pending.fetch_sub(1, Relaxed);
        Ok(())
    }

    fn take_part(&mut self) -> Result<()> {
        let (mut sequences, mut last_news) = (0, Instant::now());
        while self.workers > 0 {
            let now = self.seeds.taken + self.node.triage.corpus.find_count() as u64;
            if std::mem::replace(&mut sequences, now) != now {
                last_news = Instant::now();
            }
            let wait = match self.online(Self::round)? {
                None => RETRY,
                Some(false) if !self.seeds.is_congested() => Duration::ZERO,
                Some(_) if last_news.elapsed() < LULL => poll_interval(self.nodes),
                Some(_) => poll_interval(self.nodes).max(IDLE_POLL),
            };
            // News of a test, or of the end, does not wait for the next poll.
            if self.workers > 0
                && let Ok(note) = self.notes.recv_timeout(wait)
            {
                self.take(note);
            }
        }
        self.linger()
    }

    /// Posts what is left, and waits for the nodes that are still shrinking.
    fn linger(&mut self) -> Result<()> {
        let deadline = Instant::now() + LINGER;
        while Instant::now() < deadline && !self.node.triage.phases.confirming.is_cancelled() {
            // The count of busy nodes comes first: what they posted before is then read.
            let synced = self.online(|it, channel| {
                it.beat(channel, false)?;
                let is_quiet = it.busy_nodes == 0;
                Ok((is_quiet, it.round(channel)?))
            })?;
            // A failure that came this late has no worker left to shrink it.
            self.outcomes.triage.shrink_all(self.node.totals.stats().calls)?;
            self.take_notes();
            let (any_failed, all_sent) =
                (self.outcomes.any_failed(), self.outcomes.unsent().is_empty());
            match synced {
                Some((_, true)) if !all_sent || self.seeds.has_unsent() => {}
                Some((false, true)) if any_failed => std::thread::sleep(poll_interval(self.nodes)),
                Some((_, false)) => {}
                None if any_failed && !all_sent => std::thread::sleep(RETRY / 4),
                _ => break,
            }
        }
        Ok(())
    }

    /// Needs no replay, so it works after an interrupt or an error too.
    fn leave(&mut self) -> Result<()> {
        self.take_notes();
        if !self.paused {
            self.online(|it, channel| {
                it.outcomes.send(channel, true)?;
                it.beat(channel, true)
            })?;
        }
        if self.paused {
            warn!("{} is still away, so it may lack this node's last results", self.server);
        }
        let junk = self.seeds.junk + self.outcomes.junk;
        if junk > 0 {
            warn!("ignored {junk} cluster message(s) that were malformed or did not replay");
        }
        Ok(())
    }

    /// Does `work` with the server. Gives `None` if that is away.
    fn online<T>(
        &mut self,
        work: impl FnOnce(&mut Self, &mut Channel<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        let channel = self.channel.take();
        let channel = channel.map_or_else(|| Channel::open(self.server, &self.campaign), Ok);
        let done = channel.and_then(|mut channel| Ok((work(self, &mut channel)?, channel)));
        match done {
            Ok((value, channel)) => {
                if std::mem::take(&mut self.paused) {
                    info!("{} is back; catching up", self.server);
                }
                self.channel = Some(channel);
                Ok(Some(value))
            }
            Err(error) if error.is::<Outage>() => {
                if !std::mem::replace(&mut self.paused, true) {
                    warn!(
                        "lost {} ({error}); fuzzing goes on, and will be shared later",
                        self.server
                    );
                }
                // It may come back with an older copy of its data.
                self.outcomes.start_over();
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Reads and then writes each stream. Returns whether both were read to their ends.
    fn round(&mut self, channel: &mut Channel) -> Result<bool> {
        let mut has_outcomes = self.outcomes.receive(channel)?;
        self.take_notes();
        self.outcomes.adopt();
        if has_outcomes {
            self.outcomes.send(channel, false)?;
        }
        let has_seeds = !self.seeds.is_congested()
            && self.seeds.receive(channel, || {
                self.outcomes.start_over();
                has_outcomes = false;
            })?;
        if has_seeds {
            self.seeds.send(channel)?;
        }
        if self.last_beat.0.elapsed() >= BEAT {
            self.beat(channel, false)?;
        }
        Ok(has_outcomes && has_seeds)
    }

    fn beat(&mut self, channel: &mut Channel, leaving: bool) -> Result<()> {
        let (harness, stats) = (self.node.harness(), self.node.totals.stats());
        let calls = stats.calls - self.last_beat.1;
        // A node that stops at a failure is about to shrink any that is posted.
        let will_shrink = self.workers > 0 && harness.settings.campaign.stop_on_failure;
        let has_failure = self.outcomes.unsent().iter().any(|(_, signature)| signature.is_some());
        (self.nodes, self.busy_nodes) = channel.beat(&Beat {
            node: &self.name,
            harness: &harness.name,
            leaving,
            busy: will_shrink || has_failure || (self.workers > 0 && self.shrinking > 0),
            speed: (calls as f64 / self.last_beat.0.elapsed().as_secs_f64().max(1e-3)) as u64,
            calls,
            branches: stats.branches,
        })?;
        self.last_beat = (Instant::now(), stats.calls);
        Ok(())
    }

    fn take_notes(&mut self) {
        while let Ok(note) = self.notes.try_recv() {
            self.take(note);
        }
        self.outcomes.note_values();
    }

    fn take(&mut self, note: Note) {
        let Note::Test(test, update) = note else { return self.workers -= 1 };
        let is_found = matches!(update, Update::Found(_));
        match update {
            Update::Found(it) | Update::Shrunk(it) => {
                self.shrinking += if is_found { 1 } else { -1 };
                if is_found || !self.node.harness().needs_full_run(test) {
                    let proof = Proof { steps: it.sequence, reason: Some(it.reason), value: None };
                    self.outcomes.note((test, Some(it.signature)), proof);
                }
            }
            Update::Optimum(value, steps) => {
                self.outcomes.note((test, None), Proof { steps, reason: None, value: Some(value) })
            }
            Update::Shortened(_) => {}
        }
    }
}
