//! Maps a program counter to a place in the sources.

use std::ops::Range;

use super::{Artifact, ArtifactCode, Project, Source};
use crate::bytecode;

/// One entry of a source map.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct SourceElement {
    pub(super) offset: u32,
    pub(super) length: u32,
    /// The compiler's source id; `None` for compiler-generated code.
    pub(super) source_id: Option<u32>,
    pub(super) jump: Jump,
}

/// Whether an instruction jumps into a function, returns from one, or stays in its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Jump {
    In,
    Out,
    #[default]
    Regular,
}

/// Reads solc's compressed source map: entries `offset:length:source:jump`, separated by `;`. An
/// empty or missing field repeats the previous entry's, and -1 means none. `None` if malformed.
pub(super) fn parse(map: &str) -> Option<Vec<SourceElement>> {
    let number = |text: &str| if text == "-1" { Some(0) } else { text.parse().ok() };
    let mut element = SourceElement::default();
    let entries = map.split(';').filter(|_| !map.is_empty()).map(|entry| {
        for field in entry.split(':').enumerate() {
            match field {
                (_, "") | (4.., _) => {}
                (0, offset) => element.offset = number(offset)?,
                (1, length) => element.length = number(length)?,
                (2, "-1") => element.source_id = None,
                (2, id) => element.source_id = Some(id.parse().ok()?),
                (3, "i") => element.jump = Jump::In,
                (3, "o") => element.jump = Jump::Out,
                (3, _) => element.jump = Jump::Regular,
            }
        }
        Some(element)
    });
    entries.collect()
}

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
pub struct SourceLocation {
    /// The file, as an index in [`Project::sources`].
    pub source: usize,
    /// The bytes in that file.
    pub span: Range<usize>,
    pub jump: Jump,
}

impl Project {
    /// The source of the instruction at `pc`; `None` for compiler-generated code.
    pub fn locate(&self, artifact: usize, kind: CodeKind, pc: usize) -> Option<SourceLocation> {
        let artifact = &self.artifacts[artifact];
        self.location(artifact, artifact.code(kind).element(pc)?)
    }

    /// The offset and source of every instruction that has one, in order.
    pub fn locations(
        &self,
        artifact: usize,
        kind: CodeKind,
    ) -> impl Iterator<Item = (usize, SourceLocation)> {
        let artifact = &self.artifacts[artifact];
        let instructions = artifact.code(kind).instructions().iter();
        instructions.filter_map(|(pc, element)| Some((*pc, self.location(artifact, element)?)))
    }

    fn location(&self, artifact: &Artifact, element: &SourceElement) -> Option<SourceLocation> {
        let source = (*self.builds.get(artifact.build)?.get(element.source_id? as usize)?)?;
        let start = element.offset as usize;
        let span = start..start + element.length as usize;
        self.sources[source].text.get(span.clone())?;
        Some(SourceLocation { source, span, jump: element.jump })
    }
}

impl Artifact {
    pub fn code(&self, kind: CodeKind) -> &ArtifactCode {
        match kind {
            CodeKind::Init => &self.init,
            CodeKind::Runtime => &self.runtime,
        }
    }
}

impl ArtifactCode {
    /// Whether the instruction at `pc` enters or leaves a function, even in compiler-generated
    /// code.
    pub fn jump(&self, pc: usize) -> Jump {
        self.element(pc).map_or(Jump::Regular, |element| element.jump)
    }

    fn element(&self, pc: usize) -> Option<&SourceElement> {
        let instructions = self.instructions();
        let index = instructions.binary_search_by_key(&pc, |(pc, _)| *pc).ok()?;
        Some(&instructions[index].1)
    }

    fn instructions(&self) -> &[(usize, SourceElement)] {
        self.instructions.get_or_init(|| {
            let elements = parse(&self.source_map).unwrap_or_default();
            bytecode::instructions(&self.bytes).map(|it| it.pc).zip(elements).collect()
        })
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn empty_fields_repeat_the_previous_entry() {
        let elements = parse("1:2:0:i:1;;:9;-1:-1:-1:o;7::3:-").unwrap();
        let fields = elements.iter().map(|it| (it.offset, it.length, it.source_id, it.jump));
        let (first, third) = ((1, 2, Some(0), Jump::In), (1, 9, Some(0), Jump::In));
        let rest = [(0, 0, None, Jump::Out), (7, 0, Some(3), Jump::Regular)];
        assert_eq!(Vec::from_iter(fields), [&[first, first, third][..], &rest].concat());
        assert_eq!((parse(""), parse("1:x")), (Some(Vec::new()), None));
    }
}
