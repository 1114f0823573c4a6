//! The warnings about what a harness left untested. Each message is a finding and then, as its last
//! sentence, the fix.

use itertools::Itertools;

use super::program::{Program, StatementId};
use super::{Blocker, FunctionStop, is_harness_source, syntax, unbroken_functions};
use crate::campaign::SuiteResults;
use crate::harness::{Rule, Warning, WarningKind};
use crate::locate::Place;
use crate::report::coverage::CorpusReplay;
use crate::sequence::escape_controls;
use crate::stages::FunctionStats;
use crate::triage::Verdict;

pub(super) struct Evidence<'a> {
    pub program: &'a Program<'a>,
    pub suites: &'a [&'a SuiteResults],
    pub replays: &'a [CorpusReplay<'a>],
    pub blockers: &'a [Blocker],
    pub stops: &'a [FunctionStop],
}

fn warning(kind: WarningKind, message: &str, place: Option<&Place>) -> Warning {
    let location = place.map(|it| escape_controls(&it.to_string()));
    Warning { location, ..Warning::new(kind, escape_controls(message)) }
}

impl Evidence<'_> {
    pub fn warnings(&self) -> Vec<Warning> {
        let mut all = Vec::from_iter(self.suites.iter().flat_map(|it| self.idle_functions(it)));
        all.extend(self.suites.iter().flat_map(|it| self.vacuous_properties(it)));
        all.extend(self.unreached_assertions());
        all.extend(self.frozen_time());
        all.extend(self.unanswered_callbacks());
        all
    }

    /// ` (in Suite)`, if the run has several.
    fn in_suite(&self, suite: &SuiteResults) -> String {
        if self.suites.len() > 1 { format!(" (in {})", suite.harness.name) } else { String::new() }
    }

    fn vacuous_properties(&self, suite: &SuiteResults) -> Vec<Warning> {
        let Some(observations) = &suite.observations else { return Vec::new() };
        let passed = suite.tests.iter().filter(|it| it.status == Verdict::Passed);
        let vacuous = passed.filter(|it| {
            let test = &suite.harness.tests[it.test.0];
            matches!(test.rule, Rule::Holds | Rule::MustRevert)
                && !observations.varied_tests.contains(&it.test)
        });
        Vec::from_iter(vacuous.map(|it| {
            let message = format!(
                "{}{} read nothing that ever changed. Have a handler change what it reads, or have \
                 it read what the handlers change",
                it.name,
                self.in_suite(suite)
            );
            Warning {
                test: Some(it.name.clone()),
                ..warning(WarningKind::VacuousProperty, &message, None)
            }
        }))
    }

    fn idle_functions(&self, suite: &SuiteResults) -> Vec<Warning> {
        let catalog = &suite.harness.build.catalog;
        let writers = unbroken_functions(suite).filter(|it| !catalog[it.function].is_view());
        Vec::from_iter(writers.filter_map(|stats| {
            let name = catalog[stats.function].full_name();
            let subject = format!("{name}{}", self.in_suite(suite));
            let stop = self.stops.iter().find(|it| it.is_of(&suite.harness, stats.function));
            let message = match stop {
                Some(stop) if stop.is_deliberate || stats.changed_state => return None,
                Some(FunctionStop { text, place: Some(place), .. }) => format!(
                    "{subject} never succeeded in {} call(s), and at best {text}, at {place}. Make \
                     the set-up or the handler meet that guard, or exclude the function",
                    stats.calls
                ),
                _ if stats.changed_state || self.only_checks(suite, stats) => return None,
                _ => format!(
                    "{subject} changed nothing in {} call(s). Make the set-up or the handler meet \
                     its conditions, or declare it `view`, or exclude it",
                    stats.calls
                ),
            };
            let place = stop.and_then(|it| it.place.as_ref());
            Some(Warning {
                function: Some(name),
                ..warning(WarningKind::IdleFunction, &message, place)
            })
        }))
    }

    /// Whether a function that changes nothing is there to assert, and has done so.
    fn only_checks(&self, suite: &SuiteResults, stats: &FunctionStats) -> bool {
        let program = self.program;
        let name = &suite.harness.build.catalog[stats.function].name;
        let own = super::harness_statements(program, self.suites, name);
        // The optimizer merges equal assertions, so a blocker is better evidence than coverage.
        let was_checked = |it: &StatementId| {
            (syntax::always_fails(program.text(*it)) || syntax::is_assertion(program.text(*it)))
                && !self.blockers.iter().any(|blocker| blocker.hidden.contains(it))
        };
        stats.reverts < stats.calls && own.iter().any(was_checked)
    }

    fn unreached_assertions(&self) -> impl Iterator<Item = Warning> {
        let program = self.program;
        let hidden = self
            .blockers
            .iter()
            .flat_map(|blocker| blocker.hidden.iter().map(move |it| (*it, blocker)));
        let assertions = hidden.filter(|(it, _)| {
            syntax::is_assertion(program.text(*it))
                && is_harness_source(self.suites, program.source(it.source))
        });
        assertions.unique_by(|it| it.0).map(|(assertion, blocker)| {
            let place = program.place(assertion);
            let message = format!(
                "{place}: `{}` never ran. Get past the guard at {}",
                place.text, blocker.place
            );
            warning(WarningKind::UnreachedAssertion, &message, Some(&place))
        })
    }

    fn frozen_time(&self) -> Vec<Warning> {
        let program = self.program;
        let calls = || self.suites.iter().map(|it| &it.harness.settings.calls);
        let frozen = [
            calls().all(|it| it.max_time_delay == 0)
                && self.replays.iter().all(|it| !it.moved_time),
            calls().all(|it| it.max_block_delay == 0)
                && self.replays.iter().all(|it| !it.moved_number),
        ];
        if frozen == [false; 2] {
            return Vec::new();
        }
        let keys = &self.suites[0].harness.settings.rules().keys;
        let clocks = [("time", keys.time_delay, "warp"), ("number", keys.block_delay, "roll")];
        let guards = self.blockers.iter().filter_map(|it| it.guard).chain(self.one_sided_choices());
        Vec::from_iter(guards.unique().filter_map(|guard| {
            let inputs =
                program.inputs(guard).into_iter().map(|it| syntax::reads_clock(program.text(it)));
            let reads = inputs.fold([false; 2], |[a, b], [c, d]| [a || c, b || d]);
            let (clock, key, cheatcode) = clocks[(0..2).find(|&it| reads[it] && frozen[it])?];
            let place = program.place(guard);
            let message = format!(
                "{place}: `{}` depends on the block's {clock}, which never moved. Set {key}, or \
                 call vm.{cheatcode} in a handler",
                place.text
            );
            Some(warning(WarningKind::FrozenTime, &message, Some(&place)))
        }))
    }

    /// The statements with a `?:` that always went the same way.
    fn one_sided_choices(&self) -> impl Iterator<Item = StatementId> {
        let program = self.program;
        let statements = program.definitions().flat_map(|it| program.body(it));
        statements
            .filter(|&it| program.ran(it) == Some(true) && program.text(it).contains('?'))
            .filter(|&it| {
                let branches = program.source(it.source).branches.iter().enumerate();
                let mut inside = branches
                    .filter(|(_, span)| crate::locate::source_maps::covers(program.span(it), span));
                let is_choice = !syntax::is_require(program.text(it))
                    && !syntax::is_assertion(program.text(it));
                is_choice
                    && inside.any(|(branch, _)| program.hits.sides_taken(it.source, branch) == 1)
            })
    }

    fn unanswered_callbacks(&self) -> impl Iterator<Item = Warning> {
        let has_attacker = self.suites.iter().all(|it| it.harness.attacker.is_some());
        let fix = match has_attacker {
            false => "Pass --attacker, which adds a sender that answers",
            true => "Let the attacker be that account",
        };
        self.blockers.iter().filter(|it| it.codeless.is_some()).map(move |Blocker { place, function, .. }| {
            let message = format!(
                "{place}: `{}` always failed, as the sender or argument that it calls has no code. {fix}",
                place.text
            );
            Warning { function: Some(function.clone()), ..warning(WarningKind::UnansweredCallback, &message, Some(place)) }
        })
    }
}
