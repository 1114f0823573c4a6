//! The state of the running transaction that is not kept in cells.

use alloy_primitives::{Address, Bytes, U256};
use revm::interpreter::InstructionResult;
use revm::precompile::Precompiles;

use super::code::CodeId;
use super::meter::GasMeter;
use super::store::{AccountId, CellId};
use crate::chain::margin::Margin;
use crate::chain::outcome::{Emitted, FailedAssertion, FrameFailure, Interrupted, Wait};

#[derive(Clone, Copy, Default)]
pub(crate) struct ActiveFrame {
    /// The account whose storage the frame uses.
    pub account: AccountId,
    pub code: CodeId,
    /// The number of open frames, this one included; zero outside the EVM.
    pub depth: usize,
}

/// What a transaction accumulates. It stays readable until the next transaction begins.
#[derive(Default)]
pub(crate) struct TxState {
    pub logs: Vec<Emitted>,
    pub log_bytes: usize,
    /// The writes, logs and other allocations so far, which the executor limits.
    pub effects: u32,
    /// The gas used before an interrupt, if one stopped running code.
    pub unfinished_work: Option<u64>,
    /// What the transaction was waiting for when an interrupt ended it.
    pub interrupted_wait: Option<Wait>,
    pub created: Vec<Address>,
    /// The address that a deployment made, until `Chain::deploy` takes it.
    pub deployed: Option<Address>,
    pub destroyed: Vec<Address>,
    /// How many of `created`, and how many of `destroyed`, an isolated call has dealt with.
    pub earlier_creations: usize,
    pub finished_selfdestructs: usize,
    /// The next creation comes from `deployCode`, and so is not isolated.
    pub deploys_code: bool,
    /// The precompiles in force, if `setEvmVersion` has replaced the chain's own.
    pub precompiles: Option<&'static Precompiles>,
    /// Writes by cheatcodes, which are applied again after an inner frame reverts.
    pub unrevertible: Vec<(CellId, U256)>,
    /// The balance and nonce cells in `unrevertible`, in a Foundry project.
    pub cheat_writes: Vec<CellId>,
    pub gas_limit: u64,
    pub meter: GasMeter,
    /// The gas that was charged without executing anything for it, such as what halted frames
    /// forfeited.
    pub gas_burned: u64,
    /// The gas that was executed without being charged, as when metering is paused.
    pub gas_unmetered: u64,
    /// The gas charged for calls that the `STATICCALL` cache answered.
    pub gas_cached: u64,
    /// Some frame ran out of gas.
    pub out_of_gas: bool,
    /// The result depends on more than the cells read, such as a file, and must not be cached.
    pub volatile: bool,
    /// The last assertion to revert, with its revert data.
    pub assertion: Option<(FailedAssertion, Bytes)>,
    /// The last frame below the top one that failed, unless it was static.
    pub inner_failure: Option<FrameFailure>,
    /// The margin of the last `vm.assert*` of two numbers that failed.
    pub assertion_margin: Option<Margin>,
    /// An error that ends the whole run. Every open frame stops.
    pub fatal: Option<anyhow::Error>,
}

impl TxState {
    /// Forgets the previous transaction, and keeps the allocations.
    #[inline]
    pub fn reset(&mut self) {
        self.logs.clear();
        self.created.clear();
        self.destroyed.clear();
        (self.log_bytes, self.effects, self.gas_cached, self.gas_burned) = (0, 0, 0, 0);
        (self.earlier_creations, self.finished_selfdestructs, self.gas_unmetered) = (0, 0, 0);
        (self.meter, self.deploys_code) = (GasMeter::default(), false);
        (self.unfinished_work, self.interrupted_wait) = (None, None);
        (self.out_of_gas, self.volatile, self.assertion) = (false, false, None);
        (self.assertion_margin, self.inner_failure) = (None, None);
    }

    #[inline]
    pub fn add_effects(&mut self, count: usize) {
        self.effects = self.effects.saturating_add(u32::try_from(count).unwrap_or(u32::MAX));
    }

    /// Ends the run with `error`, unless an earlier error already does.
    #[cold]
    pub fn fail(&mut self, error: anyhow::Error) -> InstructionResult {
        self.fatal.get_or_insert(error);
        InstructionResult::FatalExternalError
    }

    /// Fails with [`Interrupted`]. `unspent` is the gas given to a frame that will now not run.
    #[cold]
    pub fn interrupt(&mut self, unspent: u64) -> InstructionResult {
        self.gas_burned += unspent;
        self.unfinished_work = Some(0);
        self.fail(Interrupted.into())
    }
}
