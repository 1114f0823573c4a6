//! The journaled state, in which everything that a call can read is a cell of one word.
//!
//! Balances, code hashes, block fields and storage share one table and one journal, so reverts,
//! resets, snapshots and the caches' read sets need no case for each kind of state.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use alloy_primitives::map::{AddressMap, HashMap};
use alloy_primitives::{Address, U256};

use super::accounts::Builtin;
use super::fork_db::{ForkDb, ForkId};
use super::isolation::Isolation;
use crate::config::Block;

/// A cell's index in one chain's store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CellId(pub u32);

/// An account's index in one chain's store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct AccountId(pub u32);

/// What a cell holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum CellKind {
    #[default]
    Balance,
    Nonce,
    /// The hash of an account's code; zero without code.
    Code,
    /// Whether this transaction created or destroyed the account.
    AccountStatus,
    Storage,
    /// A transient storage slot (EIP-1153).
    Transient,
    /// A field of the block or transaction.
    Env,
}

impl CellKind {
    /// The cells that every account has, in the order of their ids.
    pub(super) const FIELDS: [Self; 4] =
        [Self::Balance, Self::Nonce, Self::Code, Self::AccountStatus];
}

/// The fields of the block and transaction. Each discriminant is the id of the field's cell.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Env {
    Number,
    Timestamp,
    ChainId,
    Coinbase,
    BaseFee,
    Difficulty,
    Prevrandao,
    GasLimit,
    /// The version number of the cheatcode state that outlives transactions.
    Cheats,
    Origin,
    GasPrice,
}

impl Env {
    const COUNT: u32 = Self::GasPrice as u32 + 1;

    pub const fn cell(self) -> CellId {
        CellId(self as u32)
    }

    /// Each field of a block, with its value.
    pub fn fields_of(block: &Block) -> [(Self, U256); 8] {
        [
            (Self::Number, block.number),
            (Self::Timestamp, block.timestamp),
            (Self::ChainId, U256::from(block.chain_id)),
            (Self::Coinbase, block.coinbase.into_word().into()),
            (Self::BaseFee, block.base_fee),
            (Self::Difficulty, block.difficulty),
            (Self::Prevrandao, block.prevrandao.into()),
            (Self::GasLimit, U256::from(block.gas_limit)),
        ]
    }
}

/// Identifies a cell on any chain, whereas cell ids differ between chains.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// The account; zero for a block field.
    pub address: Address,
    pub kind: CellKind,
    /// The slot, or the number of the block field.
    pub key: U256,
}

impl Location {
    /// Whether the cell is the block's timestamp or number.
    pub fn is_clock(&self) -> bool {
        let is_field = |field: Env| self.key == U256::from(field as u32);
        self.kind == CellKind::Env && (is_field(Env::Timestamp) || is_field(Env::Number))
    }

    /// A hash that is the same in every run.
    pub fn fingerprint(&self) -> u64 {
        foldhash::quality::FixedState::default().hash_one(self)
    }
}

#[derive(Clone, Debug, Default)]
#[repr(C)]
pub(crate) struct Cell {
    pub key: U256,
    pub owner: AccountId,
    pub kind: CellKind,
    /// The last scope that added the cell to `reads`. In that scope the cell is also warm.
    pub read_in_scope: u64,
    pub value: U256,
    /// The cell is warm (EIP-2929) while this is at least the store's `epoch`.
    pub(super) warm: u64,
    /// A bit for each watched call that has read the cell.
    watchers: u64,
    /// The journal index of the cell's first write in this transaction. The index is stale unless
    /// the entry there belongs to this cell and this transaction.
    first_write: u32,
    /// The same for the open isolated call.
    first_isolated_write: u32,
    /// The next link in the list of the owner's slots.
    previous: Option<CellId>,
}

#[derive(Default)]
struct AccountEntry {
    address: Address,
    /// The first of the account's [`CellKind::FIELDS`].
    fields: CellId,
    /// The head of the linked list of the account's slots.
    last_slot: Option<CellId>,
    /// What `last_slot` was at `freeze`.
    last_frozen_slot: Option<CellId>,
}

/// A position in the journal, which names the state at that time. The default names the base state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checkpoint(usize);

const RECENT_BITS: u32 = 13;

/// `==` uses wide loads, which stall on a word that was just written limb by limb.
#[inline(always)]
fn is_same(a: &U256, b: &U256) -> bool {
    a.as_limbs().iter().zip(b.as_limbs()).all(|(a, b)| a == b)
}

pub(crate) struct CellStore {
    pub(super) cells: Vec<Cell>,
    accounts: Vec<AccountEntry>,
    /// By account id, for the first accounts.
    pub(super) builtins: Vec<Option<Builtin>>,
    pub(super) account_ids: AddressMap<AccountId>,
    slot_ids: HashMap<(AccountId, CellKind, U256), CellId>,
    /// A direct-mapped cache in front of `slot_ids`.
    recent: Box<[CellId; 1 << RECENT_BITS]>,
    /// Each write since `freeze`, with the value that it replaced.
    journal: Vec<(CellId, U256)>,
    /// The `Transient` and `AccountStatus` cells that this transaction made non-zero.
    pub transient: Vec<CellId>,
    /// The numbers of cells and accounts that `compact` keeps.
    base: (usize, usize),
    /// The scope in which all cells last became cold.
    pub(super) epoch: u64,
    transaction_start: Checkpoint,
    /// The numbers of cells and accounts with which this transaction began.
    transaction_base: (usize, usize),
    pub(super) first_scope: u64,
    pub(super) isolation: Isolation,
    /// A new scope begins with each transaction, cacheable call and revert.
    scope: u64,
    /// The cells that this transaction read, each at most once for each scope.
    pub reads: Vec<CellId>,
    /// The cells that this transaction made warm, in order.
    pub warmed: Vec<CellId>,
    /// How many cells have left `warmed` because their frame reverted.
    reverted_warmings: usize,
    /// The `watchers` of all cells that changed since the read-set cache last cleared this.
    pub dirty_watchers: u64,
    /// Supplies the initial values of cells, once a fork has been used.
    pub fork_db: Option<Box<ForkDb>>,
    /// Aborts a fetch from a fork.
    pub(super) interrupt: Arc<AtomicBool>,
}

impl CellStore {
    pub fn new(interrupt: Arc<AtomicBool>) -> Self {
        let mut store = Self {
            cells: Vec::new(),
            accounts: vec![AccountEntry::default()],
            builtins: vec![None],
            account_ids: AddressMap::default(),
            slot_ids: HashMap::default(),
            recent: Box::new([CellId(0); 1 << RECENT_BITS]),
            journal: Vec::new(),
            transient: Vec::new(),
            base: (0, 0),
            epoch: 1,
            transaction_start: Checkpoint(0),
            transaction_base: (0, 0),
            first_scope: 1,
            isolation: Isolation::default(),
            scope: 1,
            reads: Vec::new(),
            warmed: Vec::new(),
            reverted_warmings: 0,
            dirty_watchers: 0,
            fork_db: None,
            interrupt,
        };
        for field in 0..Env::COUNT {
            store.push_cell(AccountId(0), CellKind::Env, U256::from(field));
        }
        store
    }

    fn push_cell(&mut self, owner: AccountId, kind: CellKind, key: U256) -> CellId {
        self.cells.push(Cell { key, owner, kind, ..Cell::default() });
        CellId(self.cells.len() as u32 - 1)
    }

    #[inline]
    pub fn account(&mut self, address: Address) -> AccountId {
        match self.account_ids.get(&address) {
            Some(&id) => id,
            None => self.add_account(address),
        }
    }

    /// Adds an empty account, without mapping its address to it.
    pub fn push_account(&mut self, address: Address) -> AccountId {
        let id = AccountId(self.accounts.len() as u32);
        let [fields, ..] = CellKind::FIELDS.map(|kind| self.push_cell(id, kind, U256::ZERO));
        self.accounts.push(AccountEntry { address, fields, ..AccountEntry::default() });
        id
    }

    #[inline]
    pub fn address(&self, account: AccountId) -> Address {
        self.accounts[account.0 as usize].address
    }

    /// The `Balance`, `Nonce`, `Code` or `AccountStatus` cell of an account.
    #[inline]
    pub fn field(&self, account: AccountId, kind: CellKind) -> CellId {
        debug_assert!(kind as u8 <= CellKind::AccountStatus as u8);
        CellId(self.accounts[account.0 as usize].fields.0 + kind as u32)
    }

    /// The `Storage` or `Transient` cell of a slot.
    #[inline(always)]
    pub fn slot(&mut self, owner: AccountId, kind: CellKind, key: &U256) -> CellId {
        let mixed = key.as_limbs()[0].wrapping_add(u64::from(owner.0) << 32);
        let line = (mixed.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - RECENT_BITS)) as usize;
        let id = self.recent[line];
        let cell = self.cell(id);
        if is_same(&cell.key, key) && cell.owner == owner && cell.kind == kind {
            return id;
        }
        let id = self.find_slot(owner, kind, *key);
        self.recent[line] = id;
        id
    }

    #[inline(never)]
    fn find_slot(&mut self, owner: AccountId, kind: CellKind, key: U256) -> CellId {
        if let Some(&id) = self.slot_ids.get(&(owner, kind, key)) {
            return id;
        }
        let first = match kind {
            CellKind::Storage => self.initial_value(owner, key),
            _ => Some(U256::ZERO),
        };
        // A slot that could not be fetched gets a placeholder of a kind that no lookup matches.
        let Some(first) = first else { return self.push_cell(owner, CellKind::AccountStatus, key) };
        let id = self.push_cell(owner, kind, key);
        self.cells[id.0 as usize].value = first;
        self.cells[id.0 as usize].previous = self.accounts[owner.0 as usize].last_slot.replace(id);
        self.slot_ids.insert((owner, kind, key), id);
        id
    }

    /// The slots of an account that have a cell.
    pub fn slots(&self, account: AccountId) -> impl Iterator<Item = CellId> {
        self.slots_from(self.accounts[account.0 as usize].last_slot)
    }

    fn slots_from(&self, last: Option<CellId>) -> impl Iterator<Item = CellId> {
        std::iter::successors(last, |&id| self.cell(id).previous)
    }

    /// The cell at `location` on `fork`, or else on the fork where the address now resolves.
    pub fn locate(&mut self, location: &Location, fork: Option<ForkId>) -> CellId {
        let &Location { address, kind, ref key } = location;
        if kind == CellKind::Env {
            return CellId(key.to());
        }
        let account = match fork {
            Some(fork) => self.account_in(fork, address),
            None => self.account(address),
        };
        match kind {
            CellKind::Storage | CellKind::Transient => self.slot(account, kind, key),
            _ => self.field(account, kind),
        }
    }

    pub fn location(&self, id: CellId) -> Location {
        let cell = self.cell(id);
        Location { address: self.address(cell.owner), kind: cell.kind, key: cell.key }
    }

    #[inline]
    pub fn cell(&self, id: CellId) -> &Cell {
        &self.cells[id.0 as usize]
    }

    /// A cell's value, without counting as a read.
    #[inline]
    pub fn peek(&self, id: CellId) -> U256 {
        self.cell(id).value
    }

    /// Lists a cell as read and makes it warm (EIP-2929). Returns whether it was cold.
    #[inline(always)]
    pub fn touch(&mut self, id: CellId) -> bool {
        let cell = &mut self.cells[id.0 as usize];
        if cell.read_in_scope == self.scope {
            return false;
        }
        let last_read = std::mem::replace(&mut cell.read_in_scope, self.scope);
        self.reads.push(id);
        let cold = cell.warm < self.epoch;
        if cold {
            if self.isolation.outer_scopes.contains(&last_read) {
                std::hint::cold_path();
                self.isolation.shared.push((id, cell.warm));
            }
            cell.warm = self.epoch;
            self.warmed.push(id);
        }
        cold
    }

    #[inline]
    pub fn read(&mut self, id: CellId) -> U256 {
        self.touch(id);
        self.peek(id)
    }

    #[inline]
    pub fn write(&mut self, id: CellId, value: U256) {
        if self.peek(id) == value {
            return;
        }
        if self.first_write(id).is_none() {
            self.cells[id.0 as usize].first_write = self.journal.len() as u32;
        }
        if self.isolation.start.is_some() && self.first_isolated_write(id).is_none() {
            std::hint::cold_path();
            self.cells[id.0 as usize].first_isolated_write = self.journal.len() as u32;
        }
        let cell = &mut self.cells[id.0 as usize];
        self.dirty_watchers |= cell.watchers;
        self.journal.push((id, std::mem::replace(&mut cell.value, value)));
    }

    /// Writes a cell that is zeroed again when the transaction ends (EIP-1153).
    pub fn write_transient(&mut self, id: CellId, value: U256) {
        if self.peek(id).is_zero() && !value.is_zero() {
            self.transient.push(id);
        }
        self.write(id, value);
    }

    /// Clears the storage of an account at which a contract is being created. As in revm, a slot
    /// that this transaction has already accessed keeps its value, and `SSTORE` is priced as if the
    /// others had been zero when the transaction began.
    pub fn clear_storage(&mut self, account: AccountId) {
        for id in self.filled_slots(account) {
            if self.cell(id).read_in_scope < self.first_scope && self.first_write(id).is_none() {
                self.write(id, U256::ZERO);
                let (cell, index) = (&mut self.cells[id.0 as usize], self.journal.len() as u32);
                (cell.first_write, cell.first_isolated_write) = (index, index);
                self.journal.push((id, U256::ZERO));
            }
        }
    }

    /// The storage cells of a local account that are not zero, perhaps with repeats.
    fn filled_slots(&self, account: AccountId) -> Vec<CellId> {
        let is_filled = |&id: &CellId| {
            let cell = self.cell(id);
            cell.owner == account && cell.kind == CellKind::Storage && !cell.value.is_zero()
        };
        if self.slots(account).nth(self.journal.len()).is_none() {
            return self.slots(account).filter(is_filled).collect();
        }
        // An address where every sequence creates a contract collects far more empty cells than the
        // journal has entries. A non-zero cell is in the journal or in the base state.
        let frozen = self.slots_from(self.accounts[account.0 as usize].last_frozen_slot);
        frozen.chain(self.journal.iter().map(|&(id, _)| id)).filter(is_filled).collect()
    }

    /// Sets `Origin` or `GasPrice`, which belong to the transaction and so are not journaled.
    pub fn set_transaction_field(&mut self, field: Env, value: U256) {
        self.cells[field as usize].value = value;
    }

    #[inline]
    fn first_write(&self, id: CellId) -> Option<U256> {
        self.replaced_value(id, self.cell(id).first_write, self.transaction_start)
    }

    #[inline]
    fn first_isolated_write(&self, id: CellId) -> Option<U256> {
        self.replaced_value(id, self.cell(id).first_isolated_write, self.isolation.start?)
    }

    /// The value in the journal's entry `index`, if that is a write of this cell since `start`.
    #[inline]
    fn replaced_value(&self, id: CellId, index: u32, start: Checkpoint) -> Option<U256> {
        let index = index as usize;
        let &(written, old) = self.journal.get(index).filter(|_| index >= start.0)?;
        (written == id).then_some(old)
    }

    /// A cell's value when the transaction or the open isolated call began, by which `SSTORE` is
    /// priced (EIP-2200).
    #[inline]
    pub fn original(&self, id: CellId) -> U256 {
        let replaced = match self.isolation.start {
            Some(_) => self.first_isolated_write(id),
            None => self.first_write(id),
        };
        replaced.unwrap_or_else(|| self.peek(id))
    }

    /// Makes all cells cold, apart from those that are always warm.
    #[inline]
    pub fn begin_epoch(&mut self) {
        self.begin_scope();
        self.epoch = self.scope;
    }

    /// Makes a cell cold, unless it is always warm.
    pub fn cool(&mut self, id: CellId) {
        let cell = &mut self.cells[id.0 as usize];
        if cell.warm != u64::MAX {
            cell.warm = 0;
        }
        self.begin_scope();
    }

    /// Each write of this transaction that no revert has undone, with the value that it replaced.
    pub fn writes_of_transaction(&self) -> &[(CellId, U256)] {
        self.journal_since(self.transaction_start)
    }

    /// The cells that this transaction has read or written, with repeats.
    pub fn accessed(&self) -> impl Iterator<Item = CellId> {
        self.reads.iter().copied().chain(self.writes_of_transaction().iter().map(|&(id, _)| id))
    }

    /// The storage slots of `account` that this transaction has read or written, by key.
    pub fn accessed_slots(&self, account: AccountId) -> Vec<CellId> {
        let is_slot = |cell: &Cell| cell.owner == account && cell.kind == CellKind::Storage;
        let mut slots: Vec<_> = self.accessed().filter(|&id| is_slot(self.cell(id))).collect();
        slots.sort_unstable_by_key(|&id| self.cell(id).key);
        slots.dedup();
        slots
    }

    pub fn keep_warm(&mut self, id: CellId) {
        self.cells[id.0 as usize].warm = u64::MAX;
    }

    pub fn add_watchers(&mut self, id: CellId, bits: u64) {
        self.cells[id.0 as usize].watchers |= bits;
    }

    pub fn begin_transaction(&mut self) {
        self.isolation.reset();
        self.transaction_start = self.checkpoint();
        self.reads.clear();
        self.transient.clear();
        self.warmed.clear();
        self.begin_epoch();
        self.transaction_base = (self.cells.len(), self.accounts.len());
        (self.first_scope, self.reverted_warmings) = (self.scope, 0);
    }

    /// How often this transaction has made a cell warm, in reverted frames too.
    #[inline]
    pub fn cold_accesses(&self) -> usize {
        self.warmed.len() + self.reverted_warmings
    }

    /// Lets each cell be added to `reads` once more, so that the reads from here on are complete.
    #[inline]
    pub fn begin_scope(&mut self) {
        self.scope += 1;
    }

    /// Makes the cells in `warmed[from..]` cold again, as a revert does (EIP-2929).
    pub fn revert_warmed(&mut self, from: usize) {
        self.reverted_warmings += self.warmed.len() - from;
        for id in self.warmed.drain(from..) {
            self.cells[id.0 as usize].warm = 0;
        }
        self.begin_scope();
    }

    #[inline]
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.journal.len())
    }

    pub fn checkpoint_revert(&mut self, checkpoint: Checkpoint) {
        for (id, old) in self.journal.drain(checkpoint.0..).rev() {
            let cell = &mut self.cells[id.0 as usize];
            cell.value = old;
            self.dirty_watchers |= cell.watchers;
        }
    }

    /// Each write since `checkpoint`, with the value that it replaced.
    pub fn journal_since(&self, checkpoint: Checkpoint) -> &[(CellId, U256)] {
        &self.journal[checkpoint.0..]
    }

    /// Makes the present state the base state, to which `Checkpoint::default()` reverts.
    pub fn freeze(&mut self) {
        self.journal.clear();
        self.transaction_start = Checkpoint(0);
        self.base = (self.cells.len(), self.accounts.len());
        self.accounts.iter_mut().for_each(|account| account.last_frozen_slot = account.last_slot);
    }

    /// The number of cells added since `freeze`.
    pub fn growth(&self) -> usize {
        self.cells.len() - self.base.0
    }

    /// Drops the cells added since `freeze`, whose ids become invalid. The journal must be empty.
    pub fn compact(&mut self) {
        debug_assert!(self.journal.is_empty());
        self.truncate(self.base);
    }

    /// Drops the cells that this transaction added. Its writes must have been undone.
    pub fn drop_cells_of_transaction(&mut self) {
        debug_assert_eq!(self.checkpoint(), self.transaction_start);
        self.truncate(self.transaction_base);
    }

    fn truncate(&mut self, (cells, accounts): (usize, usize)) {
        for cell in self.cells.drain(cells..).rev() {
            if matches!(cell.kind, CellKind::Storage | CellKind::Transient) {
                self.slot_ids.remove(&(cell.owner, cell.kind, cell.key));
                self.accounts[cell.owner.0 as usize].last_slot = cell.previous;
            }
        }
        for account in self.accounts.drain(accounts..) {
            self.account_ids.remove(&account.address);
        }
        if let Some(fork_db) = &mut self.fork_db {
            fork_db.compact(accounts);
        }
        self.recent.fill(CellId(0));
        self.reads.retain(|cell| (cell.0 as usize) < cells);
        self.warmed.clear();
    }
}
