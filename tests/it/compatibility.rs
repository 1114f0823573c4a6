//! Harness shapes and output that users of Medusa and Echidna rely on.

use crate::command::{FinishedRun, fuzz};
use crate::support::{copy_of, write};

fn run(arguments: &str) -> FinishedRun {
    fuzz(copy_of("compatibility").path(), &format!("Habits.sol --test-limit 300 {arguments}"))
}

#[test]
fn properties_fail_even_with_nothing_to_call() {
    let run = run("--contract Deadline --test-mode property");
    assert_eq!(run.exit, 7, "{}", run.stderr);
    assert_eq!(
        Vec::from_iter(run.failed()),
        ["Deadline.echidna_early()", "Deadline.echidna_funded()"]
    );
}

#[test]
fn only_an_echidna_project_without_other_functions_passes_without_calls() {
    assert_eq!(run("--contract Idle --test-mode property").exit, 0);
    for arguments in ["--contract Idle", "--contract Onlooker --test-mode property"] {
        let run = run(arguments);
        assert_eq!(run.exit, 6, "{arguments}");
        assert!(run.stderr.contains("there is no function to call"), "{}", run.stderr);
    }
}

#[test]
fn echidnas_code_size_limits_only_what_contracts_create() {
    let folder = copy_of("compatibility");
    write(&folder.path().join("echidna.yaml"), "codeSize: 10");
    assert_eq!(fuzz(folder.path(), "Habits.sol --contract Idle").exit, 0);
    let run = fuzz(folder.path(), "Habits.sol --contract Onlooker");
    assert!(run.stderr.contains("the constructor of Onlooker failed"), "{}", run.stderr);
}

#[test]
fn events_in_traces_show_labels() {
    let run = run("--contract Labelled");
    assert!(run.stdout.contains("[event] Paid(Treasury, 3)"), "{}", run.stdout);
}
