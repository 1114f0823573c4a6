//! Exchanges the sequences that add coverage.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;

use super::message::{MAX_BYTES, Message};
use super::{Channel, Cursor, Node, Stream};
use crate::corpus::WeakTestcase;
use crate::executor::Executor;
use crate::feedback::{EdgeFeedback, Novelty};
use crate::providers::Finding;
use crate::sequence::{Resolver, Step};

/// Reading pauses while this many sequences wait for a worker.
const MAX_WAITING: usize = 1024;
/// The most sequences in one post.
const BATCH: usize = 128;

/// This node's side of the corpus stream.
pub(super) struct Seeds<'a> {
    node: Node<'a>,
    resolver: &'a Resolver<'a>,
    executor: Executor,
    /// What the server's sequences cover, up to `cursor`.
    covered: EdgeFeedback,
    cursor: Cursor,
    /// How many of the workers' finds the server is known to cover.
    offered: usize,
    /// The entries that were sequences, and those that were not.
    pub taken: u64,
    pub junk: u64,
}

impl<'a> Seeds<'a> {
    pub fn new(node: Node<'a>, resolver: &'a Resolver<'a>) -> Result<Self> {
        Ok(Self {
            node,
            resolver,
            executor: node
                .triage
                .executors
                .without_lines()
                .start(&node.triage.phases.confirming)?,
            covered: EdgeFeedback::default(),
            cursor: None,
            offered: 0,
            taken: 0,
            junk: 0,
        })
    }

    /// Whether the server may lack some of this node's coverage.
    pub fn has_unsent(&self) -> bool {
        self.offered < self.node.triage.corpus.find_count()
    }

    /// Whether the workers should get through what has arrived before more is read.
    pub fn is_congested(&self) -> bool {
        self.node.triage.corpus.pending.load(Relaxed) > MAX_WAITING && self.node.is_fuzzing()
    }

    /// Passes a page on to the workers. Returns whether it was the last. If the server has lost
    /// entries, this calls `on_loss` and starts over.
    pub fn receive(&mut self, channel: &mut Channel, on_loss: impl FnOnce()) -> Result<bool> {
        let page = channel.read(Stream::Corpus, &self.cursor)?;
        if page.lost {
            (self.covered, self.cursor, self.offered) = (EdgeFeedback::default(), None, 0);
            on_loss();
            return Ok(false);
        }
        let mut arrivals = Vec::new();
        for (id, body) in page.entries {
            self.cursor = Some(id);
            match Message::parse(&body).and_then(|it| self.resolver.resolve(&it.sequence).ok()) {
                Some(steps) => {
                    self.node.triage.corpus.count(&steps);
                    arrivals.push(steps);
                }
                None => self.junk += 1,
            }
        }
        self.taken += arrivals.len() as u64;
        self.node.import(&arrivals);
        for steps in &arrivals {
            self.executor.reset();
            cover(&mut self.executor, steps, &mut self.covered)?;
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
            && let Some((_, find)) = self.node.triage.corpus.next_find(&mut offered)
        {
            if self.adds_to(&mut covered, &find)? {
                let sequence = self.resolver.save(&find.input.steps());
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

    fn adds_to(&mut self, covered: &mut EdgeFeedback, find: &WeakTestcase) -> Result<bool> {
        // Whatever the earlier steps add was a find before this one.
        if let Some(snapshot) = find.snapshot.upgrade() {
            self.executor.restore(&snapshot);
            return cover(&mut self.executor, std::slice::from_ref(&find.input.last), covered);
        }
        self.executor.reset();
        cover(&mut self.executor, &find.input.steps(), covered)
    }
}

/// Runs steps and their tests. Returns whether they add to `covered`.
fn cover(executor: &mut Executor, steps: &[Step], covered: &mut EdgeFeedback) -> Result<bool> {
    let mut added = false;
    let mut merge = |executor: &mut Executor, reverted| {
        let probes = executor.chain().probes();
        added |= covered.merge(probes.edges(), reverted, 1, &mut Vec::new()) > Novelty::None;
        probes.clear();
    };
    executor.run(steps, |executor, _, execution| {
        merge(executor, execution.reverted());
        executor.check()?;
        merge(executor, false);
        // Failures are for the workers to find.
        for failure in Vec::from_iter(executor.findings()).iter().filter_map(Finding::failure) {
            executor.filter().mute(failure.test, failure.signature);
        }
        Ok(())
    })?;
    Ok(added)
}
