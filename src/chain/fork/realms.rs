//! Gives cells their first values from a remote chain.
//!
//! An address has an account of its own on each fork, so a cell's first value never depends on
//! local state, and switching forks only changes which account an address leads to.
//!
//! After a failed fetch the running code gets a stand-in that no lookup will find again, and the
//! failure waits here until it has ended a transaction.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use alloy_primitives::map::{AddressMap, HashMap};
use alloy_primitives::{Address, Bytes, U256};

use super::cache::Question;
use super::{Failure, Remote};
use crate::chain::exec::machine::Machine;
use crate::chain::state::store::{AccountId, CellId, CellKind, JournaledState};

/// A fork that cheatcodes made, with its id. The default is the chain that the run started on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(in crate::chain) struct ForkId(pub(super) Option<(usize, &'static Remote)>);

/// Where addresses lead.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct View {
    pub active: ForkId,
    /// The persistent accounts, each with the realm that holds it.
    pub homes: Arc<BTreeMap<Address, ForkId>>,
}

impl View {
    pub fn realm_of(&self, address: Address) -> ForkId {
        self.homes.get(&address).copied().unwrap_or(self.active)
    }
}

#[derive(Clone, Copy, Default)]
struct Origin {
    realm: ForkId,
    /// The hash of the account's remote code, or zero.
    code: U256,
    /// The remote account has code or a nonce. No other account can have storage, so a contract that
    /// was deployed locally costs no requests.
    has_storage: bool,
}

/// What a store needs once it has met a fork. Its own table of addresses then only caches `view`.
pub(in crate::chain) struct ForkDb {
    start: Option<&'static Remote>,
    view: View,
    accounts: HashMap<(ForkId, Address), AccountId>,
    /// The accounts that all realms share, and whether each still lacks its remote balance.
    builtins: AddressMap<(AccountId, bool)>,
    /// By account.
    origins: Vec<Origin>,
    pub failure: Option<Failure>,
    interrupt: Arc<AtomicBool>,
}

impl ForkDb {
    fn remote(&self, realm: ForkId) -> Option<&'static Remote> {
        realm.0.map(|(_, remote)| remote).or(self.start)
    }

    fn origin(&self, account: AccountId) -> Origin {
        self.origins.get(account.0 as usize).copied().unwrap_or_default()
    }

    /// While a failure waits only the cache answers, since the transaction is lost anyway.
    fn ask<T>(&mut self, ask: impl FnOnce(&AtomicBool) -> Result<T, Failure>) -> Option<T> {
        if self.failure.is_some() {
            return ask(&AtomicBool::new(true)).ok();
        }
        ask(&self.interrupt).map_err(|failure| self.failure = Some(failure)).ok()
    }

    /// Forgets the accounts from number `kept` on.
    pub fn compact(&mut self, kept: usize) {
        self.accounts.retain(|_, account| (account.0 as usize) < kept);
        self.origins.truncate(kept);
    }
}

impl JournaledState {
    fn forked(&mut self) -> &mut ForkDb {
        self.realms.as_mut().expect("the store has met a fork")
    }

    /// The account that an address leads to now.
    pub fn account_in_view(&mut self, address: Address) -> AccountId {
        let realm = self.forked().view.realm_of(address);
        let account = self.account_in(realm, address);
        if !self.fetch_failed() {
            self.account_ids.insert(address, account);
        }
        account
    }

    /// An address's account in one realm.
    pub fn account_in(&mut self, realm: ForkId, address: Address) -> AccountId {
        let Some(realms) = self.realms.as_deref_mut() else { return self.account(address) };
        if let Some(&(account, lacks_balance)) = realms.builtins.get(&address) {
            if let Some(remote) = realms.start.filter(|_| lacks_balance)
                && let Some(wei) = realms.ask(|it| remote.answer(Question::Balance(address), it))
            {
                realms.builtins.insert(address, (account, false));
                self.set_first_value(account, CellKind::Balance, wei);
            }
            return account;
        }
        if let Some(&account) = realms.accounts.get(&(realm, address)) {
            return account;
        }
        let fields = match realms.remote(realm) {
            Some(remote) => realms.ask(|interrupt| remote.account(address, interrupt)),
            None => Some([U256::ZERO; 3]),
        };
        let account = self.push_account(address);
        let Some([balance, nonce, code]) = fields else { return account };
        self.set_first_value(account, CellKind::Balance, balance);
        self.set_first_value(account, CellKind::Nonce, nonce);
        self.set_first_value(account, CellKind::Code, code);
        let realms = self.forked();
        realms.accounts.insert((realm, address), account);
        realms.origins.resize(account.0 as usize, Origin::default());
        realms.origins.push(Origin { realm, code, has_storage: !(code | nonce).is_zero() });
        account
    }

    /// A storage slot's first value; `None` if that could not be fetched.
    #[inline]
    pub fn first_value(&mut self, owner: AccountId, key: U256) -> Option<U256> {
        if !self.realms.as_ref().is_some_and(|realms| realms.origin(owner).has_storage) {
            return Some(U256::ZERO);
        }
        let (question, realms) = (Question::Slot(self.address(owner), key), self.forked());
        let remote = realms.remote(realms.origin(owner).realm)?;
        realms.ask(|interrupt| remote.answer(question, interrupt))
    }

    fn set_first_value(&mut self, account: AccountId, kind: CellKind, value: U256) {
        let cell = self.field(account, kind);
        self.cells[cell.0 as usize].value = value;
    }

    pub fn realm_of(&self, cell: CellId) -> ForkId {
        let owner = self.cell(cell).owner;
        self.realms.as_ref().map(|realms| realms.origin(owner).realm).unwrap_or_default()
    }

    /// The configured fork.
    pub fn start_remote(&self) -> Option<&'static Remote> {
        self.realms.as_ref()?.start
    }

    /// The remote behind the active fork.
    pub fn active_remote(&self) -> Option<&'static Remote> {
        self.realms.as_ref().and_then(|realms| realms.remote(realms.view.active))
    }

    pub fn has_remote_code(&self, account: AccountId) -> bool {
        self.realms.as_ref().is_some_and(|realms| !realms.origin(account).code.is_zero())
    }

    /// The code that an account has on its remote chain.
    pub fn remote_code(&self, account: AccountId) -> Bytes {
        let realms = self.realms.as_ref().expect("only fetched code is not added when it is set");
        let origin = realms.origin(account);
        realms.remote(origin.realm).expect("the code came from there").code(&origin.code)
    }

    /// The hash of a block of the active fork's past; zero if it could not be fetched.
    pub fn remote_block_hash(&mut self, number: u64) -> Option<U256> {
        let remote = self.active_remote().filter(|remote| remote.block().number >= number)?;
        let ask = |interrupt: &_| remote.answer(Question::BlockHash(number), interrupt);
        Some(self.forked().ask(ask).unwrap_or_default())
    }

    /// Whether the running code may have been given a stand-in.
    #[inline]
    pub fn fetch_failed(&self) -> bool {
        self.realms.as_ref().is_some_and(|realms| realms.failure.is_some())
    }
}

impl Machine {
    /// Prepares the store for forks. With a `start`, it must hold only the built-in accounts.
    pub fn meet_forks(&mut self, start: Option<&'static Remote>) -> &mut ForkDb {
        let (mut accounts, mut builtins) = (HashMap::default(), AddressMap::default());
        for (address, account) in std::mem::take(&mut self.store.account_ids) {
            if self.builtin(account).is_some() {
                builtins.insert(address, (account, true));
            } else {
                accounts.insert((ForkId::default(), address), account);
            }
        }
        self.store.realms.insert(Box::new(ForkDb {
            start,
            view: View::default(),
            accounts,
            builtins,
            origins: Vec::new(),
            failure: None,
            interrupt: self.interrupt.clone(),
        }))
    }

    /// Makes addresses lead where the working cheatcode state says.
    #[inline]
    pub fn follow_forks(&mut self) {
        let view = &self.cheats.state().forks.view;
        let is_shown = match &self.store.realms {
            Some(realms) => realms.view == *view,
            None => view.active == ForkId::default(),
        };
        if !is_shown {
            self.show(view.clone());
        }
    }

    #[cold]
    fn show(&mut self, view: View) {
        if self.store.realms.is_none() {
            self.meet_forks(None);
        }
        self.store.forked().view = view;
        self.store.account_ids.clear();
        self.call_cache.clear();
    }

    /// Takes the failure that waits, and forgets what was worked out from stand-ins.
    #[inline]
    pub fn take_fetch_failure(&mut self) -> Option<anyhow::Error> {
        let failure = self.store.realms.as_mut()?.failure.take()?;
        self.call_cache.clear();
        Some(failure.into())
    }
}
