//! Chooses the senders whose gain would be a finding.

use alloy_primitives::Address;
use anyhow::Result;

use super::tokens::InitialState;
use crate::harness::Warning;

/// The harness's senders without the deployer.
pub(super) fn choose(state: &mut InitialState) -> Result<(Vec<Address>, Vec<Warning>)> {
    let deployer = state.harness.settings.deploy.deployer;
    Ok((state.harness.senders.iter().copied().filter(|it| *it != deployer).collect(), Vec::new()))
}
