//! Runs each transaction on stock revm and on a chain in each mode, and compares all that shows.

use std::sync::Arc;

use alloy_primitives::U256;

use super::stock::{Account, Receipt, Stock};
use crate::chain::{CellKind, Chain, Mark, Outcome, Transaction, WatchId};
use crate::config::ChainSettings;

/// Whether each chain uses the memos, and whether it compiles.
const MODES: [(bool, bool); 3] = [(false, false), (true, false), (true, true)];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Call,
    Query,
    Deploy,
}

/// A state of all sides.
pub struct Position(Stock, Vec<Mark>);

/// A watched call, and how it last ended on each chain.
pub struct Watched(Vec<(WatchId, Option<Outcome>)>);

pub struct Lockstep {
    stock: Stock,
    first: Stock,
    pub chains: Vec<Chain>,
    /// The transactions compared.
    pub compared: u64,
}

impl Lockstep {
    pub fn new(settings: &ChainSettings, accounts: &[Account]) -> Self {
        let chains = MODES.map(|(shortcuts, jit)| {
            let settings = ChainSettings { jit, ..settings.clone() };
            let mut chain = Chain::new(&settings, Arc::default()).unwrap();
            for account in accounts {
                chain.set_balance(account.address, account.balance);
                chain.set_nonce(account.address, account.nonce);
                chain.set_code(account.address, &account.code);
                for &(key, value) in &account.storage {
                    chain.set_storage(account.address, key, value);
                }
            }
            let mut chain = chain.image().start(Arc::default());
            chain.set_shortcuts(shortcuts);
            chain.machine.jit = chain.machine.jit.take().map(|cache| Arc::new(cache.eager()));
            chain
        });
        let stock = Stock::new(settings, accounts);
        Self { first: stock.clone(), stock, chains: chains.into(), compared: 0 }
    }

    /// Returns the outcome, unless a node would refuse the transaction.
    pub fn run(&mut self, transaction: &Transaction<'_>, action: Action) -> Option<Outcome> {
        let expected =
            self.stock.run(transaction, action == Action::Deploy, action != Action::Query)?;
        let mut outcomes = Vec::new();
        for (chain, mode) in self.chains.iter_mut().zip(MODES) {
            chain.probes().clear();
            let outcome = match action {
                Action::Call => chain.call(transaction),
                Action::Query => chain.query(transaction),
                Action::Deploy => chain.deploy(transaction, None).map(|(outcome, _)| outcome),
            };
            let outcome = outcome.unwrap();
            let logs = chain.logs().iter().filter(|it| !it.reverted).map(|it| it.log.clone());
            let Outcome { status, output, gas_used, .. } = outcome.clone();
            let receipt = Receipt::new(status, output, gas_used, logs.collect());
            assert_eq!(receipt, expected, "{mode:?} {action:?} {transaction:?}");
            outcomes.push(outcome);
        }
        assert_eq!(outcomes[0], outcomes[1], "memos: {transaction:?}");
        assert_eq!(outcomes[1], outcomes[2], "compiled: {transaction:?}");
        assert!(self.chains[2].machine.jit.as_ref().is_some_and(|cache| !cache.is_closed()));
        self.compare_feedback();
        if action != Action::Query {
            self.compare_states();
        }
        self.compared += 1;
        outcomes.pop()
    }

    /// A memo's answer adds no feedback, so only the chains with memos are alike.
    fn compare_feedback(&mut self) {
        let [_, interpreted, compiled] = &mut self.chains[..] else { unreachable!() };
        assert_eq!(Vec::from_iter(interpreted.reads()), Vec::from_iter(compiled.reads()));
        let (interpreted, compiled) = (interpreted.probes(), compiled.probes());
        assert_eq!(Vec::from_iter(interpreted.edges()), Vec::from_iter(compiled.edges()));
        assert_eq!(interpreted.comparisons(), compiled.comparisons());
    }

    pub fn compare_states(&mut self) {
        let accounts = Vec::from_iter(self.stock.accounts());
        for chain in &mut self.chains {
            for expected in &accounts {
                let address = expected.address;
                let slots = expected.storage.iter();
                let storage = slots.map(|&(key, _)| (key, chain.storage(address, key))).collect();
                let (balance, nonce) = (chain.balance(address), chain.nonce(address));
                let found = Account { address, balance, nonce, code: chain.code(address), storage };
                assert_eq!(found, *expected);
            }
            for (location, _, value) in chain.writes_since(Mark::default()) {
                let owner = accounts.iter().find(|it| it.address == location.address);
                let known = match location.kind {
                    CellKind::Env => true,
                    CellKind::Fate | CellKind::Transient => false,
                    CellKind::Storage => {
                        owner.is_some_and(|it| it.storage.contains(&(location.key, value)))
                    }
                    _ => owner.is_some(),
                };
                assert!(known || value.is_zero(), "{location:?} holds {value}");
            }
        }
    }

    pub fn advance(&mut self, seconds: u64, blocks: u64) {
        self.stock.block.timestamp += U256::from(seconds);
        self.stock.block.number += U256::from(blocks);
        self.chains.iter_mut().for_each(|chain| chain.advance(seconds, blocks));
    }

    pub fn position(&self) -> Position {
        Position(self.stock.clone(), self.chains.iter().map(Chain::mark).collect())
    }

    pub fn rewind(&mut self, Position(stock, marks): Position) {
        self.stock = stock;
        self.chains.iter_mut().zip(marks).for_each(|(chain, mark)| chain.rewind(mark));
        self.compare_states();
    }

    /// Goes back by way of a snapshot from the first chain, on stores that were compacted.
    pub fn restore(&mut self, Position(stock, marks): Position) {
        let snapshot = self.chains[0].snapshot_at(marks[0]);
        self.reset();
        self.stock = stock;
        self.chains.iter_mut().for_each(|chain| chain.restore(&snapshot));
        self.compare_states();
    }

    pub fn reset(&mut self) {
        self.stock = self.first.clone();
        self.chains.iter_mut().for_each(|chain| chain.reset_within(0, 0));
        self.compare_states();
    }

    pub fn watch(&mut self) -> Watched {
        Watched(self.chains.iter_mut().map(|chain| (chain.watch(), None)).collect())
    }

    /// Checks that a skipped call would have ended as it last did. Returns the number of skips.
    pub fn check(&mut self, watched: &mut Watched, transaction: &Transaction<'_>) -> u64 {
        let mut skips = 0;
        for (chain, (id, last)) in self.chains.iter_mut().zip(&mut watched.0) {
            match chain.query_if_changed(*id, transaction).unwrap() {
                Some(outcome) => *last = Some(outcome),
                None => skips += 1,
            }
        }
        let outcome = self.run(transaction, Action::Query);
        watched.0.iter().for_each(|(_, last)| assert_eq!(*last, outcome, "{transaction:?}"));
        skips
    }
}
