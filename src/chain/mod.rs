//! Runs transactions on an EVM state. This is the only module that names revm's types.
//!
//! A [`Transaction`] enters through a [`Chain`]. An [`Outcome`] leaves, with the logs, edges and
//! comparisons that the `Chain` keeps. The caches and the JIT are exact: with or without them, a
//! transaction gives the same outcome and state. docs/executor.md gives the order in which the
//! submodules may import each other, which a test enforces.

mod cache;
mod cheatcodes;
#[cfg(test)]
mod differential;
mod exec;
mod fork;
mod handle;
mod inputs;
mod inspectors;
mod jit;
mod margin;
mod observers;
mod outcome;
mod script;
mod snapshot;
mod state;

pub use cache::WatchId;
pub use cheatcodes::{
    CHEATCODE_ADDRESS, CONSOLE_ADDRESS, CREATE2_DEPLOYER, Encoded, Intervention,
    cheatcode_signatures, console_line, describe_cheatcode, event_line, uses_cheatcodes,
};
pub use exec::{CREATE2_DEPLOYER_CODE, CallbackRecord, InnerOutcome};
pub(crate) use exec::{ClosedFunctions, SwitchPosition, Switches};
pub use handle::Chain;
pub use inputs::{CallKind, MAX_GAS, Transaction};
pub use inspectors::{
    BasicBlock, BlockHits, CallTrace, HashTrace, HashUse, Hits, PcInfo, Preimages, Receiver,
    RecordedCall, Recording, Recovery, SourceBacktrace, SourceMap, SourceMapLookup, TracedCall,
    TracedEvent,
};
pub use inspectors::{ExprTrace, GuardKind, SymbolicCall, SymbolicData, SymbolicStep};
pub use jit::NativeCode;
pub use margin::{Direction, Margin, magnitude};
pub use observers::probes::shape_of;
pub use observers::{Comparison, IdRegistry, Relation};
pub use outcome::{ASSUME_REVERT, Emitted, FrameFailure, Interrupted, Outcome, Site, Status, Wait};
pub use script::{ANSWER_GAS, Answer, Answers, InnerCall, MAX_ANSWERS, Script, usual_output};
pub use snapshot::{Image, Snapshot};
pub use state::{
    ATTACKER_CODE, CellKind, Checkpoint, CodeSource, GenesisAccount, Libraries, Location,
    parse_genesis,
};
