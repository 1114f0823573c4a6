//! Executes steps on one chain and gathers the providers' verdicts.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::vec::Drain;

use alloy_primitives::Address;
use anyhow::{Context as _, Result};

use super::assertion::Assertions;
use super::contracts::{Contracts, Instance};
use super::finding::{Known, Ledger};
use super::optimization::Optimizations;
use super::property::Properties;
use super::{Context, CustomTest, Finding, Provider, Way};
use crate::chain::{Chain, Mark, Outcome, Snapshot};
use crate::config::Dialect;
use crate::harness::{Callable, Harness, Rule, TestId};
use crate::locate::Atlas;
use crate::sequence::{Call, Step};

/// A chain with a harness on it, and the providers that judge it. It stays on its thread.
pub struct Runner {
    pub(super) context: Context,
    /// Each with its test, if it is a custom one.
    providers: Vec<(Box<dyn Provider>, Option<TestId>)>,
    after_invariant: Properties,
    custom: Vec<CustomTest>,
}

/// How a sequence ended, which decides the tests that judge its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// It stops at new coverage or at some failure. No test judges that as an end.
    CutShort,
    /// Custom tests judge its end.
    Sequence,
    /// It is a run as forge makes them, or is shrunk from one. `afterInvariant` judges its end too.
    FullRun,
}

impl End {
    /// The end at which a test with this rule has its say.
    pub fn judged_by(rule: Rule) -> Self {
        match rule {
            Rule::HoldsAtEnd => Self::FullRun,
            Rule::Custom => Self::Sequence,
            _ => Self::CutShort,
        }
    }
}

/// The context of an error: the function or test that was running.
#[derive(Debug)]
pub struct During(pub String);

impl During {
    pub(super) fn test(harness: &Harness, test: TestId) -> Self {
        Self(harness.tests[test.0].name.clone())
    }
}

impl std::fmt::Display for During {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// What came of a step.
#[derive(Clone, Debug)]
pub struct Executed {
    /// How the call ended. `None` for a wait, and for a call that was not made because its sender
    /// may not send, or its function is not callable at its target.
    pub outcome: Option<Outcome>,
    /// The call changed the state, its delay aside.
    pub changed: bool,
    /// The state after the delay and before the call.
    pub before: Mark,
}

/// A point in the present sequence. The default is its start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    mark: Mark,
    created: usize,
    starved: bool,
}

/// A state that any runner of the same harness can go to.
#[derive(Clone, Debug, Default)]
pub struct State {
    snapshot: Snapshot,
    created: Box<[Instance]>,
    starved: bool,
}

impl Position {
    /// The chain's mark at this point.
    pub fn mark(self) -> Mark {
        self.mark
    }
}

impl State {
    /// How the chain differs from the initial one.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Roughly the bytes that it keeps alive.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.snapshot.size() + size_of_val(&*self.created)
    }
}

impl Runner {
    /// A runner in the initial state. `custom` supplies the harness's custom tests.
    pub fn new(
        harness: Arc<Harness>,
        interrupt: Arc<AtomicBool>,
        custom: &[CustomTest],
    ) -> Result<Self> {
        let mut chain = harness.image.start(interrupt.clone());
        let is_general = |test: &crate::harness::Test| test.function.is_none();
        let mut context = Context {
            contracts: Contracts::new(&harness, &mut chain),
            chain,
            harness: harness.clone(),
            ledger: Ledger {
                ran: harness.tests.iter().map(is_general).collect(),
                ..Ledger::default()
            },
            atlas: Some(Atlas::new(&harness.build)),
            tracing_chain: None,
            interrupt,
            before_call: Mark::default(),
            call_gas_limit: harness.settings.calls.gas_limit,
            gas_limit: harness.settings.tests.gas_limit,
            work: 0,
            starved: false,
            starved_now: false,
            repeat: false,
        };
        let mut providers: Vec<(Box<dyn Provider>, _)> = vec![
            (Box::new(Assertions::new(&harness)), None),
            (Box::new(Properties::new(&mut context, &[Rule::Holds, Rule::MustRevert])), None),
            (Box::new(Optimizations::new(&mut context)), None),
        ];
        for (id, test) in harness.tests().filter(|(_, test)| test.rule == Rule::Custom) {
            let found = custom.iter().find(|custom| custom.name == test.name);
            let provider =
                found.context("it has no provider").and_then(|it| (it.factory)(id, &mut context));
            providers.push((
                provider.with_context(|| format!("the custom test {}", test.name))?,
                Some(id),
            ));
        }
        let after_invariant = Properties::new(&mut context, &[Rule::HoldsAtEnd]);
        Ok(Self { context, providers, after_invariant, custom: custom.to_vec() })
    }

    /// Another runner of the same harness, in the initial state and with nothing muted.
    pub fn fresh(&self) -> Result<Self> {
        let Context { harness, interrupt, atlas, .. } = &self.context;
        let mut fresh = Self::new(harness.clone(), interrupt.clone(), &self.custom)?;
        fresh.context.atlas.clone_from(atlas);
        Ok(fresh)
    }

    /// Stops tracing failures to their lines, for a caller that has no use for findings.
    #[must_use]
    pub fn without_lines(mut self) -> Self {
        self.context.atlas = None;
        self
    }

    /// The chain. Rewind it through the runner only.
    #[inline]
    pub fn chain(&mut self) -> &mut Chain {
        &mut self.context.chain
    }

    /// The harness.
    #[inline]
    pub fn harness(&self) -> &Arc<Harness> {
        &self.context.harness
    }

    /// What can be called now: the harness's functions, then those that this sequence created.
    #[inline]
    pub fn callables(&self) -> &[Callable] {
        &self.context.contracts.callables
    }

    /// Whether an account may send a call now.
    #[inline]
    pub fn may_send(&mut self, sender: Address) -> bool {
        let Context { chain, harness, .. } = &mut self.context;
        if harness.any_sender {
            !harness.excluded_senders.contains(&sender) && !chain.is_contract(sender)
        } else {
            harness.senders.contains(&sender)
        }
    }

    /// Waits, makes the call and judges it. The chain's logs, reads and probes then describe it.
    #[inline]
    pub fn execute(&mut self, step: &Step) -> Result<Executed> {
        let delay = step.delay();
        self.context.chain.advance(delay.seconds, delay.blocks);
        let before = self.context.chain.mark();
        match step {
            Step::Call(call)
                if self.context.contracts.admit(&self.context.harness, call)
                    && self.may_send(call.sender) =>
            {
                self.call(call, before)
            }
            _ => Ok(Executed { outcome: None, changed: false, before }),
        }
    }

    fn call(&mut self, call: &Call, before: Mark) -> Result<Executed> {
        let context = &mut self.context;
        let outcome = context.chain.call(&context.fuzzed_call(call));
        let outcome = outcome
            .with_context(|| During(context.harness.build.catalog[call.function].full_name()))?;
        context.before_call = before;
        let mut changed = if outcome.succeeded() {
            context.chain.changed_since(before)
        } else {
            // forge keeps the `warp` and `roll` of a reverted call, so tests fail there at times
            // that no successful call reaches.
            context.harness.settings.dialect == Dialect::Foundry
                && !outcome.discarded()
                && context.chain.keep_clock_and_draws()
        };
        if !context.chain.created().is_empty() {
            context.contracts.discover(&mut context.chain, &context.harness)?;
        }
        if context.harness.etched.is_some() && outcome.succeeded() {
            // Gaining a target is a change, or the call would be left out of its sequence.
            changed |=
                context.contracts.discover_etched(&mut context.chain, &context.harness, before);
        }
        context.starved |= outcome.starved && changed;
        context.starved_now = outcome.starved;
        for (provider, _) in &mut self.providers {
            provider.after_call(context, call, &outcome)?;
        }
        Ok(Executed { outcome: Some(outcome), changed, before })
    }

    /// Judges the present state, leaving out the tests whose verdict cannot have changed. Returns
    /// the work done.
    #[inline]
    pub fn check(&mut self) -> Result<u64> {
        self.ask(false, |provider, context| provider.check(context))
    }

    /// Like [`Self::check`], but also repeats the verdicts that have not changed.
    pub fn standing(&mut self) -> Result<u64> {
        self.ask(true, |provider, context| provider.check(context))
    }

    /// Judges the present state as the end of a sequence. Returns the work done.
    pub fn finish(&mut self, end: End) -> Result<u64> {
        if end == End::CutShort {
            return Ok(0);
        }
        if end == End::FullRun {
            self.context.repeat = true;
            self.after_invariant.check(&mut self.context)?;
        }
        self.ask(true, |provider, context| provider.finish(context))
    }

    #[inline]
    fn ask(
        &mut self,
        repeat: bool,
        question: impl Fn(&mut dyn Provider, &mut Context) -> Result<()>,
    ) -> Result<u64> {
        self.context.repeat = repeat;
        for (provider, test) in &mut self.providers {
            if test.is_none_or(|test| self.context.wants(test)) {
                self.context.starved_now = false;
                question(provider.as_mut(), &mut self.context)?;
            }
        }
        Ok(std::mem::take(&mut self.context.work))
    }

    /// Runs a whole sequence from the initial state. Returns each finding with the number of steps
    /// before it; a failure that lasts is found again after each step.
    pub fn replay(&mut self, sequence: &[Step], end: End) -> Result<Vec<(usize, Finding)>> {
        self.reset();
        self.context.ledger.findings.clear();
        let mut findings = Vec::new();
        for done in 0..=sequence.len() {
            if let Some(step) = sequence[..done].last() {
                self.execute(step)?;
            }
            self.standing()?;
            if done == sequence.len() {
                self.finish(end)?;
            }
            findings.extend(self.findings().map(|finding| (done, finding)));
        }
        Ok(findings)
    }

    /// Takes the findings so far.
    #[inline]
    pub fn findings(&mut self) -> Drain<'_, Finding> {
        self.context.ledger.findings.drain(..)
    }

    /// Stops reporting a failure.
    pub fn mute(&mut self, test: TestId, way: Way) {
        self.context.ledger.muted.insert((test, way), Known::All);
        self.context.ledger.failing_paths.entry((test, way.without_line())).or_default();
    }

    /// Stops reporting a failure where it is [`starved`](super::Failure::starved).
    pub fn mute_starved(&mut self, test: TestId, way: Way) {
        self.context.ledger.muted.entry((test, way)).or_insert(Known::Starved);
    }

    /// Whether this failure is muted in any way, or one that differs only by its line.
    pub fn has_muted(&self, test: TestId, way: Way) -> bool {
        self.context.ledger.muted.keys().any(|(of, muted)| *of == test && muted.matches(way))
    }

    /// Judges states by one test alone, or by all again. Calls are still judged by all. The
    /// `sought` failure of that test is reported even if it is muted.
    pub fn focus(&mut self, test: Option<TestId>, sought: Option<Way>) {
        (self.context.ledger.focus, self.context.ledger.sought) = (test, sought);
    }

    /// Whether this runner has ever evaluated a test.
    pub fn has_run(&self, test: TestId) -> bool {
        self.context.ledger.ran[test.0]
    }

    /// The present point, to rewind to. It costs nothing.
    #[inline]
    pub fn position(&self) -> Position {
        let Context { chain, contracts, starved, .. } = &self.context;
        Position { mark: chain.mark(), created: contracts.created.len(), starved: *starved }
    }

    /// Undoes everything since `position`. Later positions become void.
    #[inline]
    pub fn rewind(&mut self, position: Position) {
        let context = &mut self.context;
        context.chain.rewind(position.mark);
        context.contracts.truncate(&context.harness, position.created);
        context.starved = position.starved;
    }

    /// Goes back to the initial state. Every position becomes void.
    pub fn reset(&mut self) {
        self.rewind(Position::default());
        self.context.chain.reset();
    }

    /// The state as it was at `position`.
    pub fn state_at(&self, position: Position) -> State {
        State {
            snapshot: self.context.chain.snapshot_at(position.mark),
            created: self.context.contracts.created[..position.created].into(),
            starved: position.starved,
        }
    }

    /// Goes to `state`. Every position becomes void.
    pub fn restore(&mut self, state: &State) {
        self.rewind(Position::default());
        let context = &mut self.context;
        context.chain.restore(&state.snapshot);
        for &instance in &state.created {
            context.contracts.add(&context.harness, instance);
        }
        context.starved = state.starved;
    }
}
