//! Runs campaigns: a pool of workers that each own a chain, with events and hooks.

mod archive;
mod audit;
mod bench;
mod board;
pub mod cluster;
mod events;
mod feed;
mod full_run;
mod fuzzer;
mod hooks;
mod ledger;
mod meter;
mod recording;
mod replay;
mod results;
mod search;
mod share;
mod shared;
mod stall;
mod stop;
mod subject;
mod suite;
mod tally;
mod targets;
mod triage;
mod trial;
mod worker;

pub use events::{Event, Progress};
pub use fuzzer::Fuzzer;
pub use hooks::Draft;
pub use recording::Playback;
pub use replay::{Replayed, Replayer};
pub use results::{FunctionStats, Results, RevertStats, Stats, SuiteResults, UnstartedTest};
pub use stop::Stopper;
