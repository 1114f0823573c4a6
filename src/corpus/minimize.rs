//! Corpus minimization: runs stored sequences to measure their coverage and find the redundant
//! ones.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use alloy_primitives::I256;
use anyhow::Result;
use itertools::Itertools;

use super::{HarnessCorpus, SequenceKind};
use crate::executor::{Executor, ExecutorFactory};
use crate::feedback::bucket;
use crate::harness::TestId;
use crate::providers::{FailureSignature, Finding, SequenceEnd};
use crate::sequence::Step;

/// What the sequences of one harness reach.
#[derive(Default)]
pub struct CorpusAnalysis {
    /// How many sides of branches the sequences take.
    pub branches: usize,
    /// By name, for each function that is fuzzed or called: its calls, and its failed calls.
    pub functions: BTreeMap<String, (u64, u64)>,
    /// Files in `sequences/` that can all be removed together without losing a feature.
    pub redundant: Vec<PathBuf>,
}

/// A feature of a sequence that pruning must not lose.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum PruneFeature {
    /// `bucket` is the hit count's bucket, or 0 in a reverted call.
    Edge {
        edge: u32,
        reverted: bool,
        bucket: u8,
    },
    Failure(TestId, FailureSignature),
    Best(TestId, I256),
}

#[derive(Default)]
struct SequenceFeatures {
    features: HashSet<PruneFeature>,
    best: HashMap<TestId, I256>,
    /// Whether the settings excluded a call, in which case other settings may reach more.
    skipped_calls: bool,
}

impl HarnessCorpus {
    /// Runs every sequence.
    pub fn analyze(&self) -> Result<CorpusAnalysis> {
        let mut executor =
            ExecutorFactory::new(self.harness.clone(), &[]).start(&Default::default())?;
        // A cached call or a skipped test evaluation would record no edges.
        executor.chain().set_shortcuts(false);
        let catalog = &self.harness.build.catalog;
        let fuzzed = self.harness.callables.iter().map(|it| catalog[it.function].full_name());
        let mut functions = fuzzed.map(|name| (name, (0, 0))).collect();

        let (mut edges, mut cover) = (HashSet::new(), SetCover::default());
        for (entry, is_own) in self.entries.iter().sorted_by_key(|(it, _)| it.steps.len()) {
            let reached = SequenceFeatures::by(&entry.steps, &mut executor, &mut functions)?;
            edges.extend(reached.features.iter().filter_map(|feature| match feature {
                PruneFeature::Edge { edge, .. } => Some(*edge),
                _ => None,
            }));
            if *is_own && !reached.skipped_calls && entry.kind == SequenceKind::Sequence {
                cover.offer(entry.path.clone(), reached.features);
            }
        }
        Ok(CorpusAnalysis { branches: edges.len(), redundant: cover.redundant(), functions })
    }
}

impl SequenceFeatures {
    /// Runs `steps`, and counts their calls and reverts in `functions`.
    fn by(
        steps: &[Step],
        executor: &mut Executor,
        functions: &mut BTreeMap<String, (u64, u64)>,
    ) -> Result<Self> {
        let mut reached = Self::default();
        executor.reset();
        executor.check_all()?;
        reached.collect(executor, false);
        executor.run(steps, |executor, index, execution| {
            let succeeded = execution.outcome.as_ref().is_some_and(|it| it.succeeded());
            reached.collect(executor, !succeeded);
            if let Step::Call(call) = &steps[index] {
                reached.skipped_calls |= execution.outcome.is_none();
                let name = executor.harness().build.catalog[call.function].full_name();
                let (calls, reverts) = functions.entry(name).or_default();
                (*calls, *reverts) = (*calls + 1, *reverts + u64::from(!succeeded));
            }
            if execution.changed || !steps[index].delay().is_zero() {
                executor.check_all()?;
                reached.collect(executor, false);
            }
            Ok(())
        })?;
        executor.finish(SequenceEnd::FullRun)?;
        reached.collect(executor, false);
        let best = reached.best.drain().map(|(test, value)| PruneFeature::Best(test, value));
        reached.features.extend(best);
        Ok(reached)
    }

    fn collect(&mut self, executor: &mut Executor, reverted: bool) {
        let observers = executor.chain().observers();
        self.features.extend(observers.edges().map(|(edge, count)| PruneFeature::Edge {
            edge,
            reverted,
            bucket: if reverted { 0 } else { bucket(count) },
        }));
        observers.clear();
        for finding in executor.findings() {
            match finding {
                Finding::Failure(it) => {
                    self.features.insert(PruneFeature::Failure(it.test, it.signature));
                }
                Finding::Value { test, value } => {
                    let best = self.best.entry(test).or_insert(value);
                    *best = value.max(*best);
                }
            }
        }
    }
}

/// A greedy set cover of the features, over files that are offered in order of preference.
#[derive(Default)]
struct SetCover {
    /// How many of the kept files have each feature.
    holders: HashMap<PruneFeature, u32>,
    kept: Vec<(PathBuf, HashSet<PruneFeature>)>,
    dropped: Vec<PathBuf>,
}

impl SetCover {
    fn offer(&mut self, path: PathBuf, features: HashSet<PruneFeature>) {
        if features.iter().all(|feature| self.holders.contains_key(feature)) {
            return self.dropped.push(path);
        }
        features.iter().for_each(|feature| *self.holders.entry(*feature).or_default() += 1);
        self.kept.push((path, features));
    }

    /// The files that can be removed together. Each other file then has a feature of its own.
    fn redundant(mut self) -> Vec<PathBuf> {
        let values = self.holders.keys().filter_map(|feature| match *feature {
            PruneFeature::Best(test, value) => Some((test, value)),
            _ => None,
        });
        let best = values.into_grouping_map().max();
        for (path, mut features) in self.kept.into_iter().rev() {
            features
                .retain(|it| !matches!(it, PruneFeature::Best(test, value) if *value < best[test]));
            if features.iter().all(|feature| self.holders[feature] > 1) {
                features.iter().for_each(|feature| *self.holders.entry(*feature).or_default() -= 1);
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

    use super::*;

    proptest! {
        #[test]
        fn the_kept_files_cover_every_feature_and_none_is_redundant(
            files in prop::collection::vec(prop::collection::hash_set(0..12u32, 0..5), 0..12),
        ) {
            let path = |index: usize| PathBuf::from(index.to_string());
            let mut cover = SetCover::default();
            for (index, edges) in files.iter().enumerate() {
                let features = edges.iter().map(|&edge| PruneFeature::Edge { edge, reverted: false, bucket: 1 });
                cover.offer(path(index), features.collect());
            }
            let redundant = cover.redundant();
            let kept = (0..files.len()).filter(|&it| !redundant.contains(&path(it))).collect_vec();
            let holders = kept.iter().flat_map(|&it| &files[it]).counts();
            prop_assert!(files.iter().flatten().all(|edge| holders.contains_key(edge)));
            prop_assert!(kept.iter().all(|&it| files[it].iter().any(|edge| holders[edge] == 1)));
        }
    }
}
