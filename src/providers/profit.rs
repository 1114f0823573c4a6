//! Fails when the senders together hold more of an asset than they began with.

use std::sync::Arc;

use alloy_primitives::aliases::I512;
use alloy_primitives::{Address, I256, U256};
use anyhow::{Context as _, Result};
use itertools::Itertools;

use super::ledger::{self, wide};
use super::{Cause, Context, Provider, Running};
use crate::chain::{Outcome, WatchId};
use crate::harness::{Asset, Holdings, Rule, TestId, balance_query, returned_balance};
use crate::sequence::Call;

/// One sender's balance of one token, which is asked again only when what it read has changed.
struct Balance {
    query: Vec<u8>,
    watch: Option<WatchId>,
    amount: U256,
}

pub(super) struct Profit {
    holdings: Arc<Holdings>,
    /// Each test with its asset, and the gain that it last saw.
    tests: Vec<(TestId, usize, I512)>,
    /// By asset and sender. Ether's are not used.
    balances: Vec<Vec<Balance>>,
}

/// The reason of a failure, and the description of the largest gain.
pub fn gain_text(asset: &Asset, amount: impl std::fmt::Display) -> String {
    format!("the senders gained {}", asset.amount_text(amount))
}

impl Profit {
    pub fn new(context: &mut Context, holdings: Arc<Holdings>) -> Self {
        context.chain.record_interventions(holdings.own_contracts.clone());
        let tests = context.harness.tests().filter_map(|(id, test)| match test.rule {
            Rule::Profit(asset) => Some((id, asset, I512::ZERO)),
            _ => None,
        });
        let balance =
            |&sender| Balance { query: balance_query(sender), watch: None, amount: U256::ZERO };
        let of_senders = |_| holdings.holders.iter().map(balance).collect();
        let balances = holdings.assets.iter().map(of_senders).collect();
        Self { tests: tests.collect(), balances, holdings }
    }

    /// What the senders have of an asset beyond what they began with and were given.
    fn change(&mut self, context: &mut Context, asset: usize) -> Result<I512> {
        let Asset { token, opening, .. } = &self.holdings.assets[asset];
        let mut change = -ledger::granted(&mut context.chain, asset);
        for (index, &opening) in opening.iter().enumerate() {
            let now = match *token {
                Some(token) => self.balances[asset][index].update(context, token)?,
                None => context.chain.balance(self.holdings.holders[index]),
            };
            if now != opening {
                change += wide(now) - wide(opening);
            }
        }
        Ok(change)
    }

    /// The gain in an asset, and if there is one, each other asset of which the senders have less.
    fn gain(&mut self, context: &mut Context, asset: usize) -> Result<(I512, Vec<(usize, I512)>)> {
        let gain = self.change(context, asset)?;
        if !gain.is_positive() || ledger::is_favoured(&mut context.chain) {
            return Ok((I512::ZERO, Vec::new()));
        }
        let (holdings, mut as_ether, mut paid) = (self.holdings.clone(), I512::ZERO, Vec::new());
        for (index, other) in holdings.assets.iter().enumerate().filter(|it| it.0 != asset) {
            if other.is_ether && holdings.assets[asset].is_ether {
                as_ether += self.change(context, index)?;
            } else if other.is_tested || other.opening.iter().any(|it| !it.is_zero()) {
                let change = self.change(context, index)?;
                paid.extend(change.is_negative().then_some((index, -change)));
            }
        }
        // Wrapping and unwrapping ether gains nothing.
        Ok(((gain + as_ether.min(I512::ZERO)).max(I512::ZERO), paid))
    }
}

impl Balance {
    /// A token that no longer answers counts as lost.
    fn update(&mut self, context: &mut Context, token: Address) -> Result<U256> {
        let watch = *self.watch.get_or_insert_with(|| context.chain.watch());
        let call = context.test_call(token, &self.query);
        if let Some(outcome) = context.chain.query_if_changed(watch, &call)? {
            context.work += outcome.work;
            self.amount = returned_balance(&outcome).unwrap_or_default();
        }
        Ok(self.amount)
    }
}

impl Provider for Profit {
    fn after_call(&mut self, context: &mut Context, call: &Call, outcome: &Outcome) -> Result<()> {
        let Context { chain, harness, .. } = context;
        if outcome.succeeded() {
            if harness.settings.calls.mint_value && !call.value.is_zero() {
                ledger::grant(chain, 0, wide(call.value));
            }
            ledger::enter_interventions(chain, &self.holdings);
        }
        Ok(())
    }

    fn check(&mut self, context: &mut Context) -> Result<()> {
        for index in 0..self.tests.len() {
            let (test, asset, last) = self.tests[index];
            if !context.filter.evaluates(test) {
                continue;
            }
            let gain = self.gain(context, asset);
            let (gain, paid) =
                gain.with_context(|| Running(context.harness.tests[test.0].name.clone()))?;
            self.tests[index].2 = gain;
            if gain.is_zero() {
                continue;
            }
            // A purchase is told apart from a gain for nothing, so that it hides no theft.
            let cause = if paid.is_empty() { Cause::Profit } else { Cause::Purchase };
            let assets = &self.holdings.assets;
            context.report(test, cause.into(), |_| {
                let mut paid =
                    paid.iter().map(|&(other, amount)| assets[other].amount_text(amount));
                match (gain_text(&assets[asset], gain), paid.join(" and ")) {
                    (gained, paid) if paid.is_empty() => gained,
                    (gained, paid) => format!("{gained}, and paid {paid}"),
                }
            });
            if gain != last || context.repeat {
                let value = gain.into_raw().saturating_to::<U256>().min(I256::MAX.into_raw());
                context.value(test, I256::from_raw(value));
            }
        }
        Ok(())
    }
}
