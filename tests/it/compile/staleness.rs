//! A cached build is never used once the compiler has changed, and our own output is never built.

use std::fs;
use std::path::Path;

use crate::command::{fuzz, medusa};
use crate::support::{folder_with, solc, write};

/// A project whose property holds only if solc 0.8 built it, since older versions do not check sums.
#[cfg(unix)]
fn project_with_shim(config: &str) -> tempfile::TempDir {
    let source = "pragma solidity >=0.7.0;
        contract C {
            function next(uint8 x) external pure returns (uint8) { return x + 1; }
            function property_checked() external view returns (bool) {
                try this.next(255) { return false; } catch { return true; }
            }
        }";
    // Like a version manager's shim, it finds its choice through the working folder.
    let shim = "#!/bin/sh\nexec \"$(cat chosen)\" \"$@\"\n";
    let folder = folder_with(&[("src/C.sol", source), ("bin/solc", shim), (config, "")]);
    crate::support::make_executable(&folder.path().join("bin/solc"));
    folder
}

#[cfg(unix)]
fn verdict_follows_the_shim(root: &Path, prepare: impl Fn(&mut std::process::Command)) {
    for (version, exit) in [("0.8.28", 0), ("0.7.6", 7), ("0.8.28", 0)] {
        write(&root.join("chosen"), super::solc_of(version).to_str().unwrap());
        let mut command = medusa(root);
        command.args(["fuzz", "src/C.sol", "--workers", "1", "--test-limit", "10"]);
        prepare(command.env_remove("MEDUSA_SOLC").env_remove("FOUNDRY_SOLC"));
        let output = command.output().unwrap();
        let printed = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(exit), "{version}: {printed}");
    }
}

#[cfg(unix)]
#[test]
fn a_named_shim_that_is_switched_builds_again() {
    for config in ["plain.txt", "foundry.toml"] {
        let project = project_with_shim(config);
        verdict_follows_the_shim(project.path(), |it| _ = it.env("MEDUSA_SOLC", "bin/solc"));
    }
}

#[cfg(unix)]
#[test]
fn a_shim_on_path_that_is_switched_builds_again() {
    for config in ["plain.txt", "foundry.toml"] {
        let project = project_with_shim(config);
        let root = project.path();
        let inherited = std::env::split_paths(crate::support::path_with_forge());
        let path = std::env::join_paths([root.join("bin")].into_iter().chain(inherited)).unwrap();
        verdict_follows_the_shim(root, |command| {
            // In an empty home folder forge has no compiler of its own.
            command.env("PATH", &path).env("HOME", root).env_remove("XDG_DATA_HOME");
        });
    }
}

#[cfg(unix)]
#[test]
fn a_compiler_that_forge_gains_builds_again() {
    let project = project_with_shim("foundry.toml");
    let root = project.path();
    for (version, exit) in [("0.7.6", 7), ("0.8.28", 0)] {
        let script = format!("#!/bin/sh\nexec {:?} \"$@\"\n", super::solc_of(version));
        let installed = root.join(format!(".svm/{version}/solc-{version}"));
        write(&installed, script);
        crate::support::make_executable(&installed);
        let mut command = medusa(root);
        command.env("HOME", root).env_remove("MEDUSA_SOLC").env_remove("FOUNDRY_SOLC");
        let output = command.args(["fuzz", "src/C.sol", "--test-limit", "10"]).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(exit), "{version}: {printed}");
    }
}

/// The only file in `folder` whose name starts with `Repro_`.
fn reproducer(folder: &Path) -> std::path::PathBuf {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap());
    let files = files.filter(|entry| entry.file_name().to_string_lossy().starts_with("Repro_"));
    itertools::Itertools::exactly_one(files).unwrap().path()
}

#[test]
fn reproducers_in_a_plain_folder_are_not_built() {
    let source = "contract C { uint n; function up() public { assert(++n < 2); } }";
    let project = folder_with(&[("C.sol", source)]);
    let root = project.path();
    assert_eq!(fuzz(root, "--test-limit 100 --reproducer-dir out/tests").exit, 7);
    assert!(fs::read_to_string(reproducer(&root.join("out/tests"))).unwrap().contains("\"C.sol\""));

    fs::rename(root.join("C.sol"), root.join("Counter.sol")).unwrap();
    let run = fuzz(root, "--test-limit 100");
    assert_eq!(Vec::from_iter(run.failed()), ["C.up()"], "{}", run.stderr);
}

#[test]
fn reproducers_among_foundry_tests_are_built_only_once_they_have_a_test_to_fuzz() {
    let config = format!("[profile.default]\nsolc = {:?}\nskip = ['Skipped.sol']", solc());
    let source = "contract T { function test_small(uint8 x) public pure { assert(x < 9); } }";
    let project = folder_with(&[
        ("foundry.toml", &config),
        ("src/Skipped.sol", "contract Broken { ? }"),
        ("test/T.t.sol", source),
    ]);
    let root = project.path();
    assert_eq!(fuzz(root, "--reproducer-dir test").exit, 7);

    fs::rename(root.join("test/T.t.sol"), root.join("test/Moved.t.sol")).unwrap();
    let run = fuzz(root, "");
    assert_eq!(Vec::from_iter(run.failed()), ["T.test_small(uint8)"], "{}", run.stderr);

    fs::remove_file(root.join("src/Skipped.sol")).unwrap();
    write(&reproducer(&root.join("test")), source.replace("contract T", "contract Mine"));
    let run = fuzz(root, "");
    assert_eq!(Vec::from_iter(run.failed()), ["Mine.test_small(uint8)", "T.test_small(uint8)"]);
}
