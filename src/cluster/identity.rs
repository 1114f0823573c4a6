//! Names a campaign by what its nodes must agree on.

use alloy_primitives::{hex, keccak256};
use itertools::Itertools;

use crate::config::TestSettings;
use crate::harness::Harness;

/// The version of the keys and messages. Releases that differ in it never share a campaign.
const PROTOCOL: u32 = 1;

/// A hash of the deployed code and state, the senders and the tests. The facts are sorted first, so
/// their order on a node does not matter.
pub(super) fn identity(harness: &Harness) -> String {
    let TestSettings { sender, assertion_events, fail_on_revert, panic_codes, .. } =
        &harness.settings.tests;
    let mut facts = vec![
        format!("protocol {PROTOCOL}"),
        format!("rules {:?}", harness.settings.chain.evm_version),
        format!("execution {:?}", harness.settings.chain.execution),
        format!("any sender {}", harness.any_sender),
        format!("judged {sender} {assertion_events} {fail_on_revert}"),
    ];
    // The cell of an account's code holds its hash.
    for (at, value) in harness.image.state().cells() {
        facts.push(format!("cell {:x} {:?} {:x} {value:x}", at.address, at.kind, at.key));
    }
    facts.extend(harness.senders.iter().map(|sender| format!("sender {sender}")));
    facts.extend(harness.excluded_senders.iter().map(|sender| format!("excluded {sender}")));
    facts.extend(panic_codes.iter().map(|code| format!("panic {code}")));
    facts.extend(harness.tests.iter().map(|test| {
        let addresses = test.addresses.iter().sorted().join(" ");
        format!("test {:?} {:?} {:?} {addresses}", test.name, test.kind, test.rule)
    }));
    hex::encode(&keccak256(facts.iter().sorted().dedup().join("\n"))[..16])
}
