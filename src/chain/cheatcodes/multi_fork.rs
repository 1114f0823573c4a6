//! The forks that cheatcodes made, the active one, and the accounts that follow a switch.

use std::collections::BTreeSet;
use std::sync::Arc;

use alloy_primitives::{Address, U256};
use anyhow::anyhow;
use revm::interpreter::InstructionResult;

use super::{CheatContext, CheatResult, require};
use crate::chain::fork::Remote;
use crate::chain::state::{AccountId, CREATED, CellKind, Env, ForkId, ForkView};

/// The part of the cheatcode state that is about forks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Forks {
    pub(super) view: ForkView,
    /// By id. A configured fork is added as the first when a cheatcode needs the list.
    created: Vec<CreatedFork>,
    /// The local contracts that each fork gets a copy of.
    copied_accounts: Vec<Address>,
    /// The accounts that got their code from remote code or a remote transaction.
    pub(super) remote_created: BTreeSet<Address>,
    /// The accounts that were passed to `allowCheatcodes`.
    pub(super) allowed: BTreeSet<Address>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct CreatedFork {
    id: ForkId,
    remote: &'static Remote,
    /// The block that the fork starts in. For a fork at a transaction, it follows that of `remote`.
    block: &'static Remote,
    /// The fork's block number and timestamp when it was last deselected.
    clock: Option<[U256; 2]>,
}

const CLOCK: [Env; 2] = [Env::Number, Env::Timestamp];

impl CheatContext<'_> {
    fn forks(&self) -> &Forks {
        &self.cheats.state().forks
    }

    pub(super) fn edit_forks(&mut self) -> &mut Forks {
        Arc::make_mut(&mut self.cheats.edit().forks)
    }

    /// Makes the store resolve addresses as the working cheatcode state says.
    #[inline]
    pub(super) fn sync_fork_view(&mut self) {
        let view = &self.cheats.state().forks.view;
        if !self.store.has_view(view) {
            self.store.set_view(view);
            self.call_cache.clear();
        }
    }

    /// The list of forks, with the configured one in it.
    fn edit_created(&mut self) -> &mut Vec<CreatedFork> {
        let start = self.store.start_remote();
        let created = &mut self.edit_forks().created;
        if let Some(remote) = start.filter(|_| created.is_empty()) {
            created.push(CreatedFork { id: ForkId::default(), remote, block: remote, clock: None });
        }
        created
    }

    /// Adds a fork with the state of `remote` and the block fields of `block`, and returns its id.
    pub fn create_fork(&mut self, remote: &'static Remote, block: &'static Remote) -> usize {
        self.persist_caller();
        let created = self.edit_created();
        let id = ForkId::new(created.len(), remote);
        created.push(CreatedFork { id, remote, block, clock: None });
        created.len() - 1
    }

    /// The number and the remote state of the fork with this id, or else of the active fork.
    pub(super) fn fork_or_active(
        &mut self,
        id: Option<U256>,
    ) -> CheatResult<(usize, &'static Remote)> {
        let id = id.or(self.active_fork().map(U256::from)).ok_or("No fork active")?;
        let fork = self.edit_created().get(id.saturating_to::<usize>());
        let fork = fork.ok_or_else(|| format!("Requested fork `{id}` does not exist"))?;
        Ok((id.to(), fork.remote))
    }

    pub(super) fn fork_id(&self, number: usize) -> ForkId {
        self.forks().created[number].id
    }

    /// Makes `price` the gas price of all later transactions, as `txGasPrice` does.
    pub fn keep_gas_price(&mut self, price: U256) {
        self.cheats.edit().gas_price = Some(price);
        self.commit_state();
    }

    pub fn active_fork(&self) -> Option<usize> {
        self.forks()
            .view
            .active
            .0
            .map(|it| it.number as usize)
            .or(self.store.start_remote().map(|_| 0))
    }

    /// Makes the fork with this `number` active, and returns that number.
    pub(super) fn select_fork(&mut self, number: U256) -> CheatResult<U256> {
        require(self.broadcaster().is_none(), "cannot select forks during a broadcast")?;
        let ((id, _), left) = (self.fork_or_active(Some(number))?, self.active_fork());
        self.persist_caller();
        match left {
            Some(left) if left == id => return Ok(number),
            Some(left) => {
                let clock = CLOCK.map(|field| self.store.read(field.cell()));
                self.edit_forks().created[left].clock = Some(clock);
            }
            // As in forge, the contracts that this transaction has created are copied to every fork.
            None => self.edit_forks().copied_accounts = self.contracts_to_copy(),
        }
        self.enter_fork(id, &[]);
        Ok(number)
    }

    /// Replaces a fork's state and block, as [`Self::create_fork`] sets them. As in forge, the active
    /// fork keeps the contracts that this transaction has created, and loses all other writes.
    pub(super) fn roll_fork(
        &mut self,
        number: usize,
        remote: &'static Remote,
        block: &'static Remote,
    ) {
        self.persist_caller();
        let old = self.fork_id(number);
        let id = old.rolled(remote);
        self.edit_forks().created[number] = CreatedFork { id, remote, block, clock: None };
        if self.active_fork() == Some(number) {
            let kept = self.contracts_to_copy();
            self.enter_fork(number, &kept);
        }
    }

    /// Makes a fork active. If it never was, it gets the `kept` contracts from the fork that is
    /// left, and the contracts that every fork gets.
    fn enter_fork(&mut self, number: usize, kept: &[Address]) {
        let fork = self.forks().created[number];
        let left = std::mem::replace(&mut self.edit_forks().view.active, fork.id);
        self.sync_fork_view();
        let clock = fork.clock.into_iter().flat_map(|clock| CLOCK.into_iter().zip(clock));
        let block = fork.block.block(self.settings.fork_chain_id);
        for (field, value) in Env::fields_of(&block).into_iter().chain(clock) {
            self.write_unrevertible(field.cell(), value);
        }
        if fork.clock.is_some() {
            return;
        }
        let local = self.forks().copied_accounts.clone();
        let local = local.iter().filter(|it| !kept.contains(it)).map(|&it| (it, ForkId::default()));
        for (address, from) in local.chain(kept.iter().map(|&it| (it, left))) {
            let [original, copy] = [from, fork.id].map(|it| self.store.account_in(it, address));
            self.store.note_deployment(copy);
            self.copy_account(address, from, fork.id);
            if self.store.read_field(original, CellKind::AccountStatus).bit(CREATED) {
                self.store.set_status(copy, CREATED);
            }
        }
    }

    /// As in forge, a contract that creates, selects or rolls a fork becomes persistent.
    fn persist_caller(&mut self) {
        if self.frame.depth > 0 {
            self.make_persistent(self.store.address(self.frame.account));
        }
    }

    /// The contracts that this transaction has created on the active fork. One whose constructor is
    /// still running cannot be copied, and becomes persistent instead.
    fn contracts_to_copy(&mut self) -> Vec<Address> {
        let mut finished = Vec::new();
        for id in self.store.transient.clone() {
            let cell = self.store.cell(id);
            if cell.kind != CellKind::AccountStatus
                || !cell.value.bit(CREATED)
                || self.store.fork_of(id) != self.forks().view.active
            {
                continue;
            }
            let address = self.store.address(cell.owner);
            if self.tx.created.contains(&address) {
                finished.push(address);
            } else {
                self.make_persistent(address);
            }
        }
        finished
    }

    /// Copies an account's fields, and the slots that were changed.
    fn copy_account(&mut self, address: Address, from: ForkId, to: ForkId) {
        let from = self.store.account_in(from, address);
        let to = self.store.account_in(to, address);
        // Fetched code must be in the code table, since the copy cannot fetch it from its own fork.
        self.codes.code_of(self.store, from);
        for kind in [CellKind::Balance, CellKind::Nonce, CellKind::Code] {
            let value = self.store.read_field(from, kind);
            self.write_unrevertible(self.store.field(to, kind), value);
        }
        // No cell records which slots were changed, so the read set cannot cover this copy.
        self.tx.volatile = true;
        for slot in self.store.slots(from).collect::<Vec<_>>() {
            let (cell, value) = (self.store.location(slot), self.store.peek(slot));
            if cell.kind == CellKind::Storage
                && self.store.initial_value(from, cell.key) != Some(value)
            {
                let copy = self.store.slot(to, CellKind::Storage, &cell.key);
                self.write_unrevertible(copy, value);
            }
        }
    }

    pub fn is_persistent(&self, address: Address) -> bool {
        self.forks().view.persistent_accounts.contains_key(&address)
    }

    pub fn make_persistent(&mut self, address: Address) {
        if !self.is_persistent(address) {
            let view = &mut self.edit_forks().view;
            Arc::make_mut(&mut view.persistent_accounts).insert(address, view.active);
            self.sync_fork_view();
        }
    }

    /// The active fork keeps the account as it is now.
    pub fn revoke_persistent(&mut self, address: Address) {
        let view = &mut self.edit_forks().view;
        let active = view.active;
        let holder = Arc::make_mut(&mut view.persistent_accounts).remove(&address);
        if let Some(holder) = holder.filter(|holder| *holder != active) {
            self.copy_account(address, holder, active);
        }
        self.sync_fork_view();
    }

    /// Whether the running frame may call cheatcodes. Code from a remote chain, and whatever it
    /// creates, needs permission, or it could read the user's files and variables.
    #[inline]
    pub fn may_cheat(&mut self) -> bool {
        if self.store.fork_db.is_none() {
            return true;
        }
        let (account, address) = (self.frame.account, self.store.address(self.frame.account));
        if !self.store.has_remote_code(account) && !self.forks().remote_created.contains(&address) {
            return true;
        }
        self.call_cache.mark_uncacheable();
        self.forks().allowed.contains(&address)
    }

    /// Checks a creation on a fork. The new contract inherits its creator's ban on cheatcodes.
    pub fn create_on_fork(&mut self, account: AccountId) -> Result<(), InstructionResult> {
        let address = self.store.address(account);
        if !self.store.note_deployment(account) {
            return Err(self.tx.fail(anyhow!(
                "creating a contract at {address} is not supported, since the storage that the \
                 fork has there cannot be wiped; exclude the function that does it"
            )));
        }
        if !self.may_cheat() {
            self.edit_forks().remote_created.insert(address);
        }
        Ok(())
    }
}
