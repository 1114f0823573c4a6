//! What the corpus commands print, as styled text and as JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use super::files::shown;
use super::lines::{Lines, Tone};
use super::{ReplayContext, ReplayLimits, coverage};
use crate::campaign::SuiteResults;
use crate::corpus::{HarnessCorpus, Inventory, SequenceKind};
use crate::stages::Stats;

/// The output of `medusa corpus stats`.
#[derive(Default, Serialize)]
pub struct CorpusStats {
    sequences: usize,
    failures: usize,
    /// How many of the sequences and failures come from Medusa's or Echidna's files.
    imported: usize,
    redundant: usize,
    branches: usize,
    lengths: Option<LengthStats>,
    functions: BTreeMap<String, CallCounts>,
    /// How many files give no sequence, by cause.
    skipped: BTreeMap<String, usize>,
}

#[derive(Serialize)]
struct LengthStats {
    min: usize,
    median: usize,
    max: usize,
    total: usize,
}

#[derive(Default, Serialize)]
struct CallCounts {
    calls: u64,
    reverts: u64,
}

impl CorpusStats {
    /// Runs every sequence, and counts.
    pub fn new(inventory: &Inventory) -> Result<Self> {
        let entries = || inventory.corpora.iter().flat_map(|it| &it.entries).map(|(it, _)| it);
        let lengths = entries().map(|it| it.steps.len()).sorted().collect_vec();
        let mut stats = Self {
            sequences: entries().filter(|it| it.kind == SequenceKind::Sequence).count(),
            failures: entries().filter(|it| it.kind == SequenceKind::Failure).count(),
            imported: entries().filter(|it| it.imported).count(),
            lengths: lengths.last().map(|&max| LengthStats {
                min: lengths[0],
                median: lengths[lengths.len() / 2],
                max,
                total: lengths.iter().sum(),
            }),
            ..Self::default()
        };
        for file in &inventory.unusable {
            *stats.skipped.entry(file.cause.clone()).or_default() += 1;
        }
        let analyses = inventory.corpora.par_iter().map(HarnessCorpus::analyze);
        for analysis in analyses.collect::<Result<Vec<_>>>()? {
            stats.branches += analysis.branches;
            stats.redundant += analysis.redundant.len();
            for (name, (calls, reverts)) in analysis.functions {
                let sum = stats.functions.entry(name).or_default();
                (sum.calls, sum.reverts) = (sum.calls + calls, sum.reverts + reverts);
            }
        }
        Ok(stats)
    }

    pub fn text(&self) -> String {
        let mut lines = Lines::default();
        let mut row =
            |name: &str, value: String| lines.push(Tone::Plain, format!("{name:<10} {value}"));
        row("Sequences", format!("{} ({} redundant)", self.sequences, self.redundant));
        row("Failures", self.failures.to_string());
        row("Imported", self.imported.to_string());
        row("Branches", self.branches.to_string());
        if let Some(LengthStats { min, median, max, total }) = self.lengths {
            row("Steps", format!("{min} to {max}, median {median}, {total} in all"));
        }
        self.skipped.iter().for_each(|(cause, count)| row("Skipped", format!("{count}: {cause}")));
        if !self.functions.is_empty() {
            lines.push(Tone::Plain, "");
            lines.push(Tone::Heading, "   Calls  Reverts  Function");
        }
        for (name, CallCounts { calls, reverts }) in &self.functions {
            let tone = if calls == reverts { Tone::Warning } else { Tone::Plain };
            lines.push(tone, format!("{calls:>8} {reverts:>8}  {name}"));
        }
        lines.styled()
    }
}

/// What each of two corpora reaches and the other does not.
#[derive(Serialize)]
pub struct CorpusDiff {
    left: ExclusiveCoverage,
    right: ExclusiveCoverage,
}

#[derive(Serialize)]
struct ExclusiveCoverage {
    directory: String,
    /// As `path:line`.
    lines: Vec<String>,
    /// The `path:line` of each branch with a side that only this corpus takes.
    branches: Vec<String>,
}

/// What a corpus reaches in the sources.
#[derive(Default)]
struct ReachedSource {
    /// By path and line.
    lines: BTreeSet<(String, usize)>,
    /// By path, line, and number among the sides of that line's branches.
    sides: BTreeSet<(String, usize, usize)>,
}

impl ReachedSource {
    /// Also deploys the harnesses of `other`, so that set-up code never counts as a difference.
    fn new(inventory: &Inventory, other: &Inventory) -> Result<Self> {
        let suite = |corpus: &HarnessCorpus, is_run: bool| SuiteResults {
            fixed: Vec::new(),
            harness: corpus.harness.clone(),
            tests: Vec::new(),
            stats: Stats::default(),
            functions: Vec::new(),
            corpus: corpus.entries.iter().filter(|_| is_run).map(|it| it.0.steps.clone()).collect(),
            growth: Vec::new(),
            observations: None,
        };
        let own = inventory.corpora.iter().map(|it| suite(it, true));
        let suites = own.chain(other.corpora.iter().map(|it| suite(it, false))).collect_vec();
        let mut reached = Self::default();
        let Some(SuiteResults { harness, .. }) = suites.first() else { return Ok(reached) };
        let cx = ReplayContext::new(&harness.build, ReplayLimits::default());
        for file in coverage::measure(&cx, &suites, None, &harness.settings.output)? {
            let path = || file.source.report_path.clone();
            let lines = file.lines.iter().filter(|(_, hits)| hits.total() > 0);
            reached.lines.extend(lines.map(|(&line, _)| (path(), line)));
            for branches in file.branches.chunk_by(|a, b| a.0 == b.0) {
                let taken = branches.iter().flat_map(|it| it.1).positions(|hits| hits > 0);
                reached.sides.extend(taken.map(|side| (path(), branches[0].0, side)));
            }
        }
        Ok(reached)
    }

    fn without(&self, other: &Self, directory: &std::path::Path) -> ExclusiveCoverage {
        let lines = self.lines.difference(&other.lines);
        let sides = self.sides.difference(&other.sides);
        ExclusiveCoverage {
            directory: shown(directory),
            lines: lines.map(|(path, line)| format!("{path}:{line}")).collect(),
            branches: sides.map(|(path, line, _)| format!("{path}:{line}")).dedup().collect(),
        }
    }
}

impl CorpusDiff {
    /// Measures the coverage of two directories, as the coverage reports do.
    pub fn new(directories: &[PathBuf; 2], left: &Inventory, right: &Inventory) -> Result<Self> {
        let (left, right) = (ReachedSource::new(left, right)?, ReachedSource::new(right, left)?);
        Ok(Self {
            left: left.without(&right, &directories[0]),
            right: right.without(&left, &directories[1]),
        })
    }

    pub fn text(&self) -> String {
        let mut text = Lines::default();
        for ExclusiveCoverage { directory, lines, branches } in [&self.left, &self.right] {
            let counts = format!("{} line(s), {} branch(es)", lines.len(), branches.len());
            text.push(Tone::Heading, format!("Only {directory} reaches: {counts}"));
            lines.iter().for_each(|place| text.push(Tone::Plain, format!("  line    {place}")));
            branches.iter().for_each(|place| text.push(Tone::Plain, format!("  branch  {place}")));
        }
        text.styled()
    }
}

/// Files that were removed, or would be.
#[derive(Serialize)]
pub struct Removal {
    applied: bool,
    files: Vec<RemovedFile>,
    /// The files that stay.
    kept: usize,
}

#[derive(Serialize)]
struct RemovedFile {
    file: String,
    cause: String,
}

impl Removal {
    /// The removal of `files` from `inventory`, each with its cause.
    pub fn new(inventory: &Inventory, files: Vec<(PathBuf, String)>, applied: bool) -> Self {
        let usable: usize = inventory.corpora.iter().map(|it| it.entries.len()).sum();
        let kept = usable + inventory.unusable.len() - files.len();
        let files =
            files.into_iter().map(|(path, cause)| RemovedFile { file: shown(&path), cause });
        Self { applied, files: files.collect(), kept }
    }

    pub fn text(&self) -> String {
        let (mut lines, count, kept) = (Lines::default(), self.files.len(), self.kept);
        for RemovedFile { file, cause } in &self.files {
            lines.push(Tone::Plain, format!("{file}: {cause}"));
        }
        let summary = match self.applied {
            _ if count == 0 => format!("Nothing to remove; {kept} file(s) stay"),
            true => format!("Removed {count} file(s); {kept} stay"),
            false => format!("Would remove {count} file(s) and keep {kept}; add --apply to do so"),
        };
        lines.push(Tone::Heading, summary);
        lines.styled()
    }
}
