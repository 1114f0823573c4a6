//! Call sequences, which are the fuzzer's inputs.
//!
//! A sequence is a list of [`Step`]s, each a call or a wait. Calls name functions by their id in a
//! [`Catalog`], which is valid for one build only. A [`Resolver`] converts steps to and from a
//! [`SavedSequence`], which uses names and so survives a recompile. [`compare`] is the total order
//! that shrinking descends. No saved, JSON or text form of a step holds a secret.

mod arguments;
mod callback;
mod catalog;
mod json;
mod limits;
mod order;
mod parameters;
mod redaction;
mod resolver;
mod saved;
mod step;
mod text;

#[cfg(test)]
mod callback_tests;
#[cfg(test)]
pub(crate) mod samples;
#[cfg(test)]
mod tests;

pub use arguments::{Arguments, children, children_mut, in_range, replace_addresses};
pub use callback::{Callback, MAX_DEPTH, MAX_INNER_CALLS};
pub use catalog::{Catalog, Entry, Function, FunctionId, abi_type};
pub use json::step_json;
pub use limits::{fit_to_limits, within_limits};
pub use order::{compare, compare_steps};
pub use resolver::{CallDefaults, Resolver, Unresolved};
pub use saved::{FORMAT_VERSION, SavedSequence};
pub use step::{Call, Delay, Step};
pub use text::{
    arguments_text, call_text, callback_lines, callback_name, escape_controls, message_text,
    step_text, value_text,
};
