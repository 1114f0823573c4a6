//! How a transaction ended.

use alloy_primitives::Bytes;
use revm::interpreter::InstructionResult;

/// How a frame ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It returned or stopped.
    Success,
    /// It ran `REVERT`, or could not start.
    Revert,
    /// It ran `INVALID` (0xfe), as `assert` does before Solidity 0.8.
    Invalid,
    /// It ran a byte that is no opcode.
    UnknownOpcode,
    /// It ran out of gas or memory.
    OutOfGas,
    /// It broke another rule of the EVM, named here.
    Halt(&'static str),
}

impl From<InstructionResult> for Status {
    fn from(result: InstructionResult) -> Self {
        use InstructionResult as R;
        match result {
            _ if result.is_ok() => Self::Success,
            _ if result.is_revert() => Self::Revert,
            R::InvalidFEOpcode => Self::Invalid,
            R::OpcodeNotFound | R::NotActivated => Self::UnknownOpcode,
            R::OutOfGas
            | R::MemoryOOG
            | R::MemoryLimitOOG
            | R::PrecompileOOG
            | R::InvalidOperandOOG
            | R::ReentrancySentryOOG => Self::OutOfGas,
            R::InvalidJump => Self::Halt("invalid jump"),
            R::StackUnderflow => Self::Halt("stack underflow"),
            R::StackOverflow => Self::Halt("stack overflow"),
            R::CallNotAllowedInsideStatic | R::StateChangeDuringStaticCall => {
                Self::Halt("state change in a static call")
            }
            R::OutOfOffset => Self::Halt("read past the return data"),
            R::CreateCollision => Self::Halt("the address already has code or a nonce"),
            R::CreateContractSizeLimit | R::CreateInitCodeSizeLimit => {
                Self::Halt("code over the size limit")
            }
            R::CreateContractStartingWithEF => Self::Halt("code starts with 0xef"),
            R::PrecompileError => Self::Halt("precompile failed"),
            R::OverflowPayment => Self::Halt("balance overflow"),
            _ => Self::Halt("invalid operation"),
        }
    }
}

/// Where a failure began: the last `JUMPI` of the frame that raised it. The pc of the `REVERT`
/// would not do, since solc shares one panic routine between assertions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site {
    /// A hash of the code, the same for every instance of a contract and in every run.
    pub code: u64,
    /// The pc of that `JUMPI`.
    pub pc: u32,
}

/// A failed `vm.assert*` or DSTest assertion.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailedAssertion {
    /// What it said; empty if it only set the failure slot.
    pub message: String,
    /// Where it was made.
    pub site: Site,
}

/// How a transaction ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// How its top frame ended.
    pub status: Status,
    /// The returned or revert data.
    pub output: Bytes,
    /// The gas that a node would charge.
    pub gas_used: u64,
    /// The gas that opcodes consumed, without what a halt burnt: a measure of time that repeats.
    pub work: u64,
    /// Where the revert or halt began, through the frames that only passed it up.
    pub site: Site,
    /// Some frame ran out of gas.
    pub starved: bool,
    /// The assertion that reverted it, or that left the failure slot set.
    pub assertion: Option<Box<FailedAssertion>>,
}

impl Outcome {
    /// Whether its top frame returned or stopped.
    pub fn succeeded(&self) -> bool {
        self.status == Status::Success
    }

    /// Whether `vm.assume(false)` discarded it.
    pub fn discarded(&self) -> bool {
        self.status == Status::Revert && *self.output == ASSUME_REVERT
    }

    /// The reason, which may be empty, if `vm.skip(true)` ended it.
    pub fn skipped(&self) -> Option<String> {
        let reason = self.output.strip_prefix(SKIP_REVERT).filter(|_| !self.succeeded())?;
        Some(String::from_utf8_lossy(reason).into_owned())
    }
}

/// The revert data of `vm.assume(false)`.
pub const ASSUME_REVERT: &[u8] = b"FOUNDRY::ASSUME";
/// The revert data of `vm.skip(true)`, before its reason.
pub(super) const SKIP_REVERT: &[u8] = b"FOUNDRY::SKIP";

/// Something outside the process that a transaction waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// An `ffi` command.
    Command,
    /// A fork's RPC node.
    Fetch,
}

/// The error of a call that was stopped from outside. It left nothing behind.
#[derive(Clone, Copy, Debug)]
pub struct Interrupted;

impl std::fmt::Display for Interrupted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}
