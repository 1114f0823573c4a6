//! The seam through which a cheatcode has the executor run whole transactions inside the current
//! one. The cheatcode returns first, since it borrows parts of the executor.

use alloy_primitives::{B256, Bytes};
use revm::context::TxEnv;
use revm::context::result::InvalidTransaction;

use super::{AbiValue, CheatContext, CheatResult, Cheats};
use crate::chain::outcome::FrameResult;

/// Where an inner transaction comes from, which decides what it pays and must obey.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InnerKind {
    /// The test signed it. It pays its fees, and its nonce and size are not checked.
    Broadcast,
    /// The test signed it. It is free, and must have the sender's nonce and keep to the protocol's
    /// limits on gas (EIP-7825) and init code (EIP-3860).
    Simulated,
    /// As `Broadcast`, but it was fetched from a node, and so may call only pure cheatcodes.
    Remote,
    /// As `Remote`, but it only builds a fork's state, so no inspector sees it.
    History,
}

/// The executor, as deferred work sees it.
pub(crate) trait InnerExecutor {
    /// The cheatcodes' view of the frame that called the cheatcode.
    fn context(&mut self) -> CheatContext<'_>;

    /// Runs `tx` in the present block and on the active fork, and returns how its top frame ended.
    /// An invalid transaction changes nothing. After a fatal result, nothing more may run.
    fn run(&mut self, tx: &TxEnv, kind: InnerKind) -> Result<FrameResult, InvalidTransaction>;
}

type Work = Box<dyn FnOnce(&mut dyn InnerExecutor) -> CheatResult<Bytes>>;

/// The rest of a cheatcode.
pub(crate) struct Deferred {
    name: &'static str,
    work: Work,
}

impl Deferred {
    /// Does the work, and returns the result of the cheatcode's call, which was given `gas`.
    pub fn finish(self, executor: &mut dyn InnerExecutor, gas: u64) -> FrameResult {
        let result = (self.work)(executor).map_err(|revert| revert.named(self.name));
        executor.context().exit_with(result, gas)
    }
}

impl CheatContext<'_> {
    /// Runs `work` once this cheatcode has returned. Its result replaces the returned placeholder.
    pub(super) fn defer<R: AbiValue + Default>(
        &mut self,
        work: impl FnOnce(&mut dyn InnerExecutor) -> CheatResult<R> + 'static,
    ) -> CheatResult<R> {
        let work: Work = Box::new(|executor| Ok(work(executor)?.abi_encode().into()));
        self.call.deferred = Some(Deferred { name: self.call.name, work });
        Ok(R::default())
    }
}

/// What an inner transaction replaces of the cheatcode state while it runs.
pub(crate) struct OuterTransaction {
    blob_hashes: Option<Vec<B256>>,
    is_remote: bool,
}

impl Cheats {
    pub fn enter_inner(&mut self, tx: &TxEnv, kind: InnerKind) -> OuterTransaction {
        let is_remote = self.per_tx.runs_remote_transaction;
        self.per_tx.runs_remote_transaction |=
            matches!(kind, InnerKind::Remote | InnerKind::History);
        OuterTransaction {
            blob_hashes: self.per_tx.blob_hashes.replace(tx.blob_hashes.clone()),
            is_remote,
        }
    }

    pub fn leave_inner(&mut self, outer: OuterTransaction) {
        self.per_tx.runs_remote_transaction = outer.is_remote;
        self.per_tx.blob_hashes = outer.blob_hashes;
    }
}
