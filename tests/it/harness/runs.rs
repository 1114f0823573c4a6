//! The verdicts of whole runs on a Foundry project.

use crate::command::{fuzz, run};
use crate::support::copy_of;

#[test]
fn after_invariant_does_not_judge_what_was_saved_for_something_else() {
    let project = copy_of("harness/runs");
    let folder = project.path();
    // The first run saves an optimum of no steps, and sequences that never call `bump`.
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
