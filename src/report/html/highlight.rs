//! Syntax highlighting: splits source text into lines of pieces, each with a CSS class.
//!
//! This uses one regular expression, since a grammar engine takes longer than all reports together.

use std::sync::LazyLock;

use regex::Regex;

const KEYWORDS: &str = "abstract|as|assembly|assert|break|calldata|case|catch|constant|constructor|\
    continue|contract|default|delete|do|else|emit|enum|error|event|external|fallback|false|for|from|\
    function|if|immutable|import|indexed|interface|internal|is|let|library|memory|modifier|new|\
    override|payable|pragma|private|public|pure|receive|require|returns?|revert|storage|struct|\
    switch|transient|true|try|type|unchecked|using|view|virtual|while";

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let comment = r"//[^\n]*|/\*(?s:.*?)\*/";
    let string = r#""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"#;
    let word = r"(?-u:\b)";
    let types = "address|bool|string|mapping|bytes[0-9]*|u?int[0-9]*";
    let pattern =
        format!("{comment}|{string}|{word}(?:{KEYWORDS}|{types}|[0-9][[:word:].]*){word}");
    Regex::new(&pattern).expect("a valid pattern")
});

/// Text with its CSS class, which is empty for plain text.
pub(super) type Piece<'a> = (&'static str, &'a str);

fn class(token: &str) -> &'static str {
    match token.as_bytes() {
        [b'/', ..] => "c",
        [b'"' | b'\'', ..] => "s",
        [b'0'..=b'9', ..] => "n",
        _ => "k",
    }
}

pub(super) fn lines<'a>(text: &'a str) -> Vec<Vec<Piece<'a>>> {
    let mut lines = vec![Vec::new()];
    let mut add = |class, piece: &'a str| {
        for (index, part) in piece.split('\n').enumerate() {
            if index > 0 {
                lines.push(Vec::new());
            }
            let part = part.trim_end_matches('\r');
            if let Some(line) = lines.last_mut().filter(|_| !part.is_empty()) {
                line.push((class, part));
            }
        }
    };
    let mut end = 0;
    for token in TOKEN.find_iter(text) {
        add("", &text[end..token.start()]);
        add(class(token.as_str()), token.as_str());
        end = token.end();
    }
    add("", text[end..].trim_end());
    lines
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn comments_span_lines_and_strings_hide_what_is_in_them() {
        let expected: [&[Piece<'_>]; 2] = [
            &[("k", "uint8"), ("", " iffy2 = "), ("n", "1e18"), ("", "; "), ("c", "/* if")],
            &[("c", "*/"), ("", " f("), ("s", "\"// é\""), ("", ");")],
        ];
        assert_eq!(lines("uint8 iffy2 = 1e18; /* if\r\n*/ f(\"// é\");\n"), expected);
    }

    proptest! {
        #[test]
        fn pieces_add_up_to_the_lines(text in r#"([/*"'\\ é1.\n]|\r\n|if|uint8){0,24};"#) {
            let joined = lines(&text).into_iter().map(|line| String::from_iter(line.iter().map(|it| it.1)));
            prop_assert_eq!(Vec::from_iter(joined), Vec::from_iter(text.lines()));
        }
    }
}
