//! Runs each transaction on revm and on a chain in each mode, and compares everything observable.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use alloy_primitives::{Bytes, U256, hex};

use super::cheat_calls::CONTEXT_READER;
use super::reference::{Account, Expected, Receipt, Reference};
use crate::chain::cheatcodes::CheatState;
use crate::chain::exec::TxMode;
use crate::chain::exec::engine::InterpreterEngine;
use crate::chain::jit::{Jit, JitCache};
use crate::chain::state::{Env, ForkId};
use crate::chain::{
    CellKind, Chain, Checkpoint, CodeSource, Image, Libraries, Location, Outcome, Transaction,
    WatchId,
};
use crate::compile::CodeKind;
use crate::config::ChainSettings;

/// Whether each chain uses the caches, and whether it compiles.
const MODES: [(bool, bool); 3] = [(false, false), (true, false), (true, true)];

/// How a transaction ended, or the error that would end the run.
type TxResult = Result<Outcome, String>;

/// A state to which revm and all the chains can go back.
pub struct SavedState(Option<Reference>, Vec<Checkpoint>, Difference);

/// A watched call, and how it last ended on each chain with shortcuts.
pub struct Watched(Vec<(WatchId, Option<TxResult>)>);

/// How a chain differs from its starting state, on every fork.
#[derive(Debug, PartialEq)]
struct Difference {
    cells: HashMap<(ForkId, Location), U256>,
    cheats: (CheatState, Vec<U256>),
}

/// Counts of what was compared, to show that the inputs were varied.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub transactions: u64,
    pub succeeded: u64,
    /// The transactions that revm ran too.
    pub with_revm: u64,
    /// The watched calls that a chain did not run.
    pub skipped: u64,
}

impl Counts {
    /// The sum of the worlds' counts, which must show varied inputs.
    pub fn assert_varied(worlds: impl Iterator<Item = Self>) -> Self {
        let mut sum = Self::default();
        for world in worlds {
            sum.transactions += world.transactions;
            sum.succeeded += world.succeeded;
            sum.with_revm += world.with_revm;
            sum.skipped += world.skipped;
        }
        println!("{sum:?}");
        assert!(sum.succeeded > sum.transactions / 5 && sum.skipped > sum.transactions / 20);
        sum
    }
}

/// A build that holds all code, so that all of it gets probes and native code. Every name stands for
/// one small contract, but asking for the name "!" panics.
#[derive(Debug)]
struct BuildOfAllCode;

impl CodeSource for BuildOfAllCode {
    fn code(&self, name: &str, kind: CodeKind, _: &Libraries) -> anyhow::Result<Bytes> {
        assert!(name != "!", "below native code");
        let init =
            [&[0x60, CONTEXT_READER.len() as u8][..], &hex!("80 600b 6000 39 6000 f3")].concat();
        let prefix = if kind == CodeKind::Init { &init[..] } else { &[] };
        Ok([prefix, CONTEXT_READER].concat().into())
    }

    fn runtime_code_like<'a>(&'a self, deployed: &'a [u8]) -> Option<&'a [u8]> {
        Some(deployed)
    }
}

/// A new chain with these accounts, which are persistent as a harness's own are.
pub fn chain_with(settings: &ChainSettings, accounts: &[Account]) -> Chain {
    let mut chain = Chain::new(settings, Arc::default()).unwrap();
    chain.set_code_source(Arc::new(BuildOfAllCode));
    for account in accounts {
        chain.set_balance(account.address, account.balance);
        chain.set_nonce(account.address, account.nonce);
        chain.set_code(account.address, &account.code);
        for &(key, value) in &account.storage {
            chain.set_storage(account.address, key, value);
        }
        chain.make_persistent(account.address);
    }
    chain
}

fn start(image: &Image, (shortcuts, jit): (bool, bool), cache: &Arc<JitCache>) -> Chain {
    let mut chain = image.start(Arc::default());
    chain.set_shortcuts(shortcuts);
    chain.machine.engine = match jit {
        true => Rc::new(Jit::new(cache.clone())),
        false => Rc::new(InterpreterEngine::default()),
    };
    chain
}

fn difference(chain: &Chain) -> Difference {
    let store = &chain.machine.store;
    // Each cell's oldest value comes last.
    let log = store.journal_since(Checkpoint::default()).iter().rev();
    let oldest = BTreeMap::from_iter(log.copied());
    let changed = oldest.into_iter().filter(|&(cell, old)| store.peek(cell) != old);
    let cells = changed.filter(|&(cell, _)| cell != Env::Cheats.cell());
    let cells = cells.map(|(it, _)| ((store.fork_of(it), store.location(it)), store.peek(it)));
    let cheats = chain.machine.cheats.version(store.peek(Env::Cheats.cell()));
    Difference { cells: cells.collect(), cheats: cheats.with_snapshot_ids() }
}

pub struct Lockstep {
    /// Without revm, the chain without shortcuts is the only reference.
    reference: Option<Reference>,
    first: Option<Reference>,
    image: Image,
    pub chains: Vec<Chain>,
    /// The native code of the last chain.
    pub jit: Arc<JitCache>,
    pub counts: Counts,
}

impl Lockstep {
    /// Starts from an image of `chain`, whose state `reference` must have too.
    pub fn of(chain: &Chain, reference: Option<Reference>) -> Self {
        let image = chain.image();
        let jit = Arc::new(JitCache::eager(chain.machine.spec));
        let chains = MODES.map(|mode| start(&image, mode, &jit)).into();
        Self { first: reference.clone(), reference, image, chains, jit, counts: Counts::default() }
    }

    /// Returns the outcome, unless a node would refuse the transaction or it ended in an error.
    pub fn run(&mut self, transaction: &Transaction<'_>, action: TxMode) -> Option<Outcome> {
        self.compare(transaction, action)?.ok()
    }

    fn compare(&mut self, transaction: &Transaction<'_>, action: TxMode) -> Option<TxResult> {
        let expected = self.reference.as_mut().map(|reference| reference.run(transaction, action));
        if matches!(expected, Some(Expected::Invalid)) {
            return None;
        }
        let mut seen = Vec::new();
        for (chain, mode) in self.chains.iter_mut().zip(MODES) {
            chain.observers().clear();
            let checkpoint = chain.checkpoint();
            let ending =
                chain.machine.transact(transaction, action).map_err(|error| format!("{error:#}"));
            if let Some(Expected::Receipt(expected)) = &expected {
                let logs = chain.logs().iter().filter(|it| !it.reverted).map(|it| it.log.clone());
                let Outcome { status, output, gas_used, .. } = ending.clone().unwrap();
                let receipt = Receipt::new(status, output, gas_used, logs.collect());
                assert_eq!(receipt, *expected, "{mode:?} {action:?} {transaction:?}");
            }
            let logs = chain.logs().iter().map(|it| (it.log.clone(), it.reverted, it.site));
            let accounts = (chain.created().to_vec(), chain.destroyed().to_vec());
            let effects = (Vec::from_iter(logs), accounts, chain.labels(), difference(chain));
            seen.push((ending, chain.was_volatile(), effects));
            if matches!(expected, Some(Expected::Unknown)) {
                chain.revert_to(checkpoint);
            }
        }
        assert_eq!(seen[0], seen[1], "caches: {transaction:?}");
        assert_eq!(seen[1], seen[2], "compiled: {transaction:?}");
        assert!(!self.jit.is_closed());
        self.compare_feedback();
        if action != TxMode::Query {
            self.compare_with_revm();
        }
        let (ending, ..) = seen.pop()?;
        self.counts.transactions += 1;
        self.counts.succeeded += u64::from(ending.as_ref().is_ok_and(Outcome::succeeded));
        self.counts.with_revm += u64::from(matches!(expected, Some(Expected::Receipt(_))));
        Some(ending)
    }

    /// A cache hit adds no edges or comparisons, so only the two chains with caches are compared.
    fn compare_feedback(&mut self) {
        let [_, interpreted, compiled] = &mut self.chains[..] else { unreachable!() };
        assert_eq!(Vec::from_iter(interpreted.reads()), Vec::from_iter(compiled.reads()));
        let (interpreted, compiled) = (interpreted.observers(), compiled.observers());
        assert_eq!(Vec::from_iter(interpreted.edges()), Vec::from_iter(compiled.edges()));
        assert_eq!(interpreted.comparisons(), compiled.comparisons());
    }

    /// Compares the state of the active fork, in both directions.
    fn compare_with_revm(&mut self) {
        let Some(reference) = &self.reference else { return };
        let accounts = Vec::from_iter(reference.accounts());
        for chain in &mut self.chains {
            for expected in &accounts {
                let address = expected.address;
                let slots = expected.storage.iter();
                let storage = slots.map(|&(key, _)| (key, chain.storage(address, key))).collect();
                let (balance, nonce) = (chain.balance(address), chain.nonce(address));
                let found = Account { address, balance, nonce, code: chain.code(address), storage };
                assert_eq!(found, *expected);
            }
            for (_, location) in difference(chain).cells.into_keys() {
                let value = chain.get(&location);
                let owner = accounts.iter().find(|it| it.address == location.address);
                let known = match location.kind {
                    CellKind::Env => true,
                    CellKind::AccountStatus | CellKind::Transient => false,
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
        self.reference.iter_mut().for_each(|reference| reference.advance(seconds, blocks));
        self.chains.iter_mut().for_each(|chain| chain.advance(seconds, blocks));
    }

    pub fn position(&self) -> SavedState {
        let checkpoints = self.chains.iter().map(Chain::checkpoint).collect();
        SavedState(self.reference.clone(), checkpoints, difference(&self.chains[0]))
    }

    pub fn revert_to(&mut self, SavedState(reference, checkpoints, then): SavedState) {
        self.chains.iter_mut().zip(checkpoints).for_each(|(chain, it)| chain.revert_to(it));
        self.arrive(reference, &then);
    }

    /// Goes back by way of a snapshot from the first chain, on stores that were compacted.
    pub fn restore(&mut self, SavedState(reference, checkpoints, then): SavedState) {
        let snapshot = self.chains[0].snapshot_at(checkpoints[0]);
        self.reset();
        self.chains.iter_mut().for_each(|chain| chain.restore(&snapshot));
        self.arrive(reference, &then);
    }

    /// The chain without shortcuts starts anew, as the one that confirms a failure does, so that
    /// nothing may depend on what a chain has met before.
    pub fn reset(&mut self) {
        self.chains[0] = start(&self.image, MODES[0], &self.jit);
        self.chains.iter_mut().for_each(|chain| chain.reset_within(0, 0));
        self.arrive(self.first.clone(), &difference(&self.chains[0]));
    }

    fn arrive(&mut self, reference: Option<Reference>, expected: &Difference) {
        self.chains.iter().for_each(|chain| assert_eq!(difference(chain), *expected));
        self.reference = reference;
        self.compare_with_revm();
    }

    pub fn watch(&mut self) -> Watched {
        Watched(self.chains[1..].iter_mut().map(|chain| (chain.watch(), None)).collect())
    }

    /// Checks that a skipped call would have ended as it last did.
    pub fn check(&mut self, watched: &mut Watched, transaction: &Transaction<'_>) {
        for (chain, (id, last)) in self.chains[1..].iter_mut().zip(&mut watched.0) {
            match chain.query_if_changed(*id, transaction).transpose() {
                Some(ending) => *last = Some(ending.map_err(|error| format!("{error:#}"))),
                None => self.counts.skipped += 1,
            }
        }
        let ending = self.compare(transaction, TxMode::Query);
        watched.0.iter().for_each(|(_, last)| assert_eq!(*last, ending, "{transaction:?}"));
    }
}
