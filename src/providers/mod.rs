//! Gives verdicts on calls and states.
//!
//! A [`Runner`] executes steps and asks each [`Provider`] about them. The built-in property,
//! assertion and optimization tests are providers, and so is a [`CustomTest`].

mod assertion;
mod confirm;
mod contracts;
mod finding;
mod line;
mod optimization;
mod property;
mod provider;
mod runner;
mod state;
mod symptom;
mod watched;

pub use confirm::{Confirmation, confirm, confirm_value, needs_starvation};
pub use finding::{Cause, Failure, Finding, Way};
pub use provider::{Context, CustomTest, Provider};
pub use runner::{During, End, Position, Runner, State};
pub use state::{Reproducer, TestResult, TestState, Verdict};
