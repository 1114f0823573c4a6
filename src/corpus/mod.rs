//! Keeps sequences: in memory for one worker, shared among workers, and on disk.
//!
//! In: [`Testcase`]s with the features that they earned, and files: ours, Medusa's, Echidna's
//! or hand-written ones. Out: the testcase to fuzz next, and saved files.
//!
//! Each feature has one owner in a [`Corpus`], and a testcase that owns none is dropped. Files are
//! named by their content and written atomically; other tools' files are never changed.

mod directory;
mod file;
mod import;
mod loader;
mod memory;
mod minimize;
mod prefix;
mod scheduler;
mod shared;
mod testcase;
mod written;

#[cfg(test)]
mod disk_tests;

pub use directory::{CorpusDirectory, LoadedCorpus, SequenceKind, SkippedFile, StoredSequence};
pub use file::{SequenceFile, SkipReason};
pub use loader::{CorpusLoader, HarnessCorpus, Inventory};
pub use memory::Corpus;
pub use prefix::SharedPrefix;
pub use shared::SharedCorpus;
pub use testcase::{Input, Testcase, WeakTestcase};
pub use written::WrittenSequence;
