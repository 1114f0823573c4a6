//! Gives cells their initial values from remote chains.
//!
//! An address has a separate account on each fork. So a cell's initial value never depends on local
//! state, and switching forks only changes which account an address resolves to.
//!
//! After a failed fetch the running code gets a placeholder cell that no later lookup finds. The
//! error stays pending here until it has ended a transaction.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use alloy_primitives::map::{AddressMap, HashMap};
use alloy_primitives::{Address, Bytes, U256};

use super::store::{AccountId, CellId, CellKind, CellStore};
use crate::chain::fork::{FetchError, FetchResult, Remote, RpcQuery};

/// Names the accounts of a fork that a cheatcode created or rolled. The default stands for the chain
/// that the run started on, which may itself be a configured fork.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct ForkId(pub Option<RolledFork>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RolledFork {
    /// The id that cheatcodes use.
    pub number: u32,
    /// How often the fork has been rolled. Each roll starts with new accounts, even at the same block.
    pub rolls: u32,
    pub remote: &'static Remote,
}

impl ForkId {
    pub fn new(number: usize, remote: &'static Remote) -> Self {
        Self(Some(RolledFork { number: number as u32, rolls: 0, remote }))
    }

    /// The same fork after a roll to `remote`.
    pub fn rolled(self, remote: &'static Remote) -> Self {
        let (number, rolls) = self.0.map_or((0, 0), |fork| (fork.number, fork.rolls));
        Self(Some(RolledFork { number, rolls: rolls + 1, remote }))
    }
}

/// Decides on which fork each address resolves.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ForkView {
    pub active: ForkId,
    /// The persistent accounts, each with the fork that holds it.
    pub persistent_accounts: Arc<BTreeMap<Address, ForkId>>,
}

/// Where an account was fetched from, and what else can be fetched of it.
#[derive(Clone, Copy, Default)]
struct RemoteAccount {
    fork: ForkId,
    /// The hash of the account's remote code, or zero.
    code: U256,
    /// The account's slots are fetched. That ends once a contract is deployed at its address.
    has_storage: bool,
}

/// The accounts of all forks. While it exists, the store's own address map only caches `view`.
#[derive(Default)]
pub(crate) struct ForkDb {
    /// The configured fork.
    start: Option<&'static Remote>,
    view: ForkView,
    accounts: HashMap<(ForkId, Address), AccountId>,
    /// The builtins, which all forks share, and whether each still lacks its remote balance.
    builtins: AddressMap<(AccountId, bool)>,
    /// By account id.
    remote_accounts: Vec<RemoteAccount>,
    pub error: Option<FetchError>,
    interrupt: Arc<AtomicBool>,
}

impl ForkDb {
    fn remote(&self, fork: ForkId) -> Option<&'static Remote> {
        fork.0.map(|fork| fork.remote).or(self.start)
    }

    fn remote_account(&self, account: AccountId) -> RemoteAccount {
        self.remote_accounts.get(account.0 as usize).copied().unwrap_or_default()
    }

    /// While an error is pending only cached values are returned, since the transaction is lost.
    fn fetch<T>(&mut self, fetch: impl FnOnce(&AtomicBool) -> FetchResult<T>) -> Option<T> {
        if self.error.is_some() {
            return fetch(&AtomicBool::new(true)).ok();
        }
        fetch(&self.interrupt).map_err(|error| self.error = Some(error)).ok()
    }

    /// Forgets the accounts with ids from `kept` on.
    pub fn compact(&mut self, kept: usize) {
        self.accounts.retain(|_, account| (account.0 as usize) < kept);
        self.remote_accounts.truncate(kept);
    }
}

impl CellStore {
    fn forked(&mut self) -> &mut ForkDb {
        self.fork_db.as_mut().expect("forks are enabled")
    }

    /// The account that an address now resolves to, when the store's address map lacks it.
    #[cold]
    pub(super) fn add_account(&mut self, address: Address) -> AccountId {
        let account = match self.fork_db.as_ref().map(|db| &db.view) {
            Some(ForkView { active, persistent_accounts }) => {
                self.account_in(*persistent_accounts.get(&address).unwrap_or(active), address)
            }
            None => self.push_account(address),
        };
        if !self.fetch_failed() {
            self.account_ids.insert(address, account);
        }
        account
    }

    /// An address's account in one fork.
    pub fn account_in(&mut self, fork: ForkId, address: Address) -> AccountId {
        let Some(db) = self.fork_db.as_deref_mut() else { return self.account(address) };
        if let Some(&(account, lacks_balance)) = db.builtins.get(&address) {
            if let Some(remote) = db.start.filter(|_| lacks_balance)
                && let Some(wei) = db.fetch(|it| remote.answer(RpcQuery::Balance(address), it))
            {
                db.builtins.insert(address, (account, false));
                self.set_initial_value(account, CellKind::Balance, wei);
            }
            return account;
        }
        if let Some(&account) = db.accounts.get(&(fork, address)) {
            return account;
        }
        let fields = match db.remote(fork) {
            Some(remote) => db.fetch(|interrupt| remote.account(address, interrupt)),
            None => Some([U256::ZERO; 3]),
        };
        let account = self.push_account(address);
        let Some([balance, nonce, code]) = fields else { return account };
        self.set_initial_value(account, CellKind::Balance, balance);
        self.set_initial_value(account, CellKind::Nonce, nonce);
        self.set_initial_value(account, CellKind::Code, code);
        let db = self.forked();
        db.accounts.insert((fork, address), account);
        db.remote_accounts.resize(account.0 as usize, RemoteAccount::default());
        let has_storage = db.remote(fork).is_some();
        db.remote_accounts.push(RemoteAccount { fork, code, has_storage });
        account
    }

    /// A storage slot's initial value; `None` if the fetch failed.
    #[inline]
    pub fn initial_value(&mut self, owner: AccountId, key: U256) -> Option<U256> {
        if !self.fork_db.as_ref().is_some_and(|db| db.remote_account(owner).has_storage) {
            return Some(U256::ZERO);
        }
        let (address, db) = (self.address(owner), self.forked());
        let remote = db.remote(db.remote_account(owner).fork)?;
        if remote.has_deployment(address) {
            db.remote_accounts[owner.0 as usize].has_storage = false;
            return Some(U256::ZERO);
        }
        db.fetch(|interrupt| remote.answer(RpcQuery::Slot(address, key), interrupt))
    }

    /// Notes that a contract is deployed at an account, so that its slots cost no requests. Returns
    /// false if the remote account has code or storage, which a deployment cannot wipe.
    pub fn note_deployment(&self, account: AccountId) -> bool {
        let Some(db) = &self.fork_db else { return true };
        let RemoteAccount { fork, code, has_storage } = db.remote_account(account);
        let remote = db.remote(fork).filter(|_| has_storage);
        code.is_zero() && remote.is_none_or(|it| it.note_deployment(self.address(account)))
    }

    fn set_initial_value(&mut self, account: AccountId, kind: CellKind, value: U256) {
        let cell = self.field(account, kind);
        self.cells[cell.0 as usize].value = value;
    }

    pub fn fork_of(&self, cell: CellId) -> ForkId {
        let owner = self.cell(cell).owner;
        self.fork_db.as_ref().map(|db| db.remote_account(owner).fork).unwrap_or_default()
    }

    /// The configured fork.
    pub fn start_remote(&self) -> Option<&'static Remote> {
        self.fork_db.as_ref()?.start
    }

    pub fn has_remote_code(&self, account: AccountId) -> bool {
        self.fork_db.as_ref().is_some_and(|db| !db.remote_account(account).code.is_zero())
    }

    /// The code that an account has on its remote chain.
    pub fn remote_code(&self, account: AccountId) -> Bytes {
        let db = self.fork_db.as_ref().expect("only fetched code is not added when it is set");
        let remote_account = db.remote_account(account);
        db.remote(remote_account.fork).expect("the code was fetched").code(&remote_account.code)
    }

    /// The hash of a block up to the active fork's pinned one; zero if the fetch failed.
    pub fn remote_block_hash(&mut self, number: u64) -> Option<U256> {
        let db = self.fork_db.as_mut()?;
        let remote = db.remote(db.view.active).filter(|remote| remote.number() >= number)?;
        Some(db.fetch(|it| remote.answer(RpcQuery::BlockHash(number), it)).unwrap_or_default())
    }

    /// Whether the running code may have been given a placeholder.
    #[inline]
    pub fn fetch_failed(&self) -> bool {
        self.fork_db.as_ref().is_some_and(|db| db.error.is_some())
    }

    /// Prepares the store for forks. With a `start`, the store must hold only the builtins.
    pub fn enable_forks(&mut self, start: Option<&'static Remote>) -> &mut ForkDb {
        let mut db = ForkDb { start, interrupt: self.interrupt.clone(), ..ForkDb::default() };
        for (address, account) in std::mem::take(&mut self.account_ids) {
            if self.builtin(account).is_some() {
                db.builtins.insert(address, (account, true));
            } else {
                db.accounts.insert((ForkId::default(), address), account);
            }
        }
        self.fork_db.insert(Box::new(db))
    }

    /// Whether addresses already resolve as `view` says.
    #[inline]
    pub fn has_view(&self, view: &ForkView) -> bool {
        self.fork_db.as_ref().map_or(view.active == ForkId::default(), |db| db.view == *view)
    }

    #[cold]
    pub fn set_view(&mut self, view: &ForkView) {
        if self.fork_db.is_none() {
            self.enable_forks(None);
        }
        self.forked().view = view.clone();
        self.account_ids.clear();
    }
}
