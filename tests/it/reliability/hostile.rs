//! Contracts that try to take all the time or memory.

use super::*;
use crate::support::{copy_of, write};

const HUGE: u64 = 1_000_000_000_000_000;

fn hostile(gas: u64) -> TempDir {
    let project = copy_of("hostile");
    let config = format!(
        "fuzzing: {{transactionGasLimit: {gas}, blockGasLimit: {gas}}}
compilation: {{platformConfig: {{target: Hostile.sol}}}}"
    );
    write(&project.path().join("medusa.yaml"), config);
    project
}

#[test]
fn greedy_handlers_are_fuzzed_like_any_other() {
    let project = hostile(12_500_000);
    let names =
        "EndlessHandler MemoryBomb Recursion MassCreation MassStorage HugeOutput SelfDestruct";
    for name in names.split(' ') {
        let run = fuzz(project.path(), &format!("--contract {name} --test-limit 8"));
        assert_eq!(run.exit, 0, "{name}: {}", run.stderr);
        assert_eq!(run.report["stats"]["calls"], 8, "{name}");
    }
}

#[test]
fn endless_events_and_lookups_run_out_of_gas_early() {
    for name in ["EndlessEvents", "EndlessLookups"] {
        let run = fuzz(hostile(HUGE).path(), &format!("--contract {name} --test-limit 1"));
        assert_eq!(run.exit, 0, "{}", run.stderr);
        assert_eq!(run.report["stats"]["reverts"], 1);
        assert!(run.report["stats"]["gasExecuted"].as_u64().unwrap() < 1 << 31, "{name}");
    }
}

#[test]
fn functions_with_huge_arguments_are_named_and_left_out() {
    let run = fuzz(hostile(12_500_000).path(), "--contract HugeArray --test-limit 100");
    assert_eq!(run.exit, 0, "{}", run.stderr);
    assert_eq!(run.stderr.matches("is never called, as its arguments").count(), 4);
}

#[test]
fn a_timeout_ends_an_endless_call_and_nothing_passes_on_it() {
    let project = hostile(HUGE);
    let running = BackgroundRun::start(project.path(), "--contract EndlessHandler --timeout 1");
    assert_eq!(running.finish().0, Some(6));
}

#[test]
fn a_timeout_ends_an_endless_constructor() {
    let run = fuzz(hostile(HUGE).path(), "--contract EndlessConstructor --timeout 1");
    let expected = "the constructor of EndlessConstructor did not end within the timeout";
    assert!(run.exit == 6 && run.stderr.contains(expected), "{}", run.stderr);
}

#[cfg(unix)]
#[test]
fn a_signal_ends_an_endless_constructor() {
    let project = hostile(HUGE);
    assert_eq!(fuzz(project.path(), "--contract SelfDestruct --test-limit 1").exit, 0);
    let mut running =
        BackgroundRun::start(project.path(), "--contract EndlessConstructor --timeout 9999");
    running.await_line("Seed");
    std::thread::sleep(Duration::from_secs(1));
    running.signal("INT");
    // On a slow machine, the signal arrives before the deployment, and ends the process itself.
    assert!(matches!(running.finish().0, Some(6) | None));
}
