//! Where the executor hands over to cheatcodes.

use std::ops::{Deref, DerefMut};

use alloy_primitives::{Address, B256, Bytes, hex, keccak256};
use anyhow::anyhow;
use revm::interpreter::{CreateInputs, InstructionResult, SharedMemory};

use super::table::{self, Answer, Purity, Refusal, require};
use crate::chain::exec::call::CallInputs;
use crate::chain::exec::create::CreateOutcome;
use crate::chain::exec::frame::FrameResult;
use crate::chain::exec::machine::Machine;
use crate::chain::outcome::Site;
use crate::chain::state::store::CellKind;
use crate::config::CheatcodeSettings;

/// What a cheatcode works with: the machine, whose running frame is the one that called it.
pub(super) struct Context<'a> {
    machine: &'a mut Machine,
    /// The contract that called it.
    pub caller: Address,
    memory: &'a mut SharedMemory,
    /// The gas that goes back to it.
    pub gas: u64,
    /// Where its failure began, if that was inside a creation.
    pub failure_site: Option<Site>,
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
        if entry.purity != Purity::Pure {
            self.call_cache.mark_uncacheable();
            self.add_effects(1);
            self.tx.volatile |= entry.purity == Purity::Volatile;
        }
        match &entry.handler {
            Some(handler) => handler(self, arguments),
            None => Err(self.unsupported(&format!("the cheatcode `vm.{}`", entry.signature))),
        }
    }

    /// Creates a contract as the calling frame would, and with its gas.
    pub fn create_inside(&mut self, inputs: CreateInputs) -> CreateOutcome {
        let creation = self.machine.create(inputs, self.memory);
        self.gas = creation.0.gas_left;
        creation
    }

    /// The hash of the transaction's calldata.
    pub fn calldata_hash(&self) -> B256 {
        keccak256(&*self.memory.global_slice_range(0..self.cheats.passing.calldata_size))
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

    /// Whether the project is forge's, and not Medusa's or Echidna's.
    pub(super) fn follows_forge(&self) -> bool {
        !self.cheat_settings().pranks_end_with_frame
    }

    pub(in crate::chain) fn run_cheatcode(
        &mut self,
        message: &CallInputs,
        memory: &mut SharedMemory,
    ) -> FrameResult {
        if message.target != message.callee {
            // As in forge, a `DELEGATECALL` runs the account's code, which only stops.
            return FrameResult::bare(InstructionResult::Stop, message.gas);
        }
        let mut calldata = std::mem::take(&mut self.cheats.calldata);
        memory.global_slice_range(message.input.clone()).clone_into(&mut calldata);
        let CallInputs { caller, gas, .. } = *message;
        let mut context = Context { machine: self, caller, memory, gas, failure_site: None };
        let answer = context.dispatch(&calldata);
        let Context { gas, failure_site, .. } = context;
        self.cheats.calldata = calldata;
        if self.tx.fatal.is_some() {
            return FrameResult::bare(InstructionResult::FatalExternalError, 0);
        }
        let mut exit = FrameResult::bare(InstructionResult::Return, gas);
        self.overrule(&mut exit, answer);
        exit.site = failure_site.unwrap_or(exit.site);
        exit
    }

    /// Makes a call end with `answer`.
    pub(super) fn overrule(&self, exit: &mut FrameResult, answer: Answer<Bytes>) {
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
        message: &CallInputs,
        memory: &mut SharedMemory,
    ) -> FrameResult {
        self.heed_console(&memory.global_slice_range(message.input.clone()));
        FrameResult::bare(InstructionResult::Stop, message.gas)
    }

    pub(in crate::chain) fn intercept_call(
        &mut self,
        message: &mut CallInputs,
        memory: &mut SharedMemory,
    ) -> FrameResult {
        let origin = self.prank_call(message);
        let mocked = if self.cheats.mocked() != 0 || self.cheats.expecting() {
            let input = memory.global_slice_range(message.input.clone());
            self.use_stand_in(message, &input);
            self.count_expected_call(message, &input);
            self.answer_mocked(message, &input)
        } else {
            None
        };
        let exit = mocked.unwrap_or_else(|| self.call_unaltered(message, memory));
        self.end_prank(origin);
        exit
    }

    pub(in crate::chain) fn route_creation(
        &mut self,
        inputs: &mut CreateInputs,
        memory: &mut SharedMemory,
    ) -> CreateOutcome {
        let intercepted = self.cheats.intercept_calls();
        let origin = intercepted.then(|| self.prank_create(inputs));
        let address = self.cheats.expecting().then(|| {
            let creator = self.store.account(inputs.caller());
            inputs.created_address(self.read_field(creator, CellKind::Nonce).saturating_to())
        });
        let mut creation = self.create_unaltered(inputs, memory);
        if let Some(origin) = origin {
            self.end_prank(origin);
        }
        if self.cheats.expecting() {
            self.check_creation(address, &mut creation);
        }
        creation
    }
}
