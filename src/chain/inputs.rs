//! What a transaction and a message call start with.

use std::ops::Range;

use alloy_primitives::{Address, U256};
use revm::interpreter::InstructionExecResult;

use super::script::Script;
use super::state::{AccountId, CellStore};

/// The cap on a transaction's gas limit, so that an endless loop ends.
pub const MAX_GAS: u64 = 1 << 34;

/// A call or deployment from outside the EVM. It is neither signed nor charged a fee.
#[derive(Clone, Copy, Debug, Default)]
pub struct Transaction<'a> {
    /// The sender.
    pub from: Address,
    /// What `tx.origin` returns, if not the sender.
    pub origin: Option<Address>,
    /// The called account; a deployment ignores it.
    pub to: Address,
    /// The calldata, or the init code of a deployment.
    pub data: &'a [u8],
    /// The wei sent.
    pub value: U256,
    /// Credit `value` to the sender first, so that the sender can always afford it.
    pub mint: bool,
    /// The gas limit, which includes the intrinsic cost.
    pub gas_limit: u64,
    /// What `tx.gasprice` returns.
    pub gas_price: u64,
    /// How the attacker answers. Without a script it gives the usual outputs, and they go unrecorded.
    pub script: Option<&'a dyn Script>,
}

/// The opcode that makes a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallKind {
    Call,
    CallCode,
    DelegateCall,
    StaticCall,
}

/// A message call whose gas the caller has already paid.
#[derive(Clone, Debug)]
pub(crate) struct CallInputs {
    pub kind: CallKind,
    pub caller: Address,
    /// The account whose storage is used, and which receives the value.
    pub target: AccountId,
    /// The account whose code runs.
    pub callee: AccountId,
    pub value: U256,
    /// The calldata, as a range of the memory that all frames share.
    pub input: Range<usize>,
    pub gas: u64,
    pub is_static: bool,
}

impl CallInputs {
    /// The value that moves. A `DELEGATECALL` only inherits its caller's `CALLVALUE` (EIP-7).
    pub fn sent(&self) -> Option<U256> {
        (self.kind != CallKind::DelegateCall).then_some(self.value)
    }

    #[inline]
    pub fn transfer_value(&self, store: &mut CellStore) -> InstructionExecResult {
        let Some(value) = self.sent().filter(|value| !value.is_zero()) else { return Ok(()) };
        let payer = store.account(self.caller);
        store.transfer(payer, self.target, value)
    }
}
