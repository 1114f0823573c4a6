//! Records each `ecrecover`, and the addresses that its result is then compared with.

use alloy_primitives::{Address, B256, U256};
use revm::bytecode::opcode as op;
use revm::interpreter::Interpreter;

use crate::chain::exec::{AttachedInspector, Inspector, Machine};
use crate::chain::handle::Chain;
use crate::chain::inputs::CallInputs;
use crate::chain::outcome::FrameResult;

const ECRECOVER: Address = Address::with_last_byte(1);
/// The most recoveries of a transaction, and the most comparisons of each, that are recorded.
const MAX_RECORDED: usize = 32;

/// A call to the `ecrecover` precompile.
#[derive(Clone, Debug)]
pub struct Recovery {
    pub digest: B256,
    pub v: U256,
    pub r: B256,
    pub s: B256,
    /// `None` if the signature is malformed.
    pub signer: Option<Address>,
    /// The addresses, other than zero, that `signer` was tested to be equal to.
    pub expected: Vec<Address>,
}

#[derive(Default)]
struct RecoveryTracer {
    recoveries: Vec<Recovery>,
    /// The last of `recoveries` has yet to return.
    is_open: bool,
    /// The inspector that this one has taken the place of.
    displaced: Option<Box<AttachedInspector>>,
}

impl Inspector for RecoveryTracer {
    /// Compilers test for a difference with any of these.
    fn wants_step(&self, opcode: u8) -> bool {
        matches!(opcode, op::EQ | op::SUB | op::XOR)
    }

    fn step(&mut self, interpreter: &Interpreter) {
        let [.., a, b] = interpreter.stack.data()[..] else { return };
        for recovery in &mut self.recoveries {
            let Some(signer) = recovery.signer.map(|it| U256::from_be_slice(&it[..])) else {
                continue;
            };
            let other = if a == signer { b } else { a };
            if (a == signer || b == signer)
                && (1..=160).contains(&other.bit_len())
                && recovery.expected.len() < MAX_RECORDED
            {
                recovery.expected.push(Address::from_word(other.into()));
            }
        }
    }

    fn call(&mut self, machine: &Machine, inputs: &CallInputs, calldata: &[u8]) {
        self.is_open = machine.store.address(inputs.callee) == ECRECOVER
            && self.recoveries.len() < MAX_RECORDED;
        if self.is_open {
            let mut words = calldata.chunks(32).map(B256::right_padding_from);
            let [digest, v, r, s] = [(); 4].map(|()| words.next().unwrap_or_default());
            let (v, signer, expected) = (v.into(), None, Vec::new());
            self.recoveries.push(Recovery { digest, v, r, s, signer, expected });
        }
    }

    fn call_end(&mut self, _: &Machine, _: &CallInputs, result: &FrameResult) {
        if std::mem::take(&mut self.is_open)
            && let Some(recovery) = self.recoveries.last_mut()
        {
            recovery.signer =
                result.output.first_chunk::<32>().map(|it| Address::from_word(it.into()));
        }
    }
}

impl Chain {
    /// Records recoveries in place of what any attached inspector does, until they are taken.
    pub fn trace_recoveries(&mut self) {
        let displaced = self.machine.inspector.take();
        self.set_inspector(RecoveryTracer { displaced, ..RecoveryTracer::default() });
    }

    /// The recoveries since [`Self::trace_recoveries`], those of reverted frames included.
    pub fn take_recoveries(&mut self) -> Vec<Recovery> {
        let Some(tracer) = self.inspector::<RecoveryTracer>().map(std::mem::take) else {
            return Vec::new();
        };
        self.machine.inspector = tracer.displaced;
        tracer.recoveries
    }
}
