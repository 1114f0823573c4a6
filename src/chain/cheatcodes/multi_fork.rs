//! The forks that cheatcodes made, the active one, and the accounts that follow a switch.

use std::collections::BTreeSet;
use std::sync::Arc;

use alloy_primitives::{Address, U256};
use anyhow::anyhow;
use revm::interpreter::InstructionResult;

use super::{CheatContext, CheatResult};
use crate::chain::fork::Remote;
use crate::chain::state::{AccountId, CREATED, CellKind, Env, ForkId, ForkView};

/// The part of the cheatcode state that is about forks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Forks {
    view: ForkView,
    /// By id. A configured fork is added as the first when a cheatcode creates another.
    created: Vec<CreatedFork>,
    /// The local contracts that each fork gets a copy of.
    copied_accounts: Vec<Address>,
    /// The contracts that remote code created.
    remote_created: BTreeSet<Address>,
    /// The accounts that were passed to `allowCheatcodes`.
    pub(super) allowed: BTreeSet<Address>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct CreatedFork {
    id: ForkId,
    remote: &'static Remote,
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

    /// Adds a fork and returns its id.
    pub fn create_fork(&mut self, remote: &'static Remote) -> usize {
        let start = self.store.start_remote();
        let created = &mut self.edit_forks().created;
        if let Some(remote) = start.filter(|_| created.is_empty()) {
            created.push(CreatedFork { id: ForkId::default(), remote, clock: None });
        }
        let id = ForkId(Some((created.len(), remote)));
        created.push(CreatedFork { id, remote, clock: None });
        created.len() - 1
    }

    /// Makes `price` the gas price of all later transactions, as `txGasPrice` does.
    pub fn keep_gas_price(&mut self, price: U256) {
        self.cheats.edit().gas_price = Some(price);
        self.commit_state();
    }

    pub fn active_fork(&self) -> Option<usize> {
        self.forks().view.active.0.map(|(id, _)| id).or(self.store.start_remote().map(|_| 0))
    }

    /// Makes the fork with this `number` active, and returns that number.
    pub(super) fn select_fork(&mut self, number: U256) -> CheatResult<U256> {
        let (id, left) = (number.saturating_to(), self.active_fork());
        if left == Some(id) {
            return Ok(number);
        }
        let fork = *self.forks().created.get(id).ok_or_else(|| format!("there is no fork {id}"))?;
        match left {
            Some(left) => {
                let clock = CLOCK.map(|field| self.store.read(field.cell()));
                self.edit_forks().created[left].clock = Some(clock);
            }
            None => self.leave_local_chain(),
        }
        self.edit_forks().view.active = fork.id;
        self.sync_fork_view();
        let clock = fork.clock.into_iter().flat_map(|clock| CLOCK.into_iter().zip(clock));
        let block = fork.remote.block(self.settings.fork_chain_id);
        for (field, value) in Env::fields_of(&block).into_iter().chain(clock) {
            self.write_unrevertible(field.cell(), value);
        }
        if fork.clock.is_none() {
            for address in self.forks().copied_accounts.clone() {
                let copy = self.store.account_in(fork.id, address);
                self.store.note_deployment(copy);
                self.copy_account(address, ForkId::default(), fork.id);
            }
        }
        Ok(number)
    }

    /// Runs when the first fork is selected. As in forge, the contracts that this transaction has
    /// created are copied to every fork. One whose code is still running cannot be copied, and
    /// becomes persistent instead.
    fn leave_local_chain(&mut self) {
        self.make_persistent(self.store.address(self.frame.account));
        for cell in self.store.transient.clone() {
            let cell = self.store.cell(cell);
            if cell.kind != CellKind::AccountStatus || !cell.value.bit(CREATED) {
                continue;
            }
            let address = self.store.address(cell.owner);
            if self.tx.created.contains(&address) {
                self.edit_forks().copied_accounts.push(address);
            } else {
                self.make_persistent(address);
            }
        }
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
