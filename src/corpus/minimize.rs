//! Runs stored sequences to see what each reaches, and which of them add nothing.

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
    /// The sides of branches that they take.
    pub branches: usize,
    /// By name: each function that is fuzzed or called, with its calls and how many did not succeed.
    pub functions: BTreeMap<String, (u64, u64)>,
    /// Files in `sequences/` that can all go, since the rest of that folder reaches as much.
    pub redundant: Vec<PathBuf>,
}

/// Something that pruning must not lose.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Achievement {
    /// `bucket` classes the count, in a call that succeeded.
    Edge {
        edge: u32,
        reverted: bool,
        bucket: u8,
    },
    Failure(TestId, FailureSignature),
    Best(TestId, I256),
}

/// What one sequence reaches.
#[derive(Default)]
struct Reached {
    achievements: HashSet<Achievement>,
    best: HashMap<TestId, I256>,
    /// Some call was not made, so other settings may reach more.
    skipped_calls: bool,
}

impl HarnessCorpus {
    /// Runs every sequence.
    pub fn analyze(&self) -> Result<CorpusAnalysis> {
        let mut executor =
            ExecutorFactory::new(self.harness.clone(), &[]).start(&Default::default())?;
        // A memo or a skipped test takes no edges.
        executor.chain().set_shortcuts(false);
        let catalog = &self.harness.build.catalog;
        let fuzzed = self.harness.callables.iter().map(|it| catalog[it.function].full_name());
        let mut functions = fuzzed.map(|name| (name, (0, 0))).collect();

        let (mut edges, mut cover) = (HashSet::new(), SetCover::default());
        for (entry, is_own) in self.entries.iter().sorted_by_key(|(it, _)| it.steps.len()) {
            let reached = Reached::by(&entry.steps, &mut executor, &mut functions)?;
            edges.extend(reached.achievements.iter().filter_map(|achievement| match achievement {
                Achievement::Edge { edge, .. } => Some(*edge),
                _ => None,
            }));
            if *is_own && !reached.skipped_calls && entry.kind == SequenceKind::Sequence {
                cover.offer(entry.path.clone(), reached.achievements);
            }
        }
        Ok(CorpusAnalysis { branches: edges.len(), redundant: cover.spare(), functions })
    }
}

impl Reached {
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
        reached
            .achievements
            .extend(reached.best.drain().map(|(test, value)| Achievement::Best(test, value)));
        Ok(reached)
    }

    fn collect(&mut self, executor: &mut Executor, reverted: bool) {
        let probes = executor.chain().probes();
        self.achievements.extend(probes.edges().map(|(edge, count)| Achievement::Edge {
            edge,
            reverted,
            bucket: if reverted { 0 } else { bucket(count) },
        }));
        probes.clear();
        for finding in executor.findings() {
            match finding {
                Finding::Failure(it) => {
                    self.achievements.extend([Achievement::Failure(it.test, it.signature)])
                }
                Finding::Value { test, value } => {
                    let best = self.best.entry(test).or_insert(value);
                    *best = value.max(*best);
                }
            }
        }
    }
}

/// Files, offered in order of preference, of which enough are kept to have every achievement.
#[derive(Default)]
struct SetCover {
    /// How many of the kept files have each achievement.
    holders: HashMap<Achievement, u32>,
    kept: Vec<(PathBuf, HashSet<Achievement>)>,
    dropped: Vec<PathBuf>,
}

impl SetCover {
    fn offer(&mut self, path: PathBuf, achievements: HashSet<Achievement>) {
        if achievements.iter().all(|achievement| self.holders.contains_key(achievement)) {
            return self.dropped.push(path);
        }
        achievements
            .iter()
            .for_each(|achievement| *self.holders.entry(*achievement).or_default() += 1);
        self.kept.push((path, achievements));
    }

    /// The files that can go together. Each of the others is then the only one with some achievement.
    fn spare(mut self) -> Vec<PathBuf> {
        let values = self.holders.keys().filter_map(|achievement| match *achievement {
            Achievement::Best(test, value) => Some((test, value)),
            _ => None,
        });
        let best = values.into_grouping_map().max();
        for (path, mut achievements) in self.kept.into_iter().rev() {
            achievements
                .retain(|it| !matches!(it, Achievement::Best(test, value) if *value < best[test]));
            if achievements.iter().all(|achievement| self.holders[achievement] > 1) {
                achievements
                    .iter()
                    .for_each(|achievement| *self.holders.entry(*achievement).or_default() -= 1);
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
            let mut cover = SetCover::default();
            for (index, edges) in files.iter().enumerate() {
                let achievements = edges.iter().map(|&edge| Achievement::Edge { edge, reverted: false, bucket: 1 });
                cover.offer(path(index), achievements.collect());
            }
            let spare = cover.spare();
            let kept = (0..files.len()).filter(|&it| !spare.contains(&path(it))).collect_vec();
            let holders = kept.iter().flat_map(|&it| &files[it]).counts();
            prop_assert!(files.iter().flatten().all(|edge| holders.contains_key(edge)));
            prop_assert!(kept.iter().all(|&it| files[it].iter().any(|edge| holders[edge] == 1)));
        }
    }
}
