//! Message calls.

use std::ops::Range;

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

use super::frame::{Frame, FrameResult};
use super::instructions::{Context, charge};
use super::machine::{Builtin, Machine};
use crate::chain::outcome::Status;
use crate::chain::state::code::CodeId;
use crate::chain::state::store::AccountId;

/// The opcode that makes a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum CallKind {
    Call,
    CallCode,
    DelegateCall,
    StaticCall,
}

/// A call that has been paid for.
#[derive(Clone, Debug)]
pub(crate) struct CallInputs {
    pub kind: CallKind,
    pub caller: Address,
    /// The owner of the storage and the receiver of the value.
    pub target: AccountId,
    /// The account whose code runs.
    pub callee: AccountId,
    pub value: U256,
    /// The calldata, as a range of the whole memory.
    pub input: Range<usize>,
    pub gas: u64,
    pub is_static: bool,
}

/// `CALL` and its kin. revm's own would box the inputs and leave the interpreter.
pub(crate) fn opcode<const OPCODE: u8>(context: Context<'_>) -> InstructionExecResult {
    let Context { interpreter, host: machine } = context;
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
    if kind == CallKind::Call && interpreter.runtime_flag.is_static && !sent.is_zero() {
        return Err(InstructionResult::CallNotAllowedInsideStatic);
    }
    let (input, output) = get_memory_input_and_out_ranges(interpreter, &machine.gas_params)?;
    machine.check_frame_limits()?;
    let callee = machine.store.account(Address::from_word(to.into()));
    let access_cost = machine.access_cost(callee, kind, !sent.is_zero());
    charge(interpreter, access_cost)?;
    let gas = machine.hand_over_gas(interpreter, offered.saturating_to(), !sent.is_zero())?;

    let frame = &interpreter.input;
    let (caller, target, value) = match kind {
        CallKind::Call | CallKind::StaticCall => (frame.target_address, callee, sent),
        CallKind::CallCode => (frame.target_address, machine.active.account, sent),
        CallKind::DelegateCall => (frame.caller_address, machine.active.account, frame.call_value),
    };
    let is_static = interpreter.runtime_flag.is_static || kind == CallKind::StaticCall;
    let input = if input.is_empty() { 0..0 } else { input };
    let message = CallInputs { kind, caller, target, callee, value, input, gas, is_static };
    let exit = machine.call(message, &mut interpreter.memory);

    machine.resume(interpreter, &exit)?;
    interpreter.memory.set(output.start, &exit.output[..exit.output.len().min(output.len())]);
    interpreter.return_data.0 = exit.output;
    let pushed = interpreter.stack.push(U256::from(exit.result.is_ok()));
    debug_assert!(pushed);
    Ok(())
}

impl Machine {
    /// The gas for reaching `callee`, beyond the opcode's static cost.
    #[inline]
    fn access_cost(&mut self, callee: AccountId, kind: CallKind, sends_value: bool) -> u64 {
        let cold_cost = self.gas_params.cold_account_additional_cost();
        let mut cost = if self.warm(callee) { cold_cost } else { 0 };
        if sends_value {
            cost += self.gas_params.transfer_value_cost();
        }
        let free_without_value = self.spec.is_enabled_in(SpecId::SPURIOUS_DRAGON);
        if kind == CallKind::Call && (sends_value || !free_without_value) && self.is_empty(callee) {
            cost += self.gas_params.new_account_cost(free_without_value, sends_value);
        }
        let code = self.code_of(callee);
        if let Some(delegate) = self.delegate(code) {
            cost += self.gas_params.warm_storage_read_cost();
            cost += if self.warm(delegate) { cold_cost } else { 0 };
        }
        cost
    }

    /// The account that EIP-7702 code points to.
    #[inline]
    fn delegate(&mut self, code: CodeId) -> Option<AccountId> {
        let address = self.codes[code].bytecode.eip7702_address()?;
        Some(self.store.account(address))
    }

    #[inline]
    fn hand_over_gas(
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
            // A fixed allowance may suffice for warm slots and not for cold ones.
            self.call_cache.mark_uncacheable();
        }
        let gas = offered.min(most);
        charge(caller, gas)?;
        Ok(gas + if sends_value { self.gas_params.call_stipend() } else { 0 })
    }

    /// Makes a call from the running frame, or from outside if there is none.
    #[inline]
    pub fn call(&mut self, mut message: CallInputs, memory: &mut SharedMemory) -> FrameResult {
        if self.inspector.is_some() {
            return self.inspect_call(&mut message, memory);
        }
        self.route_call(&mut message, memory)
    }

    #[inline]
    pub fn route_call(
        &mut self,
        message: &mut CallInputs,
        memory: &mut SharedMemory,
    ) -> FrameResult {
        let mut exit = match self.builtin(message.callee) {
            Some(Builtin::Cheatcodes) => return self.run_cheatcode(message, memory),
            Some(Builtin::Console) => return self.run_console(message, memory),
            _ if self.cheats.intercept_calls() => self.intercept_call(message, memory),
            _ => self.call_unaltered(message, memory),
        };
        if self.cheats.expecting() {
            self.check_call(message, &mut exit);
        }
        exit
    }

    /// Makes a call that cheatcodes have had their say on.
    #[inline]
    pub fn call_unaltered(
        &mut self,
        message: &CallInputs,
        memory: &mut SharedMemory,
    ) -> FrameResult {
        if self.active.depth > CALL_STACK_LIMIT as usize {
            return FrameResult::bare(InstructionResult::CallTooDeep, message.gas);
        }
        if message.kind == CallKind::StaticCall && self.may_remember_calls() {
            return self.call_remembering(message, memory);
        }
        let checkpoint = self.checkpoint();
        let exit = self.enter(message, memory);
        if !exit.result.is_ok() {
            self.revert_to(checkpoint);
        }
        exit
    }

    /// Moves the value and runs the code. The caller undoes both on failure.
    #[inline]
    pub fn enter(&mut self, message: &CallInputs, memory: &mut SharedMemory) -> FrameResult {
        if let Err(result) = self.check_interrupt(message.gas).and_then(|()| self.pay(message)) {
            return FrameResult { site: self.site(), ..FrameResult::bare(result, message.gas) };
        }
        if let Some(Builtin::Precompile(precompile)) = self.builtin(message.callee) {
            return self.run_precompile(precompile, message, memory);
        }
        let mut code = self.code_of(message.callee);
        if let Some(delegate) = self.delegate(code) {
            code = self.code_of(delegate);
        }
        if code == CodeId::default() {
            return FrameResult::bare(InstructionResult::Stop, message.gas);
        }
        if self.codes[code].bytecode.is_eip7702() {
            // A chain of delegations ends at the 0xef that the second one begins with.
            return FrameResult::bare(InstructionResult::OpcodeNotFound, message.gas);
        }
        let frame = Frame {
            account: message.target,
            code,
            bytecode: self.codes.prepare(code, self.cheats.artifacts.source.as_deref()),
            inputs: InputsImpl {
                target_address: self.store.address(message.target),
                bytecode_address: Some(self.store.address(message.callee)),
                caller_address: message.caller,
                input: CallInput::SharedBuffer(message.input.clone()),
                call_value: message.value,
                depth: self.active.depth,
            },
            is_static: message.is_static,
            gas: message.gas,
        };
        self.run_frame(frame, memory)
    }

    #[inline]
    pub fn pay(&mut self, message: &CallInputs) -> Result<(), InstructionResult> {
        if message.value.is_zero() || message.kind == CallKind::DelegateCall {
            return Ok(());
        }
        let payer = self.store.account(message.caller);
        self.transfer(payer, message.target, message.value)
    }

    fn run_precompile(
        &mut self,
        precompile: &Precompile,
        message: &CallInputs,
        memory: &SharedMemory,
    ) -> FrameResult {
        let input = memory.global_slice_range(message.input.clone());
        let ended = match precompile.execute(&input, message.gas, 0) {
            Ok(output) => precompile_output_to_interpreter_result(output, message.gas),
            Err(error) => return FrameResult::bare(self.fail(anyhow::anyhow!("{error}")), 0),
        };
        if ended.is_halt() {
            self.tx.out_of_gas |= Status::from(ended.result) == Status::OutOfGas;
            self.tx.burnt += message.gas;
        }
        let exit = FrameResult::bare(ended.result, ended.gas.remaining());
        FrameResult { output: ended.output, site: self.site(), ..exit }
    }
}
