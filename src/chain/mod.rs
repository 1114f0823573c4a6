//! Runs one call on a state. This is the only module that names revm's types.

mod cache;
mod cheatcodes;
#[cfg(test)]
mod differential;
mod exec;
mod fork;
mod handle;
mod inspectors;
mod jit;
mod observers;
mod outcome;
mod snapshot;
mod state;

pub use cache::read_set::WatchId;
pub use cheatcodes::{
    CHEATCODE_ADDRESS, CONSOLE_ADDRESS, CREATE2_DEPLOYER, CodeSource, Encoded,
    cheatcode_signatures, console_line, describe_cheatcode, event_line,
};
pub use exec::call::CallKind;
pub use exec::machine::Emitted;
pub use exec::transaction::{MAX_GAS, Transaction};
pub use handle::Chain;
pub use inspectors::{
    Atlas, CallTrace, Chart, Hits, Landmark, Recording, Run, RunCounts, TracedCall, TracedEvent,
    Trail,
};
pub use observers::probes::{Instruction, instructions, shape_of};
pub use observers::{Comparison, IdRegistry, Relation};
pub use outcome::{ASSUME_REVERT, FailedAssertion, Interrupted, Outcome, Site, Status, Wait};
pub use snapshot::{Image, Snapshot};
pub use state::store::{CellKind, Location, Mark};
