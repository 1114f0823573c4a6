//! Cheatcodes that set and get the fields of the block and transaction.

use alloy_primitives::{Address, B256, U256};

use super::{
    CheatContext, CheatResult, CheatcodeTable, Cheats, Pure, Stateful, overloads, require,
};
use crate::chain::state::{CellId, CellStore, Env};
use crate::config::EvmVersion;

const CLOCK: [Env; 2] = [Env::Timestamp, Env::Number];

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Stateful, "warp", |cx, (timestamp,): (U256,)| set(cx, Env::Timestamp, timestamp));
    table.add(Stateful, "roll", |cx, (number,): (U256,)| set(cx, Env::Number, number));
    table.add(Stateful, "fee", |cx, (base_fee,): (U256,)| {
        set(cx, Env::BaseFee, within_64_bits(base_fee, "base fee")?)
    });
    table.add(Stateful, "chainId", |cx, (id,): (U256,)| {
        set(cx, Env::ChainId, within_64_bits(id, "chain ID")?)
    });
    table.add(Stateful, "coinbase", |cx, (account,): (Address,)| {
        set(cx, Env::Coinbase, account.into_word().into())
    });
    table.add(Stateful, "difficulty", |cx, (value,): (U256,)| {
        let allowed = !merged(cx) || cx.config().rules.difficulty_after_merge;
        require(
            allowed,
            "`difficulty` is not supported after the Paris hard fork, use `prevrandao` instead",
        )?;
        set(cx, Env::Difficulty, value)
    });
    overloads!(table, Stateful, "prevrandao", |cx| {
        (value: B256) => set_prevrandao(cx, value.into()),
        (value: U256) => set_prevrandao(cx, value),
    });
    table.add(Stateful, "txGasPrice", |cx, (price,): (U256,)| {
        cx.cheats.edit().gas_price = Some(within_64_bits(price, "gas price")?);
        cx.store.set_transaction_field(Env::GasPrice, price);
        Ok(())
    });

    for (name, field) in [
        ("getBlockTimestamp", Env::Timestamp),
        ("getBlockNumber", Env::Number),
        ("getChainId", Env::ChainId),
    ] {
        table.add(Pure, name, move |cx, ()| Ok(cx.store.read(field.cell())));
    }
}

fn merged(cx: &CheatContext<'_>) -> bool {
    cx.evm_version() >= EvmVersion::Paris
}

pub(super) fn within_64_bits(value: U256, what: &str) -> CheatResult<U256> {
    if value.bit_len() <= 64 {
        Ok(value)
    } else {
        Err(format!("{what} must be less than 2^64").into())
    }
}

/// `PREVRANDAO` replaced `DIFFICULTY` in Paris (EIP-4399).
fn set_prevrandao(cx: &mut CheatContext<'_>, value: U256) -> CheatResult {
    require(
        merged(cx),
        "`prevrandao` is not supported before the Paris hard fork, use `difficulty` instead",
    )?;
    set(cx, Env::Prevrandao, value)
}

fn set(cx: &mut CheatContext<'_>, field: Env, value: U256) -> CheatResult {
    cx.write_block_field(field.cell(), value);
    Ok(())
}

impl Cheats {
    /// Writes the last transaction's `warp`, `roll` and last `random*` draw to `store` again, after
    /// its revert. Returns whether that changed a cell.
    pub fn keep_clock_and_draws(&self, store: &mut CellStore) -> bool {
        let clock = CLOCK.into_iter().zip(self.per_tx.clock);
        let clock = clock.filter_map(|(field, value)| Some((field.cell(), value?)));
        let mut changed = false;
        for (cell, value) in clock.chain(self.per_tx.last_draw) {
            changed |= value != store.peek(cell);
            store.write(cell, value);
        }
        changed
    }
}

impl CheatContext<'_> {
    /// Sets a field of the block for a cheatcode, and notes it for [`Cheats::keep_clock_and_draws`].
    pub(super) fn write_block_field(&mut self, cell: CellId, value: U256) {
        if let Some(index) = CLOCK.iter().position(|field| field.cell() == cell) {
            self.cheats.per_tx.clock[index] = Some(value);
        }
        self.write_unrevertible(cell, value);
    }
}
