//! Real compilers turn real projects into artifacts.

mod crytic;
mod facts;
mod forge;
mod projects;
mod solc;
mod staleness;
mod vyper;

use std::path::Path;

use anyhow::Result;
use medusa::internal::compile::{CodeKind, Project, compile};
use medusa::internal::config::{Overrides, Settings, load_in};

/// The solc of this version, which is fetched if none is installed.
pub fn solc_of(version: &str) -> std::path::PathBuf {
    medusa::internal::compile::solc_executable(&version.parse().unwrap()).unwrap()
}

fn settings(root: &Path, target: &str) -> Settings {
    load_in(root, &Overrides { target: Some(target.into()), ..Overrides::default() }).unwrap()
}

fn build(root: &Path, target: &str) -> Result<Project> {
    compile(&settings(root, target))
}

fn error_of(result: Result<Project>) -> String {
    format!("{:#}", result.map(|project| names(&project)).unwrap_err())
}

fn names(project: &Project) -> Vec<String> {
    (0..project.artifacts.len()).map(|artifact| project.qualified_name(artifact)).collect()
}

/// The `path:line` of an instruction in `contract` that was compiled from exactly `text`.
fn place_of(project: &Project, contract: &str, text: &str) -> Option<String> {
    let artifact = project.find(contract).unwrap();
    let (pc, location) = project
        .locations(artifact, CodeKind::Runtime)
        .find(|(_, at)| project.sources[at.source].text[at.span.clone()] == *text)?;
    assert_eq!(project.locate(artifact, CodeKind::Runtime, pc).as_ref(), Some(&location));
    let source = &project.sources[location.source];
    Some(format!("{}:{}", source.report_path, source.line(location.span.start)))
}

/// The runtime code of `contract` with every link and immutable filled in.
fn deployed(project: &Project, contract: &str) -> Vec<u8> {
    let code = &project.artifacts[project.find(contract).unwrap()].runtime;
    let mut bytes = code.bytes.to_vec();
    let links = code.links.iter().map(|link| link.offset..link.offset + 20);
    links.chain(code.immutables.clone()).for_each(|hole| bytes[hole].fill(0xaa));
    bytes
}
