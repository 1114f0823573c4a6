//! What a statement does, judged by its text. This serves Solidity of every version, and Yul.

use std::sync::LazyLock;

use regex::{Regex, regex};

use crate::locate::source_maps::HELPER_NAMES;

static ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"^(?:(?:vm|hevm|fl)\.)?(?:assert|{HELPER_NAMES})\s*\("))
        .expect("a valid pattern")
});

/// An identifier outside strings and comments.
#[derive(Clone, Copy)]
pub(super) struct Name<'a> {
    pub text: &'a str,
    pub is_called: bool,
    /// A dot comes before it.
    pub is_member: bool,
}

pub(super) fn names(code: &str) -> impl Iterator<Item = Name<'_>> {
    let token = regex!(r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|//.*|/\*(?s:.*?)\*/|[[:word:]$]+"#);
    let words = token.find_iter(code);
    let words =
        words.filter(|it| it.as_str().starts_with(|c: char| c.is_alphabetic() || "_$".contains(c)));
    words.map(|word| Name {
        text: word.as_str(),
        is_called: code[word.end()..].trim_start().starts_with(['(', '{']),
        is_member: code[..word.start()].trim_end().ends_with('.'),
    })
}

/// The names to the left of a statement's `=`, without those in an index.
pub(super) fn assigned(statement: &str) -> Vec<&str> {
    let target =
        regex!(r#"^([^="']*?)(?:(?:[-+*/%|&^:]|<<|>>)?=[^=>]|\+\+|--|\.(?:push|pop)\s*\()"#);
    let changed = regex!(r"^(?:delete\s|\+\+|--)((?s:.*))");
    let Some(found) = changed.captures(statement).or_else(|| target.captures(statement)) else {
        return Vec::new();
    };
    let (target, mut depth) = (found.get(1).map_or("", |it| it.as_str()), 0);
    if target.ends_with(['!', '<', '>']) {
        return Vec::new();
    }
    let outside = target.split_inclusive(['[', ']']).filter(|piece| {
        let is_outside = depth == 0;
        depth += i32::from(piece.ends_with('[')) - i32::from(piece.ends_with(']'));
        is_outside
    });
    outside.flat_map(names).map(|name| name.text).collect()
}

/// Whether a statement reverts whenever it runs.
pub(super) fn always_reverts(statement: &str) -> bool {
    regex!(r"^(?:(?:revert|throw|invalid)\b|require\s*\(\s*false\b)").is_match(statement)
}

/// Whether a statement fails a test whenever it runs.
pub(super) fn always_fails(statement: &str) -> bool {
    let failure = regex!(r"^(?:fail\s*\(|emit\s+Assert\w*Fail)");
    let is_false = || regex!(r"^[^(]*\(\s*false\s*[,)]").is_match(statement);
    failure.is_match(statement) || ASSERTION.is_match(statement) && is_false()
}

/// Whether a statement asserts something that may hold.
pub(super) fn is_assertion(statement: &str) -> bool {
    ASSERTION.is_match(statement) && !always_fails(statement)
}

pub(super) fn is_require(statement: &str) -> bool {
    regex!(r"^require\s*\(").is_match(statement)
}

/// Whether a statement skips what follows it without reverting.
pub(super) fn jumps(statement: &str) -> bool {
    regex!(r"^(?:return|break|continue|leave|stop)\b").is_match(statement)
}

/// Whether the text of a function shows that it wants some call to fail.
pub(super) fn expects_revert(function: &str) -> bool {
    regex!(
        r"\.expect\w*Revert|\b(?:assert|t|assertTrue)\s*\(\s*!|\bassertFalse\b|\btry\b[^;]*\{\s*(?:(?:assert\w*|t)\s*\(\s*false|fail\s*\()"
    )
    .is_match(function)
}

/// Whether code reads the block's time, and whether it reads the block's number.
pub(super) fn reads_clock(code: &str) -> [bool; 2] {
    let time = regex!(r"\bblock\s*\.\s*timestamp\b|\btimestamp\(\)");
    let number = regex!(r"\bblock\s*\.\s*number\b|\bnumber\(\)");
    let is_now = |name: Name<'_>| name.text == "now" && !name.is_member;
    [time.is_match(code) || names(code).any(is_now), number.is_match(code)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn assignments_name_their_targets() {
        for (statement, expected) in [
            ("position[id][who].shares += x", &["position", "shares"][..]),
            ("uint256 elapsed = block.timestamp - last", &["uint256", "elapsed"]),
            ("(a, b) = f(c)", &["a", "b"]),
            ("delete queue[ids[0]]", &["queue"]),
            ("list.push(x)", &["list"]),
            ("count++", &["count"]),
            ("let x := sload(0)", &["let", "x"]),
            ("require(a >= b)", &[]),
            ("a == b", &[]),
            ("f(\"a = b\")", &[]),
        ] {
            assert_eq!(assigned(statement), expected, "{statement}");
        }
    }

    #[test]
    fn a_constant_failure_is_no_assertion() {
        for (statement, asserts, fails) in [
            ("assert(a == b)", true, false),
            ("vm.assertEq(a, b)", true, false),
            ("t(false, \"unreachable\")", false, true),
            ("assert(false || x)", true, false),
            ("emit AssertionFailed(1)", false, true),
            ("transfer(false, 1)", false, false),
        ] {
            assert_eq!((is_assertion(statement), always_fails(statement)), (asserts, fails));
        }
    }
}
