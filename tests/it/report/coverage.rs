//! Line coverage against `forge coverage`, and under the optimizer.

use std::collections::BTreeMap;
use std::path::Path;

use lcov::{Reader, Record};
use tempfile::TempDir;

use super::{fuzz, marked, read, run};
use crate::compile::solc_of;
use crate::support::{copy_of, folder_with, forge, lacks, write};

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
    let project = folder_with(&files);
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
    let project = folder_with(&files);
    run(fuzz(project.path()).arg("A.sol"), 0);
    let lcov = read(project.path(), "corpus/coverage/lcov.info");
    let sides = |line: &str| lcov.lines().filter(|it| it.starts_with(line)).collect::<Vec<_>>();
    assert!(lcov.lines().all(|line| !line.starts_with("DA:") || !line.ends_with(",0")), "{lcov}");
    assert!(sides("BRDA:9,").iter().all(|side| !side.ends_with(",0")), "{lcov}");
    assert_eq!(sides("BRDA:9,").len(), 2);
}

/// Asserts what LCOV 2 demands of the one source file in `lcov`. It takes a function to end where
/// the next begins.
fn assert_consistent(lcov: &str) {
    let (mut lines, mut branches) = (BTreeMap::new(), BTreeMap::<_, bool>::new());
    let (mut starts, mut functions) = (BTreeMap::new(), BTreeMap::<_, bool>::new());
    for record in Reader::new(lcov.as_bytes()) {
        match record.unwrap() {
            Record::LineData { line, count, .. } => _ = lines.insert(line, count > 0),
            Record::BranchData { line, taken, .. } => {
                *branches.entry(line).or_default() |= taken > Some(0);
            }
            Record::FunctionName { name, start_line } => {
                assert_eq!(starts.insert(name, start_line), None, "{lcov}");
            }
            Record::FunctionData { name, count } => {
                *functions.entry(starts[&name]).or_default() |= count > 0;
            }
            _ => {}
        }
    }
    for (line, is_taken) in &branches {
        assert_eq!(lines.get(line), Some(is_taken), "the branches of line {line}: {lcov}");
    }
    for (&start, &ran) in &functions {
        let end = functions.range(start + 1..).next().map_or(u32::MAX, |(line, _)| *line);
        assert!(lines.contains_key(&start), "{lcov}");
        assert_eq!(lines.range(start..end).any(|it| *it.1), ran, "the function at {start}: {lcov}");
    }
}

#[test]
fn functions_and_branches_never_contradict_their_lines() {
    let source = include_str!("../../../testdata/report/Awkward.sol");
    for arguments in ["", "--optimize", "--optimize --via-ir"] {
        let project = folder_with(&[("Awkward.sol", source)]);
        let root = project.path();
        run(fuzz(root).args(["--test-limit", "3000", &format!("--solc-args={arguments}")]), 0);
        let lcov = read(root, "corpus/coverage/lcov.info");
        assert_consistent(&lcov);
        for line in marked(source, "// both sides").into_iter().filter(|_| arguments.is_empty()) {
            let sides = lcov.lines().filter(|it| it.starts_with(&format!("BRDA:{line},")));
            assert_eq!(sides.filter(|it| !it.ends_with(",0") && !it.ends_with('-')).count(), 2);
        }
        if !lacks(&["genhtml"]) {
            let mut genhtml = std::process::Command::new("genhtml");
            genhtml.args(["--branch-coverage", "corpus/coverage/lcov.info", "-o", "html"]);
            run(genhtml.current_dir(root), 0);
        }
    }
}

#[test]
fn every_solc_0_4_gives_lines_and_locations() {
    let source = "contract Ledger {
        uint n;
        function up(uint x) public {
            if (x > 5) {
                n++;
            }
            assert(n < 3);
        }
        function idle() internal {
            n = 0;
        }
    }";
    for version in ["0.4.11", "0.4.25"] {
        let project = folder_with(&[(SOURCE, source)]);
        let root = project.path();
        run(fuzz(root).env("MEDUSA_SOLC", solc_of(version)).args(["--test-limit", "500"]), 7);
        let expected = [(3, true), (4, true), (5, true), (7, true), (9, false), (10, false)];
        assert_eq!(lines(&root.join("corpus/coverage/lcov.info")), expected.into(), "{version}");
        let report = super::read_json(root, "report.json");
        assert_eq!(report["tests"][0]["location"], format!("{SOURCE}:7"), "{version}");
    }
}

#[test]
fn line_ends_and_a_byte_order_mark_change_no_line() {
    let clean = "// A comment ends with its line.\ncontract C {\n    uint n;\n    \
        function up() public {\n        n++;\n        assert(n < 2);\n    }\n}\n";
    let outcome = |source: &str, config: &str| {
        let project = folder_with(&[("src/C.sol", source), (config, "")]);
        let root = project.path();
        let printed = run(fuzz(root).args(["src/C.sol", "--test-limit", "50"]), 7).stdout;
        assert!(
            printed.contains("Location: src/C.sol:6\n       6 | assert(n < 2);\n"),
            "{printed}"
        );
        let page = read(root, "corpus/coverage/coverage_report.html");
        let listing = page[page.find("id=\"f0-1\"").unwrap()..].to_owned();
        (read(root, "corpus/coverage/lcov.info"), listing)
    };
    for config in ["plain.txt", "foundry.toml"] {
        let expected = outcome(clean, config);
        for end in ["\r\n", "\r"] {
            assert_eq!(outcome(&clean.replace('\n', end), config), expected, "{config}: {end:?}");
        }
        // forge itself refuses a byte order mark.
        if config != "foundry.toml" {
            assert_eq!(outcome(&format!("\u{feff}{clean}"), config), expected);
        }
    }
}

/// Each entry of the corpus changes what one property reads, so the replay need not evaluate every
/// property after every entry.
#[test]
fn the_replay_evaluates_a_property_only_when_its_reads_have_changed() {
    let properties = (0..30).map(|key| {
        format!(
            "function property_{key}() public view returns (bool) {{ return m[{key}] != 2; }}\n"
        )
    });
    let source = format!(
        "contract C {{\n{}\n{}\n{}}}",
        "mapping(uint => uint) m; function set(uint k, uint x) public { m[k % 30] = x | 1; }",
        "function property_constant() public view returns (bool) { return m[99] == 0; }",
        String::from_iter(properties)
    );
    let project = folder_with(&[("C.sol", &source)]);
    let root = project.path();
    run(fuzz(root).args(["--test-limit", "3000"]), 0);
    let entries = super::read_json(root, "report.json")["stats"]["corpus"].as_u64().unwrap();
    let lcov = read(root, "corpus/coverage/lcov.info");
    let mut counts = lcov.lines().filter_map(|line| line.strip_prefix("FNDA:"));
    let count = counts.find_map(|it| it.strip_suffix(",C.property_constant")).unwrap();
    assert!(entries > 16 && (1..=8).contains(&count.parse().unwrap()), "{count} of {entries}");
    assert!(lcov.lines().all(|line| !line.starts_with("DA:") || !line.ends_with(",0")), "{lcov}");
}
