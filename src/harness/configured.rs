//! Deploys the contracts that a Medusa or Echidna config lists.

use std::collections::BTreeMap;

use alloy_primitives::{Address, Bytes, U256, keccak256};
use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use tracing::{info, warn};

use super::roles::{self, Role};
use super::{Build, Creation, Deployer, SetupStep, arguments, genesis, link};
use crate::compile::narrow;
use crate::config::{PredeployCode, Settings, Target};

/// Echidna appends this many zero bytes to a predeploy's init code, which decode as any arguments.
const ZERO_ARGUMENTS: usize = 320;

/// Each contract under test, with its artifact.
pub(super) fn targets(settings: &Settings, build: &Build) -> Result<Vec<(usize, Target)>> {
    let deploy = &settings.deploy;
    let targets = match (&deploy.targets[..], &deploy.genesis_contracts[..]) {
        ([], []) => vec![Target::default()],
        ([], mapped) => mapped.iter().map(|(_, name)| name).unique().map(Target::named).collect(),
        (listed, _) => listed.to_vec(),
    };
    let key = settings.rules().keys.targets;
    let resolve = |target: Target| match &target.name {
        Some(name) => Ok((build.project.find(name).context(key)?, target)),
        None => Ok((only_candidate(settings, build)?, target)),
    };
    targets.into_iter().map(resolve).collect()
}

/// The contract to test when none is named.
fn only_candidate(settings: &Settings, build: &Build) -> Result<usize> {
    let project = &build.project;
    let in_target_file = |artifact: usize| {
        let path = &project.sources[project.artifacts[artifact].source].path;
        settings.compile.target.ends_with(path)
    };
    let has_tests = |artifact: usize| {
        (build.catalog.of_artifact(artifact))
            .any(|(_, function)| matches!(roles::of(function, settings), Role::Test(_)))
    };
    let mut candidates = build.contracts();
    narrow(&mut candidates, in_target_file);
    narrow(&mut candidates, has_tests);
    let names = || candidates.iter().map(|&it| &project.artifacts[it].name).join(", ");
    match candidates[..] {
        [] => bail!("the target has no contract that can be deployed; name another file or folder"),
        [_] => info!("Testing {}", names()),
        [_, ..] if settings.rules().picks_first_contract => {
            warn!("Testing the first of {}; choose another with --contract", names());
        }
        _ => bail!(
            "several contracts could be tested ({}); name some with --target-contracts or targetContracts",
            names()
        ),
    }
    Ok(candidates[0])
}

/// Loads the genesis state and funds the accounts.
pub(super) fn prepare(deployer: &mut Deployer) -> Result<()> {
    let Settings { deploy, calls, .. } = deployer.settings.clone();
    for step in deploy.genesis_file.as_deref().map_or(Ok(Vec::new()), genesis::load)? {
        deployer.run(step)?;
    }
    for (address, name) in &deploy.genesis_contracts {
        let artifact = deployer.build.project.find(name);
        artifact
            .and_then(|it| deployer.register(*address, it))
            .context("genesisContractMappings")?;
    }
    for &address in calls.senders.iter().chain([&deploy.deployer]).unique() {
        deployer.run(SetupStep::Balance { address, wei: deploy.account_balance })?;
    }
    Ok(())
}

/// Deploys the predeploys, then the targets.
pub(super) fn deploy(deployer: &mut Deployer, targets: &[(usize, Target)]) -> Result<()> {
    let (settings, build) = (deployer.settings.clone(), deployer.build.clone());
    let mapped = deployer.direct.clone();
    let key = settings.rules().keys.predeploys;
    let mut predeploys = BTreeMap::new();
    for predeploy in &settings.deploy.predeploys {
        if let Some(name) = predeploy.contract() {
            predeploys.insert(predeploy.address, build.project.find(name).context(key)?);
        }
    }
    place_libraries(deployer, targets, &predeploys)?;

    for predeploy in &settings.deploy.predeploys {
        let address = predeploy.address;
        if let PredeployCode::InitCode(code) = &predeploy.code {
            deployer.send(Creation {
                from: settings.deploy.deployer,
                address,
                fixed: true,
                code: code.clone(),
                arguments: vec![0; ZERO_ARGUMENTS].into(),
                ..Creation::default()
            })?;
            continue;
        }
        let arguments = match settings.rules().has_constructor_args {
            true => constructor_arguments(deployer, predeploys[&address])?,
            false => vec![0; ZERO_ARGUMENTS].into(),
        };
        deployer.create(predeploys[&address], Some(address), arguments, U256::ZERO)?;
    }

    for &(artifact, ref target) in targets {
        let existing = mapped.iter().filter(|(_, it)| *it == artifact).collect_vec();
        if !existing.is_empty() {
            deployer.targets.extend(existing);
            continue;
        }
        let arguments = constructor_arguments(deployer, artifact)?;
        let address = deployer.create(artifact, target.address, arguments, target.balance)?;
        deployer.targets.push((address, artifact));
        set_up(deployer, address, artifact)?;
    }
    Ok(())
}

/// Links each library to the address that the config gives it, and deploys a needed library there
/// unless a predeploy, a target or the genesis state occupies that address.
fn place_libraries(
    deployer: &mut Deployer,
    targets: &[(usize, Target)],
    predeploys: &BTreeMap<Address, usize>,
) -> Result<()> {
    let (deploy, build) = (deployer.settings.deploy.clone(), deployer.build.clone());
    let project = &build.project;
    let fixed = targets.iter().filter_map(|(artifact, target)| Some((target.address?, *artifact)));
    let fixed = predeploys.clone().into_iter().chain(fixed).collect_vec();
    for (address, library) in deployer.direct.clone().into_iter().chain(fixed.clone()) {
        if project.artifacts[library].is_library {
            deployer.run(SetupStep::Link { library, address })?;
        }
    }
    let pinned = deployer.pin_libraries()?;

    let users = targets.iter().map(|target| target.0).chain(predeploys.values().copied());
    for library in link::needed(project, users)? {
        let Some(&address) = pinned.get(&library) else { continue };
        let is_taken = fixed.iter().any(|it| it.0 == address)
            || deploy.predeploys.iter().any(|it| it.address == address);
        if !is_taken && !deployer.chain.is_contract(address) {
            deployer.create(library, Some(address), Bytes::new(), U256::ZERO)?;
        }
    }
    Ok(())
}

fn constructor_arguments(deployer: &Deployer, artifact: usize) -> Result<Bytes> {
    let project = &deployer.build.project;
    let name = &project.artifacts[artifact].name;
    let Some(constructor) = project.artifacts[artifact].abi.constructor() else {
        return Ok(Bytes::new());
    };
    ensure!(
        constructor.inputs.is_empty() || deployer.settings.rules().has_constructor_args,
        "the constructor of {name} has parameters; test a contract that inherits it and passes them"
    );
    let mut configured = deployer.settings.deploy.constructor_args.iter();
    let given =
        configured.find(|(key, _)| *key == name || project.find(key).ok() == Some(artifact));
    let given = given.map(|(_, given)| given.clone()).unwrap_or_default();
    arguments::encode(&constructor.inputs, &given, &|name| deployer.address_of(name))
        .with_context(|| format!("constructorArgs of {name}"))
}

/// Calls `setUp()` on a forge-std test, as Echidna does.
fn set_up(deployer: &mut Deployer, to: Address, artifact: usize) -> Result<()> {
    let settings = &deployer.settings;
    let has = |signature| deployer.build.function(artifact, signature).is_some();
    let is_test = settings.tests.foundry_names
        || settings.rules().sets_up_forge_std_tests && has("IS_TEST()");
    if is_test && has("setUp()") {
        let data = Bytes::copy_from_slice(&keccak256("setUp()")[..4]);
        deployer.run(SetupStep::Call { from: settings.deploy.deployer, to, data })?;
    }
    Ok(())
}
