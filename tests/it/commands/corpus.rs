//! `medusa corpus`.

use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{expect, files, medusa_sequence, save, sequence};
use crate::command::run;
use crate::support::copy_of;

fn project() -> TempDir {
    let project = copy_of("commands/safe");
    let mut of_a_suite = sequence(&["disarm"], None);
    of_a_suite["harness"] = "Suite".into();
    for (name, content) in [
        ("sequences/armed", sequence(&["arm", "raise 1"], None)),
        ("sequences/unarmed", sequence(&["raise 1"], None)),
        ("sequences/prefix", sequence(&["arm"], None)),
        ("sequences/again", sequence(&["arm", "arm", "raise 2"], None)),
        ("sequences/gone", sequence(&["disarm"], None)),
        ("sequences/damaged", json!("text")),
        ("sequences/newer", json!({"version": 999})),
        ("sequences/suite", of_a_suite),
        ("failures/fixed", sequence(&["arm"], Some("Safe.property_low()"))),
        ("call_sequences/same", medusa_sequence(&["arm"])),
        ("call_sequences/gone", medusa_sequence(&["disarm"])),
    ] {
        save(project.path(), &format!("corpus/{name}.json"), content);
    }
    project
}

fn corpus(folder: &Path, arguments: &str) -> Value {
    let run = run(folder, &format!("corpus {arguments} --json"));
    assert_eq!(run.exit, 0, "{}", run.stderr);
    serde_json::from_str(&run.stdout).unwrap()
}

#[test]
fn stats_count_and_diff_names_lines() {
    let project = project();
    let folder = project.path();
    let stats = corpus(folder, "stats");
    let counts = ["sequences", "failures", "imported", "redundant"].map(|key| &stats[key]);
    assert_eq!(counts, [5, 1, 1, 2]);
    assert_eq!(stats["lengths"], json!({"min": 1, "median": 1, "max": 3, "total": 9}));
    assert_eq!(stats["functions"]["Safe.arm()"], json!({"calls": 6, "reverts": 0}));
    assert_eq!(stats["functions"]["Safe.idle(uint256)"]["calls"], 0);
    assert_eq!(stats["skipped"]["Safe has no function disarm()"], 2);

    save(folder, "other/sequences/one.json", sequence(&["raise 1"], None));
    let diff = corpus(folder, "diff other");
    assert_eq!(diff["left"]["lines"], json!([]));
    assert_eq!(diff["right"]["lines"], json!(["Safe.sol:9", "Safe.sol:10", "Safe.sol:15"]));
    assert_eq!(diff["right"]["branches"], json!(["Safe.sol:14"]));
    expect(&run(folder, "corpus diff absent"), 6, "there is no corpus directory absent");
}

#[test]
fn only_apply_removes_and_only_our_spent_files() {
    let project = project();
    let folder = project.path();
    let branches = corpus(folder, "stats")["branches"].clone();
    for (command, names) in [("prune", ["again", "prefix"]), ("clean", ["damaged", "gone"])] {
        let mut expected = files(folder);
        expect(&run(folder, &format!("corpus {command}")), 0, "Would remove 2 file(s)");
        assert_eq!(files(folder), expected);
        assert_eq!(corpus(folder, &format!("{command} --apply"))["applied"], true);
        for name in names {
            expected.remove(&folder.join(format!("corpus/sequences/{name}.json")));
        }
        assert!(files(folder).keys().eq(expected.keys()), "{command}");
    }
    assert_eq!(corpus(folder, "stats")["branches"], branches);
}
