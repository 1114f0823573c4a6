//! Keeps, schedules, prunes, saves and imports sequences.

mod echidna;
mod edges;
mod feature;
mod file;
mod haskell;
mod inventory;
mod magnitudes;
mod medusa;
mod path;
mod pool;
mod reach;
mod staging;
mod store;
mod waypoints;

#[cfg(test)]
mod disk_tests;

pub use edges::{Edges, Novelty};
pub use feature::Feature;
pub use file::{SequenceFile, Skip};
pub use inventory::{Auditor, Inventory, Shelf};
pub use magnitudes::Magnitudes;
pub use path::{Path, Seed, Start, WeakStart};
pub use pool::Pool;
pub use staging::staged;
pub use store::{Kind, Skipped, Store, Stored};
pub use waypoints::Waypoints;
