//! Functions that only a transaction, or their own contract, may call.
//!
//! A Foundry suite lies on the chain that it tests. A contract that passes its arguments on as a
//! call could run the suite's unit tests, with their cheatcodes and assertions, or an invariant in
//! the middle of a call. No real caller can, so such a call reverts.

use alloy_primitives::{Address, Selector};
use revm::interpreter::SharedMemory;

use super::machine::Machine;
use crate::chain::inputs::CallInputs;

/// One contract's closed functions.
#[derive(Debug)]
pub(crate) struct ClosedFunctions {
    pub address: Address,
    pub selectors: Vec<Selector>,
}

impl Machine {
    /// Whether the running frame may not make `call`.
    #[inline]
    pub(super) fn is_closed(&self, call: &CallInputs, memory: &SharedMemory) -> bool {
        let Some(closed) = &self.closed_functions else { return false };
        self.store.address(call.callee) == closed.address
            && self.active.depth > 0
            && self.store.address(self.active.account) != closed.address
            && memory
                .global_slice_range(call.input.clone())
                .first_chunk()
                .is_some_and(|selector| closed.selectors.contains(selector.into()))
    }
}
