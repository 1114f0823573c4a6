//! Reads the corpus files of Medusa and Echidna.

pub(super) mod echidna;
mod haskell;
pub(super) mod medusa;
