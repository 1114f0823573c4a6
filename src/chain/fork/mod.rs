//! State that comes from a remote chain, at one pinned block.

mod cache;
mod client;
mod knowledge;
mod pin;
mod realms;
mod remote;
mod reply;
mod trie;

use anyhow::Result;

use super::Chain;

pub(super) use client::Failure;
pub(super) use realms::{Realm, Realms};
pub(super) use remote::Remote;

impl Chain {
    /// How many remote accounts and slots this chain has loaded, from the cache or not. It follows
    /// from the calls alone, so a choice that depends on it repeats with the seed.
    pub fn remote_loads(&self) -> u64 {
        self.machine.store.realms.as_ref().map_or(0, |realms| realms.loaded)
    }

    /// Fails if something that was read since the last call could not be fetched.
    pub fn check_fetches(&mut self) -> Result<()> {
        self.machine.take_fetch_failure().map_or(Ok(()), Err)
    }
}
