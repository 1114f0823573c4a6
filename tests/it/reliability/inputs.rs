//! Files as users save them, and the mistakes that they make.

use super::*;

#[test]
fn windows_files_in_awkward_folders_give_the_clean_result() {
    let clean = fuzz(vault().path(), "--fail-fast");
    let as_on_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let config = CONFIG.replace("Vault.sol", "côté a/Vault.sol").replace(": corpus", ": déjà vu");
    let project = folder_with(&[
        ("mon été/côté a/Vault.sol", &as_on_windows(VAULT)),
        ("mon été/medusa.yaml", &as_on_windows(&config)),
    ]);
    let root = project.path().join("mon été");
    let run = fuzz(&root, "--fail-fast");
    assert_eq!(run.calls(SOLVENT), clean.calls(SOLVENT));
    let location = clean.test(SOLVENT)["location"].as_str().unwrap();
    assert_eq!(run.test(SOLVENT)["location"], format!("côté a/{location}"));
    assert!(root.join("déjà vu/failures").is_dir());
}

#[test]
fn a_mistake_gets_an_error_that_names_it() {
    let refusing =
        "contract Vault { constructor() { revert('not today'); } function f() public {} }";
    for (config, source, arguments, exit, named) in [
        (&*CONFIG.replace("corpusDirectory", "corpusDirectry"), VAULT, "", 1, "corpusDirectory"),
        (&CONFIG.replace("false", "perhaps"), VAULT, "", 1, "stopOnFailedTest"),
        ("fuzzing: [", VAULT, "", 1, "medusa.yaml"),
        (CONFIG, VAULT, "--config absent.yaml", 1, "absent.yaml"),
        (CONFIG, VAULT, "--test-limit many", 1, "many"),
        (CONFIG, VAULT, "--contract Valut", 6, "Vault"),
        (CONFIG, VAULT, "Absent.sol", 6, "Absent.sol"),
        (CONFIG, "pragma solidity 0.8.28; contract Vault { oops }", "", 6, "Vault.sol:1"),
        (CONFIG, &format!("pragma solidity 0.8.28; {refusing}"), "", 6, "not today"),
    ] {
        let project = folder_with(&[("Vault.sol", source), ("medusa.yaml", config)]);
        let run = fuzz(project.path(), &format!("--timeout 60 {arguments}"));
        assert!(run.stderr.contains(named), "{named}: {}", run.stderr);
        assert_eq!(run.exit, exit, "{}", run.stderr);
    }
}

#[test]
fn echidnas_second_library_runs() {
    let source = "pragma solidity 0.8.28;
        library A { function f() public pure returns (uint) { return 1; } }
        library B { function f() public pure returns (uint) { return 2; } }
        contract Sum {
            function idle() public {}
            function echidna_sum() public pure returns (bool) { return A.f() + B.f() == 3; }
        }";
    let project = folder_with(&[("Sum.sol", source), ("echidna.yaml", "solcLibs: [A, B]")]);
    let run = fuzz(project.path(), "--test-limit 10");
    assert_eq!(run.test("Sum.echidna_sum()")["status"], "passed");
}

#[test]
fn a_quiet_run_still_prints_its_seed() {
    let arguments = "fuzz --quiet --log-level error --test-limit 1 --json-report report.json";
    let run = crate::command::run(vault().path(), arguments);
    assert_eq!(run.stderr, format!("Seed: {}\n", run.report["seed"]));
}
