//! Steps, sequences, their order and their saved form.

mod catalog;
mod step;

pub use catalog::{Catalog, Entry, Function, FunctionId};
pub use step::{Call, Delay, Step};
