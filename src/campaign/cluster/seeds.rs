//! Exchanges the sequences that add coverage.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;

use super::message::{MAX_BYTES, Message};
use super::{Channel, Cursor, Stream};
use crate::campaign::shared::{Find, Shared};
use crate::corpus::{Edges, Novelty};
use crate::providers::{End, Finding, Runner};
use crate::sequence::{Resolver, Step};

/// Reading pauses while this many sequences wait for a worker.
const MAX_WAITING: usize = 1024;
/// The most sequences in one post.
const BATCH: usize = 128;

/// This node's side of the corpus stream.
pub(super) struct Seeds<'a> {
    shared: &'a Shared,
    resolver: &'a Resolver<'a>,
    runner: Runner,
    /// What the server's sequences cover, up to `cursor`.
    covered: Edges,
    cursor: Cursor,
    /// How many of the workers' finds the server is known to cover.
    offered: usize,
    /// The entries that were sequences, and those that were not.
    pub taken: u64,
    pub junk: u64,
}

impl<'a> Seeds<'a> {
    pub fn new(shared: &'a Shared, resolver: &'a Resolver<'a>) -> Result<Self> {
        Ok(Self {
            shared,
            resolver,
            runner: shared.hooks.runner(&shared.harness, &shared.flags.confirming)?.without_lines(),
            covered: Edges::default(),
            cursor: None,
            offered: 0,
            taken: 0,
            junk: 0,
        })
    }

    /// Whether the server may lack some of this node's coverage.
    pub fn has_unsent(&self) -> bool {
        self.offered < self.shared.finds.len()
    }

    /// Whether the workers should get through what has arrived before more is read.
    pub fn is_congested(&self) -> bool {
        self.shared.unreplayed.load(Relaxed) > MAX_WAITING && self.shared.fuzzing.load(Relaxed) > 0
    }

    /// Passes a page on to the workers. Returns whether it was the last. If the server has lost
    /// entries, this calls `on_loss` and starts over.
    pub fn receive(&mut self, channel: &mut Channel, on_loss: impl FnOnce()) -> Result<bool> {
        let page = channel.read(Stream::Corpus, &self.cursor)?;
        if page.lost {
            (self.covered, self.cursor, self.offered) = (Edges::default(), None, 0);
            on_loss();
            return Ok(false);
        }
        let mut arrivals = Vec::new();
        for (id, body) in page.entries {
            self.cursor = Some(id);
            match Message::parse(&body).and_then(|it| self.resolver.resolve(&it.sequence).ok()) {
                Some(steps) => {
                    self.shared.add_to_corpus(&steps);
                    arrivals.push(steps);
                }
                None => self.junk += 1,
            }
        }
        self.taken += arrivals.len() as u64;
        if !arrivals.is_empty() && self.shared.fuzzing.load(Relaxed) > 0 {
            self.shared
                .add_arrivals(arrivals.iter().map(|it| (End::CutShort, it.clone())).collect());
        }
        for steps in &arrivals {
            self.runner.reset();
            cover(&mut self.runner, steps, &mut self.covered)?;
        }
        Ok(page.is_last)
    }

    /// Posts some of the finds that add to the server's coverage, unless another node is quicker.
    pub fn send(&mut self, channel: &mut Channel) -> Result<()> {
        if !self.has_unsent() {
            return Ok(());
        }
        let (mut covered, mut offered) = (self.covered.clone(), self.offered);
        let (mut entries, mut bytes) = (Vec::new(), 0);
        while entries.len() < BATCH
            && bytes < MAX_BYTES
            && let Some(find) = self.shared.finds.next(&mut offered)
        {
            if self.adds_to(&mut covered, &find)? {
                let sequence = self.resolver.save(&find.seed.steps());
                let body = Message { sequence, reason: None, value: None }.encode();
                bytes += body.as_ref().map_or(0, Vec::len);
                entries.extend(body.map(|body| (body, None)));
            }
        }
        if !entries.is_empty() {
            let posted = channel.post(Stream::Corpus, Some(&self.cursor), &entries)?.pop();
            let Some(last) = posted else { return Ok(()) };
            self.cursor = Some(last);
        }
        (self.covered, self.offered) = (covered, offered);
        Ok(())
    }

    fn adds_to(&mut self, covered: &mut Edges, find: &Find) -> Result<bool> {
        // Whatever its earlier steps add was a find before it.
        if let Some(state) = find.state.upgrade() {
            self.runner.restore(&state);
            return cover(&mut self.runner, std::slice::from_ref(&find.seed.last), covered);
        }
        self.runner.reset();
        cover(&mut self.runner, &find.seed.steps(), covered)
    }
}

/// Runs steps and their tests. Returns whether they add to `covered`.
fn cover(runner: &mut Runner, steps: &[Step], covered: &mut Edges) -> Result<bool> {
    let mut added = false;
    let mut absorb = |runner: &mut Runner, reverted| {
        let probes = runner.chain().probes();
        added |= covered.merge(probes.edges(), reverted, 1, &mut Vec::new()) > Novelty::None;
        probes.clear();
    };
    for step in steps {
        let outcome = runner.execute(step)?.outcome;
        absorb(runner, outcome.is_some_and(|outcome| !outcome.succeeded()));
        runner.check()?;
        absorb(runner, false);
        // Failures are for the workers to find.
        for finding in Vec::from_iter(runner.findings()) {
            if let Finding::Failure(failure) = finding {
                runner.mute(failure.test, failure.way);
            }
        }
    }
    Ok(added)
}
