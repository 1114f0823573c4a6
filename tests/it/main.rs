//! The integration tests: one module per topic.

pub mod command;
#[path = "../../benches/generator/mod.rs"]
pub mod generator;
pub mod support;

mod campaign;
mod cases;
mod cheatcodes;
mod cluster;
mod commands;
mod compatibility;
mod compile;
mod docs;
mod fork;
mod guards;
mod harness;
mod layout;
mod library;
mod medusa_run;
mod planted;
mod profit;
mod proxies;
mod reliability;
mod report;
mod secrets;
mod seeds;
mod signatures;
mod values;
mod verdicts;
