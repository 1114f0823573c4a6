//! Where the executor hands over to cheatcodes.

use std::ops::{Deref, DerefMut};

use alloy_primitives::{Address, Bytes, hex};
use anyhow::anyhow;
use revm::interpreter::{CreateInputs, InstructionResult, SharedMemory};

use super::table::{self, Answer, Reach, Refusal, require};
use crate::chain::call::Message;
use crate::chain::create::Creation;
use crate::chain::frame::Exit;
use crate::chain::machine::Machine;
use crate::config::CheatcodeSettings;

/// What a cheatcode works with: the machine, whose running frame is the one that called it.
pub(super) struct Context<'a> {
    machine: &'a mut Machine,
    /// The contract that called it.
    pub caller: Address,
}

impl Deref for Context<'_> {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        self.machine
    }
}

impl DerefMut for Context<'_> {
    fn deref_mut(&mut self) -> &mut Machine {
        self.machine
    }
}

impl Context<'_> {
    fn dispatch(&mut self, calldata: &[u8]) -> Answer<Bytes> {
        let Some((entry, arguments)) = table::find(calldata) else {
            let selector = hex::encode_prefixed(&calldata[..calldata.len().min(4)]);
            return Err(format!("no cheatcode has the selector {selector}").into());
        };
        // Nothing that was worked out from a stand-in may reach the world outside.
        require(!self.store.fetch_failed(), "a fetch failed")?;
        require(self.may_cheat(), "this contract comes from a fork; use `allowCheatcodes`")?;
        if entry.reach != Reach::Pure {
            self.call_memo.spoil();
            self.gathered.volatile |= entry.reach == Reach::World;
        }
        match &entry.handler {
            Some(handler) => handler(self, arguments),
            None => Err(self.unsupported(&format!("the cheatcode `vm.{}`", entry.signature))),
        }
    }

    /// Ends the run, since a revert would silently hide the code that follows.
    pub fn unsupported(&mut self, what: &str) -> Refusal {
        self.fail(anyhow!(
            "{what} is not supported; avoid it, or exclude the function that uses it"
        ));
        Refusal(Bytes::new())
    }
}

impl Machine {
    pub(super) fn cheat_settings(&self) -> &CheatcodeSettings {
        self.settings.cheatcodes.as_ref().expect("cheatcodes run only when they are on")
    }

    pub(in crate::chain) fn run_cheatcode(
        &mut self,
        message: &Message,
        memory: &mut SharedMemory,
    ) -> Exit {
        if message.target != message.callee {
            // As in forge, a `DELEGATECALL` runs the account's code, which only stops.
            return Exit::bare(InstructionResult::Stop, message.gas);
        }
        let mut calldata = std::mem::take(&mut self.cheats.calldata);
        memory.global_slice_range(message.input.clone()).clone_into(&mut calldata);
        let answer = Context { machine: self, caller: message.caller }.dispatch(&calldata);
        self.cheats.calldata = calldata;
        if self.gathered.fatal.is_some() {
            return Exit::bare(InstructionResult::FatalExternalError, 0);
        }
        let mut exit = Exit::bare(InstructionResult::Return, message.gas);
        self.overrule(&mut exit, answer);
        exit
    }

    /// Makes a call end with `answer`.
    pub(super) fn overrule(&self, exit: &mut Exit, answer: Answer<Bytes>) {
        match answer {
            Ok(output) => (exit.result, exit.output) = (InstructionResult::Return, output),
            Err(Refusal(output)) => {
                (exit.result, exit.output) = (InstructionResult::Revert, output);
                exit.site = self.site();
            }
        }
    }

    pub(in crate::chain) fn run_console(
        &mut self,
        message: &Message,
        memory: &mut SharedMemory,
    ) -> Exit {
        self.heed_console(&memory.global_slice_range(message.input.clone()));
        Exit::bare(InstructionResult::Stop, message.gas)
    }

    pub(in crate::chain) fn intercept_call(
        &mut self,
        mut message: Message,
        memory: &mut SharedMemory,
    ) -> Exit {
        let origin = self.prank_call(&mut message);
        let exit = self.call_unaltered(&message, memory);
        self.end_prank(origin);
        exit
    }

    pub(in crate::chain) fn intercept_create(
        &mut self,
        mut inputs: CreateInputs,
        memory: &mut SharedMemory,
    ) -> Creation {
        let origin = self.prank_create(&mut inputs);
        let creation = self.create_unaltered(&inputs, memory);
        self.end_prank(origin);
        creation
    }
}
