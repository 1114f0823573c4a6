//! The Solidity statements that judge the tests of `--profit`.

use alloy_primitives::aliases::I512;
use alloy_primitives::{U256, U512};
use itertools::Itertools;

use super::literals::{address, string};
use crate::harness::{Harness, Holdings, Rule};
use crate::providers::Cause;
use crate::report::TestReport;
use crate::report::replay::TracedReplay;
use crate::triage::Reproducer;

/// The statements to go before and after some calls.
type Around = (Vec<String>, Vec<String>);

/// Adds the check to the `body` of a test, which ends with the sequence's last call.
pub(super) fn judge(
    test: &TestReport,
    found: &Reproducer,
    replay: &TracedReplay,
    body: &mut Vec<String>,
) {
    let (start, (before, after)) = match (test.test().rule, &test.harness.holdings) {
        (Rule::Profit(asset), Some(holdings)) => (0, gain(holdings, asset, &replay.granted)),
        _ => (body.len().saturating_sub(1), takeover(test.harness, replay, found.signature.cause)),
    };
    body.splice(start..start, before);
    body.extend(after);
}

/// The accounts whose holdings count together.
pub(super) fn holders(harness: &Harness) -> Vec<String> {
    harness.holdings.iter().flat_map(|it| &it.holders).copied().map(address).collect()
}

/// Compares the senders' holdings of an asset before and after the whole sequence. `granted` is what
/// the sequence gives them of each asset.
fn gain(holdings: &Holdings, asset: usize, granted: &[I512]) -> Around {
    let tested = &holdings.assets[asset];
    let is_alike = |it: &usize| *it == asset || tested.is_ether && holdings.assets[*it].is_ether;
    let alike = (0..holdings.assets.len()).filter(is_alike).collect_vec();
    // Ether and its wrappers must also rise together, since wrapping gains nothing.
    let sums = [("gain", vec![asset]), ("withWrapped", alike)];
    let sums = sums.iter().dedup_by(|a, b| a.1 == b.1).collect_vec();
    let (mut before, mut after) = Around::default();
    for (sum, assets) in &sums {
        before.push(format!("int256[2] memory {sum};"));
        for &index in assets {
            let token = holdings.assets[index].token.map_or("address(0)".to_owned(), address);
            before.push(format!("_addHoldings({sum}, -1, {token});"));
            after.push(format!("_addHoldings({sum}, 1, {token});"));
            let given = granted.get(index).copied().unwrap_or_default();
            let sign = if given.is_negative() { 1 } else { -1 };
            let parts = words(given.unsigned_abs());
            after
                .extend(parts.map(|it| format!("_add({sum}, {sign}, {it}); // given, not gained")));
        }
    }
    let mut holds = sums.iter().map(|(sum, _)| format!("!_isPositive({sum})"));
    let message = string(&format!("the senders gained {}", tested.name));
    after.push(format!("require({}, {message});", holds.join(" || ")));
    (before, after)
}

/// Words that add up to `amount`.
fn words(mut amount: U512) -> impl Iterator<Item = U256> {
    std::iter::from_fn(move || {
        let word: U256 = amount.saturating_to();
        amount -= U512::from(word);
        (!word.is_zero()).then_some(word)
    })
}

/// Watches the last call for a takeover of this kind.
fn takeover(harness: &Harness, replay: &TracedReplay, cause: Cause) -> Around {
    let victims = replay.taken_over.iter().filter(|it| it.1 == cause).map(|it| address(it.0));
    let checks = match cause {
        Cause::Destruction => {
            victims.map(|it| format!("_forbidDestruction(accesses, {it});")).collect()
        }
        _ => Vec::from_iter(
            harness
                .reentrant_senders
                .iter()
                .map(|&sender| format!("_forbidDelegation(accesses, {});", address(sender))),
        ),
    };
    let stop =
        "Recorder.Access[] memory accesses = Recorder(address(vm)).stopAndReturnStateDiff();";
    let start = "Recorder(address(vm)).startStateDiffRecording();";
    (vec![start.to_owned()], [stop.to_owned()].into_iter().chain(checks).collect())
}
