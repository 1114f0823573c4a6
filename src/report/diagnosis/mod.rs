//! Says what a run left untested, and which guards were in the way.
//!
//! In: the campaigns that make sequences of calls. Out: warnings and ranked [`Blocker`]s.
//! The corpora are replayed for line coverage, without the set-up. `frontier` then finds the
//! statements at which coverage ends, `examples` tells where the calls that ran them reverted, and
//! `blockers` joins the two. Calls are followed by their names, so the counts of hidden lines are
//! estimates.

mod blockers;
mod causes;
mod examples;
mod frontier;
mod program;
mod syntax;
mod warnings;

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;

pub(super) use self::blockers::Blocker;
use self::blockers::BlockerFinder;
use self::examples::Examples;
use self::program::{Program, StatementId};
use self::warnings::Evidence;
use super::ReplayContext;
use super::coverage::{CorpusReplay, SourceHits, add_blocks};
use super::reverts::FunctionReport;
use crate::campaign::{Results, SuiteResults};
use crate::chain::BlockHits;
use crate::compile::Source;
use crate::harness::{Harness, Origin, Warning, WarningKind};
use crate::locate::Place;
use crate::sequence::{FunctionId, escape_controls};
use crate::stages::FunctionStats;
use crate::triage::Verdict;

#[derive(Default)]
pub(super) struct Diagnosis {
    pub warnings: Vec<Warning>,
    /// Those that hide the most code first.
    pub blockers: Vec<Blocker>,
    stops: Vec<FunctionStop>,
    /// What the corpora of the [diagnosed](is_diagnosed) suites ran, if they were replayed.
    pub blocks: Option<BlockHits>,
}

/// The furthest that a function got, of which no call went through.
pub(super) struct FunctionStop {
    harness: String,
    function: FunctionId,
    /// The calls that ended so.
    pub count: u64,
    pub text: String,
    pub place: Option<Place>,
    /// The function is written to revert, or to have a call fail.
    pub is_deliberate: bool,
}

impl FunctionStop {
    fn is_of(&self, harness: &Harness, function: FunctionId) -> bool {
        self.function == function && self.harness == harness.name
    }
}

/// Whether a suite's campaign fuzzed sequences of calls.
pub(super) fn is_diagnosed(suite: &SuiteResults) -> bool {
    suite.observations.is_some() && !suite.harness.is_stateless && suite.stats.calls > 0
}

/// The called functions whose assertions held. One that fails them has tested something.
fn unbroken_functions(suite: &SuiteResults) -> impl Iterator<Item = &FunctionStats> {
    let failed = suite.tests.iter().filter(|it| it.status == Verdict::Failed);
    let broken = failed.filter_map(|it| suite.harness.tests[it.test.0].function).collect_vec();
    suite.functions.iter().filter(move |it| !broken.contains(&it.function))
}

/// Whether a source is a test, or lies in or below the folder of a contract under test.
fn is_harness_source(suites: &[&SuiteResults], source: &Source) -> bool {
    let mut folders = suites.iter().flat_map(|suite| {
        let project = &suite.harness.build.project;
        let files =
            suite.harness.targets.iter().map(|it| &project.sources[project.artifacts[it.1].source]);
        files.filter_map(|file| Path::new(&file.path).parent())
    });
    match Origin::of(&source.path) {
        Origin::Own => folders.any(|folder| Path::new(&source.path).starts_with(folder)),
        origin => origin == Origin::Test,
    }
}

/// The statements of the harness's functions called `name`, and of their helpers.
fn harness_statements(program: &Program, suites: &[&SuiteResults], name: &str) -> Vec<StatementId> {
    let declared = program.named(name).iter().copied();
    program.reachable(declared, |it| is_harness_source(suites, program.source(it.source)))
}

impl Diagnosis {
    /// A run that stopped at its first failure has had no chance to test the rest, and gets none.
    pub fn new(cx: &ReplayContext, results: &Results) -> Self {
        let suites = results.suites.iter().filter(|it| is_diagnosed(it)).collect_vec();
        let stops_early = |it: &&SuiteResults| it.harness.settings.campaign.stop_on_failure;
        if suites.is_empty() || results.failed() && suites.iter().any(stops_early) {
            return Self::default();
        }
        Self::of_suites(cx, &suites).unwrap_or_else(|error| {
            let message = format!(
                "what the harness left untested is unknown, as replaying its corpus ended early: {error:#}"
            );
            Self { warnings: vec![Warning::new(WarningKind::Limit, escape_controls(&message))], ..Self::default() }
        })
    }

    fn of_suites(cx: &ReplayContext, suites: &[&SuiteResults]) -> Result<Self> {
        let replays: Vec<_> =
            suites.par_iter().map(|it| CorpusReplay::new(cx, it)).collect::<Result<_>>()?;
        let mut blocks = BlockHits::default();
        replays.iter().for_each(|it| add_blocks(&mut blocks, &it.blocks));
        let deployed = suites.iter().flat_map(|it| &it.harness.deployed).map(|it| 2 * it.1);
        let program = &Program::new(SourceHits::new(&cx.source_maps, blocks.clone(), deployed));
        let examples = &Examples::new(cx, program, suites, &replays);
        let (source_maps, found) = (&*cx.source_maps, Default::default());
        let mut finder = BlockerFinder { source_maps, program, examples, suites, found };
        finder.add_frontier();
        let stops = finder.add_stopped_functions();
        let mut blockers = finder.finish();
        let evidence =
            Evidence { program, suites, replays: &replays, blockers: &blockers, stops: &stops };
        let warnings = evidence.warnings();
        blockers.retain(|it| it.own_lines > 0 || !it.stops.is_empty());
        Ok(Self { warnings, blockers, stops, blocks: Some(blocks) })
    }

    pub fn stop_of(&self, function: &FunctionReport) -> Option<&FunctionStop> {
        self.stops.iter().find(|it| it.is_of(function.harness, function.stats.function))
    }
}
