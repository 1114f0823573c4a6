//! Rejects settings that cannot work, whichever file or flag they came from.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::Settings;

const MAX_WORKERS: usize = 1024;
const MAX_SEQUENCE_LENGTH: usize = 1_000_000;
/// The last byte of each precompile's address, up to those of EIP-2537.
const PRECOMPILES: std::ops::RangeInclusive<u8> = 1..=0x11;

pub(super) fn check(settings: &Settings) -> Result<()> {
    let Settings { calls, tests, campaign, output, .. } = settings;
    let keys = &settings.rules().keys;
    ensure!(
        (1..=MAX_WORKERS).contains(&campaign.workers),
        "workers (--workers) must be from 1 to {MAX_WORKERS}"
    );
    ensure!(
        (1..=MAX_SEQUENCE_LENGTH).contains(&calls.sequence_length),
        "{} (--seq-len) must be from 1 to {MAX_SEQUENCE_LENGTH}",
        keys.sequence_length
    );
    ensure!(calls.gas_limit > 0 && tests.gas_limit > 0, "{} must be at least 1", keys.all_gas);
    ensure!(output.trace_verbosity <= 2, "testing.verbosity must be 0, 1 or 2");
    ensure!(
        calls.allow.is_empty() || calls.deny.is_empty(),
        "targetFunctionSignatures and excludeFunctionSignatures are both set; keep one of them"
    );
    for (function, weight) in &calls.weights {
        ensure!(
            weight.is_finite() && *weight > 0.0,
            "the weight of {function:?} must be above 0; to never call it, exclude it"
        );
    }
    prefixes(settings)?;
    addresses(settings)
}

fn prefixes(Settings { tests, .. }: &Settings) -> Result<()> {
    let (properties, optimizations) = (&tests.property_prefixes, &tests.optimization_prefixes);
    for (enabled, prefixes, key) in [
        (tests.properties, properties, "propertyTesting"),
        (tests.optimizations, optimizations, "optimizationTesting"),
    ] {
        ensure!(
            !enabled || !prefixes.is_empty() || tests.foundry_names,
            "{key} is on, but its testPrefixes is empty; add a prefix or turn it off"
        );
    }
    match properties.iter().find(|prefix| optimizations.contains(prefix)) {
        Some(prefix) if tests.properties && tests.optimizations => {
            bail!(
                "{prefix:?} is a prefix of both property and optimization tests; keep it in one list"
            )
        }
        _ => Ok(()),
    }
}

fn addresses(Settings { deploy, .. }: &Settings) -> Result<()> {
    if let Some(name) = deploy.targets.iter().flat_map(|target| &target.name).duplicates().next() {
        bail!("the contract under test {name:?} is listed twice; list it once");
    }
    let targets = deploy.targets.iter().filter_map(|target| target.address);
    let fixed = deploy.predeploys.iter().map(|predeploy| predeploy.address).chain(targets);
    let is_precompile = |bytes: &[u8]| bytes[..19] == [0; 19] && PRECOMPILES.contains(&bytes[19]);
    if let Some(address) = fixed.clone().find(|address| is_precompile(address.as_slice())) {
        bail!(
            "nothing can be deployed at {address}, which is a precompile; choose another address"
        );
    }
    if let Some(address) = fixed.duplicates().next() {
        bail!("two contracts are to be deployed at {address}; give each its own address");
    }
    Ok(())
}
