//! One failed call for each reason of each function, and how far each got.

use std::cell::{OnceCell, RefCell};
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use alloy_primitives::{Address, Selector};
use itertools::Itertools;

use super::program::{Definition, Program, StatementId};
use super::syntax;
use crate::campaign::SuiteResults;
use crate::chain::{CallKind, CallTrace, Comparison, Site};
use crate::executor::Executor;
use crate::locate::{Place, blame};
use crate::report::ReplayContext;
use crate::report::coverage::CorpusReplay;
use crate::stages::{FunctionStats, RevertStats};

pub(super) struct Example<'a> {
    /// The index of the example's suite.
    pub suite: usize,
    pub function: &'a FunctionStats,
    pub reason: &'a RevertStats,
    /// The fuzzed call succeeded, and a call inside it failed.
    pub is_swallowed: bool,
    /// The statements that the last step ran.
    pub ran: BTreeSet<StatementId>,
    revert: OnceCell<Option<Revert>>,
}

/// What the trace of an example shows.
pub(super) struct Revert {
    pub place: Place,
    /// The statement that decided to revert: for a `revert` under an `if`, the condition.
    pub guard: Option<StatementId>,
    /// The functions that the failing frames were called for.
    pub called: Vec<Definition>,
    /// The revert came of calling this sender or argument, which has no code.
    pub codeless: Option<Address>,
    /// In order.
    pub comparisons: Vec<(Site, Comparison)>,
}

pub(super) struct Examples<'a> {
    pub all: Vec<Example<'a>>,
    cx: &'a ReplayContext,
    program: &'a Program<'a>,
    suites: &'a [&'a SuiteResults],
    executors: RefCell<HashMap<usize, Option<Executor>>>,
}

impl<'a> Examples<'a> {
    pub fn new(
        cx: &'a ReplayContext,
        program: &'a Program<'a>,
        suites: &'a [&'a SuiteResults],
        replays: &[CorpusReplay],
    ) -> Self {
        let (mut all, mut by_block) = (Vec::new(), HashMap::new());
        for (suite, function) in suites
            .iter()
            .enumerate()
            .flat_map(|(index, it)| it.functions.iter().map(move |it| (index, it)))
        {
            let reverts = function.reasons.iter().map(|it| (it, false));
            for (reason, is_swallowed) in
                reverts.chain(function.swallowed_reasons.iter().map(|it| (it, true)))
            {
                let mut ran = BTreeSet::new();
                let blocks = replays[suite].examples.get(&reason.example[..]);
                for &(map_id, block) in blocks.into_iter().flat_map(|it| it.keys()) {
                    ran.extend(&*by_block.entry((map_id, block.start, block.end)).or_insert_with(
                        || {
                            let located = (block.start..=block.end)
                                .filter_map(|pc| cx.source_maps.locate(map_id, pc));
                            let statements = located.filter_map(|it| {
                                let index = program.outline(it.source).statement(&it.span)?;
                                Some(StatementId { source: it.source, index })
                            });
                            statements.dedup().collect_vec()
                        },
                    ));
                }
                all.push(Example {
                    suite,
                    function,
                    reason,
                    is_swallowed,
                    ran,
                    revert: OnceCell::new(),
                });
            }
        }
        all.sort_by_key(|it| Reverse(it.ran.len()));
        Self { all, cx, program, suites, executors: RefCell::default() }
    }

    /// Traces an example, once. `None` if it does not fail again, or has no line.
    pub fn revert<'e>(&self, example: &'e Example) -> Option<&'e Revert> {
        example.revert.get_or_init(|| self.trace(example)).as_ref()
    }

    /// Of the examples that `wanted` accepts, the one that ends at a guard which none of the others
    /// got past. If several do, it is the one that ran the most statements.
    pub fn furthest(&self, wanted: impl Fn(&Example) -> bool) -> Option<(&Example<'a>, &Revert)> {
        let examples = self.all.iter().filter(|it| wanted(it)).collect_vec();
        let traced = || examples.iter().filter_map(|&it| Some((it, self.revert(it)?)));
        let is_passed = |guard: StatementId| {
            let mut reaching = examples.iter().filter(|it| it.ran.contains(&guard));
            reaching.any(|it| self.revert(it).is_some_and(|it| it.guard != Some(guard)))
        };
        let unpassed = traced().find(|(_, it)| it.guard.is_some_and(|guard| !is_passed(guard)));
        unpassed.or_else(|| traced().next())
    }

    fn trace(&self, example: &Example) -> Option<Revert> {
        let (Self { cx, program, .. }, harness) = (self, &self.suites[example.suite].harness);
        let mut executors = self.executors.borrow_mut();
        let executor = executors.entry(example.suite).or_insert_with(|| cx.executor(harness).ok());
        let executor = executor.as_mut()?;
        let trace = cx.trace_last(executor, &example.reason.example).ok()?;
        let failed = outermost_failure(&trace)?;
        let place = blame::revert(&cx.source_maps, &trace, failed)?;
        let guard = program.statement_at(&place).map(|it| {
            let condition = program.guard(it).filter(|_| syntax::always_reverts(program.text(it)));
            condition.map_or(it, |(_, condition)| condition)
        });
        let frames =
            failing_frames(&trace, failed).filter_map(|at| trace.entries[at].call()).collect_vec();
        let names = frames.iter().filter_map(|call| {
            let selector = Selector::from(call.input.first_chunk()?);
            Some(&harness.build.catalog.with_selector(selector)?.name)
        });
        let top = trace.entries[0].call()?;
        let is_offered = |address: &Address| {
            let is_argument = top.input.windows(Address::len_bytes()).any(|it| address == it);
            !address.is_zero()
                && (is_argument
                    || top.caller == *address
                    || frames.iter().any(|it| it.caller == *address))
        };
        let sites: HashMap<_, _> = executor.chain().comparison_sites().into_iter().collect();
        let comparisons = executor.chain().observers().comparisons().iter();
        Some(Revert {
            place: guard.map_or(place, |it| program.place(it)),
            guard,
            called: names.flat_map(|name| program.named(name)).copied().collect(),
            codeless: frames.last()?.wanted_code.filter(is_offered),
            comparisons: comparisons.filter_map(|it| Some((*sites.get(&it.site)?, *it))).collect(),
        })
    }
}

/// The top call if it failed, or else the last call whose failure was swallowed.
fn outermost_failure(trace: &CallTrace) -> Option<usize> {
    let has_failed = |at: usize| {
        trace.entries[at].call().is_some_and(|it| it.failure.is_some() || it.reverted_as_expected)
    };
    let is_static = |at: usize| {
        trace.entries[at].call().is_some_and(|it| it.kind == Some(CallKind::StaticCall))
    };
    let outward = |at| std::iter::successors(Some(at), |&at: &usize| trace.entries[at].parent);
    let last =
        (0..trace.entries.len()).rfind(|&at| has_failed(at) && !outward(at).any(is_static))?;
    outward(last).filter(|&at| has_failed(at)).last()
}

/// The call at `failed`, and each last call within it that failed too.
fn failing_frames(trace: &CallTrace, failed: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(failed), |&parent| {
        let last = trace.entries.iter().rposition(|it| it.parent == Some(parent))?;
        trace.entries[last].call()?.failure.map(|_| last)
    })
}
