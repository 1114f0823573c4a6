//! The HTML report: one file, without scripts, that works offline.

mod highlight;
mod mutants;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use askama::Template;
use itertools::Itertools;

use self::highlight::Piece;
pub(super) use self::mutants::render_mutants;
use super::coverage::FileCoverage;
use super::lines::Tone;
use super::reverts::{FunctionReport, TOP_REASONS};
use super::text::{badge, kind_name, replay_command, status_name};
use super::{Report, TestReport};
use crate::campaign::Results;
use crate::chain::Hits;
use crate::harness::{Origin, Warning};
use crate::locate::Place;
use crate::stages::Stats;
use crate::triage::Verdict;

#[derive(Template)]
#[template(path = "page.html", config = "src/report/html/askama.toml")]
struct HtmlPage<'a> {
    report: &'a Report<'a>,
    stats: Stats,
    /// The tests that have something to show, failures first.
    notable: Vec<&'a TestReport<'a>>,
    others: Vec<&'a TestReport<'a>>,
    /// The least successful first.
    functions: Vec<&'a FunctionReport<'a>>,
    /// The project's own contracts, then its tests, then its dependencies.
    files: &'a [&'a FileCoverage<'a>],
    tree: Vec<FileTreeNode<'a>>,
    plot: String,
    /// The lines of the first of those groups.
    total: Ratio,
}

/// The file tree, flattened.
enum FileTreeNode<'a> {
    /// A folder, and whether it starts open.
    Folder(&'a str, Ratio, bool),
    /// A file, with its index in `files`.
    File(usize, &'a str, Ratio),
    EndOfFolder,
}

/// A part of a whole.
#[derive(Clone, Copy)]
struct Ratio(u64, u64);

struct SourceLine<'a> {
    number: usize,
    class: &'static str,
    hits: Hits,
    /// The rank of the guard that hides the line.
    blocker: Option<usize>,
    pieces: Vec<Piece<'a>>,
}

pub(super) fn render(report: &Report<'_>, files: &[FileCoverage<'_>]) -> Result<String> {
    let order = |it: &&TestReport| (Reverse(badge(it.result.status).0), it.result.name.clone());
    let tests = report.tests.iter().sorted_by_cached_key(order);
    let (notable, others) = tests.partition(|it| it.best.is_some() || it.is_failed_or_in_error());
    let by_success = |it: &&FunctionReport| (!it.never_succeeded(), Ratio::of_calls(it).percent());
    let origin = |file: &FileCoverage| Origin::of(&file.source.path);
    let files = &files.iter().sorted_by_key(|it| origin(it)).collect_vec();
    let groups = files.chunk_by(|a, b| origin(a) == origin(b)).collect_vec();
    let (mut tree, mut first) = (Vec::new(), 0);
    for group in &groups {
        push_tree(&mut tree, group, first, 0, first == 0);
        first += group.len();
    }
    let page = HtmlPage {
        report,
        stats: report.results.stats(),
        notable,
        others,
        functions: report.functions.iter().sorted_by_key(by_success).collect(),
        files,
        tree,
        plot: plot(report.results),
        total: Ratio::of_lines(groups.first().unwrap_or(&&files[..])),
    };
    Ok(page.render()?)
}

/// Appends the tree of `files`, which start at index `first` and share `prefix` bytes of their
/// paths. Only the folders of the leading group start open.
fn push_tree<'a>(
    tree: &mut Vec<FileTreeNode<'a>>,
    files: &[&'a FileCoverage<'a>],
    mut first: usize,
    prefix: usize,
    is_leading: bool,
) {
    let folder = |file: &'a FileCoverage<'a>| {
        file.source.report_path[prefix..].split_once('/').map(|it| it.0)
    };
    let mut rest = files;
    while let Some(head) = rest.first() {
        let name = folder(head);
        let count = name.map_or(1, |_| rest.iter().take_while(|file| folder(file) == name).count());
        let (group, ratio) = (&rest[..count], Ratio::of_lines(&rest[..count]));
        if let Some(name) = name {
            tree.push(FileTreeNode::Folder(name, ratio, is_leading && ratio.0 > 0));
            push_tree(tree, group, first, prefix + name.len() + 1, is_leading);
            tree.push(FileTreeNode::EndOfFolder);
        } else {
            tree.push(FileTreeNode::File(first, &head.source.report_path[prefix..], ratio));
        }
        (rest, first) = (&rest[count..], first + count);
    }
}

/// The SVG points of branches over time, in a box of 1000 by 1000. Campaigns are laid end to end.
fn plot(results: &Results) -> String {
    let total = results.stats();
    let x = |seconds: f64| (1000.0 * seconds / total.seconds.max(1e-9)).min(1000.0) as u64;
    let top: u64 = results.suites.iter().map(|suite| suite.stats.branches).sum();
    let y = |branches: u64| 1000 - (1000 * branches / top.max(1)).min(1000);
    let (mut points, mut seconds, mut branches) = (vec![(0, 1000)], 0.0, 0);
    for suite in &results.suites {
        let end = (suite.stats.seconds, suite.stats.branches);
        for &(at, count) in suite.growth.iter().chain([&end]) {
            let level = points[points.len() - 1].1;
            points.extend([(x(seconds + at), level), (x(seconds + at), y(branches + count))]);
        }
        (seconds, branches) = (seconds + end.0, branches + end.1);
    }
    points.iter().dedup().map(|(x, y)| format!("{x},{y}")).join(" ")
}

impl Ratio {
    fn of_lines(files: &[&FileCoverage<'_>]) -> Self {
        let sum = |count: fn(&FileCoverage<'_>) -> usize| {
            files.iter().copied().map(count).sum::<usize>() as u64
        };
        Self(sum(|file| file.lines_hit()), sum(|file| file.lines.len()))
    }

    fn of_calls(function: &FunctionReport<'_>) -> Self {
        Self(function.stats.calls - function.stats.reverts, function.stats.calls)
    }

    /// The percentage, which is 0 or 100 only if exactly so.
    fn percent(&self) -> u64 {
        (100 * self.0 / self.1.max(1)).max(u64::from(self.0 > 0))
    }
}

impl HtmlPage<'_> {
    fn grouped(&self, number: &u64) -> String {
        indicatif::HumanCount(*number).to_string()
    }

    fn has_weaknesses(&self) -> bool {
        self.report.warnings().next().is_some() || !self.report.diagnosis.blockers.is_empty()
    }

    fn warnings(&self) -> BTreeMap<String, Vec<&Warning>> {
        self.report.warnings().into_group_map_by(|it| it.kind.to_string()).into_iter().collect()
    }

    fn tone(&self, tone: &Tone) -> String {
        format!("{tone:?}").to_lowercase()
    }

    /// The id of a place's line, if its file is on the page.
    fn anchor(&self, place: &Place) -> Option<String> {
        let file = self.files.iter().position(|file| file.source.report_path == place.path)?;
        Some(format!("f{file}-{}", place.line))
    }

    fn source(&self, file: &usize) -> Vec<SourceLine<'_>> {
        let (file, mut ranks) = (&self.files[*file], HashMap::new());
        let sources = self
            .report
            .results
            .suites
            .iter()
            .take(1)
            .flat_map(|it| &it.harness.build.project.sources);
        let source = sources.take_while(|it| it.path != file.source.path).count();
        for (rank, blocker) in (1..).zip(&self.report.diagnosis.blockers) {
            for &(_, line) in blocker.lines.range((source, 0)..(source + 1, 0)) {
                ranks.entry(line).or_insert(rank);
            }
        }
        Vec::from_iter((1..).zip(highlight::lines(&file.source.text)).map(|(number, pieces)| {
            let hits = file.lines.get(&number).copied();
            let class = match hits {
                None => "",
                Some(Hits { succeeded: 0, reverted: 0 }) => "miss",
                Some(Hits { succeeded: 0, .. }) => "reverted",
                Some(_) => "hit",
            };
            let blocker = ranks.get(&number).copied().filter(|_| class == "miss");
            SourceLine { number, class, hits: hits.unwrap_or_default(), blocker, pieces }
        }))
    }
}
