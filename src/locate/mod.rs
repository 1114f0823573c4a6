//! Finds the source line behind a program counter, a revert or an event.
//!
//! In: source maps and a call trace. Out: a [`Place`] in the user's own code, so a failure inside a
//! test library, an assertion helper or a compiler routine is placed at the calling line.

mod backtrace;
pub mod blame;
pub mod source_maps;

pub use source_maps::{Place, SourceMaps};
