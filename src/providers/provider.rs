//! The trait behind every kind of test.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use alloy_primitives::{Address, I256};
use anyhow::Result;

use super::contracts::Contracts;
use super::finding::Ledger;
use super::line::Evidence;
use super::{Cause, Failure, Finding, Way};
use crate::chain::{Chain, Mark, Outcome, Transaction};
use crate::harness::{Harness, TestId, TestKind, call_hook};
use crate::locate::Atlas;
use crate::sequence::{Call, escape_controls};

/// Judges calls and states for some tests. Each worker has its own.
///
/// A verdict must follow from the call and the chain alone, since the chain is rewound and
/// restored without notice. A provider must leave the chain's state as it is.
pub trait Provider {
    /// Judges a call that was just made. The chain's logs and reads describe that call until
    /// another one runs, so queries belong in [`Provider::check`].
    fn after_call(
        &mut self,
        _context: &mut Context,
        _call: &Call,
        _outcome: &Outcome,
    ) -> Result<()> {
        Ok(())
    }

    /// Judges the present state: the initial one, and the one after each step.
    fn check(&mut self, _context: &mut Context) -> Result<()> {
        Ok(())
    }

    /// Judges the state at the end of a sequence.
    fn finish(&mut self, _context: &mut Context) -> Result<()> {
        Ok(())
    }
}

type Factory = dyn Fn(TestId, &mut Context) -> Result<Box<dyn Provider>> + Send + Sync;

/// A library user's test. Its failures are shrunk and reported like any other.
#[derive(Clone)]
pub struct CustomTest {
    /// Its name in reports.
    pub name: String,
    /// Its kind in reports.
    pub kind: TestKind,
    pub(super) factory: Arc<Factory>,
}

impl CustomTest {
    /// `factory` makes a provider for each chain, given the test's id and the initial state.
    pub fn new<P: Provider + 'static>(
        name: impl Into<String>,
        kind: TestKind,
        factory: impl Fn(TestId, &mut Context) -> Result<P> + Send + Sync + 'static,
    ) -> Self {
        let factory: Arc<Factory> = Arc::new(move |test, context| {
            Ok(Box::new(Guarded(call_hook(HOOK, || factory(test, context))?)))
        });
        Self { name: name.into(), kind, factory }
    }
}

const HOOK: &str = "a test hook";

/// A user's provider, whose errors and panics end the run.
struct Guarded<P>(P);

impl<P: Provider> Provider for Guarded<P> {
    fn after_call(&mut self, context: &mut Context, call: &Call, outcome: &Outcome) -> Result<()> {
        call_hook(HOOK, || self.0.after_call(context, call, outcome))
    }

    fn check(&mut self, context: &mut Context) -> Result<()> {
        call_hook(HOOK, || self.0.check(context))
    }

    fn finish(&mut self, context: &mut Context) -> Result<()> {
        call_hook(HOOK, || self.0.finish(context))
    }
}

/// What a provider looks at and reports to.
pub struct Context {
    /// The chain.
    pub chain: Chain,
    /// What is deployed on it.
    pub harness: Arc<Harness>,
    pub(super) contracts: Contracts,
    pub(super) ledger: Ledger,
    /// `None` if failures need not be told apart by their lines.
    pub(super) atlas: Option<Arc<Atlas>>,
    /// The chain that finds those lines, once one was needed.
    pub(super) tracing_chain: Option<Box<Chain>>,
    pub(super) interrupt: Arc<AtomicBool>,
    /// The state before the call that is being judged.
    pub(super) before_call: Mark,
    /// The gas of fuzzed calls.
    pub(super) call_gas_limit: u64,
    /// The gas of queries.
    pub(super) gas_limit: u64,
    /// The work of queries since it was last taken.
    pub(super) work: u64,
    /// A frame ran out of gas in a call of this sequence that took effect.
    pub(super) starved: bool,
    /// The same in the call that is being judged, or in a custom test's query.
    pub(super) starved_now: bool,
    /// Verdicts are reported even if they have not changed.
    pub(super) repeat: bool,
}

impl Context {
    /// Calls a contract as properties are called, and drops the effects.
    pub fn query(&mut self, to: Address, data: &[u8]) -> Result<Outcome> {
        let outcome = self.chain.query(&self.test_call(to, data))?;
        self.work += outcome.work;
        self.starved_now |= outcome.starved;
        Ok(outcome)
    }

    /// Reports that a test failed. Failures with different `label`s are shrunk and reported apart;
    /// `details` may vary within one.
    pub fn fail(&mut self, test: TestId, label: &'static str, details: impl std::fmt::Display) {
        use std::hash::BuildHasher;
        let message = foldhash::quality::FixedState::default().hash_one(label);
        self.report(test, Way { message, ..Cause::Custom.into() }, |_| {
            let details = escape_controls(&details.to_string());
            if details.is_empty() { label.to_owned() } else { format!("{label}: {details}") }
        });
    }

    /// Reports the value of an optimization test.
    pub fn value(&mut self, test: TestId, value: I256) {
        self.ledger.findings.push(Finding::Value { test, value });
    }

    /// Reports a failure unless it is muted. Only then is `reason` asked.
    pub(super) fn report(
        &mut self,
        test: TestId,
        way: Way,
        reason: impl FnOnce(&mut Self) -> String,
    ) {
        let starved = self.starved || self.starved_now;
        if self.ledger.is_news(test, way, starved) {
            let reason = reason(self);
            self.ledger.findings.push(Finding::Failure(Failure { test, way, reason, starved }));
        }
    }

    /// Reports a failure of a function of `artifact`. The failure counts even if the called address
    /// has other code by now, and the reason then names the address.
    pub(super) fn report_function(
        &mut self,
        (test, artifact): (TestId, usize),
        way: Way,
        evidence: Evidence,
        reason: impl FnOnce(&mut Self) -> String,
    ) {
        let Some(way) = self.with_line(test, way, evidence) else { return };
        self.report(test, way, |context| {
            let (reason, address) = (reason(context), evidence.transaction.to);
            let Self { contracts, chain, harness, .. } = context;
            if contracts.has_code_of(chain, harness, address, artifact) {
                return reason;
            }
            let name = &harness.build.project.artifacts[artifact].name;
            format!("{reason} (the code at {address} is no longer that of {name})")
        });
    }

    /// Whether a test of states is to be evaluated.
    #[inline]
    pub(super) fn wants(&self, test: TestId) -> bool {
        self.ledger.focus.is_none_or(|focus| focus == test)
    }

    #[inline]
    pub(super) fn test_call<'a>(&self, to: Address, data: &'a [u8]) -> Transaction<'a> {
        let settings = &self.harness.settings;
        let (from, gas_price) = (settings.tests.sender, settings.calls.gas_price);
        Transaction {
            from,
            to,
            data,
            gas_limit: self.gas_limit,
            gas_price,
            ..Transaction::default()
        }
    }

    #[inline]
    pub(super) fn fuzzed_call<'a>(&self, call: &'a Call) -> Transaction<'a> {
        Transaction {
            from: call.sender,
            to: call.target,
            data: &call.data,
            value: call.value,
            mint: self.harness.settings.calls.mint_value,
            gas_limit: self.call_gas_limit,
            gas_price: call.gas_price,
        }
    }
}
