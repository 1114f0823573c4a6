//! Contract creation and destruction.

use alloy_primitives::{Address, Bytes, U256};
use revm::interpreter::instructions::contract;
use revm::interpreter::interpreter_types::LoopControl;
use revm::interpreter::{
    CreateInputs, FrameInput, InputsImpl, InstructionExecResult, InstructionResult,
    InterpreterAction, SharedMemory,
};
use revm::primitives::constants::CALL_STACK_LIMIT;
use revm::primitives::hardfork::SpecId;

use super::frame::{Frame, FrameResult};
use super::instructions::Context;
use super::limits::EFFECTS_OF_CREATION;
use super::machine::Machine;
use crate::chain::state::code::CodeId;
use crate::chain::state::store::{AccountId, CellKind};

/// The bits of a `AccountStatus` cell.
pub(crate) const CREATED: usize = 0;
pub(crate) const DESTROYED: usize = 1;
/// A cheatcode set the account's balance or nonce in a frame that has not reverted.
pub(crate) const CHEATED: usize = 2;

/// How a creation ended, and the new contract if it succeeded.
pub(crate) type CreateOutcome = (FrameResult, Option<Address>);

/// `CREATE` and `CREATE2`.
pub(crate) fn opcode<const SALTED: bool>(context: Context<'_>) -> InstructionExecResult {
    let Context { interpreter, host: machine } = context;
    machine.check_frame_limits()?;
    let suspended = contract::create::<SALTED, _, _>(Context { interpreter, host: machine });
    let Some(InterpreterAction::NewFrame(FrameInput::Create(inputs))) =
        interpreter.bytecode.action().take()
    else {
        return suspended;
    };
    interpreter.bytecode.reset_action();
    let (exit, address) = machine.create(*inputs, &mut interpreter.memory);

    machine.resume(interpreter, &exit)?;
    let reverted = exit.result == InstructionResult::Revert;
    interpreter.return_data.0 = if reverted { exit.output } else { Bytes::new() };
    let pushed = interpreter.stack.push(address.unwrap_or_default().into_word().into());
    debug_assert!(pushed);
    Ok(())
}

impl Machine {
    /// Creates a contract from the running frame, or from outside if there is none.
    pub fn create(&mut self, mut inputs: CreateInputs, memory: &mut SharedMemory) -> CreateOutcome {
        if self.inspector.is_some() {
            return self.inspect_create(&mut inputs, memory);
        }
        self.route_creation(&mut inputs, memory)
    }

    /// Makes a creation that cheatcodes have had their say on.
    pub fn create_unaltered(
        &mut self,
        inputs: &CreateInputs,
        memory: &mut SharedMemory,
    ) -> CreateOutcome {
        let refused = |result| (FrameResult::bare(result, inputs.gas_limit()), None);
        if self.active.depth > CALL_STACK_LIMIT as usize {
            return refused(InstructionResult::CallTooDeep);
        }
        self.add_effects(EFFECTS_OF_CREATION);
        let creator = self.store.account(inputs.caller());
        // Only under a prank can the creator be cold.
        self.warm(creator);
        if self.read_field(creator, CellKind::Balance) < inputs.value() {
            return refused(InstructionResult::OutOfFunds);
        }
        let nonce: u64 = self.read_field(creator, CellKind::Nonce).saturating_to();
        let Some(next_nonce) = nonce.checked_add(1) else {
            return refused(InstructionResult::Return);
        };
        self.write_field(creator, CellKind::Nonce, U256::from(next_nonce));
        let address = inputs.created_address(nonce);
        let account = self.store.account(address);
        // A config may put a contract at its own deployer's address, whose nonce was just raised.
        if !self.read_field(account, CellKind::Code).is_zero()
            || account != creator && !self.read_field(account, CellKind::Nonce).is_zero()
        {
            self.tx.burnt += inputs.gas_limit();
            return refused(InstructionResult::CreateCollision);
        }

        let checkpoint = self.checkpoint();
        let exit = self.construct(creator, account, inputs, memory);
        if !exit.result.is_ok() {
            self.revert_to(checkpoint);
            return (exit, None);
        }
        self.tx.created.push(address);
        (exit, Some(address))
    }

    fn construct(
        &mut self,
        creator: AccountId,
        account: AccountId,
        inputs: &CreateInputs,
        memory: &mut SharedMemory,
    ) -> FrameResult {
        if self.store.realms.is_some()
            && let Err(result) = self.admit_on_fork(account)
        {
            return FrameResult::bare(result, 0);
        }
        self.set_status(account, CREATED);
        self.store.clear_storage(account);
        if self.spec.is_enabled_in(SpecId::SPURIOUS_DRAGON) {
            self.write_field(account, CellKind::Nonce, U256::ONE);
        }
        let paid = self.transfer(creator, account, inputs.value());
        if let Err(result) = paid.and_then(|()| self.check_interrupt(inputs.gas_limit())) {
            return FrameResult::bare(result, inputs.gas_limit());
        }
        let frame = Frame {
            account,
            code: CodeId::default(),
            bytecode: self.codes.constructor(inputs.init_code()),
            inputs: InputsImpl {
                target_address: self.store.address(account),
                caller_address: inputs.caller(),
                call_value: inputs.value(),
                depth: self.active.depth,
                ..InputsImpl::default()
            },
            is_static: false,
            gas: inputs.gas_limit(),
        };
        let mut exit = self.run_frame(frame, memory);
        if exit.result.is_ok()
            && let Err(result) = self.deposit(account, &mut exit)
        {
            self.tx.out_of_gas |= result == InstructionResult::OutOfGas;
            self.tx.burnt += exit.gas_left;
            return FrameResult::bare(result, 0);
        }
        exit
    }

    /// Pays for the code that a constructor returned, and installs it.
    fn deposit(
        &mut self,
        account: AccountId,
        exit: &mut FrameResult,
    ) -> Result<(), InstructionResult> {
        let code = &exit.output;
        let is_limited = self.active.depth > 0 || self.settings.limit_deployments;
        if is_limited && self.settings.code_size_limit.is_some_and(|limit| code.len() > limit) {
            return Err(InstructionResult::CreateContractSizeLimit);
        }
        if code.first() == Some(&0xEF) && self.spec.is_enabled_in(SpecId::LONDON) {
            return Err(InstructionResult::CreateContractStartingWithEF);
        }
        let cost = self.gas_params.code_deposit_cost(code.len());
        exit.gas_left = exit.gas_left.checked_sub(cost).ok_or(InstructionResult::OutOfGas)?;
        self.set_code(account, code);
        Ok(())
    }

    pub fn set_status(&mut self, account: AccountId, bit: usize) {
        let cell = self.store.field(account, CellKind::AccountStatus);
        let fate = self.store.read(cell) | (U256::ONE << bit);
        self.write_transient(cell, fate);
    }

    /// Wipes the accounts that destroyed themselves in this transaction.
    pub fn apply_selfdestructs(&mut self) {
        for index in 0..self.tx.destroyed.len() {
            let account = self.store.account(self.tx.destroyed[index]);
            if !self.read_field(account, CellKind::AccountStatus).bit(DESTROYED) {
                continue;
            }
            let fields =
                [CellKind::Balance, CellKind::Nonce, CellKind::Code, CellKind::AccountStatus];
            let fields = fields.map(|kind| self.store.field(account, kind));
            for cell in self.store.slots(account).chain(fields).collect::<Vec<_>>() {
                self.store.write(cell, U256::ZERO);
            }
        }
    }
}
