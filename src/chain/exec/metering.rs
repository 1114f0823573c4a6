//! Pauses and resets gas metering, and counts the gas of a gas snapshot.
//!
//! A paused frame sets its gas aside and runs on an allowance, so that the interpreter and native
//! code need no case for it. The instructions whose result depends on the gas get the real amount
//! back while they run. The allowance is finite, so an endless loop still runs out of gas.

use revm::interpreter::{InstructionExecResult, InstructionResult, Interpreter};

use super::instructions::{OpcodeContext, charge};
use super::machine::Machine;
use crate::chain::state::PausedGas;

/// A transaction may execute this many times its gas limit unmetered, up to `MAX_UNMETERED` or the
/// gas limit itself, whichever is more.
const UNMETERED_PER_GAS: u64 = 16;
const MAX_UNMETERED: u64 = 1 << 32;

/// Runs an instruction that depends on the frame's gas, or in which a cheatcode may change metering.
#[inline(always)]
pub(super) fn metered(
    context: OpcodeContext<'_>,
    opcode: u8,
    run: impl FnOnce(OpcodeContext<'_>) -> InstructionExecResult,
) -> InstructionExecResult {
    let OpcodeContext { interpreter, host: machine } = context;
    let mut paused = None;
    if machine.tx.meter.is_altered {
        paused = machine.before_metered(interpreter, opcode)?;
    }
    run(OpcodeContext { interpreter, host: machine })?;
    if machine.tx.meter.is_altered {
        return machine.after_metered(interpreter, paused);
    }
    Ok(())
}

impl Machine {
    /// The instruction's static cost has been charged already, perhaps to the allowance.
    #[cold]
    fn before_metered(
        &mut self,
        interpreter: &mut Interpreter,
        opcode: u8,
    ) -> Result<Option<PausedGas>, InstructionResult> {
        let (cost, paused) = (self.gas_table[usize::from(opcode)].into(), self.tx.meter.paused);
        interpreter.gas.erase_cost(cost);
        self.restore_paused_gas(interpreter);
        charge(interpreter, cost)?;
        Ok(paused)
    }

    /// `before` is the gas that the frame had set aside before the instruction.
    #[cold]
    fn after_metered(
        &mut self,
        interpreter: &mut Interpreter,
        before: Option<PausedGas>,
    ) -> InstructionExecResult {
        let gas = &mut interpreter.gas;
        let reset = std::mem::take(&mut self.tx.meter.reset).then(|| (gas.limit(), 0));
        let still_paused = before.filter(|it| it.resumes == self.tx.meter.resumes);
        if let Some((remaining, refund)) =
            reset.or(still_paused.map(|it| (it.remaining, it.refund)))
        {
            self.tx.gas_unmetered += remaining.saturating_sub(gas.remaining());
            gas.set_remaining(remaining);
            gas.set_refund(refund);
            if self.allowance() == 0 {
                return Err(InstructionResult::OutOfGas);
            }
        }
        self.set_gas_aside(interpreter);
        // An enclosing instruction that began paused and finds this off has been resumed since.
        self.tx.meter.is_altered = self.cheats.state().gas.alters_metering();
        Ok(())
    }

    /// The gas that the transaction may still execute without being charged.
    fn allowance(&self) -> u64 {
        let limit = self.tx.gas_limit;
        let total = (limit * UNMETERED_PER_GAS).min(MAX_UNMETERED).max(limit);
        total.saturating_sub(self.tx.gas_unmetered.saturating_sub(self.tx.gas_burned))
    }

    /// Puts the running frame on the allowance, if metering is paused.
    #[cold]
    pub(super) fn set_gas_aside(&mut self, interpreter: &mut Interpreter) {
        self.count_snapshot_gas(interpreter);
        if self.cheats.state().gas.is_paused {
            let (gas, allowance) = (&mut interpreter.gas, self.allowance());
            let (remaining, refund) = (gas.remaining(), gas.refunded());
            let meter = &mut self.tx.meter;
            meter.paused = Some(PausedGas { remaining, refund, allowance, resumes: meter.resumes });
            gas.set_remaining(allowance);
        }
    }

    /// Undoes [`Self::set_gas_aside`].
    #[cold]
    pub(super) fn restore_paused_gas(&mut self, interpreter: &mut Interpreter) {
        if let Some(PausedGas { remaining, refund, allowance, .. }) = self.tx.meter.paused.take() {
            let gas = &mut interpreter.gas;
            // revm's counter wraps when an opcode's static cost is more than what is left.
            self.tx.gas_unmetered += allowance.checked_sub(gas.remaining()).unwrap_or(allowance);
            gas.set_remaining(remaining);
            gas.set_refund(refund);
        }
        self.count_snapshot_gas(interpreter);
    }

    /// Adds what the running frame has spent since it was last counted, if a snapshot is open at
    /// its depth. forge does so at every instruction, which gives the same sum.
    fn count_snapshot_gas(&mut self, interpreter: &Interpreter) {
        if self.cheats.state().gas.snapshot_depth() == Some(self.active.depth) {
            let (meter, spent) = (&mut self.tx.meter, interpreter.gas.total_gas_spent());
            if meter.last_spent != 0 {
                meter.counted += spent.saturating_sub(meter.last_spent);
            }
            meter.last_spent = spent;
        }
    }
}
