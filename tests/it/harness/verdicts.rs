//! What counts as a failure, which failures are the same, and how they are confirmed.

use alloy_primitives::{Address, I256};
use medusa::internal::harness::{TestId, TestKind};
use medusa::internal::providers::{
    Confirmation, Context, CustomTest, ExecutorFactory, FailureSignature, Provider, confirm,
    confirm_value,
};

use super::*;

const ALL_CONTRACTS: &str = "testing: {testAllContracts: true}";

fn signature(executor: &mut Executor, call: &str) -> FailureSignature {
    run(executor, &[call]).1[0].signature
}

#[test]
fn medusa_counts_its_own_signals() {
    let config = "testing: {assertionTesting: {panicCodeConfig: {failOnDivideByZero: true}}}";
    let mut executor = executor(medusa("Signals", config));
    for (call, expected) in [
        ("twoSites 1", None),
        ("twoSites 10", Some("twoSites(uint256): panic: assertion failed (0x01)")),
        ("divide 0", Some("divide(uint256): panic: division or modulo by zero (0x12)")),
        ("add 1", None),
        ("halt", Some("halt(): invalid opcode (0xfe)")),
        ("say", None),
        ("chimera 2", Some("chimera(uint256): GV-02: two")),
        ("set 3", Some("echidna_revert_unset(): did not revert")),
        ("set 5", Some("echidna_low(): returned false")),
        ("set 8", Some("echidna_low(): reverted: level 8")),
    ] {
        let expected = Vec::from_iter(expected.map(|it| format!("Signals.{it}")));
        assert_eq!(failures(&mut executor, &[call]), expected, "{call}");
    }
}

#[test]
fn each_echidna_mode_counts_its_own_signals() {
    let event = |function: &str, text: &str| {
        [function, "AssertionFailed(..)"]
            .map(|it| format!("Signals.{it}: AssertionFailed({text:?})"))
    };
    let mut assertion = executor(echidna("Signals", "testMode: assertion"));
    assert_eq!(failures(&mut assertion, &["announce 2"]), event("announce(uint256)", "12"));
    assert_eq!(failures(&mut assertion, &["both"]), event("both()", "both"));
    assert_eq!(
        failures(&mut assertion, &["say"]),
        ["Signals.say(): reverted: assertion failed: said"]
    );
    assert_eq!(failures(&mut assertion, &["set 5", "add 1"]), NONE);

    let mut overflow = executor(echidna("Signals", "testMode: overflow\ntestDestruction: true"));
    let expected =
        "Signals.Integer (over/under)flow: panic: arithmetic overflow or underflow (0x11)";
    assert_eq!(failures(&mut overflow, &["add 1"]), [expected]);
    assert_eq!(failures(&mut overflow, &["halt"]), NONE);
    assert_eq!(failures(&mut overflow, &["leave"]).len(), 2);

    let mut early = executor(echidna("Prepared", "testMode: assertion"));
    assert_eq!(failures(&mut early, &[]), ["Prepared.AssertionFailed(..): AssertionFailed()"]);

    let mut foundry = executor(echidna("Prepared", "testMode: foundry"));
    assert!(tested(foundry.harness()).contains(&"Prepared.invariant_ready()"));
    assert_eq!(failures(&mut foundry, &["step 5"]), NONE);
    assert_eq!(failures(&mut foundry, &["test_small 5"]).len(), 1);
}

#[test]
fn ways_differ_by_site_and_constant_text_only() {
    let mut medusa = executor(medusa("Signals", ""));
    let mut echidna = executor(echidna("Signals", "testMode: assertion"));
    for (a, b, same) in [
        ("twoSites 10", "twoSites 11", true),
        ("twoSites 10", "twoSites 100", false),
        ("chimera 1", "chimera 2", false),
        ("set 7", "set 8", true),
        ("set 7", "set 5", false),
    ] {
        assert_eq!(signature(&mut medusa, a) == signature(&mut medusa, b), same, "{a}, {b}");
    }
    assert_ne!(signature(&mut echidna, "announce 0"), signature(&mut echidna, "announce 1"));
    assert_eq!(signature(&mut echidna, "announce 0"), signature(&mut echidna, "announce 2"));
}

#[test]
fn a_muted_failure_hides_no_other_and_can_be_sought() {
    let mut executor = executor(medusa("Signals", ""));
    let failure = run(&mut executor, &["set 5"]).1.remove(0);
    executor.check().unwrap();
    assert_eq!(executor.findings().len(), 0, "nothing has changed");
    executor.check_all().unwrap();
    assert_eq!(take_failures(&mut executor), std::slice::from_ref(&failure));

    executor.filter().mute(failure.test, failure.signature);
    assert_eq!(failures(&mut executor, &["set 5"]), NONE);
    assert_eq!(failures(&mut executor, &["set 7"]).len(), 1);
    executor.filter().focus(Some(failure.test));
    executor.filter().seek(Some((failure.test, failure.signature)));
    assert_eq!(run(&mut executor, &["set 5"]).1, [failure]);
    assert_eq!(failures(&mut executor, &["set 3"]), NONE);
}

#[test]
fn an_optimization_test_gives_each_state_a_value() {
    let mut executor = executor(medusa("Signals", ""));
    let steps = run(&mut executor, &["set 2", "twoSites 0"]).0;
    let findings =
        executor.replay(&steps, medusa::internal::providers::SequenceEnd::FullRun).unwrap();
    let Finding::Value { test, .. } = findings[0].1 else { panic!("{findings:?}") };
    let value = |value: i8| Finding::Value { test, value: I256::unchecked_from(value) };
    assert_eq!(findings, [(0, value(0)), (1, value(-2)), (2, value(-2))]);
    assert_eq!(confirm_value(&executor, test, &steps).unwrap(), Some(I256::unchecked_from(-2)));
}

#[test]
fn created_contracts_are_tested_until_they_are_rewound() {
    let mut executor = executor(medusa("Factory", ALL_CONTRACTS));
    assert_eq!(tested(executor.harness()), ["Factory.child()", "Factory.stranger()"]);
    let expected =
        ["Child.take(): panic: assertion failed (0x01)", "Child.property_shut(): returned false"];
    assert_eq!(failures(&mut executor, &["child", "unlock", "take"]), expected);

    let (take, state) = (step(&executor, "take"), executor.snapshot_at(executor.position()));
    let mut other = executor.fresh().unwrap();
    other.restore(&state);
    assert_eq!(other.callables(), executor.callables());
    other.execute(&take).unwrap();
    assert_eq!(take_failures(&mut other).len(), 1);

    // The same address is now empty, or holds another contract with that selector.
    for prefix in [&[][..], &["stranger"]] {
        run(&mut executor, prefix);
        assert_eq!(executor.execute(&take).unwrap().outcome, None);
        assert_eq!(take_failures(&mut executor), []);
    }
}

#[test]
fn replaced_code_keeps_its_tests_and_unlisted_senders_make_no_call() {
    let mut executor = executor(medusa("Signals", ""));
    let mut halt = step(&executor, "halt");
    let target = halt.call().unwrap().target;
    executor.chain().set_code(target, &[0xfe]);
    executor.execute(&halt).unwrap();
    executor.check().unwrap();
    let failures = take_failures(&mut executor);
    assert_eq!(failures.len(), 2, "the call and the property fail: {failures:?}");
    assert!(failures.iter().all(|it| it.reason.contains(&target.to_string())), "{failures:?}");

    executor.reset();
    halt.call_mut().unwrap().sender = Address::repeat_byte(9);
    assert_eq!(executor.execute(&halt).unwrap().outcome, None);
}

#[test]
fn confirmation_tells_real_failures_from_a_lack_of_gas() {
    let mut executor = executor(medusa("Hungry Stranger", "transactionGasLimit: 2000000"));
    let mut confirmed = |calls: &[&str]| {
        let (steps, failures) = run(&mut executor, calls);
        confirm(&executor, &failures[0], &steps).unwrap()
    };
    for calls in [&["take"][..], &["rationed"], &["burn 100000", "take"]] {
        assert!(matches!(confirmed(calls), Confirmation::Confirmed(_)), "{calls:?}");
    }
    for calls in [&["attempt 100000"][..], &["note 100000", "burn 1"]] {
        let Confirmation::OutOfGas(advice) = confirmed(calls) else { panic!("{calls:?}") };
        assert!(advice.contains("raise transactionGasLimit, which is 2000000"), "{advice}");
    }
    let failure = run(&mut executor, &["take"]).1.remove(0);
    assert_eq!(
        confirm(&executor, &failure, &[]).unwrap(),
        Confirmation::Vanished { volatile: false }
    );
}

#[test]
fn a_custom_test_is_judged_and_confirmed_like_any_other() {
    struct Unchanged(TestId, Address, U256);

    impl Provider for Unchanged {
        fn check(&mut self, context: &mut Context) -> Result<()> {
            let now = context.chain.storage(self.1, U256::ZERO);
            if now != self.2 {
                context.fail(self.0, "the level moved", now);
            }
            Ok(())
        }
    }

    let test = CustomTest::new("steady", TestKind::Property, |id, context| {
        let target = context.harness.targets[0].0;
        Ok(Unchanged(id, target, context.chain.storage(target, U256::ZERO)))
    });
    let more = Extensions { tests: vec![(test.name.clone(), test.kind)], ..Extensions::default() };
    let harness = deploy_with("medusa.yaml", "fuzzing: {}", "Signals", &more).unwrap();
    let mut executor =
        ExecutorFactory::new(Arc::new(harness), &[test]).start(&Default::default()).unwrap();
    assert_eq!(failures(&mut executor, &["set 0"]), NONE);
    assert_eq!(failures(&mut executor, &["set 2"]), ["steady: the level moved: 2"]);
    let (steps, found) = run(&mut executor, &["set 1"]);
    assert_eq!(found[0].signature, signature(&mut executor, "set 2"));
    assert_eq!(
        confirm(&executor, &found[0], &steps).unwrap(),
        Confirmation::Confirmed(found[0].clone())
    );
}

#[test]
fn workers_agree_on_edge_ids_whatever_they_run_first() {
    let factory = ExecutorFactory::new(Arc::new(medusa("Signals Factory", "").unwrap()), &[]);
    let edges = |mut executor: Executor, calls: [&str; 2]| {
        calls.map(|call| {
            executor.chain().observers().clear();
            executor.execute(&step(&executor, call)).unwrap();
            Vec::from_iter(executor.chain().observers().edges())
        })
    };
    let worker = || factory.start_worker(&Default::default()).unwrap();
    let [set, stranger] = edges(worker(), ["set 1", "stranger"]);
    let reversed = [stranger, set];
    assert_eq!(edges(worker(), ["stranger", "set 1"]), reversed);
    // Any other executor numbers code in its own order.
    let other = factory.start(&Default::default()).unwrap();
    assert_ne!(edges(other, ["stranger", "set 1"]), reversed);
}
