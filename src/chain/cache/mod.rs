//! Caches that spare the executor from running a call or a hash again.
//!
//! The executor hands in a result with the cells that were read for it, and gets the result back
//! only while running again would give exactly that result. No cache runs code itself.

mod keccak;
mod read_set;
mod static_call;

pub(super) use keccak::KeccakCache;
pub(super) use read_set::ReadSets;
pub use read_set::WatchId;
pub(super) use static_call::StaticCallCache;
