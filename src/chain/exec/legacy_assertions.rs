//! forge's `legacy_assertions`: a test also fails by making its contract's `failed()` true.

use alloy_primitives::{Address, U256};
use alloy_sol_types::{SolCall, sol};

use super::machine::Machine;
use crate::chain::inputs::{CallInputs, CallKind};
use crate::chain::outcome::{FailedAssertion, Site};
use crate::chain::state::CellKind;

sol! {
    function failed() returns (bool);
}

impl Machine {
    /// The failure of a transaction that has just succeeded, and has made `failed()` true. A
    /// transaction that wrote nothing that `failed()` reads is not blamed for an earlier one.
    #[cold]
    pub(super) fn legacy_failure(
        &mut self,
        suite: Address,
        caller: Address,
    ) -> Option<Box<FailedAssertion>> {
        let callee = self.store.account(suite);
        let (kind, input, gas) = (CallKind::StaticCall, 0..4, self.tx.gas_limit);
        let (target, value, is_static) = (callee, U256::ZERO, true);
        let call = CallInputs { kind, caller, target, callee, value, input, gas, is_static };
        let mut memory = self.engine.memory(&failedCall::SELECTOR);
        memory.set_memory_limit(self.settings.memory_limit);

        // The call is no part of the transaction, so it is neither traced nor counted as work.
        let tx = &self.tx;
        let counts = (tx.gas_burned, tx.gas_cached, tx.gas_unmetered, tx.out_of_gas);
        let (inspector, first_read) = (self.inspector.take(), self.store.reads.len());
        self.store.begin_scope();
        let exit = self.run_call(&call, &mut memory);
        self.inspector = inspector;
        let tx = &mut self.tx;
        (tx.gas_burned, tx.gas_cached, tx.gas_unmetered, tx.out_of_gas) = counts;

        let store = &self.store;
        let mut reads = store.reads.iter().skip(first_read);
        let has_failed = exit.result.is_ok()
            && failedCall::abi_decode_returns(&exit.output) == Ok(true)
            && reads.any(|&cell| {
                store.cell(cell).kind == CellKind::Storage
                    && store.original(cell) != store.peek(cell)
            });
        let message = "the test contract's failed() returns true";
        has_failed
            .then(|| Box::new(FailedAssertion { message: message.into(), site: Site::default() }))
    }
}
