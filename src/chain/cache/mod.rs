//! Caches that spare the executor from running a call or a hash again.
//!
//! The executor hands in a result with the cells that were read for it, and gets the result back
//! only while running again would give exactly that result. No cache runs code itself.

pub(super) mod keccak;
pub(super) mod read_set;
pub(super) mod static_call;
