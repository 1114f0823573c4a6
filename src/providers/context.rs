//! What a provider looks at and reports to.

use std::hash::BuildHasher;
use std::sync::Arc;

use alloy_primitives::{Address, I256};
use anyhow::Result;

use super::contracts::Contracts;
use super::line::{Evidence, LineFinder};
use super::{Cause, Failure, FailureSignature, Finding, FindingFilter};
use crate::cancel::CancellationToken;
use crate::chain::{Chain, Checkpoint, Outcome, Transaction};
use crate::harness::{Harness, TestId};
use crate::locate::SourceMaps;
use crate::sequence::{Call, escape_controls};

/// What a provider looks at and reports to.
pub struct Context {
    /// The chain.
    pub chain: Chain,
    /// What is deployed on the chain.
    pub harness: Arc<Harness>,
    pub(crate) token: CancellationToken,
    pub(crate) contracts: Contracts,
    pub(crate) filter: FindingFilter,
    /// The findings that the executor's user has not taken yet.
    pub(crate) findings: Vec<Finding>,
    /// By test: whether it was ever evaluated.
    pub(crate) evaluated: Vec<bool>,
    /// By test: whether two of its evaluations may have read different values.
    pub(crate) varied: Vec<bool>,
    pub(super) lines: Option<LineFinder>,
    /// The state before the call that is being judged.
    pub(crate) before_call: Checkpoint,
    pub(crate) call_gas_limit: u64,
    pub(crate) test_gas_limit: u64,
    /// A frame ran out of gas in a call of this sequence that took effect.
    pub(crate) out_of_gas_earlier: bool,
    /// A frame ran out of gas in the call or test that is being judged.
    pub(crate) out_of_gas_now: bool,
    /// The work of the tests' calls in this round.
    pub(super) work: u64,
    /// In this round, verdicts are reported even if they have not changed.
    pub(super) repeat: bool,
}

/// The context of an error from the chain: the name of the function or test that was running.
#[derive(Debug, derive_more::Display)]
pub struct Running(pub String);

impl Context {
    pub(crate) fn new(
        harness: Arc<Harness>,
        source_maps: Option<Arc<SourceMaps>>,
        token: CancellationToken,
    ) -> Self {
        let mut chain = harness.image.start(token.flag());
        Self {
            contracts: Contracts::new(&harness, &mut chain, &token),
            chain,
            token,
            filter: FindingFilter::default(),
            findings: Vec::new(),
            // A test without a function judges every call, or is the library user's to run.
            evaluated: harness.tests.iter().map(|test| test.function.is_none()).collect(),
            varied: vec![false; harness.tests.len()],
            lines: source_maps.map(|source_maps| LineFinder { source_maps, chain: None }),
            before_call: Checkpoint::default(),
            call_gas_limit: harness.settings.calls.gas_limit,
            test_gas_limit: harness.settings.tests.gas_limit,
            out_of_gas_earlier: false,
            out_of_gas_now: false,
            work: 0,
            repeat: false,
            harness,
        }
    }

    /// Calls a contract as properties are called, and drops the effects.
    pub fn query(&mut self, to: Address, data: &[u8]) -> Result<Outcome> {
        let outcome = self.chain.query(&self.test_call(to, data))?;
        self.work += outcome.work;
        self.out_of_gas_now |= outcome.out_of_gas;
        Ok(outcome)
    }

    /// Reports that a test failed. Failures with different `label`s are shrunk and reported apart;
    /// `details` may vary within one.
    pub fn fail(&mut self, test: TestId, label: &'static str, details: impl std::fmt::Display) {
        let message = foldhash::quality::FixedState::default().hash_one(label);
        self.report(test, FailureSignature { message, ..Cause::Custom.into() }, |_| {
            let details = escape_controls(&details.to_string());
            if details.is_empty() { label.to_owned() } else { format!("{label}: {details}") }
        });
    }

    /// Reports the value of an optimization test.
    pub fn value(&mut self, test: TestId, value: I256) {
        self.findings.push(Finding::Value { test, value });
    }

    /// Reports a failure unless it is muted. `reason` is called only for a failure that is reported.
    pub(super) fn report(
        &mut self,
        test: TestId,
        signature: FailureSignature,
        reason: impl FnOnce(&mut Self) -> String,
    ) {
        let out_of_gas = self.out_of_gas_earlier || self.out_of_gas_now;
        if self.filter.reports(test, signature, out_of_gas) {
            let reason = reason(self);
            self.findings.push(Finding::Failure(Failure { test, signature, reason, out_of_gas }));
        }
    }

    /// Reports a failure of a test that has a function. The failure counts even if the called address
    /// has other code by now, and the reason then names the address.
    pub(super) fn report_function(
        &mut self,
        test: TestId,
        signature: FailureSignature,
        evidence: Evidence,
        reason: impl FnOnce(&mut Self) -> String,
    ) {
        let Some(signature) = self.with_line(test, signature, evidence) else { return };
        self.report(test, signature, |context| {
            let (reason, address) = (reason(context), evidence.transaction.to);
            let Self { contracts, chain, harness, .. } = context;
            let function = harness.tests[test.0].function.expect("the test has a function");
            let artifact = harness.build.catalog[function].artifact;
            if contracts.proxies.forwarding(harness, address, function).is_some()
                || contracts.has_code_of(chain, harness, address, artifact)
            {
                return reason;
            }
            let name = &harness.build.project.artifacts[artifact].name;
            format!("{reason} (the code at {address} is no longer that of {name})")
        });
    }

    /// The transaction that evaluates a test's function.
    #[inline]
    pub(super) fn test_call<'a>(&self, to: Address, data: &'a [u8]) -> Transaction<'a> {
        let settings = &self.harness.settings;
        let (from, gas_price) = (settings.tests.sender, settings.calls.gas_price);
        Transaction {
            from,
            to,
            data,
            gas_limit: self.test_gas_limit,
            gas_price,
            ..Transaction::default()
        }
    }

    /// The transaction that makes a fuzzed call.
    #[inline]
    pub(crate) fn fuzzed_call<'a>(&self, call: &'a Call) -> Transaction<'a> {
        Transaction { gas_limit: self.call_gas_limit, ..self.harness.transaction(call) }
    }
}
