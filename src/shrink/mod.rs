//! Reduces a failing sequence to the shortest, simplest one that shows the same failure.
//!
//! A [`Shrinker`] takes the sequence, proposes smaller candidates, and has a [`Subject`] execute
//! them. [`Shrinker::best`] is the result. docs/shrinking.md describes the passes.
//!
//! - The best sequence is the input or a candidate that was seen to fail, so stopping early loses
//!   nothing.
//! - A candidate replaces the best sequence only if it is smaller by [`crate::sequence::compare`],
//!   the ids and commitments that follow from its other values aside, or if it raises the value of
//!   an optimization test.
//! - Work is done in *slices* with a gas budget each. The result depends on the input and the seed,
//!   never on the budgets.

mod automaton;
mod cache;
mod context;
mod links;
mod minimize;
mod number;
mod passes;
mod runner;
mod schedule;
mod shrinker;
mod subject;
mod tree;

#[cfg(test)]
mod tests;

use context::ShrinkContext;
use minimize::Descent;
use number::{Number, NumberField};
pub use passes::callbacks::with_simpler_callbacks;
use runner::Abort;
pub use schedule::ShrinkStage;
pub use shrinker::{ShrinkEnd, ShrinkOptions, ShrinkStatus, Shrinker};
pub use subject::{Score, ScoredStep, StepFootprint, Subject};
