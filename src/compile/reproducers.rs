//! Names the Foundry reproducers that medusa writes, so that later builds can leave them out.
//!
//! A reproducer imports sources that may since have moved, and has nothing to fuzz.

use std::path::Path;
use std::sync::LazyLock;

use alloy_primitives::{hex, keccak256};
use globset::{Glob, GlobMatcher};
use regex::regex;

use super::outline::{read_source, without_comments};

/// Matches the path of every reproducer. It is also passed to `forge build --skip`.
pub(super) const GLOB: &str =
    "**/Repro_*_[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f].t.sol";
const MAX_STEM: usize = 80;

static NAMES: LazyLock<GlobMatcher> =
    LazyLock::new(|| Glob::new(GLOB).expect("a valid pattern").compile_matcher());

/// The contract name for the reproducer of `test` whose text is `source`. The reproducer's file
/// name is this name plus `.t.sol`.
pub(crate) fn reproducer_name(test: &str, source: &str) -> String {
    let stem = test.split('(').next().unwrap_or_default().chars().take(MAX_STEM);
    let stem: String = stem.map(|it| if it.is_ascii_alphanumeric() { it } else { '_' }).collect();
    format!("Repro_{stem}_{}", hex::encode(&keccak256(source)[..4]))
}

pub(super) fn has_generated_name(file: impl AsRef<Path>) -> bool {
    NAMES.is_match(file)
}

/// Whether `file` is a reproducer to which the user has added no invariant or fuzz test.
pub(super) fn is_reproducer(file: &Path) -> bool {
    let fuzzed_test = regex!(r"function\s+(?:invariant|statefulFuzz|test[\w$]*\s*\(\s*\w)");
    let has_test = |text: String| fuzzed_test.is_match(&without_comments(&text));
    has_generated_name(file) && !read_source(file).is_ok_and(has_test)
}
