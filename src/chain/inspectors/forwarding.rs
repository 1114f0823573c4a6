//! Finds the accounts to which a contract passes on its calldata.

use alloy_primitives::Address;
use anyhow::Result;

use crate::chain::exec::{Inspector, Machine};
use crate::chain::handle::Chain;
use crate::chain::inputs::{CallInputs, CallKind, Transaction};
use crate::chain::outcome::{FrameResult, Outcome};
use crate::chain::state::{Checkpoint, Location};

/// A fallback that forwards to itself would otherwise add a receiver at every depth.
const MAX_RECEIVERS: usize = 16;

/// An account whose code was given a transaction's calldata.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Receiver {
    pub address: Address,
    /// The code ran on its caller's storage.
    pub is_delegate: bool,
    /// How many of the transaction's [reads](Chain::reads) came before the call.
    pub reads: usize,
}

/// Where a transaction's calldata went.
#[derive(Debug, Default)]
pub struct Forwards {
    /// In the order of their calls. The transaction's own target is not among them.
    pub receivers: Vec<Receiver>,
    /// The cells that were written on the way, even if that was undone.
    pub written: Vec<Location>,
}

struct ForwardTracer {
    prefix: Vec<u8>,
    start: Checkpoint,
    depth: usize,
    forwards: Forwards,
}

impl ForwardTracer {
    fn note_writes(&mut self, Machine { store, .. }: &Machine) {
        let cells = store.journal_since(self.start).iter();
        self.forwards.written.extend(cells.map(|&(cell, _)| store.location(cell)));
    }
}

impl Inspector for ForwardTracer {
    fn call(&mut self, machine: &Machine, inputs: &CallInputs, calldata: &[u8]) {
        let has_room = self.forwards.receivers.len() < MAX_RECEIVERS;
        if self.depth > 0 && has_room && !inputs.is_static && calldata.starts_with(&self.prefix) {
            self.forwards.receivers.push(Receiver {
                address: machine.store.address(inputs.callee),
                is_delegate: inputs.kind != CallKind::Call,
                reads: machine.store.reads.len(),
            });
            self.note_writes(machine);
        }
        self.depth += 1;
    }

    fn call_end(&mut self, machine: &Machine, _: &CallInputs, _: &FrameResult) {
        self.depth -= 1;
        if self.depth == 0 {
            self.note_writes(machine);
        }
    }
}

impl Chain {
    /// [Queries](Self::query) the chain, and lists the calls whose calldata begins with the first
    /// `matched` bytes of the transaction's. Replaces any inspector.
    pub fn query_forwards(
        &mut self,
        transaction: &Transaction<'_>,
        matched: usize,
    ) -> (Result<Outcome>, Forwards) {
        let (prefix, start) = (transaction.data[..matched].to_vec(), self.checkpoint());
        self.set_inspector(ForwardTracer { prefix, start, depth: 0, forwards: Default::default() });
        let outcome = self.query(transaction);
        let tracer = self.inspector::<ForwardTracer>();
        (outcome, tracer.map(|it| std::mem::take(&mut it.forwards)).unwrap_or_default())
    }
}
