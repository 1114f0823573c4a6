//! Adds the tests of `--profit` to a deployed harness: who sends, and what they hold at the start.

mod names;
mod senders;
mod tokens;

use std::sync::Arc;

use alloy_primitives::{Address, U256};
use anyhow::Result;
use itertools::Itertools;

use self::tokens::InitialState;
pub use self::tokens::{balance_query, returned_balance};
use super::watchdog::Watchdog;
use super::{Harness, Rule, Test};
use crate::chain::Location;

/// The name of the test that fails when a contract runs the attacker's code or destroys itself.
const TAKEOVER: &str = "Attacker.takeover()";
const ETHER: &str = "ether";

/// What the senders can gain or pay with.
#[derive(Clone, Debug, Default)]
pub struct Holdings {
    /// The senders, and the attacker's accomplices and origin, whose holdings count together.
    pub holders: Vec<Address>,
    /// Ether, then the tokens of the initial state and those that the user named.
    pub assets: Vec<Asset>,
    /// The amounts of assets that the other contracts hold at the start.
    pub reserves: Vec<U256>,
    /// The harness's own contracts, such as handlers. What they give a sender is no profit.
    pub own_contracts: Arc<[Address]>,
}

/// Ether or a token.
#[derive(Clone, Debug)]
pub struct Asset {
    /// The name in reports.
    pub name: String,
    /// `None` for ether.
    pub token: Option<Address>,
    /// What each holder has in the initial state.
    pub opening: Vec<U256>,
    /// The slots that hold the holders' balances of a token.
    pub slots: Vec<Location>,
    /// The asset is ether, or a token that anyone can exchange for ether at par, such as WETH.
    pub is_ether: bool,
    /// A profit test is about this asset.
    pub is_tested: bool,
}

impl Asset {
    /// An amount with its unit, such as `5 wei`.
    pub fn amount_text(&self, amount: impl std::fmt::Display) -> String {
        match self.token {
            None => format!("{amount} wei"),
            Some(_) => format!("{amount} of {}", self.name),
        }
    }
}

/// The names of the tests for these `assets`.
pub(super) fn test_names(assets: &[String]) -> impl Iterator<Item = String> {
    let takeover = (!assets.is_empty()).then(|| TAKEOVER.to_owned());
    assets.iter().map(|asset| format!("Attacker.profit({asset})")).chain(takeover)
}

/// Limits the senders to those whose gain would be a finding. This precedes the attacker's arrival,
/// so that nothing is set up for an account that never sends. Returns the tested tokens.
pub(super) fn choose_senders(harness: &mut Harness, watchdog: &Watchdog) -> Result<Vec<Address>> {
    if harness.settings.tests.profit.is_empty() {
        return Ok(Vec::new());
    }
    let mut state = InitialState::new(harness, watchdog);
    let tokens = state.tokens()?;
    let tested = names::resolve_all(&mut state, &tokens)?;
    let (senders, warnings) = senders::choose(&mut state, &tokens, &tested)?;
    (harness.senders, harness.any_sender) = (senders, false);
    harness.warnings.extend(warnings);
    Ok(tested.into_iter().flatten().collect())
}

/// Adds the tests, once the attacker is among the senders.
pub(super) fn install(harness: &mut Harness, watchdog: &Watchdog) -> Result<()> {
    let named = harness.settings.tests.profit.clone();
    if named.is_empty() {
        return Ok(());
    }
    let mut state = InitialState::new(harness, watchdog);
    let tokens = state.tokens()?;
    let tested = names::resolve_all(&mut state, &tokens)?;
    let all = [None].into_iter().chain(tokens.iter().map(|it| Some(it.address)));
    let all = all.chain(tested.iter().copied()).unique().collect_vec();
    let holders = harness.senders.iter().chain(&harness.reentrant_senders).copied();
    let holders = holders.chain(harness.attacker.map(|it| it.origin));
    let (holders, mut assets) = (holders.unique().collect_vec(), Vec::new());
    for &token in &all {
        let given = tested.iter().position(|it| *it == token).map(|index| named[index].clone());
        let known = tokens.iter().find(|it| Some(it.address) == token);
        let is_tested = given.is_some();
        let name = given.or(known.map(|it| it.name())).unwrap_or_else(|| ETHER.to_owned());
        assets.push(Asset { is_tested, ..state.asset(name, token, &holders)? });
    }
    let own_contracts: Arc<[_]> = state.own_contracts(&tested)?.into();
    let others = state.contracts().into_iter().filter(|it| !own_contracts.contains(it));
    let reserves = others.cartesian_product(&all).map(|(it, &token)| state.balance(token, it));
    let reserves = reserves
        .process_results(|all| all.flatten().filter(|it| !it.is_zero()).unique().collect())?;
    harness.holdings = Some(Arc::new(Holdings { holders, assets, reserves, own_contracts }));

    let indices = tested.iter().filter_map(|token| all.iter().position(|it| it == token));
    let rules = indices.map(Rule::Profit).chain([Rule::Takeover]);
    harness.tests.extend(test_names(&named).zip(rules).map(|(name, rule)| Test::named(name, rule)));
    Ok(())
}
