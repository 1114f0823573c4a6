//! Sources become artifacts, through solc, forge or crytic-compile subprocesses.

mod artifact;

pub use artifact::*;
