//! Deploys a suite at forge's addresses.

use alloy_primitives::{Bytes, keccak256};
use anyhow::Result;

use super::SET_UP;
use crate::chain::{CREATE2_DEPLOYER, CREATE2_DEPLOYER_CODE};
use crate::harness::deployer::LIBRARY_DEPLOYER;
use crate::harness::{Deployer, SetupStep, link};

/// Deploys the libraries and the suite, and calls `setUp`. Returns false if the suite calls
/// `vm.skip`.
pub(in crate::harness) fn deploy(deployer: &mut Deployer, suite: usize) -> Result<bool> {
    let build = deployer.build.clone();
    let settings = &deployer.settings;
    let (sender, caller) = (settings.deploy.deployer, settings.tests.sender);
    let (address, wei) = (sender.create(1), settings.deploy.account_balance);
    for address in [caller, LIBRARY_DEPLOYER, address] {
        deployer.run(SetupStep::Balance { address, wei })?;
    }

    // `vm.deployCode` can create any artifact, so every library may be needed.
    deployer.pin_libraries()?;
    let mut libraries = link::needed(&build.project, 0..build.project.artifacts.len())?;
    libraries.sort_unstable();
    deployer.create_libraries(&libraries)?;

    deployer.run(SetupStep::Nonce { address: sender, nonce: 1 })?;
    let creation = deployer.creation(suite, sender, None)?;
    if !run_unless_skipped(deployer, SetupStep::Create(creation))? {
        return Ok(false);
    }
    deployer.targets.insert(0, (address, suite));
    if !deployer.chain.is_contract(CREATE2_DEPLOYER) {
        deployer.run(SetupStep::Code { address: CREATE2_DEPLOYER, code: CREATE2_DEPLOYER_CODE })?;
        deployer.run(SetupStep::Nonce { address: CREATE2_DEPLOYER, nonce: 1 })?;
    }
    if build.function(suite, SET_UP).is_none() {
        return Ok(true);
    }
    let data = Bytes::copy_from_slice(&keccak256(SET_UP)[..4]);
    run_unless_skipped(deployer, SetupStep::Call { from: caller, to: address, data })
}

fn run_unless_skipped(deployer: &mut Deployer, step: SetupStep) -> Result<bool> {
    match deployer.run_unchecked(step)? {
        Some(outcome) if outcome.skipped().is_some() => Ok(false),
        Some(outcome) if !outcome.succeeded() || outcome.assertion.is_some() => {
            Err(deployer.failure(&outcome))
        }
        _ => Ok(true),
    }
}
