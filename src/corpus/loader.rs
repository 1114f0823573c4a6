//! Loads a whole corpus directory and groups its files by harness, for the `corpus` commands.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rayon::prelude::*;

use super::directory::ListedFile;
use super::{CorpusDirectory, SequenceFile, SkipReason, SkippedFile, StoredSequence};
use crate::compile::Declarations;
use crate::config::Settings;
use crate::harness::{self, Build, Extensions, Harness, Plan};
use crate::sequence::{Resolver, Unresolved};

/// A compiled project, against which corpus directories are resolved.
pub struct CorpusLoader {
    has_suites: bool,
    /// Whether all tests of the compiled suites are selected.
    is_unfiltered: bool,
    build: Arc<Build>,
    declarations: Declarations,
    plans: Vec<Plan>,
    /// The harness of each plan that has files, by the plan's index. `None` for a skipped suite.
    deployed: BTreeMap<usize, Option<Arc<Harness>>>,
}

/// The files of a directory, resolved against the current contracts.
#[derive(Default)]
pub struct Inventory {
    /// The sequences that resolve, each with one harness.
    pub corpora: Vec<HarnessCorpus>,
    pub unusable: Vec<Unusable>,
}

/// The sequences of one harness.
pub struct HarnessCorpus {
    pub harness: Arc<Harness>,
    /// Each sequence, and whether it is this harness's own: neither imported nor another
    /// campaign's.
    pub entries: Vec<(StoredSequence, bool)>,
}

/// A file that gives no sequence.
pub struct Unusable {
    pub path: PathBuf,
    pub cause: String,
    /// Whether the file can be removed: it is in our format, and no other config or release could
    /// use it.
    pub is_stale: bool,
}

impl CorpusLoader {
    /// Compiles the project.
    pub fn new(settings: &Settings) -> Result<Self> {
        let build = Build::compile(settings)?;
        Ok(Self {
            has_suites: settings.rules().has_suites,
            is_unfiltered: settings.tests.filter.admits_all(),
            plans: harness::plan(settings, &build)?,
            build,
            declarations: Declarations::new(settings),
            deployed: BTreeMap::new(),
        })
    }

    /// Reads `directory`, and changes nothing. A harness that cannot be deployed is an error.
    pub fn inventory(&mut self, directory: &Path) -> Result<Inventory> {
        ensure!(directory.is_dir(), "there is no corpus directory {}", directory.display());
        let (listed, unlisted) = CorpusDirectory::new(directory).files();
        let mut inventory = Inventory::default();
        for SkippedFile { path, cause, .. } in unlisted {
            inventory.unusable.push(Unusable { path, cause: cause.cause(), is_stale: false });
        }
        let files: Vec<_> = listed.par_iter().map(|it| SequenceFile::read(&it.path)).collect();
        for name in files.iter().flatten().map(SequenceFile::harness).unique() {
            self.deploy(name)?;
        }
        let harnesses = self.deployed.iter().filter_map(|(&plan, it)| Some((plan, it.as_ref()?)));
        let resolvers: BTreeMap<_, _> = harnesses.map(|(plan, it)| (plan, it.resolver())).collect();

        let mut corpora = BTreeMap::<usize, Vec<_>>::new();
        for (listed, file) in listed.into_iter().zip(files) {
            let placed = match file {
                Ok(file) => (self.assign(&listed, &file, &resolvers))
                    .map_err(|(cause, is_stale)| (cause, is_stale && !file.is_written())),
                Err(skip) => Err((skip.cause(), matches!(skip, SkipReason::Malformed(_)))),
            };
            match placed {
                Ok((plan, entry)) => corpora.entry(plan).or_default().push(entry),
                Err((cause, is_stale)) => {
                    let is_stale = is_stale && !listed.imported;
                    inventory.unusable.push(Unusable { path: listed.path, cause, is_stale });
                }
            }
        }
        inventory.corpora.extend(corpora.into_iter().filter_map(|(plan, entries)| {
            Some(HarnessCorpus { harness: self.deployed[&plan].clone()?, entries })
        }));
        Ok(inventory)
    }

    /// The plans that accept a file naming the harness `name`. The plan of that name comes first.
    fn accepting_plans(&self, name: Option<&str>) -> Vec<usize> {
        let accepting_plans = self.plans.iter().positions(|plan| plan.accepts_saved(name));
        accepting_plans.sorted_by_key(|&plan| Some(self.plans[plan].name()) != name).collect()
    }

    fn deploy(&mut self, name: Option<&str>) -> Result<()> {
        for plan in self.accepting_plans(name) {
            if let Entry::Vacant(slot) = self.deployed.entry(plan) {
                let harness =
                    self.plans[plan].deploy(&Default::default(), None, &Extensions::default())?;
                slot.insert(harness.map(Arc::new));
            }
        }
        Ok(())
    }

    /// The first plan in which `file` resolves. The error has the cause, and whether the file is
    /// stale.
    fn assign(
        &self,
        listed: &ListedFile,
        file: &SequenceFile,
        resolvers: &BTreeMap<usize, Resolver>,
    ) -> Result<(usize, (StoredSequence, bool)), (String, bool)> {
        // Only Foundry campaigns name their harness, and dialects may share a directory.
        let is_of_dialect = self.has_suites == file.harness().is_some();
        let accepting_plans = self.accepting_plans(file.harness());
        let is_compiled = |name| !self.is_declared_elsewhere(Plan::suite_of(name));
        let mut is_stale = accepting_plans.is_empty()
            && self.is_unfiltered
            && file.harness().is_some_and(is_compiled);
        let mut cause =
            format!("its suite or test is {}", if is_stale { "gone" } else { "not selected" });
        for plan in accepting_plans {
            let Some(resolver) = resolvers.get(&plan) else {
                return Err(("its suite is skipped".to_owned(), false));
            };
            match listed.resolve(file, resolver) {
                Ok(stored) => {
                    let is_named = file.harness().is_none_or(|it| it == self.plans[plan].name());
                    let is_own =
                        is_of_dialect && is_named && !listed.imported && !file.is_written();
                    return Ok((plan, (stored, is_own)));
                }
                Err(skip) => (cause, is_stale) = (skip.cause(), self.is_stale(&skip)),
            }
        }
        Err((cause, is_stale && is_of_dialect))
    }

    /// Whether a file that is skipped for `cause` would be skipped with any other target contracts
    /// too.
    fn is_stale(&self, cause: &SkipReason) -> bool {
        match cause {
            // A Foundry file names its suite, which has one set-up.
            _ if self.has_suites => true,
            SkipReason::Unresolved(Unresolved::Contract(name)) => !self.is_declared_elsewhere(name),
            SkipReason::Unresolved(Unresolved::Function(name, signature)) => {
                let mut functions = self.build.catalog.all().map(|(_, function)| function);
                !functions.any(|it| (&it.contract, &it.signature) == (name, signature))
                    && !self.is_declared_elsewhere(name)
            }
            SkipReason::Unresolved(Unresolved::Calldata(_)) => true,
            _ => false,
        }
    }

    fn is_declared_elsewhere(&self, contract: &str) -> bool {
        self.declarations.has_uncompiled(contract, &self.build.project)
    }
}
