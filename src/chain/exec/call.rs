//! Message calls.

use alloy_primitives::{Address, U256};
use revm::bytecode::opcode as op;
use revm::handler::precompile_output_to_interpreter_result;
use revm::interpreter::instructions::contract::get_memory_input_and_out_ranges;
use revm::interpreter::{
    CallInput, InputsImpl, InstructionExecResult, InstructionResult, Interpreter, SharedMemory,
};
use revm::precompile::Precompile;
use revm::primitives::constants::CALL_STACK_LIMIT;
use revm::primitives::hardfork::SpecId;

use super::frame::Frame;
use super::instructions::{OpcodeContext, charge};
use super::machine::Machine;
use crate::chain::inputs::{CallInputs, CallKind};
use crate::chain::outcome::{FrameResult, Status};
use crate::chain::state::{AccountId, CodeId};

/// `CALL`, `CALLCODE`, `DELEGATECALL` (EIP-7) and `STATICCALL` (EIP-214). revm's own instructions
/// would box the inputs and leave the interpreter's loop.
pub(crate) fn opcode<const OPCODE: u8>(context: OpcodeContext<'_>) -> InstructionExecResult {
    let OpcodeContext { interpreter, host: machine } = context;
    let (kind, since) = match OPCODE {
        op::CALL => (CallKind::Call, SpecId::FRONTIER),
        op::CALLCODE => (CallKind::CallCode, SpecId::FRONTIER),
        op::DELEGATECALL => (CallKind::DelegateCall, SpecId::HOMESTEAD),
        _ => (CallKind::StaticCall, SpecId::BYZANTIUM),
    };
    if !machine.spec.is_enabled_in(since) {
        return Err(InstructionResult::NotActivated);
    }
    let (offered, to) = (interpreter.stack.pop()?, interpreter.stack.pop()?);
    let sends = matches!(kind, CallKind::Call | CallKind::CallCode);
    let sent = if sends { interpreter.stack.pop()? } else { U256::ZERO };
    // A static frame may not send value with `CALL` (EIP-214).
    if kind == CallKind::Call && interpreter.runtime_flag.is_static && !sent.is_zero() {
        return Err(InstructionResult::CallNotAllowedInsideStatic);
    }
    let (input, output) = get_memory_input_and_out_ranges(interpreter, &machine.gas_params)?;
    machine.check_frame_limits()?;
    let callee = machine.store.account(Address::from_word(to.into()));
    let access_cost = machine.access_cost(callee, kind, !sent.is_zero());
    charge(interpreter, access_cost)?;
    let gas = machine.forward_gas(interpreter, offered.saturating_to(), !sent.is_zero())?;

    let frame = &interpreter.input;
    let (caller, target, value) = match kind {
        CallKind::Call | CallKind::StaticCall => (frame.target_address, callee, sent),
        CallKind::CallCode => (frame.target_address, machine.active.account, sent),
        CallKind::DelegateCall => (frame.caller_address, machine.active.account, frame.call_value),
    };
    let is_static = interpreter.runtime_flag.is_static || kind == CallKind::StaticCall;
    let input = if input.is_empty() { 0..0 } else { input };
    let call = CallInputs { kind, caller, target, callee, value, input, gas, is_static };
    let exit = machine.call(call, &mut interpreter.memory);

    machine.resume(interpreter, &exit)?;
    interpreter.memory.set(output.start, &exit.output[..exit.output.len().min(output.len())]);
    // The whole output stays available to `RETURNDATACOPY` (EIP-211).
    interpreter.return_data.0 = exit.output;
    let pushed = interpreter.stack.push(U256::from(exit.result.is_ok()));
    debug_assert!(pushed);
    Ok(())
}

impl Machine {
    /// The gas beyond the opcode's static cost: for a cold callee (EIP-2929), for sending value,
    /// for a new account (only with value since EIP-161), and for loading a delegate (EIP-7702).
    #[inline]
    pub(super) fn access_cost(
        &mut self,
        callee: AccountId,
        kind: CallKind,
        sends_value: bool,
    ) -> u64 {
        let cold_cost = self.gas_params.cold_account_additional_cost();
        let mut cost = if self.store.warm(callee) { cold_cost } else { 0 };
        if sends_value {
            cost += self.gas_params.transfer_value_cost();
        }
        let free_without_value = self.spec.is_enabled_in(SpecId::SPURIOUS_DRAGON);
        if kind == CallKind::Call
            && (sends_value || !free_without_value)
            && self.store.is_empty(callee)
        {
            cost += self.gas_params.new_account_cost(free_without_value, sends_value);
        }
        let code = self.codes.code_of(&mut self.store, callee);
        if let Some(delegate) = self.delegate(code) {
            cost += self.gas_params.warm_storage_read_cost();
            cost += if self.store.warm(delegate) { cold_cost } else { 0 };
        }
        cost
    }

    /// The account that EIP-7702 code points to.
    #[inline]
    pub(super) fn delegate(&mut self, code: CodeId) -> Option<AccountId> {
        let address = self.codes[code].bytecode.eip7702_address()?;
        Some(self.store.account(address))
    }

    /// Takes the callee's gas from the caller: all but 1/64 at most (EIP-150), plus a free stipend.
    #[inline]
    fn forward_gas(
        &mut self,
        caller: &mut Interpreter,
        offered: u64,
        sends_value: bool,
    ) -> Result<u64, InstructionResult> {
        let most = if self.spec.is_enabled_in(SpecId::TANGERINE) {
            self.gas_params.call_stipend_reduction(caller.gas.remaining())
        } else {
            u64::MAX
        };
        if offered <= caller.gas.remaining() || most == u64::MAX {
            // A fixed amount of gas may suffice for warm slots and not for cold ones.
            self.call_cache.mark_uncacheable();
        }
        let gas = offered.min(most);
        charge(caller, gas)?;
        Ok(gas + if sends_value { self.gas_params.call_stipend() } else { 0 })
    }

    /// Makes a call from the running frame, or from outside if there is none.
    #[inline]
    pub fn call(&mut self, mut call: CallInputs, memory: &mut SharedMemory) -> FrameResult {
        if self.inspector.is_some() {
            return self.inspect_call(&mut call, memory, Self::route_call);
        }
        self.route_call(&mut call, memory)
    }

    /// Makes a call to which pranks and mocks have been applied, and reverts it if it fails.
    #[inline]
    pub fn execute_call(&mut self, call: &CallInputs, memory: &mut SharedMemory) -> FrameResult {
        if self.changes_rules() {
            self.under_new_rules(|machine| machine.execute_call(call, memory))
        } else if self.isolates() {
            self.isolate_call(call, memory)
        } else {
            self.run_call(call, memory)
        }
    }

    /// [`Self::execute_call`] within the running transaction and under its rules.
    #[inline]
    pub fn run_call(&mut self, call: &CallInputs, memory: &mut SharedMemory) -> FrameResult {
        if self.active.depth > CALL_STACK_LIMIT as usize {
            return FrameResult::bare(InstructionResult::CallTooDeep, call.gas);
        }
        if self.is_closed(call, memory) {
            let exit = FrameResult::bare(InstructionResult::Revert, call.gas);
            return FrameResult { site: self.site(), ..exit };
        }
        let mut miss = None;
        if call.kind == CallKind::StaticCall && self.may_cache_calls() {
            let (mocks, depth) = (self.cheats.mock_fingerprint(), self.active.depth);
            match self.call_cache.lookup(&mut self.store, call, memory, mocks, depth) {
                Ok(exit) => {
                    self.tx.gas_cached += call.gas - exit.gas_left;
                    return exit;
                }
                Err(pending) => miss = Some(pending),
            }
        }
        let checkpoint = self.checkpoint();
        let exit = self.enter(call, memory);
        if let Some(miss) = miss {
            self.call_cache.insert(miss, &self.store, call, memory, &exit);
        }
        if !exit.result.is_ok() {
            self.revert_to(checkpoint);
        }
        exit
    }

    #[inline]
    fn may_cache_calls(&self) -> bool {
        self.shortcuts
            && self.inspector.is_none()
            && !self.observers.logs_all()
            && !self.nears_access_limit()
            && !self.tx.meter.is_altered
            && !self.cheats.affects_inner_frames(self.active.depth)
    }

    /// Moves the value and runs the code. The caller undoes both on failure.
    #[inline]
    fn enter(&mut self, call: &CallInputs, memory: &mut SharedMemory) -> FrameResult {
        if let Err(result) =
            self.check_interrupt(call.gas).and_then(|()| call.transfer_value(&mut self.store))
        {
            return FrameResult { site: self.site(), ..FrameResult::bare(result, call.gas) };
        }
        if let Some(precompile) = self.precompile(call.callee) {
            return self.run_precompile(precompile, call, memory);
        }
        let mut code = self.codes.code_of(&mut self.store, call.callee);
        if let Some(delegate) = self.delegate(code) {
            code = self.codes.code_of(&mut self.store, delegate);
        }
        if !code.is_executed() {
            if code == CodeId::ATTACKER {
                return self.answer(call, memory);
            }
            return FrameResult::bare(InstructionResult::Stop, call.gas);
        }
        if self.codes[code].bytecode.is_eip7702() {
            // Only one delegation is followed (EIP-7702), so the second designator's 0xef is
            // executed.
            return FrameResult::bare(InstructionResult::OpcodeNotFound, call.gas);
        }
        let frame = Frame {
            account: call.target,
            code,
            bytecode: self.codes.prepare(code, self.cheats.artifacts.source.as_deref()),
            inputs: InputsImpl {
                target_address: self.store.address(call.target),
                bytecode_address: Some(self.store.address(call.callee)),
                caller_address: call.caller,
                input: CallInput::SharedBuffer(call.input.clone()),
                call_value: call.value,
                depth: self.active.depth,
            },
            is_static: call.is_static,
            gas: call.gas,
        };
        if self.history_code == Some(code) {
            return self.run_history(call, frame, memory);
        }
        self.run_frame(frame, memory)
    }

    fn run_precompile(
        &mut self,
        precompile: &Precompile,
        call: &CallInputs,
        memory: &SharedMemory,
    ) -> FrameResult {
        let input = memory.global_slice_range(call.input.clone());
        let ended = match precompile.execute(&input, call.gas, 0) {
            Ok(output) => precompile_output_to_interpreter_result(output, call.gas),
            Err(error) => return FrameResult::bare(self.tx.fail(anyhow::anyhow!("{error}")), 0),
        };
        if ended.is_halt() {
            self.tx.out_of_gas |= Status::from(ended.result) == Status::OutOfGas;
            self.tx.gas_burned += call.gas;
        }
        let exit = FrameResult::bare(ended.result, ended.gas.remaining());
        FrameResult { output: ended.output, site: self.site(), ..exit }
    }
}
