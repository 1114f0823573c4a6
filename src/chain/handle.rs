//! The face that a chain shows to the rest of the program.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use alloy_primitives::{Address, Bytes, U256};
use anyhow::Result;

use super::cache::read_set::Watch;
use super::exec::inspector::AttachedInspector;
use super::exec::machine::{Emitted, Machine};
use super::exec::transaction::{Effects, Transaction};
use super::fork::Remote;
use super::observers::IdRegistry;
use super::observers::Observers;
use super::outcome::{Outcome, Wait};
use super::state::store::{CellKind, Env, JournaledState, Location, Mark};
use crate::config::ChainSettings;

/// Past this many cells, or bytes of code, added since the start, a reset drops them.
const MAX_ADDED_CELLS: usize = 1 << 17;
const MAX_ADDED_CODE: usize = 8 << 20;

/// A state and the machine that runs calls on it. It stays on the thread that made it.
///
/// An error from a call is never the contract's fault: it is an interrupt, a cheatcode that is
/// not supported, or a failed fetch. The call has then left nothing behind.
pub struct Chain {
    pub(super) machine: Machine,
    pub(super) watches: Vec<Watch>,
    pub(super) paused_inspector: Option<Box<AttachedInspector>>,
}

impl Chain {
    /// An empty chain at the configured block, or the configured fork. Setting `interrupt` makes
    /// its calls end at once.
    pub fn new(settings: &ChainSettings, interrupt: Arc<AtomicBool>) -> Result<Self> {
        let mut machine = Machine::new(Arc::new(settings.clone()), interrupt);
        let mut block = settings.block;
        if let Some(fork) = &settings.fork {
            let remote = Remote::open(fork, &settings.fork_cache, &machine.interrupt)?;
            machine.meet_forks(Some(remote));
            block = remote.block();
        }
        for (field, value) in Env::fields_of(&block) {
            machine.store.write(field.cell(), value);
        }
        Ok(Self { machine, watches: Vec::new(), paused_inspector: None })
    }

    /// Turns the memos and compiled code on or off. They are on at first.
    pub fn set_shortcuts(&mut self, on: bool) {
        self.machine.shortcuts = on;
    }

    /// Runs a call. Its effects stay if it succeeds.
    pub fn call(&mut self, transaction: &Transaction<'_>) -> Result<Outcome> {
        self.machine.transact(transaction, Effects::Keep)
    }

    /// Runs a call and drops its effects.
    pub fn query(&mut self, transaction: &Transaction<'_>) -> Result<Outcome> {
        self.machine.transact(transaction, Effects::Drop)
    }

    /// Runs `transaction.data` as init code, at `address` or at the sender's next address, and
    /// raises the sender's nonce. Returns the address if that succeeded.
    pub fn deploy(
        &mut self,
        transaction: &Transaction<'_>,
        address: Option<Address>,
    ) -> Result<(Outcome, Option<Address>)> {
        self.machine.deploy(transaction, address)
    }

    /// Moves time and the block number forward.
    pub fn advance(&mut self, seconds: u64, blocks: u64) {
        for (field, step) in [(Env::Timestamp, seconds), (Env::Number, blocks)] {
            if step != 0 {
                let store = &mut self.machine.store;
                store
                    .write(field.cell(), store.peek(field.cell()).saturating_add(U256::from(step)));
            }
        }
    }

    /// The block's timestamp.
    pub fn timestamp(&self) -> U256 {
        self.machine.store.peek(Env::Timestamp.cell())
    }

    /// The block's number.
    pub fn block_number(&self) -> U256 {
        self.machine.store.peek(Env::Number.cell())
    }

    /// The store, with addresses leading to the fork that is active in the present state.
    fn store(&mut self) -> &mut JournaledState {
        self.machine.load_cheat_state();
        &mut self.machine.store
    }

    /// The value of a cell. If it cannot be fetched, the next call fails.
    pub fn get(&mut self, location: &Location) -> U256 {
        let cell = self.store().locate(location, None);
        self.machine.store.peek(cell)
    }

    fn set(&mut self, address: Address, kind: CellKind, key: U256, value: U256) {
        let cell = self.store().locate(&Location { address, kind, key }, None);
        self.machine.store.write(cell, value);
    }

    /// An account's wei.
    pub fn balance(&mut self, address: Address) -> U256 {
        self.get(&Location { address, kind: CellKind::Balance, key: U256::ZERO })
    }

    /// An account's nonce.
    pub fn nonce(&mut self, address: Address) -> u64 {
        self.get(&Location { address, kind: CellKind::Nonce, key: U256::ZERO }).saturating_to()
    }

    /// A storage slot.
    pub fn storage(&mut self, address: Address, key: U256) -> U256 {
        self.get(&Location { address, kind: CellKind::Storage, key })
    }

    /// The hash of an account's code; zero without code.
    pub fn code_hash(&mut self, address: Address) -> U256 {
        self.get(&Location { address, kind: CellKind::Code, key: U256::ZERO })
    }

    /// An account's code.
    pub fn code(&mut self, address: Address) -> Bytes {
        let hash = self.code_hash(address);
        let Machine { store, codes, .. } = &mut self.machine;
        let account = store.account(address);
        let code = codes.find_for(account.0 as usize, &hash, || store.remote_code(account));
        codes[code].bytecode.original_bytes()
    }

    /// Whether an address has code, or is a precompile or the console.
    pub fn is_contract(&mut self, address: Address) -> bool {
        let account = self.store().account(address);
        let code = self.machine.store.field(account, CellKind::Code);
        self.machine.builtin(account).is_some() || !self.machine.store.peek(code).is_zero()
    }

    /// Sets an account's wei.
    pub fn set_balance(&mut self, address: Address, balance: U256) {
        self.set(address, CellKind::Balance, U256::ZERO, balance);
    }

    /// Sets an account's nonce.
    pub fn set_nonce(&mut self, address: Address, nonce: u64) {
        self.set(address, CellKind::Nonce, U256::ZERO, U256::from(nonce));
    }

    /// Sets a storage slot.
    pub fn set_storage(&mut self, address: Address, key: U256, value: U256) {
        self.set(address, CellKind::Storage, key, value);
    }

    /// Sets an account's code.
    pub fn set_code(&mut self, address: Address, code: &[u8]) {
        let account = self.store().account(address);
        self.machine.set_code(account, code);
    }

    /// The events of the last transaction, those of reverted frames included.
    pub fn logs(&self) -> &[Emitted] {
        &self.machine.tx.logs
    }

    /// The contracts that the last transaction created and kept, innermost first.
    pub fn created(&self) -> &[Address] {
        &self.machine.tx.created
    }

    /// The contracts that ran `SELFDESTRUCT` in the last transaction, unless that was undone.
    pub fn destroyed(&self) -> &[Address] {
        &self.machine.tx.destroyed
    }

    /// The gas that the last transaction had used if it was interrupted, and otherwise 0.
    pub fn unfinished_work(&self) -> u64 {
        self.machine.tx.unfinished_work.unwrap_or(0)
    }

    /// What the last transaction was waiting for, if an interrupt ended it during a wait.
    pub fn interrupted_wait(&self) -> Option<Wait> {
        self.machine.tx.interrupted_wait
    }

    /// Whether the last transaction asked the world outside the chain, as `ffi` does.
    pub fn was_volatile(&self) -> bool {
        self.machine.tx.volatile
    }

    /// The number of transactions so far that asked the world outside the chain.
    pub fn volatile_transactions(&self) -> u64 {
        self.machine.volatile_transactions
    }

    /// A wrapping count of the gas of opcodes that really ran. It leaves out intrinsic gas, calls
    /// that a memo answered, and the gas that halts burnt.
    pub fn gas_executed(&self) -> u64 {
        self.machine.gas_executed
    }

    /// The cells that the last transaction read or wrote, some of them more than once.
    pub fn reads(&self) -> impl Iterator<Item = Location> {
        self.machine.store.reads.iter().map(|&cell| self.machine.store.location(cell))
    }

    /// Each write since `mark`: the cell, the value that it replaced and its value now.
    pub fn writes_since(
        &self,
        mark: Mark,
    ) -> impl ExactSizeIterator<Item = (Location, U256, U256)> + DoubleEndedIterator {
        let store = &self.machine.store;
        store
            .log_since(mark)
            .iter()
            .map(|&(cell, old)| (store.location(cell), old, store.peek(cell)))
    }

    /// Whether the last transaction changed the state, given the mark from just before it.
    pub fn changed_since(&self, mark: Mark) -> bool {
        let store = &self.machine.store;
        store.log_since(mark).iter().any(|&(cell, _)| store.original(cell) != store.peek(cell))
    }

    /// The edges and comparisons of the calls since they were last cleared.
    pub fn probes(&mut self) -> &mut Observers {
        &mut self.machine.observers
    }

    /// Gives edges and comparisons the ids that they have on all other chains with this registry.
    /// Panics if the chain has already run a contract.
    pub fn share_ids(&mut self, registry: Arc<IdRegistry>) {
        self.machine.codes.share_ids(registry);
    }

    /// A name for one of this chain's edges that is the same on every chain.
    pub fn edge_name(&self, edge: u32) -> (u64, u32) {
        self.machine.codes.edge_name(edge)
    }

    /// The present state, to rewind to. It costs nothing.
    pub fn mark(&self) -> Mark {
        self.machine.store.mark()
    }

    /// Undoes everything since `mark`. Later marks become void.
    pub fn rewind(&mut self, mark: Mark) {
        self.machine.store.rewind(mark);
    }

    /// Goes back to the starting state. Every other mark becomes void.
    pub fn reset(&mut self) {
        self.reset_within(MAX_ADDED_CELLS, MAX_ADDED_CODE);
    }

    /// Resets, and frees the memory of past sequences unless that is little.
    pub fn reset_and_trim(&mut self) {
        self.reset_within(MAX_ADDED_CELLS / 4, MAX_ADDED_CODE / 4);
    }

    pub(super) fn reset_within(&mut self, cells: usize, code: usize) {
        self.rewind(Mark::default());
        let machine = &mut self.machine;
        if machine.store.growth() + machine.cheats.growth() > cells || machine.codes.growth() > code
        {
            machine.store.compact();
            machine.codes.compact();
            machine.cheats.compact();
            machine.call_cache.clear();
            self.watches.iter_mut().for_each(Watch::forget);
        }
    }
}
