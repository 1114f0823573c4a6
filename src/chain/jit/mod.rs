//! Compiles the paths that run often to native code.
//!
//! A *trace* is one path through a contract, as the interpreter once took it, with internal
//! functions inlined. Its stack exists only at compile time, so it computes values and tests that
//! it is still on its path. Gas, edges and comparisons are not in the code: each way out is a
//! [`Point`](point::Point) that lists what was passed. A way out that is taken often gets a trace
//! of its own; from any other, the interpreter goes on.

mod arithmetic;
mod cache;
mod compiler;
mod emitter;
mod helpers;
mod memory;
mod native;
mod offsets;
mod point;
mod run;
mod translate;
mod word;

pub(super) use cache::JitCache;
pub(super) use run::Jit;
