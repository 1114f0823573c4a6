//! Finds the contracts that `medusa init` could test, when none is named.

use std::collections::BTreeSet;
use std::path::Path;

use itertools::Itertools;

use super::roles::{self, Role};
use super::{Build, DEPENDENCY_FOLDERS, foundry};
use crate::config::Settings;

/// The project's own contracts that need no constructor arguments, as indices of artifacts.
#[derive(Debug, Default)]
pub struct Candidates {
    /// Contracts with tests that forge would fuzz.
    pub suites: Vec<usize>,
    /// Contracts with property or optimization tests, except any that another of them extends.
    pub harnesses: Vec<usize>,
    /// Contracts without tests, which can still fail an assertion.
    pub plain: Vec<usize>,
}

impl Candidates {
    /// Classifies the contracts, using the test prefixes of `settings`.
    pub fn new(settings: &Settings, build: &Build) -> Self {
        let (mut candidates, project) = (Self::default(), &build.project);
        let functions = |artifact| build.catalog.of_artifact(artifact).map(|(_, it)| it);
        for contract in build.contracts() {
            let artifact = &project.artifacts[contract];
            let path = Path::new(&project.sources[artifact.source].path);
            let is_foreign = DEPENDENCY_FOLDERS.iter().any(|folder| path.starts_with(folder));
            if is_foreign || artifact.abi.constructor().is_some_and(|it| !it.inputs.is_empty()) {
                continue;
            }
            let has = |signature| build.function(contract, signature).is_some();
            if functions(contract).any(foundry::is_test) {
                candidates.suites.push(contract);
            }
            if has("setUp()") || has("IS_SCRIPT()") {
                continue;
            }
            if functions(contract).any(|it| matches!(roles::of(it, settings), Role::Test(_))) {
                candidates.harnesses.push(contract);
            } else if !has("IS_TEST()") && functions(contract).next().is_some() {
                candidates.plain.push(contract);
            }
        }
        for contracts in [&mut candidates.harnesses, &mut candidates.plain] {
            let signatures = |it| functions(it).map(|it| &it.signature).collect::<BTreeSet<_>>();
            let all = contracts.iter().map(|&it| signatures(it)).collect_vec();
            contracts.retain(|&it| {
                let own = signatures(it);
                !all.iter().any(|other| other.len() > own.len() && other.is_superset(&own))
            });
        }
        candidates
    }
}
