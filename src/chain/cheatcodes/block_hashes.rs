//! `setBlockhash`, and the hashes of earlier blocks.

use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_primitives::{B256, U256, keccak256};

use super::block::within_64_bits;
use super::{CheatContext, CheatcodeTable, Stateful, require};
use crate::chain::state::Env;

/// The hashes that were set, by fork and block number.
pub(super) type BlockHashes = BTreeMap<(Option<usize>, u64), B256>;

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Stateful, "setBlockhash", |cx, (number, hash): (U256, B256)| {
        let number: u64 = within_64_bits(number, "blockNumber")?.to();
        require(
            cx.store.read(Env::Number.cell()) >= number,
            "block number must be less than or equal to the current block number",
        )?;
        let fork = cx.active_fork();
        cx.cheats.per_tx.growth += cx.cheats.state().block_hashes.len();
        Arc::make_mut(&mut cx.cheats.edit().block_hashes).insert((fork, number), hash);
        Ok(())
    });
}

impl CheatContext<'_> {
    /// The hash that `setBlockhash` gave to a block.
    pub fn chosen_block_hash(&mut self, number: u64) -> Option<B256> {
        // No cell holds these hashes.
        self.call_cache.mark_uncacheable();
        self.cheats.state().block_hashes.get(&(self.active_fork(), number)).copied()
    }

    /// The hash that was set, a fork's real hash, or the made-up one that forge and Echidna use.
    pub fn block_hash(&mut self, number: u64) -> B256 {
        let set = self.chosen_block_hash(number);
        let known = set.or_else(|| self.store.remote_block_hash(number).map(B256::from));
        known.unwrap_or_else(|| keccak256(number.to_string()))
    }
}
