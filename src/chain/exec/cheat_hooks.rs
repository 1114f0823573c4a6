//! The points at which the executor calls the cheatcodes, as revm calls Foundry's inspector.

use alloy_primitives::Bytes;
use revm::interpreter::{CreateInputs, InstructionResult, SharedMemory};

use super::inner::Suspended;
use super::machine::Machine;
use crate::chain::cheatcodes::{CheatContext, Sequel};
use crate::chain::inputs::CallInputs;
use crate::chain::outcome::{CreateOutcome, FrameResult};
use crate::chain::state::{Builtin, CellKind, Env, FrameGas};

impl Machine {
    #[inline(always)]
    pub fn cheat_context(&mut self) -> CheatContext<'_> {
        CheatContext {
            site: self.site(),
            store: &mut self.store,
            codes: &mut self.codes,
            tx: &mut self.tx,
            cheats: &mut self.cheats,
            call_cache: &mut self.call_cache,
            settings: &self.settings,
            interrupt: &self.interrupt,
            frame: self.active,
            call: Default::default(),
        }
    }

    /// Runs a cheatcode, or else makes the call under the pranks, mocks and expectations in force.
    #[inline]
    pub fn route_call(&mut self, call: &mut CallInputs, memory: &mut SharedMemory) -> FrameResult {
        let mut exit = match self.store.builtin(call.callee) {
            Some(Builtin::Cheatcodes) if self.cheats.has_expectations() => {
                let must_revert = self.cheat_context().expects_cheatcode_revert();
                let mut exit = self.call_cheatcode(call, memory);
                self.cheat_context().check_cheatcode(must_revert, &mut exit);
                return exit;
            }
            Some(Builtin::Cheatcodes) => return self.call_cheatcode(call, memory),
            Some(Builtin::Console) => {
                self.cheat_context()
                    .check_console_line(&memory.global_slice_range(call.input.clone()));
                return FrameResult::bare(InstructionResult::Stop, call.gas);
            }
            _ if self.cheats.intercepts_calls() => self.intercept_call(call, memory),
            _ => self.execute_call(call, memory),
        };
        if self.cheats.records_state_diff() {
            self.cheat_context().record_frame_end(Some(call.target), &exit);
        }
        let (gas, failed) = (FrameGas::of(call.gas, &exit), !exit.result.is_ok());
        if self.cheats.has_expectations() {
            self.cheat_context().check_call(call, &mut exit);
        }
        self.tx.meter.record_call(gas, failed && exit.result.is_ok());
        exit
    }

    fn call_cheatcode(&mut self, call: &CallInputs, memory: &mut SharedMemory) -> FrameResult {
        let start = self.store.checkpoint();
        let (exit, sequel) = self.cheat_context().run_cheatcode(call, memory);
        if self.cheats.records_interventions() {
            self.cheat_context().note_cheatcode(start);
        }
        let inputs = match sequel {
            None => return exit,
            Some(Sequel::Deferred(rest)) => {
                return rest.finish(&mut Suspended { machine: self, memory }, call.gas);
            }
            Some(Sequel::Creation(inputs)) => inputs,
        };
        // `deployCode` creates its contract as the calling frame would, and with that frame's gas.
        self.tx.deploys_code = self.isolates();
        let (FrameResult { output, gas_left, site, .. }, address) = self.create(*inputs, memory);
        match address {
            _ if self.tx.fatal.is_some() => {
                FrameResult::bare(InstructionResult::FatalExternalError, 0)
            }
            Some(it) => FrameResult { output: Bytes::from(it.into_word()), gas_left, ..exit },
            None => {
                FrameResult { result: InstructionResult::Revert, output, gas_left, site, ..exit }
            }
        }
    }

    fn intercept_call(&mut self, call: &mut CallInputs, memory: &mut SharedMemory) -> FrameResult {
        let (origin, maker) = (self.store.peek(Env::Origin.cell()), call.caller);
        let broadcast = self.cheat_context().prank_call(call);
        let mocked = self.cheat_context().count_and_mock_call(call, memory);
        let answer = mocked.or_else(|| self.cheat_context().broadcast_call(broadcast?, call));
        if answer.is_none() && self.cheats.records_state_diff() {
            self.cheat_context().record_call(call, memory);
        }
        let exit = answer.unwrap_or_else(|| self.execute_call(call, memory));
        self.cheat_context().end_prank(origin);
        if self.cheats.records_interventions() && exit.result.is_ok() {
            self.cheat_context().note_call(maker, call, memory);
        }
        exit
    }

    /// Makes a creation under the pranks and expectations in force.
    pub fn route_creation(
        &mut self,
        inputs: &mut CreateInputs,
        memory: &mut SharedMemory,
    ) -> CreateOutcome {
        let origin = self.cheats.intercepts_calls().then(|| self.store.peek(Env::Origin.cell()));
        if origin.is_some() {
            self.cheat_context().prank_create(inputs);
        }
        let is_watched = self.cheats.has_expectations() || self.cheats.records_state_diff();
        let address = is_watched.then(|| {
            let nonce = self.store.field_at(inputs.caller(), CellKind::Nonce);
            inputs.created_address(self.store.read(nonce).saturating_to())
        });
        let intercepted = address.and_then(|it| self.cheat_context().begin_creation(inputs, it));
        let mut outcome = intercepted.unwrap_or_else(|| self.execute_create(inputs, memory));
        if self.cheats.records_state_diff() {
            let account = outcome.1.or(address).map(|it| self.store.account(it));
            self.cheat_context().record_frame_end(account, &outcome.0);
        }
        if let Some(origin) = origin {
            self.cheat_context().end_prank(origin);
        }
        let (gas, failed) = (FrameGas::of(inputs.gas_limit(), &outcome.0), outcome.1.is_none());
        if self.cheats.has_expectations() {
            self.cheat_context().check_creation(inputs, address, &mut outcome);
        }
        self.tx.meter.record_creation(gas, failed && outcome.0.result.is_ok());
        outcome
    }

    /// Tells the mapping recorder what the running frame is hashing.
    #[cold]
    pub fn record_hash(&mut self, input: &[u8]) {
        self.cheats.record_hash(self.store.address(self.active.account), input);
    }
}
