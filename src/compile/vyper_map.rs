//! Rewrites Vyper's source maps to mean what solc's do.
//!
//! Vyper counts characters where solc counts bytes. From 0.4 on, it also has an entry for each byte
//! of the code, where solc has one for each instruction.

use itertools::Itertools;
use semver::Version;

use super::source_map::{Jump, SourceElement, parse};
use super::{ArtifactCode, Project, vyper};
use crate::bytecode::instructions;

pub(super) fn convert(project: &mut Project) {
    for artifact in &mut project.artifacts {
        let Some(version) = artifact.compiler.strip_prefix("vyper ") else { continue };
        let is_per_byte = Version::parse(version).is_ok_and(|it| it >= vyper::MODULES);
        let starts = project.builds[artifact.build].iter().map(|source| {
            let text = source.map_or("", |source| &project.sources[source].text);
            text.char_indices().map(|(at, _)| at).chain([text.len()]).collect_vec()
        });
        let starts = starts.collect_vec();
        for code in [&mut artifact.init, &mut artifact.runtime] {
            let elements = per_instruction(code, is_per_byte);
            code.source_map = elements.iter().map(|element| entry(element, &starts)).join(";");
        }
    }
}

fn per_instruction(code: &ArtifactCode, is_per_byte: bool) -> Vec<SourceElement> {
    let elements = parse(&code.source_map).unwrap_or_default();
    if !is_per_byte {
        return elements;
    }
    instructions(&code.bytes).map_while(|it| elements.get(it.pc).copied()).collect()
}

/// `starts` has, for each source id, the byte offset of each character and of the text's end.
fn entry(element: &SourceElement, starts: &[Vec<usize>]) -> String {
    let place = || {
        // Vyper 0.3 marks generated code by an empty span, and keeps the source id.
        let id = element.source_id.filter(|_| element.length > 0)? as usize;
        let (starts, first) = (starts.get(id)?, element.offset as usize);
        let (start, end) = (starts.get(first)?, starts.get(first + element.length as usize)?);
        Some(format!("{start}:{}:{id}", end - start))
    };
    let jump = match element.jump {
        Jump::In => 'i',
        Jump::Out => 'o',
        Jump::Regular => '-',
    };
    format!("{}:{jump}", place().as_deref().unwrap_or("-1:-1:-1"))
}
