//! From a program counter to a place in the sources.

use std::ops::Range;

pub use foundry_compilers_artifacts_solc::sourcemap::Jump;
use foundry_compilers_artifacts_solc::sourcemap::{self, SourceElement};

use super::{Artifact, Code, Project, Source};

const PUSH1: u8 = 0x60;
pub(super) const PUSH32: u8 = 0x7f;

/// Each mapped instruction's offset and entry in the source map, in order.
pub(crate) type Instructions = Vec<(usize, SourceElement)>;

/// One of an artifact's two programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CodeKind {
    /// The constructor.
    Init,
    /// The deployed code.
    Runtime,
}

/// The source that an instruction was compiled from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The file, as an index in [`Project::sources`].
    pub source: usize,
    /// The bytes in that file.
    pub span: Range<usize>,
    /// Whether the instruction enters or leaves a function.
    pub jump: Jump,
}

impl Project {
    /// The source of the instruction at `pc`; `None` for code that the compiler made up.
    pub fn locate(&self, artifact: usize, kind: CodeKind, pc: usize) -> Option<Location> {
        let artifact = &self.artifacts[artifact];
        self.location(artifact, artifact.code(kind).element(pc)?)
    }

    /// The offset and source of every instruction that has one, in order.
    pub fn locations(
        &self,
        artifact: usize,
        kind: CodeKind,
    ) -> impl Iterator<Item = (usize, Location)> {
        let artifact = &self.artifacts[artifact];
        let instructions = artifact.code(kind).instructions().iter();
        instructions.filter_map(|(pc, element)| Some((*pc, self.location(artifact, element)?)))
    }

    /// A location as `path:line`.
    pub fn describe(&self, location: &Location) -> String {
        let source = &self.sources[location.source];
        format!("{}:{}", source.report_path, source.line(location.span.start))
    }

    fn location(&self, artifact: &Artifact, element: &SourceElement) -> Option<Location> {
        let source = (*self.builds.get(artifact.build)?.get(element.index()? as usize)?)?;
        let start = element.offset() as usize;
        let span = start..start + element.length() as usize;
        self.sources[source].text.get(span.clone())?;
        Some(Location { source, span, jump: element.jump() })
    }
}

impl Artifact {
    /// Its init or runtime code.
    pub fn code(&self, kind: CodeKind) -> &Code {
        match kind {
            CodeKind::Init => &self.init,
            CodeKind::Runtime => &self.runtime,
        }
    }
}

impl Code {
    /// Whether the instruction at `pc` enters or leaves a function, also where it has no source.
    pub fn jump(&self, pc: usize) -> Jump {
        self.element(pc).map_or(Jump::Regular, SourceElement::jump)
    }

    fn element(&self, pc: usize) -> Option<&SourceElement> {
        let instructions = self.instructions();
        let index = instructions.binary_search_by_key(&pc, |(pc, _)| *pc).ok()?;
        Some(&instructions[index].1)
    }

    fn instructions(&self) -> &Instructions {
        self.instructions.get_or_init(|| {
            let elements = sourcemap::parse(&self.source_map).unwrap_or_default();
            instruction_offsets(&self.bytes).zip(elements).collect()
        })
    }
}

pub(super) fn instruction_offsets(code: &[u8]) -> impl Iterator<Item = usize> {
    let next = |&pc: &usize| match *code.get(pc)? {
        push @ PUSH1..=PUSH32 => Some(pc + 2 + usize::from(push - PUSH1)),
        _ => Some(pc + 1),
    };
    std::iter::successors(Some(0), next).take_while(|&pc| pc < code.len())
}

impl Source {
    /// The line, counted from 1, that holds the byte at `offset`.
    pub fn line(&self, offset: usize) -> usize {
        let starts = self.line_starts.get_or_init(|| {
            [0].into_iter().chain(self.text.match_indices('\n').map(|(at, _)| at + 1)).collect()
        });
        starts.partition_point(|&start| start <= offset)
    }
}
