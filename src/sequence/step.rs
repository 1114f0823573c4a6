//! The steps of a sequence.

use alloy_primitives::{Address, U256};

use super::{Callback, FunctionId};

/// A wait, in seconds and blocks. Executing it applies no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub struct Delay {
    pub seconds: u64,
    pub blocks: u64,
}

/// A transaction, sent after its delay.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    /// The called account.
    pub target: Address,
    /// The function that `data` encodes.
    pub function: FunctionId,
    /// The sender, which is also the origin unless it is the attacker.
    pub sender: Address,
    /// The calldata, selector included.
    pub data: Vec<u8>,
    /// The wei sent.
    pub value: U256,
    /// What `tx.gasprice` returns.
    pub gas_price: u64,
    /// The wait before the call.
    pub delay: Delay,
    /// How the attacker answers when it is called during this call. Empty without an attacker.
    pub callbacks: Vec<Callback>,
}

/// One element of a sequence.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// A transaction.
    Call(Call),
    /// Only a wait.
    NoCall(Delay),
}

impl Delay {
    /// Whether neither time nor the block number moves.
    pub fn is_zero(self) -> bool {
        self == Self::default()
    }

    /// Both waits in a row, unless the sum overflows.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        Some(Self {
            seconds: self.seconds.checked_add(other.seconds)?,
            blocks: self.blocks.checked_add(other.blocks)?,
        })
    }
}

impl Step {
    /// The wait before the step.
    pub fn delay(&self) -> Delay {
        match self {
            Self::Call(call) => call.delay,
            Self::NoCall(delay) => *delay,
        }
    }

    /// The wait before the step, to change it.
    pub fn delay_mut(&mut self) -> &mut Delay {
        match self {
            Self::Call(call) => &mut call.delay,
            Self::NoCall(delay) => delay,
        }
    }

    /// The transaction, if the step has one.
    pub fn call(&self) -> Option<&Call> {
        match self {
            Self::Call(call) => Some(call),
            Self::NoCall(_) => None,
        }
    }

    /// Applies `edit` to the transaction, if the step has one.
    pub(crate) fn edit_call(&mut self, edit: impl FnOnce(&mut Call)) {
        if let Self::Call(call) = self {
            edit(call);
        }
    }

    /// The transaction, to change it.
    pub fn call_mut(&mut self) -> Option<&mut Call> {
        match self {
            Self::Call(call) => Some(call),
            Self::NoCall(_) => None,
        }
    }
}
