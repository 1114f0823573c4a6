//! Makes a `CREATE2` as a call to the factory, which is how a script's transactions deploy.

use std::ops::Range;

use alloy_primitives::{Address, Bytes, U256, bytes};
use revm::interpreter::interpreter_types::MemoryTr;
use revm::interpreter::{CreateInputs, InstructionResult, SharedMemory};

use super::machine::Machine;
use crate::chain::cheatcodes::CREATE2_DEPLOYER;
use crate::chain::inputs::{CallInputs, CallKind};
use crate::chain::outcome::{CreateOutcome, FrameResult};

/// The factory takes a salt and init code, and returns the 20 bytes of the new address.
pub const CREATE2_DEPLOYER_CODE: Bytes = bytes!(
    "7fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffe0"
    "3601600081602082378035828234f58015156039578182fd5b8082525050506014600cf3"
);

impl Machine {
    #[cold]
    pub(super) fn create_through_factory(
        &mut self,
        inputs: &CreateInputs,
        salt: U256,
        memory: &mut SharedMemory,
    ) -> CreateOutcome {
        let (factory, gas) = (self.store.account(CREATE2_DEPLOYER), inputs.gas_limit());
        let code = self.codes.code_of(&mut self.store, factory);
        let code = self.codes[code].bytecode.original_bytes();
        if code != CREATE2_DEPLOYER_CODE {
            let reason = match code.is_empty() {
                true => format!("missing CREATE2 deployer: {CREATE2_DEPLOYER}"),
                false => "invalid CREATE2 deployer bytecode".to_owned(),
            };
            let exit = FrameResult::bare(InstructionResult::Revert, gas);
            return (
                FrameResult { output: reason.into_bytes().into(), site: self.site(), ..exit },
                None,
            );
        }
        let data = [&salt.to_be_bytes::<32>()[..], inputs.init_code()].concat();
        let (caller, value) = (inputs.caller(), inputs.value());
        let mut exit = self.call_with_data(caller, CREATE2_DEPLOYER, value, &data, gas, memory);
        let address = Address::try_from(&exit.output[..]).ok().filter(|_| exit.result.is_ok());
        // `expectRevert` or a mock has answered in the factory's place.
        if exit.result.is_ok() && address.is_none() {
            exit.result = InstructionResult::Revert;
            (exit.output, exit.site) = ("invalid CREATE2 factory output".into(), self.site());
        }
        (exit, address)
    }

    /// Makes a `CALL` whose calldata is in no frame's memory.
    pub(super) fn call_with_data(
        &mut self,
        caller: Address,
        to: Address,
        value: U256,
        data: &[u8],
        gas: u64,
        memory: &mut SharedMemory,
    ) -> FrameResult {
        let (kind, callee, is_static) = (CallKind::Call, self.store.account(to), false);
        with_calldata(memory, data, |input, memory| {
            let call =
                CallInputs { kind, caller, target: callee, callee, value, input, gas, is_static };
            self.call(call, memory)
        })
    }
}

/// Runs `call` with `data` in a child of `memory`, and gives it the range of `data` there.
pub(super) fn with_calldata(
    memory: &mut SharedMemory,
    data: &[u8],
    call: impl FnOnce(Range<usize>, &mut SharedMemory) -> FrameResult,
) -> FrameResult {
    let mut holder = memory.new_child_context();
    holder.resize(data.len());
    holder.set(0, data);
    let start = holder.local_memory_offset();
    let exit = call(start..start + data.len(), &mut holder);
    // Native code expects the memory that is given back to be zeros.
    holder.context_memory_mut().fill(0);
    memory.free_child_context();
    exit
}
