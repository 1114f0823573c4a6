//! A corpus that is damaged, or cannot be written.

use super::*;
use crate::support::write;

#[test]
fn damaged_files_are_named_and_left_alone() {
    let project = vault();
    assert_eq!(fuzz(project.path(), "--fail-fast").exit, 7);
    let whole = std::fs::read(&saved(project.path(), "failures")[0]).unwrap();
    let damaged = [&b""[..], &whole[..whole.len() / 2], &[0xff; 99], &[b'['; 99_999], b"null"];
    let path = |index| project.path().join(format!("corpus/failures/{index}.json"));
    damaged.iter().enumerate().for_each(|(index, content)| write(&path(index), content));

    let run = fuzz(project.path(), "--test-limit 1");
    assert_eq!(Vec::from_iter(run.failed()), [SOLVENT]);
    assert_eq!(
        run.stderr.matches("not a valid sequence file").count(),
        damaged.len(),
        "{}",
        run.stderr
    );
    for (index, content) in damaged.into_iter().enumerate() {
        assert_eq!(std::fs::read(path(index)).unwrap(), content);
    }
}

/// Files stand in the folders' places, since permissions do not bind root.
#[test]
fn an_unwritable_corpus_changes_no_verdict() {
    let project = vault();
    for name in ["failures", "sequences", "coverage"] {
        write(&project.path().join("corpus").join(name), "");
    }
    assert_eq!(fuzz(project.path(), "--test-limit 1").exit, 0);
    let run = fuzz(project.path(), "--fail-fast");
    assert_eq!((run.exit, run.calls(SOLVENT).len()), (7, 2), "{}", run.stderr);
    assert!(run.stderr.contains("cannot write") && run.stderr.contains("no coverage reports"));
}

#[cfg(unix)]
#[test]
fn a_full_disk_costs_no_failure_and_leaves_no_misleading_report() {
    let project = vault();
    assert_eq!(fuzz(project.path(), "--test-limit 1").exit, 0);
    let script =
        r#"trap '' XFSZ; ulimit -f 0; exec "$0" fuzz --fail-fast --json-report report.json"#;
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_medusa")]).current_dir(&project);
    let output = shell.env_remove("GITHUB_ACTIONS").output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(7), "{stderr}");
    assert!(stderr.contains("cannot write the JSON report"), "{stderr}");
    assert!(String::from_utf8(output.stdout).unwrap().contains("2) Vault.transfer("));
    // Neither a part of this run's report, nor the earlier one in which every test passed.
    assert!(!project.path().join("report.json").exists());
    assert_eq!(reload(project.path()), 0);
}
