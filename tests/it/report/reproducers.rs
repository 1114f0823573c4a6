//! Each failure names its line, and its Foundry test fails under forge until the bug is fixed.

use std::fs;

use super::{forge_verdicts, fuzz, marked, named, read, read_json, run};
use crate::support::{copy_of, write};

const SOURCE: &str = "test/Bugs.sol";
const HANDLERS: [&str; 10] =
    ["left", "right", "scalars", "texts", "nested", "many", "pay", "pranks", "cheat", "halt"];

fn check(flags: &[&str], profile: &str, expected: &[(&str, &[&str])]) {
    let project = copy_of("report/dialects");
    let root = project.path();
    let config = read(root, "foundry.toml").replace("src = \"src\"", profile);
    write(&root.join("foundry.toml"), config);
    run(fuzz(root).args(flags).args(["--reproducer-dir", "test/repro"]), 7);

    let (source, report) = (read(root, SOURCE), read_json(root, "report.json"));
    let place = |marker| format!("{SOURCE}:{}", marked(&source, &format!("// at {marker}"))[0]);
    for (contract, functions) in expected {
        for function in *functions {
            let test = named(&report["tests"], &format!("{contract}.{function}("));
            assert_eq!(test["status"], "failed", "{test}");
            assert_eq!(test["location"], place(*function), "{test}");
        }
    }
    let stuck = named(&report["functions"], &format!("{}.stuck(", expected[0].0));
    for reason in stuck["reasons"].as_array().unwrap() {
        let marker = if reason["reason"] == "reverted: too high" { "high" } else { "low" };
        assert_eq!(reason["location"], place(marker), "{reason}");
    }

    let tests = report["tests"].as_array().unwrap().iter().filter(|it| it["status"] == "failed");
    let failures: usize =
        tests.map(|it| 1 + it["otherFailures"].as_array().map_or(0, Vec::len)).sum();
    let verdicts = forge_verdicts(root);
    assert_eq!(verdicts.len(), failures);
    assert!(verdicts.iter().all(|(passed, _)| !passed), "{verdicts:#?}");

    let fixed = source
        .replace("BUGGY = true", "BUGGY = false")
        .replace("require(late);", "require(late || !BUGGY); revert();");
    write(&root.join(SOURCE), fixed);
    let verdicts = forge_verdicts(root);
    assert_eq!(verdicts.len(), failures);
    assert!(verdicts.iter().all(|(passed, _)| *passed), "{verdicts:#?}");
}

#[test]
fn medusa_project() {
    let own = ["property_on_time", "echidna_revert_when_late"];
    check(&["--config", "medusa.yaml"], "", &[("Tester", &HANDLERS), ("Tester", &own)]);
}

#[test]
fn echidna_project_with_the_optimizer() {
    let flags = ["--config", "echidna.yaml", "--contract", "Tester"];
    check(&flags, "optimizer = true", &[("Tester", &HANDLERS), ("Tester", &["announce"])]);
}

#[test]
fn foundry_project_through_the_ir() {
    // forge sends no ether.
    let handlers: Vec<_> = HANDLERS.into_iter().filter(|name| *name != "pay").collect();
    let own = ["invariant_on_time", "testFuzz_small"];
    let profile = "optimizer = true\nvia_ir = true\nassertions_revert = false";
    check(&["--config", "foundry.toml"], profile, &[("Suite", &handlers), ("Suite", &own)]);
}

#[test]
fn an_edited_reproducer_stays() {
    let source = "contract C { function f(uint8 x) external { assert(x < 9); } }";
    let project = crate::support::folder_with(&[("C.sol", source)]);
    let again = || run(fuzz(project.path()).args(["C.sol", "--reproducer-dir", "repro"]), 7);
    let files = || {
        Vec::from_iter(
            fs::read_dir(project.path().join("repro")).unwrap().map(|it| it.unwrap().path()),
        )
    };
    again();
    let [file] = &files()[..] else { panic!("one failure gives one file") };
    write(file, "mine");
    again();
    assert_eq!((files().len(), fs::read_to_string(file).unwrap().as_str()), (1, "mine"));
}
