//! What cheatcodes may read and write, and the dispatch of a call to the cheatcode address.

use std::sync::atomic::AtomicBool;

use alloy_primitives::{Address, Bytes, U256};
use anyhow::anyhow;
use revm::interpreter::{CreateInputs, InstructionResult, SharedMemory};

use super::deferred::Deferred;
use super::state::Cheats;
use super::table::{self, CheatResult, CheatcodeRevert, Purity, require};
use crate::chain::cache::StaticCallCache;
use crate::chain::inputs::CallInputs;
use crate::chain::outcome::{FrameResult, Site};
use crate::chain::state::{ActiveFrame, CellId, CellStore, CodeTable, Env, TxState};
use crate::config::{ChainSettings, CheatcodeSettings};

/// The parts of the executor that cheatcodes borrow.
pub(crate) struct CheatContext<'a> {
    pub store: &'a mut CellStore,
    pub codes: &'a mut CodeTable,
    pub tx: &'a mut TxState,
    pub cheats: &'a mut Cheats,
    pub call_cache: &'a mut StaticCallCache,
    pub settings: &'a ChainSettings,
    pub interrupt: &'a AtomicBool,
    /// The frame that makes the call, and that frame's last branch.
    pub frame: ActiveFrame,
    pub site: Site,
    /// The default, unless a cheatcode is running.
    pub call: RunningCheatcode<'a>,
}

#[derive(Default)]
pub(crate) struct RunningCheatcode<'a> {
    pub name: &'static str,
    pub caller: Address,
    pub gas: u64,
    pub tx_calldata: &'a [u8],
    /// The creation that `deployCode` asks of the executor.
    pub deployment: Option<Box<CreateInputs>>,
    pub deferred: Option<Deferred>,
}

/// What the executor must do to finish a cheatcode.
pub(crate) enum Sequel {
    /// Run this creation, and give its address or revert data as the call's output.
    Creation(Box<CreateInputs>),
    Deferred(Deferred),
}

impl CheatContext<'_> {
    /// Answers a call to the cheatcode address.
    pub fn run_cheatcode(
        self,
        inputs: &CallInputs,
        memory: &SharedMemory,
    ) -> (FrameResult, Option<Sequel>) {
        let CallInputs { caller, gas, .. } = *inputs;
        if inputs.target != inputs.callee {
            // As in forge, a `DELEGATECALL` runs the account's code, which is a single `STOP`.
            return (FrameResult::bare(InstructionResult::Stop, gas), None);
        }
        let tx_calldata = &*memory.global_slice_range(0..self.cheats.per_tx.calldata_size);
        let call = RunningCheatcode { caller, gas, tx_calldata, ..Default::default() };
        let mut cx = CheatContext { call, ..self };
        let result = cx.dispatch(&memory.global_slice_range(inputs.input.clone()));
        let exit = cx.exit_with(result, gas);
        let RunningCheatcode { deployment, deferred, .. } = cx.call;
        let sequel = deployment.map(Sequel::Creation).or(deferred.map(Sequel::Deferred));
        let sequel = sequel.filter(|_| exit.result.is_ok());
        (exit, sequel)
    }

    fn dispatch(&mut self, calldata: &[u8]) -> CheatResult<Bytes> {
        let Some((entry, arguments)) = table::find(calldata) else {
            return Err(self.refuse_unknown(calldata));
        };
        // A value computed from the placeholder of a failed fetch must not reach a file or command.
        require(!self.store.fetch_failed(), "a fetch failed")?;
        require(self.may_cheat(), "this contract comes from a fork; use `allowCheatcodes`")?;
        if entry.purity != Purity::Pure {
            self.call_cache.mark_uncacheable();
            let is_remote = self.cheats.per_tx.runs_remote_transaction;
            require(!is_remote, "a transaction from a fork cannot call this cheatcode")?;
            self.cheats.check_sandbox(entry)?;
            self.tx.add_effects(1);
            self.tx.volatile |= entry.purity == Purity::Volatile;
        }
        self.call.name = entry.name();
        (entry.handler)(self, arguments).map_err(|revert| revert.named(entry.name()))
    }

    /// How a call to a cheatcode ends.
    #[inline]
    pub(super) fn exit_with(&self, result: CheatResult<Bytes>, gas: u64) -> FrameResult {
        if self.tx.fatal.is_some() {
            return FrameResult::bare(InstructionResult::FatalExternalError, 0);
        }
        let mut exit = FrameResult::bare(InstructionResult::Return, gas);
        self.set_result(&mut exit, result);
        exit
    }

    /// Makes a call return or revert as `result` says.
    pub(super) fn set_result(&self, exit: &mut FrameResult, result: CheatResult<Bytes>) {
        match result {
            Ok(output) => (exit.result, exit.output) = (InstructionResult::Return, output),
            Err(CheatcodeRevert(output)) => {
                (exit.result, exit.output) = (InstructionResult::Revert, output);
                exit.site = self.site;
            }
        }
    }

    /// Ends the campaign, since a revert would silently hide the code that follows.
    pub(super) fn unsupported(&mut self, what: &str) -> CheatcodeRevert {
        let advice = "avoid it, or exclude the function that uses it";
        self.tx.fail(anyhow!("{what} is not supported; {advice}"));
        CheatcodeRevert(Bytes::new())
    }

    pub(super) fn config(&self) -> &CheatcodeSettings {
        self.settings.cheatcodes.as_ref().expect("cheatcodes run only when they are on")
    }

    pub(super) fn origin(&mut self) -> Address {
        Address::from_word(self.store.read(Env::Origin.cell()).into())
    }

    /// Writes a cell so that only the revert of the whole transaction undoes the write.
    pub(super) fn write_unrevertible(&mut self, cell: CellId, value: U256) {
        self.store.write(cell, value);
        self.tx.unrevertible.push((cell, value));
    }
}
