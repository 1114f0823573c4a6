//! Line coverage against `forge coverage`, and under the optimizer.

use std::collections::BTreeMap;
use std::path::Path;

use lcov::{Reader, Record};
use tempfile::TempDir;

use super::{fuzz, marked, read, run};
use crate::support::{copy_of, forge, write};

const SOURCE: &str = "src/Ledger.sol";

/// Whether each line of the source ran, according to an LCOV file.
fn lines(path: &Path) -> BTreeMap<usize, bool> {
    let (mut lines, mut is_wanted) = (BTreeMap::new(), false);
    for record in Reader::open_file(path).unwrap() {
        match record.unwrap() {
            Record::SourceFile { path } => is_wanted = path == Path::new(SOURCE),
            Record::LineData { line, count, .. } if is_wanted => {
                lines.insert(line as usize, count > 0);
            }
            _ => {}
        }
    }
    lines
}

fn campaign(profile: &str) -> (TempDir, BTreeMap<usize, bool>) {
    let project = copy_of("report/coverage");
    let root = project.path();
    write(&root.join("foundry.toml"), read(root, "foundry.toml") + profile);
    write(&root.join("medusa.yaml"), "fuzzing: {targetContracts: [Ledger], testLimit: 3000}");
    run(&mut fuzz(root), 0);
    let lines = lines(&root.join("corpus/coverage/lcov.info"));
    (project, lines)
}

#[test]
fn lines_agree_with_forge_coverage() {
    let (project, ours) = campaign("");
    let output = forge(project.path()).args(["coverage", "--report", "lcov"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let source = read(project.path(), SOURCE);
    let mut expected = lines(&project.path().join("lcov.info"));
    // forge gives a bare condition's line the count of its body, or none. These do run.
    expected.extend(marked(&source, "(frozen) {").into_iter().map(|line| (line, true)));
    assert_eq!(ours, expected);

    let lcov = read(project.path(), "corpus/coverage/lcov.info");
    for (marker, sides) in [("x > 10 && !frozen) {", 2), ("while (frozen) {", 1)] {
        let prefix = format!("BRDA:{},", marked(&source, marker)[0]);
        let taken = |line: &&str| {
            line.starts_with(&prefix) && !line.ends_with('-') && !line.ends_with(",0")
        };
        assert_eq!(lcov.lines().filter(taken).count(), sides, "{marker}");
    }

    let page = read(project.path(), "corpus/coverage/coverage_report.html");
    for (marker, class) in
        [("other = x;", "reverted"), ("other = 1;", "hit"), ("x * total; // never", "miss")]
    {
        let line = marked(&source, marker)[0];
        assert!(page.contains(&format!("-{line}\" class=\"{class}\"")), "{marker}");
    }
}

#[test]
fn optimized_builds_mark_no_line_that_cannot_run() {
    for profile in ["optimizer = true", "optimizer = true\nvia_ir = true"] {
        let (project, lines) = campaign(profile);
        let never = marked(&read(project.path(), SOURCE), "// never");
        let wrong =
            Vec::from_iter(lines.iter().filter(|(line, ran)| **ran == never.contains(line)));
        assert!(wrong.is_empty() && lines.len() > 30, "{profile}: {wrong:?} of {lines:?}");
    }
}

#[test]
fn excluded_sources_are_left_out() {
    let files = [
        ("A.sol", "import './skip/B.sol'; contract A is B { function a() external { x = 1; } }"),
        ("skip/B.sol", "abstract contract B { uint x; function b() external { x = 2; } }"),
        ("medusa.yaml", "fuzzing: {testLimit: 100, coverageExclusions: ['skip/**']}"),
    ];
    let project = crate::support::folder_with(&files);
    run(fuzz(project.path()).arg("A.sol"), 0);
    let lcov = read(project.path(), "corpus/coverage/lcov.info");
    assert_eq!(Vec::from_iter(lcov.lines().filter(|line| line.starts_with("SF:"))), ["SF:A.sol"]);
}

#[test]
fn a_corpus_too_dear_to_trace_whole_still_shows_every_line() {
    let source = "contract Child { uint x; constructor(uint n) {
            if (n == 55) x = 3; // a constructor's branch
        } }
        contract A { uint n; uint x;
            function up() external {
                for (uint i; i < 20000; i++) x = i;
                n += 1;
                if (n > 50) new Child(n);
                if (n == 60) x = 0; // deep
            } }";
    let files =
        [("A.sol", source), ("medusa.yaml", "fuzzing: {testLimit: 300, targetContracts: [A]}")];
    let project = crate::support::folder_with(&files);
    run(fuzz(project.path()).arg("A.sol"), 0);
    let lcov = read(project.path(), "corpus/coverage/lcov.info");
    let sides = |line: &str| lcov.lines().filter(|it| it.starts_with(line)).collect::<Vec<_>>();
    assert!(lcov.lines().all(|line| !line.starts_with("DA:") || !line.ends_with(",0")), "{lcov}");
    assert!(sides("BRDA:9,").iter().all(|side| !side.ends_with(",0")), "{lcov}");
    assert_eq!(sides("BRDA:9,").len(), 2);
}
