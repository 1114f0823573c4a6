//! What one run promises about the next.

use serde_json::Value;

use super::*;

fn without_times(mut report: Value) -> Value {
    report["stats"]["seconds"].take();
    for test in report["tests"].as_array_mut().unwrap() {
        test["foundAtSeconds"].take();
    }
    report
}

#[test]
fn a_seed_repeats_a_campaign_with_and_without_compiled_code() {
    let project = vault();
    let [first, second, interpreted, other] = ["5", "5", "5 --no-jit", "6"].map(|seed| {
        let run = fuzz(project.path(), &format!("--test-limit 20000 --seed {seed}"));
        std::fs::remove_dir_all(project.path().join("corpus")).unwrap();
        without_times(run.report)
    });
    assert_eq!(first, second);
    assert_eq!(first, interpreted);
    assert_ne!(first["stats"], other["stats"]);
}

#[test]
fn a_saved_failure_is_found_again_before_any_fuzzing() {
    let project = vault();
    let first = fuzz(project.path(), "--fail-fast");
    let second = fuzz(project.path(), "--fail-fast --seed 2");
    assert_eq!(second.test(SOLVENT)["foundAtCall"], 0);
    assert_eq!(second.calls(SOLVENT), first.calls(SOLVENT));
}
