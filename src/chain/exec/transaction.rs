//! Runs one transaction, without fees or validation.

use alloy_primitives::{Address, Bytes, U256};
use anyhow::Result;
use revm::context_interface::CreateScheme;
use revm::interpreter::{CreateInputs, InitialAndFloorGas, InstructionResult, SharedMemory};
use revm::primitives::hardfork::SpecId;

use super::machine::{FrameCheckpoint, Machine};
use crate::chain::inputs::{CallInputs, CallKind, MAX_GAS, Transaction};
use crate::chain::outcome::{FrameResult, Interrupted, Outcome, Wait};
use crate::chain::state::{AccountId, CellKind, Env};

/// How a transaction is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TxMode {
    Call,
    /// A call whose effects are dropped even if it succeeds.
    Query,
    /// The data is init code, for this address or else for the sender's next address.
    Deploy(Option<Address>),
}

impl Machine {
    pub fn transact(&mut self, transaction: &Transaction<'_>, mode: TxMode) -> Result<Outcome> {
        let codes = self.codes.count();
        self.callbacks.begin(transaction.script);
        let checkpoint = self.begin(transaction);
        let limit = self.tx.gas_limit;
        let intrinsic = self.intrinsic_gas(transaction.data, matches!(mode, TxMode::Deploy(_)));
        let mut memory = self.engine.memory(transaction.data);
        memory.set_memory_limit(self.settings.memory_limit);
        let exit = match limit.checked_sub(intrinsic.initial_regular_gas) {
            Some(gas) => self.run_top_frame(transaction, mode, gas, &mut memory),
            None => {
                self.tx.out_of_gas = true;
                FrameResult::bare(InstructionResult::OutOfGas, 0)
            }
        };

        let mut assertion = self.cheat_context().take_failed_assertion(&exit);
        if self.settings.execution.legacy_assertions == Some(transaction.to)
            && assertion.is_none()
            && exit.result.is_ok()
        {
            assertion = self.legacy_failure(transaction.to, transaction.from);
        }
        let fatal = self.tx.fatal.take();
        let failed_fetch = self.take_fetch_error();
        if failed_fetch.as_ref().is_some_and(|error| error.is::<Interrupted>()) {
            self.tx.interrupted_wait = Some(Wait::Fetch);
        }
        let fatal = failed_fetch.or(fatal);
        self.volatile_transactions += u64::from(self.tx.volatile);
        let keep = exit.result.is_ok() && fatal.is_none() && mode != TxMode::Query;
        self.end(checkpoint, keep);
        if !keep {
            self.free_if_large(codes);
        }
        let spent = limit - exit.gas_left;
        let work = (spent + self.tx.gas_unmetered).saturating_sub(self.tx.gas_burned);
        if let Some(error) = fatal {
            self.tx.unfinished_work = self.tx.unfinished_work.and(Some(work));
            return Err(error);
        }
        let unexecuted = intrinsic.initial_regular_gas + self.tx.gas_cached;
        self.gas_executed = self.gas_executed.wrapping_add(work.saturating_sub(unexecuted));
        Ok(Outcome {
            status: exit.result.into(),
            output: exit.output,
            gas_used: self.charged_gas(spent, exit.refund, &intrinsic).0,
            work,
            site: exit.site,
            out_of_gas: self.tx.out_of_gas,
            assertion,
        })
    }

    /// The gas that a node charges for a transaction, and the refund that has gone into it.
    #[inline]
    pub(super) fn charged_gas(
        &self,
        spent: u64,
        refund: i64,
        intrinsic: &InitialAndFloorGas,
    ) -> (u64, u64) {
        // The refund is at most half of the gas spent, and a fifth since London (EIP-3529).
        let quotient = if self.spec.is_enabled_in(SpecId::LONDON) { 5 } else { 2 };
        let refund = (refund.max(0) as u64).min(spent / quotient);
        // Calldata sets a floor on the gas charged (EIP-7623).
        if spent - refund < intrinsic.floor_gas {
            (intrinsic.floor_gas, 0)
        } else {
            (spent - refund, refund)
        }
    }

    #[inline]
    fn run_top_frame(
        &mut self,
        transaction: &Transaction<'_>,
        mode: TxMode,
        gas: u64,
        memory: &mut SharedMemory,
    ) -> FrameResult {
        let &Transaction { from: caller, to, data, value, .. } = transaction;
        if let TxMode::Deploy(at) = mode {
            let scheme =
                at.map_or(CreateScheme::Create, |address| CreateScheme::Custom { address });
            let inputs =
                CreateInputs::new(caller, scheme, value, Bytes::copy_from_slice(data), gas, 0);
            let (exit, address) = self.create(inputs, memory);
            self.tx.deployed = address;
            return exit;
        }
        let callee = self.store.account(to);
        self.store.warm(callee);
        let (kind, input, is_static) = (CallKind::Call, 0..data.len(), false);
        let call =
            CallInputs { kind, caller, target: callee, callee, value, input, gas, is_static };
        self.call(call, memory)
    }

    /// The base and calldata cost (EIP-2028) and the calldata floor (EIP-7623). revm's function
    /// counts zero bytes one at a time and twice, which is measurable on short calls.
    pub(super) fn intrinsic_gas(&self, data: &[u8], creates: bool) -> InitialAndFloorGas {
        let params = &self.gas_params;
        if creates {
            return params.initial_tx_gas(data, true, 0, 0, 0, None);
        }
        let zeros_in = |chunk: &[u8]| {
            chunk.iter().fold(0u8, |sum, &byte| sum.wrapping_add((byte == 0).into()))
        };
        let zeros: u64 = data.chunks(128).map(|chunk| u64::from(zeros_in(chunk))).sum();
        let tokens =
            zeros + (data.len() as u64 - zeros) * params.tx_token_non_zero_byte_multiplier();
        InitialAndFloorGas::default()
            .with_initial_regular_gas(params.tx_base_stipend() + tokens * params.tx_token_cost())
            .with_floor_gas(params.tx_floor_cost_with_tokens(tokens))
    }

    fn begin(&mut self, transaction: &Transaction<'_>) -> FrameCheckpoint {
        self.tx.reset();
        self.tx.gas_limit = transaction.gas_limit.min(MAX_GAS);
        self.store.begin_transaction();
        let origin = transaction.origin.unwrap_or(transaction.from);
        self.store.set_transaction_field(Env::Origin, origin.into_word().into());
        self.store.set_transaction_field(Env::GasPrice, U256::from(transaction.gas_price));
        self.cheat_context().begin_transaction(transaction.data.len());
        self.tx.meter.is_altered = self.cheats.state().gas.alters_metering();
        let checkpoint = self.checkpoint();
        let sender = self.warm_at_start(transaction.from);
        if transaction.mint && !transaction.value.is_zero() {
            let funds =
                self.store.read_field(sender, CellKind::Balance).saturating_add(transaction.value);
            self.store.write_field(sender, CellKind::Balance, funds);
        }
        checkpoint
    }

    /// The sender (EIP-2929) and, since Shanghai, the coinbase (EIP-3651) start warm. Returns the
    /// sender's account.
    #[inline(always)]
    pub(super) fn warm_at_start(&mut self, sender: Address) -> AccountId {
        let sender = self.store.account(sender);
        self.store.warm(sender);
        self.warm_coinbase();
        sender
    }

    #[inline]
    pub(super) fn warm_coinbase(&mut self) {
        if self.spec.is_enabled_in(SpecId::SHANGHAI) {
            let coinbase = Address::from_word(self.store.read(Env::Coinbase.cell()).into());
            let coinbase = self.store.account(coinbase);
            self.store.warm(coinbase);
        }
    }

    fn end(&mut self, checkpoint: FrameCheckpoint, keep: bool) {
        self.cheats.unlock_files();
        self.tx.unrevertible.clear();
        if !self.tx.cheat_writes.is_empty() {
            self.cheat_context().drop_untouched_writes(checkpoint.journal);
        }
        if keep {
            for &address in &self.tx.destroyed {
                self.store.apply_selfdestruct(address);
            }
            for index in 0..self.store.transient.len() {
                let cell = self.store.transient[index];
                if !(self.keeps_transient && self.store.location(cell).kind == CellKind::Transient)
                {
                    self.store.write(cell, U256::ZERO);
                }
            }
            self.cheat_context().carry_over();
            self.cheat_context().commit_state();
        } else {
            self.store.checkpoint_revert(checkpoint.journal);
            self.tx.created.clear();
            self.tx.destroyed.clear();
        }
    }

    /// Takes the pending error of a fork, and drops what was cached from placeholder values.
    #[inline]
    pub fn take_fetch_error(&mut self) -> Option<anyhow::Error> {
        let error = self.store.fork_db.as_mut()?.error.take()?;
        self.call_cache.clear();
        Some(error.into())
    }
}
