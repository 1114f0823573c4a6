//! How Foundry suites are found, deployed and read.

use alloy_primitives::Address;
use medusa::internal::harness::Plan;

use super::*;
use crate::support::{in_own_process, path_with_forge};

struct Suites(Vec<Plan>);

impl Suites {
    fn deploy(&self, name: &str) -> Result<Harness> {
        let plan = self.0.iter().find(|plan| plan.name() == name).expect(name);
        Ok(plan.deploy(&Default::default(), None, &Extensions::default())?.unwrap())
    }
}

/// One test, since each would have to run forge again.
#[test]
fn suites_are_read_as_forge_reads_them() {
    in_own_process(
        |child| _ = child.env("PATH", path_with_forge()),
        || {
            let folder = copy_of("harness/foundry");
            let mut settings = load_in(folder.path(), &Overrides::default()).unwrap();
            let build = build(&settings);
            let suites = Suites(plan(&settings, &build).unwrap());
            tests_share_campaigns_by_their_settings(&suites);
            verdicts_follow_forge(&suites);
            getters_choose_handlers_and_senders(&suites);

            assert_error(suites.deploy("BadSetUp"), "BadSetUp.setUp() failed: reverted: no");
            assert_error(suites.deploy("BadSelector"), "no function with the selector 0x12345678");
            assert_error(suites.deploy("Empty"), "there are no contracts to fuzz");
            settings.tests.filter.test = Some("^invariant_strict$".parse().unwrap());
            assert_eq!(plan(&settings, &build).unwrap().len(), 1);
            settings.tests.filter.not_contract = Some("Plain".parse().unwrap());
            assert_error(plan(&settings, &build), "no test passes the --match-*");
        },
    );
}

fn tests_share_campaigns_by_their_settings(suites: &Suites) {
    let names = suites.0.iter().map(Plan::name).filter(|name| name.starts_with("Plain"));
    let expected = [
        "Plain",
        "Plain (invariant_strict)",
        "Plain.test_lenient(uint256)",
        "Plain.test_small(uint256)",
    ];
    assert_eq!(names.collect_vec(), expected);
    let [shared, strict, _, single] = expected.map(|name| suites.deploy(name).unwrap());
    assert!(Arc::ptr_eq(&shared.setup, &strict.setup) && Arc::ptr_eq(&shared.setup, &single.setup));
    assert!(tested(&shared).contains(&"Plain.invariant_usual()"));
    assert_eq!(
        (single.settings.calls.sequence_length, single.settings.campaign.test_limit),
        (1, 256)
    );
    let sizes = single.fixtures.iter().map(|(name, values)| (&**name, values.len()));
    assert_eq!(sizes.collect_vec(), [("amount", 2), ("who", 1)]);
}

fn verdicts_follow_forge(suites: &Suites) {
    for (plan, calls, expected) in [
        ("Plain", &["refuse"][..], None),
        ("Plain", &["bump"], Some("Plain.afterInvariant(): reverted: odd")),
        ("Plain", &["bump", "bump"], Some("Plain.invariant_low(): returned false")),
        ("Plain (invariant_strict)", &["spawn", "refuse"], Some("Handler.refuse(): reverted: no")),
        ("Plain.test_small(uint256)", &["test_small 4"], None),
        (
            "Plain.test_small(uint256)",
            &["test_small 5"],
            Some("Plain.test_small(uint256): reverted: big"),
        ),
        ("Plain.test_lenient(uint256)", &["test_lenient 0"], None),
        (
            "Plain.test_lenient(uint256)",
            &["test_lenient 1"],
            Some("Plain.test_lenient(uint256): reverted: own"),
        ),
        ("Proxied", &["ping"], Some("IPing.ping(): panic: assertion failed (0x01)")),
    ] {
        let found = failures(&mut executor(suites.deploy(plan)), calls);
        assert_eq!(found, Vec::from_iter(expected), "{plan} {calls:?}");
    }
}

fn getters_choose_handlers_and_senders(suites: &Suites) {
    for (suite, expected) in [
        ("Plain", &["Handler.bump()", "Handler.refuse()", "Other.spawn()"][..]),
        ("Listed", &["Handler.bump()", "Listed.own()"]),
        ("Excluding", &["Handler.bump()"]),
        ("Proxied", &["Handler.refuse()", "IPing.ping()"]),
    ] {
        assert_eq!(called(&suites.deploy(suite).unwrap()), expected, "{suite}");
    }
    let listed = suites.deploy("Listed").unwrap();
    assert_eq!(listed.callables.iter().map(|it| it.weight).collect_vec(), [2.0, 1.0]);
    assert_eq!((listed.senders, listed.any_sender), (vec![Address::with_last_byte(1)], false));
    assert!(listed.when_created.is_empty());

    let mut anyone = executor(suites.deploy("Plain"));
    let contract = anyone.callables()[0].address;
    assert!(anyone.may_send(Address::repeat_byte(9)));
    for sender in [contract, Address::ZERO, Address::with_last_byte(1)] {
        assert!(!anyone.may_send(sender), "{sender}");
    }
}
