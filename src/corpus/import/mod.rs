//! Reads the corpus files of Medusa and Echidna.
//!
//! In: a file's JSON. Out: steps, or the reason to skip the file. These formats name addresses and
//! no contracts, so each call must target a contract of the set-up, or in Medusa's files one that
//! `addresses` recognises.

mod addresses;
pub(super) mod echidna;
mod haskell;
pub(super) mod medusa;
