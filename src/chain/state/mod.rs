//! The EVM's state: accounts, storage, code and block fields, and the running transaction's state.
//!
//! The executor and cheatcodes read and write cells by id; checkpoints and diffs leave. Every write
//! goes through one journal, and every read that can affect a result is listed, which is what makes
//! the caches exact. A cell's initial value is zero or comes from a fork, never from local state.

mod accounts;
mod code;
mod diff;
mod fork_db;
mod genesis;
mod isolation;
mod meter;
mod store;
mod tx;

pub(super) use accounts::{Builtin, CHEATED, CREATED, CREATED_EARLIER, DESTROYED};
pub use code::ATTACKER_CODE;
pub(super) use code::{Code, CodeId, CodeTable, Shape};
pub use code::{CodeSource, Libraries};
pub(super) use diff::StateDiff;
pub(super) use fork_db::{ForkId, ForkView};
pub use genesis::{GenesisAccount, parse_genesis};
pub(super) use isolation::OuterState;
pub(super) use meter::{FrameGas, PausedGas};
pub(super) use store::{AccountId, CellId, CellStore, Env};
pub use store::{CellKind, Checkpoint, Location};
pub(super) use tx::{ActiveFrame, TxState};
