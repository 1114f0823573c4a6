//! Compiles the paths that run often to native code.
//!
//! A frame enters through [`Jit`], the engine of a chain with native code, and leaves with the
//! result, gas, edges and comparisons that the interpreter would have given.
//!
//! A *superblock* is one path through a contract, as the interpreter once took it, with internal
//! functions inlined. It has one *entry point*, and a *side exit* wherever a run may leave the path.
//! Its stack exists only at compile time, and its gas, edges and comparisons are *deferred*: each
//! side exit lists them, and they are *flushed* to the machine there. A side exit that is taken
//! often becomes the entry point of another superblock; after any other, the interpreter goes on.
//!
//! [`translate`] turns a path into Cranelift IR. [`runtime`] finds the hot paths, compiles them and
//! runs them, and holds all of the crate's `unsafe`.

mod arithmetic;
mod emitter;
mod memory;
mod offsets;
mod runtime;
mod side_exit;
mod translate;
mod word;

pub(super) use runtime::Jit;
pub(super) use runtime::cache::JitCache;
pub use runtime::cache::NativeCode;
