//! Exchanges failures and best values.

use std::collections::BTreeMap;

use alloy_primitives::I256;
use anyhow::Result;
use tracing::warn;

use super::message::Message;
use super::{Channel, Cursor, Node, Stream};
use crate::executor::{Confirmation, Executor, confirm, confirm_value};
use crate::harness::{TestId, TestKind};
use crate::providers::{FailureSignature, Finding};
use crate::secrets;
use crate::sequence::{Catalog, Resolver, Step, compare, fit_to_limits, within_limits};
use crate::triage::Triage;
use crate::triage::UnconfirmedFailure;

/// A test, and the signature of its failure; `None` for its best value.
pub(super) type Topic = (TestId, Option<FailureSignature>);

/// A sequence that was seen to fail a test, or to reach a value.
#[derive(Clone)]
pub(super) struct Proof {
    pub steps: Vec<Step>,
    pub reason: Option<String>,
    pub value: Option<I256>,
}

impl Proof {
    fn beats(&self, other: &Self, catalog: &Catalog) -> bool {
        other
            .value
            .cmp(&self.value)
            .then_with(|| compare(catalog, &self.steps, &other.steps))
            .is_lt()
    }
}

/// This node's side of the stream of outcomes.
pub(super) struct Outcomes<'a> {
    node: Node<'a>,
    resolver: &'a Resolver<'a>,
    executor: Executor,
    pub triage: Triage<'a>,
    /// The best that this node has.
    own: BTreeMap<Topic, Proof>,
    /// The best that the server has up to `cursor`, with its entry; none if it is too large to send.
    held: BTreeMap<Topic, (Proof, Cursor)>,
    cursor: Cursor,
    /// The entries that did not show what they claim.
    pub junk: u64,
}

impl<'a> Outcomes<'a> {
    pub fn new(node: Node<'a>, resolver: &'a Resolver<'a>) -> Result<Self> {
        Ok(Self {
            node,
            resolver,
            executor: node.triage.executors.start(&node.triage.phases.confirming)?,
            triage: Triage::new(node.triage),
            own: BTreeMap::new(),
            held: BTreeMap::new(),
            cursor: None,
            junk: 0,
        })
    }

    /// Drops what is known of the server, which may have lost it.
    pub fn start_over(&mut self) {
        (self.held, self.cursor) = Default::default();
    }

    /// Takes note of something that this node has found.
    pub fn note(&mut self, topic: Topic, proof: Proof) {
        if self.own.get(&topic).is_none_or(|own| proof.beats(own, self.resolver.catalog())) {
            self.own.insert(topic, proof);
        }
    }

    /// Takes note of the values that the workers have reached.
    pub fn note_values(&mut self) {
        let node = self.node;
        for (test, _) in node.harness().tests().filter(|it| it.1.kind == TestKind::Optimization) {
            let known = self.own.get(&(test, None)).and_then(|own| own.value);
            if let Some((value, path)) =
                node.triage.registry.highest_value(test).filter(|it| Some(it.0) > known)
            {
                self.note(
                    (test, None),
                    Proof { steps: path.to_vec(), reason: None, value: Some(value) },
                );
            }
        }
    }

    pub fn any_failed(&self) -> bool {
        self.own.keys().any(|(_, signature)| signature.is_some())
    }

    /// What this node has that is better than the server's.
    pub fn unsent(&self) -> Vec<Topic> {
        let catalog = self.resolver.catalog();
        let better = self.own.iter().filter(|(topic, own)| {
            self.held.get(topic).is_none_or(|(held, _)| own.beats(held, catalog))
        });
        better.map(|(topic, _)| *topic).collect()
    }

    /// Replays a page, and acts on what it shows. Returns whether it was the last.
    pub fn receive(&mut self, channel: &mut Channel) -> Result<bool> {
        let page = channel.read(Stream::Outcomes, &self.cursor)?;
        if page.lost {
            self.start_over();
            return Ok(false);
        }
        for (id, body) in page.entries {
            let proofs = self.verify(&body)?;
            self.junk += u64::from(proofs.is_empty());
            for (topic, proof) in proofs {
                let catalog = self.resolver.catalog();
                if self.held.get(&topic).is_none_or(|(held, _)| !held.beats(&proof, catalog)) {
                    self.held.insert(topic, (proof, Some(id.clone())));
                }
            }
            self.cursor = Some(id);
        }
        Ok(page.is_last)
    }

    /// What a message's sequence shows of its test. A new failure is reported and queued for
    /// shrinking, and the workers climb on from a new value.
    fn verify(&mut self, body: &[u8]) -> Result<Vec<(Topic, Proof)>> {
        let mut proofs = Vec::new();
        let Some(Message { sequence, .. }) = Message::parse(body) else { return Ok(proofs) };
        let Ok(steps) = self.resolver.resolve(&sequence) else { return Ok(proofs) };
        let node = self.node;
        let named = sequence.test.as_ref().and_then(|name| node.harness().saved_test(name));
        let Some(named) = named else { return Ok(proofs) };
        let is_named = |test: TestId| test == named;
        // Nodes of one campaign may have other limits.
        let limits = &node.harness().settings.calls;
        let steps =
            if within_limits(limits, &steps) { steps } else { fit_to_limits(limits, steps) };
        let stamp = sequence.full_run.as_deref();
        let end = node.triage.executors.end_of_saved(named, stamp, self.executor.token())?;
        let findings = self.executor.replay(&steps, end)?;
        self.executor.chain().probes().clear();
        for (_, finding) in findings.into_iter().filter(|(done, _)| *done == steps.len()) {
            let proof = |reason, value| Proof { steps: steps.clone(), reason, value };
            match finding {
                Finding::Failure(failure) if is_named(failure.test) => {
                    if let Confirmation::Confirmed(seen) =
                        confirm(&self.executor, &failure, &steps)?
                    {
                        proofs.push((
                            (seen.test, Some(seen.signature)),
                            proof(Some(seen.reason), None),
                        ));
                        let sequence = steps.clone().into();
                        let at_call = node.totals.stats().calls;
                        self.triage.examine(UnconfirmedFailure { failure, sequence, at_call })?;
                    }
                }
                Finding::Value { test, .. } if is_named(test) => {
                    let Some(value) = confirm_value(&self.executor, test, &steps)? else {
                        continue;
                    };
                    proofs.push(((test, None), proof(None, Some(value))));
                    let is_higher =
                        node.triage.registry.highest_value(test).is_none_or(|best| value > best.0);
                    if is_higher {
                        node.import(std::slice::from_ref(&steps));
                    }
                }
                _ => {}
            }
        }
        Ok(proofs)
    }

    /// Puts the server's sequences in this node's results, where they are better.
    pub fn adopt(&mut self) {
        for (&topic @ (test, signature), (held, _)) in &self.held {
            // A failure is first reported by whoever adds it to the registry.
            let own = self.own.get(&topic);
            if !own.map_or(signature.is_none(), |own| held.beats(own, self.resolver.catalog())) {
                continue;
            }
            self.own.insert(topic, held.clone());
            let Proof { steps, reason, value } = held.clone();
            let registry = &self.node.triage.registry;
            match (signature.zip(reason), value) {
                (Some((signature, reason)), _) => registry.shorten(test, signature, reason, steps),
                (None, Some(value)) => registry.set_optimum(test, value, steps),
                (None, None) => {}
            }
        }
    }

    /// Posts what is better than the server's. Unless it is `forced`, it gives way to a node that
    /// has posted since the last read, whose entry may be as good.
    pub fn send(&mut self, channel: &mut Channel, forced: bool) -> Result<()> {
        for topic in self.unsent() {
            let (proof, name) =
                (self.own[&topic].clone(), &self.node.harness().tests[topic.0.0].name);
            let sequence =
                self.node.harness().saved_form(self.resolver, Some(topic.0), &proof.steps);
            let (reason, value) = (
                proof.reason.clone(),
                proof.value.map(|it| secrets::redact(&it.to_string()).into_owned()),
            );
            let old = self.held.get(&topic).and_then(|(_, id)| id.clone());
            let Some(body) = Message { sequence, reason, value }.encode() else {
                warn!("a sequence of {name} is too large to share until it is shrunk");
                self.held.insert(topic, (proof, old));
                continue;
            };
            // One sequence can show two failures of a test, and must then stay for the other.
            let uses = self.held.values().filter(|(_, id)| *id == old).count();
            let entry = (body, old.filter(|_| uses == 1));
            let after = (!forced).then_some(&self.cursor);
            let Some(id) = channel.post(Stream::Outcomes, after, &[entry])?.pop() else { break };
            self.cursor = Some(id);
            self.held.insert(topic, (proof, self.cursor.clone()));
        }
        Ok(())
    }
}
