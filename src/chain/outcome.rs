//! How frames and transactions end.

use alloy_primitives::{Address, Bytes, Log};
use revm::interpreter::InstructionResult;

/// How a frame ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The frame ran `RETURN`, `STOP` or `SELFDESTRUCT`.
    Success,
    /// The frame ran `REVERT` (EIP-140), or could not start for lack of funds or call depth.
    Revert,
    /// The frame ran `INVALID` (EIP-141), as `assert` does before Solidity 0.8.
    Invalid,
    /// The frame ran a byte that is no opcode in this EVM version.
    UnknownOpcode,
    /// The frame ran out of gas or memory.
    OutOfGas,
    /// The frame broke another rule of the EVM, which the text names.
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
    /// The pc of the `JUMPI`.
    pub pc: u32,
}

/// How and where a frame failed.
#[derive(Clone, Debug)]
pub struct FrameFailure {
    pub status: Status,
    pub output: Bytes,
    pub site: Site,
}

/// A failed `vm.assert*` or DSTest assertion.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailedAssertion {
    /// The assertion's message; empty if the test only set the failure slot.
    pub message: String,
    /// The last branch before the assertion.
    pub site: Site,
}

/// How a transaction ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// How the top frame ended.
    pub status: Status,
    /// The returned or revert data.
    pub output: Bytes,
    /// The gas that a node would charge.
    pub gas_used: u64,
    /// The gas that opcodes consumed, without the gas that halts burned: a deterministic measure of
    /// run time.
    pub work: u64,
    /// Where the revert or halt began. Frames that only bubbled the revert data up do not count.
    pub site: Site,
    /// Some frame ran out of gas.
    pub out_of_gas: bool,
    /// The assertion that reverted the transaction, or that left the failure slot set.
    pub assertion: Option<Box<FailedAssertion>>,
}

impl Outcome {
    /// Whether the top frame succeeded.
    pub fn succeeded(&self) -> bool {
        self.status == Status::Success
    }

    /// Whether `vm.assume(false)` discarded the transaction.
    pub fn discarded(&self) -> bool {
        self.status == Status::Revert && *self.output == ASSUME_REVERT
    }

    /// The reason, which may be empty, if `vm.skip(true)` ended the transaction.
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
    /// The end of `vm.sleep`.
    Sleep,
    /// A fork's RPC node.
    Fetch,
}

/// The error of a transaction that the interrupt flag stopped. Its writes were undone.
#[derive(Clone, Copy, Debug, derive_more::Display)]
#[display("interrupted")]
pub struct Interrupted;

impl std::error::Error for Interrupted {}

/// A log. It is kept when its frame reverts, since it may hold the only reason for a failure.
#[derive(Clone, Debug)]
pub struct Emitted {
    pub log: Log,
    /// The frame that emitted the log, or an enclosing frame, reverted.
    pub reverted: bool,
    /// The last branch before the log.
    pub site: Site,
}

/// How a call or creation frame ended.
#[derive(Clone, Debug, Default)]
pub(crate) struct FrameResult {
    pub result: InstructionResult,
    pub output: Bytes,
    /// The gas that goes back to the caller.
    pub gas_left: u64,
    pub refund: i64,
    /// Where the failure began, if the frame failed.
    pub site: Site,
}

impl FrameResult {
    /// A result without output. A halt consumes all of `gas`; a revert does not (EIP-140).
    pub fn bare(result: InstructionResult, gas: u64) -> Self {
        let gas_left = if result.is_ok_or_revert() { gas } else { 0 };
        Self { result, output: Bytes::new(), gas_left, refund: 0, site: Site::default() }
    }

    pub fn is_fatal(&self) -> bool {
        self.result == InstructionResult::FatalExternalError
    }
}

/// How a creation ended, and the new contract's address if it succeeded.
pub(crate) type CreateOutcome = (FrameResult, Option<Address>);
