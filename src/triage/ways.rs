//! Tells apart the *ways* to one failure: shrunk sequences that need different functions.
//!
//! A rounding loss and a theft may break the same line. Each is a finding of its own, but two
//! sequences that only prepare the same damage through different functions are one.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::iter::successors;

use alloy_primitives::{Address, Selector};
use anyhow::Result;
use itertools::Itertools;

use super::Reproducer;
use crate::chain::{CHEATCODE_ADDRESS, CallKind, CellKind, Location};
use crate::executor::Executor;
use crate::harness::{Harness, Rule, Test, TestId};
use crate::providers::FailureSignature;
use crate::sequence::{Call, FunctionId, Step};

/// The most ways to one failure that are shrunk, repeats included.
const MAX_SHRUNK: usize = 12;
/// The most ways that one test reports, beyond the first to each of its failures.
const MAX_OTHER_WAYS: usize = 4;
/// Past this many waiting sequences, only saved failures are added.
const MAX_WAITING: usize = 16;

/// A function, and whether the attacker calls it in a callback. Re-entry is another way to fail
/// than a plain call of the same function.
pub type Called = (FunctionId, bool);

/// The functions that a sequence calls.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FunctionSet(pub BTreeSet<Called>);

/// The functions that one step calls.
pub fn called_in(call: &Call) -> impl Iterator<Item = Called> {
    call.walk().enumerate().map(|(number, it)| (it.function, number > 0))
}

impl FunctionSet {
    pub fn of<'a>(steps: impl IntoIterator<Item = &'a Step>) -> Self {
        Self(steps.into_iter().filter_map(Step::call).flat_map(called_in).collect())
    }

    pub fn contains(&self, other: &Self) -> bool {
        self.0.is_superset(&other.0)
    }

    /// The functions that another way to fail `test` could do without.
    pub fn dispensable(&self, test: &Test) -> impl Iterator<Item = Called> {
        let judged = test.function.filter(|_| test.judges_calls());
        self.0.iter().copied().filter(move |&(function, _)| Some(function) != judged)
    }
}

/// A failure to which other ways are sought.
pub struct OpenFailure {
    pub test: TestId,
    pub signature: FailureSignature,
    /// The functions of each known way. Another way lacks one function of each.
    pub ways: Vec<FunctionSet>,
    /// The sequence of the first way.
    pub sequence: Vec<Step>,
}

/// What is known of the ways to one test's failures.
#[derive(Clone, Default)]
pub(super) struct Ways {
    shrunk: BTreeMap<FailureSignature, Vec<FunctionSet>>,
    /// How many further ways are reported.
    reported: usize,
    /// Sequences that may be further ways, which shows once the known ways are shrunk.
    pub waiting: Vec<Vec<Step>>,
}

/// Whether a campaign looks for other ways to the failures of a test. Only shrunk sequences tell
/// which functions a failure needs.
pub(super) fn are_sought(harness: &Harness, test: TestId) -> bool {
    let (campaign, rule) = (&harness.settings.campaign, harness.tests[test.0].rule);
    campaign.shrink_limit > 0
        && (!campaign.stop_on_failure || campaign.baseline.is_some())
        && harness.callables.len() > 1
        && !matches!(rule, Rule::HoldsAtEnd | Rule::Maximize | Rule::Custom)
}

impl Ways {
    /// The known ways to a failure, if there may be more and there is room for them.
    pub fn open(&self, test: &Test, signature: FailureSignature) -> Option<&[FunctionSet]> {
        let ways = self.shrunk.get(&signature)?;
        let has_room = ways.len() < MAX_SHRUNK && self.reported < MAX_OTHER_WAYS;
        (has_room && ways.iter().all(|it| it.dispensable(test).next().is_some())).then_some(ways)
    }

    pub fn add(&mut self, signature: FailureSignature, steps: &[Step], is_reported: bool) {
        let ways = self.shrunk.entry(signature).or_default();
        self.reported += usize::from(is_reported && !ways.is_empty());
        ways.push(FunctionSet::of(steps));
    }

    pub fn wait(&mut self, steps: Vec<Step>) {
        let functions = FunctionSet::of(&steps);
        let is_new = self.waiting.iter().all(|it| !functions.contains(&FunctionSet::of(it)));
        if is_new && self.waiting.len() < MAX_WAITING {
            self.waiting.push(steps);
        }
    }
}

/// Puts the further ways behind the first ones, each time the one that shares least with those
/// before it.
pub(super) fn most_distinct_first(failures: Vec<Reproducer>) -> Vec<Reproducer> {
    let (mut ordered, mut rest): (Vec<_>, Vec<_>) =
        failures.into_iter().partition(|it| it.way == 0);
    let distance = |a: &Reproducer, b: &Reproducer| {
        let [a, b] = [a, b].map(|it| FunctionSet::of(&it.sequence).0);
        1000 * a.symmetric_difference(&b).count() / a.union(&b).count().max(1)
    };
    while let Some(next) = rest.iter().position_min_by_key(|way| {
        std::cmp::Reverse(ordered.iter().map(|earlier| distance(way, earlier)).min())
    }) {
        ordered.push(rest.remove(next));
    }
    ordered
}

/// What a sequence does.
pub(super) struct Effects {
    functions: FunctionSet,
    /// What it calls of the contracts under test, through a handler or directly: the id of each
    /// code's source map, the selector, and whether a contract under test is waiting for the call.
    operations: HashSet<(Option<usize>, Option<Selector>, bool)>,
    /// The steps that change the state, each with its function and the cells that it changes.
    steps: Vec<(FunctionId, HashSet<Location>)>,
}

impl Effects {
    /// Runs `steps` on a fresh executor like `template`.
    pub fn of(template: &Executor, steps: &[Step]) -> Result<Self> {
        let (functions, operations) = (FunctionSet::of(steps), HashSet::new());
        let mut effects = Self { functions, operations, steps: Vec::new() };
        let mut executor = template.factory().without_lines().start(template.token())?;
        template.factory().source_maps().inspect(|&it| executor.chain().trace_calls(it.clone()));
        let mut handlers = HashMap::new();
        executor.run(steps, |executor, index, execution| {
            let (harness, chain) = (executor.harness().clone(), executor.chain());
            let cells = chain.writes_since(execution.before).filter(|(at, old, new)| {
                old != new && matches!(at.kind, CellKind::Storage | CellKind::Balance)
            });
            let cells = HashSet::from_iter(cells.map(|(at, ..)| at));
            let call = steps[index].call().filter(|_| !cells.is_empty());
            effects.steps.extend(call.map(|call| (call.function, cells)));
            let trace = chain.take_trace();
            let mut is_handler = |address| {
                *handlers
                    .entry(address)
                    .or_insert_with(|| is_handler(&harness, address, &chain.code(address)))
            };
            for entry in &trace.entries {
                let outer = successors(entry.parent, |&it| trace.entries[it].parent);
                let mut callers = outer.filter_map(|it| trace.entries[it].call());
                if let Some(call) = entry.call().filter(|it| it.kind == Some(CallKind::Call))
                    && callers.next().is_none_or(|it| is_handler(it.address))
                    && !is_handler(call.address)
                    && call.address != CHEATCODE_ADDRESS
                {
                    let selector = call.input.first_chunk().map(Selector::from);
                    let is_callback = callers.any(|it| !is_handler(it.address));
                    effects.operations.insert((call.map_id, selector, is_callback));
                }
            }
            Ok(())
        })?;
        Ok(effects)
    }

    fn calls(&self, function: FunctionId) -> bool {
        self.functions.0.contains(&(function, false))
    }

    /// Whether this way does what a `known` one does, through other functions. It must re-enter
    /// alike. Then it may call the same operations through other handlers. Or it may end in no new
    /// damage, and change the cells that the functions which it lacks changed.
    pub fn repeats(&self, known: &Self) -> bool {
        let inner = |it: &Self| it.functions.0.iter().filter(|it| it.1).copied().collect_vec();
        let ends_apart = |a: &Self, b: &Self| a.steps.last().is_some_and(|it| !b.calls(it.0));
        if inner(self) != inner(known) {
            return false;
        }
        if !known.operations.is_empty() && self.operations.is_superset(&known.operations) {
            return true;
        }
        if ends_apart(self, known) && ends_apart(known, self) {
            return false;
        }
        let (shared, lacking): (Vec<_>, Vec<_>) =
            known.steps.iter().partition(|(function, _)| self.calls(*function));
        lacking.into_iter().all(|(_, cells)| {
            // Every handler writes the ghost variables.
            let own = cells.iter().filter(|cell| shared.iter().all(|it| !it.1.contains(cell)));
            let (alike, unlike): (Vec<&Location>, Vec<_>) =
                own.partition(|cell| self.steps.iter().any(|it| it.1.contains(cell)));
            alike.len() >= unlike.len()
        })
    }
}

/// Whether the contract at `address` only passes calls on to those under test.
fn is_handler(harness: &Harness, address: Address, code: &[u8]) -> bool {
    let mut artifacts = harness.deployed.iter().filter(|it| it.0 == address);
    harness.uses_cheatcodes(address, code)
        || artifacts.any(|it| harness.build.function(it.1, "IS_TEST()").is_some())
}
