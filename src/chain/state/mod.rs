//! The EVM's state: accounts, storage, code and block fields, and the running transaction's state.
//!
//! The executor and cheatcodes read and write cells by id; checkpoints and diffs leave. Every write
//! goes through one journal, and every read that can affect a result is listed, which is what makes
//! the caches exact. A cell's initial value is zero or comes from a fork, never from local state.

pub(super) mod accounts;
pub(super) mod code;
pub(super) mod diff;
pub(super) mod fork_db;
pub(super) mod store;
pub(super) mod tx;
