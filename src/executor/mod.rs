//! Runs steps on one chain, and has the providers judge each call and each state.
//!
//! In: a [`Harness`] and [`Step`]s. Out: an [`Execution`] for each step, and [`Finding`]s.
//! [`Executor::run`] is the one loop over a sequence; fuzzing and shrinking, which choose each step
//! after seeing the last, call [`Executor::execute`].
//!
//! The chain is only ever reverted through the executor, which keeps the list of created contracts
//! in step with it.

mod confirm;
mod failing;
mod saved;
mod signing;
mod snapshot;
mod value;

use std::sync::Arc;
use std::vec::Drain;

use alloy_primitives::Address;
use anyhow::{Context as _, Result};

pub use self::confirm::{Confirmation, confirm, confirm_value, needs_out_of_gas};
pub use self::saved::NO_FULL_RUN;
pub use self::signing::Signatures;
pub use self::snapshot::{ExecutorSnapshot, Position};
use crate::cancel::CancellationToken;
use crate::chain::{Chain, Checkpoint, IdRegistry, Outcome};
use crate::harness::{Callable, Harness, Proxy, TestId};
use crate::locate::SourceMaps;
use crate::providers::{
    Context, CustomTest, Finding, FindingFilter, Providers, Running, SequenceEnd,
};
use crate::sequence::{Call, Step};

/// All that it takes to start an executor. Unlike an executor, it can be shared among threads.
#[derive(Clone)]
pub struct ExecutorFactory {
    /// The harness that the executors run.
    pub harness: Arc<Harness>,
    custom: Arc<[CustomTest]>,
    /// `None` if failures need not be told apart by their source lines.
    source_maps: Option<Arc<SourceMaps>>,
    worker_ids: Arc<IdRegistry>,
}

/// A chain with a harness on it, and the providers that judge it. It stays on its thread.
pub struct Executor {
    context: Context,
    providers: Providers,
    factory: ExecutorFactory,
}

/// What came of a step. Until the next transaction, the chain's logs, reads and observers describe
/// the step's call too.
#[derive(Clone, Debug)]
pub struct Execution {
    /// How the call ended. `None` for a wait, and for a call that was not made because its sender
    /// may not send or cannot pay, or its function is not callable at its target.
    pub outcome: Option<Outcome>,
    /// The call changed the state, its delay aside.
    pub changed: bool,
    /// The state after the delay and before the call.
    pub before: Checkpoint,
}

impl Execution {
    /// Whether a call was made and did not succeed.
    #[inline]
    pub fn reverted(&self) -> bool {
        self.outcome.as_ref().is_some_and(|outcome| !outcome.succeeded())
    }

    /// The [work](Outcome::work) of the call.
    #[inline]
    pub fn work(&self) -> u64 {
        self.outcome.as_ref().map_or(0, |outcome| outcome.work)
    }
}

impl ExecutorFactory {
    /// `custom` supplies the harness's custom tests.
    pub fn new(harness: Arc<Harness>, custom: &[CustomTest]) -> Self {
        let source_maps = Some(SourceMaps::new(&harness.build));
        Self { source_maps, harness, custom: custom.into(), worker_ids: Arc::default() }
    }

    /// The same executors, except that they do not trace failures to their source lines.
    pub fn without_lines(&self) -> Self {
        Self { source_maps: None, ..self.clone() }
    }

    /// The project's source maps, unless the executors do not trace failures.
    pub fn source_maps(&self) -> Option<&Arc<SourceMaps>> {
        self.source_maps.as_ref()
    }

    /// An executor in the initial state. Cancelling `token` interrupts its transactions.
    pub fn start(&self, token: &CancellationToken) -> Result<Executor> {
        self.start_with_ids(token, Arc::default())
    }

    /// Like [`Self::start`], with the edge and comparison ids of this factory's other workers.
    /// Other executors keep ids of their own, so that replaying or shrinking on another thread
    /// cannot change the ids, and with them the campaign, of a lone worker.
    pub fn start_worker(&self, token: &CancellationToken) -> Result<Executor> {
        self.start_with_ids(token, self.worker_ids.clone())
    }

    fn start_with_ids(&self, token: &CancellationToken, ids: Arc<IdRegistry>) -> Result<Executor> {
        let mut context =
            Context::new(self.harness.clone(), self.source_maps.clone(), token.clone());
        context.chain.share_ids(ids);
        let providers = Providers::new(&mut context, &self.custom)?;
        Ok(Executor { context, providers, factory: self.clone() })
    }
}

impl Executor {
    /// Another executor like this one, in the initial state and with nothing muted.
    pub fn fresh(&self) -> Result<Self> {
        self.factory.start(&self.context.token)
    }

    /// What started this executor.
    pub fn factory(&self) -> &ExecutorFactory {
        &self.factory
    }

    /// The token that interrupts this executor.
    pub fn token(&self) -> &CancellationToken {
        &self.context.token
    }

    /// The chain. Revert it through the executor only.
    #[inline]
    pub fn chain(&mut self) -> &mut Chain {
        &mut self.context.chain
    }

    /// The harness.
    #[inline]
    pub fn harness(&self) -> &Arc<Harness> {
        &self.context.harness
    }

    /// What decides which tests are evaluated, and which failures are reported.
    pub fn filter(&mut self) -> &mut FindingFilter {
        &mut self.context.filter
    }

    /// What can be called now: the harness's functions, then those of the contracts that this
    /// sequence created.
    #[inline]
    pub fn callables(&self) -> &[Callable] {
        &self.context.contracts.callables
    }

    /// The proxy through which `call` reaches its function, if the suite or config does not itself
    /// give the call's target that function.
    pub fn proxy_of(&self, call: &Call) -> Option<&Proxy> {
        self.context.contracts.proxies.forwarding(self.harness(), call.target, call.function)
    }

    /// Whether an account may send a call now.
    #[inline]
    pub fn may_send(&mut self, sender: Address) -> bool {
        let Context { chain, harness, .. } = &mut self.context;
        if harness.any_sender {
            !harness.excluded_senders.contains(&sender) && !chain.is_contract(sender)
                || harness.reentrant_senders.contains(&sender) && harness.senders.contains(&sender)
        } else {
            harness.senders.contains(&sender)
        }
    }

    /// An inner call of `call` whose function is not callable now, or whose sender lacks the
    /// attacker's code. A step that has one is not made.
    pub fn forbidden_inner_call<'a>(&self, call: &'a Call) -> Option<&'a Call> {
        let Context { contracts, harness, .. } = &self.context;
        call.walk().skip(1).find(|inner| {
            !harness.reentrant_senders.contains(&inner.sender) || !contracts.admit(harness, inner)
        })
    }

    fn allows_callbacks(&self, call: &Call) -> bool {
        !self.harness().lacks_attacker_for(call) && self.forbidden_inner_call(call).is_none()
    }

    /// Waits, makes the call and has the providers judge the call.
    #[inline]
    pub fn execute(&mut self, step: &Step) -> Result<Execution> {
        let delay = step.delay();
        self.context.chain.advance(delay.seconds, delay.blocks);
        let before = self.context.chain.checkpoint();
        match step {
            Step::Call(call)
                if self.context.contracts.admit(&self.context.harness, call)
                    && self.may_send(call.sender)
                    && (call.callbacks.is_empty() || self.allows_callbacks(call))
                    && self.affordable_value(call) == call.value =>
            {
                self.call(call, before)
            }
            _ => Ok(Execution { outcome: None, changed: false, before }),
        }
    }

    fn call(&mut self, call: &Call, before: Checkpoint) -> Result<Execution> {
        let context = &mut self.context;
        let outcome = context.chain.call(&context.fuzzed_call(call));
        let function = &context.harness.build.catalog[call.function];
        let outcome = outcome.with_context(|| Running(function.full_name()))?;
        let mut changed = if outcome.succeeded() {
            context.chain.changed_since(before)
        } else {
            // forge keeps the `warp` and `roll` of a reverted call, so tests fail there at times
            // that no successful call reaches.
            context.harness.settings.dialect.rules().reverted_calls_keep_clock
                && !outcome.discarded()
                && context.chain.keep_clock_and_draws()
        };
        if changed && !context.contracts.proxies.is_empty() {
            context.contracts.discover_upgrades(&context.chain, &context.harness, before)?;
        }
        if !context.chain.created().is_empty() {
            context.contracts.discover(&mut context.chain, &context.harness)?;
        }
        if context.harness.etched.is_some() && outcome.succeeded() {
            // Gaining a target is a change, or the call would be left out of its sequence.
            changed |=
                context.contracts.discover_etched(&mut context.chain, &context.harness, before);
        }
        context.before_call = before;
        context.out_of_gas_earlier |= outcome.out_of_gas && changed;
        context.out_of_gas_now = outcome.out_of_gas;
        self.providers.after_call(context, call, &outcome)?;
        Ok(Execution { outcome: Some(outcome), changed, before })
    }

    /// Executes `steps` from the present state, and hands each to `after` with its index.
    pub fn run(
        &mut self,
        steps: &[Step],
        mut after: impl FnMut(&mut Self, usize, Execution) -> Result<()>,
    ) -> Result<()> {
        steps.iter().enumerate().try_for_each(|(index, step)| {
            let execution = self.execute(step)?;
            after(self, index, execution)
        })
    }

    /// Calls a contract as properties are called, and drops the effects.
    pub fn query(&mut self, to: Address, data: &[u8]) -> Result<Outcome> {
        self.context.query(to, data)
    }

    /// Judges the present state, and reports only the verdicts that may have changed. Returns the
    /// work done.
    #[inline]
    pub fn check(&mut self) -> Result<u64> {
        self.providers.check(&mut self.context, false)
    }

    /// Like [`Self::check`], but also repeats the verdicts that have not changed.
    pub fn check_all(&mut self) -> Result<u64> {
        self.providers.check(&mut self.context, true)
    }

    /// Judges the present state as the `end` of a sequence. Returns the work done.
    pub fn finish(&mut self, end: SequenceEnd) -> Result<u64> {
        self.providers.finish(&mut self.context, end)
    }

    /// Runs a whole sequence from the initial state. Returns each finding with the number of steps
    /// before it; a failure that lasts is found again after each step.
    pub fn replay(&mut self, steps: &[Step], end: SequenceEnd) -> Result<Vec<(usize, Finding)>> {
        self.reset();
        self.findings();
        self.check_all()?;
        let mut findings = Vec::from_iter(self.findings().map(|finding| (0, finding)));
        self.run(steps, |executor, index, _| {
            executor.check_all()?;
            findings.extend(executor.findings().map(|finding| (index + 1, finding)));
            Ok(())
        })?;
        self.finish(end)?;
        findings.extend(self.findings().map(|finding| (steps.len(), finding)));
        Ok(findings)
    }

    /// Takes the findings so far.
    #[inline]
    pub fn findings(&mut self) -> Drain<'_, Finding> {
        self.context.findings.drain(..)
    }

    /// By test: whether this executor has ever evaluated it.
    pub fn evaluated(&self) -> &[bool] {
        &self.context.evaluated
    }

    /// The tests of states whose evaluations may have read different values.
    pub fn varied_tests(&self) -> impl Iterator<Item = TestId> {
        self.harness().tests().map(|(test, _)| test).filter(|test| self.context.varied[test.0])
    }
}
