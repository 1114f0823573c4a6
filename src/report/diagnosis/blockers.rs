//! Names the guard behind each statement of the frontier, and ranks the guards by what they hide.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::{Address, I256};
use itertools::Itertools;
use regex::regex;

use super::examples::{Example, Examples, Revert};
use super::frontier::{self, Frontier};
use super::program::{Program, StatementId};
use super::{FunctionStop, causes, syntax, unbroken_functions};
use crate::campaign::SuiteResults;
use crate::chain::{Comparison, Relation, Site};
use crate::locate::source_maps::covers;
use crate::locate::{Place, SourceMaps};
use crate::report::numbers::{count_text, number_text};
use crate::sequence::escape_controls;
use crate::stages::FunctionStats;

/// The most stopped functions that a message names.
const MAX_NAMED: usize = 3;

/// A guard that was reached and never passed.
pub(in crate::report) struct Blocker {
    pub place: Place,
    /// The function that holds the guard.
    pub function: String,
    /// How the calls ended there; `None` for a branch that does not revert.
    pub ending: Option<String>,
    /// The comparison that came nearest to passing, such as `3 < 100`.
    pub closest: Option<String>,
    /// A statement that never completed because of the guard, which other callers may pass.
    pub caller: Option<Place>,
    /// The fuzzed functions that never got further.
    pub stops: BTreeSet<String>,
    /// How many unreached lines lie behind the guard, dependencies aside.
    pub own_lines: usize,
    /// How many more lie behind other guards, which read what those lines write.
    pub indirect_lines: usize,
    /// All of its own lines, each with its source.
    pub lines: BTreeSet<(usize, usize)>,
    pub(super) guard: Option<StatementId>,
    pub(super) hidden: BTreeSet<StatementId>,
    /// The sender or argument that the guard wants to have code.
    pub(super) codeless: Option<Address>,
}

impl Blocker {
    /// What is known of the guard, as short sentences that are safe to print.
    pub fn facts(&self) -> impl Iterator<Item = String> {
        let ending = self.ending.clone().unwrap_or_else(|| "went the same way".to_owned());
        let more = self.stops.len().saturating_sub(MAX_NAMED);
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        let stops = self.stops.iter().take(MAX_NAMED).join(", ");
        [
            Some(format!("Hides {}; always {ending}", count_text(self.own_lines as u64, "line"))),
            (self.indirect_lines > 0).then(|| {
                let lines = count_text(self.indirect_lines as u64, "line");
                format!("May also hide {lines} behind guards that read what it would write")
            }),
            self.closest.as_ref().map(|it| format!("Closest operands: {it}")),
            self.caller.as_ref().map(|it| escape_controls(&format!("Called from {it}"))),
            (!stops.is_empty()).then(|| format!("Stops {stops}{more}")),
        ]
        .into_iter()
        .flatten()
    }

    pub fn message(&self) -> String {
        format!(
            "`{}` was never passed. {}",
            escape_controls(&self.place.text),
            self.facts().join(". ")
        )
    }
}

pub(super) struct BlockerFinder<'a> {
    pub source_maps: &'a SourceMaps,
    pub program: &'a Program<'a>,
    pub examples: &'a Examples<'a>,
    pub suites: &'a [&'a SuiteResults],
    /// By path and offset.
    pub found: BTreeMap<(String, usize), Blocker>,
}

impl BlockerFinder<'_> {
    pub fn add_frontier(&mut self) {
        let (program, examples) = (self.program, self.examples);
        for (frontier, hidden) in frontier::find(program) {
            let statement = frontier.statement();
            let ends_here = |it: &Example| {
                it.ran.contains(&statement)
                    && examples.revert(it).is_some_and(|it| it.guard == Some(statement))
            };
            let example = match frontier {
                Frontier::Branch(_) => None,
                Frontier::Check(_) => examples.furthest(ends_here),
                Frontier::Stop(_) => examples.furthest(|it| it.ran.contains(&statement)),
            };
            // The optimizer may have merged the code of a statement that did run.
            let is_refuted =
                example.is_some_and(|it| it.1.guard.is_some_and(|it| hidden.contains(&it)));
            let blocker = match (frontier, example) {
                _ if is_refuted => continue,
                (_, Some((example, revert))) if !self.is_deliberate(revert) => {
                    self.add_example(example, revert)
                }
                (Frontier::Stop(_), _) | (_, Some(_)) => continue,
                _ => self.entry(program.place(statement), Some(statement)),
            };
            if let Frontier::Check(_) = frontier {
                blocker.ending.get_or_insert_with(|| "reverted".to_owned());
            }
            let stopped = matches!(frontier, Frontier::Stop(_)).then_some(&statement);
            if stopped.is_some() && blocker.guard != Some(statement) {
                blocker.caller.get_or_insert_with(|| program.place(statement));
            }
            let called = hidden.iter().chain(stopped).flat_map(|it| program.callees(*it));
            blocker.hidden.extend(program.reachable(called, |it| !program.was_entered(it)));
            blocker.hidden.extend(hidden);
        }
    }

    /// Adds the furthest guard of each function of which no call went through, and lists those.
    pub fn add_stopped_functions(&mut self) -> Vec<FunctionStop> {
        let (mut stops, examples) = (Vec::new(), self.examples);
        for (index, suite) in self.suites.iter().enumerate() {
            let is_stopped = |it: &&FunctionStats| {
                it.never_succeeded() || it.swallowed > 0 && it.reverts + it.swallowed == it.calls
            };
            for stats in unbroken_functions(suite).filter(is_stopped) {
                let is_own =
                    |it: &Example| it.suite == index && it.function.function == stats.function;
                let Some((example, revert)) = examples.furthest(is_own) else { continue };
                let function = &suite.harness.build.catalog[stats.function];
                let expects_revert = example.is_swallowed && self.expects_revert(&function.name);
                let ends_on_purpose =
                    |it: &&Example| examples.revert(it).is_some_and(|it| self.is_deliberate(it));
                let is_deliberate = expects_revert
                    || examples.all.iter().filter(|it| is_own(it)).any(|it| ends_on_purpose(&it));
                if !is_deliberate {
                    self.add_example(example, revert)
                        .stops
                        .insert(escape_controls(&function.full_name()));
                }
                let ending =
                    suite.harness.build.ending_text(example.reason.status, &example.reason.output);
                stops.push(FunctionStop {
                    harness: suite.harness.name.clone(),
                    function: stats.function,
                    count: example.reason.count,
                    text: if example.is_swallowed {
                        format!("swallowed a call that {ending}")
                    } else {
                        ending
                    },
                    place: Some(revert.place.clone()),
                    is_deliberate,
                });
            }
        }
        stops
    }

    /// Whether the function `name`, or a helper of it in the harness, wants some call to fail.
    fn expects_revert(&self, name: &str) -> bool {
        let program = self.program;
        let statements = super::harness_statements(program, self.suites, name);
        let mut functions = statements.into_iter().filter_map(|it| program.function_of(it)).dedup();
        functions.any(|it| syntax::expects_revert(program.definition_text(it)))
    }

    /// Whether a revert is the last statement of a function or modifier that has done its work by
    /// then, and only wants that undone.
    fn is_deliberate(&self, revert: &Revert) -> bool {
        let program = self.program;
        let Some((guard, function)) =
            revert.guard.and_then(|it| Some((it, program.function_of(it)?)))
        else {
            return false;
        };
        let text = program.definition_text(function);
        let does_work = match text.starts_with("modifier") {
            true => regex!(r"\b_\s*;").is_match(text),
            false => {
                program.body(function).next() != Some(guard)
                    && !program.body(function).any(|it| syntax::jumps(program.text(it)))
            }
        };
        syntax::always_reverts(program.text(guard))
            && program.body(function).next_back() == Some(guard)
            && does_work
            && super::is_harness_source(self.suites, program.source(guard.source))
    }

    fn entry(&mut self, place: Place, guard: Option<StatementId>) -> &mut Blocker {
        let Self { source_maps, program, suites, found, .. } = self;
        found.entry((place.path.clone(), place.offset)).or_insert_with(|| {
            let holder = guard.and_then(|it| program.function_of(it));
            let name = holder
                .map_or(&place.path, |it| &program.source(it.source).functions[it.index].name);
            let functions = source_maps.build.catalog.all().map(|it| it.1);
            let declared =
                functions.filter(|it| name.split_once('.') == Some((&it.contract, &it.name)));
            let function = declared.map(|it| it.full_name()).unique().exactly_one();
            let seen = suites.iter().flat_map(|it| &it.observations).flat_map(|it| &it.closest);
            let seen = seen.filter_map(|(site, closest)| Some((*site, (*closest)?)));
            Blocker {
                function: function.unwrap_or_else(|_| name.clone()),
                ending: None,
                closest: guard.and_then(|it| operands(source_maps, program, it, seen)),
                caller: None,
                stops: BTreeSet::new(),
                own_lines: 0,
                indirect_lines: 0,
                lines: BTreeSet::new(),
                guard,
                hidden: BTreeSet::new(),
                codeless: None,
                place,
            }
        })
    }

    fn add_example(&mut self, example: &Example, revert: &Revert) -> &mut Blocker {
        let (source_maps, program, examples) = (self.source_maps, self.program, self.examples);
        let blocker = self.entry(revert.place.clone(), revert.guard);
        let ending =
            || source_maps.build.ending_text(example.reason.status, &example.reason.output);
        blocker.ending.get_or_insert_with(ending);
        if blocker.closest.is_none() {
            let seen = revert.comparisons.iter().copied();
            blocker.closest = revert.guard.and_then(|it| operands(source_maps, program, it, seen));
        }
        let reaching = examples.all.iter().filter(|it| {
            it.function.function == example.function.function
                && revert.guard.is_some_and(|guard| it.ran.contains(&guard))
        });
        let mut here =
            reaching.filter_map(|it| examples.revert(it)).filter(|it| it.guard == revert.guard);
        blocker.codeless = blocker.codeless.or_else(|| here.find_map(|it| it.codeless));
        let called = revert.called.iter().copied();
        blocker.hidden.extend(program.reachable(called, |it| !program.was_entered(it)));
        blocker
    }

    /// All guards, those that hide the most first.
    pub fn finish(self) -> Vec<Blocker> {
        let (program, mut blockers) = (self.program, self.found.into_values().collect_vec());
        // A call that ends at a failing assertion is a finding.
        blockers.retain(|it| !it.guard.is_some_and(|it| syntax::always_fails(program.text(it))));
        for blocker in &mut blockers {
            let lines = blocker
                .hidden
                .iter()
                .map(|&it| (it.source, program.source(it.source).line(program.span(it).start)));
            blocker.lines = lines.collect();
            blocker.own_lines =
                blocker.lines.iter().filter(|it| !program.is_dependency(it.0)).count();
        }
        causes::count_indirect_lines(&self.source_maps.build.project, program, &mut blockers);
        blockers.sort_by_key(|it| {
            Reverse((
                it.own_lines + it.indirect_lines,
                it.stops.len(),
                it.own_lines,
                it.lines.len(),
            ))
        });
        blockers
    }
}

/// The last of the `seen` comparisons that the source of `guard` spells out, as text.
fn operands(
    source_maps: &SourceMaps,
    program: &Program,
    guard: StatementId,
    seen: impl Iterator<Item = (Site, Comparison)>,
) -> Option<String> {
    let text = &program.source(guard.source).text;
    let spelt_out = seen.filter_map(|(site, comparison)| {
        let at = source_maps.locate_site(site).filter(|it| it.source == guard.source)?;
        let is_inside =
            covers(program.span(guard), &at.span) && comparison.relation != Relation::Modulo;
        let compares = || regex!(r"[<>]|[=!]=|^(?:s?[lg]t|eq)\(").is_match(&text[at.span.clone()]);
        (is_inside && compares()).then_some((at.span.end, comparison))
    });
    let (_, comparison) = spelt_out.max_by_key(|(end, it)| (*end, Reverse(it.gap())))?;
    let operator = match (comparison.relation, comparison.holds()) {
        (Relation::Equal, true) => "==",
        (Relation::Equal, false) => "!=",
        (_, true) => "<",
        (_, false) => ">=",
    };
    let [left, right] =
        [comparison.left, comparison.right].map(|word| match I256::from_raw(word) {
            signed if comparison.relation == Relation::SignedLess && signed.is_negative() => {
                format!("-{}", number_text(signed.unsigned_abs()))
            }
            _ if (140..=160).contains(&word.bit_len())
                || word.bit_len() > 240 && word.leading_ones() < 128 =>
            {
                escape_controls(&format!("{word:#x}"))
            }
            _ => number_text(word),
        });
    Some(format!("{left} {operator} {right}"))
}
