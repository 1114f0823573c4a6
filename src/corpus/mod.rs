//! Keeps, saves and imports sequences.

mod echidna;
mod file;
mod haskell;
mod medusa;
mod store;

#[cfg(test)]
mod disk_tests;

pub use file::{SequenceFile, Skip};
pub use store::{Kind, Loaded, Store, Stored};
