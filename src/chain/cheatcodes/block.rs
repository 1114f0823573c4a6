//! The fields of the block and transaction.

use alloy_primitives::{Address, B256, U256};
use alloy_sol_types::sol;
use revm::primitives::hardfork::SpecId;

use super::table::{Answer, Purity, Table, overloads, require};
use crate::chain::Chain;
use crate::chain::exec::machine::Machine;
use crate::chain::state::store::{CellId, Env};

const CLOCK: [Env; 2] = [Env::Timestamp, Env::Number];

sol! {
    function warp(uint256 timestamp);
    function roll(uint256 number);
    function fee(uint256 baseFee);
    function chainId(uint256 id);
    function coinbase(address account);
    function difficulty(uint256 value);
    function txGasPrice(uint256 price);
}

pub(super) fn declare(table: &mut Table) {
    table.add(Purity::Stateful, |cx, call: warpCall| set(cx, Env::Timestamp, call.timestamp));
    table.add(Purity::Stateful, |cx, call: rollCall| set(cx, Env::Number, call.number));
    table.add(Purity::Stateful, |cx, call: feeCall| {
        set(cx, Env::BaseFee, within_64_bits(call.baseFee)?)
    });
    table.add(Purity::Stateful, |cx, call: chainIdCall| {
        set(cx, Env::ChainId, within_64_bits(call.id)?)
    });
    table
        .add(Purity::Stateful, |cx, call: coinbaseCall| set(cx, Env::Coinbase, word(call.account)));
    table.add(Purity::Stateful, |cx, call: difficultyCall| {
        // Medusa accepts it on any chain, where it has no effect.
        let allowed = !merged(cx) || !cx.follows_forge();
        require(allowed, "since Paris, use `prevrandao` instead of `difficulty`")?;
        set(cx, Env::Difficulty, call.value)
    });
    overloads!(table, Purity::Stateful, "prevrandao", |cx| {
        (value: B256) => set_prevrandao(cx, value.into()),
        (value: U256) => set_prevrandao(cx, value),
    });
    table.add(Purity::Stateful, |cx, call: txGasPriceCall| {
        cx.cheats.edit().gas_price = Some(within_64_bits(call.price)?);
        cx.store.set_transaction_field(Env::GasPrice, call.price);
        Ok(())
    });

    for (name, field) in [
        ("getBlockTimestamp", Env::Timestamp),
        ("getBlockNumber", Env::Number),
        ("getChainId", Env::ChainId),
    ] {
        table.overload(Purity::Pure, name, move |cx, ()| Ok(cx.store.read(field.cell())));
    }
}

fn word(address: Address) -> U256 {
    address.into_word().into()
}

fn merged(machine: &Machine) -> bool {
    machine.spec.is_enabled_in(SpecId::MERGE)
}

fn within_64_bits(value: U256) -> Answer<U256> {
    require(value.bit_len() <= 64, "the value must be less than 2^64").map(|()| value)
}

fn set_prevrandao(machine: &mut Machine, value: U256) -> Answer {
    require(merged(machine), "before Paris, use `difficulty` instead of `prevrandao`")?;
    set(machine, Env::Prevrandao, value)
}

fn set(machine: &mut Machine, field: Env, value: U256) -> Answer {
    machine.write_block_field(field.cell(), value);
    Ok(())
}

impl Chain {
    /// After a transaction that reverted, keeps what forge keeps of it: the timestamp and the block
    /// number where `warp` and `roll` had put them, and its `random*` draws, so that the next call
    /// draws other values. Returns whether that changed the state.
    pub fn keep_clock_and_draws(&mut self) -> bool {
        let Machine { cheats, store, .. } = &mut self.machine;
        let clock = CLOCK.into_iter().zip(cheats.passing.clock);
        let clock = clock.filter_map(|(field, value)| Some((field.cell(), value?)));
        let mut changed = false;
        for (cell, value) in clock.chain(cheats.passing.last_draw) {
            changed |= value != store.peek(cell);
            store.write(cell, value);
        }
        changed
    }
}

impl Machine {
    /// Sets a field of the block for a cheatcode, and notes it for [`Chain::keep_clock_and_draws`].
    pub(super) fn write_block_field(&mut self, cell: CellId, value: U256) {
        if let Some(index) = CLOCK.iter().position(|field| field.cell() == cell) {
            self.cheats.passing.clock[index] = Some(value);
        }
        self.write_sticky(cell, value);
    }

    /// Writes a cell so that only the revert of the whole transaction undoes it.
    pub(in crate::chain) fn write_sticky(&mut self, cell: CellId, value: U256) {
        self.store.write(cell, value);
        self.tx.sticky.push((cell, value));
    }
}
