//! Fails when the senders make a contract run the attacker's code, or destroy itself.

use std::hash::BuildHasher;

use alloy_primitives::Address;
use anyhow::Result;

use super::{Cause, Context, FailureSignature, Provider, ledger};
use crate::chain::{CallKind, Chain, Intervention, Outcome};
use crate::harness::{Harness, TestId};
use crate::sequence::Call;

/// The provider of the one takeover test. It must follow the profit tests', which keeps the ledger.
pub(super) struct Takeovers(pub TestId);

/// The contracts that the last transaction took over, each with the manner.
pub fn taken_over(chain: &mut Chain) -> Vec<(Address, Cause)> {
    let lends_code = |kind| matches!(kind, CallKind::DelegateCall | CallKind::CallCode);
    let delegations = chain.callbacks().iter().filter(move |it| lends_code(it.kind) && !it.undone);
    let delegators = delegations.map(|it| (it.caller, Cause::Delegation));
    let destroyed = chain.destroyed().iter().map(|&it| (it, Cause::Destruction));
    let mut victims = Vec::from_iter(delegators.chain(destroyed));
    victims.retain(|&(victim, _)| !ledger::is_owned(chain, victim));
    victims
}

/// Whether the harness acted as another account in the last transaction, such as an owner.
fn had_help(chain: &Chain, harness: &Harness) -> bool {
    let is_help = |it: &Intervention| match it {
        Intervention::Call { sender, .. } => {
            harness.holdings.as_ref().is_some_and(|it| !it.holders.contains(sender))
        }
        Intervention::Write { .. } => false,
    };
    chain.interventions().iter().any(is_help)
}

impl Provider for Takeovers {
    fn after_call(&mut self, context: &mut Context, call: &Call, outcome: &Outcome) -> Result<()> {
        if !outcome.succeeded() {
            return Ok(());
        }
        let Context { chain, harness, .. } = context;
        // What a handler creates is part of the system under test.
        if harness.holdings.as_ref().is_some_and(|it| !it.own_contracts.contains(&call.target)) {
            ledger::enter_creations(chain);
        }
        for (victim, cause) in taken_over(chain) {
            let Context { chain, harness, .. } = context;
            if had_help(chain, harness) || ledger::is_favoured(chain) {
                break;
            }
            // The contracts that sequences create have many addresses, and count as one.
            let known = harness.deployed.iter().find(|it| it.0 == victim);
            let message = foldhash::quality::FixedState::default().hash_one(known.map(|it| it.0));
            let name = match known {
                Some(it) => format!("{} at {victim}", harness.build.project.artifacts[it.1].name),
                None => victim.to_string(),
            };
            context.report(self.0, FailureSignature { message, ..cause.into() }, |_| match cause {
                Cause::Destruction => format!("{name} destroyed itself"),
                _ => format!("{name} ran the attacker's code by delegatecall"),
            });
        }
        Ok(())
    }
}
