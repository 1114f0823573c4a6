//! The library's events, and hooks that go wrong.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, bail};
use itertools::Itertools;
use medusa::hooks::{Context, CustomTest, Deployer, Outcome, Provider};
use medusa::{Call, Event, Fuzzer, Results, Settings, TestId, TestKind, TestState, Verdict};

const FAULTS: [fn() -> Result<()>; 2] = [|| bail!("the fault"), || panic!("the fault")];

/// Settings with which nothing but a fault ends the run.
fn endless() -> Settings {
    let vault = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/vault/Vault.sol");
    let mut settings = Settings::from_target(vault).unwrap();
    let campaign = &mut settings.campaign;
    (campaign.workers, campaign.seed, campaign.stop_on_failure) = (2, 1, false);
    settings
}

/// A fuzzer, and a flag that it raises at its first failure.
fn flagging<'a>() -> (Fuzzer<'a>, Arc<AtomicBool>) {
    let flag = Arc::new(AtomicBool::new(false));
    let raised = flag.clone();
    let fuzzer = Fuzzer::new(endless()).on_event(move |event| {
        raised.fetch_or(matches!(event, Event::TestChanged { reproducer: Some(_), .. }), Relaxed);
        Ok(())
    });
    (fuzzer, flag)
}

#[track_caller]
fn assert_broken(results: &Results, culprit: &str, has_found: bool) {
    let errors = results.errors.iter().map(|error| format!("{error:#}")).join("\n");
    assert!(errors.contains(culprit) && errors.contains("the fault"), "{errors}");
    assert!(results.incomplete());
    assert!(results.tests().all(|test| test.status != Verdict::Passed));
    assert_eq!(results.failed(), has_found);
}

#[test]
fn a_faulty_setup_hook_ends_the_run() {
    for fault in FAULTS {
        let fuzzer = Fuzzer::new(endless()).with_setup(move |_: &mut Deployer| fault());
        assert_broken(&fuzzer.run().unwrap(), "set-up hook", false);
    }
}

#[test]
fn a_faulty_sequence_hook_keeps_what_was_found() {
    for fault in FAULTS {
        let (fuzzer, found) = flagging();
        let fuzzer = fuzzer.with_sequences(move |_| {
            if found.load(Relaxed) { fault().map(|()| None) } else { Ok(None) }
        });
        assert_broken(&fuzzer.run().unwrap(), "sequence hook", true);
    }
}

#[test]
fn a_faulty_value_hook_still_gives_a_shrunk_failure() {
    for fault in FAULTS {
        let fuzzer =
            Fuzzer::new(endless()).with_simpler_values(move |_, _| fault().map(|()| vec![]));
        let results = fuzzer.run().unwrap();
        assert_broken(&results, "value hook", true);
        let failures = results.tests().flat_map(|test| &test.failures);
        assert_eq!(failures.map(|it| it.sequence.len()).collect_vec(), [2]);
    }
}

/// Goes wrong in one of its methods, once it is armed.
#[derive(Clone)]
struct Faulty {
    method: &'static str,
    armed: Arc<AtomicBool>,
    fault: fn() -> Result<()>,
}

impl Faulty {
    fn enter(&self, method: &str) -> Result<()> {
        if method == self.method && self.armed.load(Relaxed) { (self.fault)() } else { Ok(()) }
    }

    fn test(self) -> CustomTest {
        CustomTest::new("faulty", TestKind::Property, move |_, _| {
            self.enter("new").map(|()| self.clone())
        })
    }
}

impl Provider for Faulty {
    fn after_call(&mut self, _: &mut Context, _: &Call, _: &Outcome) -> Result<()> {
        self.enter("after_call")
    }

    fn check(&mut self, _: &mut Context) -> Result<()> {
        self.enter("check")
    }

    fn finish(&mut self, _: &mut Context) -> Result<()> {
        self.enter("finish")
    }
}

#[test]
fn a_faulty_test_hook_keeps_what_was_found() {
    for fault in FAULTS {
        for method in ["after_call", "check", "finish"] {
            let (fuzzer, armed) = flagging();
            let results = fuzzer.with_test(Faulty { method, armed, fault }.test()).run().unwrap();
            assert_broken(&results, "test hook", true);
        }
        let stillborn = Faulty { method: "new", armed: Arc::new(true.into()), fault };
        let results = Fuzzer::new(endless()).with_test(stillborn.test()).run().unwrap();
        assert_broken(&results, "test hook", false);
    }
}

/// Fails in every state, if at all.
struct Constant(TestId, bool);

impl Provider for Constant {
    fn check(&mut self, context: &mut Context) -> Result<()> {
        if self.1 {
            context.fail(self.0, "it fails", "");
        }
        Ok(())
    }
}

#[test]
fn a_failure_that_does_not_repeat_hides_no_other() {
    let is_first = AtomicBool::new(true);
    let fickle = CustomTest::new("fickle", TestKind::Property, move |test, _| {
        Ok(Constant(test, is_first.swap(false, Relaxed)))
    });
    let steady = CustomTest::new("steady", TestKind::Property, |test, _| Ok(Constant(test, true)));
    let mut settings = endless();
    settings.campaign.workers = 1;
    let results = Fuzzer::new(settings).with_test(fickle).with_test(steady).run().unwrap();
    let status = |name| results.tests().find(|test| test.name == name).unwrap().status;
    assert_eq!([status("fickle"), status("steady")], [Verdict::Error, Verdict::Failed]);
}

#[test]
fn a_faulty_subscriber_keeps_what_was_found() {
    for fault in FAULTS {
        let at_start = Fuzzer::new(endless()).on_event(|_| fault());
        assert_broken(&at_start.run().unwrap(), "subscriber", false);
        let at_failure = Fuzzer::new(endless()).on_event(|event| {
            if matches!(event, Event::TestChanged { .. }) { fault() } else { Ok(()) }
        });
        assert_broken(&at_failure.run().unwrap(), "subscriber", true);
    }
}

#[test]
fn a_hook_that_fails_in_one_suite_ends_the_others_too() {
    let suite = |name| {
        format!(
            "contract {name} {{ function testAny(uint8 x) public pure {{ assert(x <= 255); }} }}"
        )
    };
    let source = format!("pragma solidity ^0.8.20; {} {}", suite("One"), suite("Two"));
    let folder = crate::support::folder_with(&[
        ("foundry.toml", "[profile.default]"),
        ("test/A.t.sol", &source),
    ]);
    let with_tools = |command: &mut std::process::Command| {
        command.env("PATH", crate::support::path_with_forge()).env("FOUNDRY_OFFLINE", "true");
        command.env("FOUNDRY_SOLC", crate::support::solc());
    };
    crate::support::in_own_process(with_tools, || {
        let settings = Settings::from_file(folder.path().join("foundry.toml")).unwrap();
        let is_first = AtomicBool::new(true);
        let fuzzer = Fuzzer::new(settings).with_setup(move |_: &mut Deployer| {
            if is_first.swap(false, Relaxed) { FAULTS[0]() } else { Ok(()) }
        });
        assert_broken(&fuzzer.run().unwrap(), "set-up hook", false);
    });
}

#[test]
fn events_come_in_order() {
    let mut settings = endless();
    (settings.campaign.workers, settings.campaign.stop_on_failure) = (1, true);
    let (mut names, mut branches) = (Vec::new(), 0);
    let fuzzer = Fuzzer::new(settings).on_event(|event| {
        names.push(match event {
            Event::Starting { .. } => "starting",
            Event::WorkerCreated(0) => "created",
            Event::TestChanged { state: TestState::Large(_), .. } => "found",
            Event::TestChanged { state: TestState::Solved { .. }, .. } => "shrunk",
            Event::WorkerDestroyed(0) => "destroyed",
            Event::TestChanged { state: TestState::Passed, .. } => "passed",
            Event::Stopping(_) => "stopping",
            Event::NewCoverage { branches: now } => {
                branches = now;
                return Ok(());
            }
            _ => return Ok(()),
        });
        Ok(())
    });
    let results = fuzzer.run().unwrap();
    names.dedup();
    assert_eq!(
        names,
        ["starting", "created", "found", "shrunk", "destroyed", "passed", "stopping"]
    );
    assert_eq!(branches, results.stats().branches);
}

#[test]
fn the_steps_of_a_run_give_what_the_whole_gives() {
    let mut settings = endless();
    (settings.campaign.workers, settings.campaign.test_limit) = (1, 2000);
    let outline = |results: Results| {
        let failures = results.tests().flat_map(|test| &test.failures);
        (
            failures.map(|it| (it.found_at_call, it.sequence.clone())).collect_vec(),
            results.stats().gas,
        )
    };
    let fuzzer = Fuzzer::new(settings.clone());
    let plans = fuzzer.plan(&fuzzer.compile().unwrap()).unwrap();
    let harness = fuzzer.deploy(&plans[0]).unwrap().unwrap();
    let by_steps = outline(fuzzer.fuzz(harness).unwrap());
    assert_eq!(by_steps.0.len(), 1);
    assert_eq!(by_steps, outline(Fuzzer::new(settings).run().unwrap()));
}

#[test]
fn a_sequence_hook_alone_can_extend_the_corpus_to_a_failure() {
    let mut settings = endless();
    (settings.campaign.workers, settings.campaign.test_limit) = (1, 50_000);
    let fuzzer = Fuzzer::new(settings).with_sequences(|draft| {
        let mut steps = draft.corpus_sequence().unwrap_or_default();
        steps.extend(draft.any_call().map(medusa::Step::Call));
        Ok(Some(steps))
    });
    let results = fuzzer.run().unwrap();
    let failures = results.tests().flat_map(|test| &test.failures);
    assert_eq!(failures.map(|it| it.sequence.len()).collect_vec(), [2]);
}
