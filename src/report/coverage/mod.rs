//! Measures which lines, functions and branches a campaign reached.
//!
//! In: the suites' deployments and sequences. Out: a [`FileCoverage`] for each source file.
//! `collect` replays the sequences and counts instructions, `attribution` decides which
//! instructions ran for the source that they map to, and this file sums those counts by statement,
//! function and branch.

mod attribution;
mod collect;
mod outline;

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use rayon::prelude::*;

use self::attribution::{MappedInstruction, map_instructions};
pub(super) use self::collect::{CorpusReplay, add_blocks};
pub(super) use self::outline::SpanIndex;
use super::ReplayContext;
use super::diagnosis::is_diagnosed;
use crate::campaign::SuiteResults;
use crate::chain::{BlockHits, Hits};
use crate::compile::Source;
use crate::config::OutputSettings;
use crate::locate::source_maps::{SourceMaps, is_test_library};

/// The coverage of one source file.
pub(super) struct FileCoverage<'a> {
    pub source: &'a Source,
    /// The lines on which a statement, a branch or a function begins.
    pub lines: BTreeMap<usize, Hits>,
    /// Each function's line, name and hits.
    pub functions: Vec<(usize, &'a str, u64)>,
    /// Each branch's line, and the hits of its two sides.
    pub branches: Vec<(usize, [u64; 2])>,
}

/// The hits of one file's statements, functions and branches, by index. An item is absent if no
/// executed bytecode has an instruction for it.
#[derive(Default)]
struct FileHits {
    statements: HashMap<usize, Hits>,
    functions: HashMap<usize, Hits>,
    /// How often each branch was reached, and the hits of its two sides.
    branches: HashMap<usize, (Hits, [u64; 2])>,
}

/// The hits of every source file.
pub(super) struct SourceHits<'a> {
    /// By source.
    pub outlines: Vec<SpanIndex<'a>>,
    files: Vec<FileHits>,
}

impl<'a> SourceHits<'a> {
    /// Attributes `blocks` to the sources. The code of `also_known` source maps counts as unreached
    /// if none of it ran.
    pub fn new(
        source_maps: &'a SourceMaps,
        blocks: BlockHits,
        also_known: impl Iterator<Item = usize>,
    ) -> Self {
        let sources = &source_maps.project().sources;
        let outlines: Vec<_> = sources.iter().map(SpanIndex::new).collect();
        let blocks = blocks.into_iter().map(|((map_id, block), hits)| (map_id, (block, hits)));
        let mut blocks = blocks.into_group_map();
        for map_id in also_known {
            blocks.entry(map_id).or_default();
        }
        let maps = blocks
            .par_iter()
            .map(|(&map_id, blocks)| map_instructions(source_maps, &outlines, map_id, blocks));
        let mut files: Vec<_> = sources.iter().map(|_| FileHits::default()).collect();
        for mapped in maps.collect::<Vec<_>>() {
            for (source, mapped) in mapped.into_iter().into_group_map_by(|it| it.location.source) {
                files[source].add(&outlines[source], &mapped);
            }
        }
        files.iter_mut().zip(&outlines).for_each(|(file, outline)| file.infer(outline));
        Self { outlines, files }
    }

    /// Whether a statement ran; `None` if it has no instructions.
    pub fn statement_ran(&self, source: usize, statement: usize) -> Option<bool> {
        self.files[source].statements.get(&statement).map(|hits| hits.total() > 0)
    }

    /// Whether a function's body ran; `None` if it has no instructions.
    pub fn function_ran(&self, source: usize, function: usize) -> Option<bool> {
        self.files[source].functions.get(&function).map(|hits| hits.total() > 0)
    }

    /// How many of a branch's two sides were taken.
    pub fn sides_taken(&self, source: usize, branch: usize) -> usize {
        let sides = self.files[source].branches.get(&branch).map(|it| it.1);
        sides.into_iter().flatten().filter(|&hits| hits > 0).count()
    }
}

/// Replays the suites, and maps what ran to the sources that `output` does not exclude, sorted by
/// path. `replayed` holds the blocks of the suites that the diagnosis has replayed already.
pub(super) fn measure<'a>(
    cx: &'a ReplayContext,
    suites: &[SuiteResults],
    replayed: Option<&BlockHits>,
    output: &OutputSettings,
) -> anyhow::Result<Vec<FileCoverage<'a>>> {
    let others = suites.par_iter().filter(|it| replayed.is_none() || !is_diagnosed(it));
    let others = others.map(|suite| Ok(CorpusReplay::new(cx, suite)?.blocks));
    let (others, mut blocks) = (others.collect::<anyhow::Result<Vec<_>>>()?, BlockHits::default());
    for more in collect::deployments(cx, suites)?.iter().chain(&others).chain(replayed) {
        add_blocks(&mut blocks, more);
    }
    let SourceHits { outlines, files: file_hits } =
        SourceHits::new(&cx.source_maps, blocks, std::iter::empty());
    let shown = outlines.iter().zip(file_hits).filter(|(SpanIndex { source, .. }, _)| {
        !is_test_library(source)
            && !output.coverage_exclusions.is_match(&source.path)
            && !output.no_match_coverage.as_ref().is_some_and(|it| it.is_match(&source.path))
    });
    let files = shown.map(|(outline, file_hits)| file_hits.into_file(outline));
    Ok(files
        .filter(|file| !file.lines.is_empty())
        .sorted_by_key(|file| &file.source.report_path)
        .collect())
}

fn max_hits(a: Hits, b: Hits) -> Hits {
    Hits { succeeded: a.succeeded.max(b.succeeded), reverted: a.reverted.max(b.reverted) }
}

impl FileHits {
    /// Adds the hits of one contract's bytecode.
    fn add(&mut self, outline: &SpanIndex<'_>, mapped: &[MappedInstruction]) {
        // For each statement, the most hits among its stack-and-jump instructions, and the most
        // among its substantial ones.
        let mut statements = HashMap::<usize, [Option<Hits>; 2]>::new();
        let mut functions = HashMap::<usize, Hits>::new();
        for MappedInstruction { location, substantial, hits, sides } in mapped {
            let mut statement = outline.statement(&location.span);
            if let (Some(sides), Some(branch)) = (sides, outline.branch(&location.span)) {
                let (reached, sum) = self.branches.entry(branch).or_default();
                *reached = max_hits(*reached, *hits);
                *sum = [sum[0] + sides[0], sum[1] + sides[1]];
                statement = statement.or_else(|| outline.condition(&location.span));
            }
            if let Some(statement) = statement {
                let best = &mut statements.entry(statement).or_default()[usize::from(*substantial)];
                *best = Some(max_hits(best.unwrap_or_default(), *hits));
            } else if let Some(function) = outline.function(&location.span) {
                // An empty function has no statement to take its hits from.
                let span = &outline.source.functions[function].span;
                let is_empty = || !span.clone().any(|at| outline.statement(&(at..at)).is_some());
                let best = functions.entry(function).or_default();
                if max_hits(*best, *hits) != *best && is_empty() {
                    *best = max_hits(*best, *hits);
                }
            }
        }
        for (statement, [other, substantial]) in statements {
            let hits = substantial.or(other).unwrap_or_default();
            *self.statements.entry(statement).or_default() += hits;
            if let Some(function) = outline.function(&outline.source.statements[statement]) {
                let best = functions.entry(function).or_default();
                *best = max_hits(*best, hits);
            }
        }
        for (function, hits) in functions {
            *self.functions.entry(function).or_default() += hits;
        }
    }

    /// Gives a statement without hits the hits of its successor, if only this statement leads
    /// there. The optimizer may have merged its code with another statement's.
    fn infer(&mut self, outline: &SpanIndex<'_>) {
        for next in (1..outline.source.statements.len()).rev() {
            let ran = |index| self.statements.get(&index).copied().filter(|it| it.total() > 0);
            if let (None, Some(hits)) = (ran(next - 1), ran(next))
                && outline.dominates_next(next - 1)
            {
                self.statements.insert(next - 1, hits);
            }
        }
    }

    /// Converts to lines. An item without instructions counts as unreached if its function is.
    /// Otherwise the item was optimized away, and is left unmarked.
    fn into_file<'a>(self, outline: &SpanIndex<'a>) -> FileCoverage<'a> {
        let source = outline.source;
        let function_hits = |index| self.functions.get(&index).copied().unwrap_or_default();
        let is_unreached =
            |span| outline.function(span).is_some_and(|it| function_hits(it).total() == 0);
        let (mut lines, mut functions, mut branches) = (BTreeMap::new(), Vec::new(), Vec::new());
        let mut mark = |offset, hits| {
            let line = lines.entry(source.line(offset)).or_default();
            *line = max_hits(*line, hits);
        };
        for (index, function) in source.functions.iter().enumerate() {
            let (start, hits) = (function.span.start, function_hits(index));
            mark(start, hits);
            functions.push((source.line(start), function.name.as_str(), hits.total()));
        }
        for (index, span) in source.statements.iter().enumerate() {
            let hits = self.statements.get(&index).copied();
            if let Some(hits) = hits.or_else(|| is_unreached(span).then(Hits::default)) {
                mark(span.start, hits);
            }
        }
        for (index, span) in source.branches.iter().enumerate() {
            // The initializer of a state variable has no lines of its own, and so no branches.
            let counts = self.branches.get(&index).filter(|_| outline.function(span).is_some());
            let counts = counts.copied().or_else(|| is_unreached(span).then(Default::default));
            if let Some((reached, sides)) = counts {
                mark(span.start, reached);
                branches.push((source.line(span.start), sides));
            }
        }
        functions.sort_unstable();
        branches.sort_by_key(|(line, _)| *line);
        FileCoverage { source, lines, functions, branches }
    }
}

impl FileCoverage<'_> {
    /// The lines that ran, if only in reverted calls.
    pub fn lines_hit(&self) -> usize {
        self.lines.values().filter(|hits| hits.total() > 0).count()
    }
}
