//! Tells a project's own contracts from its tests and its dependencies, by their paths.

use std::path::Path;

/// The folders into which package managers put other people's code.
pub const DEPENDENCY_FOLDERS: [&str; 3] = ["lib", "node_modules", "dependencies"];
const TEST_FOLDERS: [&str; 11] = [
    "test",
    "tests",
    "script",
    "mock",
    "mocks",
    "fuzz",
    "fuzzing",
    "echidna",
    "medusa",
    "crytic",
    "invariants",
];

/// What a source file is to the project.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Own,
    /// A test, a mock or a script.
    Test,
    Dependency,
}

impl Origin {
    /// `path` starts at the project's folder, and has forward slashes.
    pub fn of(path: &str) -> Self {
        let mut folders = path.split('/').rev().skip(1);
        let is_test_folder =
            |name: &str| TEST_FOLDERS.iter().any(|it| it.eq_ignore_ascii_case(name));
        if DEPENDENCY_FOLDERS.iter().any(|it| Path::new(path).starts_with(it))
            || path.starts_with(['@', '.', '/'])
        {
            Self::Dependency
        } else if path.ends_with(".t.sol")
            || path.ends_with(".s.sol")
            || folders.any(is_test_folder)
        {
            Self::Test
        } else {
            Self::Own
        }
    }
}
