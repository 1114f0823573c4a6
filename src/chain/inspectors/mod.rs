//! The inspectors that reports use on a replay: the call tracer and line coverage.
//!
//! The events of [`Inspector`] and the project's source maps enter; a [`CallTrace`] or
//! [`BlockHits`] leaves. Both inspectors want steps, so both run on the interpreter. Neither
//! changes a transaction's result, and their memory is bounded however long a transaction runs.

mod call_recorder;
mod call_tracer;
mod expr_tracer;
mod forwarding;
mod hash_tracer;
mod line_coverage;
mod preimages;
mod recoveries;
mod source_maps;

use std::any::Any;
use std::mem::take;
use std::sync::Arc;

pub use self::call_recorder::{RecordedCall, Recording};
use self::call_tracer::CallTracer;
pub use self::call_tracer::{CallTrace, TracedCall, TracedEvent};
pub use self::expr_tracer::{ExprTrace, GuardKind, SymbolicCall, SymbolicData, SymbolicStep};
pub use self::forwarding::Receiver;
pub use self::hash_tracer::{HashTrace, HashUse};
use self::line_coverage::LineCoverage;
pub use self::line_coverage::{BasicBlock, BlockHits, Hits};
pub use self::preimages::Preimages;
pub use self::recoveries::Recovery;
pub use self::source_maps::{PcInfo, SourceBacktrace, SourceMap, SourceMapLookup};
use super::exec::{AttachedInspector, Inspector};
use super::handle::Chain;

impl Chain {
    /// Attaches a new call tracer. Turns shortcuts off, so that no watched call is skipped.
    pub fn trace_calls(&mut self, lookup: Arc<dyn SourceMapLookup>) {
        self.set_shortcuts(false);
        self.set_inspector(CallTracer::new(lookup));
    }

    /// The calls and events that the call tracer has seen since the last take.
    pub fn take_trace(&mut self) -> CallTrace {
        self.inspector::<CallTracer>().map(|it| take(&mut it.builder).trace).unwrap_or_default()
    }

    /// Attaches a new inspector for line coverage. A watched call whose reads are unchanged is
    /// still skipped, since it would run the same code again.
    pub fn count_blocks(&mut self, lookup: Arc<dyn SourceMapLookup>) {
        self.set_inspector(LineCoverage::new(lookup));
    }

    /// The basic blocks that line coverage has counted since the last take.
    pub fn take_block_hits(&mut self) -> BlockHits {
        self.inspector::<LineCoverage>().map(|it| take(&mut it.counter.counts)).unwrap_or_default()
    }

    /// Detaches the inspector and keeps its records, or attaches that inspector again.
    pub fn pause_inspector(&mut self, paused: bool) {
        let inspector = self.machine.inspector.take().or(self.paused_inspector.take());
        *if paused { &mut self.paused_inspector } else { &mut self.machine.inspector } = inspector;
    }

    pub(super) fn set_inspector(&mut self, inspector: impl Inspector) {
        self.machine.inspector = Some(AttachedInspector::new(inspector));
    }

    /// The attached inspector, if it is an `I`.
    pub(super) fn inspector<I: Inspector>(&mut self) -> Option<&mut I> {
        (&mut *self.machine.inspector.as_mut()?.hooks as &mut dyn Any).downcast_mut()
    }
}
