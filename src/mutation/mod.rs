//! Mutation testing: plants bugs in the project's sources, and finds out which the tests catch.
//!
//! In: [`Settings`] and the paths to mutate. Out: a [`Fate`] for each [`Mutant`].
//!
//! `listing` finds the mutants, and `instrument` writes them into the sources behind *switches*,
//! which the chain sets. `batches` has that compiled, mostly in one build. `original` fuzzes the
//! build with every switch off, for a corpus and for the tests that fail anyway. `judge` then replays
//! the entries that reach a mutant, and fuzzes on from them. Work is metered in gas, so a seed
//! repeats the verdicts on any number of workers.

mod batches;
mod instrument;
mod judge;
mod listing;
mod mutant;
mod original;
mod scope;
mod search;
mod subject;

use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rayon::prelude::*;
use tracing::{info, warn};

use self::batches::{Batch, Batches};
use self::judge::Judge;
use self::listing::Listing;
pub use self::mutant::{Fate, Mutant, MutatedFile};
use self::original::Original;
use self::scope::Scope;
use self::subject::Subject;
use crate::compile::Rebuilder;
use crate::config::Settings;

/// The gas that is spent on one mutant that survives, at an effort of 1.
const MUTANT_WORK: f64 = 3e9;

/// What mutation testing found.
pub struct MutationResults {
    pub seed: u64,
    pub files: Vec<MutatedFile>,
    /// By file and position.
    pub mutants: Vec<(Mutant, Fate)>,
    /// The tests that fail without a mutant, and so kill none.
    pub failing_tests: Vec<String>,
}

impl MutationResults {
    /// The killed share of the mutants that are not invalid.
    pub fn score(&self) -> f64 {
        let valid = self.mutants.iter().filter(|it| !matches!(it.1, Fate::Invalid(_)));
        let killed = self.mutants.iter().filter(|it| matches!(it.1, Fate::Killed(_)));
        killed.count() as f64 / valid.count() as f64
    }
}

/// Judges the mutants of the sources under `paths`, or else of the project's own contracts. `effort`
/// scales the search. `progress` is told how many mutants have been judged, and how many there are.
pub fn run(
    settings: &Settings,
    paths: &[PathBuf],
    effort: f64,
    progress: &(dyn Fn(usize, usize) + Sync),
) -> Result<MutationResults> {
    let scope = Scope::new(settings, paths)?;
    let (rebuilder, analyses) = Rebuilder::new(settings, |root, file| scope.has_file(root, file))?;
    let listing = Listing::new(&scope, rebuilder.root(), analyses)?;
    let (total, files) = (listing.mutants.len(), listing.mutants.iter().map(|it| it.file).dedup());
    info!("Compiling {total} mutant(s) of {} file(s)", files.count());

    let pool = rayon::ThreadPoolBuilder::new().num_threads(settings.campaign.workers).build()?;
    let (mut batches, work) = (Batches::new(rebuilder, &listing), (effort * MUTANT_WORK) as u64);
    let first = batches.first()?;
    info!("Fuzzing without mutants");
    let original =
        pool.install(|| Original::explore(settings, &first, listing.sites.len(), work))?;
    let (mut fates, judged) = (vec![None; total], AtomicUsize::new(0));
    let mut subjects = Vec::new();
    let mut next = Some(first);
    while let Some(batch) = next {
        let subject = match subjects.is_empty() {
            true => None,
            false => Some(pool.install(|| Subject::new(settings, &batch, &original))?),
        };
        subjects.push((batch, subject));
        // A test may turn out to fail without mutants, after it has killed some.
        loop {
            let open = subjects.iter().flat_map(|(Batch { mutants, .. }, subject)| {
                let judge = Judge::new(&original, subject.as_ref(), work);
                let open = mutants
                    .iter()
                    .filter(|it| fates[it.0].as_ref().is_none_or(|it| original.voids(it)));
                open.map(move |&(mutant, position)| (judge, mutant, position))
            });
            let open = open.collect_vec();
            if open.is_empty() {
                break;
            }
            judged.fetch_sub(open.iter().filter(|it| fates[it.1].is_some()).count(), Relaxed);
            let verdicts = open.par_iter().with_max_len(1).map(|&(judge, mutant, position)| {
                let fate = judge.fate(position);
                progress(judged.fetch_add(1, Relaxed) + 1 + batches.settled.len(), total);
                (mutant, fate)
            });
            for (mutant, fate) in pool.install(|| verdicts.collect::<Vec<_>>()) {
                fates[mutant] = Some(fate);
            }
        }
        next = batches.next()?;
    }
    batches.warn_of_omissions();
    batches.settled.into_iter().for_each(|(mutant, fate)| fates[mutant] = Some(fate));

    let failing_tests = original.failing_tests()?;
    if !failing_tests.is_empty() {
        warn!(
            "these tests already fail without a mutant, and so kill none: {}",
            failing_tests.join(", ")
        );
    }
    let Listing { files, mutants, .. } = listing;
    let mutants = mutants.into_iter().zip_eq(fates.into_iter().flatten()).collect_vec();
    let results = MutationResults { seed: settings.campaign.seed, files, mutants, failing_tests };
    ensure!(!results.score().is_nan(), "none of the {total} mutant(s) could be compiled and run");
    Ok(results)
}
