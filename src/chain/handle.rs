//! [`Chain`], through which the rest of the program runs transactions and reads and writes state.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use alloy_primitives::{Address, B256, Bytes, Selector, U256};
use anyhow::Result;

use super::cache::{ReadSets, WatchId};
use super::cheatcodes::Intervention;
use super::exec::{AttachedInspector, CallbackRecord, InnerOutcome, Machine, Switches, TxMode};
use super::fork::{Remote, RpcQuery};
use super::inputs::Transaction;
use super::jit::NativeCode;
use super::margin::Margin;
use super::observers::{IdRegistry, Observers};
use super::outcome::{Emitted, FrameFailure, Outcome, Site, Wait};
use super::state::{CellKind, CellStore, Checkpoint, CodeSource, Env, Location};
use crate::config::ChainSettings;

/// Past this many cells, or bytes of code, added since the start, a reset drops them.
const MAX_ADDED_CELLS: usize = 1 << 17;
const MAX_ADDED_CODE: usize = 8 << 20;

/// An EVM state and the machine that runs transactions on it. A chain stays on its thread.
///
/// An error from a call is never the contract's fault: it is an interrupt, an unsupported cheatcode
/// or a failed fetch. The call's writes have then been undone.
pub struct Chain {
    pub(super) machine: Machine,
    pub(super) read_sets: ReadSets,
    pub(super) paused_inspector: Option<Box<AttachedInspector>>,
    /// Where the images of this chain keep their native code.
    pub(super) native_code: Arc<NativeCode>,
}

impl Chain {
    /// An empty chain at the configured block, or the configured fork. Setting `interrupt` makes
    /// its calls end at once.
    pub fn new(settings: &ChainSettings, interrupt: Arc<AtomicBool>) -> Result<Self> {
        let mut machine = Machine::new(Arc::new(settings.clone()), interrupt);
        let mut block = settings.block;
        if let Some(fork) = &settings.fork {
            let remote = Remote::open(fork, &settings.fork_cache, &machine.interrupt)?;
            machine.store.enable_forks(Some(remote));
            block = remote.block(settings.fork_chain_id);
            if fork.node_gas_price {
                let price = remote.answer(RpcQuery::GasPrice, &machine.interrupt)?;
                machine.cheat_context().keep_gas_price(price);
            }
        }
        for (field, value) in Env::fields_of(&block) {
            machine.store.write(field.cell(), value);
        }
        let (read_sets, native_code) = Default::default();
        Ok(Self { machine, read_sets, paused_inspector: None, native_code })
    }

    /// Turns the caches and native code on or off. They are on at first.
    pub fn set_shortcuts(&mut self, on: bool) {
        self.machine.shortcuts = on;
    }

    /// Says that few transactions are to come, so that only loops and shared code are compiled.
    pub(crate) fn expect_short_life(&mut self) {
        self.machine.is_short_lived = true;
    }

    /// From now on, transient storage outlasts each call, as among the calls of one Foundry test.
    pub fn keep_transient_storage(&mut self) {
        (self.machine.keeps_transient, self.machine.shortcuts) = (true, false);
    }

    /// Makes the cheatcodes revert that would act outside the chain, as `ffi` and `createFork` do.
    pub fn enter_sandbox(&mut self) {
        self.machine.cheats.enter_sandbox();
    }

    /// Runs a call. Its effects stay if it succeeds.
    pub fn call(&mut self, transaction: &Transaction<'_>) -> Result<Outcome> {
        self.machine.transact(transaction, TxMode::Call)
    }

    /// Runs a call and drops its effects.
    pub fn query(&mut self, transaction: &Transaction<'_>) -> Result<Outcome> {
        self.machine.transact(transaction, TxMode::Query)
    }

    /// Registers a call for [`Self::query_if_changed`], which must get one transaction for each id.
    pub fn watch(&mut self) -> WatchId {
        self.read_sets.add()
    }

    /// [`Self::query`] for a watched call; `None` if its outcome would be the same as last time.
    #[inline]
    pub fn query_if_changed(
        &mut self,
        id: WatchId,
        transaction: &Transaction<'_>,
    ) -> Result<Option<Outcome>> {
        let Self { machine, read_sets, .. } = self;
        if read_sets.is_unchanged(id, &mut machine.store)
            && machine.shortcuts
            && !machine.observers.logs_all()
        {
            return Ok(None);
        }
        read_sets.invalidate(id);
        let outcome = machine.transact(transaction, TxMode::Query)?;
        match machine.tx.volatile {
            true => read_sets.note_volatile(id),
            false => read_sets.record(id, &mut machine.store),
        }
        Ok(Some(outcome))
    }

    /// Whether anything that a watched call read has ever changed between two of its queries.
    pub(crate) fn has_varied(&self, id: WatchId) -> bool {
        self.read_sets.has_varied(id)
    }

    /// Runs `transaction.data` as init code, at `address` or at the sender's next address, and
    /// raises the sender's nonce. Returns the address if that succeeded.
    pub fn deploy(
        &mut self,
        transaction: &Transaction<'_>,
        address: Option<Address>,
    ) -> Result<(Outcome, Option<Address>)> {
        let outcome = self.machine.transact(transaction, TxMode::Deploy(address));
        let deployed = self.machine.tx.deployed.take();
        Ok((outcome?, deployed))
    }

    /// Moves time and the block number forward.
    pub fn advance(&mut self, seconds: u64, blocks: u64) {
        for (field, step) in [(Env::Timestamp, seconds), (Env::Number, blocks)] {
            if step != 0 {
                let now = self.machine.store.peek(field.cell());
                self.machine.store.write(field.cell(), now.saturating_add(U256::from(step)));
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

    /// The store, with addresses resolving on the fork that is active in the present state.
    fn store(&mut self) -> &mut CellStore {
        self.machine.cheat_context().load_state();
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
        let code = codes.find_for(store, account, &hash);
        codes[code].bytecode.original_bytes()
    }

    /// Whether an address has code, or is a precompile or the console.
    pub fn is_contract(&mut self, address: Address) -> bool {
        let account = self.store().account(address);
        let code = self.machine.store.field(account, CellKind::Code);
        self.machine.store.builtin(account).is_some() || !self.machine.store.peek(code).is_zero()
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

    /// Sets an account's code. On a fork, this counts as a deployment where the account is new.
    pub fn set_code(&mut self, address: Address, code: &[u8]) {
        let account = self.store().account(address);
        let Machine { store, codes, tx, .. } = &mut self.machine;
        store.note_deployment(account);
        codes.set_code(store, tx, account, code);
    }

    /// Makes an account the same on every fork, as `vm.makePersistent` does.
    pub fn make_persistent(&mut self, address: Address) {
        let mut cx = self.machine.cheat_context();
        cx.load_state();
        cx.make_persistent(address);
        cx.commit_state();
    }

    /// Whether any of the state comes from a remote chain.
    pub fn is_forked(&self) -> bool {
        self.machine.store.fork_db.is_some()
    }

    /// The configured fork's block number as its node counts, and the node's gas price if used.
    pub fn fork_start(&self) -> Result<Option<(u64, Option<U256>)>> {
        let Machine { store, settings, interrupt, .. } = &self.machine;
        let Some(remote) = store.start_remote() else { return Ok(None) };
        let is_priced = settings.fork.as_ref().is_some_and(|fork| fork.node_gas_price);
        let price = is_priced.then(|| remote.answer(RpcQuery::GasPrice, interrupt)).transpose()?;
        Ok(Some((remote.number(), price)))
    }

    /// Fails if something that was read since the last call could not be fetched.
    pub fn check_fetches(&mut self) -> Result<()> {
        self.machine.take_fetch_error().map_or(Ok(()), Err)
    }

    /// Has the images of this chain share their native code with other images of the same build.
    pub(crate) fn share_native_code(&mut self, code: Arc<NativeCode>) {
        self.native_code = code;
    }

    /// Sets the switches of this chain, which has made no call yet, and of its images.
    pub(crate) fn set_switches(&mut self, switches: Arc<Switches>) {
        self.machine.switches = Some(switches);
    }

    /// Sets where cheatcodes get compiled contracts, here and on the chains of later images.
    pub fn set_code_source(&mut self, source: Arc<dyn CodeSource>) {
        self.machine.cheats.artifacts.source = Some(source);
    }

    /// Records a library's address for the `CodeSource`, under that source's number for it.
    pub fn link_library(&mut self, library: usize, address: Address) {
        self.machine.cheats.artifacts.libraries.insert(library, address);
    }

    /// The labels from the settings and from `vm.label`, including those that the last transaction
    /// set before it reverted.
    pub fn labels(&self) -> BTreeMap<Address, String> {
        self.machine.cheats.labels(&self.machine.store, &self.machine.settings)
    }

    /// After a reverted transaction, restores what forge keeps of it: the effects of `warp` and
    /// `roll`, and the position of the `random*` stream. Returns whether that changed the state.
    pub fn keep_clock_and_draws(&mut self) -> bool {
        self.machine.cheats.keep_clock_and_draws(&mut self.machine.store)
    }

    /// Each contract and function that a storage hook calls back.
    pub fn hook_functions(&self) -> BTreeSet<(Address, Selector)> {
        let Machine { cheats, store, .. } = &self.machine;
        cheats.version(store.peek(Env::Cheats.cell())).hook_functions()
    }

    /// The events of the last transaction, those of reverted frames included.
    pub fn logs(&self) -> &[Emitted] {
        &self.machine.tx.logs
    }

    /// The last inner call or creation of the last transaction that failed, static calls aside.
    #[inline]
    pub(crate) fn inner_failure(&self) -> Option<&FrameFailure> {
        self.machine.tx.inner_failure.as_ref()
    }

    /// The calls to the attacker in the last transaction that had a script, in order.
    #[inline]
    pub fn callbacks(&self) -> &[CallbackRecord] {
        &self.machine.callbacks.records
    }

    /// The calls that the attacker made in those callbacks, in the order in which they ended.
    #[inline]
    pub fn inner_outcomes(&self) -> &[InnerOutcome] {
        &self.machine.callbacks.outcomes
    }

    /// The contracts that the last transaction created and kept, innermost first.
    pub fn created(&self) -> &[Address] {
        &self.machine.tx.created
    }

    /// The contracts that ran `SELFDESTRUCT` in the last transaction, unless that was undone.
    pub fn destroyed(&self) -> &[Address] {
        &self.machine.tx.destroyed
    }

    /// The private keys that cheatcodes were given on this chain, with their addresses.
    pub(crate) fn known_keys(&self) -> impl Iterator<Item = (Address, B256)> {
        self.machine.cheats.known_keys()
    }

    /// From now on, records each transaction's interventions. `own_contracts` are the harness's.
    pub(crate) fn record_interventions(&mut self, own_contracts: Arc<[Address]>) {
        self.machine.cheats.record_interventions(own_contracts);
    }

    /// What the harness did in the last transaction that no user of a real chain could.
    pub(crate) fn interventions(&self) -> &[Intervention] {
        self.machine.cheats.interventions()
    }

    /// The gas that the last transaction had used if it was interrupted, and otherwise 0.
    pub fn unfinished_work(&self) -> u64 {
        self.machine.tx.unfinished_work.unwrap_or(0)
    }

    /// What the last transaction was waiting for, if an interrupt ended it during a wait.
    pub fn interrupted_wait(&self) -> Option<Wait> {
        self.machine.tx.interrupted_wait
    }

    /// Whether the last transaction depended on something outside the chain, as with `ffi`.
    pub fn was_volatile(&self) -> bool {
        self.machine.tx.volatile
    }

    /// The number of transactions so far that depended on something outside the chain.
    pub fn volatile_transactions(&self) -> u64 {
        self.machine.volatile_transactions
    }

    /// A wrapping count of the gas of the opcodes that were really executed. It leaves out
    /// intrinsic gas, cached calls, and the gas that halts burned.
    pub fn gas_executed(&self) -> u64 {
        self.machine.gas_executed
    }

    /// The cells that the last transaction read or wrote, some of them more than once.
    pub fn reads(&self) -> impl Iterator<Item = Location> {
        self.machine.store.reads.iter().map(|&cell| self.machine.store.location(cell))
    }

    /// Each write since `checkpoint`: the cell, the value that it replaced and its value now.
    pub fn writes_since(
        &self,
        checkpoint: Checkpoint,
    ) -> impl ExactSizeIterator<Item = (Location, U256, U256)> + DoubleEndedIterator {
        let store = &self.machine.store;
        let writes = store.journal_since(checkpoint).iter();
        writes.map(|&(cell, old)| (store.location(cell), old, store.peek(cell)))
    }

    /// Whether the last transaction changed the state, given the checkpoint from just before it.
    pub fn changed_since(&self, checkpoint: Checkpoint) -> bool {
        let store = &self.machine.store;
        let mut writes = store.journal_since(checkpoint).iter();
        writes.any(|&(cell, _)| store.original(cell) != store.peek(cell))
    }

    /// The edges and comparisons of the calls since they were last cleared.
    pub fn observers(&mut self) -> &mut Observers {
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

    /// The id and the place of each comparison in the code that has run.
    pub(crate) fn comparison_sites(&self) -> Vec<(u32, Site)> {
        self.machine.codes.comparison_sites()
    }

    /// The margin of the last transaction's last `vm.assert*` that failed on two numbers.
    pub(crate) fn assertion_margin(&self) -> Option<Margin> {
        self.machine.tx.assertion_margin
    }

    /// A checkpoint at the present state. Taking one costs nothing.
    pub fn checkpoint(&self) -> Checkpoint {
        self.machine.store.checkpoint()
    }

    /// Undoes every write since the checkpoint. Later checkpoints become invalid.
    pub fn revert_to(&mut self, checkpoint: Checkpoint) {
        self.machine.store.checkpoint_revert(checkpoint);
    }

    /// Reverts to the base state. Every other checkpoint becomes invalid.
    pub fn reset(&mut self) {
        self.reset_within(MAX_ADDED_CELLS, MAX_ADDED_CODE);
    }

    /// Resets, and frees what past sequences added if that is more than `cells` or `code` bytes.
    pub(super) fn reset_within(&mut self, cells: usize, code: usize) {
        self.revert_to(Checkpoint::default());
        let machine = &mut self.machine;
        if machine.store.growth() + machine.cheats.growth > cells || machine.codes.growth() > code {
            machine.store.compact();
            machine.codes.compact();
            machine.cheats.compact();
            machine.call_cache.clear();
            self.read_sets.invalidate_all();
        }
    }
}
