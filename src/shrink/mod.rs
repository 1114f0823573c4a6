//! Turns a failing sequence into the shortest, plainest one that shows the same failure.
//!
//! A [`Shrinker`] proposes candidates and a [`Subject`] executes them.

mod automaton;
mod cache;
mod links;
mod minimize;
mod number;
mod passes;
mod runner;
mod schedule;
mod search;
mod shrinker;
mod subject;
mod tree;

#[cfg(test)]
mod tests;

pub use schedule::Stage;
pub use shrinker::{Ending, Options, Progress, Shrinker};
pub use subject::{Footprint, Outcome, Subject, Verdict};
