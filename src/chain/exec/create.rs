//! Contract creation.

use alloy_primitives::{Bytes, U256};
use revm::context_interface::CreateScheme;
use revm::interpreter::instructions::contract;
use revm::interpreter::interpreter_types::LoopControl;
use revm::interpreter::{
    CreateInputs, FrameInput, InputsImpl, InstructionExecResult, InstructionResult,
    InterpreterAction, SharedMemory,
};
use revm::primitives::constants::CALL_STACK_LIMIT;
use revm::primitives::hardfork::SpecId;

use super::frame::Frame;
use super::instructions::OpcodeContext;
use super::limits::EFFECTS_OF_CREATION;
use super::machine::Machine;
use crate::chain::outcome::{CreateOutcome, FrameResult};
use crate::chain::state::{AccountId, CREATED, CellKind, CodeId};

/// `CREATE` and `CREATE2` (EIP-1014). revm's instruction charges the gas and builds the inputs.
pub(crate) fn opcode<const SALTED: bool>(context: OpcodeContext<'_>) -> InstructionExecResult {
    let OpcodeContext { interpreter, host: machine } = context;
    machine.check_frame_limits()?;
    let suspended = contract::create::<SALTED, _, _>(OpcodeContext { interpreter, host: machine });
    let Some(InterpreterAction::NewFrame(FrameInput::Create(inputs))) =
        interpreter.bytecode.action().take()
    else {
        return suspended;
    };
    interpreter.bytecode.reset_action();
    let (exit, address) = match inputs.scheme() {
        CreateScheme::Create2 { salt } if machine.cheat_context().creates_through_factory() => {
            machine.create_through_factory(&inputs, salt, &mut interpreter.memory)
        }
        _ => machine.create(*inputs, &mut interpreter.memory),
    };

    machine.resume(interpreter, &exit)?;
    // Only a reverted creation leaves return data (EIP-211).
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

    /// Makes a creation to which pranks have been applied, and reverts it if it fails.
    pub fn execute_create(
        &mut self,
        inputs: &CreateInputs,
        memory: &mut SharedMemory,
    ) -> CreateOutcome {
        if self.changes_rules() {
            self.under_new_rules(|machine| machine.execute_create(inputs, memory))
        } else if self.isolates() {
            self.isolate_creation(inputs, memory)
        } else {
            self.run_creation(inputs, memory)
        }
    }

    /// [`Self::execute_create`] within the running transaction and under its rules.
    pub fn run_creation(
        &mut self,
        inputs: &CreateInputs,
        memory: &mut SharedMemory,
    ) -> CreateOutcome {
        let refused = |result| (FrameResult::bare(result, inputs.gas_limit()), None);
        if self.active.depth > CALL_STACK_LIMIT as usize {
            return refused(InstructionResult::CallTooDeep);
        }
        self.tx.add_effects(EFFECTS_OF_CREATION);
        let creator = self.store.account(inputs.caller());
        // Only under a prank can the creator be cold.
        self.store.warm(creator);
        if self.store.read_field(creator, CellKind::Balance) < inputs.value() {
            return refused(InstructionResult::OutOfFunds);
        }
        let nonce: u64 = self.store.read_field(creator, CellKind::Nonce).saturating_to();
        // A nonce cannot pass 2^64 - 1 (EIP-2681).
        let Some(next_nonce) = nonce.checked_add(1) else {
            return refused(InstructionResult::Return);
        };
        self.store.write_field(creator, CellKind::Nonce, U256::from(next_nonce));
        let address = inputs.created_address(nonce);
        let account = self.store.account(address);
        // An address with code or a nonce is taken (EIP-684). A config may, however, put a contract
        // at its own deployer's address, whose nonce was just raised.
        if !self.store.read_field(account, CellKind::Code).is_zero()
            || account != creator && !self.store.read_field(account, CellKind::Nonce).is_zero()
        {
            self.tx.gas_burned += inputs.gas_limit();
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
        if self.store.fork_db.is_some()
            && let Err(result) = self.cheat_context().create_on_fork(account)
        {
            return FrameResult::bare(result, 0);
        }
        self.store.set_status(account, CREATED);
        self.store.clear_storage(account);
        // A new contract's nonce is 1 (EIP-161).
        if self.spec.is_enabled_in(SpecId::SPURIOUS_DRAGON) {
            self.store.write_field(account, CellKind::Nonce, U256::ONE);
        }
        let paid = self.store.transfer(creator, account, inputs.value());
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
            self.tx.gas_burned += exit.gas_left;
            return FrameResult::bare(result, 0);
        }
        exit
    }

    /// Checks the size (EIP-170) and first byte (EIP-3541) of a constructor's output, charges for
    /// it (EIP-2) and installs it as the account's code.
    fn deposit(&mut self, account: AccountId, exit: &mut FrameResult) -> InstructionExecResult {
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
        self.codes.set_code(&mut self.store, &mut self.tx, account, code);
        Ok(())
    }
}
