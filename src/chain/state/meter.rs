//! What a transaction's gas cheatcodes and the executor tell each other.

use crate::chain::outcome::FrameResult;

/// The gas of a call or creation that has ended.
#[derive(Clone, Copy)]
pub(crate) struct FrameGas {
    pub limit: u64,
    pub remaining: u64,
    pub refund: i64,
}

impl FrameGas {
    #[inline]
    pub fn of(limit: u64, exit: &FrameResult) -> Self {
        Self { limit, remaining: exit.gas_left, refund: exit.refund }
    }

    pub fn used(&self) -> u64 {
        self.limit - self.remaining
    }
}

/// The gas that a frame keeps while metering is paused.
#[derive(Clone, Copy)]
pub(crate) struct PausedGas {
    pub remaining: u64,
    pub refund: i64,
    /// What the frame's own counter was set to in place of `remaining`.
    pub allowance: u64,
    /// [`GasMeter::resumes`] when the gas was set aside.
    pub resumes: u32,
}

#[derive(Default)]
pub(crate) struct GasMeter {
    /// Metering may be paused or reset, or a gas snapshot may be open.
    pub is_altered: bool,
    /// The running frame's gas, while that is set aside.
    pub paused: Option<PausedGas>,
    /// How often metering was resumed or reset.
    pub resumes: u32,
    /// The frame that called `resetGasMetering` gets all its gas back.
    pub reset: bool,
    /// The gas that the open snapshot has counted.
    pub counted: u64,
    /// The gas that a frame at the snapshot's depth had spent when it was last counted; 0 before.
    pub last_spent: u64,
    pub last_call: Option<FrameGas>,
    /// The last call or creation.
    pub last_frame: Option<FrameGas>,
}

impl GasMeter {
    /// Records a call that has ended. As in forge, one whose revert was expected is left out.
    #[inline]
    pub fn record_call(&mut self, gas: FrameGas, was_expected_revert: bool) {
        self.record_creation(gas, was_expected_revert);
        if !was_expected_revert {
            self.last_call = Some(gas);
        }
    }

    #[inline]
    pub fn record_creation(&mut self, gas: FrameGas, was_expected_revert: bool) {
        self.last_frame = (!was_expected_revert).then_some(gas);
    }
}
