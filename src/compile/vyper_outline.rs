//! Finds the functions, statements and branches of a Vyper file in its text, since forge gives no
//! syntax tree for Vyper.

use std::ops::Range;
use std::path::Path;

use regex::regex;

use super::{Source, SourceFunction};

/// Fills in the functions, statements and branches.
pub(super) fn read(source: &mut Source) {
    let Source { path, text, functions, statements, branches, .. } = source;
    let contract = Path::new(path).file_stem().unwrap_or_default().to_string_lossy();
    let lines = logical_lines(text);
    let mut function_end = 0;
    for (index, line) in lines.iter().enumerate() {
        let (code, block) = (&text[line.clone()], || block(text, &lines[index..]));
        if line.start >= function_end {
            let name = regex!(r"^def\s+(\w+)").captures(code);
            if let Some(name) = name.filter(|_| indentation(text, line) == 0) {
                function_end = block().end;
                let name = format!("{contract}.{}", &name[1]);
                functions.push(SourceFunction { name, span: line.start..function_end });
            }
        } else if let Some(header) = regex!(r"(?s)^(?:el)?if\b\s*(.*?)\s*:?$").captures(code) {
            let condition = header.get(1).map_or(0..0, |found| found.range());
            statements.push(line.start + condition.start..line.start + condition.end);
            branches.push(block());
        } else if !regex!(r#"^(?:["']|else\s*:$|pass$)"#).is_match(code) {
            statements.push(line.clone());
            branches.extend(regex!(r"^(?:for|assert)\b").is_match(code).then(block));
        }
    }
}

/// The span of the first of `lines` and its body. That of an `if` includes its `elif` and `else`.
fn block(text: &str, lines: &[Range<usize>]) -> Range<usize> {
    let (first, level) = (&lines[0], indentation(text, &lines[0]));
    let is_part = |line: &&Range<usize>| {
        let is_else = regex!(r"^el(?:se|if)\b").is_match(&text[(*line).clone()]);
        indentation(text, line) + usize::from(is_else) > level
    };
    first.start..lines[1..].iter().take_while(is_part).last().unwrap_or(first).end
}

fn indentation(text: &str, line: &Range<usize>) -> usize {
    text[..line.start].bytes().rev().take_while(|&byte| byte != b'\n').count()
}

/// The spans of the lines with code, without indentation and trailing comments. As in Python, a
/// line goes on inside brackets and strings, and after a backslash.
fn logical_lines(text: &str) -> Vec<Range<usize>> {
    let token = regex!(
        r#"(?s)""".*?"""|'''.*?'''|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|#[^\n]*|\\ ?\n|\n|\S"#
    );
    let (mut lines, mut line, mut depth) = (Vec::new(), None::<Range<usize>>, 0usize);
    for found in token.find_iter(text) {
        match found.as_str().as_bytes()[0] {
            b'\n' if depth == 0 => lines.extend(line.take()),
            b'\n' | b'#' | b'\\' => {}
            first => {
                depth += usize::from(b"([{".contains(&first));
                depth = depth.saturating_sub(usize::from(b")]}".contains(&first)));
                line.get_or_insert(found.range()).end = found.end();
            }
        }
    }
    lines.extend(line);
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_code_in_functions_counts() {
        let text = "interface I:\n    def no(): view\n@external\ndef f(\n    a: uint256\n):\n    \
            \"\"\"\ndef no():\n\"\"\"\n    if a > 1:  # it's (\n        g(\n1, '#)')\n# note\n    \
            else:\n        x = 1 + \\\n2\n\nevent E:\n    a: uint256\ndef g(): pass";
        let mut source = Source { path: "src/T.vy".into(), text: text.into(), ..Source::default() };
        read(&mut source);
        let statements = Vec::from_iter(source.statements.iter().map(|it| &text[it.clone()]));
        assert_eq!(statements, ["a > 1", "g(\n1, '#)')", "x = 1 + \\\n2"]);
        assert_eq!(Vec::from_iter(source.functions.iter().map(|it| &it.name)), ["T.f", "T.g"]);
        assert_eq!(source.functions[0].span.end, source.statements[2].end);
        let whole_if = text.find("if a").unwrap()..source.statements[2].end;
        assert_eq!(source.branches, [whole_if]);
    }
}
