//! forge's `isolate`: each `CALL` and `CREATE` of the top frame is a transaction of its own.
//!
//! The top frame is never inside a cached call, so the `STATICCALL` cache needs no case for this.

use alloy_primitives::U256;
use revm::context_interface::CreateScheme;
use revm::interpreter::{CreateInputs, InitialAndFloorGas, InstructionResult, SharedMemory};

use super::machine::Machine;
use crate::chain::inputs::{CallInputs, CallKind};
use crate::chain::outcome::{CreateOutcome, FrameResult};
use crate::chain::state::{AccountId, CREATED, CREATED_EARLIER, CellKind, Env, OuterState};

/// What forge adds to the gas of an isolated call, for the base cost of a transaction.
const ADDED_GAS: u64 = 21_000;

/// An isolated transaction that has begun.
struct IsolatedTx {
    outer: OuterState,
    /// The gas that the top frame gave to the call.
    forwarded: u64,
    intrinsic: InitialAndFloorGas,
    /// The gas of the transaction's first frame.
    gas: u64,
}

impl Machine {
    /// Whether the running frame's calls and creations are isolated.
    #[inline]
    pub fn isolates(&self) -> bool {
        self.active.depth == 1 && self.settings.execution.isolate
    }

    pub(super) fn isolate_call(
        &mut self,
        call: &CallInputs,
        memory: &mut SharedMemory,
    ) -> FrameResult {
        match call.kind {
            CallKind::Call => {}
            CallKind::StaticCall => return self.cold_static_call(call, memory),
            CallKind::CallCode | CallKind::DelegateCall => return self.run_call(call, memory),
        }
        let intrinsic = self.intrinsic_gas(&memory.global_slice_range(call.input.clone()), false);
        let sender = self.store.account(call.caller);
        let Some(tx) = self.begin_isolated(sender, call.value, call.gas, intrinsic) else {
            return self.refusal(call.gas);
        };
        // No result depends on this nonce until something reads it, so the increment is not listed
        // as a read. Otherwise every call of a test contract would invalidate its read sets.
        let nonce = self.store.field(sender, CellKind::Nonce);
        let next = self.store.peek(nonce).saturating_to::<u64>().saturating_add(1);
        self.store.write(nonce, U256::from(next));
        self.store.warm(call.target);
        let mut exit = self.run_call(&CallInputs { gas: tx.gas, ..call.clone() }, memory);
        self.end_isolated(tx, &mut exit);
        exit
    }

    pub(super) fn isolate_creation(
        &mut self,
        inputs: &CreateInputs,
        memory: &mut SharedMemory,
    ) -> CreateOutcome {
        // A transaction has no salt, and forge runs `deployCode` one frame deeper.
        if std::mem::take(&mut self.tx.deploys_code) || inputs.scheme() != CreateScheme::Create {
            return self.run_creation(inputs, memory);
        }
        let intrinsic = self.intrinsic_gas(inputs.init_code(), true);
        let (sender, forwarded) = (self.store.account(inputs.caller()), inputs.gas_limit());
        let Some(tx) = self.begin_isolated(sender, inputs.value(), forwarded, intrinsic) else {
            return (self.refusal(forwarded), None);
        };
        // `inputs` caches the address for the inspector.
        inputs.created_address(self.store.read_field(sender, CellKind::Nonce).saturating_to());
        let mut inputs = inputs.clone();
        inputs.set_gas_limit(tx.gas);
        let mut outcome = self.run_creation(&inputs, memory);
        self.end_isolated(tx, &mut outcome.0);
        outcome
    }

    /// A `STATICCALL` is no transaction, but forge makes everything cold before it.
    fn cold_static_call(&mut self, call: &CallInputs, memory: &mut SharedMemory) -> FrameResult {
        self.store.begin_epoch();
        self.warm_coinbase();
        // The top frame has paid for loading the code, which the cache must not count again.
        let code = self.codes.code_of(&mut self.store, call.callee);
        if let Some(delegate) = self.delegate(code) {
            self.store.warm(delegate);
        }
        let exit = self.run_call(call, memory);
        self.store.cool(self.store.field(call.callee, CellKind::Code));
        self.warm_coinbase();
        self.finish_selfdestructs();
        exit
    }

    /// Opens the transaction, unless a node would refuse it for lack of gas or funds.
    fn begin_isolated(
        &mut self,
        sender: AccountId,
        value: U256,
        forwarded: u64,
        mut intrinsic: InitialAndFloorGas,
    ) -> Option<IsolatedTx> {
        let access_list = self.cheats.access_list().clone();
        for item in access_list.iter() {
            let keys = item.storage_keys.len() as u64;
            intrinsic.initial_regular_gas += self.gas_params.tx_access_list_address_cost()
                + keys * self.gas_params.tx_access_list_storage_key_cost();
        }
        let mut limit = forwarded + ADDED_GAS;
        // A replay with more gas than the settings allow must be able to pass that gas on.
        if !self.settings.execution.disable_block_gas_limit
            && self.tx.gas_limit <= self.settings.block.gas_limit
        {
            limit = limit.min(self.store.read(Env::GasLimit.cell()).saturating_to());
        }
        if limit < intrinsic.initial_regular_gas.max(intrinsic.floor_gas) {
            self.tx.out_of_gas = true;
            return None;
        }
        self.finish_selfdestructs();
        if !value.is_zero() && self.store.read_field(sender, CellKind::Balance) < value {
            return None;
        }
        if !self.settings.execution.isolated_calls_share_creations {
            for &address in &self.tx.created[self.tx.earlier_creations..] {
                let account = self.store.account(address);
                // An account that was deleted since may be created again.
                if self.store.read_field(account, CellKind::AccountStatus).bit(CREATED) {
                    self.store.set_status(account, CREATED_EARLIER);
                }
            }
            self.tx.earlier_creations = self.tx.created.len();
        }
        let outer = self.store.begin_isolated();
        self.tx.add_effects(1 + 2 * outer.transient.len());
        self.store.warm(sender);
        self.warm_coinbase();
        self.warm_access_list(&access_list);
        Some(IsolatedTx { outer, forwarded, intrinsic, gas: limit - intrinsic.initial_regular_gas })
    }

    /// Closes the transaction, and charges the top frame what a node would charge for it.
    fn end_isolated(&mut self, tx: IsolatedTx, exit: &mut FrameResult) {
        self.store.end_isolated(tx.outer);
        let executed = tx.gas - exit.gas_left;
        let spent = tx.intrinsic.initial_regular_gas + executed;
        let (used, refund) = self.charged_gas(spent, exit.refund, &tx.intrinsic);
        exit.refund = refund as i64;
        if exit.result.is_ok_or_revert() {
            // forge charges nothing if the forwarded gas does not cover the cost, as with the
            // stipend of Solidity's `transfer`.
            exit.gas_left = tx.forwarded.checked_sub(used).unwrap_or(tx.forwarded);
        }
        self.tx.gas_unmetered += executed;
        self.tx.gas_burned += tx.forwarded - exit.gas_left;
    }

    fn refusal(&self, gas: u64) -> FrameResult {
        FrameResult { site: self.site(), ..FrameResult::bare(InstructionResult::Revert, gas) }
    }

    /// Deletes the accounts that have destroyed themselves. forge does that when it next loads them
    /// cold, so the top frame still sees their code right after the call.
    fn finish_selfdestructs(&mut self) {
        for &address in &self.tx.destroyed[self.tx.finished_selfdestructs..] {
            self.store.apply_selfdestruct(address);
        }
        self.tx.finished_selfdestructs = self.tx.destroyed.len();
    }
}
