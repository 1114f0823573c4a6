//! The keys that bound a campaign and its calls, most of them in `[invariant]` and `[fuzz]`.

use anyhow::Result;

use super::set;
use super::tree::Tree;
use crate::config::*;

pub(super) fn apply(changed: Tree, config: Tree, settings: &mut Settings) -> Result<()> {
    let Settings { chain, calls, tests, campaign, .. } = settings;
    let touched = |keys: &[&str]| keys.iter().any(|key| changed.find(key).is_some());
    let number = |key| config.parse(key, parse_u64);
    // A timeout replaces the count of runs. A count of 0 becomes 1, since 0 would mean no limit.
    let budget = |timeout: Option<u64>, calls: u64| match timeout.and_then(values::timeout) {
        None => (None, calls.max(1)),
        timeout => (timeout, 0),
    };
    if touched(&["invariant.runs", "invariant.depth", "invariant.timeout"]) {
        let depth = number("invariant.depth")?.unwrap_or(500).max(1);
        let total = number("invariant.runs")?.unwrap_or(256).saturating_mul(depth);
        calls.sequence_length = values::size(depth);
        (campaign.timeout, campaign.test_limit) = budget(number("invariant.timeout")?, total);
    }
    if touched(&["fuzz.runs", "fuzz.timeout"]) {
        (tests.stateless.timeout, tests.stateless.test_limit) =
            budget(number("fuzz.timeout")?, number("fuzz.runs")?.unwrap_or(256));
    }
    if touched(&["gas_limit", "block_gas_limit"]) {
        let gas = |text: &str| if text == "max" { Ok(u64::MAX) } else { parse_u64(text) };
        let limit = config.parse("block_gas_limit", gas)?.or(config.parse("gas_limit", gas)?);
        for field in [&mut chain.block.gas_limit, &mut calls.gas_limit, &mut tests.gas_limit] {
            set(field, limit);
        }
    }
    // forge's bound on a delay is exclusive, and medusa's is inclusive.
    let delay = |text: &str| Ok(parse_u64(text)?.saturating_sub(1));
    set(&mut calls.max_time_delay, changed.parse("invariant.max_time_delay", delay)?);
    set(&mut calls.max_block_delay, changed.parse("invariant.max_block_delay", delay)?);
    set(&mut tests.fail_on_revert, changed.parse("invariant.fail_on_revert", parse_bool)?);
    set(&mut tests.stateless.fail_on_revert, changed.parse("fuzz.fail_on_revert", parse_bool)?);
    set(&mut campaign.shrink_limit, changed.parse("invariant.shrink_run_limit", parse_u64)?);
    set(&mut campaign.seed, changed.parse("fuzz.seed", parse_uint)?.map(|seed| seed.wrapping_to()));
    Ok(())
}
