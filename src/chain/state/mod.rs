//! The world state and its journal.

pub(super) mod code;
pub(super) mod store;
