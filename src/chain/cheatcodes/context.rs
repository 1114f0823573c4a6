//! What cheatcodes may read and write, and the dispatch of a call to the cheatcode address.

use std::sync::atomic::AtomicBool;

use alloy_primitives::{Address, Bytes, U256, hex};
use anyhow::anyhow;
use revm::interpreter::{CreateInputs, InstructionResult, SharedMemory};

use super::state::Cheats;
use super::table::{self, CheatResult, CheatcodeRevert, Purity, require};
use crate::chain::cache::StaticCallCache;
use crate::chain::inputs::CallInputs;
use crate::chain::outcome::{FrameResult, Site};
use crate::chain::state::{ActiveFrame, CellId, CellStore, CodeTable, TxState};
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
    pub caller: Address,
    pub gas: u64,
    pub tx_calldata: &'a [u8],
    /// The creation that `deployCode` asks of the executor.
    pub deployment: Option<Box<CreateInputs>>,
}

impl CheatContext<'_> {
    /// Answers a call to the cheatcode address. If a creation is returned too, the executor must
    /// run it and give its address or revert data as the call's output.
    pub fn run_cheatcode(
        self,
        inputs: &CallInputs,
        memory: &SharedMemory,
    ) -> (FrameResult, Option<Box<CreateInputs>>) {
        let CallInputs { caller, gas, .. } = *inputs;
        if inputs.target != inputs.callee {
            // As in forge, a `DELEGATECALL` runs the account's code, which is a single `STOP`.
            return (FrameResult::bare(InstructionResult::Stop, gas), None);
        }
        let tx_calldata = &*memory.global_slice_range(0..self.cheats.per_tx.calldata_size);
        let call = RunningCheatcode { caller, gas, tx_calldata, deployment: None };
        let mut cx = CheatContext { call, ..self };
        let result = cx.dispatch(&memory.global_slice_range(inputs.input.clone()));
        if cx.tx.fatal.is_some() {
            return (FrameResult::bare(InstructionResult::FatalExternalError, 0), None);
        }
        let mut exit = FrameResult::bare(InstructionResult::Return, gas);
        cx.set_result(&mut exit, result);
        (exit, cx.call.deployment)
    }

    fn dispatch(&mut self, calldata: &[u8]) -> CheatResult<Bytes> {
        let Some((entry, arguments)) = table::find(calldata) else {
            let selector = hex::encode_prefixed(&calldata[..calldata.len().min(4)]);
            return Err(format!("no cheatcode has the selector {selector}").into());
        };
        // A value computed from the placeholder of a failed fetch must not reach a file or command.
        require(!self.store.fetch_failed(), "a fetch failed")?;
        require(self.may_cheat(), "this contract comes from a fork; use `allowCheatcodes`")?;
        if entry.purity != Purity::Pure {
            self.call_cache.mark_uncacheable();
            self.tx.add_effects(1);
            self.tx.volatile |= entry.purity == Purity::Volatile;
        }
        (entry.handler)(self, arguments)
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

    /// Ends the run, since a revert would silently hide the code that follows.
    pub(super) fn unsupported(&mut self, what: &str) -> CheatcodeRevert {
        let advice = "avoid it, or exclude the function that uses it";
        self.tx.fail(anyhow!("{what} is not supported; {advice}"));
        CheatcodeRevert(Bytes::new())
    }

    pub(super) fn config(&self) -> &CheatcodeSettings {
        self.settings.cheatcodes.as_ref().expect("cheatcodes run only when they are on")
    }

    /// Writes a cell so that only the revert of the whole transaction undoes the write.
    pub(super) fn write_unrevertible(&mut self, cell: CellId, value: U256) {
        self.store.write(cell, value);
        self.tx.unrevertible.push((cell, value));
    }
}
