//! The cheatcodes that watch or steer execution.

use super::*;

#[test]
fn watching_cheatcodes_work() {
    in_own_process(
        |child| _ = child.env("PATH", path_with_forge()),
        || {
            let folder = copy_of("cheatcodes/watching");
            let settings = load_in(folder.path(), &Overrides::default()).unwrap();
            let build =
                Arc::new(Build::new(medusa::internal::compile::compile(&settings).unwrap()));
            let project = CompiledSuites { settings, build };
            verdicts_are_those_of_forge(&project, folder.path());
            let mut newer = project.settings.clone();
            newer.chain.execution.is_older_forge = false;
            let plans = plan(&newer, &project.build).unwrap();
            verdicts_are_those_of_newer_forge(&project, &plans);
            a_recording_that_ended_is_not_read(&plans);
        },
    );
}

/// The forge that the tests install is too old to confirm these.
fn verdicts_are_those_of_newer_forge(project: &CompiledSuites, plans: &[Plan]) {
    let mut verdicts = Vec::new();
    for mut suite in plans.iter().map(CheatcodeSuite::deploy) {
        let functions = project.build.project.artifacts[suite.artifact].abi.functions();
        for function in functions.filter(|it| it.name.starts_with("newer")) {
            verdicts.push((&function.name, suite.passes(&function.signature())));
        }
    }
    assert!(!verdicts.is_empty());
    verdicts.retain(|(name, passed)| *passed == name.starts_with("newer_fails"));
    assert_eq!(verdicts, []);
}

fn a_recording_that_ended_is_not_read(plans: &[Plan]) {
    let plan = plans.iter().find(|plan| plan.name().starts_with("ReadInSetUp")).unwrap();
    let mut suite = CheatcodeSuite::deploy(plan);
    for (function, expected) in [
        ("readAccesses()", "`vm.accesses` without a new `vm.record`"),
        ("readDiff()", "`vm.getStateDiff` without a new `vm.startStateDiffRecording`"),
    ] {
        let error = format!("{:#}", suite.call(function, &[]).unwrap_err());
        assert!(error.contains(expected), "{error}");
    }
}
