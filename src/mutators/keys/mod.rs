//! Rewrites a call so that a hash which it computes becomes a wanted one.
//!
//! In: a call, the preimages of its hashes, and the preimage of the wanted hash. Out: the call with
//! other arguments, sender or value. [`CallParts`] lists the call's values. A [`KeyPattern`] says
//! where in a preimage each of them stands, and reads the wanted preimage in the same way.
//!
//! Parts are located by their bytes, so any encoding that copies them works: Solidity's and Vyper's
//! mappings, `abi.encode`, `abi.encodePacked` and hand-written assembly.

mod parts;
mod pattern;
mod reading;

#[cfg(test)]
mod tests;

pub use self::parts::CallParts;
pub use self::pattern::KeyPattern;
