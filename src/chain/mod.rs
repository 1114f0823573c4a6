//! Runs one call on a state. This is the only module that names revm's types.

mod call;
mod call_memo;
mod cheatcodes;
mod codes;
mod create;
#[cfg(test)]
mod differential;
mod fork;
mod frame;
mod handle;
mod host;
mod jit;
mod keccak_memo;
mod limits;
mod machine;
mod opcodes;
mod outcome;
mod probes;
mod sites;
mod snapshot;
mod store;
mod trace;
mod transaction;
mod watch;

pub use call::CallKind;
pub use cheatcodes::{
    CHEATCODE_ADDRESS, CONSOLE_ADDRESS, CREATE2_DEPLOYER, CodeSource, Encoded,
    cheatcode_signatures, console_line, describe_cheatcode, event_line,
};
pub use handle::Chain;
pub use machine::Emitted;
pub use outcome::{ASSUME_REVERT, FailedAssertion, Interrupted, Outcome, Site, Status, Wait};
pub use probes::{Comparison, Relation};
pub use sites::{Instruction, instructions, shape_of};
pub use snapshot::{Image, Snapshot};
pub use store::{CellKind, Location, Mark};
pub use trace::{
    Atlas, CallTrace, Chart, Hits, Landmark, Recording, Run, RunCounts, TracedCall, TracedEvent,
    Trail,
};
pub use transaction::{MAX_GAS, Transaction};
pub use watch::WatchId;
