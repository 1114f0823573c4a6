//! State that comes from a remote chain, at one pinned block.

mod cache;
mod client;
mod knowledge;
mod pin;
mod realms;
mod remote;
mod reply;
mod switch;
mod trie;

use alloy_primitives::Address;
use anyhow::Result;

use super::Chain;

pub(super) use client::Failure;
pub(super) use realms::{ForkDb, ForkId};
pub(super) use remote::Remote;
pub(super) use switch::Forks;

impl Chain {
    /// Makes an account the same on every fork, as `vm.makePersistent` does.
    pub fn make_persistent(&mut self, address: Address) {
        self.machine.load_cheat_state();
        self.machine.make_persistent(address);
        self.machine.save_cheats(true);
    }

    /// Whether any of its state comes from a remote chain.
    pub fn is_forked(&self) -> bool {
        self.machine.store.realms.is_some()
    }

    /// Fails if something that was read since the last call could not be fetched.
    pub fn check_fetches(&mut self) -> Result<()> {
        self.machine.take_fetch_failure().map_or(Ok(()), Err)
    }
}
