//! Runs stored sequences to see what each reaches, and which of them add nothing.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use alloy_primitives::I256;
use anyhow::Result;
use itertools::Itertools;

use super::edges::bucket;
use super::{Kind, Shelf, Stored};
use crate::harness::TestId;
use crate::providers::{End, Finding, Runner, Way};
use crate::sequence::Step;

/// What the sequences of one harness reach.
#[derive(Default)]
pub struct Reach {
    /// The sides of branches that they take.
    pub branches: usize,
    /// By name: each function that is fuzzed or called, with its calls and how many did not succeed.
    pub functions: BTreeMap<String, (u64, u64)>,
    /// Files in `sequences/` that can all go, since the rest of that folder reaches as much.
    pub redundant: Vec<PathBuf>,
}

/// Something that pruning must not lose.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Merit {
    /// `bucket` classes the count, in a call that succeeded.
    Edge {
        edge: u32,
        reverted: bool,
        bucket: u8,
    },
    Failure(TestId, Way),
    Best(TestId, I256),
}

struct Tour {
    runner: Runner,
    reach: Reach,
    best: HashMap<TestId, I256>,
}

impl Shelf {
    /// Runs every sequence.
    pub fn reach(&self) -> Result<Reach> {
        let mut runner = Runner::new(self.harness.clone(), Arc::default(), &[])?;
        // A memo or a skipped test takes no edges.
        runner.chain().set_shortcuts(false);
        let mut tour = Tour { runner, reach: Reach::default(), best: HashMap::new() };
        let catalog = &self.harness.build.catalog;
        let fuzzed = self.harness.callables.iter().map(|it| catalog[it.function].full_name());
        tour.reach.functions.extend(fuzzed.map(|name| (name, (0, 0))));

        let (mut edges, mut cover) = (HashSet::new(), Cover::default());
        for (entry, is_own) in self.entries.iter().sorted_by_key(|(it, _)| it.steps.len()) {
            let (merits, is_whole) = tour.run(entry)?;
            edges.extend(merits.iter().filter_map(|merit| match merit {
                Merit::Edge { edge, .. } => Some(*edge),
                _ => None,
            }));
            // Other settings may make the calls that these leave out.
            if *is_own && is_whole && entry.kind == Kind::Sequence {
                cover.offer(entry.path.clone(), merits);
            }
        }
        Ok(Reach { branches: edges.len(), redundant: cover.spare(), ..tour.reach })
    }
}

impl Tour {
    /// What a sequence reaches, and whether each of its calls was made.
    fn run(&mut self, entry: &Stored) -> Result<(HashSet<Merit>, bool)> {
        let (mut merits, mut is_whole) = (HashSet::new(), true);
        self.runner.reset();
        self.runner.standing()?;
        self.absorb(false, &mut merits);
        for step in &entry.steps {
            let executed = self.runner.execute(step)?;
            let succeeded = executed.outcome.as_ref().is_some_and(|it| it.succeeded());
            self.absorb(!succeeded, &mut merits);
            if let Step::Call(call) = step {
                is_whole &= executed.outcome.is_some();
                let name = self.runner.harness().build.catalog[call.function].full_name();
                let (calls, reverts) = self.reach.functions.entry(name).or_default();
                (*calls, *reverts) = (*calls + 1, *reverts + u64::from(!succeeded));
            }
            if executed.changed || !step.delay().is_zero() {
                self.runner.standing()?;
                self.absorb(false, &mut merits);
            }
        }
        self.runner.finish(End::FullRun)?;
        self.absorb(false, &mut merits);
        merits.extend(self.best.drain().map(|(test, value)| Merit::Best(test, value)));
        Ok((merits, is_whole))
    }

    fn absorb(&mut self, reverted: bool, merits: &mut HashSet<Merit>) {
        let probes = self.runner.chain().probes();
        merits.extend(probes.edges().map(|(edge, count)| Merit::Edge {
            edge,
            reverted,
            bucket: if reverted { 0 } else { bucket(count) },
        }));
        probes.clear();
        for finding in self.runner.findings() {
            match finding {
                Finding::Failure(it) => merits.extend([Merit::Failure(it.test, it.way)]),
                Finding::Value { test, value } => {
                    let best = self.best.entry(test).or_insert(value);
                    *best = value.max(*best);
                }
            }
        }
    }
}

/// Files, offered in order of preference, of which enough are kept to have every merit.
#[derive(Default)]
struct Cover {
    /// How many of the kept files have each merit.
    holders: HashMap<Merit, u32>,
    kept: Vec<(PathBuf, HashSet<Merit>)>,
    dropped: Vec<PathBuf>,
}

impl Cover {
    fn offer(&mut self, path: PathBuf, merits: HashSet<Merit>) {
        if merits.iter().all(|merit| self.holders.contains_key(merit)) {
            return self.dropped.push(path);
        }
        merits.iter().for_each(|merit| *self.holders.entry(*merit).or_default() += 1);
        self.kept.push((path, merits));
    }

    /// The files that can go together. Each of the others is then the only one with some merit.
    fn spare(mut self) -> Vec<PathBuf> {
        let values = self.holders.keys().filter_map(|merit| match *merit {
            Merit::Best(test, value) => Some((test, value)),
            _ => None,
        });
        let best = values.into_grouping_map().max();
        for (path, mut merits) in self.kept.into_iter().rev() {
            merits.retain(|it| !matches!(it, Merit::Best(test, value) if *value < best[test]));
            if merits.iter().all(|merit| self.holders[merit] > 1) {
                merits.iter().for_each(|merit| *self.holders.entry(*merit).or_default() -= 1);
                self.dropped.push(path);
            }
        }
        self.dropped.sort_unstable();
        self.dropped
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn what_stays_has_every_merit_and_nothing_to_spare(
            files in prop::collection::vec(prop::collection::hash_set(0..12u32, 0..5), 0..12),
        ) {
            let path = |index: usize| PathBuf::from(index.to_string());
            let mut cover = Cover::default();
            for (index, edges) in files.iter().enumerate() {
                let merits = edges.iter().map(|&edge| Merit::Edge { edge, reverted: false, bucket: 1 });
                cover.offer(path(index), merits.collect());
            }
            let spare = cover.spare();
            let kept = (0..files.len()).filter(|&it| !spare.contains(&path(it))).collect_vec();
            let holders = kept.iter().flat_map(|&it| &files[it]).counts();
            prop_assert!(files.iter().flatten().all(|edge| holders.contains_key(edge)));
            prop_assert!(kept.iter().all(|&it| files[it].iter().any(|edge| holders[edge] == 1)));
        }
    }
}
