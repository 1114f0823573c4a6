//! Exchanges failures and best values.

use std::collections::BTreeMap;

use alloy_primitives::I256;
use anyhow::Result;
use tracing::warn;

use super::message::StreamMessage;
use super::{Channel, EntryId, LocalNode, Stream};
use crate::executor::{Confirmation, Executor, confirm, confirm_value};
use crate::harness::{TestId, TestKind};
use crate::providers::Finding;
use crate::secrets;
use crate::sequence::{Catalog, Resolver, Step, compare, fit_to_limits, within_limits};
use crate::triage::{FailureId, Triage, UnconfirmedFailure};

/// A test with the id of one of its failures, or with `None` for its best value.
pub(super) type ResultKey = (TestId, Option<FailureId>);

/// A sequence that was seen to fail a test, or to reach a value.
#[derive(Clone)]
pub(super) struct VerifiedResult {
    pub steps: Vec<Step>,
    pub reason: Option<String>,
    pub value: Option<I256>,
}

impl VerifiedResult {
    /// Whether this has a higher value than `other`, or an equal value and a smaller sequence.
    fn beats(&self, other: &Self, catalog: &Catalog) -> bool {
        let by_value = other.value.cmp(&self.value);
        by_value.then_with(|| compare(catalog, &self.steps, &other.steps)).is_lt()
    }
}

/// This node's side of the stream of results.
pub(super) struct ResultSync<'a> {
    node: LocalNode<'a>,
    resolver: &'a Resolver<'a>,
    executor: Executor,
    pub triage: Triage<'a>,
    /// This node's best results.
    own: BTreeMap<ResultKey, VerifiedResult>,
    /// The server's best results up to `cursor`, with their entries' ids. A result that is too
    /// large to send is listed too, so that sending it is not tried again.
    on_server: BTreeMap<ResultKey, (VerifiedResult, EntryId)>,
    cursor: EntryId,
    /// How many entries were malformed, or showed nothing when replayed.
    pub ignored: u64,
}

impl<'a> ResultSync<'a> {
    pub fn new(node: LocalNode<'a>, resolver: &'a Resolver<'a>) -> Result<Self> {
        Ok(Self {
            node,
            resolver,
            executor: node.triage.executors.start(&node.triage.phases.confirming)?,
            triage: Triage::new(node.triage),
            own: BTreeMap::new(),
            on_server: BTreeMap::new(),
            cursor: None,
            ignored: 0,
        })
    }

    /// Forgets what the server holds, since the server may have lost data.
    pub fn forget_server(&mut self) {
        (self.on_server, self.cursor) = Default::default();
    }

    /// Records a result of this node, if it beats the previous one.
    pub fn note(&mut self, key: ResultKey, result: VerifiedResult) {
        if self.own.get(&key).is_none_or(|own| result.beats(own, self.resolver.catalog())) {
            self.own.insert(key, result);
        }
    }

    /// Records a value that `steps` give `test`, if it beats the previous one.
    pub fn note_value(&mut self, test: TestId, value: I256, steps: Vec<Step>) {
        self.note((test, None), VerifiedResult { steps, reason: None, value: Some(value) });
    }

    /// Records the best values that the workers have reached.
    pub fn note_values(&mut self) {
        let node = self.node;
        let has_values = |kind| matches!(kind, TestKind::Optimization | TestKind::Profit);
        for (test, _) in node.harness().tests().filter(|it| has_values(it.1.kind)) {
            let known = self.own.get(&(test, None)).and_then(|own| own.value);
            let highest = node.triage.registry.highest_value(test);
            if let Some((value, steps)) = highest.filter(|it| Some(it.0) > known) {
                self.note_value(test, value, steps.to_vec());
            }
        }
    }

    pub fn any_failed(&self) -> bool {
        self.own.keys().any(|(_, id)| id.is_some())
    }

    /// The results for which this node has a better sequence than the server.
    pub fn unsent(&self) -> Vec<ResultKey> {
        let catalog = self.resolver.catalog();
        let better = self.own.iter().filter(|(key, own)| {
            self.on_server.get(key).is_none_or(|(on_server, _)| own.beats(on_server, catalog))
        });
        better.map(|(key, _)| *key).collect()
    }

    /// Reads and replays a page of entries. Returns whether the page was the last.
    pub fn receive(&mut self, channel: &mut Channel) -> Result<bool> {
        let page = channel.read(Stream::Results, &self.cursor)?;
        if page.lost {
            self.forget_server();
            return Ok(false);
        }
        for (id, body) in page.entries {
            let results = self.verify(&body)?;
            self.ignored += u64::from(results.is_empty());
            for (key, result) in results {
                let catalog = self.resolver.catalog();
                if self.on_server.get(&key).is_none_or(|(old, _)| !old.beats(&result, catalog)) {
                    self.on_server.insert(key, (result, Some(id.clone())));
                }
            }
            self.cursor = Some(id);
        }
        Ok(page.is_last)
    }

    /// Replays a message, and returns the results that it shows for its test. A new failure goes to
    /// the triage, and the sequence of a higher value goes to the workers.
    fn verify(&mut self, body: &[u8]) -> Result<Vec<(ResultKey, VerifiedResult)>> {
        let mut results = Vec::new();
        let Some(StreamMessage { sequence, .. }) = StreamMessage::parse(body) else {
            return Ok(results);
        };
        let Ok(steps) = self.resolver.resolve(&sequence) else { return Ok(results) };
        let node = self.node;
        let named = sequence.test.as_ref().and_then(|name| node.harness().saved_test(name));
        let Some(named) = named else { return Ok(results) };
        // Nodes of one campaign may have other limits.
        let limits = &node.harness().settings.calls;
        let steps =
            if within_limits(limits, &steps) { steps } else { fit_to_limits(limits, steps) };
        let stamp = sequence.full_run.as_deref();
        let end = node.triage.executors.end_of_saved(named, stamp, self.executor.token())?;
        let findings = self.executor.replay(&steps, end)?;
        self.executor.chain().observers().clear();
        for (_, finding) in findings.into_iter().filter(|(done, _)| *done == steps.len()) {
            let result = |reason, value| VerifiedResult { steps: steps.clone(), reason, value };
            match finding {
                Finding::Failure(failure) if failure.test == named => {
                    let confirmation = confirm(&self.executor, &failure, &steps)?;
                    let Confirmation::Confirmed(seen) = confirmation else { continue };
                    let (sequence, at_call) = (steps.clone().into(), node.totals.stats().calls);
                    self.triage.examine(UnconfirmedFailure { failure, sequence, at_call })?;
                    // A way that this node does not report gets a key that none of its own has.
                    let way = node.triage.registry.way_of(named, seen.signature, &steps);
                    let key = (named, Some((seen.signature, way.unwrap_or(usize::MAX))));
                    results.push((key, result(Some(seen.reason), None)));
                }
                Finding::Value { test, .. } if test == named => {
                    let confirmed = confirm_value(&self.executor, test, &steps)?;
                    let Some(value) = confirmed else { continue };
                    results.push(((test, None), result(None, Some(value))));
                    if node.triage.registry.highest_value(test).is_none_or(|best| value > best.0) {
                        node.import(std::slice::from_ref(&steps));
                    }
                }
                _ => {}
            }
        }
        Ok(results)
    }

    /// Puts the server's sequences in this node's results, where they are better.
    pub fn adopt(&mut self) {
        for (&key @ (test, id), (on_server, _)) in &self.on_server {
            // A failure is only shortened here. The triage reports it first.
            let own = self.own.get(&key);
            if !own.map_or(id.is_none(), |own| on_server.beats(own, self.resolver.catalog())) {
                continue;
            }
            self.own.insert(key, on_server.clone());
            let VerifiedResult { steps, reason, value } = on_server.clone();
            let registry = &self.node.triage.registry;
            match (id.zip(reason), value) {
                (Some((id, reason)), _) => registry.shorten(test, id, reason, steps),
                (None, Some(value)) => registry.set_optimum(test, value, steps),
                (None, None) => {}
            }
        }
    }

    /// Posts the results that beat the server's. Unless `forced`, stops if another node has posted
    /// since the last read, because that node's entry may be as good.
    pub fn send(&mut self, channel: &mut Channel, forced: bool) -> Result<()> {
        for key in self.unsent() {
            let (harness, test, result) = (self.node.harness(), key.0, self.own[&key].clone());
            let sequence = harness.saved_form(self.resolver, Some(test), &result.steps);
            let reason = result.reason.clone();
            let value = result.value.map(|it| secrets::redact(&it.to_string()).into_owned());
            let old = self.on_server.get(&key).and_then(|(_, id)| id.clone());
            let Some(body) = StreamMessage { sequence, reason, value }.encode() else {
                let name = &harness.tests[test.0].name;
                warn!("a sequence of {name} is too large to share until it is shrunk");
                self.on_server.insert(key, (result, old));
                continue;
            };
            // One entry can show two failures of a test, and is then kept for the other failure.
            let uses = self.on_server.values().filter(|(_, id)| *id == old).count();
            let entry = (body, old.filter(|_| uses == 1));
            let after = (!forced).then_some(&self.cursor);
            let Some(id) = channel.post(Stream::Results, after, &[entry])?.pop() else { break };
            self.cursor = Some(id);
            self.on_server.insert(key, (result, self.cursor.clone()));
        }
        Ok(())
    }
}
