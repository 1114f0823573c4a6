//! The executor: runs transactions, frames and revm's instructions on the chain's own state.
//!
//! A `Transaction` enters the `Machine`, and an `Outcome` leaves. Calls and creations recurse on
//! the native stack. A frame that fails is reverted to its checkpoint by its caller, and a
//! transaction that ends in an error leaves no write behind.

mod call;
mod cheat_hooks;
mod create;
pub(super) mod engine;
mod frame;
mod host;
pub(super) mod inspector;
pub(super) mod instructions;
mod limits;
pub(super) mod machine;
pub(super) mod transaction;
