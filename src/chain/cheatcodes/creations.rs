//! `expectCreate`, `expectCreate2` and `interceptInitcode`.

use alloy_primitives::{Address, Bytes};
use revm::context_interface::CreateScheme;
use revm::interpreter::{CreateInputs, InstructionResult};

use super::{CheatContext, CheatResult, CheatcodeTable, Stateful, require};
use crate::chain::outcome::{CreateOutcome, FrameResult};

#[derive(Clone, Debug, PartialEq, Eq)]
struct ExpectedCreation {
    runtime_code: Bytes,
    deployer: Address,
    is_salted: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct ExpectedCreations {
    pending: Vec<ExpectedCreation>,
    /// The next creation reverts with its init code.
    intercepts: bool,
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    for (name, is_salted) in [("expectCreate", false), ("expectCreate2", true)] {
        table.add(Stateful, name, move |cx, (runtime_code, deployer): (Bytes, Address)| {
            let expected = ExpectedCreation { runtime_code, deployer, is_salted };
            cx.expectations().creations.pending.push(expected);
            Ok(())
        });
    }
    table.add(Stateful, "interceptInitcode", |cx, ()| {
        let was_on = std::mem::replace(&mut cx.expectations().creations.intercepts, true);
        require(!was_on, "vm.interceptInitcode() has already been called")
    });
}

impl ExpectedCreations {
    pub fn is_empty(&self) -> bool {
        self.pending.is_empty() && !self.intercepts
    }

    pub fn check_transaction(&self) -> CheatResult {
        let Some(ExpectedCreation { runtime_code, deployer, is_salted }) = self.pending.first()
        else {
            return Ok(());
        };
        let opcode = if *is_salted { "CREATE2" } else { "CREATE" };
        Err(format!(
            "expected {opcode} call by address {deployer:#x} for bytecode {runtime_code} but not found"
        )
        .into())
    }
}

impl CheatContext<'_> {
    /// Records a creation at `address` for a state diff, or returns how it ends if
    /// `interceptInitcode` stops it.
    #[cold]
    pub(crate) fn begin_creation(
        &mut self,
        inputs: &CreateInputs,
        address: Address,
    ) -> Option<CreateOutcome> {
        let intercepted = self.intercept_creation(inputs);
        if intercepted.is_none() && self.cheats.records_state_diff() {
            self.record_creation(inputs, address);
        }
        intercepted
    }

    fn intercept_creation(&mut self, inputs: &CreateInputs) -> Option<CreateOutcome> {
        let creations = &mut self.cheats.per_tx.expectations.as_mut()?.creations;
        std::mem::take(&mut creations.intercepts).then(|| {
            let exit = FrameResult::bare(InstructionResult::Revert, inputs.gas_limit());
            (FrameResult { output: inputs.init_code().clone(), site: self.site, ..exit }, None)
        })
    }

    /// Checks the expectations after a creation. `address` is where the contract was to be, if that
    /// is known.
    #[cold]
    pub(crate) fn check_creation(
        &mut self,
        inputs: &CreateInputs,
        address: Option<Address>,
        (exit, created): &mut CreateOutcome,
    ) {
        if self.check_reverted_creation(address, exit) {
            *created = exit.result.is_ok().then(|| created.unwrap_or(Address::with_last_byte(1)));
        } else if created.is_some() {
            let made = ExpectedCreation {
                runtime_code: exit.output.clone(),
                deployer: inputs.caller(),
                is_salted: matches!(inputs.scheme(), CreateScheme::Create2 { .. }),
            };
            let pending = &mut self.expectations().creations.pending;
            if let Some(index) = pending.iter().position(|it| *it == made) {
                pending.remove(index);
            }
        }
        self.drop_met_expectations();
    }
}
