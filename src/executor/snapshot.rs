//! Going back to an earlier state: within a sequence, or from a copy.

use super::Executor;
use crate::chain::{self, Checkpoint};
use crate::providers::Addition;

/// A point in the present sequence. The default is the sequence's start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// The chain's journal at this point.
    pub checkpoint: Checkpoint,
    additions: usize,
    out_of_gas: bool,
}

/// A copy of a state, which any executor of the same harness can restore.
#[derive(Clone, Debug, Default)]
pub struct ExecutorSnapshot {
    chain: chain::Snapshot,
    additions: Box<[Addition]>,
    out_of_gas: bool,
}

impl ExecutorSnapshot {
    /// Roughly the bytes that the snapshot keeps alive.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.chain.size() + size_of_val(&*self.additions)
    }
}

impl Executor {
    /// The present point, to revert to. Taking it costs nothing.
    #[inline]
    pub fn position(&self) -> Position {
        let context = &self.context;
        let (checkpoint, additions) =
            (context.chain.checkpoint(), context.contracts.additions.len());
        Position { checkpoint, additions, out_of_gas: context.out_of_gas_earlier }
    }

    /// Undoes everything since `position`. Later positions become void.
    #[inline]
    pub fn revert_to(&mut self, position: Position) {
        let context = &mut self.context;
        context.chain.revert_to(position.checkpoint);
        context.contracts.truncate(position.additions);
        context.out_of_gas_earlier = position.out_of_gas;
    }

    /// Goes back to the initial state. Every position becomes void.
    pub fn reset(&mut self) {
        self.revert_to(Position::default());
        self.context.chain.reset();
    }

    /// A copy of the state as it was at `position`.
    pub fn snapshot_at(&self, position: Position) -> ExecutorSnapshot {
        ExecutorSnapshot {
            chain: self.context.chain.snapshot_at(position.checkpoint),
            additions: self.context.contracts.additions[..position.additions].into(),
            out_of_gas: position.out_of_gas,
        }
    }

    /// Goes to the state of `snapshot`. Every position becomes void.
    pub fn restore(&mut self, snapshot: &ExecutorSnapshot) {
        self.revert_to(Position::default());
        let context = &mut self.context;
        context.chain.restore(&snapshot.chain);
        for addition in &snapshot.additions {
            context.contracts.add(&context.harness, addition.clone());
        }
        context.out_of_gas_earlier = snapshot.out_of_gas;
    }
}
