//! Runs a signed transaction inside the current one, with validation and fees, for a cheatcode.

use alloy_primitives::{Address, TxKind, U256};
use revm::context::result::InvalidTransaction;
use revm::context::{BlockEnv, CfgEnv, Transaction as _, TxEnv};
use revm::context_interface::transaction::{AccessList, AuthorizationTr};
use revm::context_interface::{CreateScheme, Host};
use revm::handler::pre_execution::{calculate_caller_fee, validate_account_nonce_and_code};
use revm::handler::validation::validate_tx_env;
use revm::interpreter::{CreateInputs, InitialAndFloorGas, SharedMemory};
use revm::primitives::hardfork::SpecId;
use revm::state::AccountInfo;
use revm::{Context, MainContext};

use super::machine::Machine;
use crate::chain::cheatcodes::{CheatContext, InnerExecutor, InnerKind};
use crate::chain::inputs::MAX_GAS;
use crate::chain::outcome::FrameResult;
use crate::chain::state::{CellId, CellKind, Env};

/// A machine during a call to a cheatcode.
pub(super) struct Suspended<'a> {
    pub machine: &'a mut Machine,
    pub memory: &'a mut SharedMemory,
}

impl InnerExecutor for Suspended<'_> {
    fn context(&mut self) -> CheatContext<'_> {
        self.machine.cheat_context()
    }

    fn run(&mut self, tx: &TxEnv, kind: InnerKind) -> Result<FrameResult, InvalidTransaction> {
        let machine = &mut *self.machine;
        if kind != InnerKind::Simulated {
            let base_fee = machine.store.read(Env::BaseFee.cell()).saturating_to();
            let detached = machine.inspector.take_if(|_| kind == InnerKind::History);
            let result = machine.run_inner(tx, kind, base_fee, self.memory);
            machine.inspector = detached.or(machine.inspector.take());
            return result;
        }
        let free = TxEnv { gas_price: 0, gas_priority_fee: None, ..tx.clone() };
        machine.run_inner(&free, kind, 0, self.memory)
    }
}

impl Machine {
    fn run_inner(
        &mut self,
        tx: &TxEnv,
        kind: InnerKind,
        base_fee: u64,
        memory: &mut SharedMemory,
    ) -> Result<FrameResult, InvalidTransaction> {
        let intrinsic = self.buy_gas(tx, kind, base_fee)?;
        let price = tx.effective_gas_price(base_fee.into());
        let fields =
            [(Env::Origin, tx.caller.into_word().into()), (Env::GasPrice, U256::from(price))];
        let outer_fields = fields.map(|(field, _)| (field, self.store.peek(field.cell())));
        fields.into_iter().for_each(|(it, value)| self.store.set_transaction_field(it, value));
        let outer_cheats = self.cheats.enter_inner(tx, kind);
        // The calling frame pays for none of the gas, so none of it may count against that frame.
        let outer_gas = (self.tx.gas_burned, self.tx.gas_cached, self.tx.gas_unmetered);
        // One level deeper, the calling frame's pranks and expected reverts do not apply.
        self.active.depth += 1;
        let gas = tx.gas_limit.min(MAX_GAS).saturating_sub(intrinsic.initial_regular_gas);
        let (exit, refund) = self.as_own_transaction(|machine| machine.run_body(tx, gas, memory));
        self.active.depth -= 1;
        (self.tx.gas_burned, self.tx.gas_cached, self.tx.gas_unmetered) = outer_gas;
        self.cheats.leave_inner(outer_cheats);
        outer_fields.into_iter().for_each(|(it, old)| self.store.set_transaction_field(it, old));

        let spent = intrinsic.initial_regular_gas + gas - exit.gas_left;
        let (used, _) = self.charged_gas(spent, exit.refund + refund, &intrinsic);
        self.credit(tx.caller, U256::from(tx.gas_limit - used) * U256::from(price));
        // Since London the base fee is burned (EIP-1559).
        let burned = if self.spec.is_enabled_in(SpecId::LONDON) { base_fee.into() } else { 0 };
        let coinbase = Address::from_word(self.store.read(Env::Coinbase.cell()).into());
        self.credit(coinbase, U256::from(used) * U256::from(price.saturating_sub(burned)));
        Ok(exit)
    }

    /// Validates `tx` as revm does, and takes the price of all its gas from the sender.
    fn buy_gas(
        &mut self,
        tx: &TxEnv,
        kind: InnerKind,
        basefee: u64,
    ) -> Result<InitialAndFloorGas, InvalidTransaction> {
        let mut cfg = CfgEnv::new_with_spec(self.spec);
        cfg.chain_id = self.store.read(Env::ChainId.cell()).saturating_to();
        cfg.disable_block_gas_limit = true;
        let is_lenient = kind != InnerKind::Simulated;
        if is_lenient {
            cfg.tx_gas_limit_cap = Some(u64::MAX);
            cfg.limit_contract_initcode_size = Some(self.max_initcode_size());
        }
        let blob_excess_gas_and_price = Some(self.cheats.blob_fee());
        let block = BlockEnv { basefee, blob_excess_gas_and_price, ..BlockEnv::default() };
        let context = Context::mainnet().with_tx(tx).with_block(&block).with_cfg(cfg.clone());
        validate_tx_env(context, self.spec)?;
        let intrinsic = self.gas_params.initial_tx_gas_for_tx(tx, None);
        let (gas_limit, initial_gas) =
            (tx.gas_limit, intrinsic.initial_regular_gas.max(intrinsic.floor_gas));
        if initial_gas > gas_limit {
            return Err(InvalidTransaction::CallGasCostMoreThanGasLimit { gas_limit, initial_gas });
        }
        let sender = self.store.account(tx.caller);
        let nonce = self.store.read_field(sender, CellKind::Nonce).saturating_to();
        let account = AccountInfo { nonce, ..AccountInfo::default() };
        validate_account_nonce_and_code(&account, tx.nonce, true, is_lenient)?;
        let balance = self.store.read_field(sender, CellKind::Balance);
        let left = calculate_caller_fee(balance, tx, &block, &cfg)?;
        self.store.write_field(sender, CellKind::Balance, left);
        Ok(intrinsic)
    }

    /// Runs the top frame. Also returns the refund for the transaction's delegations.
    fn run_body(&mut self, tx: &TxEnv, gas: u64, memory: &mut SharedMemory) -> (FrameResult, i64) {
        self.warm_at_start(tx.caller);
        self.warm_access_list(&tx.access_list);
        let TxKind::Call(to) = tx.kind else {
            let code = tx.data.clone();
            let inputs = CreateInputs::new(tx.caller, CreateScheme::Create, tx.value, code, gas, 0);
            return (self.create(inputs, memory).0, 0);
        };
        self.raise_nonce(tx.caller);
        let existing = tx.authorization_list.iter().filter(|it| self.authorize(*it)).count();
        let refund = existing as u64 * self.gas_params.tx_eip7702_auth_refund_regular();
        (self.call_with_data(tx.caller, to, tx.value, &tx.data, gas, memory), refund as i64)
    }

    /// Applies a valid delegation (EIP-7702). Returns whether that changed an existing account.
    fn authorize(&mut self, delegation: &impl AuthorizationTr) -> bool {
        let chains = [U256::ZERO, self.store.read(Env::ChainId.cell())];
        let applies = chains.contains(&delegation.chain_id()) && delegation.nonce() < u64::MAX;
        let Some(authority) = delegation.authority().filter(|_| applies) else { return false };
        let account = self.store.account(authority);
        let code = self.codes.code_of(&mut self.store, account);
        let code = &self.codes[code].bytecode;
        if !(code.is_empty() || code.is_eip7702())
            || self.store.read_field(account, CellKind::Nonce) != delegation.nonce()
        {
            return false;
        }
        let existed = !self.store.is_empty(account);
        self.cheat_context().delegate(authority, delegation.address());
        self.raise_nonce(authority);
        existed
    }

    fn raise_nonce(&mut self, address: Address) {
        let cell = self.store.field_at(address, CellKind::Nonce);
        let nonce: u64 = self.store.read(cell).saturating_to();
        self.store.write(cell, U256::from(nonce.saturating_add(1)));
    }

    fn credit(&mut self, address: Address, wei: U256) {
        let cell = self.store.field_at(address, CellKind::Balance);
        let balance = self.store.read(cell).saturating_add(wei);
        self.store.write(cell, balance);
    }

    pub(super) fn warm_access_list(&mut self, list: &AccessList) {
        for item in list.iter() {
            let account = self.store.account(item.address);
            self.store.warm(account);
            for &key in &item.storage_keys {
                let slot = self.store.slot(account, CellKind::Storage, &key.into());
                self.store.touch(slot);
            }
        }
    }

    /// Runs `body` with every cell cold, and with original values (EIP-2200), transient storage and
    /// account statuses of its own. Then deletes the accounts that it destroyed.
    fn as_own_transaction<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let (outer, destroyed) = (self.store.begin_isolated(), self.tx.destroyed.len());
        let statuses = self.take_statuses();
        let result = body(self);
        for &address in &self.tx.destroyed[destroyed..] {
            self.store.apply_selfdestruct(address);
        }
        self.take_statuses();
        self.store.end_isolated(outer);
        statuses.into_iter().for_each(|(cell, status)| self.store.write(cell, status));
        result
    }

    /// Clears the status of each account that has one, and returns those statuses.
    fn take_statuses(&mut self) -> Vec<(CellId, U256)> {
        let mut statuses = Vec::new();
        for cell in self.store.transient.clone() {
            let status = self.store.peek(cell);
            if self.store.cell(cell).kind == CellKind::AccountStatus && !status.is_zero() {
                statuses.push((cell, status));
                self.store.write(cell, U256::ZERO);
            }
        }
        statuses
    }
}
