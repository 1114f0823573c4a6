//! Where the executor hands over to cheatcodes.

use revm::interpreter::{CreateInputs, InstructionResult, SharedMemory};

use crate::chain::FailedAssertion;
use crate::chain::call::Message;
use crate::chain::create::Creation;
use crate::chain::frame::Exit;
use crate::chain::machine::Machine;

impl Machine {
    pub(in crate::chain) fn run_cheatcode(&mut self, _: &Message, _: &mut SharedMemory) -> Exit {
        self.call_memo.spoil();
        Exit::bare(self.fail(anyhow::anyhow!("cheatcodes are not supported")), 0)
    }

    pub(in crate::chain) fn run_console(
        &mut self,
        message: &Message,
        _: &mut SharedMemory,
    ) -> Exit {
        Exit::bare(InstructionResult::Stop, message.gas)
    }

    pub(in crate::chain) fn intercept_call(
        &mut self,
        message: Message,
        memory: &mut SharedMemory,
    ) -> Exit {
        self.call_unaltered(&message, memory)
    }

    pub(in crate::chain) fn intercept_create(
        &mut self,
        inputs: CreateInputs,
        memory: &mut SharedMemory,
    ) -> Creation {
        self.create_unaltered(&inputs, memory)
    }

    /// The assertion that ended the transaction or left the failure slot set. Clears that slot, so
    /// that later calls are not blamed.
    pub(in crate::chain) fn failed_assertion(
        &mut self,
        exit: &Exit,
    ) -> Option<Box<FailedAssertion>> {
        let (assertion, data) = self.gathered.assertion.take()?;
        (data == exit.output).then(|| Box::new(assertion))
    }
}
