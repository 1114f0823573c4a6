//! What a Solidity file imports, requires and declares, read without a compiler.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::{Captures, Regex};

const STRING: &str = r#""(?:[^"\\\n]|\\(?s:.))*"|'(?:[^'\\\n]|\\(?s:.))*'"#;

static STRING_OR_COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"({STRING})|//[^\r\n]*|/\*(?s:.*?)\*/")).expect("a valid pattern")
});

/// Matches imports, pragmas and declarations. Strings and whole words are matched too, so that a
/// keyword inside a string or a longer word is skipped.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let (word, gap) = ("[[:word:]$]", "[[:space:]]");
    let import = format!(r#"import(?:[[:space:]{{*][^;"']*)?(?<path>{STRING})"#);
    let pragma = format!("pragma{gap}+solidity(?<range>[^;]*);");
    let contract = format!("(?:contract|library|interface){gap}+(?<name>{word}+)");
    Regex::new(&format!("{import}|{pragma}|{contract}|{STRING}|{word}+")).expect("a valid pattern")
});

/// The imports, pragmas and declarations of a source file.
#[derive(Debug, Default, PartialEq)]
pub(super) struct SourceOutline {
    pub imports: Vec<String>,
    /// The version range of each `pragma solidity`.
    pub pragmas: Vec<String>,
    /// Contracts, libraries and interfaces.
    pub contracts: Vec<String>,
}

impl SourceOutline {
    pub(super) fn of(text: &str) -> Self {
        let mut outline = Self::default();
        for token in TOKEN.captures_iter(&without_comments(text)) {
            if let Some(path) = token.name("path") {
                // Escapes in a path, such as `\u00e9`, are valid in JSON too.
                let inner = &path.as_str()[1..path.len() - 1];
                let unescaped = serde_json::from_str(&format!("\"{inner}\""));
                outline.imports.push(unescaped.unwrap_or_else(|_| inner.to_owned()));
            } else if let Some(range) = token.name("range") {
                outline.pragmas.push(range.as_str().trim().to_owned());
            } else if let Some(name) = token.name("name") {
                outline.contracts.push(name.as_str().to_owned());
            }
        }
        outline
    }
}

pub(crate) fn without_comments(text: &str) -> String {
    let keep_string = |token: &Captures| token.get(1).map_or(" ", |s| s.as_str()).to_owned();
    STRING_OR_COMMENT.replace_all(text, keep_string).into_owned()
}

/// The text of each `///` and `/** */` comment in `text`.
pub(super) fn doc_comments(text: &str) -> impl Iterator<Item = &str> {
    STRING_OR_COMMENT.find_iter(text).map(|token| token.as_str()).filter_map(|token| {
        let inner = token.strip_prefix("///").filter(|rest| !rest.starts_with('/'));
        inner.or(token.strip_prefix("/**").and_then(|rest| rest.strip_suffix("*/")))
    })
}

/// Reads a source file without its byte order mark and with LF line ends.
pub(super) fn read_source(path: &Path) -> Result<String> {
    let text = std::fs::read_to_string(path)
        .with_context(|| format!("cannot read {} as UTF-8 text", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_every_form_and_nothing_in_comments_or_strings() {
        let outline = SourceOutline::of(
            r#"pragma solidity>=0.4.22 /* or */ <0.9; pragma abicoder v2;
            import "./a b.sol"; import'b.sol' as B; import * as C from "c\u00e9.sol";
            import {D, /* it's; */ E as F} from "https://x/d.sol"; // import "no.sol";
            /* contract No {} */ abstract contract
              $A is B { string s = "contract No \" import 'no.sol'"; uint important; uint subcontract = 1;
              function f() { importAll("no.sol"); } } library L {}"#,
        );
        assert_eq!(outline.imports, ["./a b.sol", "b.sol", "cé.sol", "https://x/d.sol"]);
        assert_eq!(outline.pragmas, [">=0.4.22   <0.9"]);
        assert_eq!(outline.contracts, ["$A", "L"]);
        assert_eq!(SourceOutline::of("// note\rcontract A {}").contracts, ["A"]);
    }
}
