//! Runs transactions, frames and instructions.

pub(super) mod call;
pub(super) mod create;
pub(super) mod engine;
pub(super) mod frame;
pub(super) mod host;
pub(super) mod inspector;
pub(super) mod instructions;
pub(super) mod limits;
pub(super) mod machine;
pub(super) mod transaction;
