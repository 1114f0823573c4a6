//! The executor: runs transactions, frames and revm's instructions on the chain's own state.
//!
//! A `Transaction` enters the `Machine`, and an `Outcome` leaves. Calls and creations recurse on
//! the native stack. A frame that fails is reverted to its checkpoint by its caller, and a
//! transaction that ends in an error leaves no write behind.

mod call;
mod callbacks;
mod cheat_hooks;
mod closed;
mod create;
mod dispatch;
pub(super) mod engine;
mod factory;
mod frame;
mod hardfork;
mod history;
mod host;
mod inner;
mod inspector;
mod instructions;
mod isolation;
mod legacy_assertions;
mod limits;
pub(super) mod machine;
mod metering;
mod stepping;
mod switches;
mod transaction;

pub use callbacks::{CallbackRecord, InnerOutcome};
pub(crate) use closed::ClosedFunctions;
pub(super) use dispatch::step;
pub(super) use engine::Engine;
pub use factory::CREATE2_DEPLOYER_CODE;
pub(super) use inspector::{AttachedInspector, Inspector, Stepped};
pub(super) use instructions::{INSTRUCTIONS, OpcodeContext, is_call, relation_of};
pub(super) use machine::Machine;
pub(crate) use switches::{SwitchPosition, Switches};
pub(super) use transaction::TxMode;
