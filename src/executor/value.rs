//! Keeps a call's value within its sender's balance, where the dialect does.
//!
//! forge lowers the value. A call that failed for lack of funds would count as a revert of the
//! handler, and under `fail_on_revert` as its failure.

use alloy_primitives::U256;

use super::Executor;
use crate::sequence::{Call, Step};

impl Executor {
    /// The value that `call` may have in the present state.
    #[inline]
    pub(super) fn affordable_value(&mut self, call: &Call) -> U256 {
        if call.value.is_zero() || !self.harness().settings.rules().value_within_balance {
            return call.value;
        }
        call.value.min(self.chain().balance(call.sender))
    }

    /// Lowers the value of a step that is about to run. Without this, its call might not be made.
    #[inline]
    pub fn limit_value(&mut self, step: &mut Step) {
        step.edit_call(|call| call.value = self.affordable_value(call));
    }
}
