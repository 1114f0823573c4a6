//! Keeps code that the user did not ask to run from acting outside the chain.

use super::table::Cheatcode;
use super::{CheatResult, Cheats, Volatile, require};

/// How the names of the volatile cheatcodes begin that only read a variable or a local file.
const READERS: [&str; 10] = [
    "env",
    "resolveEnv",
    "read",
    "closeFile",
    "exists",
    "isFile",
    "isDir",
    "fsMetadata",
    "eip712",
    "loadAllocs",
];

impl Cheats {
    /// From now on, cheatcodes revert if they would run a command, write a file, contact a node or
    /// use the clock. Unknown selectors no longer count towards the campaign's warning.
    pub fn enter_sandbox(&mut self) {
        (self.is_sandboxed, self.unknown_selectors) = (true, Default::default());
    }

    pub(super) fn check_sandbox(&self, cheatcode: &Cheatcode) -> CheatResult {
        let is_reader = || READERS.iter().any(|it| cheatcode.name().starts_with(it));
        let is_allowed = !self.is_sandboxed || cheatcode.purity != Volatile || is_reader();
        require(is_allowed, "the cheatcode acts outside the chain")
    }
}
