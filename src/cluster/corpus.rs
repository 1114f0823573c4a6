//! Exchanges the sequences that add coverage.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;

use super::message::{MAX_BYTES, StreamMessage};
use super::{Channel, EntryId, LocalNode, Stream};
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
pub(super) struct CorpusSync<'a> {
    node: LocalNode<'a>,
    resolver: &'a Resolver<'a>,
    executor: Executor,
    /// What the server's sequences cover, up to `cursor`.
    covered: EdgeFeedback,
    cursor: EntryId,
    /// How many of the workers' finds the server is known to cover.
    offered: usize,
    /// How many entries were valid sequences.
    pub received: u64,
    /// How many entries were malformed or did not resolve.
    pub ignored: u64,
}

impl<'a> CorpusSync<'a> {
    pub fn new(node: LocalNode<'a>, resolver: &'a Resolver<'a>) -> Result<Self> {
        let executors = node.triage.executors.without_lines();
        Ok(Self {
            node,
            resolver,
            executor: executors.start(&node.triage.phases.confirming)?,
            covered: EdgeFeedback::default(),
            cursor: None,
            offered: 0,
            received: 0,
            ignored: 0,
        })
    }

    /// Whether the server may lack some of this node's coverage.
    pub fn has_unsent(&self) -> bool {
        self.offered < self.node.triage.corpus.find_count()
    }

    /// Whether reading should pause until the workers have replayed more of the imports.
    pub fn is_congested(&self) -> bool {
        self.node.triage.corpus.pending.load(Relaxed) > MAX_WAITING && self.node.is_fuzzing()
    }

    /// Passes a page of entries to the workers. Returns whether the page was the last, or `None` if
    /// the server has lost entries, in which case reading starts over.
    pub fn receive(&mut self, channel: &mut Channel) -> Result<Option<bool>> {
        let page = channel.read(Stream::Corpus, &self.cursor)?;
        if page.lost {
            (self.covered, self.cursor, self.offered) = (EdgeFeedback::default(), None, 0);
            return Ok(None);
        }
        let mut imports = Vec::new();
        for (id, body) in page.entries {
            self.cursor = Some(id);
            let message = StreamMessage::parse(&body);
            match message.and_then(|it| self.resolver.resolve(&it.sequence).ok()) {
                Some(steps) => imports.push(steps),
                None => self.ignored += 1,
            }
        }
        imports.iter().for_each(|steps| self.node.triage.corpus.count(steps));
        self.received += imports.len() as u64;
        self.node.import(&imports);
        for steps in &imports {
            self.executor.reset();
            cover(&mut self.executor, steps, &mut self.covered)?;
        }
        Ok(Some(page.is_last))
    }

    /// Posts a batch of the testcases that add to the server's coverage. If another node has posted
    /// since the last read, nothing is posted and the batch is considered again later.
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
                let body = StreamMessage { sequence, reason: None, value: None }.encode();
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
        // Run only the last step: coverage added by an earlier step was a testcase of its own.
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
        let observers = executor.chain().observers();
        added |= covered.merge(observers.edges(), reverted, 1, &mut Vec::new()) > Novelty::None;
        observers.clear();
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
