//! Runs campaigns: a pool of workers that each own a chain, and one coordinator thread.
//!
//! In: [`Settings`](crate::Settings), hooks and event subscribers. Out: [`Results`].
//!
//! A *run* has one *campaign* for each harness. Short campaigns run several at once, and the others
//! in turn. Workers never touch the disk or call a subscriber: they send messages to their campaign's
//! coordinator. Subscribers are called on the thread that called [`Fuzzer::run`]. An error or a panic
//! in any thread ends the campaign, but keeps its findings.

mod archive;
mod coordinator;
mod events;
mod fuzzer;
mod hooks;
mod launcher;
mod limits;
mod observations;
mod playback;
mod replay;
mod results;
mod reuse;
mod run;
mod seeds;
mod shared;
mod stall;
mod stop;
mod worker;

pub use events::{Event, Progress};
pub use fuzzer::Fuzzer;
pub use hooks::Draft;
pub use observations::Observations;
pub use playback::Playback;
pub use replay::{Replayed, Replayer};
pub use results::{Results, SuiteResults, UnstartedTest};
pub use stop::Stopper;
