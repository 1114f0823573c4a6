//! The flat state: everything that a call can read is a cell holding one word.
//!
//! Balances, code hashes, block fields and storage share one table and one undo log, so reverts,
//! resets, snapshots and the memos' read sets need no case per kind of state.

use std::hash::BuildHasher;

use alloy_primitives::map::{AddressMap, HashMap};
use alloy_primitives::{Address, U256};

use crate::chain::fork::{ForkDb, ForkId};
use crate::config::Block;

/// A cell's place in the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CellId(pub u32);

/// An account's place in the table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct AccountId(pub u32);

/// What a cell holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum CellKind {
    /// An account's wei.
    Balance,
    /// An account's nonce.
    Nonce,
    /// The hash of an account's code; zero without code.
    Code,
    /// Whether this transaction created or destroyed the account.
    AccountStatus,
    /// A storage slot.
    Storage,
    /// A transient storage slot.
    Transient,
    /// A field of the block or transaction.
    Env,
}

/// The fields of the block and transaction. Each is the id of its cell.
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
    /// The version of the lasting cheatcode state.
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

/// A cell's name, the same on every chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// The account; zero for a block field.
    pub address: Address,
    /// What is stored.
    pub kind: CellKind,
    /// The slot, or the number of the block field.
    pub key: U256,
}

impl Location {
    /// A hash that is the same in every run.
    pub fn fingerprint(&self) -> u64 {
        foldhash::quality::FixedState::default().hash_one(self)
    }
}

#[derive(Clone, Debug)]
#[repr(C)]
pub(crate) struct Cell {
    pub key: U256,
    pub owner: AccountId,
    pub kind: CellKind,
    /// The last scope that listed it as read. In that scope it is also warm.
    pub seen: u64,
    pub value: U256,
    /// It is warm while this is at least the transaction's number.
    warm: u64,
    /// A bit for each watched call that has read it.
    watchers: u64,
    /// Its first entry in the undo log in this transaction, if that entry is still its own.
    first_write: u32,
    /// The owner's previous storage cell.
    previous: Option<CellId>,
}

#[derive(Clone, Debug)]
struct Account {
    address: Address,
    /// The first of its `Balance`, `Nonce`, `Code` and `AccountStatus` cells.
    fields: CellId,
    last_slot: Option<CellId>,
    /// What `last_slot` was at `freeze`.
    last_frozen_slot: Option<CellId>,
}

impl Account {
    fn new(address: Address, fields: CellId) -> Self {
        Self { address, fields, last_slot: None, last_frozen_slot: None }
    }
}

/// A point in the undo log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark(usize);

const RECENT_BITS: u32 = 13;

/// `==` compares through memory, which stalls on a word that was just written limb by limb.
#[inline(always)]
fn is_same(a: &U256, b: &U256) -> bool {
    a.as_limbs().iter().zip(b.as_limbs()).all(|(a, b)| a == b)
}

pub(crate) struct JournaledState {
    pub cells: Vec<Cell>,
    accounts: Vec<Account>,
    pub account_ids: AddressMap<AccountId>,
    slot_ids: HashMap<(AccountId, CellKind, U256), CellId>,
    /// A direct-mapped cache in front of `slot_ids`.
    pub recent: Box<[CellId; 1 << RECENT_BITS]>,
    undo: Vec<(CellId, U256)>,
    /// The numbers of cells and accounts that `compact` keeps.
    base: (usize, usize),
    transaction: u64,
    transaction_start: Mark,
    /// The numbers of cells and accounts, and the scope, with which this transaction began.
    transaction_base: (usize, usize),
    first_scope: u64,
    pub scope: u64,
    /// What this transaction read, with repeats between scopes.
    pub reads: Vec<CellId>,
    /// What this transaction made warm, in order.
    pub warmed: Vec<CellId>,
    /// How many cells have left `warmed` because their frame reverted.
    cooled: usize,
    /// The watcher bits of the cells that changed since this was last taken.
    pub disturbed: u64,
    /// The source of first values other than zero, once there has been a fork.
    pub realms: Option<Box<ForkDb>>,
}

impl JournaledState {
    pub fn new() -> Self {
        let mut store = Self {
            cells: Vec::new(),
            accounts: vec![Account::new(Address::ZERO, CellId(0))],
            account_ids: AddressMap::default(),
            slot_ids: HashMap::default(),
            recent: Box::new([CellId(0); 1 << RECENT_BITS]),
            undo: Vec::new(),
            base: (0, 0),
            transaction: 1,
            transaction_start: Mark(0),
            transaction_base: (0, 0),
            first_scope: 1,
            scope: 1,
            reads: Vec::new(),
            warmed: Vec::new(),
            cooled: 0,
            disturbed: 0,
            realms: None,
        };
        for field in 0..Env::COUNT {
            store.push_cell(AccountId(0), CellKind::Env, U256::from(field));
        }
        store
    }

    fn push_cell(&mut self, owner: AccountId, kind: CellKind, key: U256) -> CellId {
        self.cells.push(Cell {
            key,
            owner,
            kind,
            seen: 0,
            value: U256::ZERO,
            warm: 0,
            watchers: 0,
            first_write: 0,
            previous: None,
        });
        CellId(self.cells.len() as u32 - 1)
    }

    #[inline]
    pub fn account(&mut self, address: Address) -> AccountId {
        match self.account_ids.get(&address) {
            Some(&id) => id,
            None => self.add_account(address),
        }
    }

    #[cold]
    fn add_account(&mut self, address: Address) -> AccountId {
        if self.realms.is_some() {
            return self.account_in_view(address);
        }
        let id = self.push_account(address);
        self.account_ids.insert(address, id);
        id
    }

    /// Adds an empty account, to which no address leads yet.
    pub fn push_account(&mut self, address: Address) -> AccountId {
        let id = AccountId(self.accounts.len() as u32);
        let fields = self.push_cell(id, CellKind::Balance, U256::ZERO);
        for kind in [CellKind::Nonce, CellKind::Code, CellKind::AccountStatus] {
            self.push_cell(id, kind, U256::ZERO);
        }
        self.accounts.push(Account::new(address, fields));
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
        let first =
            if kind == CellKind::Storage { self.first_value(owner, key) } else { Some(U256::ZERO) };
        // The stand-in for a slot that could not be fetched is of a kind that no lookup matches.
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

    /// The cell at a location in `realm`, or else wherever its address leads now.
    pub fn locate(&mut self, location: &Location, realm: Option<ForkId>) -> CellId {
        if location.kind == CellKind::Env {
            return CellId(location.key.to());
        }
        let account = match realm {
            Some(realm) => self.account_in(realm, location.address),
            None => self.account(location.address),
        };
        match location.kind {
            CellKind::Storage | CellKind::Transient => {
                self.slot(account, location.kind, &location.key)
            }
            kind => self.field(account, kind),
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

    /// Lists a cell as read and makes it warm. Returns whether it was cold.
    #[inline]
    pub fn touch(&mut self, id: CellId) -> bool {
        let cell = &mut self.cells[id.0 as usize];
        if cell.seen == self.scope {
            return false;
        }
        cell.seen = self.scope;
        self.reads.push(id);
        let cold = cell.warm < self.transaction;
        if cold {
            cell.warm = self.transaction;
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
            self.cells[id.0 as usize].first_write = self.undo.len() as u32;
        }
        let cell = &mut self.cells[id.0 as usize];
        self.disturbed |= cell.watchers;
        self.undo.push((id, std::mem::replace(&mut cell.value, value)));
    }

    /// Clears the storage of an account at which a contract is being created. As in revm, a slot
    /// that this transaction has already accessed keeps its value, and `SSTORE` is priced as if the
    /// others had been zero when the transaction began.
    pub fn clear_storage(&mut self, account: AccountId) {
        for id in self.filled_slots(account) {
            if self.cell(id).seen < self.first_scope && self.first_write(id).is_none() {
                self.write(id, U256::ZERO);
                self.cells[id.0 as usize].first_write = self.undo.len() as u32;
                self.undo.push((id, U256::ZERO));
            }
        }
    }

    /// The storage cells of a local account that are not zero, perhaps with repeats.
    fn filled_slots(&self, account: AccountId) -> Vec<CellId> {
        let is_filled = |&id: &CellId| {
            let cell = self.cell(id);
            cell.owner == account && cell.kind == CellKind::Storage && !cell.value.is_zero()
        };
        if self.slots(account).nth(self.undo.len()).is_none() {
            return self.slots(account).filter(is_filled).collect();
        }
        // An address that every sequence creates a contract at gathers far more empty cells than
        // the undo log has entries. A filled cell is in that log, or in the starting state.
        let frozen = self.slots_from(self.accounts[account.0 as usize].last_frozen_slot);
        frozen.chain(self.undo.iter().map(|&(id, _)| id)).filter(is_filled).collect()
    }

    /// Sets a field that each transaction brings along, which is not part of the state.
    pub fn set_transaction_field(&mut self, field: Env, value: U256) {
        self.cells[field as usize].value = value;
    }

    #[inline]
    fn first_write(&self, id: CellId) -> Option<U256> {
        let index = self.cell(id).first_write as usize;
        let &(written, old) = self.undo.get(index).filter(|_| index >= self.transaction_start.0)?;
        (written == id).then_some(old)
    }

    /// A cell's value when the transaction began.
    pub fn original(&self, id: CellId) -> U256 {
        self.first_write(id).unwrap_or_else(|| self.peek(id))
    }

    pub fn keep_warm(&mut self, id: CellId) {
        self.cells[id.0 as usize].warm = u64::MAX;
    }

    pub fn add_watchers(&mut self, id: CellId, bits: u64) {
        self.cells[id.0 as usize].watchers |= bits;
    }

    pub fn begin_transaction(&mut self) {
        self.transaction += 1;
        self.transaction_start = self.mark();
        self.reads.clear();
        self.warmed.clear();
        self.begin_scope();
        self.transaction_base = (self.cells.len(), self.accounts.len());
        (self.first_scope, self.cooled) = (self.scope, 0);
    }

    /// How often this transaction has made a cell warm, in reverted frames too.
    #[inline]
    pub fn cold_accesses(&self) -> usize {
        self.warmed.len() + self.cooled
    }

    /// From here on, each cell that is read is listed once more.
    #[inline]
    pub fn begin_scope(&mut self) {
        self.scope += 1;
    }

    /// Makes the cells from `warmed[from..]` cold again.
    pub fn cool(&mut self, from: usize) {
        self.cooled += self.warmed.len() - from;
        for id in self.warmed.drain(from..) {
            self.cells[id.0 as usize].warm = 0;
        }
        self.begin_scope();
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        Mark(self.undo.len())
    }

    pub fn rewind(&mut self, mark: Mark) {
        for (id, old) in self.undo.drain(mark.0..).rev() {
            let cell = &mut self.cells[id.0 as usize];
            cell.value = old;
            self.disturbed |= cell.watchers;
        }
    }

    /// Each write since `mark`, with the value that it replaced.
    pub fn log_since(&self, mark: Mark) -> &[(CellId, U256)] {
        &self.undo[mark.0..]
    }

    /// Makes the present state the one that `Mark::default()` names.
    pub fn freeze(&mut self) {
        self.undo.clear();
        self.transaction_start = Mark(0);
        self.base = (self.cells.len(), self.accounts.len());
        self.accounts.iter_mut().for_each(|account| account.last_frozen_slot = account.last_slot);
    }

    /// The number of cells added since `freeze`.
    pub fn growth(&self) -> usize {
        self.cells.len() - self.base.0
    }

    /// Drops the cells added since `freeze`, whose ids become void. The log must be empty.
    pub fn compact(&mut self) {
        debug_assert!(self.undo.is_empty());
        self.truncate(self.base);
    }

    /// Drops the cells that this transaction added. Its writes must have been undone.
    pub fn drop_cells_of_transaction(&mut self) {
        debug_assert_eq!(self.mark(), self.transaction_start);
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
        if let Some(realms) = &mut self.realms {
            realms.compact(accounts);
        }
        self.recent.fill(CellId(0));
        self.reads.retain(|cell| (cell.0 as usize) < cells);
        self.warmed.clear();
    }
}
