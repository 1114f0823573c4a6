//! The thread that talks to the server, from joining a campaign to leaving it.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::{info, warn};

use super::corpus::CorpusSync;
use super::identity::identity;
use super::results::{ResultSync, VerifiedResult};
use super::server::Outage;
use super::{Channel, Heartbeat, Server, poll_interval};
use crate::harness::{Harness, TestId};
use crate::providers::SequenceEnd;
use crate::sequence::{Resolver, Step};
use crate::stages::Totals;
use crate::triage::{TriageContext, Update};

const HEARTBEAT_PERIOD: Duration = Duration::from_secs(1);
/// After this long without a new sequence, a node polls at most once in `IDLE_POLL`.
const IDLE_AFTER: Duration = Duration::from_millis(250);
const IDLE_POLL: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_secs(1);
/// How long a finished node may go on posting, and waiting for other nodes' shorter reproducers.
const LINGER: Duration = Duration::from_secs(10);

/// What the campaign tells the exchange.
pub enum Note {
    /// A test's result has changed.
    Test(TestId, Box<Update>),
    /// A worker has stopped fuzzing and shrinking.
    WorkerEnded,
}

/// This machine's campaign, as the exchange sees it.
#[derive(Clone, Copy)]
pub struct LocalNode<'a> {
    pub(super) triage: &'a TriageContext<'a>,
    pub(super) totals: &'a Totals,
    fuzzing_workers: &'a AtomicUsize,
}

impl<'a> LocalNode<'a> {
    /// Keeps the workers from fuzzing until [`run`] has fetched what the cluster has so far.
    pub fn joining(
        triage: &'a TriageContext<'a>,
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
pub fn run(server: &Server, node: LocalNode, notes: Receiver<Note>) -> Result<()> {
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
        corpus: CorpusSync::new(node, &resolver)?,
        results: ResultSync::new(node, &resolver)?,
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
    node: LocalNode<'a>,
    notes: Receiver<Note>,
    campaign: String,
    name: String,
    channel: Option<Channel<'a>>,
    paused: bool,
    corpus: CorpusSync<'a>,
    results: ResultSync<'a>,
    /// How many of this node's workers have not ended.
    workers: usize,
    /// How many failures this node is shrinking.
    shrinking: isize,
    /// The time of the last heartbeat, and the calls made until then.
    last_beat: (Instant, u64),
    /// The live and the busy nodes of the campaign, as of the last heartbeat.
    nodes: u64,
    busy_nodes: u64,
}

impl<'a> Exchange<'a> {
    fn join(&mut self) -> Result<()> {
        let fuzzing = &self.node.triage.phases.fuzzing;
        while self.online(Self::round)? == Some(false) && !fuzzing.is_cancelled() {
            std::thread::sleep(Duration::from_millis(1));
        }
        if self.online(|it, channel| it.beat(channel, false))?.is_some() {
            let (received, others) = (self.corpus.received, self.nodes.saturating_sub(1));
            info!(
                "Joined campaign {} on {}, with {received} sequence(s) and {others} other node(s)",
                self.campaign, self.server
            );
        }
        self.node.triage.corpus.pending.fetch_sub(1, Relaxed);
        Ok(())
    }

    fn take_part(&mut self) -> Result<()> {
        let (mut sequences, mut last_change) = (0, Instant::now());
        while self.workers > 0 {
            let now = self.corpus.received + self.node.triage.corpus.find_count() as u64;
            if std::mem::replace(&mut sequences, now) != now {
                last_change = Instant::now();
            }
            let wait = match self.online(Self::round)? {
                None => RETRY,
                Some(false) if !self.corpus.is_congested() => Duration::ZERO,
                Some(_) if last_change.elapsed() < IDLE_AFTER => poll_interval(self.nodes),
                Some(_) => poll_interval(self.nodes).max(IDLE_POLL),
            };
            // A changed result or an ended worker cuts the wait short.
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
            // Count the busy nodes before reading, so that the read sees an idle node's last post.
            let synced = self.online(|it, channel| {
                it.beat(channel, false)?;
                let is_quiet = it.busy_nodes == 0;
                Ok((is_quiet, it.round(channel)?))
            })?;
            // A failure that came this late has no worker left to shrink it.
            self.results.triage.shrink_all(self.node.totals.stats().calls)?;
            self.take_notes();
            let (any_failed, all_sent) =
                (self.results.any_failed(), self.results.unsent().is_empty());
            match synced {
                Some((_, true)) if !all_sent || self.corpus.has_unsent() => {}
                Some((false, true)) if any_failed => std::thread::sleep(poll_interval(self.nodes)),
                Some((_, false)) => {}
                None if any_failed && !all_sent => std::thread::sleep(RETRY / 4),
                _ => break,
            }
        }
        Ok(())
    }

    /// Posts the last results and a last heartbeat. Replays nothing, so it works after an
    /// interrupt.
    fn leave(&mut self) -> Result<()> {
        self.take_notes();
        if !self.paused {
            self.online(|it, channel| {
                it.results.send(channel, true)?;
                it.beat(channel, true)
            })?;
        }
        if self.paused {
            warn!("{} is still away, so it may lack this node's last results", self.server);
        }
        let ignored = self.corpus.ignored + self.results.ignored;
        if ignored > 0 {
            warn!("ignored {ignored} cluster message(s) that were malformed or did not replay");
        }
        Ok(())
    }

    /// Runs `work` on the connection, and connects first if needed. Returns `None` during an
    /// outage.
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
                let server = self.server;
                if !std::mem::replace(&mut self.paused, true) {
                    warn!("lost {server} ({error}); fuzzing goes on, and will be shared later");
                }
                // The server may come back with an older copy of its data.
                self.results.forget_server();
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Reads and then writes each stream. Returns whether both were read to their ends.
    fn round(&mut self, channel: &mut Channel) -> Result<bool> {
        let results_read = self.results.receive(channel)?;
        self.take_notes();
        self.results.adopt();
        if results_read {
            self.results.send(channel, false)?;
        }
        let corpus_read =
            if self.corpus.is_congested() { Some(false) } else { self.corpus.receive(channel)? };
        match corpus_read {
            Some(true) => self.corpus.send(channel)?,
            Some(false) => {}
            None => self.results.forget_server(),
        }
        if self.last_beat.0.elapsed() >= HEARTBEAT_PERIOD {
            self.beat(channel, false)?;
        }
        Ok(results_read && corpus_read == Some(true))
    }

    fn beat(&mut self, channel: &mut Channel, leaving: bool) -> Result<()> {
        let (harness, stats) = (self.node.harness(), self.node.totals.stats());
        let calls = stats.calls - self.last_beat.1;
        // A node that stops at the first failure will shrink any failure that another node posts.
        let will_shrink = self.workers > 0 && harness.settings.campaign.stop_on_failure;
        let has_failure = self.results.unsent().iter().any(|(_, signature)| signature.is_some());
        (self.nodes, self.busy_nodes) = channel.beat(&Heartbeat {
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
        self.results.note_values();
    }

    fn take(&mut self, note: Note) {
        let Note::Test(test, update) = note else { return self.workers -= 1 };
        let update = *update;
        let is_found = matches!(update, Update::Found(_));
        self.shrinking += isize::from(is_found) - isize::from(matches!(update, Update::Shrunk(_)));
        match update {
            Update::Found(it) | Update::Shrunk(it) | Update::OtherWay(it) => {
                if is_found || !self.node.harness().needs_full_run(test) {
                    let key = (test, Some(it.id()));
                    let result =
                        VerifiedResult { steps: it.sequence, reason: Some(it.reason), value: None };
                    self.results.note(key, result);
                }
            }
            Update::Optimum(value, steps) => self.results.note_value(test, value, steps),
            Update::Shortened(_) => {}
        }
    }
}
