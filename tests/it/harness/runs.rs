//! The verdicts of whole runs on a Foundry project.

use medusa::{Event, Fuzzer, Settings};

use crate::command::{fuzz, run};
use crate::support::{copy_of, in_own_process, path_with_forge};

#[test]
fn after_invariant_does_not_judge_what_was_saved_for_something_else() {
    let project = copy_of("harness/runs");
    let folder = project.path();
    // The first run saves an optimum of no steps, and sequences of one call.
    for _ in 0..2 {
        let fuzzed = fuzz(folder, "--corpus-dir corpus --match-contract Busy");
        assert_eq!(fuzzed.exit, 0, "{}{}", fuzzed.stdout, fuzzed.stderr);
    }
    for kind in ["failures", "sequences"] {
        let names = folder.join("corpus").join(kind).read_dir().unwrap();
        let files = names.map(|it| format!(" corpus/{kind}/{}", it.unwrap().file_name().display()));
        let replayed = run(folder, &format!("replay{}", String::from_iter(files)));
        assert_eq!(replayed.exit, 0, "{}{}", replayed.stdout, replayed.stderr);
        assert!(!replayed.stdout.contains("afterInvariant"), "{}", replayed.stdout);
    }

    let failed = fuzz(folder, "--corpus-dir corpus --match-contract Even");
    let file = failed.test("Even.afterInvariant()")["file"].as_str().unwrap();
    assert_eq!(run(folder, &format!("replay {file}")).exit, 7);
}

#[test]
fn a_saved_failure_is_replayed_when_a_filter_regroups_its_invariant() {
    let project = copy_of("harness/runs");
    for flags in ["--match-contract Grouped", "--match-test invariant_low --test-limit 1"] {
        let fuzzed = fuzz(project.path(), flags);
        assert_eq!(fuzzed.calls("Grouped.invariant_low()"), ["bump()"; 3], "{flags}");
    }
}

#[test]
fn nothing_passes_on_reverts_or_discarded_calls_alone() {
    let project = copy_of("harness/runs");
    let valueless = fuzz(project.path(), "--match-contract Valueless");
    assert_eq!(Vec::from_iter(valueless.failed()), ["Valueless.invariant_reverts()"]);

    let choosy = fuzz(project.path(), "--match-contract Choosy");
    assert_eq!(choosy.exit, 6, "{}", choosy.stderr);
    assert!(choosy.stderr.contains("vm.assume discarded all 131329 calls"), "{}", choosy.stderr);
    assert_eq!(choosy.test("Choosy.test_never(uint256)")["status"], "error");
    assert_eq!(choosy.test("Choosy.test_often(uint256)")["status"], "passed");
}

#[test]
fn a_stop_that_leaves_campaigns_out_makes_the_run_incomplete() {
    let stop_after_the_first_suite = || {
        let project = copy_of("harness/runs");
        let fuzzer = Fuzzer::new(Settings::from_file(project.path().join("foundry.toml")).unwrap());
        let stopper = fuzzer.stopper();
        let fuzzer = fuzzer.on_event(|event| {
            if matches!(event, Event::SuiteStopped(_)) {
                stopper.stop();
            }
            Ok(())
        });
        let results = fuzzer.run().unwrap();
        assert!(results.suites.len() == 1 && !results.failed() && results.incomplete());
        let error = results.errors[0].to_string();
        assert!(error.ends_with(" or 5 more: the run was interrupted"), "{error}");
    };
    in_own_process(|child| _ = child.env("PATH", path_with_forge()), stop_after_the_first_suite);
}
