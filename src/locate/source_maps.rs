//! Maps the program counters of running code to source locations, and tells which are the user's.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use alloy_primitives::U256;
use itertools::Itertools;
use regex::Regex;

use crate::bytecode::{instructions, op};
use crate::chain::{self, PcInfo, Site, SourceMap};
use crate::compile::{
    ArtifactCode, CodeKind, Jump, Project, Source, SourceFunction, SourceLocation,
};
use crate::harness::Build;

/// Folders of test libraries. A failure is never placed at one of their lines.
const TEST_LIBRARIES: [&str; 4] = ["forge-std/", "ds-test/", "chimera/", "fuzzlib/"];

/// A pattern for the names of assertion helpers.
pub const HELPER_NAMES: &str =
    r"_?assert(?:Eq|NotEq|Neq|[GL]te?|[GL]e|True|False|WithMsg|Approx)\w*|t|n?eq|[gl]te?";

/// The header of an assertion helper, which projects often keep a copy of.
static ASSERTION_HELPER: LazyLock<Regex> = LazyLock::new(|| {
    let header = format!(r"^function\s+(?:{HELPER_NAMES})\s*\([^{{]*\b(?:internal|private)\b");
    Regex::new(&header).expect("a valid pattern")
});

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
#[display("{path}:{line}")]
pub struct Place {
    /// The file, as reports name it.
    pub path: String,
    /// The line, counted from 1.
    pub line: usize,
    /// Where the statement starts in the file, which tells apart two statements of one line.
    pub offset: usize,
    /// The text of the line, without its indentation, or of a call that the line only begins.
    pub text: String,
    /// The whole statement, on one line.
    pub statement: String,
}

impl Place {
    pub fn new(source: &Source, offset: usize) -> Self {
        let line = source.line(offset);
        let text = source.text.lines().nth(line - 1).unwrap_or_default().trim();
        let span = source.statements.iter().find(|it| it.start == offset);
        let statement =
            span.map_or(text, |it| &source.text[it.clone()]).split_whitespace().join(" ");
        let is_begun = text.ends_with('(') && statement.starts_with(text);
        let text = if is_begun { statement.clone() } else { text.to_owned() };
        Self { path: source.report_path.clone(), line, offset, text, statement }
    }
}

/// The source maps of a project's code, each made when it is first needed.
pub struct SourceMaps {
    pub build: Arc<Build>,
    pc_infos: Vec<OnceLock<Arc<[PcInfo]>>>,
    entries: Vec<OnceLock<HashMap<usize, usize>>>,
}

/// The artifact and program that a source map's id stands for.
pub fn program(map_id: usize) -> (usize, CodeKind) {
    (map_id / 2, if map_id % 2 == 1 { CodeKind::Init } else { CodeKind::Runtime })
}

pub fn is_test_library(source: &Source) -> bool {
    let folder = |name| source.path.starts_with(name) || source.path.contains(&format!("/{name}"));
    TEST_LIBRARIES.into_iter().any(folder)
}

/// Whether the text of a function defines a helper such as `assertEq` or `t`.
pub fn is_assertion_helper(function: &str) -> bool {
    ASSERTION_HELPER.is_match(function)
}

pub fn covers(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

pub fn function_at<'a>(source: &'a Source, span: &Range<usize>) -> Option<&'a SourceFunction> {
    source.functions.iter().find(|function| covers(&function.span, span))
}

/// A function's name without its contract's.
pub fn bare_name(function: &SourceFunction) -> &str {
    function.name.rsplit('.').next().unwrap_or_default()
}

/// The innermost statement around `span`, or else `span`.
pub fn statement_at<'a>(source: &'a Source, span: &'a Range<usize>) -> &'a Range<usize> {
    let around = source.statements.iter().filter(|statement| covers(statement, span));
    around.min_by_key(|statement| statement.len()).unwrap_or(span)
}

/// Whether `text` has `name` as a whole identifier.
pub fn mentions(text: &str, name: &str) -> bool {
    let in_name = |it: char| it.is_ascii_alphanumeric() || it == '_' || it == '$';
    text.match_indices(name).any(|(start, _)| {
        !text[..start].ends_with(in_name) && !text[start + name.len()..].starts_with(in_name)
    })
}

/// The number that an instruction pushes, if it is small enough to be a pc.
pub fn pushed_pc(immediate: &[u8]) -> Option<usize> {
    (1..=3).contains(&immediate.len()).then(|| U256::from_be_slice(immediate).to())
}

impl chain::SourceMapLookup for SourceMaps {
    fn source_map(&self, code: &[u8], is_init: bool) -> Option<SourceMap> {
        let project = self.project();
        let artifact = if is_init { project.identify_init(code) } else { project.identify(code) }?;
        let id = 2 * artifact + usize::from(is_init);
        Some(SourceMap { id, pc_infos: self.pc_infos(id).clone() })
    }
}

impl SourceMaps {
    pub fn new(build: &Arc<Build>) -> Arc<Self> {
        let maps = 2 * build.project.artifacts.len();
        Arc::new(Self {
            build: build.clone(),
            pc_infos: vec![OnceLock::new(); maps],
            entries: vec![OnceLock::new(); maps],
        })
    }

    pub fn project(&self) -> &Project {
        &self.build.project
    }

    pub fn code(&self, map_id: usize) -> &ArtifactCode {
        let (artifact, kind) = program(map_id);
        self.project().artifacts[artifact].code(kind)
    }

    /// Whether the branch at `site` is in a line of the user's, and not in an assertion helper, a
    /// test library or a routine of the compiler.
    pub fn is_own(&self, site: Site) -> bool {
        let pc_infos = self.map_id_of(site).map(|id| self.pc_infos(id));
        pc_infos.and_then(|it| it.get(site.pc as usize)).is_some_and(|info| info.own)
    }

    pub fn locate_site(&self, site: Site) -> Option<SourceLocation> {
        self.locate(self.map_id_of(site)?, site.pc)
    }

    fn map_id_of(&self, site: Site) -> Option<usize> {
        self.build.artifact_of_shape(site.code).map(|artifact| 2 * artifact)
    }

    fn pc_infos(&self, map_id: usize) -> &Arc<[PcInfo]> {
        self.pc_infos[map_id].get_or_init(|| {
            let (project, (artifact, kind)) = (self.project(), program(map_id));
            let code = self.code(map_id);
            let mut pc_infos = vec![PcInfo::default(); code.bytes.len()];
            for jump in instructions(&code.bytes).filter(|it| it.opcode == op::JUMP) {
                let (info, mark) = (&mut pc_infos[jump.pc], code.jump(jump.pc));
                (info.enters, info.leaves) = (mark == Jump::In, mark == Jump::Out);
            }
            let mut is_own_by_span = HashMap::new();
            for (pc, SourceLocation { source, span, .. }) in project.locations(artifact, kind) {
                let entry = is_own_by_span.entry((source, span));
                pc_infos[pc].own = *entry
                    .or_insert_with_key(|(_, span)| is_own(&project.sources[source], span, kind));
            }
            pc_infos.into()
        })
    }

    /// Whether several paths lead to the `JUMPDEST` at `pc`.
    pub fn is_junction(&self, map_id: usize, pc: usize) -> bool {
        self.entries(map_id).get(&pc).is_some_and(|&count| count > 1)
    }

    /// For each `JUMPDEST`, how many instructions push its address or fall through to it.
    pub fn entries(&self, map_id: usize) -> &HashMap<usize, usize> {
        self.entries[map_id].get_or_init(|| {
            let code = instructions(&self.code(map_id).bytes);
            let pairs = code.clone().zip(code.clone().skip(1));
            let targets = pairs.filter(|(_, next)| next.opcode == op::JUMPDEST);
            let mut entries: HashMap<_, _> =
                targets.map(|(it, next)| (next.pc, usize::from(!ends_block(it.opcode)))).collect();
            for pc in code.filter_map(|it| pushed_pc(it.immediate)) {
                entries.entry(pc).and_modify(|count| *count += 1);
            }
            entries
        })
    }

    pub fn locate(&self, map_id: usize, pc: u32) -> Option<SourceLocation> {
        let (artifact, kind) = program(map_id);
        self.project().locate(artifact, kind, pc as usize)
    }

    /// The line on which the statement around `location` begins.
    pub fn place(&self, location: &SourceLocation) -> Place {
        let source = &self.project().sources[location.source];
        Place::new(source, statement_at(source, &location.span).start)
    }

    /// Where a function of a contract, or one that it inherits, is declared.
    pub fn declaration(&self, artifact: usize, name: &str) -> Option<Place> {
        let project = self.project();
        project.locations(artifact, CodeKind::Runtime).find_map(|(_, location)| {
            let source = &project.sources[location.source];
            let function = function_at(source, &location.span)?;
            (bare_name(function) == name).then(|| Place::new(source, function.span.start))
        })
    }
}

/// Whether execution never falls through `opcode` to the next instruction.
pub fn ends_block(opcode: u8) -> bool {
    matches!(opcode, op::STOP | op::JUMP | op::RETURN | op::REVERT | op::INVALID | op::SELFDESTRUCT)
}

/// Whether `span` is a line of the user's. solc maps generated code to a whole function or
/// contract, and a constant's use to its declaration. So outside functions, only initializers
/// count.
fn is_own(source: &Source, span: &Range<usize>, kind: CodeKind) -> bool {
    let is_specific = if let Some(function) = function_at(source, span) {
        function.span != *span && !is_assertion_helper(&source.text[function.span.clone()])
    } else {
        let declaration =
            source.text[..span.start].rsplit([';', '{', '}']).next().unwrap_or_default();
        kind == CodeKind::Init && declaration.contains('=') && !declaration.contains("constant")
    };
    is_specific && !is_test_library(source)
}
