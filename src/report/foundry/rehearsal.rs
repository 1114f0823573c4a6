//! Runs a sequence as a test that inherits the harness would, to see whether it still fails.
//!
//! Such a test is the harness: forge deploys it at an address of its own, and it sends the calls
//! itself unless it pranks.

use alloy_primitives::{Address, I256, U256, keccak256};
use anyhow::Result;

use super::moved::MovedContracts;
use crate::chain::{Chain, Outcome, TracedCall, Transaction};
use crate::config::DEFAULT_CALLER;
use crate::harness::{Creation, Harness, Rule, SetupStep, Test};
use crate::report::ReplayContext;
use crate::sequence::{Call, Step};

/// What forge gives a test contract.
const TEST_BALANCE: U256 = U256::from_limbs([u64::MAX, u32::MAX as u64, 0, 0]);
const SET_UP: &str = "setUp()";
const FORGE_CHAIN_ID: u64 = 31337;

/// Who a test's calls come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sending {
    AsTest,
    Pranked,
    PrankedWithOrigin,
}

impl Sending {
    /// The plainest first.
    pub const ALL: [Self; 3] = [Self::AsTest, Self::Pranked, Self::PrankedWithOrigin];
}

/// Whether `step` calls the harness's `setUp`, as forge would.
fn calls_set_up(harness: &Harness, step: &SetupStep) -> bool {
    matches!(step, SetupStep::Call { to, data, .. }
        if *to == harness.targets[0].0 && data[..] == keccak256(SET_UP)[..4])
}

/// Whether the harness has a `setUp` that forge would call, and that its own tool does not.
pub(super) fn has_unused_set_up(harness: &Harness) -> bool {
    harness.build.function(harness.targets[0].1, SET_UP).is_some()
        && !harness.setup.iter().any(|it| calls_set_up(harness, it))
}

pub(super) struct Rehearsal<'a> {
    harness: &'a Harness,
    pub chain: Chain,
    /// The test contract.
    pub address: Address,
    pub moved: MovedContracts,
}

impl<'a> Rehearsal<'a> {
    /// The state after the test's set-up. `None` if that does not deploy all that the harness does.
    pub fn new(cx: &ReplayContext, harness: &'a Harness) -> Result<Option<Self>> {
        let (settings, interrupt) = (&harness.settings, || cx.limits.token.flag());
        let Some(&(target, artifact)) = harness.targets.first() else { return Ok(None) };
        let mut moved = MovedContracts::default();
        if settings.rules().has_suites {
            let chain = harness.image.start(interrupt());
            return Ok(Some(Self { harness, chain, address: target, moved }));
        }
        let (address, mut forge) = (DEFAULT_CALLER.create(1), settings.clone());
        let block = &mut forge.chain.block;
        (block.number, block.timestamp, block.chain_id) = (U256::ONE, U256::ONE, FORGE_CHAIN_ID);
        let mut original = harness.build.new_chain(settings, interrupt())?;
        let mut chain = harness.build.new_chain(&forge, interrupt())?;
        let is_library = |it: usize| harness.build.project.artifacts[it].is_library;
        for step in harness.setup.iter() {
            step.apply(&mut original, settings)?;
            match step {
                SetupStep::Create(it) if it.address == target && it.arguments.is_empty() => {
                    chain.set_balance(address, TEST_BALANCE);
                    let creation =
                        Creation { from: DEFAULT_CALLER, address, value: U256::ZERO, ..it.clone() };
                    if !SetupStep::Create(creation)
                        .apply(&mut chain, &forge)?
                        .is_some_and(|it| it.succeeded())
                    {
                        return Ok(None);
                    }
                    moved.pair(&original, &chain);
                }
                SetupStep::Call { data, .. } if calls_set_up(harness, step) => {
                    let call =
                        SetupStep::Call { from: DEFAULT_CALLER, to: address, data: data.clone() };
                    if !call.apply(&mut chain, &forge)?.is_some_and(|it| it.succeeded()) {
                        return Ok(None);
                    }
                    moved.pair(&original, &chain);
                }
                SetupStep::Create(it) if it.artifact.is_some_and(is_library) => {
                    drop(step.apply(&mut chain, &forge)?)
                }
                SetupStep::Link { .. } => drop(step.apply(&mut chain, &forge)?),
                // A harness that is predeployed too has a second instance.
                SetupStep::Create(it) if it.artifact == Some(artifact) && it.address != target => {}
                SetupStep::Balance { .. } | SetupStep::Nonce { .. } | SetupStep::Wait(_) => {}
                _ => return Ok(None),
            }
        }
        Ok(Some(Self { harness, chain, address, moved }))
    }

    /// Whether `steps`, which have the test's addresses, end as `failing` did. An optimum must be
    /// reached again.
    pub fn fails(
        &mut self,
        test: &Test,
        steps: &[Step],
        failing: &TracedCall,
        sending: Sending,
    ) -> Result<bool> {
        let outcome = self.last_outcome(test, steps, failing, sending);
        let value = |output: &[u8]| I256::try_from_be_slice(output);
        Ok(outcome?.is_some_and(|it| match failing.failure {
            Some(status) => it.status == status && it.output.get(..4) == failing.output.get(..4),
            None if test.rule == Rule::Maximize => {
                it.succeeded() && value(&it.output) >= value(&failing.output)
            }
            None => {
                it.assertion.is_some()
                    || it.succeeded() && it.output.last() == Some(&0) && test.is_evaluated()
            }
        }))
    }

    /// `None` if a call reverts on the way, which would end the test.
    fn last_outcome(
        &mut self,
        test: &Test,
        steps: &[Step],
        failing: &TracedCall,
        sending: Sending,
    ) -> Result<Option<Outcome>> {
        let mut last = None::<Outcome>;
        for step in steps {
            if last.take().is_some_and(|it| !it.succeeded()) {
                return Ok(None);
            }
            self.chain.advance(step.delay().seconds, step.delay().blocks);
            last = step.call().map(|call| self.send(call, sending)).transpose()?;
        }
        if !test.is_evaluated() {
            return Ok(last);
        }
        if last.is_some_and(|it| !it.succeeded()) {
            return Ok(None);
        }
        let (to, gas_limit) =
            (self.moved.address(failing.address), self.harness.settings.tests.gas_limit);
        let (from, origin, data) = (self.address, Some(DEFAULT_CALLER), &failing.input);
        self.chain
            .call(&Transaction { from, origin, to, data, gas_limit, ..Default::default() })
            .map(Some)
    }

    fn send(&mut self, call: &Call, sending: Sending) -> Result<Outcome> {
        let from = if sending == Sending::AsTest { self.address } else { call.sender };
        if sending != Sending::AsTest && !call.value.is_zero() {
            self.chain.set_balance(from, call.value);
        }
        let origin =
            Some(if sending == Sending::PrankedWithOrigin { from } else { DEFAULT_CALLER });
        self.chain.call(&Transaction {
            from,
            origin,
            mint: false,
            gas_price: 0,
            ..self.harness.transaction(call)
        })
    }
}
