//! Compiles the mutants in as few builds as solc allows.
//!
//! The first build has all that a switch fits. A mutant that solc rejects is invalid. One whose
//! switch solc rejects, as for a stack that grows too deep, gets a build of its own.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;
use tracing::{debug, info, warn};

use super::Fate;
use super::instrument::{self, Blame, Instrumented};
use super::listing::Listing;
use super::mutant::Host;
use crate::chain::SwitchPosition;
use crate::compile::{self, CompileError, Rebuilder};
use crate::harness::Build;

/// The most builds after the first.
const MAX_EXTRA_BUILDS: usize = 8;
/// solc reports one error of code generation at a time. After this many in one file, the file's
/// switches are given up.
const MAX_ERRORS_OF_A_FILE: usize = 6;

/// A build, and the mutants in it. One without a position is the only one, and is always on.
pub(super) struct Batch {
    pub build: Arc<Build>,
    pub mutants: Vec<(usize, Option<SwitchPosition>)>,
}

pub(super) struct Batches<'a> {
    rebuilder: Rebuilder,
    listing: &'a Listing,
    /// The sets of mutants that are to be built with switches.
    sets: VecDeque<BTreeSet<usize>>,
    /// The mutants that need a build of their own.
    loners: BTreeSet<usize>,
    extra_builds: usize,
    /// By file: how often generating code failed there.
    errors: BTreeMap<usize, usize>,
    /// The mutants that no build will have.
    pub settled: Vec<(usize, Fate)>,
    /// Those of them that were left out for want of builds.
    omitted: Vec<usize>,
}

impl<'a> Batches<'a> {
    pub fn new(rebuilder: Rebuilder, listing: &'a Listing) -> Self {
        let (mut switched, mut loners, mut settled) =
            (BTreeSet::new(), BTreeSet::new(), Vec::new());
        for site in &listing.sites {
            match site.host {
                Host::Unbuilt => {
                    settled.extend(site.mutants.iter().map(|&it| (it, Fate::Unreached)))
                }
                Host::None => loners.extend(&site.mutants),
                _ => switched.extend(&site.mutants),
            }
        }
        let (sets, (extra_builds, errors, omitted)) = ([switched].into(), Default::default());
        Self { rebuilder, listing, sets, loners, extra_builds, errors, settled, omitted }
    }

    /// A build that is the project itself while its switches are off.
    pub fn first(&mut self) -> Result<Batch> {
        let set = self.sets.pop_front().unwrap_or_default();
        self.switched(set)?.or_else(|_| {
            let errors = |errors: Vec<_>| compile::failure(&errors);
            self.switched(BTreeSet::new())?
                .map_err(errors)
                .context("solc cannot build the project as it is")
        })
    }

    /// The next of the further builds.
    pub fn next(&mut self) -> Result<Option<Batch>> {
        while self.extra_builds < MAX_EXTRA_BUILDS
            && !(self.sets.is_empty() && self.loners.is_empty())
        {
            self.extra_builds += 1;
            info!("Compiling again, for mutants that did not fit");
            let batch = match self.sets.pop_front() {
                Some(set) => self.switched(set)?.ok(),
                None => self.loner()?,
            };
            if batch.is_some() {
                return Ok(batch);
            }
        }
        self.omitted.extend(self.sets.drain(..).flatten().chain(std::mem::take(&mut self.loners)));
        let reason =
            format!("it needs a build of its own, and at most {MAX_EXTRA_BUILDS} are made");
        self.settled.extend(self.omitted.iter().map(|&it| (it, Fate::Invalid(reason.clone()))));
        Ok(None)
    }

    pub fn warn_of_omissions(&self) {
        let files = self.omitted.iter().counts_by(|&it| self.listing.mutants[it].file);
        for (file, count) in files.into_iter().sorted() {
            let path = &self.listing.files[file].report_path;
            warn!(
                "{path} cannot be instrumented in full: {count} mutant(s) would each need a build, and count as invalid"
            );
        }
    }

    fn loner(&mut self) -> Result<Option<Batch>> {
        let Some(mutant) = self.loners.pop_first() else { return Ok(None) };
        let (path, text) = (
            &self.listing.files[self.listing.mutants[mutant].file].path,
            instrument::alone(self.listing, mutant),
        );
        Ok(match self.rebuilder.build(&[(&**path, &*text)].into())? {
            Ok(project) => {
                Some(Batch { build: Arc::new(Build::new(project)), mutants: vec![(mutant, None)] })
            }
            Err(errors) => {
                self.reject(mutant, &errors[0]);
                None
            }
        })
    }

    fn reject(&mut self, mutant: usize, error: &CompileError) {
        self.settled
            .push((mutant, Fate::Invalid(format!("it does not compile: {}", error.message))));
    }

    /// Builds as many of `set` as compile together. If solc fails without naming a place that is
    /// a switch's fault, the set is halved for later builds.
    fn switched(&mut self, mut set: BTreeSet<usize>) -> Result<Result<Batch, Vec<CompileError>>> {
        let listing = self.listing;
        loop {
            let files = instrument::switched(listing, &set);
            let texts = files.iter().map(|(&file, it)| (&*listing.files[file].path, &*it.text));
            let errors = match self.rebuilder.build(&texts.collect())? {
                Ok(project) => {
                    let positions = listing.sites.iter().enumerate().flat_map(|(switch, site)| {
                        (1..)
                            .zip(&site.mutants)
                            .map(move |(value, &it)| (it, Some(SwitchPosition { switch, value })))
                    });
                    let mutants = positions.filter(|it| set.contains(&it.0)).collect();
                    return Ok(Ok(Batch { build: Arc::new(Build::new(project)), mutants }));
                }
                Err(errors) => errors,
            };
            debug!("{}", compile::failure(&errors));
            let count = set.len();
            // A wrong variant makes the expression around it wrong too, so variants are taken out first.
            for only_variants in [true, false] {
                if set.len() == count {
                    errors
                        .iter()
                        .for_each(|error| self.take_out(&mut set, &files, error, only_variants));
                }
            }
            if set.len() == count {
                let middle = set.iter().nth(count / 2).copied().unwrap_or_default();
                let upper = set.split_off(&middle);
                for half in [set, upper] {
                    if half.len() > 1 {
                        self.sets.push_back(half)
                    } else {
                        self.loners.extend(half)
                    }
                }
                return Ok(Err(errors));
            }
        }
    }

    /// Removes the mutants from `set` that `error` is blamed on.
    fn take_out(
        &mut self,
        set: &mut BTreeSet<usize>,
        files: &BTreeMap<usize, Instrumented>,
        error: &CompileError,
        only_variants: bool,
    ) {
        let listing = self.listing;
        let Some((path, offset)) = &error.place else { return };
        let Some((&file, source)) = files.iter().find(|it| listing.files[*it.0].path == *path)
        else {
            return;
        };
        let mut blamed = match source.blame(*offset) {
            Some(Blame::Mutant(mutant)) if error.is_in_source => {
                if set.remove(&mutant) {
                    self.reject(mutant, error);
                }
                return;
            }
            _ if only_variants => return,
            Some(Blame::Mutant(mutant)) => vec![mutant],
            Some(Blame::Site(site)) => listing.sites[site].mutants.clone(),
            Some(Blame::Function(site)) => {
                let function = &listing.sites[site].function;
                let sites =
                    listing.sites.iter().filter(|it| it.file == file && it.function == *function);
                sites.flat_map(|it| &it.mutants).copied().collect()
            }
            None => return,
        };
        let errors = self.errors.entry(file).or_default();
        *errors += usize::from(!error.is_in_source);
        if *errors >= MAX_ERRORS_OF_A_FILE {
            blamed.extend(listing.mutants.iter().positions(|it| it.file == file));
        }
        self.loners.extend(blamed.into_iter().filter(|it| set.remove(it)));
    }
}
