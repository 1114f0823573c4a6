//! Runs one transaction, without fees or validation.

use alloy_primitives::{Address, Bytes, U256};
use anyhow::Result;
use revm::context_interface::CreateScheme;
use revm::interpreter::{CreateInputs, InitialAndFloorGas, InstructionResult, SharedMemory};
use revm::primitives::hardfork::SpecId;

use super::machine::{FrameCheckpoint, Machine};
use crate::chain::inputs::{CallInputs, CallKind, MAX_GAS, Transaction};
use crate::chain::outcome::{FrameResult, Interrupted, Outcome, Wait};
use crate::chain::state::store::{CellKind, Env};

/// What becomes of a successful transaction's effects.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effects {
    Keep,
    Drop,
}

impl Machine {
    pub fn transact(&mut self, transaction: &Transaction<'_>, effects: Effects) -> Result<Outcome> {
        self.run_transaction(transaction, false, effects, |machine, gas, memory| {
            let callee = machine.store.account(transaction.to);
            machine.store.warm(callee);
            let call = CallInputs {
                kind: CallKind::Call,
                caller: transaction.from,
                target: callee,
                callee,
                value: transaction.value,
                input: 0..transaction.data.len(),
                gas,
                is_static: false,
            };
            machine.call(call, memory)
        })
    }

    /// Runs `transaction.data` as init code, at `address` or at the sender's next address.
    pub fn deploy(
        &mut self,
        transaction: &Transaction<'_>,
        address: Option<Address>,
    ) -> Result<(Outcome, Option<Address>)> {
        let scheme =
            address.map_or(CreateScheme::Create, |address| CreateScheme::Custom { address });
        let code = Bytes::copy_from_slice(transaction.data);
        let mut created = None;
        let outcome =
            self.run_transaction(transaction, true, Effects::Keep, |machine, gas, memory| {
                let inputs =
                    CreateInputs::new(transaction.from, scheme, transaction.value, code, gas, 0);
                let exit;
                (exit, created) = machine.create(inputs, memory);
                exit
            })?;
        Ok((outcome, created))
    }

    fn run_transaction(
        &mut self,
        transaction: &Transaction<'_>,
        creates: bool,
        effects: Effects,
        run: impl FnOnce(&mut Self, u64, &mut SharedMemory) -> FrameResult,
    ) -> Result<Outcome> {
        let codes = self.codes.count();
        let checkpoint = self.begin(transaction);
        let limit = transaction.gas_limit.min(MAX_GAS);
        let intrinsic = self.intrinsic_gas(transaction.data, creates);
        let mut memory = self.engine.memory(transaction.data);
        memory.set_memory_limit(self.settings.memory_limit);
        let exit = match limit.checked_sub(intrinsic.initial_regular_gas) {
            Some(gas) => run(self, gas, &mut memory),
            None => {
                self.tx.out_of_gas = true;
                FrameResult::bare(InstructionResult::OutOfGas, 0)
            }
        };

        let assertion = self.cheat_context().take_failed_assertion(&exit);
        let fatal = self.tx.fatal.take();
        let failed_fetch = self.take_fetch_error();
        if failed_fetch.as_ref().is_some_and(|error| error.is::<Interrupted>()) {
            self.tx.interrupted_wait = Some(Wait::Fetch);
        }
        let fatal = failed_fetch.or(fatal);
        self.volatile_transactions += u64::from(self.tx.volatile);
        let keep = exit.result.is_ok() && fatal.is_none() && effects == Effects::Keep;
        self.end(checkpoint, keep);
        if !keep {
            self.free_if_large(codes);
        }
        let spent = limit - exit.gas_left;
        let work = spent.saturating_sub(self.tx.gas_burned);
        if let Some(error) = fatal {
            self.tx.unfinished_work = self.tx.unfinished_work.and(Some(work));
            return Err(error);
        }
        let unexecuted = intrinsic.initial_regular_gas + self.tx.gas_cached;
        self.gas_executed = self.gas_executed.wrapping_add(work.saturating_sub(unexecuted));
        // The refund is at most half of the gas spent, and a fifth since London (EIP-3529).
        let quotient = if self.spec.is_enabled_in(SpecId::LONDON) { 5 } else { 2 };
        let refund = (exit.refund.max(0) as u64).min(spent / quotient);
        Ok(Outcome {
            status: exit.result.into(),
            output: exit.output,
            // Calldata sets a floor on the gas charged (EIP-7623).
            gas_used: (spent - refund).max(intrinsic.floor_gas),
            work,
            site: exit.site,
            out_of_gas: self.tx.out_of_gas,
            assertion,
        })
    }

    /// The base and calldata cost (EIP-2028) and the calldata floor (EIP-7623). revm's function
    /// counts zero bytes one at a time and twice, which is measurable on short calls.
    fn intrinsic_gas(&self, data: &[u8], creates: bool) -> InitialAndFloorGas {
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
        self.store.begin_transaction();
        self.store.set_transaction_field(Env::Origin, transaction.from.into_word().into());
        self.store.set_transaction_field(Env::GasPrice, U256::from(transaction.gas_price));
        self.cheat_context().begin_transaction(transaction.data.len());
        let checkpoint = self.checkpoint();
        // The sender (EIP-2929) and, since Shanghai, the coinbase (EIP-3651) start warm.
        let sender = self.store.account(transaction.from);
        self.store.warm(sender);
        if self.spec.is_enabled_in(SpecId::SHANGHAI) {
            let coinbase = Address::from_word(self.store.read(Env::Coinbase.cell()).into());
            let coinbase = self.store.account(coinbase);
            self.store.warm(coinbase);
        }
        if transaction.mint && !transaction.value.is_zero() {
            let funds =
                self.store.read_field(sender, CellKind::Balance).saturating_add(transaction.value);
            self.store.write_field(sender, CellKind::Balance, funds);
        }
        checkpoint
    }

    fn end(&mut self, checkpoint: FrameCheckpoint, keep: bool) {
        self.tx.unrevertible.clear();
        if !self.tx.cheat_writes.is_empty() {
            self.cheat_context().drop_untouched_writes(checkpoint.journal);
        }
        if keep {
            for &address in &self.tx.destroyed {
                self.store.apply_selfdestruct(address);
            }
            for index in 0..self.store.transient.len() {
                self.store.write(self.store.transient[index], U256::ZERO);
            }
        } else {
            self.store.checkpoint_revert(checkpoint.journal);
            self.tx.created.clear();
            self.tx.destroyed.clear();
        }
        if keep {
            self.cheat_context().commit_state();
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
