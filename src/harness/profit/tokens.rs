//! Finds the tokens of the initial state by how they answer, so proxies and unknown code count too.

use alloy_primitives::{Address, U256};
use alloy_sol_types::{SolCall, sol};
use anyhow::Result;
use itertools::Itertools;

use super::Asset;
use crate::chain::{CHEATCODE_ADDRESS, CellKind, Chain, Location, Outcome, Transaction};
use crate::harness::watchdog::Watchdog;
use crate::harness::{Attacker, Harness};
use crate::sequence::escape_controls;

sol! {
    function balanceOf(address holder) returns (uint256);
    function allowance(address holder, address spender) returns (uint256);
    function deposit() payable;
    function withdraw(uint256 amount);
}

/// The wei that is wrapped and unwrapped to try a token. It is odd, so that any fee or rounding shows.
const TRIAL_WEI: u64 = 1_000_000_000_000_000_007;
/// An account that no set-up knows.
const STRANGER: Address = Address::repeat_byte(0x57);
/// The most gas for one question, since unknown code may loop.
const MAX_QUERY_GAS: u64 = 5_000_000;

/// The calldata that asks a token what `holder` has.
pub fn balance_query(holder: Address) -> Vec<u8> {
    balanceOfCall { holder }.abi_encode()
}

/// The answer to a [`balance_query`], if there is one.
pub fn returned_balance(outcome: &Outcome) -> Option<U256> {
    let word = outcome.output.first_chunk::<32>().filter(|_| outcome.succeeded());
    word.map(|&word| U256::from_be_bytes(word))
}

/// A contract that answers `balanceOf(address)`.
pub(super) struct Token {
    pub address: Address,
    pub label: Option<String>,
    /// Its own artifacts, and those of the implementations that it forwards to.
    pub artifacts: Vec<usize>,
    /// The name of the last of `artifacts`.
    pub contract: Option<String>,
}

impl Token {
    pub fn name(&self) -> String {
        let name = self.label.as_ref().or(self.contract.as_ref());
        name.map_or_else(|| self.address.to_string(), |it| escape_controls(it))
    }
}

/// A harness's initial state, to ask questions of.
pub(super) struct InitialState<'a> {
    pub harness: &'a Harness,
    pub chain: Chain,
    watchdog: &'a Watchdog,
}

impl<'a> InitialState<'a> {
    pub fn new(harness: &'a Harness, watchdog: &'a Watchdog) -> Self {
        let mut chain = harness.image.start(watchdog.token.flag());
        chain.enter_sandbox();
        Self { harness, chain, watchdog }
    }

    /// Makes a call, whose effects stay until the chain is reset.
    fn call(&mut self, from: Address, to: Address, value: U256, data: &[u8]) -> Result<Outcome> {
        let gas_limit = MAX_QUERY_GAS;
        let transaction =
            Transaction { from, to, data, value, mint: true, gas_limit, ..Transaction::default() };
        let subject = || format!("a call to the token at {to}");
        self.watchdog.run(&mut self.chain, subject, |chain| chain.call(&transaction))
    }

    fn ask(&mut self, token: Address, data: &[u8]) -> Result<Option<U256>> {
        let before = self.chain.checkpoint();
        let outcome = self.call(self.harness.settings.tests.sender, token, U256::ZERO, data)?;
        self.chain.revert_to(before);
        Ok(returned_balance(&outcome))
    }

    /// What `holder` has of a token or of ether; `None` if `token` is no token.
    pub fn balance(&mut self, token: Option<Address>, holder: Address) -> Result<Option<U256>> {
        match token {
            Some(token) => self.ask(token, &balance_query(holder)),
            None => Ok(Some(self.chain.balance(holder))),
        }
    }

    /// The contracts that the set-up made or names.
    pub fn contracts(&self) -> Vec<Address> {
        let cells = self.harness.image.state().cells().iter().map(|(location, _)| location);
        let made = cells.filter(|it| it.kind == CellKind::Code).map(|it| it.address);
        let is_plain =
            |it: &Address| *it != CHEATCODE_ADDRESS && !self.harness.reentrant_senders.contains(it);
        self.harness.deployed.iter().map(|it| it.0).chain(made).filter(is_plain).unique().collect()
    }

    pub fn artifacts_at(&self, address: Address) -> impl Iterator<Item = usize> + use<'a> {
        self.harness.deployed.iter().filter(move |it| it.0 == address).map(|it| it.1)
    }

    /// The tokens among the contracts and the labelled accounts, without the implementations that
    /// only serve a proxy.
    pub fn tokens(&mut self) -> Result<Vec<Token>> {
        let (labels, mut found) = (self.chain.labels(), Vec::new());
        let labelled = labels.keys().filter(|it| !self.harness.reentrant_senders.contains(it));
        for address in self.contracts().into_iter().chain(labelled.copied()).unique() {
            if address != CHEATCODE_ADDRESS
                && self.balance(Some(address), Attacker::FIXED.address)?.is_some()
            {
                found.push((address, self.borrowed_code(address)));
            }
        }
        let is_token = |address: &&Address| found.iter().any(|it| it.0 == **address);
        let is_implementation = |address| found.iter().any(|it| it.1.contains(&address));
        let tokens = found.iter().filter(|it| !is_implementation(it.0)).map(|(address, code)| {
            let holders = [address].into_iter().chain(code.iter().filter(is_token));
            let artifacts = holders.flat_map(|&it| self.artifacts_at(it)).collect_vec();
            let compiled = &self.harness.build.project.artifacts;
            let contract = artifacts.last().map(|&it| compiled[it].name.clone());
            Token { address: *address, label: labels.get(address).cloned(), artifacts, contract }
        });
        Ok(tokens.collect())
    }

    /// The accounts whose code the last call, to `token`, ran without using their storage.
    fn borrowed_code(&self, token: Address) -> Vec<Address> {
        let of_kind =
            |kind| self.chain.reads().filter(move |it| it.kind == kind).map(|it| it.address);
        let stateful = of_kind(CellKind::Storage).collect_vec();
        of_kind(CellKind::Code)
            .filter(|it| *it != token && !stateful.contains(it))
            .unique()
            .collect()
    }

    /// The storage that `data` makes `token` read.
    fn slots_read(&mut self, token: Address, data: &[u8]) -> Result<Vec<Location>> {
        self.ask(token, data)?;
        Ok(self.chain.reads().filter(|it| it.kind == CellKind::Storage).unique().collect())
    }

    /// The slots that hold the balance of `holder`, and of no other account.
    pub fn balance_slots(&mut self, token: Address, holder: Address) -> Result<Vec<Location>> {
        let common = self.slots_read(token, &balance_query(STRANGER))?;
        let mut slots = self.slots_read(token, &balance_query(holder))?;
        slots.retain(|slot| !common.contains(slot));
        Ok(slots)
    }

    /// The slots that say what `holder` lets each contract take.
    pub fn allowance_slots(&mut self, token: Address, holder: Address) -> Result<Vec<Location>> {
        let spenders = self.contracts().into_iter();
        let queries = spenders.map(|spender| allowanceCall { holder, spender }.abi_encode());
        queries.map(|data| self.slots_read(token, &data)).flatten_ok().try_collect()
    }

    /// Whether `deposit()` and `withdraw(uint256)` exchange ether for `token` at par.
    pub fn wraps_ether(&mut self, token: Address) -> Result<bool> {
        let (holder, amount) = (STRANGER, U256::from(TRIAL_WEI));
        let (tokens, wei) = (self.balance(Some(token), holder)?, self.chain.balance(holder));
        self.call(holder, token, amount, &depositCall {}.abi_encode())?;
        let wrapped = self.balance(Some(token), holder)?;
        self.call(holder, token, U256::ZERO, &withdrawCall { amount }.abi_encode())?;
        let wraps = wrapped == tokens.map(|it| it.wrapping_add(amount))
            && self.balance(Some(token), holder)? == tokens
            && self.chain.balance(holder) == wei.wrapping_add(amount);
        self.chain.reset();
        Ok(wraps)
    }

    pub fn asset(
        &mut self,
        name: String,
        token: Option<Address>,
        senders: &[Address],
    ) -> Result<Asset> {
        let (mut opening, mut slots) = (Vec::new(), Vec::new());
        for &sender in senders {
            opening.push(self.balance(token, sender)?.unwrap_or_default());
            if let Some(token) = token {
                slots.extend(self.balance_slots(token, sender)?);
            }
        }
        let is_ether = token.map_or(Ok(true), |token| self.wraps_ether(token))?;
        self.chain.check_fetches()?;
        Ok(Asset { name, token, opening, slots, is_ether, is_tested: false })
    }

    /// Whether `holder` has any of these assets.
    pub fn holds_any(&mut self, holder: Address, assets: &[Option<Address>]) -> Result<bool> {
        let balances = assets.iter().map(|&token| self.balance(token, holder));
        balances.process_results(|all| all.flatten().any(|it| !it.is_zero()))
    }

    /// A Foundry suite, forge-std's heirs, and code that uses cheatcodes. The last kind is taken
    /// for a contract under test if it holds a `tested` asset, and so is the only contract.
    pub fn own_contracts(&mut self, tested: &[Option<Address>]) -> Result<Vec<Address>> {
        let Harness { build, settings, targets, .. } = self.harness;
        let suite = targets.first().filter(|_| settings.rules().has_suites).map(|it| it.0);
        let (contracts, mut own) = (self.contracts(), Vec::new());
        for &address in contracts.iter().filter(|_| contracts.len() > 1) {
            let is_test = suite == Some(address)
                || self.artifacts_at(address).any(|it| build.function(it, "IS_TEST()").is_some());
            let cheats = self.harness.uses_cheatcodes(address, &self.chain.code(address));
            if is_test || cheats && !self.holds_any(address, tested)? {
                own.push(address);
            }
        }
        Ok(own)
    }
}
