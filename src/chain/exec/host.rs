//! Implements revm's `Host` on the cell store.
//!
//! The flags that let a host skip a cold load are ignored: the frame runs out of gas either way.

use alloy_primitives::{Address, B256, KECCAK256_EMPTY, Log, U256};
use revm::context_interface::cfg::GasParams;
use revm::context_interface::context::{SStoreResult, SelfDestructResult, StateLoad};
use revm::context_interface::host::{Host, LoadError};
use revm::context_interface::journaled_state::AccountInfoLoad;
use revm::primitives::hardfork::SpecId;

use super::machine::Machine;
use crate::chain::outcome::Emitted;
use crate::chain::state::{CREATED, CREATED_EARLIER, CellId, CellKind, DESTROYED, Env};

impl Machine {
    /// These getters cannot list a read, so the patched instructions do that before they call them.
    fn env(&self, field: Env) -> U256 {
        self.store.peek(field.cell())
    }

    /// Reads a slot of the running frame. Returns its cell, and whether it was cold (EIP-2929).
    #[inline(always)]
    pub fn load_slot(&mut self, key: U256) -> Result<(CellId, bool), LoadError> {
        let cell = self.store.slot(self.active.account, CellKind::Storage, &key);
        if self.cheats.recording {
            self.cheats.record_access(&self.store, cell, false);
        }
        let is_cold = self.store.touch(cell);
        if is_cold && self.store.fetch_failed() {
            return Err(LoadError::DBError);
        }
        Ok((cell, is_cold))
    }

    fn env_address(&self, field: Env) -> Address {
        Address::from_word(self.env(field).into())
    }
}

impl Host for Machine {
    fn basefee(&self) -> U256 {
        self.env(Env::BaseFee)
    }

    fn blob_gasprice(&self) -> U256 {
        U256::from(self.cheats.blob_fee().blob_gasprice)
    }

    fn gas_limit(&self) -> U256 {
        self.env(Env::GasLimit)
    }

    fn difficulty(&self) -> U256 {
        self.env(Env::Difficulty)
    }

    fn prevrandao(&self) -> Option<U256> {
        Some(self.env(Env::Prevrandao))
    }

    fn block_number(&self) -> U256 {
        self.env(Env::Number)
    }

    fn timestamp(&self) -> U256 {
        self.env(Env::Timestamp)
    }

    fn beneficiary(&self) -> Address {
        self.env_address(Env::Coinbase)
    }

    fn slot_num(&self) -> U256 {
        U256::ZERO
    }

    fn chain_id(&self) -> U256 {
        self.env(Env::ChainId)
    }

    fn effective_gas_price(&self) -> U256 {
        self.env(Env::GasPrice)
    }

    fn caller(&self) -> Address {
        self.env_address(Env::Origin)
    }

    fn blob_hash(&self, index: usize) -> Option<U256> {
        self.cheats.blob_hash(index).map(Into::into)
    }

    /// Twice the limit of runtime code (EIP-3860).
    fn max_initcode_size(&self) -> usize {
        self.settings.code_size_limit.map_or(usize::MAX, |limit| limit.saturating_mul(2))
    }

    #[inline]
    fn gas_params(&self) -> &GasParams {
        &self.gas_params
    }

    fn is_amsterdam_eip8037_enabled(&self) -> bool {
        false
    }

    fn block_hash(&mut self, number: u64) -> Option<B256> {
        Some(self.cheat_context().block_hash(number))
    }

    fn selfdestruct(
        &mut self,
        address: Address,
        target: Address,
        _skip_cold_load: bool,
    ) -> Result<StateLoad<SelfDestructResult>, LoadError> {
        let (account, target) = (self.active.account, self.store.account(target));
        let is_cold = self.store.warm(target);
        let target_exists = !self.store.is_empty(target);
        let balance = self.store.read_field(account, CellKind::Balance);
        let status = self.store.read_field(account, CellKind::AccountStatus);
        // Since Cancun, only a contract created in this transaction is deleted (EIP-6780).
        let is_new = status.bit(CREATED) && !status.bit(CREATED_EARLIER);
        let is_deleted = is_new || !self.spec.is_enabled_in(SpecId::CANCUN);
        if target != account {
            let sum = self.store.read_field(target, CellKind::Balance).wrapping_add(balance);
            self.store.write_field(target, CellKind::Balance, sum);
        }
        if target != account || is_deleted {
            self.store.write_field(account, CellKind::Balance, U256::ZERO);
        }
        if is_deleted {
            self.store.set_status(account, DESTROYED);
        }
        self.tx.destroyed.push(address);
        let result = SelfDestructResult {
            had_value: !balance.is_zero(),
            target_exists,
            previously_destroyed: status.bit(DESTROYED),
        };
        Ok(StateLoad::new(result, is_cold))
    }

    fn log(&mut self, log: Log) {
        if let Some(inspector) = &mut self.inspector {
            inspector.hooks.log(&log);
        }
        self.tx.log_bytes += log.data.data.len();
        self.tx.logs.push(Emitted { log, reverted: false, site: self.site() });
    }

    #[inline(always)]
    fn sstore_skip_cold_load(
        &mut self,
        _address: Address,
        key: U256,
        new_value: U256,
        _skip_cold_load: bool,
    ) -> Result<StateLoad<SStoreResult>, LoadError> {
        let cell = self.store.slot(self.active.account, CellKind::Storage, &key);
        if self.cheats.recording {
            self.cheats.record_access(&self.store, cell, true);
        }
        let is_cold = self.store.touch(cell);
        let (original_value, present_value) = (self.store.original(cell), self.store.peek(cell));
        self.store.write(cell, new_value);
        Ok(StateLoad::new(SStoreResult { original_value, present_value, new_value }, is_cold))
    }

    #[inline]
    fn sload_skip_cold_load(
        &mut self,
        _address: Address,
        key: U256,
        _skip_cold_load: bool,
    ) -> Result<StateLoad<U256>, LoadError> {
        let (cell, is_cold) = self.load_slot(key)?;
        Ok(StateLoad::new(self.store.peek(cell), is_cold))
    }

    fn tstore(&mut self, _address: Address, key: U256, value: U256) {
        let cell = self.store.slot(self.active.account, CellKind::Transient, &key);
        self.store.write_transient(cell, value);
    }

    fn tload(&mut self, _address: Address, key: U256) -> U256 {
        let cell = self.store.slot(self.active.account, CellKind::Transient, &key);
        self.store.read(cell)
    }

    /// If the code is asked for, only the code is read, so that a cached call does not depend on
    /// the balance of an account that it only calls.
    fn load_account_info_skip_cold_load(
        &mut self,
        address: Address,
        load_code: bool,
        _skip_cold_load: bool,
    ) -> Result<AccountInfoLoad<'_>, LoadError> {
        let account = self.store.account(address);
        let is_cold = self.store.warm(account);
        let code = self.codes.code_of(&mut self.store, account);
        if load_code {
            self.loaded_account.code = Some(self.codes[code].bytecode.clone());
            return Ok(AccountInfoLoad::new(&self.loaded_account, is_cold, false));
        }
        let hash = self.codes[code].hash;
        self.loaded_account.code_hash = if hash.is_zero() { KECCAK256_EMPTY } else { hash.into() };
        self.loaded_account.balance = self.store.read_field(account, CellKind::Balance);
        self.loaded_account.nonce = self.store.read_field(account, CellKind::Nonce).saturating_to();
        Ok(AccountInfoLoad::new(&self.loaded_account, is_cold, self.loaded_account.is_empty()))
    }
}
