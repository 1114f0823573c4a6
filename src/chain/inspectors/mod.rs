//! The inspectors that reports use on a replay: the call tracer and line coverage.
//!
//! The events of [`Inspector`] and the project's source maps enter; a [`CallTrace`] or
//! [`RunCounts`] leaves. Both inspectors want steps, so both run on the interpreter. Neither changes
//! a transaction's result, and the memory of both is bounded however long a transaction runs.

mod call_tracer;
mod line_coverage;
mod source_maps;

use std::any::Any;
use std::sync::Arc;

use self::call_tracer::CallTracer;
pub use self::call_tracer::{CallTrace, TracedCall, TracedEvent};
use self::line_coverage::LineCoverage;
pub use self::line_coverage::{Hits, Run, RunCounts};
pub use self::source_maps::{Atlas, Chart, Landmark, Trail};
use super::exec::inspector::{AttachedInspector, Inspector};
use super::handle::Chain;

/// What a tracer records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recording {
    /// Calls and events, for [`Chain::take_trace`].
    Calls,
    /// The code that runs, for [`Chain::take_runs`].
    Runs,
}

impl Chain {
    /// Attaches an inspector.
    pub fn start_tracing(&mut self, atlas: Arc<dyn Atlas>, recording: Recording) {
        match recording {
            Recording::Calls => self.trace_calls(atlas),
            Recording::Runs => self.count_blocks(atlas),
        }
    }

    /// Pauses the inspector, and turns shortcuts on.
    pub fn pause_tracing(&mut self, paused: bool) {
        self.set_shortcuts(true);
        self.pause_inspector(paused);
    }

    /// Attaches a new call tracer. Turns shortcuts off, so that no watched call is skipped.
    pub fn trace_calls(&mut self, atlas: Arc<dyn Atlas>) {
        self.set_shortcuts(false);
        self.set_inspector(CallTracer::new(atlas));
    }

    /// The calls and events that the call tracer has seen since the last take.
    pub fn take_trace(&mut self) -> CallTrace {
        self.inspector().map(CallTracer::take).unwrap_or_default()
    }

    /// Attaches a new inspector for line coverage. A watched call whose reads are unchanged is
    /// still skipped, since it would run the same code again.
    pub fn count_blocks(&mut self, atlas: Arc<dyn Atlas>) {
        self.set_inspector(LineCoverage::new(atlas));
    }

    /// The basic blocks that line coverage has counted since the last take.
    pub fn take_runs(&mut self) -> RunCounts {
        self.inspector().map(LineCoverage::take).unwrap_or_default()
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
