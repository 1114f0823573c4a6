//! Steps, sequences, their order and their saved form.

mod arguments;
mod catalog;
mod json;
mod limits;
mod order;
mod parameters;
mod resolver;
mod saved;
mod sealed;
mod step;
mod text;

#[cfg(test)]
pub(crate) mod samples;
#[cfg(test)]
mod tests;

pub use arguments::{Arguments, children, children_mut, replace_addresses};
pub use catalog::{Catalog, Entry, Function, FunctionId};
pub use json::step_json;
pub use limits::{fit_to_limits, within_limits};
pub use order::{compare, compare_steps};
pub use resolver::{Resolver, Unresolved};
pub use saved::{FORMAT_VERSION, SavedSequence};
pub use step::{Call, Delay, Step};
pub use text::{call_text, escape_controls, message_text, step_text, value_text};
