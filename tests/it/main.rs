//! The integration tests: one module per topic.

pub mod support;

mod compile;
mod fork;
