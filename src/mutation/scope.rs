//! Which files, contracts and functions are mutated.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::{Itertools, chain};

use crate::config::{Settings, relative};
use crate::harness::Origin;

/// The prefixes of Foundry's tests and hooks.
const FOUNDRY_PREFIXES: [&str; 5] =
    ["test", "invariant", "statefulFuzz", "afterInvariant", "setUp"];

pub(super) struct Scope<'a> {
    pub settings: &'a Settings,
    /// Each path as the user wrote it, and in canonical form.
    pub paths: Vec<(&'a Path, PathBuf)>,
}

impl<'a> Scope<'a> {
    pub fn new(settings: &'a Settings, paths: &'a [PathBuf]) -> Result<Self> {
        let open = |path: &'a PathBuf| {
            let canonical = dunce::canonicalize(path);
            anyhow::Ok((
                &**path,
                canonical.with_context(|| format!("cannot open {}", path.display()))?,
            ))
        };
        Ok(Self { settings, paths: paths.iter().map(open).try_collect()? })
    }

    /// Whether the `file` of the project in `root` is mutated.
    pub fn has_file(&self, root: &Path, file: &str) -> bool {
        match self.paths.is_empty() {
            true => Origin::of(file) == Origin::Own,
            false => self.paths.iter().any(|(_, path)| Self::covers(path, root, file)),
        }
    }

    /// A folder of contracts does not stand for the tests, mocks and dependencies below it.
    pub fn covers(path: &Path, root: &Path, file: &str) -> bool {
        let Ok(absolute) = dunce::canonicalize(root.join(file)) else { return false };
        let origin = match root.starts_with(path) {
            true => Origin::Own,
            false => Origin::of(&relative(&path.join("_"), root)),
        };
        absolute == path
            || absolute.starts_with(path) && (origin != Origin::Own || Origin::of(file) == origin)
    }

    pub fn is_test(&self, function: &str) -> bool {
        let tests = &self.settings.tests;
        let has_foundry_names = tests.foundry_names || self.settings.rules().has_suites;
        let foundry = FOUNDRY_PREFIXES.into_iter().filter(|_| has_foundry_names);
        let own = chain!(
            &tests.property_prefixes,
            &tests.must_revert_prefixes,
            &tests.optimization_prefixes
        );
        let own = own.map(String::as_str).filter(|it| !it.is_empty());
        own.chain(foundry).any(|prefix| function.starts_with(prefix))
    }

    /// Whether the config names the contract as the one to test.
    pub fn is_target(&self, contract: &str) -> bool {
        let mut names = self.settings.deploy.targets.iter().flat_map(|it| &it.name);
        names.any(|name| name.rsplit(':').next() == Some(contract))
    }
}
