//! Builds a [`Project`] from the output of solc, vyper, forge or crytic-compile.

use std::collections::BTreeMap;

use alloy_json_abi::AbiItem;
use alloy_primitives::hex;
use anyhow::{Context, Result};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::ast::{self, ContractInfos};
use super::selection::is_vyper;
use super::{Artifact, ArtifactCode, LinkReference, Project, Source, vyper_map, vyper_outline};

/// The length of a library's placeholder in hex bytecode, which is that of an address.
const PLACEHOLDER_LENGTH: usize = 40;

/// Bytecode as solc and forge write it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct RawCode {
    pub object: String,
    pub source_map: Option<String>,
    pub link_references: BTreeMap<String, BTreeMap<String, Vec<Offsets>>>,
    pub immutable_references: BTreeMap<String, Vec<Offsets>>,
}

/// A range of bytecode that is filled in by linking or by the constructor.
#[derive(Deserialize)]
pub(super) struct Offsets {
    pub start: usize,
    pub length: usize,
}

/// Collects sources and contracts. A source must be added before the contracts that it declares.
#[derive(Default)]
pub(super) struct Assembler {
    sources: BTreeMap<String, (Source, ContractInfos)>,
    artifacts: Vec<(String, Artifact)>,
    builds: Vec<BTreeMap<usize, String>>,
}

impl Assembler {
    /// Adds a compiler run, given the path of each of its source ids, and returns its index.
    pub(super) fn add_build(&mut self, paths: BTreeMap<usize, String>) -> usize {
        self.builds.push(paths);
        self.builds.len() - 1
    }

    /// Adds a source, unless an earlier build had it.
    pub(super) fn add_source(
        &mut self,
        path: &str,
        text: String,
        ast: Option<&RawValue>,
    ) -> Result<()> {
        if !self.sources.contains_key(path) {
            let mut source = Source { path: path.to_owned(), text, ..Source::default() };
            if is_vyper(path.as_ref()) {
                vyper_outline::read(&mut source);
            }
            let declarations = ast.map(|ast| ast::read(ast, &mut source)).transpose();
            let declarations =
                declarations.with_context(|| format!("bad syntax tree of {path}"))?;
            self.sources.insert(path.to_owned(), (source, declarations.unwrap_or_default()));
        }
        Ok(())
    }

    pub(super) fn add_contract(
        &mut self,
        path: &str,
        name: &str,
        build: usize,
        compiler: &str,
        abi: Vec<Value>,
        [init, runtime]: [RawCode; 2],
    ) -> Result<&mut Artifact> {
        let context = || format!("cannot read the compiled {path}:{name}");
        let declaration = self.sources.get(path).with_context(context)?.1.get(name);
        let declaration = declaration.cloned().unwrap_or_default();
        // A library's items may name types that no call can encode, such as enums and storage
        // pointers. Those items are skipped.
        let items = abi.iter().map(AbiItem::deserialize);
        let items = items.filter(|item| item.is_ok() || !declaration.is_library);
        let artifact = Artifact {
            name: name.to_owned(),
            source: 0,
            build,
            compiler: compiler.to_owned(),
            is_library: declaration.is_library,
            abi: items.collect::<Result<_, _>>().with_context(context)?,
            init: init.decode().with_context(context)?,
            runtime: runtime.decode().with_context(context)?,
            inline_config: declaration.inline_config,
            storage_layout: None,
        };
        Ok(&mut self.artifacts.push_mut((path.to_owned(), artifact)).1)
    }

    pub(super) fn finish(mut self) -> Project {
        let sources = self.sources.into_values().map(|(source, _)| source).collect_vec();
        let index = |path: &String| sources.binary_search_by(|source| source.path.cmp(path)).ok();
        self.artifacts.sort_by(|(p, a), (q, b)| (p, &a.name).cmp(&(q, &b.name)));
        let artifacts = (self.artifacts.into_iter())
            .filter_map(|(path, artifact)| Some(Artifact { source: index(&path)?, ..artifact }))
            .collect();
        let builds = self.builds.iter().map(|paths| {
            let count = paths.last_key_value().map_or(0, |(id, _)| id + 1);
            (0..count).map(|id| paths.get(&id).and_then(index)).collect()
        });
        let mut project =
            Project { artifacts, builds: builds.collect(), sources, ..Project::default() };
        vyper_map::convert(&mut project);
        project
    }
}

impl RawCode {
    /// The byte offset and the text of each library placeholder.
    pub(super) fn placeholders(&self) -> impl Iterator<Item = (usize, &str)> {
        let digits = self.digits();
        let mut from = 0;
        std::iter::from_fn(move || {
            let start = from + digits.get(from..)?.find('_')?;
            from = start + PLACEHOLDER_LENGTH;
            Some((start / 2, digits.get(start..from)?))
        })
    }

    fn digits(&self) -> &str {
        self.object.trim_start_matches("0x")
    }

    pub(super) fn decode(&self) -> Result<ArtifactCode> {
        let mut digits = self.digits().as_bytes().to_vec();
        for (offset, _) in self.placeholders() {
            digits[offset * 2..][..PLACEHOLDER_LENGTH].fill(b'0');
        }
        let links = self.link_references.iter().flat_map(|(path, libraries)| {
            libraries.iter().flat_map(move |(name, slots)| {
                slots.iter().map(|slot| LinkReference {
                    path: path.clone(),
                    name: name.clone(),
                    offset: slot.start,
                })
            })
        });
        let immutables = self.immutable_references.values().flatten();
        Ok(ArtifactCode {
            bytes: hex::decode(digits)?.into(),
            links: links.sorted_by_key(|link| link.offset).collect(),
            immutables: (immutables.map(|slot| slot.start..slot.start + slot.length))
                .sorted_by_key(|range| range.start)
                .collect(),
            source_map: self.source_map.clone().unwrap_or_default(),
            ..ArtifactCode::default()
        })
    }
}
