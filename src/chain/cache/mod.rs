//! Results that are reused instead of being computed again.

pub(super) mod keccak;
pub(super) mod read_set;
pub(super) mod static_call;
