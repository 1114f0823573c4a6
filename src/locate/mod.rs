//! Finds the source line behind a pc, a revert or an event in a call trace.

pub mod atlas;
pub mod blame;
mod trail;

pub use atlas::{Atlas, Place};
