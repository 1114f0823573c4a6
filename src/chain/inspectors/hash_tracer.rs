//! Records what transactions hash, and where the hashes become storage slots or are compared.

use std::collections::VecDeque;
use std::mem::take;

use alloy_primitives::{Address, U256};
use revm::bytecode::opcode as op;
use revm::interpreter::Interpreter;
use revm::interpreter::interpreter_types::Jumps;

use super::preimages::{MAX_PREIMAGE, Preimages};
use crate::chain::exec::{Inspector, Machine, Stepped};
use crate::chain::handle::Chain;
use crate::chain::inputs::CallInputs;
use crate::chain::outcome::FrameResult;

const SHA256_PRECOMPILE: Address = Address::with_last_byte(2);
/// Only the last uses are kept, since those decided how the transaction ended.
const MAX_USES: usize = 64;

/// A use of a hash that the traced transactions computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HashUse {
    /// As a slot of this account's storage, read or written.
    Slot(Address, U256),
    /// In a test for equality with another word.
    Comparison { hash: U256, other: U256 },
}

/// What the transactions since [`Chain::trace_hashes`] did with hashes, in reverted frames too.
#[derive(Debug, Default)]
pub struct HashTrace {
    /// The inputs of Keccak-256 and SHA-256.
    pub preimages: Preimages,
    /// The last distinct uses, oldest first.
    pub uses: VecDeque<HashUse>,
}

#[derive(Default)]
struct HashTracer {
    trace: HashTrace,
    /// The offset and length in memory of the running `KECCAK256`'s input.
    hashed: (usize, usize),
    /// The input of the running call, if that is to the SHA-256 precompile.
    sha256_input: Option<Vec<u8>>,
}

impl HashTracer {
    fn note(&mut self, word: U256, used: HashUse) {
        let HashTrace { preimages, uses } = &mut self.trace;
        if preimages.find(word).is_some() && !uses.contains(&used) {
            if uses.len() == MAX_USES {
                uses.pop_front();
            }
            uses.push_back(used);
        }
    }
}

impl Inspector for HashTracer {
    fn wants_step(&self, opcode: u8) -> bool {
        // Optimizers test for inequality with `SUB` or `XOR`.
        matches!(opcode, op::KECCAK256 | op::SLOAD | op::SSTORE | op::EQ | op::SUB | op::XOR)
    }

    fn step(&mut self, interpreter: &Interpreter) {
        let [first, second] = [0, 1].map(|depth| interpreter.stack.peek(depth).unwrap_or_default());
        match interpreter.bytecode.opcode() {
            op::KECCAK256 => self.hashed = (first.saturating_to(), second.saturating_to()),
            op::SLOAD | op::SSTORE => {
                self.note(first, HashUse::Slot(interpreter.input.target_address, first));
            }
            _ => {
                for (hash, other) in [(first, second), (second, first)] {
                    self.note(hash, HashUse::Comparison { hash, other });
                }
            }
        }
    }

    fn step_end(&mut self, interpreter: &Interpreter, Stepped { opcode, result, .. }: Stepped) {
        // Only now is the input sure to lie within memory, and only if it is not empty.
        if opcode == op::KECCAK256
            && result.is_ok()
            && let Ok(hash) = interpreter.stack.peek(0)
        {
            let (offset, length) = if self.hashed.1 == 0 { (0, 0) } else { self.hashed };
            self.trace.preimages.insert(hash, &interpreter.memory.slice_len(offset, length));
        }
    }

    fn call(&mut self, machine: &Machine, inputs: &CallInputs, calldata: &[u8]) {
        let is_sha256 = machine.store.address(inputs.callee) == SHA256_PRECOMPILE;
        self.sha256_input = (is_sha256 && calldata.len() <= MAX_PREIMAGE).then(|| calldata.into());
    }

    fn call_end(&mut self, _: &Machine, _: &CallInputs, result: &FrameResult) {
        if let Some(input) = self.sha256_input.take()
            && let Ok(hash) = result.output[..].try_into()
        {
            self.trace.preimages.insert(U256::from_be_bytes::<32>(hash), &input);
        }
    }
}

impl Chain {
    /// Attaches an inspector that records hashes. Transactions then run on the interpreter.
    pub fn trace_hashes(&mut self) {
        self.set_inspector(HashTracer::default());
    }

    /// Detaches the inspector of [`Self::trace_hashes`], and returns what it recorded.
    pub fn take_hash_trace(&mut self) -> HashTrace {
        let trace = self.inspector::<HashTracer>().map(|it| take(&mut it.trace));
        self.machine.inspector = None;
        trace.unwrap_or_default()
    }
}
